"""Finds a project's cases by what a table may call them."""

from collections import defaultdict
from collections.abc import Iterable

from cytoreview.project.details import CaseKey, Details, Specimen, plain_accession
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import key_of
from cytoreview.workflows.importing.tables.patients import plain_id


class KnownCases:
    """Those that have images, and those that are known only by their details."""

    def __init__(self, images: Iterable[Image], details: Details) -> None:
        self.details = details
        self._images: dict[CaseKey, list[Image]] = defaultdict(list)
        self._patients = {plain_id(patient): patient for patient in details.patients}
        self._keys: dict[str, dict[str, CaseKey]] = defaultdict(dict)
        self._by_accession: dict[str, dict[CaseKey, None]] = defaultdict(dict)
        self._by_specimen_id: dict[str, dict[CaseKey, None]] = defaultdict(dict)
        for image in images:
            if image.patient:
                self._images[key_of(image)].append(image)
        recorded = [key for key, specimen in details.specimens.items() if key[0] and specimen != Specimen()]
        for key in [*self._images, *recorded]:
            self.add(key, details.specimen(key).accession)

    def add(self, key: CaseKey, accession: str) -> None:
        patient, specimen = key
        self._patients.setdefault(plain_id(patient), patient)
        self._keys[plain_id(patient)].setdefault(plain_id(specimen), key)
        if accession:
            self._by_accession[plain_accession(accession)][key] = None
        elif specimen:
            self._by_specimen_id[plain_accession(specimen)][key] = None

    def forget_accession(self, key: CaseKey, accession: str) -> None:
        self._by_accession[plain_accession(accession)].pop(key, None)

    def patient(self, patient: str) -> str:
        """As the project spells the id."""
        return self._patients.setdefault(plain_id(patient), patient)

    def key(self, patient: str, specimen: str) -> CaseKey:
        return self._keys[plain_id(patient)].get(plain_id(specimen), (self.patient(patient), specimen))

    def of_patient(self, patient: str) -> list[CaseKey]:
        return list(self._keys[plain_id(patient)].values())

    def images(self, key: CaseKey) -> list[Image]:
        return self._images.get(key, [])

    def with_accession(self, accession: str, patient: str = "") -> list[CaseKey]:
        """A case with no accession answers to its specimen id, which is all that screening leaves of one."""
        for index in (self._by_accession, self._by_specimen_id):
            keys = index.get(plain_accession(accession), {})
            if fitting := [key for key in keys if not patient or plain_id(key[0]) == plain_id(patient)]:
                return fitting
        return []

    def meant_by(self, patient: str, specimen: str) -> CaseKey:
        """For a specimen id that may be the accession of a case with another id."""
        key = self.key(patient, specimen)
        if not patient or key in self.of_patient(patient):
            return key
        holders = [each for each in self._by_accession.get(plain_accession(specimen), {}) if each[0] == key[0]]
        return holders[0] if len(holders) == 1 else key
