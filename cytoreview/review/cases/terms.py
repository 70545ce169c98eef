"""The words in which a case's record is shown and printed."""

from collections.abc import Mapping
from datetime import date

from cytoreview.project.details import Specimen, SpecimenType

# In full words, and abbreviated.
PARIS_CATEGORIES = {
    "nondiagnostic": ("Nondiagnostic", "ND"),
    "nhguc": ("Negative for high-grade urothelial carcinoma", "NHGUC"),
    "lgun": ("Low-grade urothelial neoplasia", "LGUN, within NHGUC"),
    "auc": ("Atypical urothelial cells", "AUC"),
    "shguc": ("Suspicious for high-grade urothelial carcinoma", "SHGUC"),
    "hguc": ("High-grade urothelial carcinoma", "HGUC"),
    "other": ("Other malignancy", "OM"),
}
SPECIMEN_TYPES: Mapping[SpecimenType, str] = {
    "voided": "Voided",
    "catheterised": "Catheterised",
    "washing": "Bladder washing",
    "upper-left": "Upper tract, left",
    "upper-right": "Upper tract, right",
    "conduit": "Conduit",
    "instrumented": "Instrumented",
}
OUTCOMES = {"positive": "Positive", "negative": "Negative"}
OUTCOME_SOURCES = {"histology": "Histology", "cystoscopy": "Cystoscopy"}


def full_category(category: str) -> str:
    """Such as "Atypical urothelial cells (AUC)"."""
    if category not in PARIS_CATEGORIES:
        return category
    words, abbreviation = PARIS_CATEGORIES[category]
    return f"{words} ({abbreviation})"


def describe_date(day: date | None) -> str:
    """Year first, which no country reads another way."""
    return day.isoformat() if day else ""


def describe_specimen(specimen: Specimen) -> str:
    volume = f"{specimen.volume_ml:g} mL" if specimen.volume_ml else ""
    return ", ".join(filter(None, [SPECIMEN_TYPES.get(specimen.specimen_type), volume, specimen.preparation]))


def describe_follow_up(specimen: Specimen) -> str:
    """Such as "Histology positive, 2026-03-02". Empty if there is none."""
    if not specimen.outcome:
        return ""
    source = OUTCOME_SOURCES.get(specimen.outcome_source, "Follow-up")
    return ", ".join(filter(None, [f"{source} {specimen.outcome}", describe_date(specimen.outcome_date)]))
