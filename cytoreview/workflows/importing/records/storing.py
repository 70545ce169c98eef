"""Puts the images of a patients table in their cases, and records the details of its patients and specimens."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec

from cytoreview.exchange.tables import TableRow
from cytoreview.project.details import DETAIL_TITLES, CaseKey, Patient, Specimen
from cytoreview.project.edit import Edit
from cytoreview.project.records import Image
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import key_of
from cytoreview.wording import counted, listed
from cytoreview.workflows.importing.records.conflicts import check_against_each_other, check_against_project
from cytoreview.workflows.importing.records.known_cases import KnownCases
from cytoreview.workflows.importing.records.placing import Entry, Placer, with_patients
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.tables.patients import PatientImporter, contradiction
from training.events import Progress, Work

_RECORDS_FOR_EACH_STEP = 500  # of the progress
_OF_PATIENTS = frozenset(Patient.__struct_fields__)
_OF_SPECIMENS = frozenset(Specimen.__struct_fields__)
_BLANK_SPECIMEN = msgspec.structs.asdict(Specimen())


class RecordImporter:
    """For one table. It raises `UserError` inside the import's transaction, so a refusal leaves nothing behind."""

    def __init__(
        self, project: Project, edit: Edit, patients: PatientImporter, path: Path, report: ImportReport
    ) -> None:
        self._edit = edit
        self._patients = patients
        self._path = path
        self._report = report
        self._details = project.details()
        self._cases = KnownCases(patients.images.values(), self._details)
        self._signed_images = _signed_images(project)
        self._placer = Placer(self._cases, self._signed_images)
        self._replaced: dict[str, list[str]] = defaultdict(list)  # the rows that changed each detail

    def add(self, records: Sequence[Record], rows: Sequence[tuple[TableRow, Image]]) -> Work[None]:
        """`rows` are those whose image was found. One whose image was not has been reported, and is skipped."""
        images = {row.number: self._patients.images[image.id] for row, image in rows}
        entries = [Entry(each, images.get(each.row.number)) for each in records]
        entries = with_patients([each for each in entries if each.image or not each.record.row.image], self._cases)
        check_against_each_other(each.record for each in entries)
        check_against_project([each.record for each in entries], self._details)
        standing = self._standing(entries)
        keys = self._placer.place(standing)
        destinations = {
            each.image.id: keys[each.record.row.number] for each in standing if each.image and each.accession
        }
        self._patients.assign(
            self._path, [(each.record.row, each.image) for each in entries if each.image], destinations
        )
        names_images = any(each.row.image for each in records)
        yield from self._store_patients(standing)
        yield from self._store_specimens(self._by_case(standing, keys, names_images))
        self._tell_of_splits(standing, keys)
        self._tell_of_replacements()
        self._tell_of_strangers(standing)

    def _standing(self, entries: Sequence[Entry]) -> list[Entry]:
        """Without the rows that have no patient, or that contradict an earlier row of their image."""
        standing = []
        earlier: dict[int, list[Entry]] = defaultdict(list)
        orphans = []
        for entry in entries:
            row = entry.record.row
            if not row.patient:
                if entry.accession or entry.record.values:
                    orphans.append(str(row.number))
                continue
            before = earlier[entry.image.id] if entry.image else []
            if any(contradiction(self._path, each.record.row, row) for each in before):
                continue  # assigning the patients reports it
            if rivals := [each for each in before if entry.accession and each.accession not in ("", entry.accession)]:
                self._report.problems.append(
                    f"{entry.record.place} gives the picture {row.image} another accession number than row "
                    f"{rivals[0].record.row.number}, whose number was kept. Correct one of them."
                )
                continue
            before.append(entry)
            standing.append(entry)
        if orphans:
            self._report.problems.append(
                f"{self._path}: the details in row {listed(orphans)} were left out, since no patient is named there "
                'and no case has that accession number. Correct the number, or fill in a column "patient".'
            )
        return standing

    def _by_case(
        self, entries: Sequence[Entry], keys: Mapping[int, CaseKey], names_images: bool
    ) -> dict[CaseKey, list[Record]]:
        records = defaultdict(list)
        unplaced = []
        for entry in entries:
            record = entry.record
            if not entry.accession and not _OF_SPECIMENS & record.values.keys():
                continue
            if key := keys.get(record.row.number) or self._case_without_accession(entry, names_images):
                records[key].append(record)
            else:
                unplaced.append(str(record.row.number))
        if unplaced:
            self._report.problems.append(
                f"{self._path}: it is not clear which of the patient's specimens is meant in row {listed(unplaced)}, "
                "so the specimen's details were left out. Give it an accession number or a specimen id."
            )
        return records

    def _case_without_accession(self, entry: Entry, names_images: bool) -> CaseKey | None:
        if entry.image is None:
            is_earlier = names_images or "reported" in entry.record.values
            return self._placer.case_without_accession(entry.record, is_earlier=is_earlier)
        key = key_of(self._patients.images[entry.image.id])
        is_new_to_signed_case = key in self._signed_images and entry.image.pixel_hash not in self._signed_images[key]
        if is_new_to_signed_case and not entry.record.row.specimen:
            return None  # likely a repeat urine, whose details are not those of the signed one
        return key

    def _store_patients(self, entries: Sequence[Entry]) -> Work[None]:
        records = defaultdict(list)
        for entry in entries:
            records[entry.record.row.patient].append(entry.record)
        for done, (patient, own) in enumerate(records.items()):
            if done % _RECORDS_FOR_EACH_STEP == 0:
                yield Progress("Recording the patients", done, len(records))
            if changes := self._changes(own, _OF_PATIENTS, self._details.patient(patient)):
                self._edit.set_patient_details(patient, **changes)
                self._report.patient_details += 1

    def _store_specimens(self, records: Mapping[CaseKey, Sequence[Record]]) -> Work[None]:
        inherited = {}
        for old, key in self._placer.absorbed.items():
            inherited[key] = _recorded(self._details.specimen(old)) | _recorded(self._details.specimen(key))
            self._edit.set_specimen_details(old, **_BLANK_SPECIMEN)
        for done, (key, own) in enumerate(records.items()):
            if done % _RECORDS_FOR_EACH_STEP == 0:
                yield Progress("Recording the specimens", done, len(records))
            before = msgspec.structs.replace(self._details.specimen(key), **inherited.get(key, {}))
            if changes := inherited.get(key, {}) | self._changes(own, _OF_SPECIMENS, before):
                self._edit.set_specimen_details(key, **changes)
                self._report.specimen_details += 1
        self._tell_of_lone_follow_ups(records)

    def _changes(
        self, records: Sequence[Record], details: Collection[str], before: Patient | Specimen
    ) -> dict[str, object]:
        """Where the rows disagree, none stands: the wrong one could reach a report, or a model."""
        givers: dict[str, dict[object, tuple[Record, object]]] = defaultdict(dict)
        for record in records:
            for detail, value in _values_of(record).items():
                if detail in details:
                    givers[detail].setdefault(_comparable(detail, value), (record, value))
        changes = {}
        for detail, by_value in givers.items():
            (record, value), *others = by_value.values()
            old = getattr(before, detail)
            if others:
                self._tell_of_disagreement(detail, record, others[0][0])
            elif _comparable(detail, value) != _comparable(detail, old):
                changes[detail] = value
                if old:
                    self._replaced[detail].append(str(record.row.number))
        return changes

    def _tell_of_disagreement(self, detail: str, one: Record, other: Record) -> None:
        start = f"{one.place} and {other.place_beside(one)} disagree on the {DETAIL_TITLES[detail]}"
        if detail == "name":  # such a column may name something else than the patient
            self._report.warnings.append(f'{start} of the patient "{one.row.patient}", so neither was recorded.')
        else:
            self._report.problems.append(
                f'{start} of one specimen of the patient "{one.row.patient}", so neither was recorded. Correct one of '
                "them. If they are two specimens, give each its own accession number."
            )

    def _tell_of_splits(self, entries: Sequence[Entry], keys: Mapping[int, CaseKey]) -> None:
        """Where the case had a specimen id, assigning the patients has told of it."""
        rows = []
        for entry in entries:
            row = entry.record.row
            is_in_unnamed_case = entry.present_case == (row.patient, "")
            if is_in_unnamed_case and entry.accession and not row.specimen and keys[row.number] != entry.present_case:
                rows.append(str(row.number))
        if rows:
            self._report.warnings.append(
                f"{self._path}: the image in row {listed(rows)} has left its case for the specimen that its accession "
                "number names. The case's notes stay where they were. If that is wrong, undo the import."
            )

    def _tell_of_replacements(self) -> None:
        for detail, rows in self._replaced.items():
            self._report.warnings.append(
                f"{self._path} changed the {DETAIL_TITLES[detail]} that the project had, in row {listed(rows)}. If "
                "that is wrong, undo the import."
            )

    def _tell_of_lone_follow_ups(self, records: Mapping[CaseKey, Sequence[Record]]) -> None:
        """A mistyped accession would otherwise keep its follow-up from the case, with nobody the wiser."""
        rows = []
        for key, own in records.items():
            is_new = not self._cases.images(key) and key not in self._details.specimens
            if is_new and not any(each.row.image or "reported" in each.values for each in own):
                rows.append(str(own[0].row.number))
        if rows:
            self._report.warnings.append(
                f"{self._path}: the project had no such specimen as in row {listed(rows)}, so each was recorded as one "
                "without images. If a case of the project was meant, import its images with that accession number."
            )

    def _tell_of_strangers(self, entries: Sequence[Entry]) -> None:
        with_images = {image.patient for image in self._patients.images.values()}
        named = dict.fromkeys(each.record.row.patient for each in entries if not each.image)
        if strangers := [patient for patient in named if patient not in with_images]:
            self._report.warnings.append(
                f"{self._path} lists {counted(len(strangers), 'patient')} of whom the project has no image: "
                f"{listed(strangers)}. Their details are kept, and will be shown once they have a case."
            )


def _signed_images(project: Project) -> dict[CaseKey, Collection[str]]:
    fingerprints = {
        key: each.signings[-1].fingerprint for key, each in project.cases.records().items() if each.signings
    }
    return {key: fingerprint.images for key, fingerprint in fingerprints.items() if fingerprint}


def _values_of(record: Record) -> Mapping[str, object]:
    if record.row.accession:
        return {**record.values, "accession": record.row.accession}
    return record.values


def _recorded(specimen: Specimen) -> dict[str, object]:
    return {detail: value for detail, value in msgspec.structs.asdict(specimen).items() if value}


def _comparable(detail: str, value: object) -> object:
    """Other letter case or spacing is no reason to reopen a signed case. Nor is a name with the family's first."""
    if not isinstance(value, str):
        return value
    if detail == "name":
        return tuple(sorted(re.split(r"[\s,.'\u2019-]+", value.casefold().strip(" ."))))
    return " ".join(value.casefold().split())
