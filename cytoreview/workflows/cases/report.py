"""Gathers all that a case's report says, as plain text and pictures."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview import __version__
from cytoreview.errors import UserError
from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.source import Pixels
from cytoreview.project.cases import CaseEvent, CaseKey, CaseRecord, Notes
from cytoreview.project.cell_columns import Ids
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.project.labels import ABNORMAL
from cytoreview.project.records import Cell
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.calibration import review_model
from cytoreview.review.cases.contents import describe_area, describe_types, describe_unmeasured
from cytoreview.review.cases.history import History, history_of
from cytoreview.review.cases.second_marks import without_second_marks
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.cases.suggestion import (
    CATEGORIES,
    SHORT_CATEGORIES,
    CaseFindings,
    describe_counts,
    describe_remaining,
    findings_of,
)
from cytoreview.review.cases.worklist import Case, case_with_key, worklist
from cytoreview.review.crop_boxes import Box, group_box, kept_on, tile_box
from cytoreview.review.drift import drift_of
from cytoreview.review.model_text import figure_texts, test_size
from cytoreview.review.project_view import ProjectView
from cytoreview.review.scores import Scores, mismatch_warnings
from cytoreview.review.trust import DRAWN_MODEL, NOT_PROBABILITIES, describe_other_threshold
from cytoreview.wording import counted, listed, local_time, not_across, percent, threshold_percent
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.detection.measure import measure
from cytoreview.workflows.detection.spec import MeasureRequest
from cytoreview.workflows.models.domain_shift import check_images
from training.errors import TrainingError
from training.events import finish

_TOP_CELLS = 8
_PICTURE_PIXELS = 480
_BEYOND_THE_IMAGE = 228  # a plain grey, which nobody takes for cytoplasm
_MOST_IMAGE_NAMES = 4
_MOST_TEST_FIGURES = 5


class Signature(NamedTuple):
    reader: str
    time: str


@dataclass(frozen=True, eq=False)
class ReportCell:
    pixels: Pixels | None  # None if its image cannot be read
    side: float  # in the image's pixels
    mpp: float | None
    lines: tuple[str, ...]  # a heading, and then its numbers
    is_chosen: bool = False  # by the reader, for the clinician's page


@dataclass(frozen=True)
class CaseReport:
    case: Case
    notes: Notes
    facts: dict[str, str]
    suggestion: str
    warnings: list[str]
    cells: list[ReportCell]
    counts: dict[str, str]
    model: dict[str, str]
    fingerprint: Fingerprint  # of the case that it describes
    details: dict[str, str]  # those that it gives, as a signature records them
    history: History
    style: ReportStyle

    @property
    def record(self) -> CaseRecord:
        return self.case.record

    @property
    def amends(self) -> list[CaseEvent]:
        """The signings that it takes the place of."""
        return [] if self.record.is_frozen else self.record.latest_signings


def case_report(project: Project, key: CaseKey) -> CaseReport:
    """Camera fields whose cells are shown or counted are measured first, as they are when a reader opens them."""
    view, case, findings, history = _read(project, key)
    if fields := _fields_to_measure(view.snapshot, case, findings):
        # As in a read-only folder, or with a damaged detector. The cells then say that they are not measured.
        with suppress(UserError, TrainingError):
            finish(measure(project, MeasureRequest(images=fields)))
            view, case, findings, history = _read(project, key)

    warnings = list(view.warnings)
    warnings += [each.sentence for each in case.cautions if each.kind != "unchecked"]
    warnings += _model_warnings(view, case)
    warnings += describe_unmeasured(view.snapshot, case.images)
    chosen = _chosen_ids(view.snapshot, case)
    if gone := len(case.record.notes.pictures) - len(chosen):
        warnings.append(f"Left out, since the case no longer has their cells: {counted(gone, 'chosen picture')}.")
    cells = []
    for cell in _shown_cells(view.snapshot, case, findings):
        shown = _report_cell(view, cell, case.record.notes)
        cells.append(shown)
        if shown.pixels is None:
            image = view.snapshot.images[cell.image_id]
            warnings.append(f"{image.name} cannot be read, so the pictures of its cells are missing.")
    return CaseReport(
        case=case,
        notes=case.record.notes,
        facts={"Images": listed([image.name for image in case.images], _MOST_IMAGE_NAMES)},
        suggestion=_describe_suggestion(findings),
        warnings=list(dict.fromkeys(warnings)),
        cells=cells,
        counts=_cell_counts(view, case, findings),
        model={**_model_facts(view.scores), "Software": f"CytoReview {__version__}"},
        fingerprint=view.snapshot.fingerprint(case.images),
        details=view.snapshot.details.printed(key),
        history=history,
        style=project.report_style(),
    )


def describe_category(notes: Notes) -> tuple[str, str]:
    """The category, and who chose it."""
    if not notes.category:
        return "No category has been chosen yet", ""
    return CATEGORIES.get(notes.category, notes.category), f"Chosen by {notes.chosen_by}"


def _read(project: Project, key: CaseKey) -> tuple[ProjectView, Case, CaseFindings, History]:
    view = ProjectView.read(project)
    checks = None
    if view.scores:
        images = images_by_case(view.snapshot).get(key, [])
        checks = finish(check_images(project.cache_folder, view.scores.card, images))
    cases = worklist(view.snapshot, view.score_table, project.cases.records(), checks, patient=key[0])
    case = case_with_key(cases, key)
    findings = findings_of(view.snapshot, view.score_table, view.rules, case, case.record.notes, view.worksheets)
    return view, case, findings, history_of(case, cases, view.snapshot.details)


def _fields_to_measure(snapshot: Snapshot, case: Case, findings: CaseFindings) -> tuple[int, ...]:
    is_abnormal = _are_confirmed_abnormal(snapshot, findings.ranked)
    cells = [*snapshot.columns.cells(findings.ranked[is_abnormal]), *_shown_cells(snapshot, case, findings)]
    unmeasured = {cell.image_id for cell in cells if cell.measurements is None}
    return tuple(image.id for image in case.images if image.id in unmeasured and not image.layout.is_slide)


def _are_confirmed_abnormal(snapshot: Snapshot, ids: Ids) -> NDArray[np.bool_]:
    return snapshot.are_of_class(ids, ABNORMAL) & snapshot.are_decided(ids)


def _chosen_ids(snapshot: Snapshot, case: Case) -> list[int]:
    """In the order in which they were chosen."""
    uids = snapshot.columns.uid[case.ids]
    return [cell_id for uid in case.record.notes.pictures for cell_id in case.ids[uids == uid.encode()].tolist()]


def _shown_cells(snapshot: Snapshot, case: Case, findings: CaseFindings) -> list[Cell]:
    """Those that the reader chose, and then the confirmed abnormal ones, each nucleus once."""
    abnormal = without_second_marks(snapshot, findings.ranked[_are_confirmed_abnormal(snapshot, findings.ranked)])
    in_order = list(dict.fromkeys([*_chosen_ids(snapshot, case), *abnormal[:_TOP_CELLS].tolist()]))
    return snapshot.columns.cells(np.array(in_order[:_TOP_CELLS], np.int64))


def _describe_suggestion(findings: CaseFindings) -> str:
    suggestion = findings.suggestion
    category = SHORT_CATEGORIES.get(suggestion.category or "", "None")
    return " ".join([f"{category}.", *suggestion.reasons])


def _cell_counts(view: ProjectView, case: Case, findings: CaseFindings) -> dict[str, str]:
    counts = {
        "Detected": counted(len(case.ids), "cell"),
        "Confirmed by a reader": describe_counts(findings, view.snapshot.settings.scheme) or "None",
    }
    if any(case.counts.values()):
        counts["By type"] = describe_types(case.counts, case.untyped)
    if only_counted := sum(image.search.inflammatory + image.search.red for image in case.images if image.search):
        counts["Detected"] += f", and {only_counted:,} more white and red cells that were only counted"
    if case.obscured is not None:
        counts["Area"] = describe_area(case.obscured, case.out_of_focus)
    if view.scores:
        counts["Flagged by the model"] = _describe_flagged(case, view.scores.threshold_in(view.snapshot.settings))
        if view.scores.card.knows_familiar_cells:
            counts["Unfamiliar to the model"] = findings.unfamiliar.words
        counts["Not reviewed"] = describe_remaining(findings, view.scores.card.classes.positive_name)
    return counts


def _describe_flagged(case: Case, threshold: float) -> str:
    if not case.is_scored:
        return "Not scored"
    if case.shown_flagged is None:
        return "The model cannot judge this case"
    if case.unscored:
        scored = case.epithelial - case.unscored
        return f"{case.flagged:,} of the {scored:,} with a score, at {threshold_percent(threshold)} or more"
    return f"{case.flagged:,}, at {threshold_percent(threshold)} or more"


def _model_facts(scores: Scores | None) -> dict[str, str]:
    if scores is None:
        return {"Model": "None was used."}
    card = scores.card
    kind: str = card.recipe.preset
    if card.cascade:
        kind += f", with a cascade set to keep {card.cascade.sensitivity * 100:g}%"
    model = f"{card.uid} ({kind}), of {local_time(card.created)}."
    if not card.gives_probabilities:
        model += f" {NOT_PROBABILITIES}"
    if scores.prevalence:
        model += f" Probabilities are corrected to a prevalence of {scores.prevalence:.1%}."
    figures = [f"{each.title} {each.value} ({each.interval})" for each in figure_texts(card)[:_MOST_TEST_FIGURES]]
    facts = {"Model": model, "Its test": f"On {test_size(card)}, with 95% intervals: {'; '.join(figures)}."}
    if not scores.model.test_results_path.exists():
        facts["Its test"] += " The model came as a file, so those cells were not this project's, and may not be urine."
    if not card.familiar:
        facts["Not checked"] = "This model has no record of its training images' stain, scale and focus."
    return facts


def _model_warnings(view: ProjectView, case: Case) -> list[str]:
    """Why the model's probabilities may not hold for this case."""
    if view.scores is None or view.score_table is None:
        return []
    card = view.scores.card
    review = review_model(view.scores.model, card)  # None for a model that came as a file
    warnings = list(mismatch_warnings(card, list(case.images)))
    drift = drift_of(view.snapshot, view.score_table, review)
    if drift.has_drifted:
        warnings.append(drift.words)
    if any(image.split in ("train", "validation") for image in case.images):
        trained = "trained" if view.scores.model.test_results_path.exists() else "came as a file, and may have trained"
        warnings.append(f"The model {trained} on this patient, so its scores may be too sure.")
    if card.source.synthetic and view.snapshot.settings.synthetic:  # on real cells, the case has a caution
        warnings.append(DRAWN_MODEL)
    settings = view.snapshot.settings
    return warnings + describe_other_threshold(card, settings.threshold, settings.prevalence)


