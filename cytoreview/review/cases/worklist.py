"""A project as cases: one for each specimen of each patient, with the most suspicious first."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.cases import CaseKey, CaseRecord, Notes
from cytoreview.project.cell_columns import Ids
from cytoreview.project.details import Details, Patient, Specimen
from cytoreview.project.labels import ABNORMAL
from cytoreview.project.paths import reading_order
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.cases.cautions import Caution, ImageChecks, cautions_of, model_cautions
from cytoreview.review.cases.contents import Counts, count_types, unreadable_shares
from cytoreview.review.cases.probability import CaseProbabilities
from cytoreview.review.cases.second_marks import without_second_marks
from cytoreview.review.cases.second_reading import reading_status
from cytoreview.review.cases.signed import Change, change_since_signing, images_by_case
from cytoreview.review.first_look.priority import case_priority
from cytoreview.review.scores import ScoreTable, suspicion
from cytoreview.review.worksheet import Worksheets
from cytoreview.wording import for_searching, listed

State = Literal["new", "screened", "in review", "signed"]


class Members(NamedTuple):
    """A case before it is worked out."""

    name: str
    images: Sequence[Image]


@dataclass(frozen=True, eq=False)
class Case:
    key: CaseKey
    name: str  # for people to read and type. Only the key stays the same as other cases come and go.
    images: tuple[Image, ...]
    ids: Ids
    record: CaseRecord
    suspicion: float | None
    flagged: int
    confirmed_abnormal: int
    is_scored: bool
    unscored: int
    is_begun: bool
    change: Change | None
    cautions: tuple[Caution, ...]
    epithelial: int = 0  # of its cells, which are those that can be flagged
    counts: Counts = field(default_factory=dict)
    untyped: int = 0
    obscured: float | None = None  # shares of its area
    out_of_focus: float | None = None
    priority: float | None = None  # from the measurements alone, where there is no model
    unfamiliar: int | None = None  # None without a model that can tell
    p_positive: float | None = None  # only a model that learnt from outcomes gives it
    patient: Patient = field(default_factory=Patient)
    specimen: Specimen = field(default_factory=Specimen)
    reading_status: str = ""  # if it waits for another reader, or one has disagreed

    @cached_property
    def place(self) -> tuple[object, ...]:
        """What the worklist is sorted by."""
        return _place_in_worklist(self)

    @cached_property
    def readers(self) -> tuple[str, ...]:
        """Those who have noted, passed on or signed it. The one who did so last comes last."""
        latest_first = [each.reader for each in reversed(self.record.events) if each.action not in ("screen", "draw")]
        return tuple(dict.fromkeys(latest_first))[::-1]

    @cached_property
    def searched_text(self) -> str:
        words = [self.name, self.patient.name, self.specimen.accession, self.state, self.status]
        words += [each.title for each in self.cautions]
        if self.unfamiliar:
            words.append("unfamiliar")
        return for_searching(" ".join(words))

    @property
    def can_be_judged(self) -> bool:
        return not any(each.doubts_the_scores for each in self.cautions)

    @property
    def shown_flagged(self) -> int | None:
        """None in place of a 0 that would read as negative, though the model has not judged the case."""
        if self.flagged or (self.is_scored and self.can_be_judged):
            return self.flagged
        return None

    @property
    def has_changed_since_signing(self) -> bool:
        return self.change is not None or self.record.is_in_conflict

    @cached_property
    def needs_its_signer(self) -> bool:
        """A report has gone out that may no longer hold, and nobody has begun to amend it."""
        return self.has_changed_since_signing and self.record.is_frozen

    @property
    def is_from_archive(self) -> bool:
        """Its result was known without CytoReview, and no reader has taken it up here, so nobody waits for it."""
        has_result = bool(self.specimen.reported or self.specimen.outcome)
        return has_result and not self.readers and not self.record.signings

    @cached_property
    def state(self) -> State:
        if self.record.signed and not self.change:
            return "signed"
        if self.is_begun:
            return "in review"
        if self.is_scored:
            return "screened"
        return "new"

    @property
    def status(self) -> str:
        """Its state, as the worklist words it."""
        if self.record.is_in_conflict:
            return "Signatures conflict"
        if self.needs_its_signer:
            return "Changed since signing"
        if self.reading_status and not self.record.notes.unscreened:
            return self.reading_status
        if self.state == "signed":
            return "Signed"
        if self.record.signings:
            return "Being amended"
        if self.record.notes.unscreened:
            return "Incomplete"
        if self.record.passed:
            return "Passed on"
        if self.is_from_archive and not self.is_begun:
            return "Archive"
        return self.state.capitalize()


def worklist(
    snapshot: Snapshot,
    table: ScoreTable | None,
    records: Mapping[CaseKey, CaseRecord],
    checks: ImageChecks | None = None,
    worksheets: Worksheets | None = None,
    *,
    patient: str | None = None,
) -> list[Case]:
    """Cases that need their signer come first, then urgent ones. An archive's come after the other open
    ones, and signed ones last. Signed ones stay listed if their images go.

    With `worksheets` and no model, the others are in order of their cells' priority. With a `patient`, only
    that one's cases are listed.
    """
    members = case_members(snapshot, records)
    if patient is not None:
        members = {key: each for key, each in members.items() if key[0] == patient}
    return in_worklist_order(cases_of(members, snapshot, table, records, checks, worksheets))


def case_members(snapshot: Snapshot, records: Mapping[CaseKey, CaseRecord]) -> dict[CaseKey, Members]:
    images = images_by_case(snapshot)
    for key in records.keys() - images.keys():
        patient, _ = key
        if records[key].signings or (patient and records[key].notes.unscreened):
            images[key] = []
    return {key: Members(name, images[key]) for key, name in _names(images).items()}


def cases_of(
    members: Mapping[CaseKey, Members],
    snapshot: Snapshot,
    table: ScoreTable | None,
    records: Mapping[CaseKey, CaseRecord],
    checks: ImageChecks | None,
    worksheets: Worksheets | None,
) -> list[Case]:
    cases = [
        _case(snapshot, table, checks, key, name, images, records.get(key, CaseRecord()))
        for key, (name, images) in members.items()
    ]
    if cases and worksheets and table is None and snapshot.settings.scheme.is_paris:
        return _with_priorities(snapshot, worksheets, cases)
    return _with_probabilities(CaseProbabilities(snapshot, table, worksheets), cases)


def in_worklist_order(cases: Sequence[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: case.place)


def _with_probabilities(probabilities: CaseProbabilities, cases: list[Case]) -> list[Case]:
    if not probabilities.are_given:
        return cases
    return [replace(case, p_positive=probabilities.of(case.images)) for case in cases]


def _with_priorities(snapshot: Snapshot, worksheets: Worksheets, cases: Sequence[Case]) -> list[Case]:
    by_cell = np.full(len(snapshot.columns), np.nan)
    ids = np.sort(np.concatenate([NO_IDS, *(case.ids for case in cases)]))
    by_cell[ids] = worksheets.priorities(ids)
    return [replace(case, priority=case_priority(by_cell[case.ids])) for case in cases]


def _case(
    snapshot: Snapshot,
    table: ScoreTable | None,
    checks: ImageChecks | None,
    key: CaseKey,
    name: str,
    images: Sequence[Image],
    record: CaseRecord,
) -> Case:
    ids = np.concatenate([NO_IDS, *(snapshot.cells_of(each.id).ids for each in images)])
    # A model that has never seen a neutrophil may give it any score.
    epithelial = ids[snapshot.are_epithelial(ids) | snapshot.are_of_class(ids, ABNORMAL)]
    scores = table.concern(epithelial) if table else np.full(len(epithelial), np.nan)
    unscored = int(np.isnan(scores).sum())
    is_scored = unscored < len(epithelial)
    is_abnormal = snapshot.are_of_class(epithelial, ABNORMAL)
    if is_abnormal.any():
        is_abnormal &= snapshot.are_decided(epithelial)
    counts, untyped = count_types(snapshot, images, ids)
    obscured, out_of_focus = unreadable_shares(images)
    can_flag = table is not None and table.scores.classes.positive is not None
    has_notes = any(each.action != "screen" for each in record.events)
    flagged = 0
    unfamiliar = 0
    cautions = cautions_of(snapshot, images, record.notes, checks, unscored if can_flag else 0)
    if table:
        flagged = int(table.are_flagged(epithelial).sum())
        unfamiliar = int(table.are_unfamiliar(epithelial).sum())
    if table and is_scored:
        cautions += model_cautions(snapshot, table.scores.card, images, unfamiliar, len(epithelial) - unscored)
    expected_positives = None
    if is_scored or is_abnormal.any():
        expected_positives = suspicion(np.where(is_abnormal, 1, scores))  # a confirmed cell counts as certain
    return Case(
        key=key,
        name=name,
        images=tuple(images),
        ids=ids,
        record=record,
        suspicion=expected_positives,
        flagged=flagged,
        confirmed_abnormal=len(without_second_marks(snapshot, epithelial[is_abnormal])),
        is_scored=is_scored,
        unscored=unscored,
        is_begun=has_notes or any(snapshot.labelled_on(each.id) for each in images),
        change=change_since_signing(snapshot, images, record),
        cautions=cautions,
        epithelial=len(epithelial),
        counts=counts,
        untyped=untyped,
        obscured=obscured,
        out_of_focus=out_of_focus,
        unfamiliar=unfamiliar if table and table.scores.card.knows_familiar_cells else None,
        patient=snapshot.details.patient(key[0]),
        specimen=_specimen_of(snapshot.details, key, images, record.notes),
        reading_status=reading_status(snapshot.signing_policy, record),
    )


def _specimen_of(details: Details, key: CaseKey, images: Sequence[Image], notes: Notes) -> Specimen:
    """What was recorded on an image follows it to a patient who has no details yet, as its notes do."""
    keys = [key, *(("", image.pixel_hash) for image in images)]
    specimen = details.specimen(next((each for each in keys if each in details.specimens), key))
    if not notes.kind and not notes.volume_ml:
        return specimen
    # Before project format 7, the type and the volume were among a case's notes.
    specimen_type = specimen.specimen_type or notes.kind
    volume_ml = specimen.volume_ml or notes.volume_ml
    return msgspec.structs.replace(specimen, specimen_type=specimen_type, volume_ml=volume_ml)


def _place_in_worklist(case: Case) -> tuple[object, ...]:
    return (
        not case.needs_its_signer,
        not (case.state == "signed" and case.record.disputing_rereading),
        case.state == "signed",
        not (case.state == "signed" and case.reading_status),
        case.state == "signed" or not case.specimen.is_urgent,
        case.is_from_archive,
        case.suspicion is None,
        -(1 if case.p_positive is None else case.p_positive),  # a case that lacks it is not known to be negative
        -(case.suspicion or 0),
        -case.confirmed_abnormal,
        -case.flagged,
        case.priority is None,
        -(case.priority or 0),
        reading_order(case.name),
    )


def _names(members: Mapping[CaseKey, Sequence[Image]]) -> dict[CaseKey, str]:
    """Patient 12 with specimen 3, and patient 12/3, must not look the same."""
    specimens = Counter(patient for patient, _ in members)
    names = {}
    for key, images in members.items():
        patient, specimen = key
        if not patient:
            names[key] = images[0].name
        elif specimen and specimens[patient] > 1:
            names[key] = f"{patient}/{specimen}"
        else:
            names[key] = patient
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else _spelt_out(key, name) for key, name in names.items()}


def _spelt_out(key: CaseKey, name: str) -> str:
    patient, specimen = key
    if not patient:
        return f"{name} (no patient)"
    if specimen:
        return f"{patient} (specimen {specimen})"
    return f"{patient} (no specimen id)"


def case_with_key(cases: Sequence[Case], key: CaseKey) -> Case:
    for case in cases:
        if case.key == key:
            return case
    raise UserError("This case has no images any more. Someone may have given them to another patient.")


def find_case(cases: Sequence[Case], name: str, specimen: str | None = None) -> Case:
    """By what someone typed. With a `specimen`, `name` is the patient's id and nothing else."""
    if specimen is not None:
        fitting = [case for case in cases if tuple(map(_plain, case.key)) == (_plain(name), _plain(specimen))]
    else:
        fitting = [case for case in cases if name == case.name]
        if name and not fitting:
            fitting = [case for case in cases if _plain(name) in _spellings(case)]
    if len(fitting) != 1:
        names = listed([case.name for case in fitting or cases], 6)
        typed = f'"{name}"' if specimen is None else f'"{name}" with specimen "{specimen}"'
        how_many = "several cases" if fitting else "no case"
        raise UserError(f"{typed} names {how_many}. Choose one of: {names or 'none yet'}.")
    return fitting[0]


def _spellings(case: Case) -> set[str]:
    return {_plain(each) for each in (case.name, "/".join(case.key), *case.key, case.specimen.accession)}


def _plain(name: str) -> str:
    """An id from a Mac's folder name has its accents split off."""
    return unicodedata.normalize("NFC", name)
