"""What a case's cells say, and the Paris category that they suggest. It never decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoreview.project.cases import CaseEvent, Notes
from cytoreview.project.cell_columns import Ids
from cytoreview.project.details import Specimen
from cytoreview.project.labels import ABNORMAL, LabelScheme
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.cautions import Caution
from cytoreview.review.cases.second_marks import without_second_marks
from cytoreview.review.cases.terms import PARIS_CATEGORIES, full_category
from cytoreview.review.cases.unfamiliar import UnfamiliarCells, unfamiliar_cells
from cytoreview.review.cases.worklist import Case
from cytoreview.review.paris_rules import ParisRules
from cytoreview.review.scores import ScoreTable
from cytoreview.review.worksheet import Worksheets
from cytoreview.wording import counted, listed, local_time
from training.stats.calibration import Floats
from training.stats.remaining_positives import COVERAGE, Remaining, remaining

CATEGORIES = {category: full_category(category) for category in PARIS_CATEGORIES}
SHORT_CATEGORIES = {
    "nondiagnostic": "Nondiagnostic",
    "nhguc": "NHGUC",
    "lgun": "Low-grade neoplasia",
    "auc": "Atypical",
    "shguc": "SHGUC",
    "hguc": "HGUC",
    "other": "Other malignancy",
}
FINDINGS = {"polyomavirus": "Polyomavirus", "treatment": "Treatment effect", "degeneration": "Degeneration"}
ADEQUACIES = {"adequate": "Adequate", "limited": "Less than optimal", "inadequate": "Inadequate"}


@dataclass(frozen=True)
class Suggestion:
    category: str | None
    reasons: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CaseFindings:
    ranked: Ids  # the cells to read: by score, and then by priority
    set_aside: Ids  # the others, for their type, in the same order
    counts: dict[str, int]  # of the nuclei that a reader has reviewed, by label
    unreviewed: int  # "can't tell" is no review
    unscored: int  # of those
    in_doubt: int  # undecided, and flagged by the model or labelled abnormal by someone
    probabilities: Floats
    nc_ratios: Floats  # of the reliable outlines, since a crowded cell's comes out too low
    remaining: Remaining | None
    suggestion: Suggestion
    uses_paris_labels: bool
    unfamiliar: UnfamiliarCells


def findings_of(
    snapshot: Snapshot,
    table: ScoreTable | None,
    rules: ParisRules,
    case: Case,
    notes: Notes,
    worksheets: Worksheets | None = None,
) -> CaseFindings:
    worksheets = worksheets or Worksheets(snapshot, rules)
    notes = _with_specimen(notes, case.specimen)
    ids = worst_first(worksheets, table, snapshot.present(case.ids))
    scores = _concern(table, ids)
    is_flagged = table.are_flagged(ids) if table else np.zeros(len(ids), bool)
    is_unfamiliar = table.are_unfamiliar(ids) if table else np.zeros(len(ids), bool)
    unfamiliar = unfamiliar_cells(snapshot, ids[is_unfamiliar], notes)
    # A squamous cell is read too, if the model flags it or does not know it.
    is_to_be_read = snapshot.are_usually_shown(ids) | is_flagged | is_unfamiliar
    set_aside = ids[~is_to_be_read]
    ids = ids[is_to_be_read]
    scores = scores[is_to_be_read]
    ratios = worksheets.values("nc_ratio", ids[snapshot.columns.flags[ids] == 0])
    is_scored = ~np.isnan(scores)
    is_decided = snapshot.are_decided(ids)
    is_judged = is_scored & ~is_unfamiliar[is_to_be_read]
    may_be_abnormal = is_flagged[is_to_be_read] | snapshot.are_of_class(ids, ABNORMAL)

    reviewed = _gravest_first(snapshot, ids[snapshot.are_reviewed(ids)])
    abnormal_marks = reviewed[snapshot.are_of_class(reviewed, ABNORMAL)]
    abnormal = without_second_marks(snapshot, abnormal_marks)
    counted_once = np.concatenate([abnormal, np.setdiff1d(reviewed, abnormal_marks)])

    if snapshot.settings.scheme.is_paris:
        steps = _steps_left(snapshot, case, notes, rules, ids, scores) + unfamiliar.steps_left
        second_marks = len(abnormal_marks) - len(abnormal)
        suggestion = _suggest(snapshot.columns.cells(abnormal), second_marks, steps, rules, notes)
    else:
        suggestion = Suggestion(None, ("This project does not use the Paris labels.",))
    return CaseFindings(
        ranked=ids,
        set_aside=set_aside,
        counts=_label_counts(snapshot, counted_once),
        unreviewed=int((~is_decided).sum()),
        unscored=int((~is_decided & ~is_scored).sum()),
        in_doubt=int((~is_decided & may_be_abnormal).sum()),
        probabilities=scores[is_judged],
        nc_ratios=ratios[~np.isnan(ratios)],
        remaining=_remaining(snapshot, table, ids[is_judged]) if table and case.can_be_judged else None,
        suggestion=suggestion,
        uses_paris_labels=snapshot.settings.scheme.is_paris,
        unfamiliar=unfamiliar,
    )


def _with_specimen(notes: Notes, specimen: Specimen) -> Notes:
    """The rules know two kinds of specimen. A conduit's urine is neither, and gets the lower of their limits."""
    notes = replace(notes, volume_ml=specimen.volume_ml or notes.volume_ml)
    if specimen.specimen_type == "voided":
        return replace(notes, kind="voided")
    if specimen.specimen_type == "conduit":
        return replace(notes, kind="")
    if specimen.specimen_type:
        return replace(notes, kind="instrumented")
    return notes


