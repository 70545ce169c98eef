"""Imports images, folders, tables and annotations as one undoable edit."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import Table, read_table
from cytoreview.project.edit import Edit, check_mpp
from cytoreview.project.records import Image, ImageFile
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import SignedCases
from cytoreview.review.patients import describe_ids_that_look_alike
from cytoreview.review.pixel_sizes import describe_scale_spread
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.given_files import absolute
from cytoreview.workflows.common.mask_files import add_outlines, read_masks
from cytoreview.workflows.importing.annotations.objects import AnnotationImporter, images_of
from cytoreview.workflows.importing.images import add_images, add_single_cells
from cytoreview.workflows.importing.labels import LabelImporter
from cytoreview.workflows.importing.marks import FILES_FOR_EACH_STEP, JudgingImporter
from cytoreview.workflows.importing.pictures import read_pictures, tell_of_possible_masks, tell_of_scales, without_masks
from cytoreview.workflows.importing.records.conflicts import check_against_each_other
from cytoreview.workflows.importing.records.reading import Record, read_records
from cytoreview.workflows.importing.report import SKIP, ImportOptions, ImportReport
from cytoreview.workflows.importing.sorting import Gathered, gather
from training.events import Progress, Work


def import_paths(project: Project, paths: Sequence[Path], options: ImportOptions, reader: str) -> Work[ImportReport]:
    """A cancelled import changes nothing.

    Masks need their images in place. They follow as an edit of their own, which can be cancelled apart.
    """
    options.check(project.settings().scheme)
    if options.mpp is not None:
        check_mpp(options.mpp)
    patients = _read_patients(options)
    signed_cases = SignedCases(project)
    report = ImportReport()
    gathered = yield from gather(project, paths, options, report)
    tables = dict(gathered.tables)
    if options.patients_table and patients:
        tables[absolute(options.patients_table)] = patients
    records = yield from _read_records(tables, options, report)
    image_paths = _image_paths(project, paths, gathered, options)
    before = project.images().values()
    pictures = yield from read_pictures(_without_skipped_classes(project, image_paths, options, report), report)
    files = without_masks(pictures, before, options.single_cells, report)
    if not gathered.annotations:  # nobody draws on a mask
        tell_of_possible_masks(pictures, files, before, report)
    tell_of_scales(pictures, before, options.mpp, report)

    yield Progress("Saving")
    description = f"Import {listed([absolute(path).name for path in paths], 2) or 'patients'}"
    with project.edit(description, reader) as edit:
        labels = LabelImporter(edit, report, options.replace_labels)
        placed = add_images(project, edit, files, options, report)
        if options.single_cells:
            add_single_cells(project, edit, placed, labels, options, report)
        yield from gathered.screenings.add(project, edit, placed, report)
        if gathered.tables or gathered.annotations or patients:
            left_out = set(image_paths) - {file.path for _, file in placed}
            rows = JudgingImporter(project, edit, labels, options, report, left_out, gathered.screenings.batch)
            yield from _add_marks(project, edit, rows, gathered, records, placed, options, report)
            if options.patients_table and patients:
                path = absolute(options.patients_table)
                is_applied = path in gathered.tables  # as a table of cells
                yield from rows.apply(path, patients, [] if is_applied else records[path], patients_only=True)
            for path, table in gathered.tables.items():
                if "image" not in table.columns:  # last, since it may name cases that the others make
                    yield from rows.apply(path, table, records[path])
        labels.finish()

    gathered.screenings.add_scores(project, report)
    images = project.images()
    imported = [images[image_id] for image_id in dict(placed)]
    if options.masks_folder:
        masked = imported if image_paths else list(images.values())
        outlines = yield from read_masks(project, options.masks_folder, masked, report, options.frame)
        with project.edit(f"Import the masks in {absolute(options.masks_folder).name}", reader) as edit:
            add_outlines(project, edit, outlines, options.replace_labels, report)
    _tell_of_patients_without_images(tables.values(), before, images.values(), report)
    _tell_of_the_whole(imported, images.values(), options, report)
    _tell_of_real_images_in_the_demo(project, imported, report)
    report.warnings[:0] = signed_cases.warnings()
    return report


def _read_patients(options: ImportOptions) -> Table | None:
    if options.patients_table is None:
        return None
    table = read_table(options.patients_table, options.encoding)
    if not {"patient", "accession"} & table.columns:
        raise UserError(f'{options.patients_table} has no "patient" column. Add one beside "image".')
    return table


def _read_records(
    tables: Mapping[Path, Table], options: ImportOptions, report: ImportReport
) -> Work[dict[Path, list[Record]]]:
    """Before any picture is read, so that a question or a refusal comes at once."""
    records = {}
    for path, table in tables.items():
        records[path] = yield from read_records(path, table, options.dates, report)
    check_against_each_other(record for each in records.values() for record in each)
    return records


def _image_paths(project: Project, paths: Sequence[Path], gathered: Gathered, options: ImportOptions) -> list[Path]:
    """Those that were given, and those that annotations and screening results lead to."""
    image_paths = [*gathered.images, *images_of(project, gathered.annotations.values(), list(gathered.images))]
    image_paths += gathered.screenings.image_paths(image_paths)
    if not options.masks_folder:
        return image_paths
    masks = options.masks_folder.resolve()
    if masks in map(absolute, paths):  # the images lie in the same folder as their masks
        return image_paths
    outside_masks = [path for path in image_paths if not path.is_relative_to(masks)]
    return outside_masks or image_paths


def _without_skipped_classes(
    project: Project, paths: list[Path], options: ImportOptions, report: ImportReport
) -> list[Path]:
    if not options.single_cells:
        return paths
    scheme = project.settings().scheme
    folders = {path.parent.name for path in paths}
    skipped = {folder for folder in folders if options.target_of(folder, scheme) == SKIP}
    report.leave_out((path for path in paths if path.parent.name in skipped), "its class was mapped to skip")
    return [path for path in paths if path.parent.name not in skipped]


def _add_marks(
    project: Project,
    edit: Edit,
    rows: JudgingImporter,
    gathered: Gathered,
    records: Mapping[Path, Sequence[Record]],
    placed: Sequence[tuple[int, ImageFile]],
    options: ImportOptions,
    report: ImportReport,
) -> Work[None]:
    for done, (path, table) in enumerate(gathered.tables.items(), start=1):
        if "image" in table.columns:
            yield from rows.apply(path, table, records[path])
        if done % FILES_FOR_EACH_STEP == 0:
            yield Progress("Adding the tables", done, len(gathered.tables))
    if annotations := list(gathered.annotations.values()):
        only_image = None
        if len(annotations) == 1 and len(placed) == 1:
            image_id, _ = placed[0]
            only_image = project.images()[image_id]
        objects = AnnotationImporter(rows, options, report, only_image)
        yield from objects.add(project, edit, annotations)
    yield from rows.judge()


def _tell_of_patients_without_images(
    tables: Collection[Table], before: Collection[Image], after: Collection[Image], report: ImportReport
) -> None:
    """Such a patient has no case, so the worklist cannot show that something is missing."""
    expected = [row.patient for table in tables for row in (*table.rows, *table.rows_left_out)]
    expected += [image.patient or "" for image in before]
    present = {"", *(unicodedata.normalize("NFC", image.patient or "") for image in after)}
    absent = [name for name in dict.fromkeys(expected) if unicodedata.normalize("NFC", name) not in present]
    if absent:
        report.patients_without_images = absent
        report.warnings.append(
            f"The project has no image of {counted(len(absent), 'patient')}, and so no case: {listed(absent, 10)}. "
            "Their pictures are missing, were left out, or are filed under another patient."
        )


def _tell_of_real_images_in_the_demo(project: Project, imported: Sequence[Image], report: ImportReport) -> None:
    if project.settings().synthetic and not all(image.path.is_relative_to(project.folder) for image in imported):
        report.warnings.insert(
            0,
            "This project is the demo, whose model knows only drawn cells. Its scores mean nothing on real urine. "
            "If these images are real, undo the import, and make a project of your own for them.",
        )


def _tell_of_the_whole(
    imported: Sequence[Image], images: Collection[Image], options: ImportOptions, report: ImportReport
) -> None:
    if options.mpp and not imported:
        report.warnings.append("The pixel size was not set, since no image was named. Import the images with it.")
    if report.patients:
        report.warnings += describe_ids_that_look_alike(image.patient for image in images if image.patient)
    if any(image.mpp for image in imported):
        report.warnings += describe_scale_spread([image.mpp for image in images if image.mpp])
    if unscaled := sum(image.mpp is None for image in imported):
        report.warnings.append(
            f"The pixel size of {counted(unscaled, 'image')} is unknown, so sizes are in pixels. If you know it, "
            f"set it in the Project menu{flag_hint('or import with --mpp')}."
        )
    if anonymous := sum(image.patient is None for image in imported):
        report.warnings.append(
            f"There is no patient id for {counted(anonymous, 'image')}. Until there is, each image is a case of "
            f"its own, and cannot be signed. Assign patients in the Project menu"
            f"{flag_hint('or import with --patients')}. Do so before the first training too, so that the test is on "
            "unseen patients."
        )
