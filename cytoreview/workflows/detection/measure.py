"""Outlines and measures a project's cells. An outline that a person drew or imported always stands."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.field_masks import Point
from cytoreview.analysis.morphometry import Photometer
from cytoreview.analysis.neighbours import overlaps_and_clusters, shared_out
from cytoreview.analysis.objects.cell_typing import type_objects, type_picture
from cytoreview.analysis.outlining import Drawing, outline_nuclei, outline_picture
from cytoreview.analysis.scale import typical_among
from cytoreview.errors import UserError
from cytoreview.imaging.source import ImageSource
from cytoreview.imaging.tiled import describe_damage
from cytoreview.outline import Flag, Mask, Outline
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.project.store import Project
from cytoreview.workflows.common.cropping import PART_SIDE, Part, parts_of, with_sources
from cytoreview.workflows.detection.detectors import detector_file
from cytoreview.workflows.detection.spec import MeasureRequest, MeasuringOutcome
from training.detector.cell_types import CellType
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.events import Progress, Work, as_part_of

_CELLS_AT_ONCE = 32
_CELLS_PER_WRITE = 500
USUAL_TYPICAL = 32.0  # pixels
# In typical diameters.
_TOUCHING = 0.06
_NEIGHBOURHOOD = 5


def known_typical(image: Image, nucleus_px: float | None) -> float | None:
    """A typical nucleus's diameter in the image's pixels, from its pixel size or else from the user."""
    return TYPICAL_NUCLEUS_UM / image.mpp if image.mpp else nucleus_px


def is_outlined_by_a_person(cell: Cell) -> bool:
    return cell.outline_origin in ("window", "import")


def needs_outlining(snapshot: Snapshot, ids: Ids) -> NDArray[np.bool_]:
    """All but the white cells, red cells and debris that a search has typed. An outline that one has is kept fresh."""
    return np.asarray(snapshot.are_epithelial(ids) | (snapshot.columns.outline_origin[ids] > 0))


def measure(project: Project, request: MeasureRequest) -> Work[MeasuringOutcome]:
    """Saves as it goes, in short writes that hold up no label."""
    started = time.perf_counter()
    snapshot = project.snapshot()
    outcome = MeasuringOutcome()
    detector = Detector(detector_file(project, Path(request.detector) if request.detector else None))
    if not snapshot.cells and request.images is None:
        raise UserError(f"{project.folder} has no cells yet. Find them first, or import some.")
    ids_by_image = [snapshot.cells_of(image.id).ids for image in request.chosen_images(snapshot)]
    ids = np.concatenate([NO_IDS, *ids_by_image])
    ids = ids[needs_outlining(snapshot, ids)]
    done = 0
    waiting = list[tuple[Cell, Outline]]()
    problems = dict[int, str]()
    for part, source in with_sources(parts_of(snapshot, ids)):
        try:
            if isinstance(source, UserError):
                raise source
            source = source.tolerant()
            cell_count = len(np.unique(part.ids))
            work = _outline_part(detector, source, snapshot, part, request.nucleus_px)
            drawn = yield from as_part_of(work, "Measuring cells", start=done, share=cell_count, total=len(ids))
            if len(drawn) < cell_count:
                problems.setdefault(part.image.id, describe_damage(part.image.path, source.damaged))
        except UserError as error:
            problems[part.image.id] = str(error)
            drawn = []
        for cell, outline in drawn:
            _count(cell, outline, outcome)
        waiting += drawn
        done += len(part.ids)
        if len(waiting) >= _CELLS_PER_WRITE or done == len(ids):
            project.store_model_outlines(waiting, detector.file.card.uid)
            waiting = []
    project.snapshot()  # packs the measured cells, so that the project opens quickly
    outcome.problems = list(problems.values())
    outcome.seconds = time.perf_counter() - started
    return outcome


def _outline_part(
    detector: Detector, source: ImageSource, snapshot: Snapshot, part: Part, nucleus_px: float | None
) -> Work[list[tuple[Cell, Outline]]]:
    cells = list(snapshot.cells.records(_with_neighbours(snapshot, part)))
    typed = snapshot.settings.scheme.is_paris
    drawn = yield from outline_cells(detector, source, part.image, cells, {}, nucleus_px, typed=typed)
    own = set(part.ids.tolist())
    return [(cell, outline) for cell, outline in drawn if cell.id in own]


def _count(cell: Cell, outline: Outline, outcome: MeasuringOutcome) -> None:
    """A cell counts as flagged by the outline that it ends up with."""
    outcome.cells += 1
    measurements = outline.measurements
    if is_outlined_by_a_person(cell):
        outcome.kept += 1
        measurements = cell.measurements or measurements
    if measurements.flags:
        outcome.flagged += 1


def _with_neighbours(snapshot: Snapshot, part: Part) -> Ids:
    """A cell at the rim of a slide's square may touch one in the next."""
    if not part.image.layout.is_slide:
        return part.ids
    margin = _NEIGHBOURHOOD * (known_typical(part.image, None) or USUAL_TYPICAL)
    left = part.column * PART_SIDE - margin
    top = part.row * PART_SIDE - margin
    side = PART_SIDE + 2 * margin
    near = snapshot.map_of(part.image.id).within((left, top, left + side, top + side))
    return np.compress((snapshot.columns.plane[near] == part.plane) & needs_outlining(snapshot, near), near)


