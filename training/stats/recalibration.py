"""Fits a model's probabilities to another lab, from a few of its labelled cells.

Another stain or prevalence mostly moves all logits alike. So only one slope, and an offset for each class, are fitted.
"""

from dataclasses import dataclass

import numpy as np

from training.stats.calibration import Floats, Integers, fit_choice, softmax
from training.stats.splits import patient_folds

FEWEST_CELLS = 50
# Standard deviations of the prior. A hundred cells say much about the offset, and little about the slope.
_SLOPE_SPREAD = 0.15
_SLOPE_SPREAD_OF_SCORES = 1.0  # which were never calibrated
_OFFSET_SPREAD = 1.5
_LEAST_SLOPE = 0.1  # so that the order of the cells is never turned round
_FOLDS = 10


@dataclass(frozen=True)
class Correction:
    slope: float
    offsets: tuple[float, ...]  # by class

    def of_logits(self, logits: Floats) -> Floats:
        return np.asarray(self.slope * logits + self.offsets)

    def of_probabilities(self, probabilities: Floats) -> Floats:
        return softmax(self.of_logits(_logits_of(probabilities)))

    def inverse(self) -> "Correction":
        return Correction(1 / self.slope, tuple(-offset / self.slope for offset in self.offsets))

    def after(self, first: "Correction") -> "Correction":
        return Correction(self.slope * first.slope, tuple(self.of_logits(np.array(first.offsets)).tolist()))


@dataclass(frozen=True)
class Recalibration:
    """Stored in model files. Each cell's `after` is from a correction that was fitted without its patient."""

    parent: str  # the id of the model that was recalibrated
    correction: Correction  # from the model as it was trained
    cells: tuple[int, ...]  # a checksum of each one's unique id, so that a check for drift can leave them out
    labels: tuple[int, ...]
    before: tuple[tuple[float, ...], ...]
    after: tuple[tuple[float, ...], ...]

    def fits(self, classes: int) -> bool:
        if not 0 < len(self.labels) == len(self.before) == len(self.after):
            return False
        if len(self.correction.offsets) != classes or self.correction.slope < _LEAST_SLOPE:
            return False
        rows = self.before + self.after
        are_probabilities = all(len(row) == classes and 0 <= min(row) <= max(row) <= 1 for row in rows)
        return are_probabilities and set(self.labels) <= set(range(classes))


def fit_correction(probabilities: Floats, labels: Integers, *, are_scores: bool = False) -> Correction:
    """It does not matter if the cells were picked by their probabilities, as long as their labels had no say."""
    cells, classes = probabilities.shape
    logits = _logits_of(probabilities)
    one_per_class = np.broadcast_to(np.eye(classes), (cells, classes, classes))
    inputs = np.concatenate([logits[..., None], one_per_class], axis=2)
    slope_spread = _SLOPE_SPREAD_OF_SCORES if are_scores else _SLOPE_SPREAD
    weights, _ = fit_choice(inputs, labels, logits, [slope_spread] + [_OFFSET_SPREAD] * classes)
    return Correction(slope=max(1 + float(weights[0]), _LEAST_SLOPE), offsets=tuple(weights[1:].tolist()))


def corrected_out_of_fold(
    probabilities: Floats, labels: Integers, patients: Integers, *, are_scores: bool = False
) -> Floats:
    """Each cell's probabilities, from a correction in which its patient took no part. It needs two patients."""
    folds = patient_folds(patients, labels, _FOLDS, seed=0)
    corrected = np.empty_like(probabilities)
    for fold in np.unique(folds):
        held_out = folds == fold
        correction = fit_correction(probabilities[~held_out], labels[~held_out], are_scores=are_scores)
        corrected[held_out] = correction.of_probabilities(probabilities[held_out])
    return corrected


def _logits_of(probabilities: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(probabilities, 1e-12)))
