"""A model's figures by case: for all counted cases, and by specimen type and period."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cytoreview.review.cases.terms import SPECIMEN_TYPES
from cytoreview.review.validation.cases import Entry, patient_numbers
from training.stats.case_figures import Separation
from training.stats.case_rates import Rate

FEWEST_IN_A_GROUP = 20
FEWEST_OF_A_KIND = 5  # positive cases, and negative ones, in a group


@dataclass(frozen=True)
class Performance:
    """A case that the model cannot judge goes to a reader, as a positive one does. So it counts with those."""

    separation: Separation | None  # None without cases of both kinds
    sensitivity: Rate
    specificity: Rate
    ppv: Rate
    npv: Rate

    @classmethod
    def of(cls, counted: Sequence[Entry], threshold: float) -> "Performance":
        is_positive = np.array([each.is_positive for each in counted], bool)
        is_cleared = np.array([each.is_under(threshold) for each in counted], bool)
        patients = patient_numbers([each.patient for each in counted])
        separation = None
        if is_positive.any() and not is_positive.all():
            separation = Separation.of(np.array([each.score for each in counted], float), is_positive, patients)
        return cls(
            separation=separation,
            sensitivity=Rate.of(~is_cleared[is_positive], patients[is_positive]),
            specificity=Rate.of(is_cleared[~is_positive], patients[~is_positive]),
            ppv=Rate.of(is_positive[~is_cleared], patients[~is_cleared]),
            npv=Rate.of(~is_positive[is_cleared], patients[is_cleared]),
        )

    @property
    def roc_auc(self) -> float | None:
        return self.separation.roc_auc if self.separation else None

    @property
    def roc_auc_interval(self) -> tuple[float, float] | None:
        """None where every resampling gives the same, as it does for cases that are told apart perfectly."""
        if self.separation is None or np.isclose(*self.separation.interval):
            return None
        return self.separation.interval


@dataclass(frozen=True)
class Group:
    by: str
    name: str
    positive: int
    negative: int
    performance: Performance | None  # None with too few cases


def groups_of(counted: Sequence[Entry], threshold: float) -> list[Group]:
    years = {each.specimen.collected.year for each in counted if each.specimen.collected}
    members = {
        "specimen type": _divided(counted, lambda each: SPECIMEN_TYPES.get(each.specimen.specimen_type, ""), "No type"),
        "period": _divided(counted, _year if len(years) > 1 else _quarter, "No date"),
    }
    judged = [each for each in counted if not each.doubts]
    if len(judged) < len(counted):
        members["judgement"] = {"Judged by the model": judged}
    return [_group(by, name, entries, threshold) for by, named in members.items() for name, entries in named.items()]


def _divided(counted: Sequence[Entry], name_of: Callable[[Entry], str], nameless: str) -> dict[str, list[Entry]]:
    """Empty if no case has a name."""
    members = defaultdict(list)
    for entry in counted:
        members[name_of(entry)].append(entry)
    named = {name: members[name] for name in sorted(members) if name}
    if named and "" in members:
        named[nameless] = members[""]
    return named


def _year(entry: Entry) -> str:
    collected = entry.specimen.collected
    return str(collected.year) if collected else ""


def _quarter(entry: Entry) -> str:
    collected = entry.specimen.collected
    return f"{collected.year}, quarter {(collected.month + 2) // 3}" if collected else ""


def _group(by: str, name: str, entries: Sequence[Entry], threshold: float) -> Group:
    positive = sum(each.is_positive for each in entries)
    negative = len(entries) - positive
    if len(entries) < FEWEST_IN_A_GROUP or min(positive, negative) < FEWEST_OF_A_KIND:
        return Group(by, name, positive, negative, None)
    return Group(by, name, positive, negative, Performance.of(entries, threshold))
