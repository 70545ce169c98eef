"""Which cases a validation counts, what the model said of each, and why the others are left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cytoreview.project.details import CaseKey, Specimen
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.history import Visit
from cytoreview.review.cases.signed import describe_key, images_by_case
from cytoreview.review.cases.worklist import Case
from cytoreview.review.patients import ids_that_look_alike
from cytoreview.review.scores import ScoreTable, suspicion
from cytoreview.review.seen_cases import cases_seen_by
from training.card import ModelCard
from training.detector.cell_types import EPITHELIAL_TYPES
from training.seen import picture_digest
from training.stats.calibration import Integers

Reason = Literal["seen", "copy", "look-alike", "no image", "no score", "no outcome"]
Result = Literal["positive", "negative", "not judged"]

REASONS: Mapping[Reason, str] = {
    "seen": "The model trained or was calibrated on this patient",
    "copy": "An image is a copy of one from such a patient",
    "look-alike": "The patient's id looks like that of such a patient",
    "no image": "The specimen has no image",
    "no score": "The model gave the case no score",
    "no outcome": "No follow-up is recorded",
}
# Besides those that doubt the scores. With any of them, a low score is no negative result.
_INCOMPLETE = ("not screened", "unscored", "no cells", "no urothelial", "obscured")


@dataclass(frozen=True)
class Entry:
    """One case, counted or not."""

    key: CaseKey
    name: str
    patient: str  # or the image, where there is none
    specimen: Specimen
    left_out: Reason | None = None
    score: float | None = None
    doubts: tuple[str, ...] = ()  # why the model cannot judge it
    signed: str = ""  # the category that was signed last
    is_amended: bool = False
    is_worked_on: bool = False  # a person has marked one of its cells, or changed a type

    @property
    def is_positive(self) -> bool:
        return self.specimen.outcome == "positive"

    @property
    def is_unseen(self) -> bool:
        return self.left_out not in ("seen", "copy", "look-alike")

    def is_under(self, cut_off: float) -> bool:
        """A case that the model cannot judge never is."""
        return self.score is not None and not self.doubts and self.score < cut_off

    def result(self, threshold: float) -> Result:
        if self.doubts:
            return "not judged"
        return "negative" if self.is_under(threshold) else "positive"


def patient_numbers(patients: Sequence[str]) -> Integers:
    return np.unique(np.array(patients, str), return_inverse=True)[1]


def patients_seen(card: ModelCard, snapshot: Snapshot, removed: Mapping[str, str | None]) -> set[str]:
    """`removed` gives the patients of images that have left the project, by pixel hash."""
    images = images_by_case(snapshot)
    digests = {*(card.trained_on or ()), *card.calibrated_on}
    seen = {images[key][0].group for key in cases_seen_by(card, snapshot)}
    return seen | {patient for picture, patient in removed.items() if patient and picture_digest(picture) in digests}


def ties_to_training(snapshot: Snapshot, seen: Collection[str], copies: Sequence[Sequence[Image]]) -> dict[str, Reason]:
    """By patient. Each of the `copies` holds the images that show one picture."""
    ties: dict[str, Reason] = {}
    patients = {image.patient for image in snapshot.images.values() if image.patient}
    for alike in ids_that_look_alike(patients | set(seen)):
        if any(name in seen for name in alike):
            ties |= dict.fromkeys(alike, "look-alike")
    for images in copies:
        if any(image.group in seen for image in images):
            ties |= {image.group: "copy" for image in images}
    return ties | dict.fromkeys(seen, "seen")


def entries_of(
    snapshot: Snapshot, table: ScoreTable, cases: Sequence[Case], ties: Mapping[str, Reason], *, by_probability: bool
) -> list[Entry]:
    """Every case, and every specimen that has a follow-up but no image."""
    entries = []
    for case in cases:
        entry = _entry(snapshot, case)
        if entry.patient in ties:
            entries.append(replace(entry, left_out=ties[entry.patient]))
            continue
        score = case.p_positive if by_probability else _suspicion_alone(snapshot, table, case)
        entries.append(replace(entry, score=score, left_out=_why_left_out(case, score)))
    listed = {case.key for case in cases}
    for key, specimen in snapshot.details.specimens.items():
        patient, _ = key
        if patient and specimen.outcome and key not in listed:
            entries.append(Entry(key, describe_key(key), patient, specimen, ties.get(patient, "no image")))
    return entries


def _why_left_out(case: Case, score: float | None) -> Reason | None:
    if not case.specimen.outcome:
        return "no outcome"
    if not case.images:
        return "no image"
    return "no score" if score is None else None


def _entry(snapshot: Snapshot, case: Case) -> Entry:
    patient, _ = case.key
    is_placed = np.isnan(snapshot.columns.found_score[case.ids])
    return Entry(
        key=case.key,
        name=case.name,
        patient=patient or case.images[0].group,
        specimen=case.specimen,
        doubts=tuple(each.title for each in case.cautions if each.doubts_the_scores or each.kind in _INCOMPLETE),
        signed=Visit(case.key, case.specimen, case).category if case.record.signings else "",
        is_amended=len(case.record.signings) > 1,
        is_worked_on=bool(is_placed.any() or snapshot.columns.is_typed_by_person[case.ids].any()),
    )


def _suspicion_alone(snapshot: Snapshot, table: ScoreTable, case: Case) -> float | None:
    """The worklist's counts a confirmed cell as certain, which would credit the model with the reader's work."""
    ids = case.ids[snapshot.are_epithelial(case.ids)]
    if snapshot.settings.scheme.is_paris:  # nor may a label bring back what the detector took for debris
        is_placed = np.isnan(snapshot.columns.found_score[ids])
        ids = ids[is_placed | snapshot.columns.are_of_type(ids, None, *EPITHELIAL_TYPES)]
    if not table.are_scored(ids).any():
        return None
    return suspicion(table.concern(ids))
