"""The selected cell, enlarged, beside its slide's reference cell at the same scale."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import tooltip
from cytoreview.gui.widgets.keys import key_of
from cytoreview.gui.widgets.outline_shapes import draw_shape
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.records import Cell, Image
from cytoreview.review.crop_boxes import Box, tile_box

_PIXELS = 384
_LEAST_HEIGHT = 140
_GAP = 6
_NUCLEI_ACROSS = 5  # at most, so that a small cell in a large crop can still be judged
_SMALLEST_NUCLEUS = 14  # pixels across. A smaller reference would enlarge too much.
_FIELD_OVERHANG = 1.25  # a field's crop may be this much wider than its panel, since its cell is in the middle
_HINT = (
    "Hyperchromasia is measured against the reference cell, which is a benign cell of middling darkness on this slide. "
    "CytoReview may choose another as you label, and the hyperchromasia then changes. To keep one as the reference, "
    "select it and press {key}. Double-click the reference to go there."
)


def _times_coarser(image: Image, other: Image) -> float:
    if image.mpp and other.mpp:
        return image.mpp / other.mpp
    if image.estimated_size and other.estimated_size:
        return other.estimated_size / image.estimated_size
    return 1


class CloseUp(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.setMinimumHeight(_LEAST_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setToolTip(tooltip(_HINT.format(key=key_of(context.actions["reference"]))))
        for signal in (context.pictures.crops_ready, context.heat_maps.changed, context.outlines.changed):
            signal.connect(self._repaint)

    def sizeHint(self) -> QSize:
        return QSize(150, _LEAST_HEIGHT)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setMaximumHeight(max(round(self.width() * 0.7), _LEAST_HEIGHT))

    def _repaint(self) -> None:
        self.update()

    def enterEvent(self, event: QEvent) -> None:
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        reference = self._reference()
        if reference and event.position().x() > self.width() / 2:
            self._context.selection.select([reference.id])

    def paintEvent(self, event: QPaintEvent) -> None:
        cell = self._context.selection.cell
        reference = self._reference()
        whole = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            if cell is None:
                self._draw_panel(painter, whole, "Click a cell to see it here.")
                return
            own = QRectF(0, 0, (self.width() - _GAP) / 2, self.height()) if reference else whole
            image = self._context.session.image_of(cell)
            box = self._box(cell)
            overhang = _FIELD_OVERHANG if image.kind == "field" else 1
            zoom = min(own.height(), own.width() * overhang) / box.side
            if self._draw_cell(painter, own, cell, box.x, box.y, zoom):
                self._draw_marks(painter, own, cell, box, zoom)
                draw_scale_bar(painter, own.bottomLeft() + QPointF(4, -4), zoom, image.mpp, own.width() / 3.5)
            if reference:
                other = self._context.session.image_of(reference)
                area = whole.adjusted(own.width() + _GAP, 0, 0, 0)
                same_scale = _times_coarser(other, image)
                self._draw_cell(painter, area, reference, reference.x, reference.y, zoom * same_scale)
                self._draw_caption(painter, area, "Your reference" if reference.is_reference else "Reference")

    def _reference(self) -> Cell | None:
        """A heat map takes the whole width."""
        context = self._context
        cell = self._context.selection.cell
        if cell is None or context.heat_maps.shown:
            return None
        return context.session.worksheets.reference_on(context.session.image_of(cell))

    def _box(self, cell: Cell) -> Box:
        session = self._context.session
        settings = session.snapshot.settings
        reference = self._reference()
        image = session.image_of(cell)
        box = tile_box(cell, image, settings)
        has_a_scale = image.mpp or (image.estimated_size and settings.crop_nuclei)
        if image.kind == "field" and not has_a_scale and reference and reference.measurements:
            own = cell.measurements.nucleus_diameter if cell.measurements else 0
            nucleus = max(reference.measurements.nucleus_diameter, own / 2, _SMALLEST_NUCLEUS)
            return box._replace(side=min(box.side, round(_NUCLEI_ACROSS * nucleus)))
        return box

    def _draw_panel(self, painter: QPainter, area: QRectF, words: str = "") -> None:
        rounded = QPainterPath()
        rounded.addRoundedRect(area, 8, 8)
        painter.setClipPath(rounded)
        painter.fillPath(rounded, QColor(colours().window))
        painter.setPen(QColor(colours().muted))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, words)

    def _draw_cell(self, painter: QPainter, area: QRectF, cell: Cell, x: float, y: float, zoom: float) -> bool:
        side = round(max(area.width(), area.height()) / zoom)
        pixels = _PIXELS * math.ceil(side * zoom * self.devicePixelRatioF() / _PIXELS)
        crop = self._context.pictures.crop(self._context.session.image_of(cell), cell.plane, Box(x, y, side), pixels)
        is_unreadable = crop is not None and crop.isNull()
        self._draw_panel(painter, area, "The image cannot be read." if is_unreadable else "")
        if crop is None or is_unreadable:
            return False
        square = QRectF(0, 0, side * zoom, side * zoom)
        square.moveCenter(area.center())
        painter.drawImage(square, crop)
        painter.strokePath(painter.clipPath(), QPen(QColor(colours().border), 2))
        return True

    def _draw_marks(self, painter: QPainter, area: QRectF, cell: Cell, box: Box, zoom: float) -> None:
        heat_maps = self._context.heat_maps
        outlines = self._context.outlines
        painter.save()
        painter.translate(area.center())
        painter.scale(zoom, zoom)
        painter.translate(-box.x, -box.y)
        if picture := heat_maps.picture():
            (x, y, side), heat = picture  # the model's crop, which may differ from the project's
            painter.drawImage(QRectF(x - side / 2, y - side / 2, side, side), heat)
        elif outlines.visible or self.underMouse():
            shape = outlines.shape(cell.id)
            if shape and cell.measurements:
                draw_shape(painter, shape, reliable=not cell.measurements.flags, width=1.2)
        painter.restore()
        if heat_maps.caption:
            self._draw_caption(painter, area, heat_maps.caption)

    def _draw_caption(self, painter: QPainter, area: QRectF, caption: str) -> None:
        strip = QRectF(area.left(), 0, area.width(), 17)
        painter.fillRect(strip, QColor(20, 24, 29, 170))
        painter.setFont(font(11))
        painter.setPen(QColor("white"))
        painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, caption)