def _picture_box(view: ProjectView, cell: Cell, *, with_group: bool) -> Box:
    """It is moved onto its field, so that a cell at the edge has no blank band beside it."""
    image = view.snapshot.images[cell.image_id]
    box = tile_box(cell, image, view.snapshot.settings)
    if with_group and (group := view.worksheets.group_of(cell)):
        box = group_box(view.worksheets.box_around(np.array(group.cell_ids)), cell, image, view.snapshot.settings)
    if image.kind != "field":
        return box
    return Box(kept_on(box.x, box.side, image.width), kept_on(box.y, box.side, image.height), box.side)


def _report_cell(view: ProjectView, cell: Cell, notes: Notes) -> ReportCell:
    image = view.snapshot.images[cell.image_id]
    box = _picture_box(view, cell, with_group=cell.uid in notes.pictured_groups)
    try:
        pixels = cut_square(load_image(image, cell.plane), *box, _PICTURE_PIXELS, fill=_BEYOND_THE_IMAGE)
    except UserError:
        pixels = None
    lines = [_cell_heading(view.snapshot, cell)]
    if table := view.score_table:
        (score,) = table.positive(np.array([cell.id]))
        if table.are_unfamiliar(np.array([cell.id]))[0]:
            lines.append("Model: unfamiliar")
        elif not np.isnan(score):
            lines.append(f"Model: {percent(score)} {table.scores.classes.positive_name}")
    lines += _measurement_lines(view, cell)
    return ReportCell(pixels, box.side, image.mpp, tuple(lines), is_chosen=cell.uid in notes.pictures)


def _cell_heading(snapshot: Snapshot, cell: Cell) -> str:
    (is_reviewed,) = snapshot.are_reviewed(np.array([cell.id]))
    if is_reviewed:
        return snapshot.settings.scheme.title(cell.label)
    return "Disputed" if cell.is_disputed else "Not reviewed"


def _measurement_lines(view: ProjectView, cell: Cell) -> list[str]:
    sheet = view.worksheets.of(cell)
    if sheet is None or sheet.measured.nc_ratio is None:
        return ["Not measured"]
    ratio = not_across(sheet.measured.nc_ratio, 2, view.rules.nc_marks)
    if microns := sheet.value("nucleus_diameter_um"):
        diameter = f"{microns:.1f} µm"
    else:
        diameter = f"{sheet.measured.nucleus_diameter:.0f} px"
    lines = [f"N:C {ratio}, nucleus {diameter}", *sheet.report_lines()]
    if sheet.measured.flags:
        lines.append("Outline unreliable")
    return lines
