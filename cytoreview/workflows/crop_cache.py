"""Keeps the crops of labelled cells by their picture's content, so that a retrain decodes no field again."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.records import Image
from cytoreview.workflows.boxes import Box
from training.files import replacing


class CropCache:
    """One file for each field and crop size. It is only a shortcut, so a missing or damaged file counts as empty."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder / "crops", size

    def get(self, image: Image, boxes: Sequence[Box]) -> NDArray[np.uint8] | None:
        """The crops, if it has every one."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            self._path(image).open("rb") as file,
        ):
            stored = np.load(file)
            rows = {Box(*box): row for row, box in enumerate(stored["boxes"].tolist())}
            wanted = [rows[box] for box in boxes]
            return np.asarray(stored["crops"][wanted])
        return None

    def put(self, image: Image, boxes: Sequence[Box], crops: NDArray[np.uint8]) -> None:
        if image.kind == "field":  # a single cell's picture is as quick to read as its crop
            with suppress(OSError), replacing(self._path(image), durable=False) as draft:
                np.savez(draft, boxes=np.array(boxes), crops=crops)

    def _path(self, image: Image) -> Path:
        return self._folder / f"{hashlib.sha256(image.pixel_hash.encode()).hexdigest()[:32]}-{self._size}.npz"
