"""A patient's specimens over time, and what stands out between one and the next."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from cytoreview.project.details import CaseKey, Details, Specimen
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.terms import describe_date
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import local_date

# A nondiagnostic specimen says nothing either way, so it has no rank.
_RANKS = {"nhguc": 0, "lgun": 1, "auc": 2, "shguc": 3, "hguc": 4, "other": 4}
_NEGATIVE = ("nhguc", "lgun")
_POSITIVE = ("shguc", "hguc", "other")


@dataclass(frozen=True, eq=False)
class Visit:
    """One specimen of the patient."""

    key: CaseKey
    specimen: Specimen
    case: Case | None  # None if it is known only by its details

    @property
    def signed_on(self) -> date | None:
        signings = self.case.record.signings if self.case else []
        return local_date(signings[0].time) if signings else None

    @property
    def category(self) -> str:
        """The last one signed, or else the one reported without CytoReview. A draft's is no result."""
        if self.case is None or not self.case.record.signings:
            return self.specimen.reported
        return "" if self.case.record.has_rival_signings else self.case.record.signings[-1].notes.category

    @property
    def doubt(self) -> str:
        """Why there is no category, or why it may not hold."""
        if self.case and self.case.record.signings:
            return "" if self.case.state == "signed" else self.case.status
        if self.category:
            return ""
        return "Not yet reported" if self.case else "No category recorded"

    @property
    def when(self) -> str:
        if self.specimen.collected:
            return describe_date(self.specimen.collected)
        return f"Signed {describe_date(self.signed_on)}" if self.signed_on else "No date"

    @property
    def name(self) -> str:
        _, specimen_id = self.key
        return self.specimen.accession or specimen_id


@dataclass(frozen=True, eq=False)
class History:
    earlier: list[Visit]  # oldest first, as are the later ones
    present: Visit
    later: list[Visit]

    @property
    def visits(self) -> list[Visit]:
        return [*self.earlier, self.present, *self.later]

    def notices(self, category: str) -> list[str]:
        """What stands out if the present specimen gets this category."""
        results = [each for each in self.earlier if each.category in _RANKS]
        if category in _NEGATIVE and (positive := self._last_positive()):
            return [f"Negative after a positive: {positive}."]
        if results and category in _RANKS and _RANKS[category] > _RANKS[results[-1].category]:
            last = results[-1]
            rise = f"from {SHORT_CATEGORIES[last.category]} to {SHORT_CATEGORIES[category]}"
            return [f"The category has risen {rise} since the last result ({last.when})."]
        return []

    def _last_positive(self) -> str:
        """In words, if the last thing known of the patient is a positive result or follow-up."""
        known = [each for each in self.earlier if each.category in _RANKS or each.specimen.outcome]
        if not known:
            return ""
        last = known[-1]
        if last.category in _POSITIVE:
            return f"the last result ({last.when}) was {SHORT_CATEGORIES[last.category]}"
        if last.specimen.outcome == "positive":
            return f"the follow-up of the last specimen ({last.when}) was positive"
        return ""


def history_of(case: Case, cases: Iterable[Case], details: Details) -> History:
    """`cases` must hold those of the patient."""
    patient, _ = case.key
    present = Visit(case.key, case.specimen, case)
    if not patient:
        return History([], present, [])
    others = {key: Visit(key, each, None) for key, each in details.specimens.items() if key[0] == patient}
    others = {key: visit for key, visit in others.items() if visit.specimen != Specimen()}
    others |= {each.key: Visit(each.key, each.specimen, each) for each in cases if each.key[0] == patient}
    others.pop(case.key, None)
    in_order = sorted(others.values(), key=_place_in_time)
    earlier = [each for each in in_order if _is_before(each, present)]
    return History(earlier, present, [each for each in in_order if each not in earlier])


def _place_in_time(visit: Visit) -> tuple[date, CaseKey]:
    return visit.specimen.collected or visit.signed_on or date.min, visit.key


def _is_before(other: Visit, present: Visit) -> bool:
    """A day of collection is compared only with another: a report can be signed long after a later specimen came."""
    if other.specimen.collected and present.specimen.collected:
        return (other.specimen.collected, other.key) < (present.specimen.collected, present.key)
    if other.case is None:
        return True
    if not other.case.record.signings:
        return bool(other.specimen.reported)
    own_signings = present.case.record.signings if present.case else []
    return not own_signings or other.case.record.signings[0].time < own_signings[0].time
