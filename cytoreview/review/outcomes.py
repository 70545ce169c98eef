"""Which cases count as positive or negative, for a model that learns from whole cases."""

from collections import Counter
from typing import NamedTuple

from cytoreview.project.details import Specimen
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.signed import images_by_case

_POSITIVE_BY_CATEGORY = {"hguc": True, "shguc": True, "other": True, "nhguc": False}
REPORTED_RULE = (
    "Where a case has no follow-up, its reported category stands in: HGUC, SHGUC and other malignancy count as "
    "positive, and NHGUC as negative. Atypical, low-grade and nondiagnostic cases are left out."
)


class KnownOutcome(NamedTuple):
    is_positive: bool
    is_by_report: bool


def outcome_of(specimen: Specimen, *, follow_up_only: bool = False) -> KnownOutcome | None:
    if specimen.outcome:
        return KnownOutcome(specimen.outcome == "positive", is_by_report=False)
    if follow_up_only or specimen.reported not in _POSITIVE_BY_CATEGORY:
        return None
    return KnownOutcome(_POSITIVE_BY_CATEGORY[specimen.reported], is_by_report=True)


def count_outcomes(snapshot: Snapshot, *, follow_up_only: bool = False) -> tuple[int, int]:
    """The positive cases that have an image, and the negative ones."""
    specimens = map(snapshot.details.specimen, images_by_case(snapshot))
    outcomes = [outcome_of(each, follow_up_only=follow_up_only) for each in specimens]
    counts = Counter(each.is_positive for each in outcomes if each)
    return counts[True], counts[False]
