"""What a fitted cascade makes of its steps' logits. Fitting and deployment share it.

`seen` is (cells, stages so far, classes) log-probabilities.
"""

import numpy as np
from numpy.typing import NDArray

from training.cascade.card import Stage
from training.stats.calibration import Floats, log_softmax

_MARGIN = 0.05  # from the threshold, in log-odds


def log_odds(seen: Floats, positive: int) -> Floats:
    other_classes = np.delete(seen, positive, axis=-1)
    return np.asarray(seen[..., positive] - np.logaddexp.reduce(other_classes, axis=-1))


def stage_score(stage: Stage, seen: Floats, positive: int) -> Floats:
    return np.asarray(log_odds(seen, positive) @ np.array(stage.weights) + stage.bias)


def early_answer(
    stage: Stage, seen: Floats, positive: int, flagged_from: float, is_flagged: NDArray[np.bool_]
) -> Floats:
    """Calibrated log-probabilities for cells that leave here, each kept to its own side of the threshold."""
    answer = np.array(stage.answer)
    weights = answer[:-1]
    bias = answer[-1]
    logits = seen.reshape(len(seen), len(weights)) @ weights + bias
    above_the_flag = log_odds(logits, positive) - np.log(flagged_from / (1 - flagged_from))
    kept = np.where(is_flagged, np.maximum(above_the_flag, _MARGIN), np.minimum(above_the_flag, -_MARGIN))
    logits[:, positive] += kept - above_the_flag
    return log_softmax(logits)
