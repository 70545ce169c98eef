"""A project as cases: one for each specimen of each patient, with the most suspicious first."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.cell_columns import Ids
from cytoreview.project.labels import ABNORMAL
from cytoreview.project.paths import reading_order
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.wording import listed
from cytoreview.workflows.scores import ScoreTable, suspicion
from training.cascade.card import FLAGGED_FROM

State = Literal["new", "screened", "in review", "signed"]


@dataclass(frozen=True, eq=False)
class Case:
    key: CaseKey
    name: str
    images: tuple[Image, ...]
    ids: Ids
    record: CaseRecord
    state: State
    suspicion: float | None
    flagged: int
    confirmed_abnormal: int
    is_scored: bool = False
    unscored: int = 0


def key_of(image: Image) -> CaseKey:
    return (image.patient, image.specimen or "") if image.patient else ("", image.pixel_hash)


def worklist(snapshot: Snapshot, table: ScoreTable | None, records: Mapping[CaseKey, CaseRecord]) -> list[Case]:
    """Signed cases come last, and stay listed even if their images have gone. A confirmed cell counts as certain."""
    kept = (key for key, each in records.items() if each.signings or (key[0] and each.notes.unscreened))
    members: dict[CaseKey, list[Image]] = defaultdict(list, {key: [] for key in kept})
    for image in snapshot.images.values():
        members[key_of(image)].append(image)
    specimens, columns, cases = Counter(patient for patient, _ in members), snapshot.columns, []
    for key, images in members.items():
        ids, record = (
            np.concatenate([NO_IDS, *(snapshot.cells_of(each.id).ids for each in images)]),
            records.get(key, CaseRecord()),
        )
        scores = table.positive(ids) if table else np.full(len(ids), np.nan)
        confirmed = columns.are_confirmed(ids) & snapshot.are_of_class(ids, ABNORMAL)
        is_scored = not np.isnan(scores).all()
        is_noted = any(each.action != "screen" for each in record.events)
        is_begun = is_noted or any(snapshot.labelled_on(each.id) for each in images)
        state: State = "signed" if record.signed else "in review" if is_begun else "screened" if is_scored else "new"
        name = images[0].name if not key[0] else "/".join(key) if specimens[key[0]] > 1 and key[1] else key[0]
        score = suspicion(np.where(confirmed, 1, scores)) if is_scored or confirmed.any() else None
        cases.append(
            Case(
                key,
                name,
                tuple(images),
                ids,
                record,
                state,
                score,
                int((scores >= FLAGGED_FROM).sum()),
                int(confirmed.sum()),
                is_scored,
                int(np.isnan(scores).sum()),
            )
        )
    cases.sort(key=lambda case: (-case.confirmed_abnormal, -case.flagged, reading_order(case.name)))
    return sorted(cases, key=lambda case: (case.state == "signed", case.suspicion is None, -(case.suspicion or 0)))


def describe_unscreened(record: CaseRecord) -> list[str]:
    """One sentence, or none."""
    names = record.notes.unscreened
    return [f"Not screened, or only in part: {listed(names, 3)}. That is no negative result."] if names else []


def find_case(cases: list[Case], name: str) -> Case:
    plain = partial(unicodedata.normalize, "NFC")  # an id from a Mac's folder name has its accents split off
    fitting = [case for case in cases if name == case.name] or [
        case for case in cases if name and plain(name) in map(plain, (case.name, "/".join(case.key), *case.key))
    ]
    if len(fitting) != 1:
        names = listed([case.name for case in fitting or cases], 6)
        raise UserError(
            f'"{name}" names {"several cases" if fitting else "no case"}. Choose one of: {names or "none yet"}.'
        )
    return fitting[0]


def labels_digest(snapshot: Snapshot, case: Case) -> str:
    """It tells whether the labels are still those that were signed, in any copy of the project."""
    ids, columns = case.ids[snapshot.columns.label[case.ids] > 0], snapshot.columns
    ids = ids[np.lexsort([columns.y[ids], columns.x[ids]])]
    return hashlib.sha256(columns.x[ids].tobytes() + columns.label[ids].tobytes()).hexdigest()[:16]
