"""Joins an image's blocks, and writes its cell table and the summary."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cytoreview.analysis.finding import Nucleus, distinct
from cytoreview.analysis.obscured import Areas, total_of
from cytoreview.analysis.searching import in_reading_order
from cytoreview.exchange.tables import write_table
from cytoreview.imaging.identity import file_hash
from cytoreview.imaging.source import Region, describe_left_out, describe_other_images
from cytoreview.imaging.tiled import describe_damage
from cytoreview.project.cell_columns import CellColumns, Ids
from cytoreview.project.labels import LabelScheme
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Cell, Image, ImageSearch, Layout, Settings, StoredModel
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import DEFAULT_CROP_PX, DEFAULT_CROP_UM
from cytoreview.review.cases.contents import count_types
from cytoreview.review.crop_boxes import box_at
from cytoreview.review.paris_rules import load_rules
from cytoreview.review.scores import Scores, ScoreTable, suspicion
from cytoreview.review.trust import are_many
from cytoreview.review.worksheet import Worksheets
from cytoreview.workflows.detection.search_summary import summarise_search
from cytoreview.workflows.exporting.cell_table import write_cell_table
from cytoreview.workflows.screening.records import SUMMARY, Block, FoundCell, Result, ResultsFolder, Survey
from training.card import ModelCard
from training.detector.cell_types import CELL_TYPES

_SUMMARY_COLUMNS = (
    "image",
    "patient",
    "specimen",
    "status",
    "cells",
    "flagged",
    "suspicion",
    "table",
    "path",
    "problem",
    "unlike_training",
    "other_files",
    "estimated_nucleus_px",
    *CELL_TYPES,
    "obscured",
    "out_of_focus",
    "unfamiliar",
    "threshold",
    "not_measured",
)
_NO_CELLS = "No cell was found. That is no negative result: check the image and its pixel size."
_MANY_UNFAMILIAR = "Many cells are unlike any that the model learnt from, so its count of flags may be far off."
_NOT_JUDGED = "The model cannot judge these cells. That it flags none is no negative result."
_NO_UROTHELIAL_CELLS = "No urothelial cell was found. That is no negative result: check the image."


def image_of(path: str, survey: Survey) -> Image:
    """The record that a project would have of it."""
    file = Path(path)
    return Image(
        id=1,
        name=file.name,
        path=file,
        imported_path=file,
        file_hash=survey.file_hash,
        pixel_hash="",
        width=survey.width,
        height=survey.height,
        mpp=survey.mpp,
        kind="field",
        patient=None,
        specimen=None,
        side=None,
        patient_side=None,
        found_size=survey.typical,
        layout=Layout(is_slide=survey.is_slide),
    )


def cell_uid(survey: Survey, cell: FoundCell) -> str:
    """The same in every run."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{survey.file_hash} {cell.x} {cell.y} {cell.plane}"))


def joined(blocks: Sequence[Block], survey: Survey) -> Block:
    """A nucleus on a seam is in two blocks."""
    cells = {_as_nucleus(each, is_in_carpet=False): each for block in blocks for each in block.cells}
    cells |= {_as_nucleus(each, is_in_carpet=True): each for block in blocks for each in block.carpets}
    typical = blocks[0].typical
    kept = in_reading_order(distinct(cells, survey.width, survey.height, typical), typical)
    listed = [cells[each] for each in kept if not each.is_in_carpet]
    carpets = [cells[each] for each in kept if each.is_in_carpet]
    areas = [Areas(*block.areas) for block in blocks if block.areas]
    damaged = sorted({each for block in blocks for each in block.damaged})
    cpu_reason = next((block.cpu_reason for block in blocks if block.cpu_reason), "")
    return Block(listed, typical, damaged, cpu_reason, carpets, total_of(areas) if len(areas) == len(blocks) else None)


def _as_nucleus(cell: FoundCell, *, is_in_carpet: bool) -> Nucleus:
    return Nucleus(cell.x, cell.y, cell.score, cell.plane, cell.cell_type, is_in_carpet)


