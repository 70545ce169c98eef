"""Decides which case each row of a patients table is about.

A specimen id says so outright. Without one, an image stays in the case that it has, and that case gains the accession.
Otherwise the accession finds its case, or names a new one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from cytoreview.errors import UserError
from cytoreview.project.details import CaseKey, plain_accession
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import describe_key, key_of
from cytoreview.workflows.importing.records.known_cases import KnownCases
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.tables.patients import is_same_id


@dataclass(frozen=True)
class Entry:
    record: Record
    image: Image | None  # as it was before this table

    @property
    def accession(self) -> str:
        return plain_accession(self.record.row.accession)

    @property
    def present_case(self) -> CaseKey | None:
        """Its image's, if that is already this patient's."""
        if self.image and self.image.patient and is_same_id(self.image.patient, self.record.row.patient):
            return key_of(self.image)
        return None


def with_patients(entries: Sequence[Entry], cases: KnownCases) -> list[Entry]:
    """A row that names no patient is of its image's, or else of the one who has its accession."""
    named = {each.accession: each.record.row.patient for each in entries if each.accession and each.record.row.patient}
    of_images = {each.id: each.patient for each in (entry.image for entry in entries) if each}
    of_images |= {
        each.image.id: each.record.row.patient for each in reversed(entries) if each.image and each.record.row.patient
    }
    completed = []
    for entry in entries:
        row = entry.record.row
        patient = row.patient or (entry.image and of_images[entry.image.id]) or named.get(entry.accession, "")
        if not patient and entry.accession:
            owners = {owner for owner, _ in cases.with_accession(entry.accession)}
            patient = owners.pop() if len(owners) == 1 else ""
        row = replace(row, patient=cases.patient(patient))
        completed.append(Entry(replace(entry.record, row=row), entry.image))
    return completed


