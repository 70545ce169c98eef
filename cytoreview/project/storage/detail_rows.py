"""Reads and writes patients' and specimens' details. Each row holds only the fields that one edit changed."""

from collections.abc import Collection, Iterable, Mapping
from sqlite3 import Row
from typing import Any, NamedTuple

import msgspec

from cytoreview.project.details import CaseKey, Details, Patient, Specimen
from cytoreview.project.storage.database import Database
from cytoreview.project.storage.sqlite_errors import decoding

_COLUMNS = "uid, patient, specimen, fields, author, time"
_STANDING = f"SELECT {_COLUMNS} FROM details WHERE NOT removed "
_IN_ORDER = " ORDER BY time, uid"  # the same in every copy


class DetailChange(NamedTuple):
    uid: str
    patient: str
    specimen: str | None  # None for the patient's own
    fields: str  # JSON
    author: str
    time: str


def read_details(database: Database, patient: str | None = None) -> Details:
    """Of all patients, or of one. For each field, the latest change stands."""
    patients: dict[str, dict[str, Any]] = {}
    specimens: dict[CaseKey, dict[str, Any]] = {}
    with decoding(database.path):
        for change in read_changes(database, patient):
            fields = msgspec.json.decode(change.fields, type=dict)
            if change.specimen is None:
                patients.setdefault(change.patient, {}).update(fields)
            else:
                specimens.setdefault((change.patient, change.specimen), {}).update(fields)
        return Details(
            {key: msgspec.convert(fields, Patient) for key, fields in patients.items()},
            {key: msgspec.convert(fields, Specimen) for key, fields in specimens.items()},
        )


def read_changes(database: Database, patient: str | None = None) -> list[DetailChange]:
    """Those that were not undone, oldest first."""
    rows: Iterable[Row]
    if patient is None:
        rows = database.execute(_STANDING + _IN_ORDER)
    else:
        rows = database.execute(_STANDING + "AND patient = ?" + _IN_ORDER, patient)
    return [DetailChange(*row) for row in rows]


def encoded(fields: Mapping[str, object]) -> str:
    return msgspec.json.encode(fields).decode()


def copy_cases(database: Database, other: Database, keys: Collection[CaseKey]) -> None:
    """Makes the details of these cases and their patients what they are in `other`. That is no edit."""
    patients = {patient for patient, _ in keys}
    with other.reading():
        rows = other.execute(f"SELECT removed, {_COLUMNS} FROM details").fetchall()
    for removed, *values in rows:
        change = DetailChange(*values)
        is_the_patients = change.specimen is None and change.patient in patients
        if is_the_patients or (change.patient, change.specimen) in keys:
            database.execute("UPDATE details SET removed = ? WHERE id = ?", removed, add_row(database, change))


def add_row(database: Database, change: DetailChange) -> int:
    """Returns its id. It starts as removed, so that adding it is a change that can be undone."""
    known = database.number("SELECT id FROM details WHERE uid = ?", change.uid)
    return known or database.insert(f"INSERT INTO details ({_COLUMNS}, removed) VALUES (?, ?, ?, ?, ?, ?, 1)", *change)
