"""Keeps a worklist up to date by working out again only the cases that have changed.

A lab's signed cases soon outnumber its open ones a hundred to one. They are worked out after those, a few at a time.
"""

from collections.abc import Collection, Mapping
from itertools import islice

from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.details import Details
from cytoreview.review.cases.cautions import ImageChecks
from cytoreview.review.cases.signed import key_of, keys_with_other_records
from cytoreview.review.cases.worklist import Case, Members, case_members, cases_of, in_worklist_order
from cytoreview.review.project_view import ProjectView

_SIGNED_AT_ONCE = 1500  # which takes about half a second


class KeptWorklist:
    """Use it from one thread."""

    def __init__(self) -> None:
        self._members: dict[CaseKey, Members] = {}
        self._listed: dict[CaseKey, Case] = {}  # in their order
        self._waiting: dict[CaseKey, None] = {}  # signed cases, as a set that keeps its order
        self._held_back: dict[CaseKey, Case] = {}  # of those, the ones that are done. They are listed all together.
        self._view: ProjectView | None = None
        self._records: Mapping[CaseKey, CaseRecord] = {}
        self._checks: ImageChecks | None = None
        self._details = Details()

    @property
    def waiting(self) -> int:
        """How many signed cases are not worked out yet. Each update does some more."""
        return len(self._waiting)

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
        is_same_project = (
            self._view and self._view.snapshot is view.snapshot and self._view.score_table is view.score_table
        )
        changed = self._changed(view, records, checks, edited_images) if is_same_project else set()
        self._view = view
        self._records = records
        self._checks = checks
        self._details = view.snapshot.details
        if not is_same_project or changed - self._members.keys():
            changed = self._start_again(view)
        self._list(self._work_out(list(changed)))
        self._held_back |= {case.key: case for case in self._work_out(list(islice(self._waiting, _SIGNED_AT_ONCE)))}
        if not self._waiting:
            self._list(list(self._held_back.values()))
        if not keep_order:
            self._listed = {case.key: case for case in in_worklist_order(list(self._listed.values()))}
        return list(self._listed.values())

    def with_patient(self, patient: str) -> list[Case]:
        """The list, which then has all of that patient's cases up to date."""
        keys = [key for key in (*self._waiting, *self._held_back) if key[0] == patient]
        self._list(self._work_out(keys))
        return list(self._listed.values())

    def _start_again(self, view: ProjectView) -> set[CaseKey]:
        """Returns the open cases. Signed ones that were listed stay as they were until their turn."""
        self._members = case_members(view.snapshot, self._records)
        self._listed = {key: case for key, case in self._listed.items() if key in self._members}
        self._held_back = {}
        self._waiting = {key: None for key in self._members if key in self._records and self._records[key].signed}
        return self._members.keys() - self._waiting.keys()

    def _work_out(self, keys: list[CaseKey]) -> list[Case]:
        view = self._view
        assert view is not None
        for key in keys:
            self._waiting.pop(key, None)
        members = {key: self._members[key] for key in keys}
        return cases_of(members, view.snapshot, view.score_table, self._records, self._checks, view.worksheets)

    def _list(self, cases: list[Case]) -> None:
        """One that is listed keeps its place, and new ones come last."""
        for case in in_worklist_order(cases):
            self._held_back.pop(case.key, None)
            self._listed[case.key] = case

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
        changed |= keys_with_other_records(records, self._records)
        return changed | view.snapshot.details.keys_that_differ(self._details, self._members)