def worst_first(worksheets: Worksheets, table: ScoreTable | None, ids: Ids) -> Ids:
    """By score, and then by priority."""
    return ids[np.lexsort([-worksheets.priorities(ids), -_concern(table, ids)])]


def _concern(table: ScoreTable | None, ids: Ids) -> Floats:
    return table.concern(ids) if table else np.full(len(ids), np.nan)


def _gravest_first(snapshot: Snapshot, ids: Ids) -> Ids:
    """So that of two marks on one nucleus, the graver counts."""
    columns = snapshot.columns
    is_severe = np.isin(columns.label[ids], columns.label_codes(["suspicious", "high-grade"]))
    is_atypical = np.isin(columns.label[ids], columns.label_codes(["atypical"]))
    return ids[np.lexsort([is_atypical, ~is_severe])]


def _label_counts(snapshot: Snapshot, ids: Ids) -> dict[str, int]:
    labels = snapshot.columns.labels
    tally = np.bincount(snapshot.columns.label[ids], minlength=len(labels)).tolist()
    return {name: count for name, count in zip(labels, tally, strict=True) if name and count}


def _remaining(snapshot: Snapshot, table: ScoreTable, scored: Ids) -> Remaining | None:
    base_rate = table.scores.prevalence or table.scores.card.prevalence
    if not len(scored) or not base_rate:
        return None
    is_positive = table.are_labelled_positive(scored)
    return remaining(table.positive(scored), base_rate, snapshot.are_decided(scored), is_positive)


def _steps_left(
    snapshot: Snapshot, case: Case, notes: Notes, rules: ParisRules, ranked: Ids, scores: Floats
) -> list[str]:
    """What must be done before the lack of an abnormal cell means anything. `scores` are those of `ranked`."""
    columns = snapshot.columns
    is_inadequate = notes.adequacy == "inadequate"
    is_scored = ~np.isnan(scores)
    is_decided = snapshot.are_decided(ranked)
    is_cant_tell = snapshot.are_reviewed(ranked) & ~is_decided
    is_top = is_scored & (np.arange(len(ranked)) < rules.case.top_cells)
    is_open = ~is_decided & ~is_cant_tell
    is_abnormal_in_doubt = snapshot.are_of_class(ranked, ABNORMAL) & ~is_decided

    steps = []
    if not notes.adequacy:
        steps.append("record the adequacy")
    if count := int((is_open & is_top).sum()):
        steps.append(f"review {count:,} more of the {rules.case.top_cells} highest-scoring cells")
    # In an inadequate specimen, cells that cannot be judged are the finding.
    cant_tell = int((is_cant_tell & (is_top | ~is_scored)).sum())
    if cant_tell and not is_inadequate:
        steps.append(f'decide on the cells that are labelled "Can\'t tell" ({cant_tell:,})')
    if count := int((is_abnormal_in_doubt | columns.is_disputed[ranked]).sum()):
        steps.append(
            f"confirm the cells that are disputed, or abnormal only by a suggestion or a blind answer ({count:,})"
        )
    if count := int((is_open & ~is_scored).sum()):
        if snapshot.models:
            steps.append(f"score or review the cells that have no score ({count:,})")
        else:
            steps.append(f"label the cells that are not reviewed yet ({count:,})")
    if not is_inadequate:
        for caution in case.cautions:
            if remedy := _remedy(snapshot, caution):
                steps.append(remedy)
    return steps


def _remedy(snapshot: Snapshot, caution: Caution) -> str | None:
    """None where the caution does not stand in the way of a suggestion."""
    count = len(caution.images)
    if caution.kind == "no image":
        return "give the case an image"
    if caution.kind == "not screened":
        return "screen again the images that failed"
    if caution.kind == "no cells":
        return f"find the cells on the images that have none ({count:,})"
    if caution.kind == "no urothelial":
        return "look through the images, since no urothelial cell was found, and mark any that you see"
    if caution.kind == "blurred":  # even the detector may have missed cells there
        return f"replace the images whose focus is in doubt ({count:,})"
    if caution.kind in ("unfamiliar", "drawn model", "unreadable"):  # the model cannot be trusted, but a reader can
        ids = np.concatenate([snapshot.cells_of(image.id).ids for image in caution.images])
        if undecided := int((snapshot.are_urothelial(ids) & ~snapshot.are_decided(ids)).sum()):
            return f"review every cell on the images that the model cannot judge ({undecided:,} left)"
    if caution.kind == "checking":
        return "wait for the check of stain and focus"
    return None


