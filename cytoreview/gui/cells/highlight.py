"""Points out one cell by lines that lie around its nucleus, and on no nucleus."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from cytoreview.gui.cells.marks import INK
from cytoreview.gui.widgets.outline_shapes import CELL_COLOUR, NUCLEUS_COLOUR, Shape

# In screen pixels.
_GAP = 1.5  # between a nucleus and any line
_SMALLEST_RING = 11
_PLAIN_TO_SEE = 9  # the radius of a nucleus, from which its outline alone catches the eye
_RING_SHARE = 1.7  # of the nucleus's radius
_SLACK = 8
_SMOOTHING = 0.7  # of the image's pixels, by which an outline may cut the corners of its mask


class Nucleus(NamedTuple):
    """In the image's pixels. Without a shape it is taken for a disc."""

    centre: QPointF
    radius: float
    shape: Shape | None = None

    @property
    def path(self) -> QPainterPath:
        if self.shape and not self.shape.nucleus.isEmpty():
            return self.shape.nucleus
        disc = QPainterPath()
        disc.addEllipse(self.centre, self.radius, self.radius)
        return disc


def draw_highlight(
    painter: QPainter,
    to_screen: QTransform,
    within: QRectF,
    nucleus: Nucleus,
    neighbours: Iterable[Nucleus] = (),
    *,
    with_cell: bool = False,
    width: float = 2,
) -> None:
    """The lines go on a sheet of their own, from which the nuclei are then rubbed out."""
    gap = _GAP + _SMOOTHING * to_screen.m11()
    own = to_screen.map(nucleus.path)
    ring = _ring(to_screen, nucleus)
    cell = to_screen.map(nucleus.shape.cell) if with_cell and nucleus.shape else QPainterPath()
    around = own.boundingRect() | ring.boundingRect() | cell.boundingRect()
    slack = _SLACK + gap
    area = (around.adjusted(-slack, -slack, slack, slack) & within).toAlignedRect()
    if area.isEmpty():
        return
    ratio = painter.device().devicePixelRatioF()
    sheet = QImage(area.size() * ratio, QImage.Format.Format_ARGB32_Premultiplied)
    sheet.setDevicePixelRatio(ratio)
    sheet.fill(Qt.GlobalColor.transparent)
    with QPainter(sheet) as pen:
        pen.setRenderHint(QPainter.RenderHint.Antialiasing)
        pen.translate(-area.topLeft())
        pen.strokePath(cell, _pen(CELL_COLOUR, 1.2))
        if ring.isEmpty():  # the inner half of these lines is rubbed out below
            pen.strokePath(own, _pen(INK, 2 * (gap + width + 0.7)))
            pen.strokePath(own, _pen(NUCLEUS_COLOUR, 2 * (gap + width)))
        else:
            pen.strokePath(ring, _pen(INK, width + 1.6))
            pen.strokePath(ring, _pen(NUCLEUS_COLOUR, width))
        pen.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
        pen.setPen(_pen(INK, 2 * gap))
        pen.setBrush(INK)
        pen.drawPath(own)
        for neighbour in neighbours:
            path = to_screen.map(neighbour.path)
            if path.controlPointRect().intersects(area):
                pen.drawPath(path)
    painter.drawImage(area.topLeft(), sheet)


def _ring(to_screen: QTransform, nucleus: Nucleus) -> QPainterPath:
    """For a nucleus that has no outline, or is too small on the screen. Otherwise it is empty."""
    ring = QPainterPath()
    radius = nucleus.radius * to_screen.m11()
    if nucleus.shape is None or nucleus.shape.nucleus.isEmpty() or radius < _PLAIN_TO_SEE:
        reach = max(_RING_SHARE * radius, _SMALLEST_RING)
        ring.addEllipse(to_screen.map(nucleus.centre), reach, reach)
    return ring


def _pen(colour: QColor, width: float) -> QPen:
    return QPen(colour, width, j=Qt.PenJoinStyle.BevelJoin)  # round joins take three times as long


def transform_of(view: QRectF, zoom: float) -> QTransform:
    """From the image's pixels to those of a painter whose origin shows the corner of `view`."""
    return QTransform(zoom, 0, 0, zoom, -zoom * view.left(), -zoom * view.top())
