"""Which image and plane are open and which cells are selected, shared by all views."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QTimer, Signal

from cytoreview.gui.state.order import Order
from cytoreview.gui.state.session import Session
from cytoreview.project.cell_columns import Ids
from cytoreview.project.details import CaseKey
from cytoreview.project.labels import FEATURES
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import NO_IDS

_SEARCHED_AT_ONCE = 4_000
_HELD_MS = 25


class Selection(QObject):
    changed = Signal()
    outdated = Signal()  # it has changed, or some cells have. A label and the step after it give one, and not two.
    plane_changed = Signal()  # by focusing. Selecting a cell goes to its plane too.
    types_shown_changed = Signal()
    unknown_barcode_scanned = Signal(str)  # so the slide on the stage is of no case that the project has
    case_wanted = Signal(object)  # the key of a case that the case view should open

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._image_id: int | None = None
        self.ids = NO_IDS
        self.is_arbitrary = False  # it is only the first cell of the image, and nobody's choice
        self.plane = 0
        self.open_case: CaseKey | None = None  # in the case view, which a change of theme builds anew
        # That of a grid of cells while it is in view, so that "next" follows its filter and sorting.
        self.custom_order: Callable[[], Order] | None = None
        self._stands_for: Callable[[Ids], Ids] | None = None
        self.shows_all_types = False
        self._followed: QObject | None = None
        self._image_order = Order(NO_IDS)
        self._held = QTimer(self, singleShot=True, interval=_HELD_MS)
        self._held.timeout.connect(self.changed)
        session.project_changed.connect(self._drop_what_is_gone)
        session.cells_changed.connect(self._drop_what_is_gone)
        session.cells_changed.connect(self._outdate_unless_held)
        self.changed.connect(self.outdated)
        self._drop_what_is_gone()

    @property
    def image(self) -> Image | None:
        return self._session.snapshot.images.get(self._image_id or 0)

    @property
    def cell(self) -> Cell | None:
        """The one selected last."""
        return self._session.snapshot.cells.get(int(self.ids[-1])) if len(self.ids) else None

    @property
    def cells_to_edit(self) -> Ids:
        """The selected cells, with all the nuclei of any group that one of them stands for."""
        return self._session.snapshot.present(self._stands_for(self.ids)) if self._stands_for else self.ids

    def are_shown(self, ids: Ids) -> NDArray[np.bool_]:
        """Going by their type. On any thread."""
        if self.shows_all_types:
            return np.ones(len(ids), bool)
        return self._session.snapshot.are_usually_shown(ids)

    def show_all_types(self, shown: bool) -> None:
        self.shows_all_types = shown
        self.types_shown_changed.emit()

    @property
    def labels(self) -> set[str | None]:
        columns = self._session.snapshot.columns
        return {columns.labels[code] for code in np.flatnonzero(np.bincount(columns.label[self.ids]))}

    def all_have(self, feature: str) -> bool:
        ticks = self._session.snapshot.columns.features[self.ids] >> FEATURES.index(feature) & 1
        return bool(len(ticks) and ticks.all())

    def select(self, cell_ids: Iterable[int] | Ids) -> None:
        """Only a grid can show several selected cells, so elsewhere a key never reaches more than one."""
        present = self._session.snapshot.present(cell_ids)
        self.is_arbitrary = False
        self.ids = present if self.custom_order else present[-1:]
        if cell := self.cell:
            self._image_id = cell.image_id
            self.plane = cell.plane
        if not self._held.isActive():
            self.changed.emit()

    def follow(self, view: QObject, order: Callable[[], Order], stands_for: Callable[[Ids], Ids] | None = None) -> None:
        self._stands_for = stands_for
        self._followed = view
        self.custom_order = order

    def unfollow(self, view: QObject) -> None:
        if view is self._followed:
            self._followed = None
            self.custom_order = None
            self._stands_for = None
            if len(self.ids) > 1:
                self.select(self.ids)

    def hold(self) -> None:
        """Keep changes quiet until `release`, or for a moment, so that a label and the step after it share a frame."""
        if not self._held.isActive():
            self._held.start()

    def release(self) -> None:
        if self._held.isActive():
            self._held.stop()
            self.changed.emit()

    def _outdate_unless_held(self) -> None:
        if not self._held.isActive():
            self.outdated.emit()

    def focus_on(self, plane: int) -> None:
        if plane != self.plane:
            self.plane = plane
            self.plane_changed.emit()

    def open_image(self, image_id: int) -> None:
        """Selects the image's first unlabelled cell, or else its first."""
        snapshot = self._session.snapshot
        self._image_id = image_id
        self.plane = (snapshot.images[image_id].layout.depth or 1) // 2
        ids = snapshot.cells_of(image_id).ids
        self.select(self._first_unlabelled(ids, 0, ()) or self._first_shown(ids))
        self.is_arbitrary = True

    def step_image(self, step: int, order: Sequence[int]) -> None:
        position = order.index(self._image_id) + step if self._image_id in order else 0
        if 0 <= position < len(order):
            self.open_image(order[position])

    def step_cell(self, step: int) -> None:
        order = self._order()
        positions = order.positions(self.ids)
        if not len(positions):
            self.select(self._first_shown(order.ids[self._start(order) :]))
            return
        onwards = order.ids[positions.max() + 1 :] if step > 0 else order.ids[: positions.min()][::-1]
        if found := self._first_shown(onwards):
            self.select(found)

    def next_unlabelled(self, skipping: Collection[int] = (), *, this_image_only: bool = False) -> bool:
        """Looks on this image first, then onwards and round to the start. Says whether it found one."""
        found = []
        if not self.custom_order and self._image_id:
            here = self._session.snapshot.cells_of(self._image_id)
            found = self._first_unlabelled(here.ids, here.position(self.ids.max(initial=0) + 1), skipping)
        if not found and not this_image_only:
            order = self._order()
            found = self._first_unlabelled(order.ids, self._start(order), skipping)
        if found:
            self.select(found)
        return bool(found)

    def _first_unlabelled(self, ids: Ids, start: int, skipping: Collection[int]) -> list[int]:
        labels = self._session.snapshot.columns.label
        for part in (ids[start:], ids[:start]):
            for first in range(0, len(part), _SEARCHED_AT_ONCE):
                some = part[first : first + _SEARCHED_AT_ONCE]
                some = some[labels[some] == 0]
                for each in self._in_view(some)[: len(skipping) + 1].tolist():
                    if each not in skipping:
                        return [each]
        return []

    def _first_shown(self, ids: Ids) -> list[int]:
        for first in range(0, len(ids), _SEARCHED_AT_ONCE):
            if found := self._in_view(ids[first : first + _SEARCHED_AT_ONCE])[:1].tolist():
                return list(found)
        return []

    def _in_view(self, ids: Ids) -> Ids:
        """A grid has chosen its cells already."""
        return ids if self.custom_order else ids[self.are_shown(ids)]

    def _order(self) -> Order:
        if self.custom_order:
            return self.custom_order()
        if self._image_order.ids is not self._session.snapshot.ids_in_image_order:
            self._image_order = Order(self._session.snapshot.ids_in_image_order)
        return self._image_order

    def _start(self, order: Order) -> int:
        """The position after the selection; with none, that of the open image's first cell."""
        if len(positions := order.positions(self.ids)):
            return int(positions.max()) + 1
        snapshot = self._session.snapshot
        if self.custom_order or self._image_id not in snapshot.images:
            return 0
        images = list(snapshot.images)
        return sum(len(snapshot.cells_of(each)) for each in images[: images.index(self._image_id)])

    def _drop_what_is_gone(self) -> None:
        if self.image is None and self._session.snapshot.images:
            self.open_image(next(iter(self._session.snapshot.images)))
        elif self.image is None or len(self._session.snapshot.present(self.ids)) != len(self.ids):
            self.select(self.ids)
