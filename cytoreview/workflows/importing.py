"""Imports images, folders, tables and annotations as one undoable edit."""

from collections.abc import Sequence
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import read_table
from cytoreview.project.edit import check_mpp
from cytoreview.project.records import ImageFile
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.images import describe_file, read_ahead
from cytoreview.workflows.import_annotations import AnnotationImporter, images_of
from cytoreview.workflows.import_files import absolute, gather
from cytoreview.workflows.import_images import add_images, add_single_cells
from cytoreview.workflows.import_labels import LabelImporter
from cytoreview.workflows.import_report import SKIP, ImportOptions, ImportReport
from cytoreview.workflows.import_tables import TableImporter
from cytoreview.workflows.mask_files import add_outlines, read_masks
from training.events import Progress, Work


def import_paths(project: Project, paths: Sequence[Path], options: ImportOptions, reader: str) -> Work[ImportReport]:
    """A cancelled import changes nothing.

    Masks need their images in place. They follow as an edit of their own, which can be cancelled apart.
    """
    options.check(scheme := project.settings().scheme)
    if options.mpp is not None:
        check_mpp(options.mpp)
    report = ImportReport()
    gathered = yield from gather(project, paths, report)
    annotations, tables = list(gathered.annotations.values()), gathered.tables
    image_paths = [*gathered.images, *images_of(project, annotations, list(gathered.images))]
    image_paths += gathered.screenings.image_paths(image_paths)
    if options.masks_folder and (masks := options.masks_folder.resolve()) not in map(absolute, paths):
        image_paths = [path for path in image_paths if not path.is_relative_to(masks)] or image_paths
    if options.patients_table:
        patients = read_table(options.patients_table)
        if "patient" not in patients.columns:
            raise UserError(f'{options.patients_table} has no "patient" column. Add one beside "image".')
    skipped = {
        path for path in image_paths if options.single_cells and options.target_of(path.parent.name, scheme) == SKIP
    }
    files = yield from _read_images([path for path in image_paths if path not in skipped], report)

    yield Progress("Saving")
    description = f"Import {listed([absolute(path).name for path in paths], 2) or 'patients'}"
    with project.edit(description, reader) as edit:
        labels = LabelImporter(edit, report, options.replace_labels)
        placed = add_images(project, edit, files, options, report)
        if options.single_cells:
            add_single_cells(project, edit, placed, labels, options, report)
        yield from gathered.screenings.add(project, edit, placed, report)
        left_out = set(image_paths) - {file.path for _, file in placed}
        for path, table in tables.items():
            TableImporter(project, edit, labels, options, report, left_out).apply(path, table)
        if annotations:
            is_pair = len(annotations) == len(placed) == 1
            only_image = project.images()[placed[0][0]] if is_pair else None
            rows = TableImporter(project, edit, labels, options, report, left_out)
            objects = AnnotationImporter(rows, options, report, only_image)
            objects.apply(annotations)
            yield from objects.add_outlines(project, edit)
        if options.patients_table:
            importer = TableImporter(project, edit, labels, options, report, left_out)
            importer.apply(absolute(options.patients_table), patients, patients_only=True)
        labels.finish()

    gathered.screenings.add_scores(project, report)
    images = project.snapshot().images
    imported = [images[image_id] for image_id in dict(placed)]
    if options.masks_folder:
        masked = imported if image_paths else list(images.values())
        outlines = yield from read_masks(project, options.masks_folder, masked, report)
        with project.edit(f"Import the masks in {absolute(options.masks_folder).name}", reader) as edit:
            add_outlines(project, edit, outlines, options.replace_labels, report)
    if options.mpp and not imported:
        report.warnings.append("The pixel size was not set, since no image was named. Import the images with it.")
    if unscaled := sum(image.mpp is None for image in imported):
        report.warnings.append(
            f"The pixel size of {counted(unscaled, 'image')} is unknown, so sizes are in pixels. If you know it, "
            "set it in the Project menu (or import with --mpp)."
        )
    if anonymous := sum(image.patient is None for image in imported):
        report.warnings.append(
            f"There is no patient id for {counted(anonymous, 'image')}. Before the first training, assign "
            "patients in the Project menu (or import with --patients), so that the test is on unseen patients."
        )
    return report


def _read_images(paths: list[Path], report: ImportReport) -> Work[list[ImageFile]]:
    files = []
    for done, result in enumerate(read_ahead(describe_file, paths), start=1):
        if isinstance(result, UserError):
            report.problems.append(str(result))
        else:
            files.append(result)
            report.problems += result.flaws
        yield Progress("Reading images", done, len(paths))
    return files
