"""Adds pictures to a project, noticing those that it already has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from cytoreview.project.edit import MPP_RANGE, Edit
from cytoreview.project.records import ImageFile
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.images import locate
from cytoreview.workflows.import_labels import LabelImporter
from cytoreview.workflows.import_report import ImportOptions, ImportReport, label_names


def add_images(
    project: Project, edit: Edit, files: Sequence[ImageFile], options: ImportOptions, report: ImportReport
) -> list[tuple[int, ImageFile]]:
    """Returns each file that is now in the project, new or not, with its image's id."""
    before = project.snapshot()
    by_pixels = {image.pixel_hash: (image.id, image.path) for image in before.images.values()}
    taken_paths = {image.path for image in before.images.values()}
    placed, copies, repeats, found_again = [], [], [], []
    for file in files:
        plausible = file.mpp and MPP_RANGE[0] <= file.mpp <= MPP_RANGE[1]
        file = replace(file, mpp=options.mpp or (file.mpp if plausible else None))
        if file.pixel_hash in by_pixels:
            image_id, first_path = by_pixels[file.pixel_hash]
            known = before.images.get(image_id)
            if known and first_path == known.path and locate(known) is None and file.path not in taken_paths:
                edit.relink_image(image_id, file)
                by_pixels[file.pixel_hash] = (image_id, file.path)
                found_again.append(file.path.name)
            elif file.path == first_path:
                repeats.append(file.path.name)
            else:
                edit.note_copy(image_id, file.path)
                copies.append(f"{file.path} (the same as {first_path.name})")
            if options.mpp:
                edit.set_mpp(image_id, options.mpp)
            if options.single_cells and not before.cells_of(image_id):
                edit.set_kind(image_id, "cell")
        elif file.path in taken_paths:
            report.problems.append(
                f"{file.path} is not the picture that was imported under this name before, whose cells would "
                "land on it. Rename the new file, or remove the old image from the project."
            )
            continue
        else:
            image_id = edit.add_image(file, "cell" if options.single_cells else "field")
            by_pixels[file.pixel_hash] = (image_id, file.path)
            report.images += 1
        placed.append((image_id, file))

    report.duplicates = len(repeats) + len(copies)
    for names, sentence in (
        (repeats, "Already in the project, so not imported again"),
        (copies, "Duplicates of pictures in the project, so not imported again"),
        (found_again, "Moved, and found again by content"),
    ):
        if names:
            report.warnings.append(f"{sentence}: {listed(names, 3)}.")
    return placed


def add_single_cells(
    project: Project,
    edit: Edit,
    placed: Sequence[tuple[int, ImageFile]],
    labels: LabelImporter,
    options: ImportOptions,
    report: ImportReport,
) -> None:
    """One cell at the centre of each picture, labelled by its folder's name."""
    snapshot = project.snapshot()
    scheme = snapshot.settings.scheme
    cell_ids = {cell.image_id: cell.id for cell in snapshot.cells.values()}
    unknown: Counter[str] = Counter()
    fields = []
    for image_id, file in placed:
        if snapshot.images[image_id].kind != "cell":
            fields.append(file.path.name)
            continue
        if image_id not in cell_ids:
            cell_ids[image_id] = edit.add_cell(image_id, file.width / 2, file.height / 2)
            report.cells += 1
        cell_id, folder = cell_ids[image_id], file.path.parent.name
        if label := options.find_label(folder, scheme):
            labels.give(cell_id, snapshot.cells.get(cell_id), label.name, "folder", f"{folder}/{file.path.name}")
        else:
            unknown[folder] += 1
    if fields:
        report.warnings.append(f"Already fields with marked cells, so left as they are: {listed(fields, 3)}.")
    if unknown:
        report.unknown_labels += unknown
        names = listed([f'"{name}"' for name in unknown])
        report.warnings.append(
            f"{counted(unknown.total(), 'cell')} got no label from a folder, since no label is called {names}. "
            f"The labels are {label_names(scheme)}. To label by folder, map each name to one "
            "(--map OLD=NEW), or make a project with these classes."
        )
