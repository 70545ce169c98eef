"""Whether a new model is worse than an old one, on the same held-out cells."""

from dataclasses import dataclass

import numpy as np

from training.stats import metrics
from training.stats.calibration import Floats, Integers
from training.stats.evaluation import patient_resamples

# A retrain on much the same cells lands a little above or below the last by chance, since its folds differ.
_BRIER_MARGIN = 0.005
_SURE_ENOUGH = 0.8  # the share of draws in which the new model must lose by that margin
_DRAWS = 500


@dataclass(frozen=True)
class Comparison:
    cells: int
    patients: int
    old_accuracy: float
    new_accuracy: float
    old_brier: float
    new_brier: float
    is_worse: bool


def compare(old: Floats, new: Floats, labels: Integers, patients: Integers) -> Comparison:
    """By Brier score, which judges accuracy and calibration at once, over resamples of the patients."""
    rise_by_cell = metrics.brier_by_cell(new, labels) - metrics.brier_by_cell(old, labels)
    brier_rises = [rise_by_cell[cells].mean() for cells in patient_resamples(patients, _DRAWS)]
    share_lost = np.mean(np.array(brier_rises) > _BRIER_MARGIN)
    return Comparison(
        cells=len(labels),
        patients=len(np.unique(patients)),
        old_accuracy=metrics.accuracy(old, labels),
        new_accuracy=metrics.accuracy(new, labels),
        old_brier=metrics.brier(old, labels),
        new_brier=metrics.brier(new, labels),
        is_worse=bool(share_lost >= _SURE_ENOUGH),
    )