def search_of(found: Block) -> ImageSearch | None:
    """None for the results of an earlier release."""
    if found.areas is None:
        return None
    return summarise_search([each.cell_type for each in found.carpets], Areas(*found.areas))


def scheme_of(card: ModelCard) -> LabelScheme:
    is_paris = all(LabelScheme().find(name) for name in card.classes.names)
    return LabelScheme(() if is_paris else card.classes.names)


def predictions_of(cells: Sequence[FoundCell], ids: Ids, image: Image, card: ModelCard) -> Predictions:
    scored = [each for each in cells if each.probabilities]
    darkness = [each.darkness if each.is_epithelial and not each.unfamiliar else np.nan for each in scored]
    return Predictions(
        ids[[bool(each.probabilities) for each in cells]],
        np.array([box_at(each.x, each.y, image, card.source) for each in scored]).reshape(-1, 3),
        np.array([each.probabilities for each in scored]).reshape(-1, card.classes.outputs),
        np.array([each.stage for each in scored], np.int8),
        unfamiliar=np.array([each.unfamiliar for each in scored], bool),
        darkness=np.array(darkness, np.float32),
        slides=np.full(len(scored), image.id),  # as in its own table, which knows no other image
    )


def write_results(out: ResultsFolder, result: Result, survey: Survey, found: Block, card: ModelCard) -> Result:
    """The table is that of a project which holds just this image."""
    image = replace(
        image_of(result.path, survey),
        name=result.name,
        patient=result.patient or None,
        specimen=result.specimen or None,
        search=search_of(found),
    )
    settings = out.settings
    threshold = settings.threshold if settings else None
    snapshot = _snapshot_of(image, survey, found.cells, card, threshold)
    ids = np.arange(1, len(found.cells) + 1)
    predictions = predictions_of(found.cells, ids, image, card)
    table = out.folder / result.table
    scores = Scores(StoredModel(0, card.uid, out.model_path, in_use=True), stored=predictions)
    write_cell_table(table, snapshot, scores, Worksheets(snapshot, load_rules(out.folder)))
    problem = " ".join(_unread_parts(result.path, survey, found))
    result = replace(
        result,
        survey=survey,
        cells=len(ids),
        problem=problem,
        table_hash=file_hash(table, is_slide=False),
        cpu_reason=found.cpu_reason,
        not_measured=sum(each.is_epithelial and each.measurements is None for each in found.cells),
        counts=count_types(snapshot, [image], ids)[0],
        obscured=image.search.obscured if image.search else None,
        out_of_focus=image.search.out_of_focus if image.search else None,
    )
    epithelial = predictions.cells[snapshot.are_epithelial(predictions.cells)]
    return _with_verdicts(result, ScoreTable(scores, snapshot), epithelial)


def _with_verdicts(result: Result, table: ScoreTable, ids: Ids) -> Result:
    """`ids` are the scored epithelial cells. Where the model cannot judge them, a count of no flags is left blank."""
    card = table.scores.card
    unfamiliar = int(table.are_unfamiliar(ids).sum())
    result = replace(
        result,
        flagged=None,
        suspicion=None,
        unfamiliar=unfamiliar if card.knows_familiar_cells else None,
        has_many_unfamiliar=are_many(unfamiliar, len(ids)),
    )
    if card.classes.positive is None or not len(ids):
        return result
    result = replace(result, suspicion=round(suspicion(table.concern(ids)), 4), threshold=table.threshold)
    flagged = int(table.are_flagged(ids).sum())
    if not flagged and (result.unlike or card.source.synthetic):
        return result
    return replace(result, flagged=flagged)


def _snapshot_of(
    image: Image, survey: Survey, found: Sequence[FoundCell], card: ModelCard, threshold: float | None
) -> Snapshot:
    scheme = scheme_of(card)
    cells = [_unlabelled_cell(number, cell_uid(survey, each), image, each) for number, each in enumerate(found, 1)]
    columns = CellColumns(scheme, {})
    columns.put(cells)
    settings = Settings(scheme, DEFAULT_CROP_UM, DEFAULT_CROP_PX, synthetic=False, threshold=threshold)
    return Snapshot(settings, {image.id: image}, columns, [])


