"""Works out in the background all that the case view shows."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from cytoreview.gui.features.cases.history_strip import WORST_CELLS, PatientHistory
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.cell_columns import Ids
from cytoreview.project.labels import ABNORMAL
from cytoreview.review.cases.cautions import ImageChecks
from cytoreview.review.cases.contents import describe_unmeasured
from cytoreview.review.cases.history import history_of
from cytoreview.review.cases.kept_worklist import KeptWorklist
from cytoreview.review.cases.suggestion import CaseFindings, findings_of, worst_first
from cytoreview.review.cases.worklist import Case
from cytoreview.review.patients import describe_ids_like
from cytoreview.review.project_view import ProjectView


class Ranked(NamedTuple):
    cases: list[Case]
    is_same_list: bool  # the same cases as last time, in the same order
    case: Case
    findings: CaseFindings
    groups: Ids  # of each of the findings' ranked cells
    history: PatientHistory
    warnings: list[str]  # those that take a pass over many cells or cases
    waiting: int  # signed cases that are not worked out yet


class Ranker:
    def __init__(self) -> None:
        self._worklist = KeptWorklist()
        self._edited_images: list[int] = []  # the GUI thread adds to it, and the background takes from it
        self._looked_for: tuple[str, int] | None = None  # a patient's id, among so many cases
        self._similar_ids: list[str] = []

    def note_edits(self, image_ids: Collection[int]) -> None:
        self._edited_images.extend(image_ids)

    def rank(
        self,
        view: ProjectView,
        records: Mapping[CaseKey, CaseRecord],
        checks: ImageChecks | None,
        wanted: CaseKey | None,
        shown: list[Case] | None,
    ) -> Ranked | None:
        """The worklist, and the wanted case or else the first. The cases keep the order of those `shown`, if given."""
        edited = {self._edited_images.pop() for _ in range(len(self._edited_images))}
        cases = self._worklist.update(view, records, checks, edited, keep_order=shown is not None)
        if not cases and self._worklist.waiting:  # all are signed
            wanted = wanted or next(key for key, record in records.items() if record.signed)
        if wanted or cases:
            patient, _ = wanted or cases[0].key
            cases = self._worklist.with_patient(patient)
        if not cases:
            return None
        is_same_list = shown is not None and [case.key for case in shown] == [case.key for case in cases]
        case = next((each for each in cases if each.key == wanted), cases[0])
        findings = findings_of(view.snapshot, view.score_table, view.rules, case, case.record.notes, view.worksheets)
        groups = view.worksheets.cluster_ids(findings.ranked)
        warnings = describe_unmeasured(view.snapshot, case.images) + self._describe_similar_ids(case, cases)
        return Ranked(
            cases, is_same_list, case, findings, groups, _history(view, case, cases), warnings, self._worklist.waiting
        )

    def _describe_similar_ids(self, case: Case, cases: list[Case]) -> list[str]:
        patient, _ = case.key
        if self._looked_for != (patient, len(cases)):
            self._looked_for = (patient, len(cases))
            self._similar_ids = describe_ids_like(patient, {each.key[0] for each in cases})
        return self._similar_ids


def _history(view: ProjectView, case: Case, cases: list[Case]) -> PatientHistory:
    history = history_of(case, cases, view.snapshot.details)
    visits = history.visits if len(history.visits) > 1 else []
    return PatientHistory(history, {visit.key: _worst_cells(view, visit.case) for visit in visits if visit.case})


def _worst_cells(view: ProjectView, case: Case) -> Ids:
    """Those confirmed abnormal, then the unreviewed, and last those that a reader has found harmless."""
    snapshot = view.snapshot
    ids = snapshot.present(case.ids)
    ids = worst_first(view.worksheets, view.score_table, ids[snapshot.are_usually_shown(ids)])
    is_decided = snapshot.are_decided(ids)
    is_abnormal = is_decided & snapshot.are_of_class(ids, ABNORMAL)
    return ids[np.lexsort([is_decided, ~is_abnormal])][:WORST_CELLS]
