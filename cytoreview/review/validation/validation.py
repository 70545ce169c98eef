"""All that a validation has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cytoreview.project.paths import reading_order
from cytoreview.review.validation.cases import Entry, Reason, patient_numbers
from cytoreview.review.validation.performance import Group, Performance, groups_of
from cytoreview.review.validation.readers import Readings, readings_of
from training.stats import metrics
from training.stats.calibration import Floats
from training.stats.case_figures import CaseReliability
from training.stats.case_rates import ReadLast

USUAL_CASES = 60
USUAL_SENSITIVITY = 0.95
_SENSITIVITIES = (0.9, USUAL_SENSITIVITY, 1.0)


class Scale(NamedTuple):
    """The number by which the model judges a case. Its `threshold` is fixed here, and so owes nothing to any case."""

    name: str
    title: str
    top: float
    threshold: float
    meaning: str  # of the threshold

    def format(self, score: float) -> str:
        if self is not PROBABILITY:
            return f"{score:.2f}"
        if score < 0.001:  # no model is certain
            return "<0.1%"
        return ">99.9%" if score > 0.999 else f"{score:.1%}"


PROBABILITY = Scale("p_positive", "Probability", 1, 0.5, "even odds")
SUSPICION = Scale("suspicion", "Suspicion", 10, 1.0, "one abnormal cell expected among the ten highest")


@dataclass(frozen=True)
class Validation:
    scale: Scale
    threshold: float
    entries: list[Entry]  # by name
    counted: list[Entry]
    performance: Performance
    groups: list[Group]
    roc_curve: tuple[Floats, Floats] | None
    reliability: CaseReliability  # with each score as a share of the scale's top
    sensitivities: list[ReadLast]  # the wanted one, and the usual others
    read_last: ReadLast | None  # at the wanted one
    readings: Readings

    @classmethod
    def of(cls, entries: Sequence[Entry], scale: Scale, threshold: float | None, sensitivity: float) -> "Validation":
        """With no `threshold`, the scale's own holds."""
        threshold = scale.threshold if threshold is None else threshold
        entries = sorted(entries, key=lambda each: reading_order(each.name))
        counted = [each for each in entries if each.left_out is None]
        scores = np.array([each.score for each in counted], float)
        is_positive = np.array([each.is_positive for each in counted], bool)
        patients = patient_numbers([each.patient for each in counted])
        in_the_queue = np.where([bool(each.doubts) for each in counted], np.inf, scores)
        tried = {
            each: ReadLast.of(in_the_queue, is_positive, patients, each) for each in {sensitivity, *_SENSITIVITIES}
        }
        return cls(
            scale=scale,
            threshold=threshold,
            entries=entries,
            counted=counted,
            performance=Performance.of(counted, threshold),
            groups=groups_of(counted, threshold),
            roc_curve=metrics.roc_curve(scores[:, None], np.where(is_positive, 0, 1), positive=0) if counted else None,
            reliability=CaseReliability.of(scores / scale.top, is_positive),
            sensitivities=sorted(filter(None, tried.values()), key=lambda each: each.wanted),
            read_last=tried[sensitivity],
            readings=readings_of(entries),
        )

    @property
    def positive(self) -> int:
        return self.performance.sensitivity.total

    @property
    def negative(self) -> int:
        return self.performance.specificity.total

    @property
    def patients(self) -> int:
        return len({each.patient for each in self.counted})

    @property
    def has_enough_cases(self) -> bool:
        return len(self.counted) >= USUAL_CASES and self.performance.separation is not None

    @property
    def not_judged(self) -> list[Entry]:
        return [each for each in self.counted if each.doubts]

    @property
    def missed(self) -> list[Entry]:
        """The positive cases that the model calls negative, or that would be read last. The lowest come first."""
        positives = [each for each in self.counted if each.is_positive]
        missed = [each for each in positives if each.is_under(self.threshold) or self.is_read_last(each)]
        return sorted(missed, key=lambda each: each.score or 0)

    def is_read_last(self, entry: Entry) -> bool:
        return self.read_last is not None and entry.is_under(self.read_last.cut_off)

    def left_out(self, reason: Reason) -> list[Entry]:
        return [each for each in self.entries if each.left_out == reason]
