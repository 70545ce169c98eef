"""Draws a bare picture, and captions that stand outside it."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from cytoreview.gui.cells import marks
from cytoreview.gui.state.image_cache import Pictures
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.labels import LabelScheme
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import Box

LINE_HEIGHT = 20
_PIXELS_STEP = 64  # so that resizing the window does not cut every picture anew
_BADGE_ROOM = 22


def draw_picture(painter: QPainter, area: QRectF, pictures: Pictures, image: Image, plane: int, box: Box) -> None:
    """The box fits the area's shorter side, and what lies beside it fills the rest."""
    longer = max(area.width(), area.height())
    side = box.side * longer / min(area.width(), area.height())
    pixels = _PIXELS_STEP * math.ceil(longer * painter.device().devicePixelRatioF() / _PIXELS_STEP)
    crop = pictures.crop(image, plane, box._replace(side=side), pixels)
    if crop is None or crop.isNull():
        painter.fillRect(area, QColor(colours().canvas))
    if crop is None:  # still loading
        return
    if crop.isNull():
        painter.setPen(QColor(colours().muted))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, "Cannot be read")
        return
    shown = QRectF(0, 0, area.width() * pixels / longer, area.height() * pixels / longer)
    shown.moveCenter(QRectF(crop.rect()).center())
    painter.drawImage(area, crop, shown)
    painter.setPen(QColor(colours().border))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(area)


def draw_words(painter: QPainter, line: QRectF, words: str, colour: str, *, size: int = 12) -> None:
    painter.setFont(font(size))
    painter.setPen(QColor(colour))
    shown = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideRight, int(line.width()))
    painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, shown)


def draw_label(painter: QPainter, line: QRectF, scheme: LabelScheme, label: str) -> None:
    """Its badge and its title."""
    centre = QPointF(line.left() + marks.BADGE_RADIUS, line.center().y())
    marks.draw_badge(painter, centre, marks.label_style(scheme, label))
    draw_words(painter, line.adjusted(_BADGE_ROOM, 0, 0, 0), scheme.title(label), colours().text)
