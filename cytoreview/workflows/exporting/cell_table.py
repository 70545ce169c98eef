"""Writes a project's cell table."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.exchange.tables import write_table
from cytoreview.measurements import MEASUREMENTS
from cytoreview.project.cell_columns import BLOCK, Ids
from cytoreview.project.file_names import folded
from cytoreview.project.labels import FEATURES
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.storage.backups import list_backups
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.review.project_view import ProjectView
from cytoreview.review.scores import Scores, ScoreTable
from cytoreview.review.trust import DRAWN_MODEL, about_scores, are_many, is_drawn_model_on_real_cells
from cytoreview.review.worksheet import Worksheet, Worksheets
from cytoreview.wording import counted
from training.events import Progress
from training.stats.calibration import Floats

FORMATS = ("csv", "tsv", "xlsx")
_HUMAN_COLUMNS = ("image", "x", "y", "label", "patient", "specimen", "features", "reader", "label_origin")
_OUTLINE_COLUMNS = (
    "outline_origin",
    "outline_flags",
    "in_cluster",
    "reference_cell_id",
    "criteria_met",
    "paris_suggestion",
)
_LAST_COLUMNS = ("detection_score", "focal_plane", "cascade_stage", "disputed")
_FIRST_LOOK_COLUMNS = ("cell_type", "priority", "cluster_id", "worksheet_remarks")
_PIXEL_COUNTS = ("nucleus_area", "cell_area")  # written with no decimal point
_ROWS_BETWEEN_REPORTS = 500
_Row = dict[str, str | float | None]  # by column. One that is left out is blank.
Watcher = Callable[[Progress], object]  # one that raises cancels the export, and no file is touched


def _ignore(_: Progress) -> None:
    pass


def refuse_project_file(project: Project, snapshot: Snapshot, *paths: Path) -> None:
    """No output may take the place of the labels, a backup, a model or an image, however its path is spelt."""
    own = {project.folder / DATABASE_NAME, *project.image_copies(), *(model.path for model in snapshot.models)}
    own.update(backup.path for backup in list_backups(project.folder))
    for image in snapshot.images.values():
        own.update([image.path, image.imported_path])
    if any(map(os.path.exists, paths)):  # only then, since following every link is slow on a share
        own.update([path.resolve() for path in own if os.path.islink(path)])  # noqa: PTH114
    taken = set(map(folded, own))
    for path in paths:
        if folded(path.resolve()) in taken:
            raise UserError(f"{path} is part of the project. Export to another place.")


def export_table(
    project: Project, path: Path, file_format: str | None = None, watch: Watcher = _ignore
) -> tuple[int, list[str]]:
    """Returns the number of cells written, and warnings. The format follows the extension unless given."""
    file_format = (file_format or path.suffix.removeprefix(".")).lower()
    if file_format not in FORMATS:
        raise UserError(f'Cannot write {path} as "{file_format}". Choose one of {", ".join(FORMATS)}.')
    view = ProjectView.read(project)
    refuse_project_file(project, view.snapshot, path)
    warnings = [*view.warnings, *_describe_gaps(view.snapshot, view.scores)]
    write_cell_table(path, view.snapshot, view.scores, view.worksheets, file_format, watch)
    return len(view.snapshot.cells), warnings


def _describe_gaps(snapshot: Snapshot, scores: Scores | None) -> list[str]:
    ids = snapshot.cells.ids
    warnings = []
    epithelial = ids[snapshot.are_epithelial(ids)]
    unmeasured = snapshot.count_unmeasured(ids)
    if 0 < unmeasured < len(epithelial):
        warnings.append(f"The measurements of {counted(unmeasured, 'cell')} are blank. Measure all cells to fill them.")
    if scores is None:
        return warnings
    warnings += about_scores(scores.card)
    table = ScoreTable(scores, snapshot)
    if unscored := int((~table.are_scored(ids)).sum()):
        warnings.append(f"The scores of {counted(unscored, 'cell')} are blank. Score all cells to fill them.")
    if is_drawn_model_on_real_cells(scores.card, snapshot):
        warnings.append(DRAWN_MODEL)
    elif are_many(unfamiliar := int(table.are_unfamiliar(ids).sum()), len(epithelial)):
        warnings.append(
            f'{counted(unfamiliar, "cell")} are unfamiliar to the model. Where the column "unfamiliar" is 1, do not '
            'rely on "predicted" or the probabilities.'
        )
    return warnings


def write_cell_table(
    path: Path,
    snapshot: Snapshot,
    scores: Scores | None,
    worksheets: Worksheets,
    file_format: str = "csv",
    watch: Watcher = _ignore,
) -> None:
    columns = _columns(scores)
    is_paris = snapshot.settings.scheme.is_paris

    def rows() -> Iterator[list[str | float | None]]:
        ids = snapshot.ids_in_image_order
        measured = {name: worksheets.values(name, ids) for name in MEASUREMENTS}
        priorities = worksheets.priorities(ids)
        groups = worksheets.cluster_ids(ids)
        verdicts = _verdicts(snapshot, scores, ids) if scores else {}
        for position, (cell, sheet) in enumerate(_with_worksheets(snapshot, worksheets)):
            if position % _ROWS_BETWEEN_REPORTS == 0:
                watch(Progress("Writing the table", position, len(snapshot.cells)))
            image = snapshot.images[cell.image_id]
            row = _about_cell(cell, image)
            if scores and (about_scores := _about_scores(cell, image, scores)):
                row |= about_scores
                row |= {name: int(values[position]) for name, values in verdicts.items()}
            if is_paris and not math.isnan(priorities[position]):
                row["priority"] = round(priorities.item(position), 4)
            if group := groups.item(position):
                row["cluster_id"] = snapshot.columns.uid[group].decode()
            if sheet:
                row |= _about_measurements(measured, position)
                row |= _about_outline(cell, sheet, is_paris)
            yield list(map(row.get, columns))

    write_table(path, columns, rows(), file_format)


def _with_worksheets(snapshot: Snapshot, worksheets: Worksheets) -> Iterator[tuple[Cell, Worksheet | None]]:
    ids = snapshot.ids_in_image_order
    for start in range(0, len(ids), BLOCK):
        cells = snapshot.columns.cells(ids[start : start + BLOCK])
        yield from zip(cells, worksheets.of_each(cells), strict=True)


def _columns(scores: Scores | None) -> list[str]:
    classes = scores.columns if scores else ()
    return [
        *_HUMAN_COLUMNS,
        "predicted",
        *(f"p_{name}" for name in classes),
        "model",
        "prevalence",
        "split",
        "cell_id",
        *(measurement.column for measurement in MEASUREMENTS.values()),
        *_OUTLINE_COLUMNS,
        *_LAST_COLUMNS,
        *_FIRST_LOOK_COLUMNS,
        "flagged",
        "unfamiliar",
    ]


def _about_cell(cell: Cell, image: Image) -> _Row:
    return {
        "image": image.name,
        "x": _tidy(cell.x),
        "y": _tidy(cell.y),
        "label": cell.label,
        "patient": image.patient,
        "specimen": image.specimen,
        "features": " ".join(name for name in FEATURES if name in cell.features),
        "reader": cell.reader,
        "label_origin": cell.label_origin,
        "split": image.split,
        "cell_id": cell.uid,
        "detection_score": cell.found_score,
        "focal_plane": cell.plane,
        "disputed": int(cell.is_disputed),
        "cell_type": cell.cell_type,
    }


def _about_scores(cell: Cell, image: Image, scores: Scores) -> _Row:
    probabilities = scores.of(cell, image)
    if probabilities is None:
        return {}
    stage = scores.stage_of(cell)
    row: _Row = {
        "predicted": scores.columns[scores.most_likely(probabilities)],
        "model": scores.card.uid,
        "prevalence": scores.prevalence,
        "cascade_stage": None if stage is None else stage + 1,
    }
    for name, probability in zip(scores.columns, probabilities.round(8).tolist(), strict=True):
        row[f"p_{name}"] = probability
    return row


def _verdicts(snapshot: Snapshot, scores: Scores, ids: Ids) -> dict[str, NDArray[np.bool_]]:
    """By column. One that the model cannot give stays blank."""
    verdicts = {}
    if scores.classes.positive is not None:
        verdicts["flagged"] = ScoreTable(scores, snapshot).are_flagged(ids)
    if scores.card.knows_familiar_cells:
        verdicts["unfamiliar"] = scores.were_unfamiliar(ids)
    return verdicts


def _about_measurements(measured: Mapping[str, Floats], position: int) -> _Row:
    row: _Row = {}
    for name, values in measured.items():
        value = values.item(position)
        if not math.isnan(value):
            row[MEASUREMENTS[name].column] = int(value) if name in _PIXEL_COUNTS else round(value, 4)
    return row


def _about_outline(cell: Cell, sheet: Worksheet, is_paris: bool) -> _Row:
    row: _Row = {
        "outline_origin": cell.outline_origin,
        "outline_flags": " ".join(sheet.measured.flags),
        "in_cluster": int(sheet.measured.in_cluster),
        "reference_cell_id": sheet.reference.uid if sheet.reference else None,
    }
    if is_paris:
        row["criteria_met"] = " ".join(sheet.features_met)
        row["paris_suggestion"] = sheet.verdict
        row["worksheet_remarks"] = " ".join(f"{each}." for each in sheet.remarks)
    return row


def _tidy(coordinate: float) -> float:
    return int(coordinate) if coordinate == int(coordinate) else coordinate
