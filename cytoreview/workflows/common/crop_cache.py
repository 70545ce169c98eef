"""Keeps the crops of labelled cells by their picture's content, so that a retrain decodes no field again."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.records import Image
from cytoreview.review.cache_files import read_arrays
from training.io.atomic import replacing
from training.stats.calibration import Floats

# The first release ignored the order of a TIFF's channels, so the crops that it kept may have the wrong colours.
_REORDERED_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")


class CropCache:
    """One file for each field and crop size."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder / "crops"
        self._size = size

    def get(self, image: Image, place: tuple[int, ...], boxes: Floats) -> NDArray[np.uint8] | None:
        """The crops, if it has every one."""
        stored = read_arrays(self._path(image, place), boxes=("f", 2), crops=("u", 4))
        if stored is None:
            return None
        stored_boxes, crops = stored
        if crops.shape[1:] != (self._size, self._size, 3):
            return None
        return _crops_of(boxes, stored_boxes, crops)

    def put(self, image: Image, place: tuple[int, ...], boxes: Floats, crops: NDArray[np.uint8]) -> None:
        if image.kind == "field":  # a single cell's picture is as quick to read as its crop
            with suppress(OSError), replacing(self._path(image, place), durable=False) as draft:
                np.savez(draft, boxes=boxes, crops=crops)

    def _path(self, image: Image, place: tuple[int, ...]) -> Path:
        key = image.pixel_hash
        if any(place):
            key += repr(place)
        if image.path.suffix.lower() in _REORDERED_SUFFIXES:
            key += " in the stated colours"
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}-{self._size}.npz"


class CropsInMemory:
    """For a process that stays alive. It takes no more once it is full, so that each run finds the same ones."""

    def __init__(self, most_cells: int) -> None:
        self._room = most_cells
        self._parts: dict[tuple[str, tuple[int, ...]], tuple[Floats, NDArray[np.uint8]]] = {}

    def get(self, image: Image, place: tuple[int, ...], boxes: Floats) -> NDArray[np.uint8] | None:
        stored = self._parts.get((image.pixel_hash, place))
        return _crops_of(boxes, *stored) if stored else None

    def put(self, image: Image, place: tuple[int, ...], boxes: Floats, crops: NDArray[np.uint8]) -> None:
        if replaced := self._parts.pop((image.pixel_hash, place), None):
            self._room += len(replaced[0])
        if len(crops) <= self._room:
            self._parts[image.pixel_hash, place] = boxes, crops
            self._room -= len(crops)


def _crops_of(boxes: Floats, stored_boxes: Floats, crops: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    rows = {tuple(box): row for row, box in enumerate(stored_boxes.tolist())}
    wanted = [tuple(box) for box in boxes.tolist()]
    if not all(box in rows for box in wanted):
        return None
    return crops[[rows[box] for box in wanted]]