class Placer:
    def __init__(self, cases: KnownCases, signed_images: Mapping[CaseKey, Collection[str]]) -> None:
        """`signed_images` are the pixel hashes that each case's last signature covers."""
        self._cases = cases
        self._signed_images = signed_images
        self._givers: dict[CaseKey, Record] = {}  # the first row to give each case an accession
        self._given: dict[int, str] = {}  # the accession of each image
        self._named: dict[int, CaseKey] = {}  # the case of each image whose row has a specimen id
        # Specimens that are left with no images, each with the case that has turned out to be the same.
        self.absorbed: dict[CaseKey, CaseKey] = {}

    def place(self, entries: Sequence[Entry]) -> dict[int, CaseKey]:
        """The case of each row that has an accession, by its number. Every row must name its patient."""
        entries = [each for each in entries if each.accession]
        self._given = {each.image.id: each.accession for each in entries if each.image}
        with_ids = [each for each in entries if each.record.row.specimen]
        self._named = {each.image.id: self._case_of_id(each) for each in with_ids if each.image}
        keys = {}
        for entry in with_ids:
            keys[entry.record.row.number] = self._give(self._case_of_id(entry), entry)
        others = [each for each in entries if not each.record.row.specimen]
        for key, members in _by_present_case(others).items():
            for entry in self._staying(key, members):
                keys[entry.record.row.number] = self._give(key, entry)
        for entry in others:
            if entry.record.row.number not in keys:
                keys[entry.record.row.number] = self._give(self._case_of_accession(entry), entry)
        return keys

    def case_without_accession(self, record: Record, *, is_earlier: bool) -> CaseKey | None:
        """For a row that has no image either. One that `is_earlier` must not fall to the patient's only case."""
        patient = record.row.patient
        if record.row.specimen:
            return self._cases.meant_by(patient, record.row.specimen)
        keys = self._cases.of_patient(patient)
        collected = record.values.get("collected")
        if isinstance(collected, date):
            named_by_day = self._cases.key(patient, collected.isoformat())
            keys = [key for key in keys if self._cases.details.specimen(key).collected == collected]
            if not keys or named_by_day in keys:
                return named_by_day
        elif is_earlier:
            return None
        return keys[0] if len(keys) == 1 else None

    def _case_of_id(self, entry: Entry) -> CaseKey:
        return self._cases.key(entry.record.row.patient, entry.record.row.specimen)

    def _is_signed(self, entry: Entry) -> bool:
        key = entry.present_case
        return bool(key and entry.image and entry.image.pixel_hash in self._signed_images.get(key, ()))

    def _staying(self, key: CaseKey, members: Sequence[Entry]) -> list[Entry]:
        """Of the rows of one case's images. Where they give several accessions, the case can keep only one."""
        own = plain_accession(self._cases.details.specimen(key).accession)
        signed_first = sorted(members, key=lambda each: not self._is_signed(each))
        candidate = signed_first[0]
        if key in self._givers:
            kept = plain_accession(self._givers[key].row.accession)
        elif own and not self._is_corrected(key, candidate.accession):
            kept = own
        else:
            free = (each.accession for each in signed_first if not self._is_anothers(key, each))
            kept = next(free, "")
        for entry in members:
            if entry.accession != kept and self._is_signed(entry):
                raise _would_leave(key, entry, [each for each in signed_first if each.accession == kept])
        return [each for each in members if each.accession == kept]

    def _is_corrected(self, key: CaseKey, accession: str) -> bool:
        """Whether the table gives that accession to every image of the case."""
        return all(self._given.get(image.id) == accession for image in self._cases.images(key))

    def _is_anothers(self, key: CaseKey, entry: Entry) -> bool:
        holders = self._cases.with_accession(entry.accession, key[0])
        return key not in holders and any(self._cases.images(each) or each in self._givers for each in holders)

    def _case_of_accession(self, entry: Entry) -> CaseKey:
        row = entry.record.row
        holders = self._cases.with_accession(entry.accession, row.patient)
        if len(holders) > 1:
            raise UserError(
                f'{entry.record.place}: several specimens of the patient "{row.patient}" have this accession number. '
                'Nothing was imported. Say which it is, in a column "specimen".'
            )
        return holders[0] if holders else self._cases.key(row.patient, row.accession)

    def _give(self, key: CaseKey, entry: Entry) -> CaseKey:
        record = entry.record
        first = self._givers.setdefault(key, record)
        if plain_accession(first.row.accession) != entry.accession:
            raise UserError(
                f"{first.place} and {record.place_beside(first)} give one specimen of the patient "
                f'"{key[0]}" two accession numbers. Nothing was imported. Correct one of them, or give each its own '
                'id in the column "specimen".'
            )
        if first is not record:
            return key
        own = self._cases.details.specimen(key).accession
        if own and plain_accession(own) != entry.accession:
            if not self._cases.images(key) or not self._is_corrected(key, entry.accession):
                raise UserError(
                    f"{record.place} gives {describe_key(key)} another accession number than the project has. Nothing "
                    'was imported. If it is a new specimen, give it its own id in the column "specimen". Otherwise '
                    "correct the row, or the number under Case, Details."
                )
            self._cases.forget_accession(key, own)
        self._absorb_namesake(key, entry.accession)
        self._cases.add(key, record.row.accession)
        return key

    def _absorb_namesake(self, key: CaseKey, accession: str) -> None:
        """A case may be given a new id. And a follow-up may come first, and is then kept under its accession."""
        for other in self._cases.with_accession(accession, key[0]):
            if images := self._cases.images(other):
                is_the_same = all(self._named.get(image.id) == key for image in images)
            else:
                is_the_same = plain_accession(other[1]) == accession
            if is_the_same and other != key and other not in self._givers:
                self.absorbed[other] = key
                self._cases.forget_accession(other, accession)


def _by_present_case(entries: Sequence[Entry]) -> dict[CaseKey, list[Entry]]:
    members = defaultdict(list)
    for entry in entries:
        if key := entry.present_case:
            members[key].append(entry)
    return members


def _would_leave(key: CaseKey, entry: Entry, staying: Sequence[Entry]) -> UserError:
    record = entry.record
    if staying:
        cause = f"another accession number than {staying[0].record.place_beside(record)} gives that case"
    else:
        cause = "an accession number that the project does not have for that case, or has for another"
    return UserError(
        f"{record.place} gives an image of the signed case {describe_key(key)} {cause}. Nothing was imported. Correct "
        'the row. If the image is of another specimen, give that its id in the column "specimen".'
    )
