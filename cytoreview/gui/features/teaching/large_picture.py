"""One example, large, with nothing drawn on the picture. Arrows and the scale bar stand in its margins."""

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cytoreview.gui.cells.scale_bar import scale_bar
from cytoreview.gui.features.teaching.drawing import LINE_HEIGHT, draw_picture, draw_words
from cytoreview.gui.state.image_cache import Pictures
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.crop_boxes import Box
from cytoreview.review.teaching.sets import Example

MARGIN = 10
_ARROW = 7
_LONGEST_BAR = 140


def _part_around(example: Example, wanted: QSizeF) -> QRectF:
    """Of the image, in its pixels. Near an edge it moves inwards, to show more cells and no blank."""
    image = example.image
    width = min(wanted.width(), image.width)
    height = min(wanted.height(), image.height)
    left = min(max(example.box.x - width / 2, 0), image.width - width)
    top = min(max(example.box.y - height / 2, 0), image.height - height)
    return QRectF(left, top, width, height)


class LargePicture(QWidget):
    def __init__(self, pictures: Pictures, surroundings: float) -> None:
        """`surroundings` is how much wider than the example's tile it is, in the sides of a single cell's crop."""
        super().__init__()
        self._pictures = pictures
        self._surroundings = surroundings
        self.example: Example | None = None
        self.setMinimumSize(QSize(160, 160))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        pictures.crops_ready.connect(self._repaint)

    def show_example(self, example: Example | None) -> None:
        self.example = example
        self.update()

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        example = self.example
        if example is None:
            return
        room = QRectF(self.rect()).adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN - LINE_HEIGHT)
        side = example.box.side + self._surroundings * example.crop_side
        part = _part_around(example, room.size().scaled(side, side, Qt.AspectRatioMode.KeepAspectRatioByExpanding))
        area = QRectF(QPointF(), part.size().scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(room.center())
        zoom = area.width() / part.width()
        box = Box(part.center().x(), part.center().y(), min(part.width(), part.height()))
        target = area.topLeft() + (QPointF(example.box.x, example.box.y) - part.topLeft()) * zoom
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            draw_picture(painter, area, self._pictures, example.image, example.cell.plane, box)
            _draw_arrows(painter, area, target)
            line = QRectF(area.left(), area.bottom() + MARGIN, self.width() - area.left(), LINE_HEIGHT)
            _draw_scale_bar(painter, line, zoom, example.image.mpp)


def _draw_arrows(painter: QPainter, area: QRectF, target: QPointF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colours().accent_text))
    for tip, outwards in (
        (QPointF(area.left(), target.y()), QPointF(-1, 0)),
        (QPointF(area.right(), target.y()), QPointF(1, 0)),
        (QPointF(target.x(), area.top()), QPointF(0, -1)),
        (QPointF(target.x(), area.bottom()), QPointF(0, 1)),
    ):
        base = tip + outwards * (_ARROW + 1)
        across = QPointF(outwards.y(), outwards.x()) * _ARROW
        painter.drawPolygon([tip + outwards, base + across, base - across])


def _draw_scale_bar(painter: QPainter, line: QRectF, zoom: float, mpp: float | None) -> None:
    length, caption = scale_bar(zoom, mpp, min(line.width() / 3, _LONGEST_BAR))
    if not mpp:
        caption += ", pixel size not set"
    painter.fillRect(QRectF(line.left(), line.center().y() - 1.5, length, 3), QColor(colours().text))
    draw_words(painter, line.adjusted(length + 8, 0, 0, 0), caption, colours().muted)
