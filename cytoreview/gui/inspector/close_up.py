"""The selected cell, enlarged, with no marks on it unless a heat map is asked for."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cytoreview.gui.context import Context
from cytoreview.gui.slide.scale_bar import draw_scale_bar
from cytoreview.gui.theme import colours
from cytoreview.workflows.boxes import Box, crop_box

_PIXELS = 384


class CloseUp(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.setMinimumHeight(150)
        self.setMaximumHeight(300)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        context.pictures.crops_ready.connect(self._repaint)

        context.heat_maps.changed.connect(self._repaint)

    def sizeHint(self) -> QSize:
        return QSize(150, 150)

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        session, cell = self._context.session, self._context.selection.cell
        side = min(self.width(), self.height())
        square = QRectF((self.width() - side) / 2, 0, side, side)
        outline = QPainterPath()
        outline.addRoundedRect(QRectF(self.rect()), 8, 8)
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillPath(outline, QColor(colours().window))
            painter.setClipPath(outline)
            painter.setPen(QColor(colours().muted))
            if cell is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Click a cell to see it here.")
                return
            image = session.image_of(cell)
            box = crop_box(cell, image, session.snapshot.settings)
            crop = self._context.pictures.crop(image, box, _PIXELS)
            if crop is not None and crop.isNull():
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "The image cannot be read.")
            elif crop is not None:
                painter.drawImage(square, crop)
                self._draw_heat_map(painter, square, box)
                draw_scale_bar(painter, square.bottomLeft() + QPointF(5, -5), side / box.side, image.mpp, side / 3)

    def _draw_heat_map(self, painter: QPainter, square: QRectF, box: Box) -> None:
        source = self._context.heat_maps
        if picture := source.picture():
            covered, heat = picture  # the model's crop, which may differ from the project's
            zoom = square.width() / box.side
            area = QRectF(0, 0, covered.side * zoom, covered.side * zoom)
            area.moveCenter(square.center() + QPointF(covered.x - box.x, covered.y - box.y) * zoom)
            painter.drawImage(area, heat)
        if source.caption:
            strip = QRectF(0, 0, self.width(), 20)
            painter.fillRect(strip, QColor(20, 24, 29, 200))
            painter.setPen(QColor("white"))
            painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, source.caption)
