"""Judges a cascade's answers against the whole network's."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from training.cascade.card import Outcome
from training.cascade.thresholds import Flags
from training.stats.calibration import Floats, Integers

_CURVE_POINTS = 60


@dataclass(frozen=True)
class Judged:
    """Cells that the network had not trained on, with its class probabilities."""

    labels: Integers
    patients: Integers
    images: Integers
    whole: Floats
    positive: int
    flagged_from: float

    @property
    def is_negative(self) -> Flags:
        return np.asarray(self.labels != self.positive)

    @property
    def is_flagged(self) -> Flags:
        """By the whole network."""
        return np.asarray(self.whole[:, self.positive] >= self.flagged_from)

    @property
    def caught(self) -> Flags:
        """The positive cells that the whole network flags."""
        return np.asarray((self.labels == self.positive) & self.is_flagged)

    def outcome(self, answers: Floats, stages: Integers, seconds: Floats) -> Outcome:
        """`seconds` is what a cell has cost by the end of each stage."""
        is_positive = self.labels == self.positive
        caught = self.caught
        scores = answers[:, self.positive]
        flagged = scores >= self.flagged_from
        spent = seconds[stages]

        def mean_seconds(cells: Flags) -> float:
            return float(spent[cells].mean() if cells.any() else seconds[-1])

        return Outcome(
            positives=int(is_positive.sum()),
            negatives=int((~is_positive).sum()),
            images=len(np.unique(self.images)),
            caught=int(caught.sum()),
            kept=int(flagged[caught].sum()),
            kept_at_least=lower_bound(flagged[caught], self.patients[caught]),
            false_alarms=int(flagged[~is_positive].sum()),
            whole_false_alarms=int(self.is_flagged[~is_positive].sum()),
            accuracy=float((answers[:, : self.whole.shape[1]].argmax(1) == self.labels).mean()),
            positive_seconds=mean_seconds(is_positive),
            negative_seconds=mean_seconds(~is_positive),
            leaving=tuple(np.bincount(stages, minlength=len(seconds)).tolist()),
            curve=_curve(scores, is_positive),
        )


def _curve(scores: Floats, is_positive: Flags) -> tuple[tuple[int, int], ...]:
    """False alarms and positive cells among the highest scores, with the most points where there are fewest cells."""
    ranked = is_positive[np.argsort(-scores, kind="stable")]
    ends = np.unique(np.geomspace(1, len(ranked), _CURVE_POINTS).round().astype(int)) - 1
    false_alarms = (~ranked).cumsum()[ends].tolist()
    found = ranked.cumsum()[ends].tolist()
    return (0, 0), *zip(false_alarms, found, strict=True)


def lower_bound(kept: Flags, patients: Integers) -> float:
    """Clopper and Pearson's one-sided 95% bound, as if each patient's cells stood or fell together.

    Patients of unequal size count as fewer (Kish).
    """
    if not kept.any():
        return 0.0
    _, sizes = np.unique(patients, return_counts=True)
    effective_cases = sizes.sum() ** 2 / np.square(sizes).sum()
    successes = kept.mean() * effective_cases
    failures = (1 - kept.mean()) * effective_cases
    return float(stats.beta.ppf(0.05, successes, failures + 1))
