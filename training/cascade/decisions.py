"""What a fitted cascade makes of its steps' logits. Fitting and deployment share it. Needs no torch.

`seen` is (cells, stages so far, classes) log-probabilities.
"""

import numpy as np

from training.cascade.card import Stage
from training.stats.calibration import Floats, log_softmax

_UNDER_THE_FLAG = 0.05  # in log-odds


def log_odds(seen: Floats, positive: int) -> Floats:
    other_classes = np.delete(seen, positive, axis=-1)
    return np.asarray(seen[..., positive] - np.logaddexp.reduce(other_classes, axis=-1))


def stage_score(stage: Stage, seen: Floats, positive: int) -> Floats:
    return np.asarray(log_odds(seen, positive) @ np.array(stage.weights) + stage.bias)


def early_answer(stage: Stage, seen: Floats, positive: int, flagged_from: float) -> Floats:
    """Calibrated log-probabilities for cells that leave here. Such a cell is never flagged."""
    answer = np.array(stage.answer)
    weights = answer[:-1]
    bias = answer[-1]
    logits = seen.reshape(len(seen), len(weights)) @ weights + bias
    highest = np.log(flagged_from / (1 - flagged_from)) - _UNDER_THE_FLAG
    excess = np.maximum(log_odds(logits, positive) - highest, 0)
    logits[:, positive] -= excess
    return log_softmax(logits)
