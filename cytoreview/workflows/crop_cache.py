"""Keeps the crops of labelled cells by their picture's content, so that a retrain decodes no field again."""

import hashlib
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.records import Image
from training.calibration import Floats
from training.files import replacing


class CropCache:
    """One file for each field and crop size. It is only a shortcut, so a missing or damaged file counts as empty."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder / "crops", size

    def get(self, image: Image, place: tuple[int, ...], boxes: Floats) -> NDArray[np.uint8] | None:
        """The crops, if it has every one."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            self._path(image, place).open("rb") as file,
        ):
            stored = np.load(file)
            rows = {tuple(box): row for row, box in enumerate(stored["boxes"].tolist())}
            wanted = [rows[tuple(box)] for box in boxes.tolist()]
            return np.asarray(stored["crops"][wanted])
        return None

    def put(self, image: Image, place: tuple[int, ...], boxes: Floats, crops: NDArray[np.uint8]) -> None:
        if image.kind == "field":  # a single cell's picture is as quick to read as its crop
            with suppress(OSError), replacing(self._path(image, place), durable=False) as draft:
                np.savez(draft, boxes=boxes, crops=crops)

    def _path(self, image: Image, place: tuple[int, ...]) -> Path:
        key = image.pixel_hash + (repr(place) if any(place) else "")
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}-{self._size}.npz"
