"""Draws a slide with its marks. Unless the reader asks for more, few cells have one, and none lies on a nucleus."""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.highlight import Nucleus, draw_highlight, transform_of
from cytoreview.gui.cells.image_tiles import Tiles
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.features.slide.layers.captions import Captions
from cytoreview.gui.features.slide.layers.dots import Dots, corners
from cytoreview.gui.features.slide.layers.drawings import draw_regions, draw_ruler
from cytoreview.gui.features.slide.layers.pointers import Pointers
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.outline_shapes import draw_shape
from cytoreview.project.cell_columns import Ids
from cytoreview.project.notebook import Entry, Note, Region
from cytoreview.project.records import Cell, Image
from cytoreview.review.crop_boxes import Box, box_at, crop_box, nucleus_radii, typical_nucleus

_RING_SHARE = 0.25  # of the crop's side: wide enough to leave the nucleus uncovered
# In screen pixels.
_SMALLEST_RING = 5.0
_NEAR_RING = 10.0
_HANDLE_REACH = 8.0  # from a corner of the crop box, within which it can be grabbed
_PIN_REACH = 9.0
_SMALLEST_NUCLEUS = 1.5  # across. Smaller ones are specks, and their marks become dots.
# Cells in view.
_MOST_POINTED_AT = 5000
_CROWD = 300  # from which outlines and numbers are too slow, and hide the slide
_FEW_OUTLINES = _CROWD // 20
_MOST_NEIGHBOURS = 40
_NEIGHBOURHOOD = 4  # in typical nuclei
_OUT_OF_FOCUS = 0.4  # the opacity of a mark on another plane
_CLUSTER = QColor("#b5179e")


