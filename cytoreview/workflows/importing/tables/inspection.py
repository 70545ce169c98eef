"""Foresees what an import will make of a table, as far as that can be told without a project."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cytoreview.errors import EXPECTED_ERRORS, UserError
from cytoreview.exchange.dates import DateOrder
from cytoreview.exchange.tables import Table, TableRow
from cytoreview.project.records import Image
from cytoreview.wording import flag_hint, listed
from cytoreview.workflows.common.images import describe_file
from cytoreview.workflows.importing.records.conflicts import check_against_each_other
from cytoreview.workflows.importing.records.reading import read_records
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.tables.patients import contradiction
from cytoreview.workflows.importing.tables.positions import in_pixels
from training.events import finish

_IMAGES_TRIED = 5


def foresee_import(path: Path, table: Table, dates: DateOrder | None = None) -> ImportReport:
    """All warnings and problems, with the table's own. Its rows are tried on a few pictures that lie beside it."""
    report = ImportReport(warnings=list(table.warnings), problems=list(table.problems))
    first_rows: dict[str, TableRow] = {}
    contradictions: dict[str, str] = {}
    for row in table.rows:
        if not row.patient:
            continue
        first = first_rows.setdefault(row.image, row)
        if message := contradiction(path, first, row):
            contradictions.setdefault(row.image, message)
    report.problems += contradictions.values()
    try:
        check_against_each_other(finish(read_records(path, table, dates, report)))
    except UserError as refusal:
        report.problems.append(str(refusal))
    if "x" in table.columns:
        _try_positions(path, table, report)
    elif table.kind == "cells" and table.rows:
        report.warnings.append(
            f"{path} gives no positions, so its labels come in only for pictures of single cells"
            f"{flag_hint('--cells')}, and for "
            "no field."
        )
    return report


def _try_positions(path: Path, table: Table, report: ImportReport) -> None:
    images = dict(islice(_images_beside(path, table), _IMAGES_TRIED))
    rows = [(row, images[row.image]) for row in table.rows if row.image in images]
    placed = in_pixels(path, table, rows, None, report)
    outside = [row for row, image in placed if not image.contains(row.x or 0, row.y or 0)]
    if table.unit in ("unstated", "pixels") and table.program != "imagej":
        outside += [row for row in table.rows if row.image not in images and min(row.x or 0, row.y or 0) < 0]
    if outside:
        report.problems.append(
            f"{path}: the position lies outside its picture in row {listed([str(row.number) for row in outside])}, "
            "which an import leaves out. Correct it: x and y count from the top left."
        )
    if table.unit == "micrometres" and not images:
        report.warnings.append(f"{path} gives positions in µm or another length, so its images need a pixel size.")


def _images_beside(path: Path, table: Table) -> Iterator[tuple[str, Image]]:
    for key, name in enumerate(dict.fromkeys(row.image for row in table.rows), 1):
        if not os.path.isfile(path.parent / name):  # noqa: PTH113
            continue
        try:
            file = describe_file(path.parent / name)
        except EXPECTED_ERRORS:
            continue  # that is a fault of the picture, and not of the table
        yield (
            name,
            Image(
                id=key,
                name=name,
                path=file.path,
                imported_path=file.path,
                file_hash=file.file_hash,
                pixel_hash=file.pixel_hash,
                width=file.width,
                height=file.height,
                mpp=file.mpp,
                kind="field",
                patient=None,
                specimen=None,
                side=None,
                patient_side=None,
                layout=file.layout,
            ),
        )
