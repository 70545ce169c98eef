"""A place on an image, at a given scale, for looking only. A drag moves it."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cytoreview.gui.cells.highlight import Nucleus, draw_highlight, transform_of
from cytoreview.gui.cells.image_tiles import Pyramid, Tiles
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.theme import colours
from cytoreview.gui.widgets.wheel import WheelNotches
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import kept_on, nucleus_radii

_KEY_STEP = 0.25  # of the pane
_WAYS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class PicturePane(QWidget):
    zoom_wanted = Signal(int)  # in notches of the wheel

    def __init__(self, context: Context, name: str) -> None:
        super().__init__()
        self._context = context
        self.tiles = Tiles(context.tile_loader, context.display, self)
        self.image: Image | None = None
        self.centre = QPointF()
        self.zoom = 1.0
        self.cell_id: int | None = None  # the cell that it points out
        self._plane = 0
        self._words = ""
        self._grip = QPointF()
        self._wheel = WheelNotches()
        self.setAccessibleName(name)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 120)
        for signal in (self.tiles.changed, context.tile_outlines.loaded):
            signal.connect(self._repaint)
        self.tiles.failed.connect(self.show_words)

    @property
    def view(self) -> QRectF:
        """In the image's pixels. It stays on the image, even if the centre that was asked for is at its edge."""
        view = QRectF(QPointF(), QSizeF(self.size()) / self.zoom)
        view.moveCenter(self.centre)
        if self.image:
            x = kept_on(self.centre.x(), view.width(), self.image.width)
            y = kept_on(self.centre.y(), view.height(), self.image.height)
            view.moveCenter(QPointF(x, y))
        return view

    def show_place(self, image: Image, plane: int, centre: QPointF, cell_id: int | None = None) -> None:
        if (image, plane) != (self.image, self._plane):
            self.show_words("")
            self.image = image
            self._plane = plane
            prepare = partial(Pyramid, plane=plane)
            self._context.pictures.load_latest(self, image, plane, prepare, self._loaded, self.show_words)
        self.centre = centre
        self.cell_id = cell_id
        self.update()

    def show_words(self, words: str) -> None:
        """In place of a picture."""
        self.image = None
        self._words = words
        self.tiles.show(None)
        self.update()

    def set_zoom(self, zoom: float) -> None:
        self.zoom = zoom
        self.update()

    def draw(self, painter: QPainter, *, with_marks: bool = True) -> None:
        whole = QRectF(self.rect())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.fillRect(whole, QColor(colours().canvas))
        if self.image is None or self.tiles.pyramid is None:
            return
        self.tiles.paint(painter, self.view, self.zoom)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        snapshot = self._context.session.snapshot
        cell = snapshot.cells.get(self.cell_id or 0)
        if cell and with_marks:
            radius = nucleus_radii(snapshot, self.image, np.array([cell.id])).item()
            nucleus = Nucleus(QPointF(cell.x, cell.y), radius, self._context.tile_outlines.shape(cell))
            draw_highlight(painter, transform_of(self.view, self.zoom), whole, nucleus, width=1.5)
        draw_scale_bar(painter, whole.bottomLeft() + QPointF(8, -8), self.zoom, self.image.mpp, whole.width() / 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.draw(painter)
            painter.setPen(QColor(colours().muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._words)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grip = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move_by(self._grip - event.position())
        self._grip = event.position()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _WAYS:
            across, down = _WAYS[event.key()]
            self._move_by(QPointF(across * self.width(), down * self.height()) * _KEY_STEP)
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if notches := self._wheel.count(event):
            self.zoom_wanted.emit(notches)

    def _move_by(self, on_screen: QPointF) -> None:
        self.centre = self.view.center() + on_screen / self.zoom
        self.update()

    def _loaded(self, pyramid: Pyramid) -> None:
        if self.image:
            self.tiles.show(pyramid)
            self.update()

    def _repaint(self) -> None:
        self.update()