def outline_cells(
    detector: Detector,
    source: ImageSource,
    image: Image,
    cells: Sequence[Cell],
    others: Mapping[int, Mask],
    nucleus_px: float | None = None,
    *,
    typed: bool = False,
) -> Work[list[tuple[Cell, Outline]]]:
    """`others` are the outlines of the image's remaining cells, which these may touch or overlap.

    A cell that a `tolerant` source could not read is left out. If `typed`, a cell that no search has typed gets a type.
    """
    if image.kind == "cell":
        typical = 0.0
        drawings = [outline_picture(detector, source)] * len(cells)
    else:
        typical = known_typical(image, nucleus_px) or _typical_of_cells(detector, source, cells)
        drawings = yield from draw_in_batches(detector, source, [(cell.x, cell.y) for cell in cells], typical)
    types = _types_of(detector, source, image, cells, drawings, typical) if typed else {}
    outlines = measure_drawings(source, image, cells, drawings, others, typical, types)
    yield Progress("Measuring cells", len(cells), len(cells))
    return outlines


def measure_drawings(
    source: ImageSource,
    image: Image,
    cells: Sequence[Cell],
    drawings: Sequence[Drawing],
    others: Mapping[int, Mask],
    typical: float,
    types: Mapping[int, CellType],
) -> list[tuple[Cell, Outline]]:
    masks = dict(others)
    for cell, drawing in zip(cells, drawings, strict=True):
        masks[cell.id] = drawing.mask
    overlapping, clusters = overlaps_and_clusters(masks, gap=max(round(_TOUCHING * typical), 1))
    clustered = {cell_id for cluster in clusters for cell_id in cluster}
    masks = shared_out(masks)
    photometer = Photometer(source, is_field=image.kind == "field")
    outlines = []
    for cell, drawing in zip(cells, drawings, strict=True):
        numbers = photometer.measure(masks[cell.id])
        flags: set[Flag] = {*drawing.flags, *numbers.flags}
        if cell.id in overlapping:
            flags.add("overlap")
        numbers = replace(
            numbers, flags=tuple(sorted(flags)), in_cluster=cell.id in clustered, cell_type=types.get(cell.id)
        )
        reach = max(drawing.mask.width, drawing.mask.height, 2 * typical)
        is_unreadable = any(region.is_within(reach, cell.x, cell.y) for region in source.damaged)
        if not is_unreadable:
            outlines.append((cell, Outline(masks[cell.id], numbers)))
    return outlines


def _types_of(
    detector: Detector,
    source: ImageSource,
    image: Image,
    cells: Sequence[Cell],
    drawings: Sequence[Drawing],
    typical: float,
) -> dict[int, CellType]:
    if image.kind == "cell":
        cell_type = type_picture(detector, source, drawings[0].mask, known_typical(image, None))
        return {cell.id: cell_type for cell in cells}
    untyped = [cell for cell in cells if not _is_typed_by_search(cell)]
    types = type_objects(detector, source, [(cell.x, cell.y) for cell in untyped], typical)
    return {cell.id: each.cell_type for cell, each in zip(untyped, types, strict=True)}


def _is_typed_by_search(cell: Cell) -> bool:
    is_typed_by_measuring = cell.measurements is not None and cell.measurements.cell_type is not None
    return cell.cell_type is not None and not cell.is_typed_by_person and not is_typed_by_measuring


def _typical_of_cells(detector: Detector, source: ImageSource, cells: Sequence[Cell]) -> float:
    """The size at which they were found, or else that of their own nuclei."""
    sizes = [cell.found_size for cell in cells if cell.found_size]
    if sizes:
        return median(sizes)
    return typical_among(detector, source, [(cell.x, cell.y) for cell in cells])


def draw_in_batches(
    detector: Detector, source: ImageSource, points: Sequence[Point], typical: float
) -> Work[list[Drawing]]:
    drawings = []
    for start in range(0, len(points), _CELLS_AT_ONCE):
        yield Progress("Measuring cells", start, len(points))
        drawings += outline_nuclei(detector, source, points[start : start + _CELLS_AT_ONCE], typical)
    return drawings


def measured_outline(source: ImageSource, image: Image, mask: Mask) -> Outline:
    """For a mask that a person drew."""
    return Outline(mask, Photometer(source, is_field=image.kind == "field").measure(mask))
