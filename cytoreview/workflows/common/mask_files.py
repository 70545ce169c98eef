"""Imports and exports outlines as one mask file for each image."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.analysis.field_masks import Point, merged, split
from cytoreview.analysis.finding import Nucleus
from cytoreview.analysis.focus import in_focus
from cytoreview.analysis.morphometry import Photometer
from cytoreview.errors import UserError
from cytoreview.exchange.masks import describe_mask, may_replace, read_mask, write_mask
from cytoreview.imaging.decoded import MAX_PIXELS
from cytoreview.outline import Mask, Outline
from cytoreview.project.edit import Edit
from cytoreview.project.file_names import folded, names_beside
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.frames import Frame, Turn, describe_unknown_frame, turn_of
from cytoreview.workflows.common.images import load_image, read_ahead
from cytoreview.workflows.detection.measure import USUAL_TYPICAL, is_outlined_by_a_person, known_typical
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.importing.report import ImportReport
from training.events import Progress, Work

_Ending = tuple[str, ...]  # the last parts of a path, in one spelling


@dataclass(frozen=True)
class ImportedOutline:
    image_id: int
    cell_id: int | None  # None for a nucleus that has no cell yet
    centre: Point
    outline: Outline
    plane: int = 0


@dataclass(frozen=True)
class _Match:
    """The masks whose paths share their last `length` parts with an image's."""

    length: int
    masks: list[Path]


def export_masks(project: Project, folder: Path) -> Work[tuple[int, list[str]]]:
    """Returns the number of cells written, and warnings. An image with no outline gets no file."""
    snapshot = project.snapshot()
    cells = [cell for cell in snapshot.cells.values() if cell.measurements]
    if not cells:
        raise UserError(f"{project.folder} has no outlines yet. Measure its cells first.")
    huge = [image for image in snapshot.images.values() if image.width * image.height > MAX_PIXELS]
    large = [image.name for image in huge if snapshot.cells_of(image.id)]
    if large:
        raise UserError(f"{listed(large, 3)} would need too large a mask. Export the outlines as GeoJSON or COCO.")
    names = names_beside(snapshot.images.values(), ".png")
    paths = {image_id: folder / names[image_id] for image_id in dict.fromkeys(cell.image_id for cell in cells)}
    refuse_project_file(project, snapshot, *paths.values())
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder for the masks.")

    def whole(image_id: int) -> NDArray[np.uint8]:
        image = snapshot.images[image_id]
        return merged(project.masks(image_id).values(), image.width, image.height)

    theirs = [path.name for key, path in paths.items() if path.exists() and not may_replace(path, whole(key))]
    if theirs:
        raise UserError(f"{folder} holds other files called {listed(theirs, 3)}. Export to another folder.")
    for done, (image_id, path) in enumerate(paths.items(), start=1):
        write_mask(path, whole(image_id))
        yield Progress("Writing masks", done, len(paths))
    missing = snapshot.count_unmeasured(snapshot.cells.ids)
    never_outlined = len(snapshot.cells) - len(cells) - missing
    warnings = []
    if missing:
        warnings.append(f"Left out, since they are not measured yet: {counted(missing, 'cell')}.")
    if never_outlined:
        warnings.append(
            f"Left out, because they are white cells, red cells or debris: {counted(never_outlined, 'object')}."
        )
    return len(cells), warnings


def read_masks(
    project: Project, folder: Path, images: Sequence[Image], report: ImportReport, frame: Frame | None = None
) -> Work[list[ImportedOutline]]:
    """`frame` is the one that masks are in, where neither their size nor their maker settles it."""
    snapshot = project.snapshot()
    paths = _find_masks(project, folder, images, report)
    unknown_frames: dict[str, Turn] = {}
    present = {image.id: project.masks(image.id) for image in images if image.id in paths}

    def upright_mask(image: Image) -> NDArray[np.uint8]:
        path = paths[image.id]
        if turn := turn_of(image):
            size, is_ours = describe_mask(path)
            stated = turn.frame_of_size(size)
            if stated is None:
                stated = "upright" if is_ours else frame
            if stated == "stored":
                return turn.upright_pixels(read_mask(path, *turn.stored_size))
            if stated is None:
                unknown_frames[image.name] = turn
        return read_mask(path, image.width, image.height)

    def read(image: Image) -> list[ImportedOutline] | None:
        whole = upright_mask(image)
        if present[image.id] and np.array_equal(whole, merged(present[image.id].values(), image.width, image.height)):
            return None  # our own export, which says less than the outlines that it came from
        return _outlines_in(whole, image, snapshot)

    outlines = []
    empty = []
    masked = [image for image in images if image.id in paths]
    for done, (image, result) in enumerate(zip(masked, read_ahead(read, masked), strict=True), start=1):
        if isinstance(result, UserError):
            report.problems.append(str(result))
        elif result == []:
            empty.append(paths[image.id].name)
        elif result is not None:
            outlines += result
        yield Progress("Reading masks", done, len(masked))
    if empty:
        report.warnings.append(f"These masks show no cell, or on a field no nucleus: {listed(empty, 3)}.")
    if unknown_frames:
        report.warnings.append(describe_unknown_frame("The masks", dict(sorted(unknown_frames.items()))))
    return outlines


