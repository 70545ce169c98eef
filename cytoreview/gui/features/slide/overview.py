"""A small map of the whole image, with the part in view and the areas seen. A click goes there."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from cytoreview.gui.cells.image_tiles import Tiles
from cytoreview.gui.cells.marks import INK
from cytoreview.gui.features.slide.seen import NEAR_ENOUGH, SQUARE, SeenAreas
from cytoreview.gui.widgets.basic import described
from cytoreview.gui.widgets.theme import colours, font

_SIDE = 150
_NARROWEST = 80
_CAPTION = 18
_SMALLEST_FRAME = 7  # around the part in view
_SEEN = QColor(0, 158, 115, 110)
_HINT = f"Click to go there. Green is what you have seen, at {NEAR_ENOUGH}× or more and for a moment at least."


class Overview(QWidget):
    centre_wanted = Signal(QPointF)

    def __init__(self, tiles: Tiles, seen: SeenAreas, parent: QWidget) -> None:
        super().__init__(parent)
        self._tiles = tiles
        self._seen = seen
        self._whole = QRectF()
        self._view = QRectF()
        self._zoom = 1.0
        self._map: QPixmap | None = None
        described(self, "Overview", _HINT)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()
        for signal in (tiles.overview_changed, seen.changed):
            signal.connect(self._redraw)

    def show_view(self, whole: QRectF, view: QRectF) -> None:
        """It shows only while part of the image is out of view."""
        self._view = view
        self.setVisible(not whole.isEmpty() and not view.contains(whole))
        if whole != self._whole and not whole.isEmpty():
            self._whole = whole
            self._zoom = _SIDE / max(whole.width(), whole.height())
            self._map = None
        caption = _CAPTION if self._seen.squares.size else 0
        self.resize(max(round(whole.width() * self._zoom), _NARROWEST), round(whole.height() * self._zoom) + caption)
        if parent := self.parentWidget():
            self.move(parent.width() - self.width() - 10, parent.height() - self.height() - 10)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._map:
            self._map = self._draw_map()
        view = self._on_map(self._view)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._map)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            grow = max(_SMALLEST_FRAME - view.width(), 0) / 2
            for pen in (QPen(QColor("white"), 3), QPen(INK, 1.4)):
                painter.setPen(pen)
                painter.drawRect(view.adjusted(-grow, -grow, grow, grow))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position() / self._zoom + self._whole.topLeft()
        whole = self._whole
        x = min(max(point.x(), whole.left()), whole.right())
        y = min(max(point.y(), whole.top()), whole.bottom())
        self.centre_wanted.emit(QPointF(x, y))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # or the slide below would take it for a click

    def _redraw(self) -> None:
        self._map = None
        self.update()

    def _on_map(self, area: QRectF) -> QRectF:
        return QRectF((area.topLeft() - self._whole.topLeft()) * self._zoom, area.size() * self._zoom)

    def _draw_map(self) -> QPixmap:
        made = QPixmap(self.size() * self.devicePixelRatioF())
        made.setDevicePixelRatio(self.devicePixelRatioF())
        made.fill(QColor(colours().panel))
        with QPainter(made) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self._tiles.paint_overview(painter, self._whole, self._zoom)
            if self._seen.squares.size:
                self._tint_seen_areas(painter)
                self._write_share_seen(painter)
            painter.setPen(QColor(colours().muted))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
        return made

    def _tint_seen_areas(self, painter: QPainter) -> None:
        rows, columns = self._seen.squares.shape
        pixels = self._seen.squares * np.uint32(_SEEN.rgba())  # one for each square, transparent if not seen
        tint = QImage(pixels.data, columns, rows, QImage.Format.Format_ARGB32)
        painter.drawImage(self._on_map(QRectF(0, 0, columns * SQUARE, rows * SQUARE)), tint)

    def _write_share_seen(self, painter: QPainter) -> None:
        percent = int(self._seen.share_of(self._whole) * 1000) / 10  # rounded down, so that 100% means all
        strip = QRectF(0, self.height() - _CAPTION, self.width(), _CAPTION)
        painter.fillRect(strip, QColor(colours().panel))
        painter.setFont(font(11))
        painter.setPen(QColor(colours().text))
        painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, f"{percent:g}% seen")
