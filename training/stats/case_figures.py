"""How well one number for each case tells positive cases from negative ones, and how far it is a probability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training.stats import metrics
from training.stats.calibration import Floats, Integers
from training.stats.evaluation import Interval, patient_resamples, percentile_interval

CASE_BINS = 5  # cases are far fewer than cells
_DRAWS = 500
_BEYOND_CHANCE = 2.58  # standard errors, which chance reaches once in 200 times
_LEAST_USEFUL_AUC = 0.6


@dataclass(frozen=True)
class Separation:
    """Stored in model files. `chance` is the ROC AUC that outcomes unrelated to the cases rarely reach."""

    roc_auc: float
    interval: Interval
    chance: float

    @property
    def is_above_chance(self) -> bool:
        return self.roc_auc >= max(self.chance, _LEAST_USEFUL_AUC)

    @classmethod
    def of(cls, scores: Floats, is_positive: NDArray[np.bool_], patients: Integers) -> "Separation":
        """It needs cases of both kinds. The interval is over patients."""

        def area(rows: Integers) -> float | None:
            return metrics.roc_auc(scores[rows, None], np.where(is_positive[rows], 0, 1), positive=0)

        roc_auc = area(np.arange(len(scores)))
        assert roc_auc is not None
        drawn = [each for each in map(area, patient_resamples(patients, _DRAWS)) if each is not None]
        positives = len(np.unique(patients[is_positive]))
        negatives = len(np.unique(patients[~is_positive]))
        standard_error = ((positives + negatives + 1) / (12 * positives * negatives)) ** 0.5  # Mann and Whitney's
        return cls(roc_auc, percentile_interval(np.array(drawn)), min(0.5 + _BEYOND_CHANCE * standard_error, 1))


@dataclass(frozen=True)
class CaseBin:
    number: int  # from 0, of `CASE_BINS` equal ranges of the probability
    cases: int
    probability: float  # their mean
    positive: int


@dataclass(frozen=True)
class CaseReliability:
    """Stored in model files. It has only the bins that hold cases."""

    bins: tuple[CaseBin, ...]

    @classmethod
    def of(cls, probabilities: Floats, is_positive: NDArray[np.bool_]) -> "CaseReliability":
        numbers = np.minimum((probabilities * CASE_BINS).astype(int), CASE_BINS - 1)
        bins = []
        for number in np.unique(numbers).tolist():
            inside = numbers == number
            mean = float(probabilities[inside].mean())
            bins.append(CaseBin(number, int(inside.sum()), mean, int(is_positive[inside].sum())))
        return cls(tuple(bins))

    @property
    def cases(self) -> int:
        return sum(each.cases for each in self.bins)

    @property
    def gap(self) -> float:
        """The mean distance between the probability and the share of positive cases, over the bins' cases."""
        return sum(abs(each.positive - each.cases * each.probability) for each in self.bins) / self.cases

    @property
    def is_sound(self) -> bool:
        return bool(self.bins) and all(each.cases > 0 and 0 <= each.positive <= each.cases for each in self.bins)
