"""Outlines and measures a project's cells. An outline that a person drew or imported always stands."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.morphometry import Photometer
from cytoreview.analysis.neighbours import overlaps_and_clusters, shared_out
from cytoreview.analysis.outlining import outline_nuclei, outline_picture
from cytoreview.analysis.scale import typical_among
from cytoreview.errors import UserError
from cytoreview.imaging.source import ImageSource
from cytoreview.outline import Flag, Mask, Outline
from cytoreview.project.records import Cell, Image
from cytoreview.project.store import Project
from cytoreview.workflows.detectors import detector_file
from cytoreview.workflows.images import load_image, read_ahead
from cytoreview.workflows.outcomes import MeasureRequest, MeasuringOutcome
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.events import Progress, Work, as_part_of

_CELLS_AT_ONCE = 32
_CELLS_PER_WRITE = 500
_TOUCHING = 0.06  # typical diameters


def known_typical(image: Image, nucleus_px: float | None) -> float | None:
    """A typical nucleus's diameter in the image's pixels, from its pixel size or else from the user."""
    return TYPICAL_NUCLEUS_UM / image.mpp if image.mpp else nucleus_px


def measure(project: Project, request: MeasureRequest) -> Work[MeasuringOutcome]:
    """Saves as it goes, in short writes that hold up no label."""
    started, snapshot, outcome = time.perf_counter(), project.snapshot(), MeasuringOutcome()
    detector = Detector(detector_file(project, Path(request.detector) if request.detector else None))
    if not snapshot.cells and request.images is None:
        raise UserError(f"{project.folder} has no cells yet. Find them first, or import some.")
    images = [image for image in request.chosen_images(snapshot) if snapshot.cells_of(image.id)]
    total, done = sum(len(snapshot.cells_of(image.id)) for image in images), 0
    waiting: list[tuple[Cell, Outline]] = []
    for image, source in zip(images, read_ahead(load_image, images), strict=True):
        cells = list(snapshot.cells_of(image.id).values())
        if isinstance(source, UserError):
            outcome.problems.append(str(source))
        else:
            work = outline_cells(detector, source, image, cells, {}, request.nucleus_px)
            drawn = yield from as_part_of(work, "Measuring cells", done, len(cells), total)
            waiting += drawn
            for cell, outline in drawn:
                is_own = cell.outline_origin in ("window", "import")
                outcome.cells += 1
                outcome.kept += is_own
                outcome.flagged += bool(
                    (cell.measurements if is_own and cell.measurements else outline.measurements).flags
                )
        done += len(cells)
        if len(waiting) >= _CELLS_PER_WRITE or done == total:
            project.store_model_outlines(waiting, detector.file.card.uid)
            waiting = []
    outcome.seconds = time.perf_counter() - started
    return outcome


def outline_cells(
    detector: Detector,
    source: ImageSource,
    image: Image,
    cells: Sequence[Cell],
    others: Mapping[int, Mask],
    nucleus_px: float | None = None,
) -> Work[list[tuple[Cell, Outline]]]:
    """`others` are the outlines of the image's remaining cells, which these may touch or overlap."""
    if image.kind == "cell":
        typical, drawings = 0.0, [outline_picture(detector, source)] * len(cells)
    else:
        points, sizes = [(cell.x, cell.y) for cell in cells], [cell.found_size for cell in cells if cell.found_size]
        typical = known_typical(image, nucleus_px) or (
            median(sizes) if sizes else typical_among(detector, source, points)
        )
        drawings = []
        for start in range(0, len(points), _CELLS_AT_ONCE):
            yield Progress("Measuring cells", start, len(points))
            drawings += outline_nuclei(detector, source, points[start : start + _CELLS_AT_ONCE], typical)
    masks = {**others, **{cell.id: each.mask for cell, each in zip(cells, drawings, strict=True)}}
    overlapping, clusters = overlaps_and_clusters(masks, max(round(_TOUCHING * typical), 1))
    clustered, masks = {cell_id for cluster in clusters for cell_id in cluster}, shared_out(masks)
    photometer, outlines = Photometer(source, is_field=image.kind == "field"), []
    for cell, drawing in zip(cells, drawings, strict=True):
        numbers = photometer.measure(masks[cell.id])
        flags: set[Flag] = {*drawing.flags, *numbers.flags}
        flags |= {"overlap"} if cell.id in overlapping else set()
        numbers = replace(numbers, flags=tuple(sorted(flags)), in_cluster=cell.id in clustered)
        outlines.append((cell, Outline(masks[cell.id], numbers)))
    yield Progress("Measuring cells", len(cells), len(cells))
    return outlines


def measured_outline(source: ImageSource, image: Image, mask: Mask) -> Outline:
    """For a mask that a person drew."""
    return Outline(mask, Photometer(source, is_field=image.kind == "field").measure(mask))
