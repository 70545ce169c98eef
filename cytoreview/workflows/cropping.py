"""Cuts cells out of their images, reading each image once."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.imaging.crops import cut_square
from cytoreview.project.records import Cell, Snapshot
from cytoreview.workflows.boxes import crop_box
from cytoreview.workflows.crop_cache import CropCache
from cytoreview.workflows.images import load_image, read_ahead
from training.card import Source


def crops_by_image(
    snapshot: Snapshot, cells: Sequence[Cell], source: Source, size: int, cache: CropCache | None = None
) -> Iterator[tuple[list[Cell], NDArray[np.uint8] | UserError]]:
    """For each run of cells on one image: those cells, and their crops or the reason that there are none."""

    def cut(run: list[Cell]) -> NDArray[np.uint8]:
        image = snapshot.images[run[0].image_id]
        boxes = [crop_box(cell, image, source) for cell in run]
        if cache and (crops := cache.get(image, boxes)) is not None:
            return crops
        picture = load_image(image)
        crops = np.stack([cut_square(picture, *box, size) for box in boxes])
        if cache:
            cache.put(image, boxes, crops)
        return crops

    runs = [list(run) for _, run in itertools.groupby(cells, key=lambda cell: cell.image_id)]
    return zip(runs, read_ahead(cut, runs), strict=True)
