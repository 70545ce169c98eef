"""Paints a cell as a tile of a grid: its picture, and under that a caption, so that nothing covers a nucleus."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.grid import CAPTION_HEIGHT
from cytoreview.gui.cells.highlight import Nucleus, draw_highlight, transform_of
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.overlay_settings import ShownScore
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.records import Cell
from cytoreview.review.crop_boxes import Box, crop_box, describe_shrinking, nucleus_radii, tile_box
from cytoreview.review.patients import describe_patient
from cytoreview.review.trust import UNFAMILIAR_CELL
from training.detector.cell_types import TYPE_TITLES

_GAP = 3  # around a tile, which the selection's frame fills
_SIGN_ROOM = 15


def picture_area(tile: QRectF) -> QRectF:
    side = min(tile.width(), tile.height() - CAPTION_HEIGHT) - 2 * _GAP
    return QRectF(tile.center().x() - side / 2, tile.top() + _GAP, side, side)


class CellTiles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._marks = MarkCache()
        self.hovered: int | None = None

    def hover(self, cell_id: int | None) -> None:
        self.hovered = cell_id

    def shows_numbers(self, cell_id: int, selected: bool) -> bool:
        return selected or cell_id == self.hovered or self._context.overlay.shows_all_numbers

    def describe(self, cell_id: int, *notes: str) -> str:
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        image = session.image_of(cell)
        hint = "Double-click, or press Enter, to go to it on the slide."
        reasons = session.worksheets.why_it_ranks(cell) if session.scheme.is_paris and not session.is_blind else []
        score = self._context.overlay.score_of(cell_id)
        if score and score.unfamiliar:
            reasons = [UNFAMILIAR_CELL, *reasons]
        return "\n".join(
            [session.scheme.title(cell.label), image.name, describe_patient(image), *reasons, *notes, hint]
        )

    def paint(
        self, painter: QPainter, area: QRectF, cell_id: int, selected: bool, box: Box | None = None, remark: str = ""
    ) -> None:
        """With a `box`, the tile shows that, and not the cell alone. The `remark` goes into the caption."""
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        image = session.image_of(cell)
        is_one_cell = box is None
        box = box or tile_box(cell, image, session.snapshot.settings)
        square = picture_area(area)
        strip = QRectF(square.left(), square.bottom(), square.width(), CAPTION_HEIGHT)
        painter.fillRect(strip, QColor(colours().accent_soft if selected else colours().panel))
        self._paint_crop(painter, square, cell, box)
        wants_outline = selected or cell_id == self.hovered or self._context.outlines.visible
        if wants_outline and is_one_cell:
            self._paint_outline(painter, square, cell, box)
        if selected:
            painter.setPen(QPen(QColor(colours().accent_text), _GAP, j=Qt.PenJoinStyle.MiterJoin))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect((square | strip).adjusted(-_GAP / 2, -_GAP / 2, _GAP / 2, _GAP / 2))
        self._paint_caption(painter, strip.adjusted(3, 0, -3, 0), cell, selected, self._words(cell, box, remark))

    def _crop(self, painter: QPainter, square: QRectF, cell: Cell, box: Box) -> QImage | None:
        pixels = round(square.width() * painter.device().devicePixelRatioF())
        return self._context.pictures.crop(self._context.session.image_of(cell), cell.plane, box, pixels)

    def _paint_crop(self, painter: QPainter, square: QRectF, cell: Cell, box: Box) -> None:
        crop = self._crop(painter, square, cell, box)
        if crop is None:  # still loading
            painter.fillRect(square, QColor(colours().canvas))
        elif crop.isNull():
            painter.fillRect(square, QColor(colours().canvas))
            painter.setPen(QColor(colours().muted))
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "Cannot be read")
        else:
            painter.drawImage(square, crop)

    def _paint_outline(self, painter: QPainter, square: QRectF, cell: Cell, box: Box) -> None:
        session = self._context.session
        shape = self._context.tile_outlines.shape(cell)
        if shape is None:
            return
        radius = nucleus_radii(session.snapshot, session.image_of(cell), np.array([cell.id])).item()
        zoom = square.width() / box.side
        corner = QPointF(box.x - box.side / 2, box.y - box.side / 2) - square.topLeft() / zoom
        to_screen = transform_of(QRectF(corner, corner), zoom)
        draw_highlight(painter, to_screen, square, Nucleus(QPointF(cell.x, cell.y), radius, shape), width=0.8)

    def _words(self, cell: Cell, box: Box, remark: str) -> str:
        session = self._context.session
        words = []
        if remark:
            words.append(remark)
        if cell.cell_type not in (None, "urothelial") and (cell.found_score is not None or cell.is_typed_by_person):
            words.append(TYPE_TITLES[cell.cell_type])
        crop = crop_box(cell, session.image_of(cell), session.snapshot.settings)
        if shrinking := describe_shrinking(crop.side, box.side):
            words.append(shrinking)
        return " · ".join(words)

    def _paint_caption(self, painter: QPainter, room: QRectF, cell: Cell, selected: bool, words: str) -> None:
        """From the left its label and the words, and from the right what the model says."""
        overlay = self._context.overlay
        middle = round(room.center().y())
        if cell.label:
            style = marks.label_style(self._context.session.scheme, cell.label)
            self._marks.badge(painter, style, round(room.left() + marks.BADGE_RADIUS), middle)
            room.setLeft(room.left() + 2 * marks.BADGE_RADIUS + 3)
        if overlay.visible and (score := overlay.score_of(cell.id)):
            room.setRight(self._paint_score(painter, room, score, self.shows_numbers(cell.id, selected)))
        painter.setFont(font(11))
        painter.setPen(QColor(colours().muted))
        if painter.fontMetrics().horizontalAdvance(words) > room.width():
            words = words.removeprefix("N:C ")  # or the ratio would lose its last digit, and its mark of doubt
        shown = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, shown)

    def _paint_score(self, painter: QPainter, room: QRectF, score: ShownScore, with_number: bool) -> float:
        """Returns where it starts."""
        x = room.right()
        y = round(room.center().y())
        signs: list[marks.Sign] = []
        if score.unfamiliar:
            signs.append("unfamiliar")
        if score.flagged:
            signs.append("flagged")
        for sign in signs:
            self._marks.pointer(painter, sign, marks.UPWARDS, marks.POINTER, [[round(x - _SIGN_ROOM / 2), y]])
            x -= _SIGN_ROOM
        if with_number and not score.unfamiliar:
            width = marks.tag_width(score.text)
            self._marks.tag(painter, score, round(x - width / 2 - 1), y)
            x -= width + 3
        return x
