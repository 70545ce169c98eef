"""What is known of patients and specimens besides their cells. Any of it can name a person."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import msgspec

CaseKey = tuple[str, str]  # the patient and the specimen. An image with no patient has "" and its pixel hash.
SpecimenType = Literal[
    "", "voided", "catheterised", "washing", "upper-left", "upper-right", "conduit", "instrumented"
]  # the last where it is not known how
Outcome = Literal["", "positive", "negative"]
OutcomeSource = Literal["", "histology", "cystoscopy"]

DETAIL_TITLES = {
    "name": "name",
    "birth_date": "date of birth",
    "accession": "accession number",
    "collected": "date of collection",
    "specimen_type": "specimen type",
    "volume_ml": "volume",
    "preparation": "preparation",
    "history": "clinical history",
    "is_urgent": "urgency",
    "outcome": "follow-up",
    "outcome_source": "kind of follow-up",
    "outcome_date": "date of the follow-up",
    "reported": "reported category",
}

# What a report tells the clinician, and a signature therefore covers.
_PRINTED = ("accession", "collected", "specimen_type", "volume_ml", "preparation", "history")


# These two are stored as JSON, so a new field needs a default. An empty text is not recorded.
class Patient(msgspec.Struct, frozen=True):
    name: str = ""
    birth_date: date | None = None


class Specimen(msgspec.Struct, frozen=True):
    accession: str = ""
    collected: date | None = None
    specimen_type: SpecimenType = ""
    volume_ml: float | None = None
    preparation: str = ""
    history: str = ""
    is_urgent: bool = False
    outcome: Outcome = ""  # by follow-up
    outcome_source: OutcomeSource = ""
    outcome_date: date | None = None
    reported: str = ""  # the Paris category that was reported without CytoReview, as `Notes.category` spells it


_NO_PATIENT = Patient()
_NO_SPECIMEN = Specimen()


@dataclass(frozen=True)
class Details:
    """A specimen needs no image to be here: an earlier one may be known only by its report."""

    patients: Mapping[str, Patient] = field(default_factory=dict)
    specimens: Mapping[CaseKey, Specimen] = field(default_factory=dict)

    def patient(self, patient_id: str) -> Patient:
        return self.patients.get(patient_id, _NO_PATIENT)

    def specimen(self, key: CaseKey) -> Specimen:
        return self.specimens.get(key, _NO_SPECIMEN)

    def printed(self, key: CaseKey) -> dict[str, str]:
        """Whatever of a case's record is on its report, by the field's name."""
        patient_id, _ = key
        values = msgspec.structs.asdict(self.patient(patient_id))
        values |= {name: getattr(self.specimen(key), name) for name in _PRINTED}
        return {name: str(value) for name, value in values.items() if value}

    def keys_that_differ(self, other: "Details", among: Iterable[CaseKey]) -> set[CaseKey]:
        if other is self:
            return set()
        return {key for key in among if self._of_case(key) != other._of_case(key)}

    def _of_case(self, key: CaseKey) -> tuple[Patient, Specimen]:
        patient_id, _ = key
        return self.patient(patient_id), self.specimen(key)

    def cases_with_accession(self, accession: str) -> list[CaseKey]:
        wanted = plain_accession(accession)
        return [key for key, each in self.specimens.items() if wanted and plain_accession(each.accession) == wanted]


def plain_accession(accession: str) -> str:
    """A barcode reader may type it in another letter case, or with spaces around it."""
    return accession.strip().casefold()
