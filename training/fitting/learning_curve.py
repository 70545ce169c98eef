"""How the `quick` preset does with fewer labels."""

from dataclasses import replace

import numpy as np

from training.crop_set import CropSet
from training.events import Work
from training.fitting.frozen import FrozenBackbone
from training.fitting.quick import fit_quick
from training.stats.calibration import Floats, Integers, softmax
from training.stats.splits import SIDES


class Learner:
    """Fits the exits again and again to some cells of one set, and looks at each cell only once."""

    def __init__(self, frozen: FrozenBackbone, data: CropSet) -> None:
        self._frozen = frozen
        self._data = data.without_grades()
        frozen.cache.keep_everything_in_memory()

    def fit(self, rows: Integers, labels: Integers | None = None) -> Work[tuple[Floats, Integers, Floats]]:
        """All cells' probabilities by exit, with the combination last; and most of `rows`, with theirs out of fold."""
        sides = np.full(len(self._data.labels), SIDES.index("test"))
        sides[rows] = SIDES.index("train")
        data = replace(self._data, sides=sides)
        if labels is not None:
            data = replace(data, labels=labels)
        fitted, _ = yield from fit_quick(self._frozen, data)
        cells, held_out, logits = fitted.logits
        return softmax(logits), cells, softmax(held_out[:, -1])
