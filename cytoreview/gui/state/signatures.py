"""Keeps watch on the signed cases, so that the window can speak up wherever one of them is changed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.latest import ignore, latest, withdraw
from cytoreview.gui.tasks.worker import Worker
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.cell_columns import Ids
from cytoreview.project.details import Details
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.signed import Change, changed_cases, key_of, keys_with_other_records


class _Compared(NamedTuple):
    """What `changes` was worked out from."""

    snapshot: Snapshot
    details: Details
    records: Mapping[CaseKey, CaseRecord]


class Signatures(QObject):
    changed = Signal()
    images_arrived = Signal()  # an import or a merge has ended, and `changes` holds what it did
    consent_wanted = Signal(str, object, object)  # the action, the cases' keys, and what to call on a yes

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.worker = Worker("signatures", self)  # going through years of them must hold up no search
        self._compared: _Compared | None = None
        self._edited: set[CaseKey] = set()  # since then
        self._records: dict[CaseKey, CaseRecord] = {}
        self.all_records: dict[CaseKey, CaseRecord] = {}
        self._waiting: list[Callable[[], object]] = []
        self.changes: dict[CaseKey, Change] = {}
        session.project_changed.connect(self.read_again)
        session.cells_changed.connect(self._cells_changed)
        self.read_again()

    @property
    def keys(self) -> Collection[CaseKey]:
        return self._records.keys()

    def intact_among(self, image_ids: Iterable[int]) -> list[CaseKey]:
        """The signed cases of these images that are still as they were signed."""
        images = self._session.snapshot.images
        keys = dict.fromkeys(key_of(images[each]) for each in image_ids)
        return [key for key in keys if key in self._records and key not in self.changes]

    def ask_first(self, action: str, image_ids: Iterable[int], then: Callable[[], object]) -> None:
        """Calls `then` at once, unless the action would change a signed case."""
        if keys := self.intact_among(image_ids):
            self.consent_wanted.emit(action, keys, then)
        else:
            then()

    def ask_first_for_cells(self, action: str, cell_ids: Ids, then: Callable[[], object]) -> None:
        """One cell is in plain view, and its key is not held up. Many may reach into cases that nobody meant."""
        if len(cell_ids) == 1:
            then()
        else:
            self.ask_first(action, self._images_of(cell_ids), then)

    def read_again(self, then: Callable[[], object] | None = None) -> None:
        def read(records: dict[CaseKey, CaseRecord]) -> None:
            self.all_records = records
            self._records = {key: record for key, record in records.items() if record.signed}
            if then:
                self._waiting.append(then)
            self._compare()

        # A store that cannot be read is reported by whatever the reader does next.
        self._session.read(lambda project: project.cases.records(), read, lambda _: None)

    def look_for_new_images(self, then: Callable[[], object] = ignore) -> None:
        """Call it after asking the session to reload."""

        def compared() -> None:
            self.images_arrived.emit()
            then()

        self.read_again(compared)

    def _images_of(self, cell_ids: Ids) -> list[int]:
        return [int(each) for each in np.unique(self._session.snapshot.columns.image[cell_ids])]

    def _cells_changed(self, cell_ids: Collection[int]) -> None:
        if not cell_ids:  # a case's notes were saved, or it was signed
            self.read_again()
            return
        images = self._session.snapshot.images
        edited = {key_of(images[each]) for each in self._session.last_edited_images if each in images}
        if edited & self._records.keys():
            self._edited |= edited
            self._compare()

    def _compare(self) -> None:
        snapshot = self._session.snapshot
        # A blind reader's snapshot holds only their own labels, and a change would tell them of a disagreement.
        records = {} if self._session.is_blind else self._records
        now = _Compared(snapshot, snapshot.details, records)
        before = self._compared
        known = self.changes
        edited = set(self._edited)

        def compare() -> dict[CaseKey, Change]:
            if before is None or before.snapshot is not snapshot:
                return changed_cases(snapshot, records)
            outdated = edited | keys_with_other_records(records, before.records)
            outdated |= now.details.keys_that_differ(before.details, records)
            kept = {key: change for key, change in known.items() if key in records and key not in outdated}
            return kept | changed_cases(snapshot, {key: records[key] for key in outdated & records.keys()})

        def compared(changes: dict[CaseKey, Change]) -> None:
            self.changes = changes
            self._compared = now
            self._edited = set()
            self.changed.emit()
            while self._waiting:
                self._waiting.pop(0)()

        if records:
            latest(self, self.worker, compare, compared)
        else:
            withdraw(self)
            compared({})
