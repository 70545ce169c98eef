"""What the reader draws on a slide: the ruler, regions, and the pins of notes."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QPolygonF, QTransform

from cytoreview.gui.cells import marks
from cytoreview.project.notebook import Purpose, Region
from cytoreview.project.records import Image

_REGION_COLOURS: dict[Purpose, QColor] = {"search": QColor("#009e73"), "leave out": QColor("#56606b")}
_TICK = 5  # screen pixels to each side of the ruler's ends
_TO_THE_READING = 16


def describe_length(pixels: float, image: Image) -> str:
    """A scale that is only estimated is no measure, so it then gives pixels."""
    return f"{pixels * image.mpp:.1f} µm" if image.mpp else f"{pixels:.0f} px"


def draw_ruler(painter: QPainter, to_screen: QTransform, ruler: QLineF, image: Image) -> None:
    line = to_screen.map(ruler)
    if line.length() < 1:
        return
    along = (line.p2() - line.p1()) / line.length()
    across = QPointF(along.y(), -along.x())
    ticks = [QLineF(end - across * _TICK, end + across * _TICK) for end in (line.p1(), line.p2())]
    for pen in (QPen(marks.HALO, 3.5), QPen(marks.INK, 1.5)):
        painter.setPen(pen)
        painter.drawLines([line, *ticks])
    # Beyond its end, so that the reading does not lie on what is measured.
    reading = describe_length(ruler.length(), image)
    width = marks.tag_width(reading)
    centre = line.p2() + QPointF(along.x() * (_TO_THE_READING + width / 2), along.y() * _TO_THE_READING)
    marks.draw_value(painter, centre + QPointF(width / 2, -marks.TAG_HEIGHT / 2), reading, reliable=True)


def polygon_of(region: Region) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in region.corners])


def draw_regions(painter: QPainter, to_screen: QTransform, within: QRectF, regions: Sequence[Region]) -> None:
    """What is left out is hatched, and can still be looked at."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)  # many times as fast, for so long a line
    for region in regions:
        polygon = to_screen.map(polygon_of(region))
        if not polygon.boundingRect().intersects(within):
            continue
        colour = _REGION_COLOURS[region.purpose]
        hatching = Qt.BrushStyle.BDiagPattern if region.purpose == "leave out" else Qt.BrushStyle.NoBrush
        painter.setBrush(QBrush(colour, hatching))
        painter.setPen(QPen(marks.HALO, 4))
        painter.drawPolygon(polygon)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(colour, 2))
        painter.drawPolygon(polygon)
    painter.restore()
