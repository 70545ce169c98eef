"""From afar, cells are dots in one picture, which takes no longer to draw for a million than for a thousand."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QPointF, QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QPainter

from cytoreview.gui.cells import marks
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.outline_shapes import NUCLEUS_COLOUR
from cytoreview.project.cell_columns import Ids
from cytoreview.project.cell_map import Rectangle
from cytoreview.project.records import Image

_DRAWN_AT_ONCE = 12_000  # more are drawn in the background, with a margin to pan into
_MARGIN = 0.4  # of the view, on each side
_MOST_COVERED = 0.25  # of the picture, by one kind of dot
_MOST_ENLARGED = 4  # times, for a picture that stands in while the next is drawn
_ZOOM_TOLERANCE = 0.25  # in the zoom's logarithm
_PAUSE_MS = 500

# The picture's colour table. Where dots meet, the higher index wins.
_UNLABELLED = 1  # the labels follow, in the order of their codes
_MOST_LABELS = 250


def corners(area: QRectF) -> Rectangle:
    return area.left(), area.top(), area.right(), area.bottom()


class _Drawing(NamedTuple):
    image_id: int
    area: QRectF
    zoom: float
    picture: QImage


class Dots(QObject):
    changed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._drawing: _Drawing | None = None
        self._is_busy = False
        self._is_stale = False
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._expire)
        context.session.cells_changed.connect(self._expire_soon)
        for signal in (context.session.project_changed, context.overlay.changed, context.selection.types_shown_changed):
            signal.connect(self._expire)
        context.outlines.toggled.connect(self._expire)

    def paint(self, painter: QPainter, image: Image, view: QRectF, zoom: float) -> None:
        if self._context.session.snapshot.map_of(image.id).most_within(corners(view)) <= _DRAWN_AT_ONCE:
            draw = self._prepare(image, view, zoom)
            painter.drawImage(QPointF(), draw())
            return
        drawing = self._drawing
        if drawing and drawing.image_id == image.id and zoom < _MOST_ENLARGED * drawing.zoom:
            on_screen = QRectF((drawing.area.topLeft() - view.topLeft()) * zoom, drawing.area.size() * zoom)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(on_screen, drawing.picture)
        # One drawing at a time, and none is dropped: or nothing would be drawn for as long as the reader pans.
        if not self._is_busy and not self._has_drawn(image, view, zoom):
            self._draw_later(image, view, zoom)

    def _has_drawn(self, image: Image, view: QRectF, zoom: float) -> bool:
        drawing = self._drawing
        if drawing is None or drawing.image_id != image.id or self._is_stale:
            return False
        shown = view & QRectF(0, 0, image.width, image.height)
        return drawing.area.contains(shown) and abs(math.log(zoom / drawing.zoom)) < _ZOOM_TOLERANCE

    def _expire_soon(self) -> None:
        self._pause.start()  # not between two label keys

    def _expire(self) -> None:
        self._is_stale = True
        if self._drawing:
            self.changed.emit()

    def _draw_later(self, image: Image, view: QRectF, zoom: float) -> None:
        x = view.width() * _MARGIN
        y = view.height() * _MARGIN
        area = view.adjusted(-x, -y, x, y) & QRectF(-1, -1, image.width + 2, image.height + 2)

        def drawn(picture: QImage) -> None:
            self._drawing = _Drawing(image.id, area, zoom, picture)
            self._is_busy = False
            self.changed.emit()

        self._is_busy = True
        self._is_stale = False
        latest(self, self._context.searches, self._prepare(image, area, zoom), drawn, lambda _: drawn(QImage()))

    def _prepare(self, image: Image, area: QRectF, zoom: float) -> Callable[[], QImage]:
        """Takes all that the drawing needs from the session, so that it may then run on any thread."""
        snapshot = self._context.session.snapshot
        cells = snapshot.map_of(image.id)
        columns = snapshot.columns
        shows_every_cell = self._context.overlay.shows_all_numbers or self._context.outlines.visible
        shows_flags = self._context.overlay.visible
        are_flagged = self._context.overlay.flag_rule()
        are_unfamiliar = self._context.overlay.unfamiliar_rule()
        are_shown = self._context.selection.are_shown
        labels = [marks.label_style(snapshot.settings.scheme, name).colour for name in columns.labels if name]
        colours = [QColor(0, 0, 0, 0), NUCLEUS_COLOUR.darker(130), *labels[:_MOST_LABELS]]
        flag_rim, flag, unfamiliar = range(len(colours), len(colours) + 3)
        colours += [marks.INK, marks.FLAG, marks.UNFAMILIAR]

        def draw() -> QImage:
            ids = cells.within(corners(area))
            ids = ids[are_shown(ids) | are_flagged(ids) | are_unfamiliar(ids)]
            width = math.ceil(area.width() * zoom) + 1
            height = math.ceil(area.height() * zoom) + 1
            x = ((columns.x[ids] - area.left()) * zoom).astype(np.int32)
            y = ((columns.y[ids] - area.top()) * zoom).astype(np.int32)
            places = y * width + x
            indices = np.minimum(columns.label[ids], _MOST_LABELS) + _UNLABELLED
            labelled = indices > _UNLABELLED
            picture = np.zeros((height, width), np.uint8)
            if shows_every_cell:
                _add_dots(picture, places[~labelled], _UNLABELLED, side=2, is_optional=True)
                _add_dots(picture, places[labelled], indices[labelled], side=4)
            if shows_flags:
                _add_dots(picture, places[are_unfamiliar(ids)], unfamiliar, side=4)
                flagged = places[are_flagged(ids)]
                _add_dots(picture, flagged, flag_rim, side=6, is_optional=True)
                _add_dots(picture, flagged, flag, side=4)
            indexed = QImage(picture.data, width, height, width, QImage.Format.Format_Indexed8)
            indexed.setColorTable([each.rgba() for each in colours])
            return indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)

        return draw


def _add_dots(
    picture: NDArray[np.uint8], places: Ids, colours: int | Ids, *, side: int, is_optional: bool = False
) -> None:
    """`places` index the flattened picture. Dots that would hide the slide shrink, or are left out if optional."""
    import cv2

    if not len(places):
        return
    largest_side = math.sqrt(_MOST_COVERED * picture.size / len(places))
    if is_optional and side > largest_side:
        return
    side = max(min(side, int(largest_side)), 1)
    centres = np.zeros_like(picture)
    centres.reshape(-1)[places] = colours
    np.maximum(picture, cv2.dilate(centres, np.ones((side, side), np.uint8)), out=picture)
