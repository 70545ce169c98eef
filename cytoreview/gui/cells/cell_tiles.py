"""Paints a cell as a tile of a grid: its crop, its label and its score."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPen
from PySide6.QtWidgets import QLayout, QToolButton

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.overlay_settings import ShownScore
from cytoreview.gui.widgets.basic import described, row
from cytoreview.gui.widgets.theme import colours, icon
from cytoreview.project.records import Cell
from cytoreview.review.crop_boxes import Box, crop_box, tile_box
from cytoreview.review.patients import describe_patient
from cytoreview.review.trust import UNFAMILIAR_CELL
from training.detector.cell_types import TYPE_TITLES


def zoom_buttons(actions: Mapping[str, QAction]) -> QLayout:
    buttons = []
    for name, picture in (("zoom_out", "magnify-minus-outline"), ("zoom_in", "magnify-plus-outline")):
        made = described(QToolButton(), actions[name].text(), actions[name].toolTip())
        made.setIcon(icon(picture))
        made.setIconSize(QSize(18, 18))
        made.clicked.connect(actions[name].trigger)
        buttons.append(made)
    return row(*buttons, spacing=0)


class CellTiles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._marks = MarkCache()

    def describe(self, cell_id: int, *notes: str) -> str:
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        image = session.image_of(cell)
        hint = "Double-click, or press Enter, to see it on the slide."
        reasons = session.worksheets.why_it_ranks(cell) if session.scheme.is_paris and not session.is_blind else []
        score = self._context.overlay.score_of(cell_id)
        if score and score.unfamiliar:
            reasons = [UNFAMILIAR_CELL, *reasons]
        return "\n".join(
            [session.scheme.title(cell.label), image.name, describe_patient(image), *reasons, *notes, hint]
        )

    def paint(self, painter: QPainter, area: QRectF, cell_id: int, selected: bool, box: Box | None = None) -> None:
        """With a `box`, the tile shows that, and not the cell alone."""
        session = self._context.session
        overlay = self._context.overlay
        cell = session.snapshot.cells[cell_id]
        square = area.adjusted(4, 4, -4, -4)
        image = session.image_of(cell)
        box = box or tile_box(cell, image, session.snapshot.settings)
        self._paint_crop(painter, square, cell, box)
        self._paint_zoom(painter, square, crop_box(cell, image, session.snapshot.settings).side / box.side)
        if selected:
            painter.setPen(QPen(QColor(colours().accent_text), 4, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(area.adjusted(2, 2, -2, -2))
        if overlay.visible and (score := overlay.score_of(cell_id)):
            self._paint_score(painter, square, score)
        if cell.cell_type not in (None, "urothelial") and (cell.found_score is not None or cell.is_typed_by_person):
            title = TYPE_TITLES[cell.cell_type]
            corner = square.bottomLeft() + QPointF(4 + marks.tag_width(title), -6 - 2 * marks.TAG_HEIGHT)
            marks.draw_value(painter, corner, title, reliable=True)
        if cell.label:
            style = marks.label_style(session.scheme, cell.label)
            self._marks.badge(painter, style, int(square.left()) + 17, int(square.top()) + 17)

    def _paint_crop(self, painter: QPainter, square: QRectF, cell: Cell, box: Box) -> None:
        image = self._context.session.image_of(cell)
        pixels = round(square.width() * painter.device().devicePixelRatioF())
        crop = self._context.pictures.crop(image, cell.plane, box, pixels)
        if crop is None:  # still loading
            painter.fillRect(square, QColor(colours().canvas))
        elif crop.isNull():
            painter.fillRect(square, QColor(colours().canvas))
            painter.setPen(QColor(colours().muted))
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "Cannot be read")
        else:
            painter.drawImage(square, crop)

    def _paint_zoom(self, painter: QPainter, square: QRectF, zoom: float) -> None:
        """Size is diagnostic, so a tile says when it is drawn smaller than the others."""
        if zoom < 1:
            corner = square.bottomRight() + QPointF(-4, -4 - marks.TAG_HEIGHT)
            marks.draw_value(painter, corner, f"1:{1 / zoom:.2g}", reliable=True)

    def _paint_score(self, painter: QPainter, square: QRectF, score: ShownScore) -> None:
        x = round(square.center().x())
        y = round(square.center().y())
        if score.unfamiliar:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for pen in (QPen(marks.INK, 4), QPen(marks.UNFAMILIAR, 2.5, Qt.PenStyle.DashLine)):
                painter.setPen(pen)
                painter.drawRect(square.adjusted(4, 4, -4, -4))
        if score.flagged:
            self._marks.brackets(painter, int(square.width() / 2 - 4), [[x, y]], arm=9)
        self._marks.tag(painter, score, x, round(square.bottom() - marks.TAG_HEIGHT / 2 - 2))
