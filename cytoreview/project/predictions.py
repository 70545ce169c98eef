"""A model's scores, in a file beside it. Kept out of the database, a million of them never hold up a label."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.calibration import Floats, Integers
from training.files import replacing


@dataclass(frozen=True)
class Predictions:
    """One row per cell. `boxes` holds the x, y and side of the square that was scored."""

    cells: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    probabilities: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def only(self, rows: NDArray[np.bool_]) -> "Predictions":
        return Predictions(*(each[rows] for each in vars(self).values()))

    def joined(self, other: "Predictions") -> "Predictions":
        return Predictions(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            np.savez(draft, cells=self.cells, boxes=self.boxes, probabilities=self.probabilities)

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        """A missing or damaged file holds no scores: scoring again restores them."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return cls(arrays["cells"], arrays["boxes"], arrays["probabilities"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return cls()
