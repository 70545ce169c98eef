"""What clicks and drags do on the slide."""

from collections.abc import Sequence
from typing import Any, Literal

import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPoint, QPointF, Qt, Signal

from cytoreview.gui.features.slide.layers.markers import Markers
from cytoreview.gui.state.context import Context
from cytoreview.project.notebook import Purpose, Region
from cytoreview.project.records import Cell, Image

Tool = Literal["scale bar", "ruler"] | Purpose

_SMALLEST_CROP = 16  # pixels
# In screen pixels.
_LASSO_STEP = 4
_SMALLEST_REGION = 12


def _rounded(point: QPointF) -> tuple[float, float]:
    return round(point.x(), 1), round(point.y(), 1)


def _area_of(corners: Sequence[tuple[float, float]]) -> float:
    import shapely

    return float(shapely.MultiPoint(corners).convex_hull.area)


class SlideBox(pg.ViewBox):  # type: ignore[misc]
    """Pans and zooms, and turns clicks and drags on cells into edits."""

    menu_wanted = Signal(QPoint, QPointF, bool)  # where on the screen and on the image, and whether on a cell
    measured = Signal(float)  # the length of a scale bar, in pixels
    tool_changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self._context = context
        self.markers = Markers(context, self)
        self.panning_only = False
        self.tool: Tool | None = None
        self._dragging: Literal["view", "tool", "box", "cell"] = "view"
        self._grip = QPointF()  # from the pointer to the centre of the dragged cell
        self.disableAutoRange()

    def take(self, tool: Tool | None) -> None:
        """With a tool in hand, a drag uses it, and a click adds no cell."""
        self.tool = tool
        self.markers.ruler = None
        self.markers.lasso = None
        self.markers.update()
        self.tool_changed.emit()

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        image = self.markers.image
        point = self.mapToView(event.pos())
        if image is None or self.panning_only or self.tool or event.double():
            return
        cell = self._clicked_cell(image, point)
        if cell:
            self._context.selection.select([cell.id])
        elif not image.contains(point.x(), point.y()):
            return
        if event.button() == Qt.MouseButton.RightButton:
            self.menu_wanted.emit(event.screenPos().toPoint(), point, cell is not None)
        elif event.button() == Qt.MouseButton.LeftButton and cell is None:
            self.add_cell(image, point)

    def add_cell(self, image: Image, point: QPointF) -> None:
        if self.markers.is_slide_from_afar:
            self._context.editor.said.emit("Zoom in to add a cell.")
        else:
            self._context.editor.add_cell(image, point.x(), point.y())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        start = self.mapToView(event.buttonDownPos())
        point = self.mapToView(event.pos())
        cell = self._context.selection.cell
        image = self.markers.image
        if event.isStart():
            self._start_drag(start, event.button())
        if self._dragging == "tool":
            self._drag_tool(QLineF(start, point), is_dropped=event.isFinish())
        elif self._dragging == "view" or cell is None or image is None:
            self.translateBy(self.mapToView(event.lastPos()) - point)
            self.sigRangeChangedManually.emit((True, True))
        elif self._dragging == "cell":
            self._drag_cell(image, cell, point + self._grip, is_dropped=event.isFinish())
        else:
            self._drag_box(image, cell, point, is_dropped=event.isFinish())

    def _clicked_cell(self, image: Image, point: QPointF) -> Cell | None:
        if image.kind == "cell":  # any click on a picture of one cell means that cell
            return next(iter(self._context.session.snapshot.cells_of(image.id).values()), None)
        return self.markers.cell_at(point)

    def _drag_tool(self, line: QLineF, *, is_dropped: bool) -> None:
        tool = self.tool
        if tool in ("search", "leave out"):
            self._drag_lasso(tool, line, is_dropped=is_dropped)
        elif tool:
            self.markers.ruler = line
        self.markers.update()
        if is_dropped and tool == "scale bar":
            self.take(None)
            self.measured.emit(line.length())

    def _drag_lasso(self, purpose: Purpose, line: QLineF, *, is_dropped: bool) -> None:
        corners = self.markers.lasso.corners if self.markers.lasso else (_rounded(line.p1()),)
        if QLineF(QPointF(*corners[-1]), line.p2()).length() * self.markers.zoom >= _LASSO_STEP:
            corners += (_rounded(line.p2()),)
        region = Region(purpose, corners)
        self.markers.lasso = region
        image = self.markers.image
        if not is_dropped or image is None:
            return
        if _area_of(corners) * self.markers.zoom**2 < _SMALLEST_REGION**2:
            self.markers.lasso = None
            self._context.editor.said.emit("That line encloses nothing. Draw all the way around the part.")
            return
        self.take(None)
        self._context.editor.save(f"Draw a region to {purpose}", lambda edit: edit.add_entry(image.id, region))

    def _drag_cell(self, image: Image, cell: Cell, centre: QPointF, *, is_dropped: bool) -> None:
        x = min(max(centre.x(), 0.0), float(image.width))
        y = min(max(centre.y(), 0.0), float(image.height))
        self.markers.dragged_to = QPointF(x, y)
        if is_dropped:
            self._context.editor.move_cell(cell.id, x, y)
            self._end_drag()
        self.markers.update()

    def _drag_box(self, image: Image, cell: Cell, corner: QPointF, *, is_dropped: bool) -> None:
        side = max(2 * abs(corner.x() - cell.x), 2 * abs(corner.y() - cell.y), _SMALLEST_CROP)
        self.markers.resized_to = side
        if is_dropped:
            self._context.editor.resize_crop(image, side)
            self._end_drag()
        self.markers.update()

    def _end_drag(self) -> None:
        self.markers.dragged_to = None
        self.markers.resized_to = None

    def _start_drag(self, point: QPointF, mouse_button: Qt.MouseButton) -> None:
        """Only the selected cell moves, so that panning across a crowded field shifts nothing."""
        cell = self._context.selection.cell
        self._dragging = "view"
        if self.panning_only or mouse_button != Qt.MouseButton.LeftButton:
            return
        if self.tool:
            self._dragging = "tool"
        elif cell is None or self.markers.is_slide_from_afar:
            return
        elif self.markers.is_on_handle(point):
            self._dragging = "box"
        elif self.markers.cell_at(point) == cell and self._shows_a_field():
            self._dragging = "cell"
            self._grip = QPointF(cell.x, cell.y) - point

    def _shows_a_field(self) -> bool:
        return self.markers.image is not None and self.markers.image.kind == "field"