def _unlabelled_cell(cell_id: int, uid: str, image: Image, found: FoundCell) -> Cell:
    return Cell(
        id=cell_id,
        uid=uid,
        image_id=image.id,
        x=found.x,
        y=found.y,
        label=None,
        label_origin=None,
        reader=None,
        features=frozenset(),
        found_score=found.score,
        found_size=image.found_size,
        is_untouched=True,
        cell_type=found.cell_type,
        outline_origin="model" if found.measurements else None,
        measurements=found.measurements,
        plane=found.plane,
    )


def _unread_parts(path: str, survey: Survey, found: Block) -> list[str]:
    sentences = []
    if found.damaged:
        sentences.append(describe_damage(Path(path), {Region(*each) for each in found.damaged}))
    if survey.other_images:
        sentences.append(describe_other_images(path, survey.other_images))
    return sentences + describe_left_out(path, survey.left_out)


def shared_pictures(results: Iterable[Result]) -> dict[str, Result]:
    """By path, each file that is also filed under another patient, with the row of that copy."""
    copies: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for each in results:
        if each.survey and each.patient:
            copies[each.survey.file_hash][each.patient].append(each)
    shared: dict[str, Result] = {}
    for by_patient in copies.values():
        if len(by_patient) > 1:
            for patient, own in by_patient.items():
                other = next(rows[0] for name, rows in by_patient.items() if name != patient)
                shared |= {each.path: other for each in own}
    return shared


def write_summary(out: ResultsFolder, results: Iterable[Result]) -> None:
    """Only a finished image has numbers."""
    ordered = sorted(results, key=_summary_order)
    shared = shared_pictures(ordered)
    settings = out.settings
    is_size_given = bool(settings and settings.nucleus_px)
    rows = (_summary_row(each, shared.get(each.path), is_size_given) for each in ordered)
    write_table(out.folder / SUMMARY, _SUMMARY_COLUMNS, rows)


def _summary_order(result: Result) -> tuple[bool, bool, float, str]:
    """What has a problem comes first and what was skipped last. Within that, the most suspicious lead."""
    return not result.problem, bool(result.skipped), -(result.suspicion or 0), result.name


def _summary_row(result: Result, copy: Result | None, is_size_given: bool) -> list[str | float | None]:
    remarks = [result.problem, result.skipped]
    if result.survey and not result.problem:
        if not result.cells and not any(result.counts.values()):
            remarks.append(_NO_CELLS)
        elif result.counts and not result.counts["urothelial"]:
            remarks.append(_NO_UROTHELIAL_CELLS)
        elif result.is_not_judged:
            remarks.append(_NOT_JUDGED)
        elif result.has_many_unfamiliar:
            remarks.append(_MANY_UNFAMILIAR)
    if copy:
        remarks.append(f"It is the same picture as {copy.name} of patient {copy.patient}. Find out whose it is.")
    row: dict[str, str | float | None] = {
        "image": result.name,
        "patient": result.patient,
        "specimen": result.specimen,
        "status": result.status,
        "path": result.path,
        "problem": " ".join(filter(None, remarks)),
        "other_files": "; ".join(Path(each).name for each in result.companions),
    }
    if survey := result.survey:
        row["cells"] = result.cells
        row["flagged"] = result.flagged
        row["suspicion"] = result.suspicion
        row["table"] = result.table
        for cell_type, count in result.counts.items():
            row[cell_type] = count
        row["obscured"] = result.obscured
        row["out_of_focus"] = result.out_of_focus
        row["unlike_training"] = " ".join(result.unlike)
        row["unfamiliar"] = result.unfamiliar
        row["threshold"] = result.threshold
        row["not_measured"] = result.not_measured
        if survey.mpp is None and not is_size_given:
            row["estimated_nucleus_px"] = round(survey.typical)
    return [row.get(name) for name in _SUMMARY_COLUMNS]
