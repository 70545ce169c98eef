"""The readers' signed categories against the outcomes, and against the categories that were reported earlier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoreview.review.cases.terms import PARIS_CATEGORIES
from cytoreview.review.validation.cases import Entry, patient_numbers
from training.stats.case_rates import Rate
from training.stats.evaluation import Interval
from training.stats.kappa import cohen, kappa_of

_FROM_SUSPICIOUS = ("shguc", "hguc", "other")
_FROM_ATYPICAL = ("auc", *_FROM_SUSPICIOUS)


@dataclass(frozen=True)
class Concordance:
    title: str
    agreeing: Rate
    kappa: float | None = None
    kappa_interval: Interval | None = None


@dataclass(frozen=True)
class Readings:
    against_outcome: Concordance  # SHGUC and graver count as positive
    with_atypical: Concordance
    against_reported: Concordance
    by_outcome: Counter[tuple[str, str]]  # cases, by the signed category and the outcome
    by_reported: Counter[tuple[str, str]]
    discordant: list[Entry]  # signed otherwise than they were reported
    amended: int

    @property
    def concordances(self) -> tuple[Concordance, ...]:
        return self.against_outcome, self.with_atypical, self.against_reported


def readings_of(entries: Sequence[Entry]) -> Readings:
    """Of the signed cases that had no part in training, whether or not the model has scored them."""
    signed = [each for each in entries if each.is_unseen and each.signed in PARIS_CATEGORIES]
    followed = [each for each in signed if each.specimen.outcome]
    diagnostic = [each for each in followed if each.signed != "nondiagnostic"]
    reported = [each for each in signed if each.specimen.reported in PARIS_CATEGORIES]
    categories = [(_number(each.signed), _number(each.specimen.reported)) for each in reported]
    return Readings(
        against_outcome=_against_outcome("Outcome, with SHGUC or graver as positive", diagnostic, _FROM_SUSPICIOUS),
        with_atypical=_against_outcome("Outcome, with atypical or graver as positive", diagnostic, _FROM_ATYPICAL),
        against_reported=_concordance("The category that was reported earlier", reported, categories),
        by_outcome=Counter((each.signed, each.specimen.outcome) for each in followed),
        by_reported=Counter((each.signed, each.specimen.reported) for each in reported),
        discordant=[each for each, (now, then) in zip(reported, categories, strict=True) if now != then],
        amended=sum(each.is_amended for each in {*followed, *reported}),
    )


def _number(category: str) -> int:
    """Low-grade neoplasia lies within NHGUC."""
    return list(PARIS_CATEGORIES).index("nhguc" if category == "lgun" else category)


def _against_outcome(title: str, entries: Sequence[Entry], positive: Sequence[str]) -> Concordance:
    return _concordance(title, entries, [(each.signed in positive, each.is_positive) for each in entries])


def _concordance(title: str, entries: Sequence[Entry], pairs: Sequence[tuple[int, int]]) -> Concordance:
    if not entries:
        return Concordance(title, Rate(0, 0))
    ratings = np.array(pairs, np.int64)
    patients = patient_numbers([each.patient for each in entries])
    kappa = kappa_of(cohen, ratings, patients)
    return Concordance(title, Rate.of(ratings[:, 0] == ratings[:, 1], patients), kappa.kappa, kappa.interval)