def _outlines_in(whole: NDArray[np.uint8], image: Image, snapshot: Snapshot) -> list[ImportedOutline]:
    """Each is measured on its cell's plane. A nucleus that has no cell yet gets the plane where it is sharpest."""
    cells = snapshot.cells_of(image.id)
    if image.kind != "cell":
        parts = split(whole, {cell.id: (cell.x, cell.y) for cell in cells.values()})
    elif whole.any():
        only_cell = next(iter(cells), None)
        parts = [(only_cell, (image.width / 2, image.height / 2), Mask(0, 0, whole).trimmed())]
    else:
        return []

    planes = {centre: cells[cell_id].plane for cell_id, centre, _ in parts if cell_id}
    planes |= _sharpest_planes(image, [centre for cell_id, centre, _ in parts if not cell_id])

    @cache
    def photometer(plane: int) -> Photometer:
        return Photometer(load_image(image, plane), is_field=image.kind == "field")

    outlines = []
    for cell_id, centre, mask in parts:
        plane = planes.get(centre, 0)
        outline = Outline(mask, photometer(plane).measure(mask))
        outlines.append(ImportedOutline(image.id, cell_id, centre, outline, plane))
    return outlines


def _sharpest_planes(image: Image, centres: Sequence[Point]) -> dict[Point, int]:
    """Empty for an image of one plane."""
    depth = image.layout.depth or 1
    if depth == 1 or not centres:
        return {}
    nuclei = [Nucleus(x, y, score=0) for x, y in centres]
    planes = (load_image(image, plane) for plane in range(depth))
    typical = known_typical(image, None) or USUAL_TYPICAL
    return {(each.x, each.y): each.plane for each in in_focus(nuclei, planes, typical)}


def add_outlines(
    project: Project, edit: Edit, outlines: Sequence[ImportedOutline], replace: bool, report: ImportReport
) -> None:
    """An import replaces earlier imports, but an outline corrected in the window only when told to."""
    cells = project.snapshot().cells
    kept = 0
    masks: dict[int, dict[int, Mask]] = {}
    for each in outlines:
        cell = cells.get(each.cell_id or 0)
        if cell and is_outlined_by_a_person(cell):
            if cell.image_id not in masks:
                masks = {cell.image_id: project.masks(cell.image_id)}  # one image's at a time
            if _are_equal(masks[cell.image_id][cell.id], each.outline.mask):
                continue
            if cell.outline_origin == "window" and not replace:
                kept += 1
                continue
        if cell:
            cell_id = cell.id
        else:
            x, y = each.centre
            cell_id = edit.add_cell(each.image_id, round(x, 1), round(y, 1), plane=each.plane)
            report.cells += 1
        edit.set_outline(cell_id, each.outline, "import")
        report.outlines += 1
    if kept:
        report.warnings.append(
            f"{counted(kept, 'cell')} kept an outline that was corrected in the window. To replace those, import "
            f'again with "Replace labels"{flag_hint("--replace-labels")}.'
        )


def _are_equal(one: Mask, other: Mask) -> bool:
    return (one.left, one.top) == (other.left, other.top) and np.array_equal(one.pixels, other.pixels)


def _find_masks(project: Project, folder: Path, images: Sequence[Image], report: ImportReport) -> dict[int, Path]:
    """By the longest ending that a mask's path shares with its image's. A mask that fits several gets none."""
    all_images = project.images().values()
    masks_by_ending = _masks_by_ending(folder, all_images)
    matches: dict[int, _Match] = {}
    for image in images:
        endings = _endings(image.path) + _endings(image.path.with_suffix(""))
        fitting = [ending for ending in endings if ending in masks_by_ending]
        if fitting:
            longest = max(fitting, key=len)
            matches[image.id] = _Match(len(longest), masks_by_ending[longest])
    found = _unambiguous(matches)

    ambiguous = [image.name for image in images if image.id in matches and image.id not in found]
    if ambiguous:
        report.problems.append(
            f"{folder}: the names do not tell which mask belongs to {listed(ambiguous, 3)}. Put the masks in "
            "folders named like the images' folders."
        )
    missing = [image.name for image in images if image.id not in matches]
    if missing:
        message = f"{folder} has no mask for {listed(missing, 3)}. A mask is a PNG with its image's name."
        if matches:
            report.warnings.append(message)
        else:
            report.problems.append(message)
    spare = _masks_of_no_image(masks_by_ending, all_images)
    if spare:
        report.warnings.append(
            f"{folder}: left out, since the project has no image of that name: {listed(spare, 3)}. Import the images, "
            "or rename the masks."
        )
    return found


def _masks_by_ending(folder: Path, images: Iterable[Image]) -> dict[_Ending, list[Path]]:
    """The folder's PNGs that are not themselves among the images, under each ending of their paths."""
    folder = folder.resolve()
    own = {folded(image.path) for image in images}
    masks: dict[_Ending, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() == ".png" and not path.name.startswith(".") and folded(path) not in own:
            for ending in _endings(path.relative_to(folder).with_suffix("")):
                masks.setdefault(ending, []).append(path)
    return masks


def _unambiguous(matches: dict[int, _Match]) -> dict[int, Path]:
    """The images that one mask alone fits, and that no other image fits as well or better."""
    claims = Counter((match.masks[0], match.length) for match in matches.values())
    longest: dict[Path, int] = {}
    for mask, length in claims:
        longest[mask] = max(length, longest.get(mask, 0))
    found = {}
    for image_id, match in matches.items():
        mask = match.masks[0]
        is_best_claim = match.length == longest[mask] and claims[mask, match.length] == 1
        if len(match.masks) == 1 and is_best_claim:
            found[image_id] = mask
    return found


def _masks_of_no_image(endings: dict[_Ending, list[Path]], images: Iterable[Image]) -> list[str]:
    names = {(folded(name),) for image in images for name in (image.path.name, image.path.stem)}
    return [path.name for key, paths in endings.items() if len(key) == 1 and key not in names for path in paths]


def _endings(path: Path) -> list[_Ending]:
    """From the whole path down to its name."""
    parts = tuple(folded(part) for part in path.parts)
    return [parts[start:] for start in range(len(parts))]
