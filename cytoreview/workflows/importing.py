"""Imports images, folders and tables as one undoable edit."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cytoreview.errors import UserError, explain
from cytoreview.exchange.tables import TABLE_SUFFIXES, NotATable, Table, read_table
from cytoreview.imaging.source import IMAGE_SUFFIXES
from cytoreview.project.edit import check_mpp
from cytoreview.project.paths import reading_order
from cytoreview.project.records import ImageFile
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.images import describe_file, read_ahead
from cytoreview.workflows.import_images import add_images, add_single_cells
from cytoreview.workflows.import_labels import LabelImporter
from cytoreview.workflows.import_report import ImportOptions, ImportReport
from cytoreview.workflows.import_tables import TableImporter
from cytoreview.workflows.mask_files import add_outlines, read_masks
from training.events import Progress, Work


def import_paths(project: Project, paths: Sequence[Path], options: ImportOptions, reader: str) -> Work[ImportReport]:
    """Everything is read before anything is written, so a cancelled import changes nothing.

    Masks need their images in place. They follow as an edit of their own, which can be cancelled apart.
    """
    options.check(project.settings().scheme)
    if options.mpp is not None:
        check_mpp(options.mpp)
    report = ImportReport()
    image_paths, tables = yield from _gather(project, paths, report)
    if options.masks_folder and (masks := options.masks_folder.resolve()) not in map(_absolute, paths):
        image_paths = [path for path in image_paths if not path.is_relative_to(masks)] or image_paths
    if options.patients_table:
        patients = read_table(options.patients_table)
        if "patient" not in patients.columns:
            raise UserError(f'{options.patients_table} has no "patient" column. Add one beside "image".')
    files = yield from _read_images(image_paths, report)

    yield Progress("Saving")
    description = f"Import {listed([_absolute(path).name for path in paths], 2) or 'patients'}"
    with project.edit(description, reader) as edit:
        labels = LabelImporter(edit, report, options.replace_labels)
        placed = add_images(project, edit, files, options, report)
        if options.single_cells:
            add_single_cells(project, edit, placed, labels, options, report)
        left_out = set(image_paths) - {file.path for _, file in placed}
        for path, table in tables.items():
            TableImporter(project, edit, labels, options, report, left_out).apply(path, table)
        if options.patients_table:
            importer = TableImporter(project, edit, labels, options, report, left_out)
            importer.apply(_absolute(options.patients_table), patients, patients_only=True)
        labels.finish()

    images = project.snapshot().images
    imported = [images[image_id] for image_id in dict(placed)]
    if options.masks_folder:
        masked = imported if image_paths else list(images.values())
        outlines = yield from read_masks(project, options.masks_folder, masked, report)
        with project.edit(f"Import the masks in {_absolute(options.masks_folder).name}", reader) as edit:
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


def _absolute(path: Path) -> Path:
    """Links in the folders are followed, as they are for the project's; a linked file keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _gather(
    project: Project, paths: Sequence[Path], report: ImportReport
) -> Work[tuple[list[Path], dict[Path, Table]]]:
    images: dict[Path, None] = {}
    tables: dict[Path, Table] = {}
    skipped = []
    for given in map(_absolute, paths):
        if not given.exists():
            report.problems.append(f"{given} does not exist. Check its name, and that its drive is connected.")
            continue
        found = False
        for path in _files_under(given, project, report) if given.is_dir() else [given]:
            yield Progress("Looking for files")
            named = path == given
            if not _is_text(path):
                report.problems.append(f"{str(path)!a} has a name in an unknown encoding. Rename the file.")
            elif path.suffix.lower() in TABLE_SUFFIXES:
                try:
                    tables[path] = read_table(path)
                    found = True
                except UserError as error:
                    if named or not isinstance(error, NotATable):
                        report.problems.append(str(error))
                    else:
                        skipped.append(path.name)
            elif named or path.suffix.lower() in IMAGE_SUFFIXES:
                images[path] = None
                found = True
            else:
                skipped.append(path.name)
        if given.is_dir() and not found:
            report.problems.append(f"{given} holds no JPEG, PNG, BMP or TIFF images and no table. Choose another.")
    if skipped:
        report.warnings.append(f"Skipped, being neither an image nor a cell or patients table: {listed(skipped)}.")
    return list(images), tables


def _is_text(path: Path) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in str(path))


def _files_under(folder: Path, project: Project, report: ImportReport) -> Iterator[Path]:
    own = {project.cache_folder, project.folder / "models"}
    visited = set()
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: report.problems.append(explain(error)), followlinks=True
    ):
        here = Path(parent)
        if here in own or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted((name for name in folders if not name.startswith((".", "__MACOSX"))), key=reading_order)
        for name in sorted(names, key=reading_order):
            if not name.startswith((".", "~$", "project.sqlite")) and name.lower() != "thumbs.db":
                yield here / name


def _read_images(paths: list[Path], report: ImportReport) -> Work[list[ImageFile]]:
    def read(path: Path) -> tuple[ImageFile, int]:
        file, source = describe_file(path)
        return file, source.planes

    files, stacks = [], []
    for done, result in enumerate(read_ahead(read, paths), start=1):
        if isinstance(result, UserError):
            report.problems.append(str(result))
        else:
            file, planes = result
            files.append(file)
            stacks += [file.path.name] if planes > 1 else []
        yield Progress("Reading images", done, len(paths))
    if stacks:
        report.warnings.append(f"Only the first of several planes or pages is used of {listed(stacks)}.")
    return files
