"""A list view over database ids, whose rows are painted from the snapshot."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import (
    QEvent,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSize,
    QStringListModel,
    Signal,
)
from PySide6.QtGui import QColor, QHelpEvent, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolTip

from cytoreview.gui.widgets.basic import tooltip
from cytoreview.gui.widgets.theme import colours

_Index = QModelIndex | QPersistentModelIndex
PaintRow = Callable[[QPainter, QRectF, int, bool], None]  # the id, and whether it is selected


def draw_share(painter: QPainter, bar: QRectF, share: float, colour: str) -> None:
    painter.fillRect(bar, QColor(colours().border))
    painter.fillRect(bar.adjusted(0, 0, (share - 1) * bar.width(), 0), QColor(colour))


def _runs(rows: set[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of consecutive rows."""
    firsts = sorted(row for row in rows if row - 1 not in rows)
    lasts = sorted(row for row in rows if row + 1 not in rows)
    return list(zip(firsts, lasts, strict=True))


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "IdList") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return self._view.row_size

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        if selected:
            area = option.rect
            painter.fillRect(area, QColor(colours().accent_soft))
            painter.fillRect(area.left(), area.top(), 3, area.height(), QColor(colours().accent_text))
        self._view.paint_row(painter, QRectF(option.rect), self._view.ids[index.row()], selected)
        painter.restore()


class IdList(QListView):
    """Its model holds only names for screen readers: one in Python would be called for every row at each layout."""

    picked = Signal(list)  # the ids that the user has selected, the current one last

    def __init__(self, row_size: QSize, paint_row: PaintRow, describe: Callable[[int], str]) -> None:
        super().__init__()
        self.ids: list[int] = []
        self.row_size = row_size
        self.paint_row = paint_row
        self._describe = describe
        self._rows: dict[int, int] = {}
        self._model = QStringListModel(self)
        self._quiet = False
        self.setObjectName("plain")
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.selectionModel().selectionChanged.connect(self._announce)

    def set_rows(self, names: Mapping[int, str]) -> None:
        """By id, in their order."""
        ids = list(names)
        shown = list(names.values())
        if ids != self.ids or shown != self._model.stringList():
            self._quiet = True
            self.ids = ids
            self._rows = {each: row for row, each in enumerate(ids)}
            self._model.setStringList(shown)
            self._quiet = False
        self.viewport().update()

    def set_row_height(self, height: int) -> None:
        if height != self.row_size.height():
            self.row_size = QSize(self.row_size.width(), height)
            self.scheduleDelayedItemsLayout()

    def index_of(self, row_id: int) -> QModelIndex:
        return self._model.index(self._rows.get(row_id, -1))

    def selected_ids(self) -> list[int]:
        """In the list's order, but with the current one last."""
        spans = self.selectionModel().selection()
        rows: set[int] = set()
        for index in range(spans.count()):
            span = spans.at(index)
            rows.update(range(span.top(), span.bottom() + 1))
        current = self.currentIndex().row()
        return [self.ids[row] for row in sorted(rows, key=lambda row: (row == current, row))]

    def show_selection(self, ids: Sequence[int]) -> None:
        if set(ids) == set(self.selected_ids()):
            return
        rows = [self._rows[each] for each in ids if each in self._rows]
        chosen = QItemSelection()
        for first, last in _runs(set(rows)):  # Qt is slow with a span for each of many rows
            chosen.select(self._model.index(first), self._model.index(last))
        self._quiet = True
        self.selectionModel().select(chosen, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if rows:
            current = self._model.index(rows[-1])
            self.selectionModel().setCurrentIndex(current, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.scrollTo(current)
        self._quiet = False

    def keyboardSearch(self, search: str) -> None:
        """A stray letter must not open another image or case."""

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            QToolTip.showText(event.globalPos(), tooltip(self._describe(self.ids[index.row()])), self)
            return True
        return super().viewportEvent(event)

    def _announce(self) -> None:
        if not self._quiet:
            self.picked.emit(self.selected_ids())
