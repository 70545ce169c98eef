"""Pictures to save or copy. They are drawn anew from pixels and marks, so no name or id can get into one."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QImage, QPainter

from cytoreview.errors import explain
from cytoreview.gui.cells import marks
from cytoreview.gui.cells.highlight import Nucleus, draw_highlight, transform_of
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.tile_outlines import read_shape
from cytoreview.gui.widgets.outline_shapes import Shape
from cytoreview.review.crop_boxes import Box, nucleus_radii, tile_box

_PIXEL_RATIO = 2  # so that it is sharp in print, and on a lecture's slide
_CELL_SIDE = 400


def blank_picture(size: QSizeF) -> QImage:
    picture = QImage((size * _PIXEL_RATIO).toSize(), QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(_PIXEL_RATIO)
    picture.fill(QColor("white"))
    return picture


def picture_of_selected(
    context: Context, with_marks: bool, then: Callable[[QImage], object], box: Box | None = None
) -> None:
    """The selected cell as its tile shows it, but large. With a `box`, it shows that."""
    session = context.session
    cell = context.selection.cell
    if cell is None:
        context.editor.said.emit("Select a cell first.")
        return
    image = session.image_of(cell)
    shown = box or tile_box(cell, image, session.snapshot.settings)
    square = QRectF(0, 0, _CELL_SIDE, _CELL_SIDE)
    zoom = _CELL_SIDE / shown.side
    radius = nucleus_radii(session.snapshot, image, np.array([cell.id])).item()

    def draw(crop: QImage, shape: Shape | None) -> None:
        picture = blank_picture(square.size())
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawImage(square, crop)
            if with_marks:
                view = QRectF(shown.x - shown.side / 2, shown.y - shown.side / 2, shown.side, shown.side)
                nucleus = Nucleus(QPointF(cell.x, cell.y), radius, shape)
                draw_highlight(painter, transform_of(view, zoom), square, nucleus, width=1.5)
            if with_marks and cell.label:
                marks.draw_badge(painter, QPointF(17, 17), marks.label_style(session.scheme, cell.label))
            draw_scale_bar(painter, square.bottomLeft() + QPointF(8, -8), zoom, image.mpp, _CELL_SIDE / 4)
        then(picture)

    def failed(error: Exception) -> None:
        session.failed.emit("The picture cannot be made", explain(error))

    def cut(shape: Shape | None) -> None:
        size = _CELL_SIDE * _PIXEL_RATIO
        context.pictures.load_crop(image, cell.plane, shown, size, lambda crop: draw(crop, shape), failed)

    session.read(lambda project: read_shape(project, cell), cut, failed)
