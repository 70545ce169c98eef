"""A model's scores, in a file beside it. Kept out of the database, a million of them never hold up a label."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.io.array_file import read_arrays
from training.io.atomic import replacing
from training.stats.calibration import Floats, Integers

# What not all scores have, with the value that then stands for each cell.
_OPTIONAL = {
    "stages": np.int8(0),
    "disagreement": np.float16(0),
    "unfamiliar": np.False_,
    "darkness": np.float32(np.nan),
    "slides": np.int64(0),
}


@dataclass(frozen=True)
class Predictions:
    """One row per cell. `boxes` holds the x, y and side of the square that was scored.

    The probabilities are the network's, from the square alone. `Scores` adds what `darkness` says against the other
    cells of the same one of `slides`, since those may be scored at another time.
    """

    cells: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    probabilities: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    stages: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # at which each left a cascade, from 0
    disagreement: Floats = field(default_factory=lambda: np.zeros(0))  # of the exits
    unfamiliar: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    darkness: Floats = field(default_factory=lambda: np.zeros(0))  # NaN for a cell that is no fair comparison
    slides: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        for name, blank in _OPTIONAL.items():
            if len(getattr(self, name)) != len(self.cells):
                object.__setattr__(self, name, np.full(len(self.cells), blank))

    def only(self, rows: NDArray[np.bool_]) -> "Predictions":
        return Predictions(**{name: column[rows] for name, column in vars(self).items()})

    @staticmethod
    def concatenated(parts: Sequence["Predictions"]) -> "Predictions":
        # An empty part may have another number of classes, so it is left out unless all are empty.
        filled = [each for each in parts if len(each.cells)] or parts[-1:]
        if not filled:
            return Predictions()
        columns = {name: np.concatenate([getattr(each, name) for each in filled]) for name in vars(filled[0])}
        return Predictions(**columns)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            np.savez(draft, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        """A missing or damaged file holds no scores: scoring again restores them."""
        try:
            arrays = read_arrays(path)
            later = {name: arrays[name] for name in _OPTIONAL if name in arrays}
            return cls(arrays["cells"], arrays["boxes"], arrays["probabilities"], **later)
        except (OSError, ValueError, KeyError):
            return cls()
