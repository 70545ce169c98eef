"""What a case's cells say, and the Paris category that they suggest. It never decides."""

from dataclasses import dataclass

import numpy as np

from cytoreview.project.cases import Notes
from cytoreview.project.cell_columns import Ids
from cytoreview.project.labels import ABNORMAL, CANT_TELL, LabelScheme
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import Snapshot
from cytoreview.wording import counted, listed
from cytoreview.workflows.cases import Case
from cytoreview.workflows.paris import ParisRules
from cytoreview.workflows.scores import ScoreTable
from training.calibration import Floats
from training.remaining import COVERAGE, Remaining, remaining

CATEGORIES = {
    "nondiagnostic": "Nondiagnostic",
    "nhguc": "Negative for high-grade urothelial carcinoma (NHGUC)",
    "lgun": "Low-grade urothelial neoplasia (within NHGUC)",
    "auc": "Atypical urothelial cells",
    "shguc": "Suspicious for high-grade urothelial carcinoma (SHGUC)",
    "hguc": "High-grade urothelial carcinoma (HGUC)",
    "other": "Other malignancy",
}
SHORT_CATEGORIES = dict(
    zip(
        CATEGORIES,
        ("Nondiagnostic", "NHGUC", "Low-grade neoplasia", "Atypical", "SHGUC", "HGUC", "Other malignancy"),
        strict=True,
    )
)
FINDINGS = {"polyomavirus": "Polyomavirus", "treatment": "Treatment effect", "degeneration": "Degeneration"}
ADEQUACIES = {"adequate": "Adequate", "limited": "Less than optimal", "inadequate": "Inadequate"}
KINDS = {"voided": "Voided", "instrumented": "Instrumented"}


@dataclass(frozen=True)
class Suggestion:
    category: str | None
    reasons: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CaseFindings:
    ranked: Ids  # by score, and then by N:C
    counts: dict[str, int]  # of confirmed cells, by label
    unreviewed: int
    unscored: int  # of those
    probabilities: Floats
    nc_ratios: Floats
    remaining: Remaining | None
    suggestion: Suggestion


def findings_of(
    snapshot: Snapshot, table: ScoreTable | None, rules: ParisRules, case: Case, notes: Notes
) -> CaseFindings:
    columns, scheme, ids = snapshot.columns, snapshot.settings.scheme, snapshot.present(case.ids)
    scores, labels, is_confirmed = (
        table.positive(ids) if table else np.full(len(ids), np.nan),
        columns.label[ids],
        columns.are_confirmed(ids),
    )
    with np.errstate(invalid="ignore"):
        ratios = np.where(columns.outline_origin[ids] > 0, columns.nucleus_area[ids] / columns.cell_area[ids], np.nan)
    order, is_scored, left = np.lexsort([-ratios, -scores]), ~np.isnan(scores), None
    if table and is_scored.any() and (base_rate := table.scores.prevalence or table.scores.card.prevalence):
        is_positive = table.are_labelled_positive(ids)
        is_decided = is_confirmed & ~np.isin(labels, columns.label_codes([CANT_TELL]))
        left = remaining(scores[is_scored], base_rate, is_decided[is_scored], is_positive[is_scored])
    tally = np.bincount(labels[is_confirmed], minlength=len(columns.labels)).tolist()
    unscored = int((~is_confirmed & ~is_scored).sum())
    is_abnormal = snapshot.are_of_class(ids, ABNORMAL)
    # Reviewing the top proves little while an abnormal label is in doubt, or a cell or an image has no rank.
    waiting = {
        f"review {{}} more of the {rules.case.top_cells} highest-scoring cells": int(
            (~is_confirmed & is_scored)[order][: rules.case.top_cells].sum()
        ),
        "confirm the cells that are disputed, or only accepted as abnormal ({})": int(
            ((is_abnormal & ~is_confirmed) | columns.is_disputed[ids]).sum()
        ),
        "screen again the images that failed ({})": len(notes.unscreened) * (notes.adequacy != "inadequate"),
        "score or review the cells that have no score ({})": unscored,
        "find the cells on the images that have none ({})": sum(not snapshot.cells_of(each.id) for each in case.images)
        * (notes.adequacy != "inadequate"),
    }
    steps = ["record the adequacy"] * (not notes.adequacy) + [
        step.format(f"{count:,}") for step, count in waiting.items() if count
    ]
    suggestion = Suggestion(None, ("This project does not use the Paris labels.",))
    if scheme.is_paris:
        suggestion = _suggest(columns.cells(ids[is_confirmed & is_abnormal]), steps, rules, notes)
    counts = {name: count for name, count in zip(columns.labels, tally, strict=True) if name and count}
    return CaseFindings(
        ids[order],
        counts,
        int((~is_confirmed).sum()),
        unscored,
        scores[is_scored],
        ratios[~np.isnan(ratios)],
        left,
        suggestion,
    )


