"""Keeps a worklist up to date by working out again only the cases that have changed."""

from collections.abc import Collection, Mapping

from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.details import Details
from cytoreview.review.cases.cautions import ImageChecks
from cytoreview.review.cases.signed import key_of
from cytoreview.review.cases.worklist import Case, in_worklist_order, worked_out_again, worklist
from cytoreview.review.project_view import ProjectView


class KeptWorklist:
    """Use it from one thread."""

    def __init__(self) -> None:
        self._cases: dict[CaseKey, Case] = {}
        self._view: ProjectView | None = None
        self._records: Mapping[CaseKey, CaseRecord] = {}
        self._details = Details()
        self._checks: ImageChecks | None = None

    def update(
        self,
        view: ProjectView,
        records: Mapping[CaseKey, CaseRecord],
        checks: ImageChecks | None,
        edited_images: Collection[int],
        *,
        keep_order: bool,
    ) -> list[Case]:
        """`edited_images` are those whose cells have changed since the last call."""
        snapshot = view.snapshot
        is_same_project = self._view and self._view.snapshot is snapshot and self._view.score_table is view.score_table
        changed = self._changed(view, records, checks, edited_images) if is_same_project else set()
        if is_same_project and changed <= self._cases.keys():
            outdated = [self._cases[key] for key in changed]
            fresh = worked_out_again(outdated, snapshot, view.score_table, records, checks, view.worksheets)
            self._cases |= {case.key: case for case in fresh}
            cases = list(self._cases.values())
            if not keep_order:
                cases = in_worklist_order(cases)
        else:
            cases = worklist(snapshot, view.score_table, records, checks, view.worksheets)
            if keep_order:
                places = {key: place for place, key in enumerate(self._cases)}
                cases.sort(key=lambda case: places.get(case.key, len(places)))
        if not (is_same_project and keep_order and len(cases) == len(self._cases)):
            self._cases = {case.key: case for case in cases}
        self._view = view
        self._records = records
        self._details = snapshot.details
        self._checks = checks
        return cases

    def _changed(
        self,
        view: ProjectView,
        records: Mapping[CaseKey, CaseRecord],
        checks: ImageChecks | None,
        edited_images: Collection[int],
    ) -> set[CaseKey]:
        images = view.snapshot.images
        image_ids = set(edited_images)
        if checks and self._checks:
            image_ids |= checks.unlike.keys() ^ self._checks.unlike.keys()
            image_ids |= checks.unreadable ^ self._checks.unreadable
        changed = {key_of(images[each]) for each in image_ids if each in images}
        if records is not self._records:
            earlier = self._records
            changed |= {key for key, record in records.items() if not _is_same(record, earlier.get(key))}
        details = view.snapshot.details
        if details is not self._details:
            changed |= {key for key in self._cases if _details_differ(key, details, self._details)}
        return changed


def _is_same(record: CaseRecord, earlier: CaseRecord | None) -> bool:
    """Events are only ever added."""
    return earlier is not None and len(record.events) == len(earlier.events)


def _details_differ(key: CaseKey, now: Details, earlier: Details) -> bool:
    patient, _ = key
    return now.specimen(key) != earlier.specimen(key) or now.patient(patient) != earlier.patient(patient)
