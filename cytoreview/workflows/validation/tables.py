"""The validated cases and the quality figures, as rows for a table or for JSON."""

from collections.abc import Sequence
from pathlib import Path

from cytoreview.exchange.writing import Value, write_table
from cytoreview.project.store import Project
from cytoreview.review.cases.terms import PARIS_CATEGORIES, describe_date
from cytoreview.review.validation.cases import Entry
from cytoreview.review.validation.quality import Figures, Quality
from cytoreview.review.validation.validation import Validation
from cytoreview.workflows.exporting.cell_table import refuse_project_file

Row = dict[str, Value]


def case_rows(validation: Validation) -> list[Row]:
    return [_case_row(validation, entry) for entry in validation.entries]


def _case_row(validation: Validation, entry: Entry) -> Row:
    is_counted = entry.left_out is None
    specimen = entry.specimen
    return {
        "case": entry.name,
        "patient": entry.patient,
        "counted": int(is_counted),
        "left_out": entry.left_out,
        "outcome": specimen.outcome or None,
        validation.scale.name: entry.score if is_counted else None,
        "result": entry.result(validation.threshold) if is_counted else None,
        "read_last": int(validation.is_read_last(entry)) if is_counted else None,
        "cautions": "; ".join(entry.doubts) or None,
        "specimen_type": specimen.specimen_type or None,
        "collected": describe_date(specimen.collected) or None,
        "signed": entry.signed or None,
        "reported": specimen.reported or None,
    }


def quality_rows(quality: Quality) -> list[Row]:
    return [_quality_row(each) for each in quality.figures]


def _quality_row(figures: Figures) -> Row:
    row: Row = {
        "source": figures.source,
        "month": figures.month or None,
        "reader": figures.reader or None,
        "cases": figures.cases,
    }
    for category in PARIS_CATEGORIES:
        risk = figures.risks[category]
        low, high = risk.interval or (None, None)
        row |= {
            category: figures.categories[category],
            f"{category}_share": figures.categories[category] / figures.cases,
            f"{category}_followed_up": risk.total,
            f"{category}_positive": risk.count,
            f"{category}_risk": risk.share,
            f"{category}_risk_low": low,
            f"{category}_risk_high": high,
        }
    signing: Row = {
        "timed": figures.timed,
        "median_days": figures.median_days,
        "days_for_90_percent": figures.days_for_90_percent,
        "amended": figures.amended,
        "amended_share": figures.amended / figures.cases,
        "category_changed": figures.changed,
    }
    return row | (signing if figures.source == "signed" else dict.fromkeys(signing))


def write_rows(project: Project, rows: Sequence[Row], path: Path) -> None:
    refuse_project_file(project, project.snapshot(), path)
    write_table(path, list(rows[0]) if rows else [], [list(row.values()) for row in rows])
