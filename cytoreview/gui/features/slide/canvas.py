"""The zoomable picture of a slide."""

from collections import deque
from functools import reduce

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QToolTip

from cytoreview.gui.cells.image_tiles import Pyramid
from cytoreview.gui.features.slide.layers.dots import corners
from cytoreview.gui.features.slide.mouse import SlideBox
from cytoreview.gui.features.slide.notes import describe_notes
from cytoreview.gui.features.slide.overview import Overview
from cytoreview.gui.features.slide.seen import NEAR_ENOUGH, SeenAreas
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import tooltip
from cytoreview.gui.widgets.focus_ring import FocusRing
from cytoreview.gui.widgets.theme import colours
from cytoreview.gui.widgets.wheel import WheelNotches
from cytoreview.project.records import Cell, Image
from cytoreview.review.crop_boxes import typical_nucleus

_MOST_ZOOM = 16  # screen pixels for each of the image's
_SMALLEST_ON_SCREEN = 200  # pixels, for the image's longer side
_CLOSE_UP = 20  # times
_MPP_AT_1X = 10.0  # as scanners name their lenses: 40× is 0.25 µm per pixel
_UNKNOWN_MPP = 0.25
_SAMPLE_MS = 100  # between two samples of what is in view
_SAMPLES_TO_BE_SEEN = 3
_REST_MS = 300
_SAVE_MS = 5000
_CLEAR_OF_EDGES = 45  # screen pixels
_NUDGE = 5  # screen pixels
_AROUND_AN_AREA = 0.04  # of its size
_NUCLEI_AROUND_A_PLACE = 15


