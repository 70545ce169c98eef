"""How labels and model scores are drawn, wherever they appear.

A person's label is always round and has a letter. A score is always a rectangle with a number. Colours
are Okabe and Ito's for labels and viridis for scores, and neither carries any meaning alone.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QIcon, QPainter, QPen, QPixmap

from cytoreview.gui.widgets.theme import font
from cytoreview.project.labels import CANT_TELL, LabelScheme

BADGE_RADIUS = 9.0
TAG_HEIGHT = 16.0
INK = QColor("#14181d")
FLAG = QColor("#fde725")
UNFAMILIAR = QColor("#5ee7ff")
HALO = QColor(255, 255, 255, 200)
POINTER = 15  # pixels across
SMALL_POINTER = 9
DIRECTIONS = 16  # in which a pointer can point, clockwise from the right
UPWARDS = 12

Sign = Literal["flagged", "unfamiliar", "note"]
# The corners are those of a sign that points to the right.
_SIGNS: dict[Sign, tuple[QColor, tuple[tuple[float, float], ...]]] = {
    "flagged": (FLAG, ((1, 0), (-0.75, 0.66), (-0.35, 0), (-0.75, -0.66))),
    "unfamiliar": (UNFAMILIAR, ((1, 0), (-0.3, 0.62), (-1, 0), (-0.3, -0.62))),
    "note": (QColor("#ff9ad5"), ((1, 0), (0.25, 0.62), (-0.78, 0.62), (-0.78, -0.62), (0.25, -0.62))),
}

_PARIS = {
    "normal": ("#0072b2", "N"),
    "abnormal": ("#d55e00", "A"),
    "atypical": ("#e69f00", "At"),
    "suspicious": ("#d55e00", "S"),
    "high-grade": ("#8f2d00", "HG"),
    "not-urothelial": ("#66727e", "×"),
    CANT_TELL: ("#cc79a7", "?"),
}
_OWN_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#56b4e9", "#8f2d00", "#66727e", "#332288")


@dataclass(frozen=True)
class LabelStyle:
    colour: QColor
    letters: str


@cache
def label_style(scheme: LabelScheme, name: str) -> LabelStyle:
    if scheme.is_paris or name == CANT_TELL:
        colour, letters = _PARIS[name]
        return LabelStyle(QColor(colour), letters)
    index = scheme.own_classes.index(name)
    abbreviations = [each[:2].title() for each in scheme.own_classes]
    letters = abbreviations[index]
    if abbreviations.count(letters) > 1:
        letters = str(index + 1)
    return LabelStyle(QColor(_OWN_COLOURS[index % len(_OWN_COLOURS)]), letters)


@cache
def _score_colours() -> list[QColor]:
    return [QColor(*map(int, row)) for row in pg.colormap.get("viridis").getLookupTable(nPts=101)]


def score_colour(probability: float) -> QColor:
    return _score_colours()[round(probability * 100)]


def readable_on(background: QColor) -> QColor:
    brightness = 0.299 * background.red() + 0.587 * background.green() + 0.114 * background.blue()
    return INK if brightness > 140 else QColor("white")


def draw_badge(painter: QPainter, centre: QPointF, style: LabelStyle) -> None:
    painter.setPen(QPen(QColor("white"), 1))
    painter.setBrush(style.colour)
    painter.drawEllipse(centre, BADGE_RADIUS, BADGE_RADIUS)
    painter.setPen(readable_on(style.colour))
    painter.setFont(font(11 if len(style.letters) == 1 else 9, QFont.Weight.Bold))
    painter.drawText(QRectF(centre.x() - 12, centre.y() - 12, 24, 24), Qt.AlignmentFlag.AlignCenter, style.letters)


@lru_cache(maxsize=2000)
def tag_width(text: str) -> float:
    return QFontMetricsF(font(11, QFont.Weight.Bold)).horizontalAdvance(text) + 8


def draw_tag(painter: QPainter, top_centre: QPointF, text: str, probability: float | None) -> None:
    """An unfamiliar cell has no probability to show."""
    width = tag_width(text)
    colour = UNFAMILIAR if probability is None else score_colour(probability)
    box = QRectF(top_centre.x() - width / 2, top_centre.y(), width, TAG_HEIGHT)
    painter.setPen(QPen(INK if probability is None or probability > 0.6 else QColor(255, 255, 255, 170), 0.8))
    painter.setBrush(colour)
    painter.drawRoundedRect(box, 2, 2)
    painter.setPen(readable_on(colour))
    painter.setFont(font(11, QFont.Weight.Bold))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def draw_value(painter: QPainter, top_right: QPointF, text: str, *, reliable: bool) -> None:
    """A measurement is black on white, so that nobody takes it for a score."""
    if not reliable:
        text += "?"
    box = QRectF(top_right.x() - tag_width(text), top_right.y(), tag_width(text), TAG_HEIGHT)
    painter.fillRect(box, QColor(255, 255, 255, 225))
    painter.setPen(INK)
    painter.setFont(font(11))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def draw_pointer(painter: QPainter, centre: QPointF, sign: Sign, direction: int, size: float) -> None:
    """Each sign has a shape of its own as well as a colour. It keeps within a circle that is `size` across."""
    colour, corners = _SIGNS[sign]
    painter.save()
    painter.translate(centre)
    painter.rotate(direction * 360 / DIRECTIONS)
    painter.setPen(QPen(INK, 1, j=Qt.PenJoinStyle.RoundJoin))
    painter.setBrush(colour)
    painter.drawPolygon([QPointF(x, y) * size / 2 for x, y in corners])
    painter.restore()


def draw_ring(painter: QPainter, centre: QPointF, radius: float) -> None:
    """Stands in for the outline of a cell that has none."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(HALO, 2.9), QPen(INK, 1.3, Qt.PenStyle.DashLine)):
        painter.setPen(pen)
        painter.drawEllipse(centre, radius, radius)


def badge_icon(style: LabelStyle) -> QIcon:
    pixmap = QPixmap(60, 60)
    pixmap.setDevicePixelRatio(3)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw_badge(painter, QPointF(10, 10), style)
    return QIcon(pixmap)
