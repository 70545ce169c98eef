"""Draws a slide with its cells, their outlines, labels and scores, the crop box and the scale bar."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.features.slide.dots import Dots, corners
from cytoreview.gui.features.slide.tiles import Tiles
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.outline_shapes import draw_shape
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import NO_IDS
from cytoreview.review.crop_boxes import Box, box_at, crop_box

_RING_SHARE = 0.25  # of the crop's side: wide enough to leave the nucleus uncovered
_SMALLEST_RING = 5.0
_LETTERED_RING = 10.0
_HANDLE_REACH = 8.0  # screen pixels from a corner of the crop box, within which it can be grabbed
_CROWD = 300  # cells in view, from which rings and outlines are too slow, and hide the slide
_SURELY_A_CROWD = 20 * _CROWD  # by the quick upper bound, which spares listing them
_FEW_OUTLINES = _CROWD // 20
_MOST_TAGS = 100
_OUT_OF_FOCUS = 0.4  # the opacity of a mark on another plane
_CLUSTER = QColor("#b5179e")
_HALO = QColor(255, 255, 255, 200)


class Markers(pg.GraphicsWidget):  # type: ignore[misc]
    """One item for all of it, painted in screen pixels, so that text and lines keep their size."""

    def __init__(self, context: Context, view: pg.ViewBox) -> None:
        super().__init__(view)
        self._context = context
        self._view = view
        self.image: Image | None = None
        self.tiles = Tiles(context.tile_loader, self)
        self._dots = Dots(context, self)
        self._marks = MarkCache()
        self.hidden = False
        self.ruler: QLineF | None = None
        self.dragged_to: QPointF | None = None
        self.resized_to: float | None = None
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        for signal in (self.tiles.changed, self._dots.changed, context.selection.types_shown_changed):
            signal.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    @property
    def zoom(self) -> float:
        return float(max(self._view.width(), 1) / self._view.viewRect().width())

    def to_screen(self, x: float, y: float) -> QPointF:
        return (QPointF(x, y) - self._view.viewRect().topLeft()) * self.zoom  # type: ignore[no-any-return]

    def cell_at(self, point: QPointF) -> Cell | None:
        """The nearest cell whose ring holds this point of the image."""
        if self.image is None:
            return None
        snapshot = self._context.session.snapshot
        nearest = snapshot.map_of(self.image.id).nearest(point.x(), point.y(), (self._ring_radius() + 2) / self.zoom)
        return snapshot.cells[nearest[0]] if len(nearest) else None

    def is_on_handle(self, point: QPointF) -> bool:
        box = self.selected_box()
        if box is None or not self._is_resizable():
            return False
        from_side = abs(abs(point.x() - box.x) - box.side / 2)
        from_top_or_bottom = abs(abs(point.y() - box.y) - box.side / 2)
        return max(from_side, from_top_or_bottom) * self.zoom <= _HANDLE_REACH

    def selected_box(self) -> Box | None:
        cell = self._context.selection.cell
        if cell is None or self.image is None or cell.image_id != self.image.id:
            return None
        box = crop_box(self._as_dragged(cell), self.image, self._context.session.snapshot.settings)
        return box._replace(side=self.resized_to or box.side)

    @property
    def is_near(self) -> bool:
        """Near enough to make out a cell."""
        return self.image is not None and self._ring_radius() >= _LETTERED_RING

    @property
    def is_slide_from_afar(self) -> bool:
        """A screen pixel then spans too much for a click or a drag to place a cell."""
        return self.image is not None and self.image.layout.is_slide and not self.is_near

    def paint(self, painter: QPainter, *_: object) -> None:
        image = self.image
        if image is None or image.id not in self._context.session.snapshot.images:
            return
        view = self._view.viewRect()
        zoom = self.zoom
        self.tiles.paint(painter, view, zoom)
        if self.hidden:
            return
        radius = self._ring_radius()
        ids = self._cells_to_ring(image, view, radius)
        if ids is None:
            self._dots.paint(painter, image, view, zoom)
            ids = self._selected_on(image)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if box := self.selected_box():
            self._draw_box(painter, box)
        self._draw_cells(painter, ids, radius)
        if self.ruler:
            self._draw_ruler(painter, self.ruler)
        draw_scale_bar(painter, QPointF(12, self._view.height() - 12), zoom, image.mpp, longest=150)

    def _cells_to_ring(self, image: Image, view: QRectF, radius: float) -> Ids | None:
        """Those whose marks may reach into the view. None where they are too many or too small, and so become dots."""
        if image.layout.is_slide and radius == _SMALLEST_RING:
            return None
        cells = self._context.session.snapshot.map_of(image.id)
        reach = max(3 * radius, 30) / self.zoom
        around = corners(view.adjusted(-reach, -reach, reach, reach))
        if cells.most_within(around) >= _SURELY_A_CROWD:
            return None
        selection = self._context.selection
        ids = cells.within(around)
        ids = ids[
            selection.are_shown(ids) | self._context.overlay.for_the_reader(ids) | np.isin(ids, selection.ids[-1:])
        ]
        return ids if len(ids) <= _CROWD else None

    def _selected_on(self, image: Image) -> Ids:
        selection = self._context.selection
        cell = selection.cell
        return selection.ids[-1:] if cell and cell.image_id == image.id else NO_IDS

    def _draw_ruler(self, painter: QPainter, ruler: QLineF) -> None:
        start = self.to_screen(ruler.x1(), ruler.y1())
        end = self.to_screen(ruler.x2(), ruler.y2())
        for pen in (QPen(_HALO, 4), QPen(marks.INK, 2)):
            painter.setPen(pen)
            painter.drawLine(start, end)

    def _draw_cells(self, painter: QPainter, ids: Ids, radius: float) -> None:
        columns = self._context.session.snapshot.columns
        selection = self._context.selection
        view = self._view.viewRect()
        places = np.column_stack([columns.x[ids], columns.y[ids]])
        if self.dragged_to is not None:
            places[np.isin(ids, selection.ids)] = self.dragged_to.x(), self.dragged_to.y()
        centres = np.rint((places - (view.left(), view.top())) * self.zoom).clip(-1e8, 1e8).astype(int)
        in_focus = columns.plane[ids] == selection.plane
        outlined = np.isin(ids, self._draw_outlines(painter, ids[in_focus]))
        for chosen, opacity in ((~in_focus, _OUT_OF_FOCUS), (in_focus, 1)):
            painter.setOpacity(opacity)
            self._draw_rings(painter, ids[chosen], centres[chosen], outlined[chosen], round(radius))
            self._draw_flags(painter, ids[chosen], centres[chosen], round(radius))
        self._draw_captions(painter, ids, centres, round(radius))

    def _as_dragged(self, cell: Cell) -> Cell:
        if self.dragged_to is None or cell != self._context.selection.cell:
            return cell
        return replace(cell, x=self.dragged_to.x(), y=self.dragged_to.y())

    def _is_resizable(self) -> bool:
        return self.image is not None and (self.image.kind == "field" or self.image.mpp is not None)

    def _ring_radius(self) -> float:
        """In screen pixels."""
        snapshot = self._context.session.snapshot
        assert self.image is not None
        side = box_at(0, 0, self.image, snapshot.settings).side
        share = _RING_SHARE if self.image.kind == "field" else 0.5
        radius = side * share
        # Where the scale is unknown, the crop can be far too wide for the cells that were found.
        if nucleus_width := snapshot.found_size(self.image.id):
            radius = min(radius, nucleus_width)
        return max(radius * self.zoom, _SMALLEST_RING)

    def _draw_outlines(self, painter: QPainter, ids: Ids) -> list[int]:
        """From afar, only clusters and the selected cell. Returns the cells that need no ring."""
        outlines = self._context.outlines
        if not outlines.visible:
            return []
        shapes = {cell_id: shape for cell_id in ids.tolist() if (shape := outlines.shape(cell_id))}
        if not shapes:
            return []
        painter.save()
        painter.scale(self.zoom, self.zoom)
        painter.translate(-self._view.viewRect().topLeft())
        _draw_clusters(painter, outlines.clusters)
        flags = self._context.session.snapshot.columns.flags
        selected = self._context.selection.ids[-1:].tolist()
        is_near = self.is_near
        # Qt draws a line of one pixel many times faster than a wider one.
        width = 1.2 if len(shapes) < _FEW_OUTLINES else 1
        for cell_id, shape in shapes.items():
            reliable = not flags[cell_id]
            if cell_id in selected:
                draw_shape(painter, shape, reliable=reliable, width=1.8)
            elif is_near:
                draw_shape(painter, shape, reliable=reliable, width=width, cell=reliable)
        painter.restore()
        return list(shapes) if is_near else []

    def _draw_box(self, painter: QPainter, box: Box) -> None:
        side = box.side * self.zoom
        square = QRectF(self.to_screen(box.x - box.side / 2, box.y - box.side / 2), QSizeF(side, side))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(_HALO, 3.5), QPen(marks.INK, 1.5)):
            painter.setPen(pen)
            painter.drawRect(square)
        if self._is_resizable():
            painter.setBrush(QColor("white"))
            for corner in (square.topLeft(), square.topRight(), square.bottomLeft(), square.bottomRight()):
                painter.drawRect(QRectF(corner.x() - 3.5, corner.y() - 3.5, 7, 7))

    def _draw_rings(self, painter: QPainter, ids: Ids, centres: Ids, outlined: NDArray[np.bool_], radius: int) -> None:
        if self.image is None or self.image.kind != "field":  # a picture of one cell needs no pointer
            return
        session = self._context.session
        columns = session.snapshot.columns
        side = 2 * radius + 12
        codes = columns.label[ids]
        for code in np.unique(codes).tolist():
            label = columns.labels[code]
            ringed = codes == code
            if label:
                style = marks.label_style(session.scheme, label)
            else:
                style = None
                ringed &= ~outlined  # an outline points an unlabelled cell out already
            draw_ring = partial(_draw_ring, style, radius)
            self._marks.draw(painter, ("ring", label, radius), (side, side), draw_ring, centres[ringed].tolist())

    def _draw_flags(self, painter: QPainter, ids: Ids, centres: Ids, radius: int) -> None:
        overlay = self._context.overlay
        if overlay.visible:
            self._marks.brackets(painter, radius + 3, centres[overlay.flagged(ids)].tolist())
            self._marks.diamond(painter, radius + 8, centres[overlay.unfamiliar(ids)].tolist())

    def _draw_captions(self, painter: QPainter, ids: Ids, centres: Ids, radius: int) -> None:
        """Half-covered numbers mislead. So in a crowd the selected cell and the highest scores get the room."""
        session = self._context.session
        overlay = self._context.overlay
        columns = session.snapshot.columns
        is_selected = np.isin(ids, self._context.selection.ids[-1:])
        has_room = is_selected | (radius >= _LETTERED_RING)
        probabilities = overlay.probabilities(ids) if overlay.visible else np.full(len(ids), np.nan)
        wants_tag = ~np.isnan(probabilities) & (has_room | overlay.flagged(ids))
        wants_badge = has_room & (columns.label[ids] > 0)
        by_priority = np.lexsort([-np.nan_to_num(probabilities), ~is_selected])
        captioned = by_priority[(wants_tag | wants_badge)[by_priority]][:_MOST_TAGS]

        height = int(self._view.height())
        space = _FreeSpace(height)
        badge_side = 2 * marks.BADGE_RADIUS
        for index, score in zip(captioned.tolist(), overlay.scores_of(ids[captioned]), strict=True):
            x, y = centres[index].tolist()
            cell_id = int(ids[index])
            if wants_tag[index] and score:
                lowest_top = max(height - marks.TAG_HEIGHT, y)  # at the bottom edge, the tag moves into the ring
                tag_y = round(min(y + radius + 2, lowest_top) + marks.TAG_HEIGHT / 2)
                if space.claim(x, tag_y, marks.tag_width(score.text), marks.TAG_HEIGHT):
                    self._marks.tag(painter, score, x, tag_y)
            badge_y = y - radius - 4
            if wants_badge[index] and space.claim(x, badge_y, badge_side, badge_side):
                style = marks.label_style(session.scheme, columns.labels[columns.label[cell_id]])
                self._marks.badge(painter, style, x, badge_y)


class _FreeSpace:
    """Which parts of the screen no caption covers yet. Each row of small squares is an integer, a bit for each."""

    _SQUARE = 3  # pixels
    _MOST_COLUMNS = 5000  # wider than any screen. A selected cell may lie far beyond it.

    def __init__(self, height: int) -> None:
        self._taken = [0] * (height // self._SQUARE + 1)

    def claim(self, x: float, y: float, width: float, height: float) -> bool:
        """Takes the rectangle around this centre, unless it is off the screen or part of it is taken."""
        taken = self._taken
        columns = self._squares(x, width, self._MOST_COLUMNS)
        rows = self._squares(y, height, len(taken))
        if not columns or not rows:
            return False
        bits = ((1 << len(columns)) - 1) << columns.start
        for row in rows:
            if taken[row] & bits:
                return False
        for row in rows:
            taken[row] |= bits
        return True

    def _squares(self, middle: float, length: float, limit: int) -> range:
        start = round((middle - length / 2) / self._SQUARE)
        stop = round((middle + length / 2) / self._SQUARE)
        return range(max(start, 0), min(stop, limit))


def _draw_clusters(painter: QPainter, hulls: Sequence[QPolygonF]) -> None:
    pen = QPen(_CLUSTER, 1)
    pen.setCosmetic(True)
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for hull in hulls:
        painter.drawPolygon(hull)


def _draw_ring(style: marks.LabelStyle | None, radius: float, painter: QPainter, centre: QPointF) -> None:
    pen = QPen(style.colour, 2) if style else QPen(marks.INK, 1.3, Qt.PenStyle.DashLine)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for each in (QPen(_HALO, pen.widthF() + 1.6), pen):
        painter.setPen(each)
        painter.drawEllipse(centre, radius, radius)
