"""The words for a specimen's type, its urgency, its category and its follow-up.

Only whole, known phrases count. Looking for a word inside a sentence would read "no carcinoma" as a carcinoma.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import TypeVar

from cytoreview.project.details import SpecimenType
from cytoreview.review.cases.suggestion import CATEGORIES, SHORT_CATEGORIES

_Value = TypeVar("_Value")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+|[+?]", unicodedata.normalize("NFKC", text).casefold())


def _packed(text: str) -> str:
    """A spreadsheet may show 1 as 1.0."""
    return "".join(_words(re.sub(r"^([01])[.,]0+$", r"\1", text)))


def _by_phrase(phrases: Mapping[_Value, str]) -> dict[str, _Value]:
    return {_packed(phrase): value for value, listing in phrases.items() for phrase in listing.split(",")}


_OUTCOMES = _by_phrase(
    {
        "positive": "positive, pos, +, +ve, 1, yes, y, true, malignant, carcinoma, cancer, hguc",
        "negative": "negative, neg, 0, no, n, false, benign, no malignancy, no tumour, no tumor",
    }
)
_OUTCOME_SOURCES = _by_phrase(
    {
        "histology": "histology, histo, histopathology, biopsy, resection, turbt, tur, turb, cystectomy",
        "cystoscopy": "cystoscopy, cysto, flexible cystoscopy, rigid cystoscopy",
    }
)
_URGENCIES = _by_phrase(
    {
        True: "urgent, stat, rush, asap, high, fast track, yes, y, x, true, 1",
        False: "routine, normal, standard, low, not urgent, non-urgent, no, n, false, 0",
    }
)
_CATEGORIES = _by_phrase(
    {
        "nondiagnostic": "nd, unsatisfactory, unsat, inadequate, nondiagnostic/unsatisfactory",
        "nhguc": (
            "negative, neg, benign, negative for high-grade urothelial carcinoma, negative for hguc, "
            "negative for malignancy, negative for malignant cells"
        ),
        "lgun": "lgun, low-grade urothelial neoplasia, low-grade urothelial neoplasm, low-grade neoplasm",
        "auc": "auc, atypia, atypical cells, atypical urothelial cells",
        "shguc": "suspicious, suspicious for high-grade urothelial carcinoma, suspicious for hguc",
        "hguc": (
            "high-grade, high-grade urothelial carcinoma, positive for high-grade urothelial carcinoma, "
            "positive for hguc"
        ),
        "other": "om, other, other malignancies",
    }
)
_CATEGORIES |= {_packed(title): key for titles in (CATEGORIES, SHORT_CATEGORIES) for key, title in titles.items()}
_TYPE_WORDS = _by_phrase(
    {
        "voided": "voided, void, spontaneous, midstream, msu, catch",
        "catheterised": "catheterised, catheterized, catheter, cath, catheterisation, catheterization, csu",
        "washing": "washing, washings, wash, washout, barbotage, lavage, irrigation, bladderwashing, bladderwash",
        "upper": "upper, uppertract, ureter, ureteric, ureteral, renal, kidney",
        "left": "left, l, lt",
        "right": "right, r, rt",
        "conduit": "conduit, ileal, urostomy",
        "instrumented": "instrumented",
        "": "urine, urinary, bladder, tract, pelvis, pelvic, specimen, sample, cytology, clean, loop, from, of, the",
    }
)
_STANDS_FOR_NOTHING = frozenset(
    {"", "?", "na", "nan", "null", "none", "unknown", "pending", "notknown", "notdone", "notavailable", "00000000"}
)


def stands_for_nothing(text: str) -> bool:
    return _packed(text) in _STANDS_FOR_NOTHING


def read_outcome(text: str) -> str | None:
    return "negative" if text.casefold() == "-ve" else _OUTCOMES.get(_packed(text))


def read_category(text: str) -> str | None:
    """Its words may have their abbreviation beside them, as in "AUC - Atypical urothelial cells"."""
    if whole := _CATEGORIES.get(_packed(text)):
        return whole
    named = {_CATEGORIES.get(_packed(part)) for part in re.split(r"[():]| [-\u2013] ", text) if part.strip()}
    return named.pop() if len(named) == 1 else None


def read_specimen_type(text: str) -> SpecimenType | None:
    meanings = {_TYPE_WORDS.get(word) for word in _words(text)} - {""}
    if len(meanings) > 1:
        meanings.discard("instrumented")
    site = meanings - {"washing", "catheterised"}  # which only say how it was taken from there
    if site == {"upper", "left"}:
        return "upper-left"
    if site == {"upper", "right"}:
        return "upper-right"
    if site == {"conduit"}:
        return "conduit"
    plain_types: tuple[SpecimenType, ...] = ("voided", "catheterised", "washing", "instrumented")
    return next((each for each in plain_types if meanings == {each}), None)


# For each detail, how it is read, and what a message offers in place of an unknown value.
VOCABULARIES: dict[str, tuple[Callable[[str], object | None], str]] = {
    "specimen_type": (
        read_specimen_type,
        "voided, catheterised, bladder washing, upper tract left, upper tract right, conduit or instrumented",
    ),
    "is_urgent": (lambda text: _URGENCIES.get(_packed(text)), "urgent or routine"),
    "outcome": (read_outcome, "positive or negative"),
    "outcome_source": (lambda text: _OUTCOME_SOURCES.get(_packed(text)), "histology or cystoscopy"),
    "reported": (read_category, "nondiagnostic, NHGUC, LGUN, AUC, SHGUC, HGUC or other malignancy"),
}
