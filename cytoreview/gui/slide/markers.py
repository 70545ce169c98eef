"""Draws the cells, their outlines, labels and scores, the crop box and the scale bar over a slide."""

import itertools
from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from cytoreview.gui import marks
from cytoreview.gui.context import Context
from cytoreview.gui.outline_shapes import NUCLEUS_COLOUR, draw_shape
from cytoreview.gui.overlay_settings import ShownScore
from cytoreview.gui.slide.scale_bar import draw_scale_bar
from cytoreview.project.records import Cell, Image
from cytoreview.workflows.boxes import Box, crop_box

_RING_SHARE = 0.25  # of the crop's side: wide enough to leave the nucleus uncovered
_SMALLEST_RING, _LETTERED_RING = 5.0, 10.0
_HANDLE = 5.0
_GRID = 3
_CROWD = 500  # cells in view, from which rings and outlines are too slow, and hide the slide
_CLUSTER = QColor("#b5179e")
_HALO = QColor(255, 255, 255, 200)


class Markers(pg.GraphicsWidget):  # type: ignore[misc]
    """One item for all of it, painted in screen pixels, so that text and lines keep their size."""

    def __init__(self, context: Context, view: pg.ViewBox) -> None:
        super().__init__(view)
        self._context, self._view = context, view
        self.image: Image | None = None
        self.hidden = False
        self.dragged_to: QPointF | None = None
        self.resized_to: float | None = None
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.setZValue(100)

    @property
    def zoom(self) -> float:
        return float(max(self._view.width(), 1) / self._view.viewRect().width())

    def to_screen(self, x: float, y: float) -> QPointF:
        return (QPointF(x, y) - self._view.viewRect().topLeft()) * self.zoom  # type: ignore[no-any-return]

    def cell_at(self, point: QPointF) -> Cell | None:
        """The nearest cell whose ring holds this point of the image."""
        if self.image is None:
            return None
        cells = list(self._context.session.snapshot.cells_of(self.image.id).values())

        def distance(cell: Cell) -> float:
            return float(((cell.x - point.x()) ** 2 + (cell.y - point.y()) ** 2) ** 0.5) * self.zoom

        nearest = min(cells, key=distance, default=None)
        return nearest if nearest and distance(nearest) <= self._ring_radius(cells[-1]) + 2 else None

    def is_on_handle(self, point: QPointF) -> bool:
        box = self.selected_box()
        if box is None or not self._is_resizable():
            return False
        off_x, off_y = (
            abs(abs(offset) - box.side / 2) * self.zoom for offset in (point.x() - box.x, point.y() - box.y)
        )
        return max(off_x, off_y) <= _HANDLE + 3

    def selected_box(self) -> Box | None:
        cell = self._context.selection.cell
        if cell is None or self.image is None or cell.image_id != self.image.id:
            return None
        box = crop_box(self._as_dragged(cell), self.image, self._context.session.snapshot.settings)
        return box._replace(side=self.resized_to or box.side)

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.image is None or self.hidden:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if box := self.selected_box():
            self._draw_box(painter, box)
        reach = 200 / self.zoom
        visible = self._view.viewRect().adjusted(-reach, -reach, reach, reach)
        cells = [self._as_dragged(cell) for cell in self._context.session.snapshot.cells_of(self.image.id).values()]
        corner, zoom = self._view.viewRect().topLeft(), self.zoom
        placed = [
            (cell, (QPointF(cell.x, cell.y) - corner) * zoom) for cell in cells if visible.contains(cell.x, cell.y)
        ]
        radius = self._ring_radius(cells[-1]) if cells else 0
        outlined = self._draw_outlines(painter, [cell for cell, _ in placed], radius)
        is_crowded = len(placed) > _CROWD
        if is_crowded:
            painter.setPen(QPen(NUCLEUS_COLOUR.darker(130), 2.5))
            painter.drawPoints([centre for cell, centre in placed if cell.label is None])
        for cell, centre in placed:
            # A dot or an outline points an unlabelled cell out already, and a ring would hide it.
            self._draw_ring(
                painter, cell, centre, radius, needed=bool(cell.label) or not (is_crowded or cell.id in outlined)
            )
        self._draw_captions(painter, placed, radius)
        draw_scale_bar(painter, QPointF(12, self._view.height() - 12), self.zoom, self.image.mpp, 150)

    def _as_dragged(self, cell: Cell) -> Cell:
        if self.dragged_to is None or cell != self._context.selection.cell:
            return cell
        return replace(cell, x=self.dragged_to.x(), y=self.dragged_to.y())

    def _is_resizable(self) -> bool:
        return self.image is not None and (self.image.kind == "field" or self.image.mpp is not None)

    def _ring_radius(self, cell: Cell) -> float:
        assert self.image is not None
        side = crop_box(cell, self.image, self._context.session.snapshot.settings).side
        share = _RING_SHARE if self.image.kind == "field" else 0.5
        # Where the scale is unknown, the crop can be far too wide for the cells that were found.
        return max(min(side * share, cell.found_size or side) * self.zoom, _SMALLEST_RING)

    def _draw_outlines(self, painter: QPainter, cells: list[Cell], radius: float) -> set[int]:
        """From afar, only clusters and the selected cell. Returns the cells that got an outline."""
        outlines, selected = self._context.outlines, self._context.selection.cell
        is_near = radius >= _LETTERED_RING and len(cells) <= _CROWD
        if not outlines.visible or not any(outlines.shape(cell) for cell in cells):
            return set()
        shaped = [(cell, shape) for cell in cells if (is_near or cell is selected) and (shape := outlines.shape(cell))]
        painter.save()
        painter.scale(self.zoom, self.zoom)
        painter.translate(-self._view.viewRect().topLeft())
        painter.setBrush(Qt.BrushStyle.NoBrush)
        pen = QPen(_CLUSTER, 1.2, Qt.PenStyle.DashDotLine)
        pen.setCosmetic(True)
        painter.setPen(pen)
        for hull in outlines.clusters:
            painter.drawPolygon(hull)
        for cell, shape in shaped:
            reliable, is_selected = not (cell.measurements and cell.measurements.flags), cell is selected
            draw_shape(
                painter, shape, reliable=reliable, width=1.8 if is_selected else 1.2, cell=reliable or is_selected
            )
        painter.restore()
        return {cell.id for cell, _ in shaped} if is_near else set()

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

    def _draw_ring(self, painter: QPainter, cell: Cell, centre: QPointF, radius: float, *, needed: bool) -> None:
        # A picture of one cell needs no ring to point the cell out.
        if needed and self.image and self.image.kind == "field":
            if cell.label:
                pen = QPen(marks.label_look(self._context.session.scheme, cell.label).colour, 2)
            else:
                pen = QPen(marks.INK, 1.3, Qt.PenStyle.DashLine)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for each in (QPen(_HALO, pen.widthF() + 1.6), pen):
                painter.setPen(each)
                painter.drawEllipse(centre, radius, radius)
        if (score := self._score(cell)) and score.flagged:
            marks.draw_brackets(painter, centre, radius + 3)

    def _score(self, cell: Cell) -> ShownScore | None:
        return self._context.overlay.score(cell) if self._context.overlay.visible else None

    def _draw_captions(self, painter: QPainter, placed: list[tuple[Cell, QPointF]], radius: float) -> None:
        """Half-covered numbers mislead. So in a crowd the selected cell and the highest scores get the room."""
        selected, taken = self._context.selection.cell, set[tuple[int, int]]()

        def claim(centre: QPointF, width: float, height: float) -> bool:
            columns, rows = (
                range(round((middle - size / 2) / _GRID), round((middle + size / 2) / _GRID))
                for middle, size in ((centre.x(), width), (centre.y(), height))
            )
            squares = set(itertools.product(columns, rows))
            is_free = taken.isdisjoint(squares)
            taken.update(squares if is_free else ())
            return is_free

        scored = [(cell, centre, self._score(cell)) for cell, centre in placed]
        scored.sort(key=lambda each: (each[0] != selected, -each[2].probability if each[2] else 0))
        for cell, centre, score in scored:
            has_room = radius >= _LETTERED_RING or cell == selected
            if score and (score.flagged or has_room):
                top = min(centre.y() + radius + 2, max(self._view.height() - marks.TAG_HEIGHT, centre.y()))
                if claim(
                    QPointF(centre.x(), top + marks.TAG_HEIGHT / 2), marks.tag_width(score.text), marks.TAG_HEIGHT
                ):
                    marks.draw_tag(painter, QPointF(centre.x(), top), score.text, score.probability)
            above = centre - QPointF(0, radius + 4)
            if cell.label and has_room and claim(above, 2 * marks.BADGE_RADIUS, 2 * marks.BADGE_RADIUS):
                marks.draw_badge(painter, above, marks.label_look(self._context.session.scheme, cell.label))
