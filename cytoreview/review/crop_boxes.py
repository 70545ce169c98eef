"""Which square of an image a model sees for a cell, and which a reader sees."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview.outline import diameter_of
from cytoreview.project.cell_columns import Ids
from cytoreview.project.cell_map import Rectangle
from cytoreview.project.records import Cell, Image, Settings
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import DEFAULT_CROP_UM
from training.card import Source
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.stats.calibration import Floats

# The room that a cell needs, in diameters. Few cells are round, and few nuclei lie in the middle.
_ROOM_FOR_A_NUCLEUS = 2.2
_ROOM_FOR_A_CELL = 1.6
_ZOOM_OUT_STEP = 0.5  # of the crop's side. With few steps, tiles at different scales are easy to tell apart.


class Box(NamedTuple):
    """Its centre and side, in the image's pixels."""

    x: float
    y: float
    side: float


def crop_box(cell: Cell, image: Image, size: Settings | Source) -> Box:
    """At a fixed physical size where the scale is known or estimated, since the size of a nucleus is diagnostic."""
    return box_at(cell.x, cell.y, image, size)


def tile_box(cell: Cell, image: Image, settings: Settings) -> Box:
    """The crop, widened to hold the whole cell and a rim around it. A crop size that the user has chosen stands."""
    box = crop_box(cell, image, settings)
    measured = cell.measurements
    if measured is None or image.kind != "field" or not _has_standard_crop(image, settings):
        return box
    nucleus = measured.nucleus_diameter
    return _widened(box, max(_ROOM_FOR_A_CELL * diameter_of(measured.cell_area), _ROOM_FOR_A_NUCLEUS * nucleus))


def typical_nucleus(snapshot: Snapshot, image: Image) -> float:
    """Its diameter in pixels, as well as that is known."""
    if found := snapshot.found_size(image.id):
        return found
    return box_at(0, 0, image, snapshot.settings).side * TYPICAL_NUCLEUS_UM / DEFAULT_CROP_UM


def nucleus_radii(snapshot: Snapshot, image: Image, ids: Ids) -> Floats:
    """Of cells on this image, in pixels. One with no outline is taken for typical."""
    areas = snapshot.columns.nucleus_area[ids].clip(min=0)
    return np.where(areas > 0, np.sqrt(areas / np.pi), typical_nucleus(snapshot, image) / 2)


def group_box(around: Rectangle, cell: Cell, image: Image, settings: Settings) -> Box:
    """A square that holds the rectangle of this cell's group."""
    left, top, right, bottom = around
    box = crop_box(cell, image, settings)._replace(x=(left + right) / 2, y=(top + bottom) / 2)
    return _widened(box, max(right - left, bottom - top))


def describe_shrinking(crop_side: float, shown_side: float) -> str:
    """Size is diagnostic, so a tile says when it is drawn smaller than the others.

    A bare ratio would read as an N:C, a percentage as a score, and "size" as the cell's own.
    """
    return f"zoom ×{crop_side / shown_side:.2g}" if shown_side > crop_side else ""


def kept_on(middle: float, span: float, length: float) -> float:
    """The nearest middle for a span that lies on an image of this length, or else has the image in its middle."""
    reach = min(span, length) / 2
    return min(max(middle, reach), length - reach)


def _has_standard_crop(image: Image, settings: Settings) -> bool:
    if not settings.scheme.is_paris or settings.crop_um != DEFAULT_CROP_UM:
        return False
    return bool(image.mpp or settings.crop_nuclei)


def _widened(box: Box, needed: float) -> Box:
    steps = max(math.ceil((needed / box.side - 1) / _ZOOM_OUT_STEP), 0)
    return box._replace(side=box.side * (1 + steps * _ZOOM_OUT_STEP))


def crop_boxes(snapshot: Snapshot, ids: Ids, size: Settings | Source) -> Floats:
    """`crop_box` for many cells: (cells, 3)."""
    columns = snapshot.columns
    image_ids = columns.image[ids]
    used_images = np.flatnonzero(np.bincount(image_ids)).tolist()
    by_image = np.zeros((max(used_images, default=0) + 1, 3))
    for image_id in used_images:  # the centre stays NaN where it is the cell's own
        by_image[image_id] = box_at(math.nan, math.nan, snapshot.images[image_id], size)
    boxes: Floats = by_image.take(image_ids, axis=0)
    for axis, own in enumerate((columns.x, columns.y)):
        boxes[:, axis] = np.where(np.isnan(boxes[:, axis]), own[ids], boxes[:, axis])
    return boxes


def still_hold(snapshot: Snapshot, ids: Ids, boxes: Floats, size: Settings | Source) -> NDArray[np.bool_]:
    """Whether each cell is still there, with the same square."""
    holds = np.isin(ids, snapshot.cells.ids)
    holds[holds] = (crop_boxes(snapshot, ids[holds], size) == boxes[holds]).all(1)
    return holds


def box_at(x: float, y: float, image: Image, size: Settings | Source) -> Box:
    if image.mpp and size.crop_um:
        return Box(x, y, size.crop_um / image.mpp)
    if image.kind == "cell":
        return Box(image.width / 2, image.height / 2, max(image.width, image.height))
    if image.estimated_size and size.crop_nuclei:
        return Box(x, y, round(size.crop_nuclei * image.estimated_size))
    return Box(x, y, size.crop_px)