def _suggest(abnormal: list[Cell], steps: list[str], rules: ParisRules, notes: Notes) -> Suggestion:
    limits, severe = rules.case, sum(_is_severe(cell, rules) for cell in abnormal)
    many = limits.many_instrumented if notes.kind == "instrumented" else limits.many_voided
    basis = (
        f"{many} or more in {'an instrumented' if notes.kind == 'instrumented' else 'a voided'} specimen suggest HGUC"
    )
    mimics = [
        f"{listed([FINDINGS.get(each, each) for each in notes.findings]).capitalize()} can mimic carcinoma."
    ] * bool(notes.findings)
    open_work = [f"It may rise: {listed(steps)}."] * bool(steps)
    if severe:
        reason = f"{counted(severe, 'confirmed cell')} suspicious or high-grade; {basis}."
        return (
            Suggestion("hguc", (reason, *mimics))
            if severe >= many
            else Suggestion("shguc", (reason, *mimics, *open_work))
        )
    if abnormal:
        reason = f"{counted(len(abnormal), 'confirmed abnormal cell')}, and none labelled suspicious or high-grade."
        return Suggestion("auc", (reason, *mimics, *open_work))
    if steps:
        return Suggestion(None, (f"No abnormal cell is confirmed. For a suggestion, {listed(steps)}.",))
    if notes.adequacy == "inadequate":
        return Suggestion("nondiagnostic", ("The specimen is inadequate, and no abnormal cell is confirmed.",))
    is_scant = notes.kind == "voided" and notes.volume_ml is not None and notes.volume_ml < limits.least_voided_ml
    scant = [f"The volume is under {limits.least_voided_ml:g} mL: check the adequacy."] * is_scant
    return Suggestion("nhguc", ("The highest-scoring cells are reviewed, and no abnormal cell is confirmed.", *scant))


def _is_severe(cell: Cell, rules: ParisRules) -> bool:
    if cell.label != ABNORMAL:
        return cell.label != "atypical"
    ratio = cell.measurements.nc_ratio if cell.measurements else None
    return ratio is not None and rules.grades[-1].fits(ratio, len(cell.features))


def describe_counts(findings: CaseFindings, scheme: LabelScheme, between: str = ", ") -> str:
    """The confirmed cells, by label."""
    return between.join(f"{count:,} {scheme.title(name).lower()}" for name, count in findings.counts.items())


def describe_remaining(findings: CaseFindings, name: str) -> str:
    """`name` is the positive class's. It is no advice to stop."""
    left, undetected = findings.remaining, "Cells that the detector missed are not counted."
    if not findings.unreviewed:
        return f"No detected cell is left to review. {undetected}"
    if left is None or not left.unreviewed:
        return f"{counted(findings.unreviewed, 'detected cell')} not reviewed. {undetected}"
    expected = "Less than 0.1" if left.expected < 0.1 else f"About {left.expected:,.{int(left.expected < 10)}f}"
    unscored = f" Nor are {counted(findings.unscored, 'cell')} with no score." if findings.unscored else ""
    return (
        f"{expected} of the {counted(left.unreviewed, 'detected cell')} not yet reviewed may be {name} "
        f"({COVERAGE:.0%} interval: {left.low:,} to {left.high:,}), at this case's own prevalence. "
        f"{undetected}{unscored}"
    )