def _suggest(abnormal: list[Cell], second_marks: int, steps: list[str], rules: ParisRules, notes: Notes) -> Suggestion:
    if not abnormal:
        return _suggest_without_abnormal_cells(steps, rules, notes)
    if notes.kind == "instrumented":
        many = rules.case.many_instrumented
        specimen = "an instrumented specimen"
    else:
        many = rules.case.many_voided
        specimen = "a voided specimen"
    severe = len([cell for cell in abnormal if _is_severe(cell, rules)])
    if severe:
        category = "hguc" if severe >= many else "shguc"
        cells = counted(severe, "confirmed cell")
        reasons = [f"{cells} suspicious or high-grade; {many} or more in {specimen} suggest HGUC."]
    else:
        category = "auc"
        reasons = [f"{counted(len(abnormal), 'confirmed abnormal cell')}, and none labelled suspicious or high-grade."]
    if second_marks:
        reasons.append(f"Not counted: {counted(second_marks, 'duplicate')}, where a nucleus is marked twice.")
    if notes.findings:
        mimics = listed([FINDINGS.get(each, each) for each in notes.findings])
        reasons.append(f"{mimics.capitalize()} can mimic carcinoma.")
    if steps and category != "hguc":
        reasons.append(f"The category may rise once you {listed(steps, len(steps))}.")
    return Suggestion(category, tuple(reasons))


def _suggest_without_abnormal_cells(steps: list[str], rules: ParisRules, notes: Notes) -> Suggestion:
    if steps:
        return Suggestion(None, (f"No abnormal cell is confirmed. For a suggestion, {listed(steps, len(steps))}.",))
    if notes.adequacy == "inadequate":
        return Suggestion("nondiagnostic", ("The specimen is inadequate, and no abnormal cell is confirmed.",))
    reasons = ["The highest-scoring cells and any without a score are reviewed, and no abnormal cell is confirmed."]
    least = rules.case.least_voided_ml
    if notes.kind == "voided" and notes.volume_ml is not None and notes.volume_ml < least:
        reasons.append(f"The volume is under {least:g} mL: check the adequacy.")
    return Suggestion("nhguc", tuple(reasons))


def _is_severe(cell: Cell, rules: ParisRules) -> bool:
    """A reader's grade decides. A cell with none is severe if its N:C and its ticks meet the highest grade."""
    if cell.label != ABNORMAL:
        return cell.label != "atypical"
    ratio = cell.measurements.nc_ratio if cell.measurements else None
    return ratio is not None and rules.grades[-1].fits(ratio, len(cell.features))


def describe_counts(findings: CaseFindings, scheme: LabelScheme, between: str = ", ") -> str:
    """The confirmed cells, by label."""
    return between.join(f"{count:,} {scheme.title(name).lower()}" for name, count in findings.counts.items())


def describe_signatures(signings: Sequence[CaseEvent]) -> str:
    return ", and ".join(
        f"as {SHORT_CATEGORIES.get(each.notes.category)} by {each.reader} on {local_time(each.time)}"
        for each in signings
    )


def describe_remaining(findings: CaseFindings, name: str) -> str:
    """`name` is the positive class's. It is no advice to stop."""
    left = findings.remaining
    undetected = "Cells that the detector missed are not counted."
    if len(findings.set_aside):
        undetected = "Cells that the detector missed, or took for another type, are not counted."
    if not findings.unreviewed:
        return f"No detected cell is left to review. {undetected}"
    if left is None or not left.unreviewed:
        return f"{counted(findings.unreviewed, 'detected cell')} not reviewed. {undetected}"
    expected = _describe_expected(left.expected)
    left_out = ""
    if findings.unscored:
        left_out += f" Nor are {counted(findings.unscored, 'cell')} with no score."
    if findings.unfamiliar.undecided:
        left_out += f" Nor are {counted(findings.unfamiliar.undecided, 'unfamiliar cell')}."
    return (
        f"{expected} of the {counted(left.unreviewed, 'detected cell')} not yet reviewed may be {name} ({COVERAGE:.0%} "
        f"interval: {left.low:,} to {left.high:,}), judging by how common such cells are in this case. "
        f"{undetected}{left_out}"
    )


def _describe_expected(cells: float) -> str:
    if cells < 0.1:
        return "Less than 0.1"
    if cells < 10:
        return f"About {cells:.1f}"
    return f"About {cells:,.0f}"