class Canvas(pg.GraphicsView):  # type: ignore[misc]
    focus_turned = Signal(int)

    def __init__(self, context: Context) -> None:
        super().__init__(background=colours().canvas)
        self.setAccessibleName("Slide")
        self.scene().setItemIndexMethod(self.scene().ItemIndexMethod.NoIndex)  # see `PlotCard`
        self.setAcceptDrops(False)  # files dropped here are the window's to import
        self.viewport().setAcceptDrops(False)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.box = SlideBox(context)
        self.markers = self.box.markers
        self.setCentralItem(self.box)
        self._context = context
        self.seen = SeenAreas(context.session, self)
        self.overview = Overview(self.markers.tiles, self.seen, self)
        self._ring = FocusRing(self)
        self._fitted = True
        self._whole = QRectF()
        self._wanted: tuple[int, QRectF] | None = None  # an area of the image with this id, which is still loading
        self._wheel = WheelNotches()
        self._recent_views: deque[QRectF] = deque(maxlen=_SAMPLES_TO_BE_SEEN)
        self.box.sigRangeChanged.connect(self._moved)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.box.sigResized.connect(self._resized)
        self.overview.centre_wanted.connect(self._centre_on)
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._rested)
        for interval, slot in ((_SAMPLE_MS, self._sample_view), (_SAVE_MS, self.seen.save)):
            timer = QTimer(self, interval=interval)
            timer.timeout.connect(slot)
            timer.start()

    @property
    def magnification(self) -> float:
        """Where the scale is unknown, the image is taken for one at 40×."""
        mpp = self.markers.image.mpp if self.markers.image else None
        return _MPP_AT_1X * self.markers.zoom / (mpp or _UNKNOWN_MPP)

    @property
    def middle(self) -> QPointF:
        """Of the part of the image that is in view."""
        view: QRectF = self.box.viewRect()
        return (view & self._whole).center()

    def show_image(self, image: Image | None, pyramid: Pyramid | None) -> None:
        """Another plane of the same image keeps the view."""
        is_same = bool(image and self.markers.image and image.id == self.markers.image.id)
        self.markers.image = image
        self.markers.tiles.show(pyramid, same_image=is_same)
        self.seen.open(image)
        self._whole = QRectF(*pyramid.source.bounds) if pyramid else QRectF()
        if not is_same:
            self._recent_views.clear()
            self.markers.ruler = None
            self.markers.lasso = None
            self.fit()
        if image and self._wanted:
            image_id, area = self._wanted
            self._wanted = None
            if image_id == image.id:
                self.show_area(area)
        self._moved()

    def fit(self) -> None:
        self._fitted = True
        if image := self.markers.image:
            margin = self._longer_side * (0.004 if image.kind == "field" else 0.25)
            self.box.setRange(self._whole.adjusted(-margin, -margin, margin, margin))
        self.markers.update()

    def show_area(self, area: QRectF) -> None:
        """Of the selected image, as soon as that is up."""
        image = self._context.selection.image
        if image and (self.markers.image is None or self.markers.image.id != image.id):
            self._wanted = (image.id, area)
        else:
            self._leave_fit()
            self.box.setRange(area, padding=_AROUND_AN_AREA)

    def show_place(self, point: QPointF) -> None:
        if image := self._context.selection.image:
            side = _NUCLEI_AROUND_A_PLACE * typical_nucleus(self._context.session.snapshot, image)
            self.show_area(QRectF(point.x() - side / 2, point.y() - side / 2, side, side))

    def picture_area(self) -> QRectF:
        """The part of the canvas that the image covers."""
        whole = self._whole
        on_screen = QRectF(self.markers.to_screen(whole.left(), whole.top()), whole.size() * self.markers.zoom)
        shown: QRectF = self.box.rect()
        return (on_screen & shown) or shown

    def zoom_by(self, factor: float) -> None:
        if self._may_zoom(closer=factor > 1):
            self.box.scaleBy((1 / factor, 1 / factor), self._zoom_centre())
            self._leave_fit()

    def magnify(self, times: float) -> None:
        view = self.box.viewRect()
        view.setSize(view.size() * self.magnification / times)
        view.moveCenter(self._zoom_centre())
        self._leave_fit()
        self.box.setRange(view)

    def pan_by(self, across: float, down: float) -> None:
        """In screens, up to the image's edge."""
        view = self.box.viewRect()
        whole = self._whole
        x = _limited(across * view.width(), whole.left() - view.left(), whole.right() - view.right())
        y = _limited(down * view.height(), whole.top() - view.top(), whole.bottom() - view.bottom())
        self._centre_on(view.center() + QPointF(x, y))

    def add_in_middle(self) -> None:
        """As a click there would."""
        image = self.markers.image
        middle = self.box.viewRect().center()
        if image is None or image.kind != "field" or not image.contains(middle.x(), middle.y()):
            return
        if cell := self.markers.cell_at(middle):
            self._context.selection.select([cell.id])
        else:
            self.box.add_cell(image, middle)

    def nudge(self, across: int, down: int) -> None:
        image = self.markers.image
        if image and image.kind == "field" and not self.markers.is_slide_from_afar:
            step = _NUDGE / self.markers.zoom
            self._context.editor.nudge_selected(image, across * step, down * step)

    def reveal(self, x: float, y: float, *, closely: bool = False) -> None:
        if closely and self.markers.is_slide_from_afar:
            self._centre_on(QPointF(x, y))
            self.magnify(_CLOSE_UP)
        elif not self._fitted and not self._shows_well(x, y):
            self._centre_on(QPointF(x, y))

    def is_under_pointer(self, x: float, y: float) -> bool:
        """A cell that was just clicked must stay where it is."""
        if not self.lastMousePos:
            return False
        distance: float = (self.lastMousePos - self.markers.to_screen(x, y)).manhattanLength()
        return distance < _CLEAR_OF_EDGES

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.focus_turned.emit(self._wheel.count(event))
        elif self._may_zoom(closer=event.angleDelta().y() > 0):
            super().wheelEvent(event)

    def hideEvent(self, event: object) -> None:
        self.seen.save()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if not event.buttons():
            point = self._on_image(event.position().toPoint())
            cell = self.markers.cell_at(point)
            self.setCursor(self._cursor_at(point, cell))
            self._hover(None if self.box.tool else cell)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._hover(None)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            notes = describe_notes(self.markers.notes_at(self._on_image(event.pos())))
            QToolTip.showText(event.globalPos(), tooltip("\n".join(notes)), self)
            return True
        return bool(super().viewportEvent(event))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._hold(event, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._hold(event, False)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._ring.follow(event)
        super().focusInEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._ring.follow(event)
        # The release of a held key will go to another widget.
        self.markers.hidden = False
        self.box.panning_only = False
        self.markers.update()
        super().focusOutEvent(event)

    @property
    def _longer_side(self) -> float:
        return max(self._whole.width(), self._whole.height())

    def _zoom_centre(self) -> QPointF:
        """The selected cell if that is in view, or else the middle of the view."""
        cell = self._context.selection.cell
        view: QRectF = self.box.viewRect()
        if cell and view.contains(cell.x, cell.y):
            return QPointF(cell.x, cell.y)
        return view.center()

    def _on_image(self, position: QPoint) -> QPointF:
        point: QPointF = self.box.mapSceneToView(self.mapToScene(position))
        return point

    def _hover(self, cell: Cell | None) -> None:
        cell_id = cell.id if cell else None
        if cell_id != self.markers.hovered:
            self.markers.hovered = cell_id
            self.markers.update()

    def _cursor_at(self, point: QPointF, cell: Cell | None) -> Qt.CursorShape:
        if self.box.panning_only:
            return Qt.CursorShape.OpenHandCursor
        if self.box.tool:
            return Qt.CursorShape.CrossCursor
        if self.markers.is_on_handle(point):
            return Qt.CursorShape.SizeFDiagCursor
        if cell is None:
            return Qt.CursorShape.CrossCursor
        if cell == self._context.selection.cell:
            return Qt.CursorShape.SizeAllCursor
        return Qt.CursorShape.PointingHandCursor

    def _hold(self, event: QKeyEvent, down: bool) -> None:
        if event.isAutoRepeat():
            return
        if event.key() == Qt.Key.Key_H:
            self.markers.hidden = down
            self.markers.update()
        elif event.key() == Qt.Key.Key_Space:
            self.box.panning_only = down
        elif event.key() == Qt.Key.Key_Escape and self.box.tool:
            self.box.take(None)
        else:
            event.ignore()

    def _leave_fit(self) -> None:
        self._fitted = False

    def _resized(self) -> None:
        self.markers.setGeometry(self.box.rect())
        if self._fitted:
            self.fit()

    def _shows_well(self, x: float, y: float) -> bool:
        """Clear of the canvas's edges, and of the overview."""
        point = self.markers.to_screen(x, y).toPoint()
        room = _CLEAR_OF_EDGES
        inner = self.rect().adjusted(room, room, -room, -room)
        covered = self.overview.geometry().adjusted(-room, -room, room, room)
        return bool(inner.contains(point)) and not covered.contains(point)

    def _may_zoom(self, *, closer: bool) -> bool:
        if closer:
            return self.markers.zoom < _MOST_ZOOM
        return self.markers.zoom * self._longer_side >= _SMALLEST_ON_SCREEN

    def _centre_on(self, point: QPointF) -> None:
        self._leave_fit()
        self.box.translateBy(point - self.box.viewRect().center())

    def _moved(self) -> None:
        self.overview.show_view(self._whole, self.box.viewRect())
        self.markers.update()
        self._rest.start()

    def _rested(self) -> None:
        self._context.outlines.look_at(corners(self.box.viewRect()) if self.markers.is_near else None)

    def _sample_view(self) -> None:
        """What was in view, near enough and fully loaded, at several samples in a row has been seen."""
        self.seen.open(self.markers.image)  # the reader may have changed
        is_near_enough = self.magnification >= NEAR_ENOUGH * 0.99  # a lens key may fall just short, by rounding
        if self.isVisible() and self.markers.tiles.is_sharp and is_near_enough:
            self._recent_views.append(self.box.viewRect())
        else:
            self._recent_views.append(QRectF())
        if len(self._recent_views) == _SAMPLES_TO_BE_SEEN:
            always_in_view = reduce(QRectF.intersected, self._recent_views)
            if not always_in_view.isEmpty():
                self.seen.add(always_in_view)


def _limited(step: float, to_start: float, to_end: float) -> float:
    """A step that takes the view no further than the image's edge. It stays put where it is beyond that already."""
    least = min(to_start, 0)
    most = max(to_end, 0)
    return min(max(step, least), most)
