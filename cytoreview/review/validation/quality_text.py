"""The lab's quality figures in words and rows, which the view and the command share."""

from collections.abc import Mapping, Sequence

from cytoreview.review.validation.quality import Figures, Source
from cytoreview.review.validation.text import NO_FIGURE, Table, share_text

SOURCES: Mapping[Source, str] = {"signed": "Signed in CytoReview", "reported": "Reported without CytoReview"}
# Short enough for a column, and for a plot's axis.
CATEGORY_TITLES = {
    "nondiagnostic": "ND",
    "nhguc": "NHGUC",
    "lgun": "LGUN",
    "auc": "Atypical",
    "shguc": "SHGUC",
    "hguc": "HGUC",
    "other": "Other",
}
NOTHING_REPORTED = "No case is signed, and no specimen has a reported category."


def title_of(figures: Figures) -> str:
    return figures.month or figures.reader or "All"


def quality_table(figures: Sequence[Figures]) -> Table:
    """Of one source."""
    is_signed = figures[0].source == "signed"
    headings = ["", "Cases", *CATEGORY_TITLES.values(), "Followed up"]
    if is_signed:
        headings += ["Median days", "90% within", "Amended", "New category"]
    rows = []
    for each in figures:
        shares = [share_text(each.categories[category] / each.cases, 1) for category in CATEGORY_TITLES]
        row = [title_of(each), f"{each.cases:,}", *shares, f"{sum(risk.total for risk in each.risks.values()):,}"]
        if is_signed:
            row += [_days(each.median_days), _days(each.days_for_90_percent), f"{each.amended:,}", f"{each.changed:,}"]
        rows.append(row)
    return Table(headings, rows)


def _days(days: float | None) -> str:
    return NO_FIGURE if days is None else f"{days:g}"
