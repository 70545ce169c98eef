"""Puts stand-ins in the place of names, birth dates, accessions and histories, in a throwaway copy of a project."""

from datetime import date

import msgspec

from cytoreview.project.details import CaseKey, Details
from cytoreview.project.storage.database import Database
from cytoreview.project.storage.detail_rows import encoded, read_details

_NAME = "Patient's name"
_BIRTH_DATE = date(1900, 1, 1)
_HISTORY = "The clinical history."


def put_in_stand_ins(database: Database) -> None:
    """What is recorded stays recorded, so that the window looks as it would with the real details."""
    details = read_details(database)
    database.execute("DELETE FROM details")
    for patient_id, patient in details.patients.items():
        fields: dict[str, object] = {
            "name": _NAME if patient.name else "",
            "birth_date": _BIRTH_DATE if patient.birth_date else None,
        }
        _add(database, patient_id, None, fields)
    database.execute("DROP TRIGGER case_events_never_change")
    for number, key in enumerate(sorted(details.specimens), start=1):
        _replace_specimen(database, details, key, f"ACCESSION-{number}")
    # Or each signed case would seem to have other details than its report.
    database.execute("UPDATE signatures SET fingerprint = json_remove(fingerprint, '$.details'), report_data = NULL")


def _replace_specimen(database: Database, details: Details, key: CaseKey, accession: str) -> None:
    patient, specimen_id = key
    specimen = details.specimen(key)
    fields = msgspec.structs.asdict(specimen)
    if specimen.history:
        fields["history"] = _HISTORY
    if specimen.accession:
        fields["accession"] = accession
    if specimen.accession and specimen_id:  # which may be the accession, or one that was corrected since
        specimen_id = accession
        of_the_patient = "name = ? AND patient_id = (SELECT id FROM patients WHERE name = ?)"
        database.execute(f"UPDATE specimens SET name = ? WHERE {of_the_patient}", accession, key[1], patient)
        database.execute("UPDATE case_events SET specimen = ? WHERE patient = ? AND specimen = ?", accession, *key)
    _add(database, patient, specimen_id, fields)


def _add(database: Database, patient: str, specimen: str | None, fields: dict[str, object]) -> None:
    database.execute(
        "INSERT INTO details (uid, patient, specimen, fields, author, time, removed)"
        " VALUES (hex(randomblob(16)), ?, ?, ?, 'Reviewer', '2000-01-01T00:00:00+00:00', 0)",
        patient,
        specimen,
        encoded(fields),
    )
