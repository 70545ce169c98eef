"""Shares of cases with intervals over patients, and the cases that could be read last at a given sensitivity."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Floats, Integers
from training.stats.evaluation import Interval

_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Rate:
    count: int
    total: int
    interval: Interval | None = None  # None if there is no case

    @property
    def share(self) -> float | None:
        return self.count / self.total if self.total else None

    @classmethod
    def of(cls, hits: NDArray[np.bool_], patients: Integers) -> "Rate":
        """Clopper and Pearson's interval, for as many independent cases as these are worth (Korn and Graubard's).

        With one case for each patient, that is the exact binomial interval.
        """
        from scipy.special import betaincinv

        if not len(hits):
            return cls(0, 0)
        cases = _effective_cases(hits, patients)
        found = float(hits.mean()) * cases
        low = betaincinv(found, cases - found + 1, _TAIL) if hits.any() else 0
        high = 1 if hits.all() else betaincinv(found + 1, cases - found, 1 - _TAIL)
        return cls(int(hits.sum()), len(hits), (float(low), float(high)))


def _effective_cases(hits: NDArray[np.bool_], patients: Integers) -> float:
    """From all of them, if a patient's cases are no more alike than others, down to one for each patient."""
    from scipy.special import stdtrit

    _, numbers, sizes = np.unique(patients, return_inverse=True, return_counts=True)
    cases = len(hits)
    share = float(hits.mean())
    fewest = cases**2 / float(np.square(sizes).sum())  # if each patient's cases always agree
    if len(sizes) == 1 or share in (0, 1):  # nothing shows how alike they are
        return fewest
    spread = float(np.square(np.bincount(numbers, hits - share)).sum()) * len(sizes) / (len(sizes) - 1)
    independent_spread = share * (1 - share) * cases**2 / (cases - 1)
    design_effect = max(spread / independent_spread, 1)
    # Few patients measure that poorly.
    allowance = float(stdtrit(cases - 1, _TAIL) / stdtrit(len(sizes) - 1, _TAIL)) ** 2
    return max(cases / design_effect * allowance, fewest)


@dataclass(frozen=True)
class ReadLast:
    """Cases that score under `cut_off`. That is chosen on these very cases, so `sensitivity` flatters it."""

    wanted: float
    cut_off: float
    cases: Rate
    sensitivity: Rate
    held_out_sensitivity: Rate  # each patient's positive cases, by the cut-off that the other patients give

    @classmethod
    def of(cls, scores: Floats, is_positive: NDArray[np.bool_], patients: Integers, wanted: float) -> "ReadLast | None":
        """A case that may never be read last has an infinite score. None unless a positive one has another."""
        positives = scores[is_positive]
        their_patients = patients[is_positive]
        if not np.isfinite(positives).any():
            return None
        cut_off = _cut_off(positives, wanted)
        is_kept = np.zeros(len(positives), bool)
        for patient in np.unique(their_patients):
            own = their_patients == patient
            is_kept[own] = positives[own] >= _cut_off(positives[~own], wanted)
        return cls(
            wanted=wanted,
            cut_off=cut_off,
            cases=Rate.of(scores < cut_off, patients),
            sensitivity=Rate.of(positives >= cut_off, their_patients),
            held_out_sensitivity=Rate.of(is_kept, their_patients),
        )


def _cut_off(positives: Floats, sensitivity: float) -> float:
    """The highest of their scores that this share of them reaches."""
    finite = np.sort(positives[np.isfinite(positives)])
    if not len(finite):
        return math.inf
    may_miss = math.floor((1 - sensitivity) * len(positives) + 1e-9)
    return float(finite[min(may_miss, len(finite) - 1)])
