"""Reads from the journal what was done to a case's images, cells and details."""

import json
from collections.abc import Collection
from typing import NamedTuple

from cytoreview.project.details import CaseKey
from cytoreview.project.storage.database import Database

# Those that it has, or had when they were removed or signed. A case with no patient is one image.
_OF_THE_CASE = """
    WITH its_images AS (
        SELECT images.id, path FROM images LEFT JOIN patients ON patients.id = images.patient_id
        LEFT JOIN specimens ON specimens.id = specimen_id
        WHERE (patients.name = ?1 AND coalesce(specimens.name, '') = ?2) OR (?1 = '' AND pixel_hash = ?2)
            OR pixel_hash IN (SELECT value FROM json_each(?3))
    ), its_cells AS (
        SELECT cells.id, path, x, y FROM cells JOIN its_images ON its_images.id = image_id
    ), its_details AS (
        SELECT * FROM details WHERE patient = ?1 AND (specimen IS NULL OR specimen = ?2)
    )
"""
_LABELS = """
    SELECT edit_id, coalesce(given, time) AS at, readers.name, labels.name, origin, path, count(*), x, y
    FROM labels JOIN its_cells ON its_cells.id = cell_id JOIN edits ON edits.id = edit_id
    JOIN readers ON readers.id = coalesce(author_id, reader_id)
    GROUP BY edit_id, at, readers.name, labels.name, origin, path ORDER BY min(labels.id)
"""
_CHANGES = """
    SELECT edit_id, time, readers.name, field, CASE WHEN field GLOB '*.removed' THEN new END AS is_removal,
        count(DISTINCT row_id)
    FROM changes JOIN edits ON edits.id = edit_id JOIN readers ON readers.id = reader_id
    WHERE (field GLOB 'cells.*' AND row_id IN (SELECT id FROM its_cells))
        OR (field GLOB 'images.*' AND row_id IN (SELECT id FROM its_images))
        OR (field = 'details.removed' AND row_id IN (SELECT id FROM its_details))
    GROUP BY edit_id, field, is_removal ORDER BY min(changes.id)
"""
_DETAILS = "SELECT time, author, fields, removed FROM its_details ORDER BY time, uid"
_REVERSALS = """
    SELECT reversals.time, readers.name, action, edits.time FROM reversals
    JOIN edits ON edits.id = edit_id JOIN readers ON readers.id = reversals.reader_id
    WHERE edit_id IN (SELECT value FROM json_each(?)) ORDER BY reversals.id
"""


class LabelsGiven(NamedTuple):
    """One label, in one step, on one image."""

    edit_id: int
    time: str
    reader: str
    label: str | None
    origin: str
    path: str
    cells: int
    x: float  # of one of them
    y: float


class FieldChanged(NamedTuple):
    edit_id: int
    time: str
    reader: str
    field: str  # table.column
    is_removal: int | None  # for a column that flags its row as removed
    rows: int


class DetailsGiven(NamedTuple):
    time: str
    reader: str
    fields: str  # JSON
    is_undone: int


class Reversal(NamedTuple):
    time: str
    reader: str
    direction: str
    edit_time: str


class CaseJournal(NamedTuple):
    labels: list[LabelsGiven]
    changes: list[FieldChanged]
    details: list[DetailsGiven]
    reversals: list[Reversal]


def read_journal(database: Database, key: CaseKey, signed_images: Collection[str]) -> CaseJournal:
    """`signed_images` are pixel hashes."""
    values = (*key, json.dumps(list(signed_images)))
    with database.reading():
        labels = [LabelsGiven(*row) for row in database.execute(_OF_THE_CASE + _LABELS, *values)]
        changes = [FieldChanged(*row) for row in database.execute(_OF_THE_CASE + _CHANGES, *values)]
        details = [DetailsGiven(*row) for row in database.execute(_OF_THE_CASE + _DETAILS, *values)]
        edit_ids = {each.edit_id for each in labels} | {each.edit_id for each in changes}
        reversals = [Reversal(*row) for row in database.execute(_REVERSALS, json.dumps(list(edit_ids)))]
    return CaseJournal(labels, changes, details, reversals)
