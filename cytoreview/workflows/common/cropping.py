"""Cuts cells out of their images, reading each part of an image once."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.source import ImageSource
from cytoreview.imaging.tiled import DamagedRegion
from cytoreview.imaging.white import divided_by_white, white_of
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image, Settings
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.crop_boxes import crop_boxes
from cytoreview.workflows.common.crop_cache import CropCache, CropsInMemory
from cytoreview.workflows.common.images import load_image, read_ahead
from training.card import Source
from training.stats.calibration import Floats

PART_SIDE = 4096


class Part(NamedTuple):
    """The cells of one plane of a camera image, or of one square of a slide."""

    image: Image
    plane: int
    row: int
    column: int
    ids: Ids


class Cut(NamedTuple):
    """`problem` says why the part has cells that are not among `ids`."""

    part: Part
    ids: Ids
    crops: NDArray[np.uint8]
    problem: UserError | None = None


def parts_of(snapshot: Snapshot, ids: Ids) -> list[Part]:
    """In the order of the project's images, and then by plane, row and column."""
    if not len(ids):
        return []
    columns = snapshot.columns
    images = list(snapshot.images.values())
    positions = {image.id: position for position, image in enumerate(images)}
    image_of_cell = columns.image[ids]
    position = snapshot.by_image(lambda image: positions[image.id])[image_of_cell]
    is_on_slide = snapshot.by_image(lambda image: image.layout.is_slide)[image_of_cell]
    square_row = np.where(is_on_slide, columns.y[ids] // PART_SIDE, 0)
    square_column = np.where(is_on_slide, columns.x[ids] // PART_SIDE, 0)

    keys = np.array([position, columns.plane[ids], square_row, square_column], int)
    order = np.lexsort(keys[::-1])
    key_changes = np.diff(keys[:, order]).any(axis=0)
    parts = []
    for run in np.split(order, np.flatnonzero(key_changes) + 1):
        image, plane, row, column = keys[:, run[0]].tolist()
        parts.append(Part(images[image], plane, row, column, ids[run]))
    return parts


def with_sources(parts: list[Part]) -> Iterator[tuple[Part, ImageSource | UserError]]:
    load = lru_cache(1)(load_image)
    return zip(parts, read_ahead(lambda part: load(part.image, part.plane), parts), strict=True)


def white_for(image: Image, pixels: ImageSource, source: Settings | Source) -> Floats | None:
    """What the image's crops are divided by, if anything. A picture of a single cell may show no glass at all."""
    return white_of(pixels) if _is_divided_by_white(image, source) else None


def _is_divided_by_white(image: Image, source: Settings | Source) -> bool:
    return isinstance(source, Source) and source.divides_by_white and image.kind == "field"


def cut_boxes(
    source: ImageSource, boxes: Floats, size: int, white: Floats | None = None
) -> tuple[list[int], NDArray[np.uint8], UserError | None]:
    """The positions of the boxes that could be read, their crops, and what kept the others from it."""
    crops = np.empty((len(boxes), size, size, 3), np.uint8)
    read = list[int]()
    problem = None
    for position, (x, y, side) in enumerate(boxes.tolist()):
        try:
            crops[len(read)] = cut_square(source, x, y, side, size)
            read.append(position)
        except DamagedRegion as error:
            problem = problem or error
    crops = crops[: len(read)]
    return read, crops if white is None else divided_by_white(crops, white), problem


def cut_cells(
    snapshot: Snapshot, ids: Ids, source: Settings | Source, size: int, cache: CropCache | CropsInMemory | None = None
) -> Iterator[Cut]:
    load = lru_cache(1)(load_image)

    def cut(part: Part) -> Cut:
        boxes = crop_boxes(snapshot, part.ids, source)
        place: tuple[int, ...] = (part.plane, part.row, part.column)
        if _is_divided_by_white(part.image, source):  # so that the cache keeps the two kinds of crop apart
            place += (True,)
        cached = cache.get(part.image, place, boxes) if cache else None
        if cached is not None:
            return Cut(part, part.ids, cached)
        pixels = load(part.image, part.plane)
        read, crops, problem = cut_boxes(pixels, boxes, size, white_for(part.image, pixels, source))
        if cache and not problem:
            cache.put(part.image, place, boxes, crops)
        return Cut(part, part.ids[read], crops, problem)

    parts = parts_of(snapshot, ids)
    for part, result in zip(parts, read_ahead(cut, parts), strict=True):
        if isinstance(result, UserError):
            yield Cut(part, ids[:0], np.zeros((0, size, size, 3), np.uint8), problem=result)
        else:
            yield result
