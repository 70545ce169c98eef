"""Refuses the two signs that patients are mixed up: a shared accession, and a second date of birth."""

from collections.abc import Iterable

from cytoreview.errors import UserError
from cytoreview.project.details import Details, plain_accession
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.tables.patients import plain_id

_NEITHER = "Nothing was taken from the table. Correct one of the two rows."
_IN_THE_PROJECT = "Nothing was imported. Correct the row or, if the project is wrong, its entry under Case, Details."


def check_against_each_other(records: Iterable[Record]) -> None:
    by_accession: dict[str, Record] = {}
    by_patient: dict[str, Record] = {}
    for record in records:
        row = record.row
        if row.patient and row.accession:
            first = by_accession.setdefault(plain_accession(row.accession), record)
            if plain_id(first.row.patient) != plain_id(row.patient):
                raise UserError(
                    f"{first.place} and {record.place_beside(first)} give one accession number to two patients, "
                    f'"{first.row.patient}" and "{row.patient}". {_NEITHER}'
                )
        if row.patient and "birth_date" in record.values:
            first = by_patient.setdefault(plain_id(row.patient), record)
            if first.values["birth_date"] != record.values["birth_date"]:
                raise UserError(
                    f'{first.place} and {record.place_beside(first)} give the patient "{row.patient}" two dates of '
                    f"birth. {_NEITHER}"
                )


def check_against_project(records: Iterable[Record], details: Details) -> None:
    owners: dict[str, set[str]] = {}
    for (patient, _), specimen in details.specimens.items():
        if specimen.accession:
            owners.setdefault(plain_accession(specimen.accession), set()).add(plain_id(patient))
    births = {plain_id(patient): each.birth_date for patient, each in details.patients.items()}
    for record in records:
        patient = plain_id(record.row.patient)
        others = owners.get(plain_accession(record.row.accession), set()) - {patient}
        if patient and others:
            raise UserError(
                f'{record.place} gives the patient "{patient}" an accession number that the project has under '
                f'"{min(others)}". {_IN_THE_PROJECT}'
            )
        birth = record.values.get("birth_date")
        if birth and births.get(patient) not in (None, birth):
            raise UserError(
                f'{record.place} gives the patient "{patient}" another date of birth than the project has. '
                f"{_IN_THE_PROJECT}"
            )