class Markers(pg.GraphicsWidget):  # type: ignore[misc]
    """One item for all of it, painted in screen pixels, so that text and lines keep their size."""

    def __init__(self, context: Context, view: pg.ViewBox) -> None:
        super().__init__(view)
        self._context = context
        self._view = view
        self.image: Image | None = None
        self.tiles = Tiles(context.tile_loader, context.display, self)
        self._dots = Dots(context, self)
        self._pointers = Pointers(context, self)
        self._captions = Captions(context)
        self._marks = MarkCache()
        self.hidden = False
        self.hovered: int | None = None  # a cell's id
        self.ruler: QLineF | None = None
        self.lasso: Region | None = None  # while it is being drawn
        self.dragged_to: QPointF | None = None
        self.resized_to: float | None = None
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        for signal in (
            self.tiles.changed,
            self._dots.changed,
            self._pointers.changed,
            context.outlines.changed,
            context.selection.types_shown_changed,
            context.session.notebook_changed,
        ):
            signal.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    @property
    def zoom(self) -> float:
        return float(max(self._view.width(), 1) / self._view.viewRect().width())

    def to_screen(self, x: float, y: float) -> QPointF:
        return self._transform.map(QPointF(x, y))

    def cell_at(self, point: QPointF) -> Cell | None:
        """The nearest cell whose ring or nucleus holds this point of the image."""
        if self.image is None:
            return None
        snapshot = self._context.session.snapshot
        ring = (self._ring_radius() + 2) / self.zoom
        near = snapshot.map_of(self.image.id).nearest(point.x(), point.y(), _NEIGHBOURHOOD * ring, _MOST_NEIGHBOURS)
        distances = np.hypot(snapshot.columns.x[near] - point.x(), snapshot.columns.y[near] - point.y())
        hit = near[distances <= np.maximum(nucleus_radii(snapshot, self.image, near), ring)]
        return snapshot.cells[hit[0]] if len(hit) else None

    def notes_at(self, point: QPointF) -> list[Entry[Note]]:
        """Those whose pin is at this point of the image, or that are pinned to the cell there."""
        if self.image is None:
            return []
        cell = self.cell_at(point)
        found = []
        for note in self._context.session.notebook.notes_on(self.image.id):
            from_pin = QLineF(point, QPointF(note.content.x, note.content.y)).length() * self.zoom
            if from_pin <= _PIN_REACH or (cell and note.cell_id == cell.id):
                found.append(note)
        return found

    def is_on_handle(self, point: QPointF) -> bool:
        box = self.selected_box()
        if box is None or not self._is_resizable():
            return False
        from_side = abs(abs(point.x() - box.x) - box.side / 2)
        from_top_or_bottom = abs(abs(point.y() - box.y) - box.side / 2)
        return max(from_side, from_top_or_bottom) * self.zoom <= _HANDLE_REACH

    def selected_box(self) -> Box | None:
        """What a model sees of the selected cell. It shows with the outlines."""
        cell = self._selected_cell()
        if cell is None or self.image is None or not self._context.outlines.visible:
            return None
        box = crop_box(cell, self.image, self._context.session.snapshot.settings)
        return box._replace(side=self.resized_to or box.side)

    @property
    def is_near(self) -> bool:
        """Near enough to make out a cell."""
        return self.image is not None and self._ring_radius() >= _NEAR_RING

    @property
    def is_slide_from_afar(self) -> bool:
        """A screen pixel then spans too much for a click or a drag to place a cell."""
        return self.image is not None and self.image.layout.is_slide and not self.is_near

    def paint(self, painter: QPainter, *_: object) -> None:
        self.draw(painter, with_marks=not self.hidden, scale_bar_in=None if self.hidden else self._view.rect())

    def draw(self, painter: QPainter, *, with_marks: bool, scale_bar_in: QRectF | None) -> None:
        image = self.image
        if image is None or image.id not in self._context.session.snapshot.images:
            return
        self.tiles.paint(painter, self._view.viewRect(), self.zoom)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if with_marks:
            self._draw_marks(painter, image)
        if scale_bar_in:
            draw_scale_bar(painter, scale_bar_in.bottomLeft() + QPointF(8, -8), self.zoom, image.mpp, longest=90)

    @property
    def _transform(self) -> QTransform:
        return transform_of(self._view.viewRect(), self.zoom)

    def _draw_marks(self, painter: QPainter, image: Image) -> None:
        regions = [each.content for each in self._context.session.notebook.regions_on(image.id)]
        if self.lasso:
            regions.append(self.lasso)
        draw_regions(painter, self._transform, self._view.rect(), regions)
        ids = self._cells_in_view(image)
        is_all_captioned = False
        if ids is None:
            self._dots.paint(painter, image, self._view.viewRect(), self.zoom)
        elif image.kind == "field":  # a picture of one cell needs no pointer
            self._draw_pointers(painter, image, ids)
            is_all_captioned = self._draw_asked_for(painter, image, ids)
        self._draw_pins(painter, image, are_pointed_at=ids is not None)
        if box := self.selected_box():
            self._draw_box(painter, box)
        selected = self._selected_cell()
        hovered = self._context.session.snapshot.cells_of(image.id).get(self.hovered or 0)
        if hovered and hovered.id not in self._context.selection.ids[-1:]:
            self._draw_highlight(painter, image, hovered, width=0.8, with_caption=not is_all_captioned)
        if selected:
            self._draw_highlight(painter, image, selected, width=2, with_caption=not is_all_captioned)
        if self.ruler:
            draw_ruler(painter, self._transform, self.ruler, image)

    def _cells_in_view(self, image: Image) -> Ids | None:
        """With those whose marks may reach into it. None where they are too many or too small, and so become dots."""
        snapshot = self._context.session.snapshot
        if typical_nucleus(snapshot, image) * self.zoom < _SMALLEST_NUCLEUS:
            return None
        cells = snapshot.map_of(image.id)
        reach = max(3 * self._ring_radius(), 30) / self.zoom
        around = corners(self._view.viewRect().adjusted(-reach, -reach, reach, reach))
        if cells.most_within(around) > _MOST_POINTED_AT:
            return None
        return cells.within(around)

    def _draw_pointers(self, painter: QPainter, image: Image, ids: Ids) -> None:
        overlay = self._context.overlay
        view = self._view.viewRect()
        if self.tiles.pyramid:
            self._pointers.look_at(image, self.tiles.pyramid, view, self.zoom)
        if not overlay.visible:
            return
        in_focus = self._context.session.snapshot.columns.plane[ids] == self._context.selection.plane
        is_unfamiliar = overlay.unfamiliar(ids)
        is_flagged = overlay.flagged(ids) & ~is_unfamiliar
        for on_plane, opacity in ((~in_focus, _OUT_OF_FOCUS), (in_focus, 1)):
            painter.setOpacity(opacity)
            self._pointers.draw(painter, "flagged", ids[on_plane & is_flagged], view, self.zoom)
            self._pointers.draw(painter, "unfamiliar", ids[on_plane & is_unfamiliar], view, self.zoom)

    def _draw_pins(self, painter: QPainter, image: Image, *, are_pointed_at: bool) -> None:
        """A note's text is never drawn, since it may name a patient, and the picture can be saved."""
        cells = self._context.session.snapshot.cells
        on_cells = []
        for note in self._context.session.notebook.notes_on(image.id):
            cell = cells.get(note.cell_id or 0)
            if cell and are_pointed_at and image.kind == "field":
                on_cells.append(cell.id)
                continue
            place = self.to_screen(cell.x, cell.y) if cell else self.to_screen(note.content.x, note.content.y)
            marks.draw_pointer(painter, place, "note", marks.UPWARDS, marks.POINTER)
        self._pointers.draw(painter, "note", np.array(on_cells, np.int64), self._view.viewRect(), self.zoom)

    def _draw_asked_for(self, painter: QPainter, image: Image, ids: Ids) -> bool:
        """Every cell's outline or number, each of which has its key. Says whether the numbers were drawn."""
        context = self._context
        if not context.outlines.visible and not context.overlay.shows_all_numbers:
            return False
        ids = ids[context.selection.are_shown(ids) | context.overlay.for_the_reader(ids)]
        if len(ids) > _CROWD:
            self._dots.paint(painter, image, self._view.viewRect(), self.zoom)
            return False
        snapshot = context.session.snapshot
        view = self._view.viewRect()
        places = np.column_stack([snapshot.columns.x[ids], snapshot.columns.y[ids]])
        centres = np.rint((places - (view.left(), view.top())) * self.zoom).astype(int)
        if context.outlines.visible:
            in_focus = snapshot.columns.plane[ids] == context.selection.plane
            is_outlined = np.isin(ids, self._draw_outlines(painter, ids[in_focus]))
            self._marks.ring(painter, round(self._ring_radius()), centres[~is_outlined].tolist())
        if context.overlay.shows_all_numbers:
            radii = np.rint(nucleus_radii(snapshot, image, ids) * self.zoom).astype(int)
            self._captions.draw_all(painter, ids, centres, radii, int(self._view.height()))
        return context.overlay.shows_all_numbers

    def _draw_highlight(self, painter: QPainter, image: Image, cell: Cell, *, width: float, with_caption: bool) -> None:
        snapshot = self._context.session.snapshot
        reach = _NEIGHBOURHOOD * max(typical_nucleus(snapshot, image), self._ring_radius() / self.zoom)
        near = snapshot.map_of(image.id).nearest(cell.x, cell.y, reach, _MOST_NEIGHBOURS)
        ids = np.append(cell.id, near[near != cell.id])
        facts = ids.tolist(), snapshot.columns.x[ids], snapshot.columns.y[ids], nucleus_radii(snapshot, image, ids)
        own, *neighbours = (
            Nucleus(QPointF(x, y), radius, self._context.outlines.shape(cell_id))
            for cell_id, x, y, radius in zip(*facts, strict=True)
        )
        if own.centre != QPointF(cell.x, cell.y):  # it is being dragged
            own = Nucleus(QPointF(cell.x, cell.y), own.radius)
        is_reliable = cell.measurements is not None and not cell.measurements.flags
        draw_highlight(painter, self._transform, self._view.rect(), own, neighbours, with_cell=is_reliable, width=width)
        if with_caption and (place := self._pointers.caption_place(cell.id)):
            self._captions.draw_one(painter, cell, self._transform.map(place))

    def _selected_cell(self) -> Cell | None:
        """If it is on this image. While it is dragged, it is where the pointer has it."""
        cell = self._context.selection.cell
        if cell is None or self.image is None or cell.image_id != self.image.id:
            return None
        if self.dragged_to is None:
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
        """From afar, only those of groups. Returns the cells that have one drawn."""
        outlines = self._context.outlines
        shapes = {cell_id: shape for cell_id in ids.tolist() if (shape := outlines.shape(cell_id))}
        if not shapes:
            return []
        painter.save()
        painter.setTransform(self._transform, combine=True)
        pen = QPen(_CLUSTER, 1)
        pen.setCosmetic(True)
        painter.setPen(pen)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for hull in outlines.clusters:
            painter.drawPolygon(hull)
        if not self.is_near:
            shapes = {}
        flags = self._context.session.snapshot.columns.flags
        # Qt draws a line of one pixel many times faster than a wider one.
        width = 1.2 if len(shapes) < _FEW_OUTLINES else 1
        for cell_id, shape in shapes.items():
            reliable = not flags[cell_id]
            draw_shape(painter, shape, reliable=reliable, width=width, cell=reliable)
        painter.restore()
        return list(shapes)

    def _draw_box(self, painter: QPainter, box: Box) -> None:
        side = box.side * self.zoom
        square = QRectF(self.to_screen(box.x - box.side / 2, box.y - box.side / 2), QSizeF(side, side))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(marks.HALO, 3.5), QPen(marks.INK, 1.5)):
            painter.setPen(pen)
            painter.drawRect(square)
        if self._is_resizable():
            painter.setBrush(QColor("white"))
            for corner in (square.topLeft(), square.topRight(), square.bottomLeft(), square.bottomRight()):
                painter.drawRect(QRectF(corner.x() - 3.5, corner.y() - 3.5, 7, 7))
