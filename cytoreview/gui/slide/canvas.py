"""The zoomable picture of a slide, and what the mouse does on it."""

import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter

from cytoreview.gui.context import Context
from cytoreview.gui.pictures import Pyramid
from cytoreview.gui.slide.markers import Markers
from cytoreview.gui.theme import colours
from cytoreview.project.records import Image

_MOST_ZOOM = 16


class SlideBox(pg.ViewBox):  # type: ignore[misc]
    """Pans and zooms, and turns clicks and drags on cells into edits."""

    menu_wanted = Signal(QPoint)

    def __init__(self, context: Context) -> None:
        super().__init__(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self._context = context
        self.markers = Markers(context, self)
        self.panning_only = False
        self._dragging = "view"
        self._grip = QPointF()
        self.disableAutoRange()

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        image, point = self.markers.image, self.mapToView(event.pos())
        if image is None or self.panning_only or event.double():
            return
        only_cell = next(iter(self._context.session.snapshot.cells_of(image.id).values()), None)
        cell = only_cell if image.kind == "cell" else self.markers.cell_at(point)
        if cell:
            self._context.selection.select([cell.id])
            if event.button() == Qt.MouseButton.RightButton:
                self.menu_wanted.emit(event.screenPos().toPoint())
        elif event.button() == Qt.MouseButton.LeftButton and image.contains(point.x(), point.y()):
            self._context.editor.add_cell(image, point.x(), point.y())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        markers, cell, image = self.markers, self._context.selection.cell, self.markers.image
        if event.isStart():
            self._start_drag(self.mapToView(event.buttonDownPos()), event.button())
        point = self.mapToView(event.pos())
        if self._dragging == "view" or cell is None or image is None:
            self.translateBy(self.mapToView(event.lastPos()) - point)
            self.sigRangeChangedManually.emit((True, True))
            return
        if self._dragging == "cell":
            point += self._grip
            markers.dragged_to = QPointF(min(max(point.x(), 0), image.width), min(max(point.y(), 0), image.height))
        else:
            markers.resized_to = max(2 * abs(point.x() - cell.x), 2 * abs(point.y() - cell.y), 16)
        if event.isFinish():
            if markers.dragged_to is not None:
                self._context.editor.move_cell(cell.id, markers.dragged_to.x(), markers.dragged_to.y())
            elif markers.resized_to:
                self._context.editor.resize_crop(image, markers.resized_to)
            markers.dragged_to = markers.resized_to = None
        markers.update()

    def _start_drag(self, point: QPointF, mouse_button: Qt.MouseButton) -> None:
        """Only the selected cell moves, so that panning across a crowded field shifts nothing."""
        cell = self._context.selection.cell
        self._dragging = "view"
        if self.panning_only or mouse_button != Qt.MouseButton.LeftButton or cell is None:
            return
        if self.markers.is_on_handle(point):
            self._dragging = "box"
        elif self.markers.cell_at(point) == cell and self._shows_a_field():
            self._dragging, self._grip = "cell", QPointF(cell.x, cell.y) - point

    def _shows_a_field(self) -> bool:
        return self.markers.image is not None and self.markers.image.kind == "field"


class Canvas(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self, context: Context) -> None:
        super().__init__(background=colours().canvas)
        self.setAccessibleName("Slide")
        self.setAcceptDrops(False)  # files dropped here are the window's to import
        self.viewport().setAcceptDrops(False)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.box = SlideBox(context)
        self.markers = self.box.markers
        self.setCentralItem(self.box)
        self._context = context
        self._picture = pg.ImageItem()
        self.box.addItem(self._picture, ignoreBounds=True)
        self._levels: Pyramid = []
        self._level: int | None = None
        self._fitted = True
        self.box.sigRangeChanged.connect(self._show_level)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.box.sigResized.connect(self._resized)

    def show_image(self, image: Image | None, levels: Pyramid) -> None:
        self.markers.image, self._levels, self._level = image, levels, None
        self._picture.clear()
        self.fit()

    def fit(self) -> None:
        self._fitted = True
        if image := self.markers.image:
            longest = max(image.width, image.height)
            margin = longest * (0.012 if image.kind == "field" else 0.25)
            self.box.setRange(QRectF(0, 0, image.width, image.height).adjusted(-margin, -margin, margin, margin))
            self._show_level()
        self.markers.update()

    def zoom_by(self, factor: float) -> None:
        cell = self._context.selection.cell
        self.box.scaleBy((1 / factor, 1 / factor), QPointF(cell.x, cell.y) if cell else None)
        self._leave_fit()

    def reveal(self, x: float, y: float) -> None:
        view = self.box.viewRect()
        if not self._fitted and not view.contains(x, y):
            self.box.translateBy(QPointF(x, y) - view.center())

    def wheelEvent(self, event: Any) -> None:
        image, closer = self.markers.image, event.angleDelta().y() > 0
        too_far = image is None or self.markers.zoom * max(image.width, image.height) < 200
        if self.markers.zoom < _MOST_ZOOM if closer else not too_far:
            super().wheelEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if event.buttons():
            return
        point = self.box.mapSceneToView(self.mapToScene(event.position().toPoint()))
        cell, shapes = self.markers.cell_at(point), Qt.CursorShape
        if self.box.panning_only:
            self.setCursor(shapes.OpenHandCursor)
        elif self.markers.is_on_handle(point):
            self.setCursor(shapes.SizeFDiagCursor)
        elif cell:
            self.setCursor(shapes.SizeAllCursor if cell == self._context.selection.cell else shapes.PointingHandCursor)
        else:
            self.setCursor(shapes.CrossCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._hold(event, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._hold(event, False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.markers.hidden = self.box.panning_only = False
        self.markers.update()
        super().focusOutEvent(event)

    def _hold(self, event: QKeyEvent, down: bool) -> None:
        if event.isAutoRepeat():
            return
        if event.key() == Qt.Key.Key_H:
            self.markers.hidden = down
            self.markers.update()
        elif event.key() == Qt.Key.Key_Space:
            self.box.panning_only = down
        else:
            event.ignore()

    def _leave_fit(self) -> None:
        self._fitted = False

    def _resized(self) -> None:
        self.markers.setGeometry(self.box.rect())
        if self._fitted:
            self.fit()

    def _show_level(self) -> None:
        """Shrinking a large picture on every frame is slow and shimmers, so a smaller copy stands in."""
        image = self.markers.image
        if image is None:
            return
        zoom = self.markers.zoom * self.devicePixelRatioF()
        level = min(max(math.floor(-math.log2(zoom)), 0), len(self._levels) - 1)
        if level != self._level:
            self._level = level
            self._picture.setImage(self._levels[level], autoLevels=False, levels=None)
            self._picture.setRect(QRectF(0, 0, image.width, image.height))
        self.markers.update()
