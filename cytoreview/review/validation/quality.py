"""The lab's own quality figures, by month and by reader. They need no model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.terms import PARIS_CATEGORIES
from cytoreview.review.cases.worklist import Case, worklist
from cytoreview.review.validation.cases import patient_numbers
from cytoreview.wording import counted, local_date
from training.stats.case_rates import Rate

Source = Literal["signed", "reported"]  # in CytoReview, or without it
NO_DATE = "No date"


@dataclass(frozen=True)
class _Report:
    patient: str
    month: str
    category: str
    outcome: str
    reader: str = ""
    days: int | None = None  # from collection to the first signing
    is_amended: bool = False
    is_changed: bool = False  # to another category


@dataclass(frozen=True)
class Figures:
    """An empty `month` or `reader` stands for all."""

    source: Source
    month: str
    reader: str
    cases: int
    categories: dict[str, int]
    risks: dict[str, Rate]  # of malignancy: the positive ones among a category's cases that have a follow-up
    timed: int  # the cases that the next two rest on
    median_days: float | None
    days_for_90_percent: float | None
    amended: int
    changed: int


@dataclass(frozen=True)
class Quality:
    figures: list[Figures]
    notes: list[str]  # what is left out

    def chosen(self, source: Source, *, by_month: bool, reader: str = "") -> list[Figures]:
        """The whole, and then each month of one reader or of all, or else each reader."""
        of_source = [each for each in self.figures if each.source == source]
        if by_month:
            return [each for each in of_source if each.reader == reader]
        return [each for each in of_source if not each.month]

    @property
    def readers(self) -> list[str]:
        return sorted({each.reader for each in self.figures if each.reader})


def quality_of(snapshot: Snapshot, records: Mapping[CaseKey, CaseRecord]) -> Quality:
    """A signed case belongs to the month and the reader of its first signing, and has its latest category."""
    cases = worklist(snapshot, None, records)
    signed_cases = [case for case in cases if case.record.signings]
    signed = [_signed_report(case) for case in signed_cases if not case.record.has_rival_signings]
    specimens = {key: specimen for key, specimen in snapshot.details.specimens.items() if key[0]}
    specimens |= {case.key: case.specimen for case in cases}
    reported = [
        _Report(patient or specimen_id, _month(specimen.collected), specimen.reported, specimen.outcome)
        for (patient, specimen_id), specimen in specimens.items()
        if specimen.reported
    ]
    figures = _divided("signed", signed, "")
    for reader, reports in _by(signed, lambda each: each.reader).items():
        figures += _divided("signed", reports, reader)
    figures += _divided("reported", reported, "")
    notes = []
    if conflicts := len(signed_cases) - len(signed):
        notes.append(f"{counted(conflicts, 'case is', 'cases are')} left out, since their signatures conflict.")
    if untimed := sum(each.days is None for each in signed):
        notes.append(
            f"The time to signing leaves out {counted(untimed, 'case')} with no date of collection, or with one after "
            "the signing."
        )
    return Quality(figures, notes)


def _signed_report(case: Case) -> _Report:
    first = case.record.signings[0]
    last = case.record.signings[-1]
    signed_on = local_date(first.time)
    collected = case.specimen.collected
    return _Report(
        patient=case.key[0],
        month=_month(signed_on),
        category=last.notes.category,
        outcome=case.specimen.outcome,
        reader=first.reader,
        days=(signed_on - collected).days if collected and collected <= signed_on else None,
        # Two copies can sign a case alike, which is no amendment. Nor is one that has only been begun.
        is_amended=any(each.action == "amend" for each in case.record.events[: case.record.events.index(last)]),
        is_changed=last.notes.category != first.notes.category,
    )


def _month(day: date | None) -> str:
    return f"{day.year:04}-{day.month:02}" if day else NO_DATE


def _by(reports: Sequence[_Report], name_of: Callable[[_Report], str]) -> dict[str, list[_Report]]:
    members = defaultdict(list)
    for report in reports:
        members[name_of(report)].append(report)
    return {name: members[name] for name in sorted(members)}


def _divided(source: Source, reports: Sequence[_Report], reader: str) -> list[Figures]:
    """All months, and then each."""
    if not reports:
        return []
    months = {"": reports, **_by(reports, lambda each: each.month)}
    return [_figures(source, month, reader, members) for month, members in months.items()]


def _figures(source: Source, month: str, reader: str, reports: Sequence[_Report]) -> Figures:
    counts = Counter(each.category for each in reports)
    days = [each.days for each in reports if each.days is not None]
    return Figures(
        source=source,
        month=month,
        reader=reader,
        cases=len(reports),
        categories={category: counts[category] for category in PARIS_CATEGORIES},
        risks={category: _risk(reports, category) for category in PARIS_CATEGORIES},
        timed=len(days),
        median_days=float(np.median(days)) if days else None,
        days_for_90_percent=float(np.quantile(days, 0.9, method="inverted_cdf")) if days else None,
        amended=sum(each.is_amended for each in reports),
        changed=sum(each.is_changed for each in reports),
    )


def _risk(reports: Sequence[_Report], category: str) -> Rate:
    followed = [each for each in reports if each.category == category and each.outcome]
    is_positive = np.array([each.outcome == "positive" for each in followed], bool)
    return Rate.of(is_positive, patient_numbers([each.patient for each in followed]))
