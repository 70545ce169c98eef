"""What the scores of a model from outcomes mean for a cell: from where it is flagged, and whether it is calibrated."""

import math
from dataclasses import dataclass

import numpy as np

from training.outcomes.self_training import Cells
from training.runtime.graph import Array
from training.stats.calibration import Floats, softmax
from training.stats.flagging import EVEN_ODDS, Threshold, choose_threshold
from training.stats.recalibration import FEWEST_CELLS, fit_correction

_FALSE_ALARM_RATE = 0.2  # among the cells of negative cases, which are the only cells whose truth is known
_FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class CellScale:
    """A cell's shown log-odds are `slope` times the network's, plus `offset`. `cells` are those that calibrated it."""

    threshold: Threshold | None = None
    slope: float = 1.0
    offset: float = 0.0
    cells: int = 0
    prevalence: float | None = None

    @property
    def floor(self) -> float:
        """The threshold, in the network's log-odds."""
        probability = self.threshold.probability if self.threshold else EVEN_ODDS
        return (math.log(probability / (1 - probability)) - self.offset) / self.slope


def fit_cell_scale(out_of_fold: Array, cells: Cells, sensitivity: float) -> CellScale:
    """From (cells, exits + 1) log-odds. The `sensitivity` can be aimed at only with enough labelled cells."""
    scores = softmax(np.column_stack([np.zeros(len(out_of_fold)), out_of_fold[:, -1]]))
    is_labelled = cells.are_labelled
    labels = cells.is_positive[is_labelled]
    if len(labels) < FEWEST_CELLS or min(labels.sum(), (~labels).sum()) < _FEWEST_OF_A_CLASS:
        is_benign = ~cells.is_positive
        return CellScale(_threshold_among_benign(scores[is_benign, 1], cells.stands_for[is_benign]))
    correction = fit_correction(scores[is_labelled], labels.astype(np.int64), are_scores=True)
    threshold = choose_threshold(correction.of_probabilities(scores[is_labelled])[:, 1], labels, sensitivity)
    offset = correction.offsets[1] - correction.offsets[0]
    return CellScale(threshold, correction.slope, offset, len(labels), prevalence=float(labels.mean()))


def _threshold_among_benign(scores: Floats, stands_for: Floats) -> Threshold:
    reached = np.quantile(scores, 1 - _FALSE_ALARM_RATE, weights=stands_for, method="inverted_cdf")
    threshold = min(max(math.ceil(reached * 100), 1) / 100, EVEN_ODDS)
    return Threshold(threshold, false_alarm_rate=float(np.average(scores >= threshold, weights=stands_for)))
