"""The probability from which a cell is flagged, chosen for a stated sensitivity."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Floats

EVEN_ODDS = 0.5  # the threshold of a model that has none of its own, and the highest that one is given
_STEPS = 100  # a threshold is a whole percentage, so that people can read it and set it again


@dataclass(frozen=True)
class Threshold:
    """Stored in model files. The shares are those flagged among the held-out cells that it was chosen on, if it was."""

    probability: float
    wanted_sensitivity: float | None = None
    sensitivity: float | None = None
    false_alarm_rate: float | None = None

    @property
    def is_sound(self) -> bool:
        shares = self.wanted_sensitivity, self.sensitivity, self.false_alarm_rate
        return 0 < self.probability < 1 and all(0 <= (share or 0) <= 1 for share in shares)


def choose_threshold(probabilities: Floats, is_positive: NDArray[np.bool_], sensitivity: float) -> Threshold | None:
    """From held-out probabilities of the positive class. None unless there are cells of both kinds.

    Of n positive cells, the k-th lowest leaves k / (n + 1) of new ones below it.
    """
    if is_positive.all() or not is_positive.any():
        return None
    ordered = np.sort(probabilities[is_positive])
    rank = max(math.floor((1 - sensitivity) * (len(ordered) + 1) + 1e-9), 1)
    steps = max(math.floor(ordered[rank - 1] * _STEPS), 1)
    threshold = min(steps / _STEPS, EVEN_ODDS)
    flagged = probabilities >= threshold
    return Threshold(threshold, sensitivity, float(flagged[is_positive].mean()), float(flagged[~is_positive].mean()))
