"""A grid of tiles that knows only the rows in view. Qt's own list would lay out every one of a million."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from cytoreview.gui.state.order import Order
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.widgets.basic import tooltip
from cytoreview.gui.widgets.focus_ring import FocusRing
from cytoreview.gui.widgets.id_list import PaintRow
from cytoreview.gui.widgets.theme import colours
from cytoreview.gui.widgets.wheel import WheelNotches
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import NO_IDS

CAPTION_HEIGHT = 21  # under each tile's picture

_SHIFT = Qt.KeyboardModifier.ShiftModifier
_CONTROL = Qt.KeyboardModifier.ControlModifier
_SIDES = (96, 120, 160, 220, 300, 400)  # the least side of a tile, for each step of the zoom
_PREFERENCE = "tile_side"
_FEW_TILES = 8
_WIDE = 1600  # pixels, from which tiles start a step larger
_LONGEST_SCROLL = 2**31 - 1  # Qt's limit


class CellGrid(QAbstractScrollArea):
    picked = Signal(object)  # the ids that the user has selected, the current one last
    opened = Signal()
    hovered = Signal(object)  # the id under the pointer, or None

    def __init__(
        self, name: str, preferences: Preferences, paint_tile: PaintRow, describe: Callable[[int], str]
    ) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._preferences = preferences
        self._paint_tile = paint_tile
        self._describe = describe
        self.order = Order(NO_IDS)
        self._across = 1
        self._side = _SIDES[0]
        self._wheel = WheelNotches()
        self._selected = NO_IDS  # positions, the current one last
        self._before_drag = NO_IDS  # the positions that a drag adds to
        self._anchor = 0  # the position from which Shift extends the selection
        self._pressed: QPoint | None = None  # from the top of the whole grid
        self._hovered: int | None = None  # a position
        self._band: QRect | None = None  # the rubber band of a drag
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self._ring = FocusRing(self)

    @property
    def selected_ids(self) -> Ids:
        return self.order.ids[self._selected]

    @property
    def capacity(self) -> int:
        """How many tiles are in view at once."""
        return self._across * max(self.viewport().height() // self._height, 1)

    def set_order(self, order: Order) -> None:
        """The selected cells stay selected, in their new positions."""
        self._selected = order.positions(self.selected_ids)
        self.order = order
        self._hover(None)
        self._pressed = None
        self._band = None
        self._anchor = self._current_or(0)
        self._lay_out()

    def show_selection(self, ids: Ids) -> None:
        positions = self.order.positions(ids)
        if not np.array_equal(positions, self._selected):
            self._repaint_tiles(np.concatenate([self._selected, positions]))
            self._selected = positions
            if len(positions):
                self._anchor = int(positions[-1])
                self.scroll_to(self._anchor)

    def repaint_cells(self, ids: Ids) -> None:
        self._repaint_tiles(self.order.positions(ids))

    def repaint_cell(self, cell_id: int) -> None:
        self.repaint_cells(np.array([cell_id]))

    def _repaint_tiles(self, positions: Ids) -> None:
        """A label changes a tile or two, and drawing all would take most of its time."""
        if len(positions) > _FEW_TILES:
            self.viewport().update()
            return
        first_row = self.verticalScrollBar().value() // self._height
        for position in positions.tolist():
            if 0 <= position // self._across - first_row <= self.viewport().height() // self._height + 1:
                self.viewport().update(self.tile_at(position))

    def zoom(self, steps: int) -> None:
        """For every grid, and for the next sitting."""
        step = min(max(_SIDES.index(self._least_side) + steps, 0), len(_SIDES) - 1)
        self._preferences.set(_PREFERENCE, str(_SIDES[step]))
        first_in_view = self._position_at(QPoint()) or 0
        self._lay_out()
        self.scroll_to(self._current_or(first_in_view))

    def tile_at(self, position: int) -> QRect:
        row, column = divmod(position, self._across)
        top = row * self._height - self.verticalScrollBar().value()
        return QRect(column * self._side, top, self._side, self._height)

    def scroll_to(self, position: int) -> None:
        tile = self.tile_at(position)
        self._scroll_into_view(tile.top(), tile.bottom() + 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        top = self.verticalScrollBar().value()
        first_row = top // self._height
        last_row = (top + self.viewport().height()) // self._height
        start = first_row * self._across
        stop = min((last_row + 1) * self._across, len(self.order))
        selected = set(self._selected[(self._selected >= start) & (self._selected < stop)].tolist())
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(colours().window))
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            for position in reversed(range(start, stop)):  # the crop that is asked for last comes first
                if not event.region().intersects(self.tile_at(position)):
                    continue
                cell_id = int(self.order.ids[position])
                painter.save()
                self._paint_tile(painter, QRectF(self.tile_at(position)), cell_id, position in selected)
                painter.restore()
            if self._band:
                painter.setPen(QColor(colours().accent_text))
                painter.setBrush(QColor(128, 128, 128, 50))
                painter.drawRect(self._band.translated(0, -top))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def showEvent(self, event: QEvent) -> None:
        self._lay_out()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._ring.follow(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._ring.follow(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & _CONTROL:
            super().wheelEvent(event)
        elif notches := self._wheel.count(event):
            self.zoom(notches)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = self._position_at(event.position().toPoint())
        modifiers = event.modifiers()
        self._pressed = self._in_grid(event)
        self._before_drag = self._selected if modifiers & _CONTROL else NO_IDS
        if position is None:
            self._pick(self._before_drag)
        elif modifiers & _CONTROL:
            self._toggle(position)
        else:
            self._go_to(position, extend=bool(modifiers & _SHIFT))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            self._hover(self._position_at(event.position().toPoint()))
            return
        point = self._in_grid(event)
        if not self._band and (point - self._pressed).manhattanLength() < QApplication.startDragDistance():
            return
        self._band = QRect.span(self._pressed, point)
        self._pick(np.union1d(self._before_drag, self._positions_under(self._band)))
        y = int(event.position().y())
        self._scroll_into_view(y, y)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None
        self._band = None
        self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (position := self._position_at(event.position().toPoint())) is not None:
            self._go_to(position, extend=False)
            self.opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = Qt.Key
        page = self.capacity
        steps: dict[int, int] = {
            keys.Key_Left: -1,
            keys.Key_Up: -self._across,
            keys.Key_PageUp: -page,
            keys.Key_Home: -len(self.order),
            keys.Key_Right: 1,
            keys.Key_Down: self._across,
            keys.Key_PageDown: page,
            keys.Key_End: len(self.order),
        }
        if event.matches(QKeySequence.StandardKey.SelectAll):
            self._pick(np.arange(len(self.order))[::-1])
        elif event.key() in (keys.Key_Return, keys.Key_Enter) and len(self._selected):
            self.opened.emit()
        elif event.key() in steps and len(self.order):
            target = int(self._selected[-1]) + steps[event.key()] if len(self._selected) else 0
            self._go_to(min(max(target, 0), len(self.order) - 1), extend=bool(event.modifiers() & _SHIFT))
        else:
            event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (position := self._position_at(event.pos())) is not None:
            QToolTip.showText(event.globalPos(), tooltip(self._describe(int(self.order.ids[position]))), self)
            return True
        return super().viewportEvent(event)

    @property
    def _least_side(self) -> int:
        chosen = self._preferences.get(_PREFERENCE)
        if chosen in map(str, _SIDES):
            return int(chosen)
        return _SIDES[2] if self.width() >= _WIDE else _SIDES[1]

    @property
    def _height(self) -> int:
        return self._side + CAPTION_HEIGHT

    def _hover(self, position: int | None) -> None:
        if position != self._hovered:
            self._repaint_tiles(np.array([each for each in (self._hovered, position) if each is not None]))
            self._hovered = position
            self.hovered.emit(None if position is None else int(self.order.ids[position]))

    def _current_or(self, fallback: int) -> int:
        return int(self._selected[-1]) if len(self._selected) else fallback

    def _lay_out(self) -> None:
        """Tiles grow to fill each row, but never past the height in view."""
        width = self.viewport().width() - 2
        height = self.viewport().height()
        largest_side = max(height - CAPTION_HEIGHT, _SIDES[0])
        self._across = max(width // self._least_side, math.ceil(width / largest_side), 1)
        self._side = max(width // self._across, 1)
        rows = math.ceil(len(self.order) / self._across)
        out_of_view = max(rows * self._height - height, 0)
        bar = self.verticalScrollBar()
        bar.setRange(0, min(out_of_view, _LONGEST_SCROLL))
        bar.setEnabled(bar.maximum() > 0)  # unseen then, but it keeps its room, so that tiles keep their size
        bar.setPageStep(height)
        bar.setSingleStep(self._side // 3)
        self.viewport().update()

    def _scroll_into_view(self, top: int, bottom: int) -> None:
        """As little as shows this stretch of the viewport's coordinates. Its top comes first if it does not fit."""
        below_the_view = max(bottom - self.viewport().height(), 0)
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + min(top, below_the_view))

    def _in_grid(self, event: QMouseEvent) -> QPoint:
        return event.position().toPoint() + QPoint(0, self.verticalScrollBar().value())

    def _position_at(self, point: QPoint) -> int | None:
        row = (point.y() + self.verticalScrollBar().value()) // self._height
        column = point.x() // self._side
        position = row * self._across + column
        if 0 <= column < self._across and 0 <= position < len(self.order):
            return position
        return None

    def _positions_under(self, band: QRect) -> Ids:
        rows = np.arange(max(band.top(), 0) // self._height, band.bottom() // self._height + 1)
        columns = np.arange(max(band.left(), 0) // self._side, min(band.right() // self._side + 1, self._across))
        positions: Ids = (rows[:, None] * self._across + columns).ravel()
        return positions[positions < len(self.order)]

    def _toggle(self, position: int) -> None:
        self._anchor = position
        if position in self._selected:
            self._pick(self._selected[self._selected != position])
        else:
            self._pick(np.append(self._selected, position))

    def _go_to(self, position: int, *, extend: bool) -> None:
        if not extend:
            self._anchor = position
        step = 1 if position >= self._anchor else -1
        self.scroll_to(position)
        self._pick(np.arange(self._anchor, position + step, step))

    def _pick(self, positions: Ids) -> None:
        self._selected = positions
        self.viewport().update()
        self.picked.emit(self.selected_ids)
