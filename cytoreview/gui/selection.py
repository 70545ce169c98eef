"""Which image is open and which cells are selected, shared by all views."""

from collections.abc import Callable, Collection, Sequence

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.session import Session
from cytoreview.project.records import Cell, Image


class Selection(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._image_id: int | None = None
        self._cell_ids: list[int] = []
        # The gallery sets this while it is in view, so that "next" follows its filter and sorting.
        self.custom_order: Callable[[], Sequence[int]] | None = None
        session.project_changed.connect(self._drop_what_is_gone)
        session.cells_changed.connect(self._drop_what_is_gone)
        self._drop_what_is_gone()

    @property
    def image(self) -> Image | None:
        return self._session.snapshot.images.get(self._image_id or 0)

    @property
    def cells(self) -> list[Cell]:
        cells = self._session.snapshot.cells
        return [cells[cell_id] for cell_id in self._cell_ids if cell_id in cells]

    @property
    def cell(self) -> Cell | None:
        """The one selected last."""
        return self._session.snapshot.cells.get(self._cell_ids[-1]) if self._cell_ids else None

    def select(self, cell_ids: Sequence[int]) -> None:
        """Only the gallery can show several selected cells, so elsewhere a key never reaches more than one."""
        present = [cell_id for cell_id in cell_ids if cell_id in self._session.snapshot.cells]
        self._cell_ids = present if self.custom_order else present[-1:]
        if self.cell:
            self._image_id = self.cell.image_id
        self.changed.emit()

    def open_image(self, image_id: int) -> None:
        """Selects the image's first unlabelled cell, or else its first."""
        self._image_id = image_id
        cells = self._session.snapshot.cells_of(image_id).values()
        self.select([cell.id for cell in sorted(cells, key=lambda cell: cell.label is not None)[:1]])

    def step_image(self, step: int, order: Sequence[int]) -> None:
        position = order.index(self._image_id) + step if self._image_id in order else 0
        if 0 <= position < len(order):
            self.open_image(order[position])

    def step_cell(self, step: int) -> None:
        order = self._order()
        positions = self._positions(order)
        if not positions:
            self.select(order[self._start(order) :][:1])
        elif 0 <= (target := (max(positions) if step > 0 else min(positions)) + step) < len(order):
            self.select([order[target]])

    def next_unlabelled(self, skipping: Collection[int] = (), *, this_image_only: bool = False) -> bool:
        """Looks on this image first, then onwards and round to the start. Says whether it found one."""
        order, cells = self._order(), self._session.snapshot.cells
        start = self._start(order)
        waiting = [
            each for each in [*order[start:], *order[:start]] if cells[each].label is None and each not in skipping
        ]
        here = [] if self.custom_order else [each for each in waiting if cells[each].image_id == self._image_id]
        found = here if here or this_image_only else waiting
        if found:
            self.select(found[:1])
        return bool(found)

    def _order(self) -> Sequence[int]:
        if self.custom_order:
            return self.custom_order()
        return [cell.id for cell in self._session.snapshot.cells_in_image_order()]

    def _positions(self, order: Sequence[int]) -> list[int]:
        selected = set(self._cell_ids)
        return [position for position, cell_id in enumerate(order) if cell_id in selected]

    def _start(self, order: Sequence[int]) -> int:
        """The position after the selection; with none, that of the open image's first cell."""
        if positions := self._positions(order):
            return max(positions) + 1
        snapshot = self._session.snapshot
        if self.custom_order or self._image_id not in snapshot.images:
            return 0
        images = list(snapshot.images)
        return sum(len(snapshot.cells_of(each)) for each in images[: images.index(self._image_id)])

    def _drop_what_is_gone(self) -> None:
        if self.image is None and self._session.snapshot.images:
            self.open_image(next(iter(self._session.snapshot.images)))
        elif self.image is None or len(self.cells) != len(self._cell_ids):
            self.select(self._cell_ids)
