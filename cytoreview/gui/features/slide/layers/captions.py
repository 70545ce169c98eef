"""Labels and scores on the slide."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.state.context import Context
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell

_MOST_TAGS = 100
_GAP = 3


class Captions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._marks = MarkCache()

    def draw_one(self, painter: QPainter, cell: Cell, centre: QPointF) -> None:
        """Its label and its score, side by side."""
        overlay = self._context.overlay
        score = overlay.score_of(cell.id) if overlay.visible else None
        tag_room = marks.tag_width(score.text) + _GAP if score else 0
        badge_room = 2 * marks.BADGE_RADIUS + _GAP if cell.label else 0
        y = round(centre.y())
        if cell.label:
            style = marks.label_style(self._context.session.scheme, cell.label)
            self._marks.badge(painter, style, round(centre.x() - tag_room / 2), y)
        if score:
            self._marks.tag(painter, score, round(centre.x() + badge_room / 2), y)

    def draw_all(self, painter: QPainter, ids: Ids, centres: Ids, radii: Ids, height: int) -> None:
        """Labels above their nuclei, and scores below. Centres and radii are on the screen.

        Half-covered numbers mislead. So in a crowd the selected cell and the highest scores get the room.
        """
        session = self._context.session
        overlay = self._context.overlay
        columns = session.snapshot.columns
        is_selected = np.isin(ids, self._context.selection.ids[-1:])
        probabilities = overlay.probabilities(ids) if overlay.visible else np.full(len(ids), np.nan)
        wants_tag = ~np.isnan(probabilities)
        wants_badge = columns.label[ids] > 0
        by_priority = np.lexsort([-np.nan_to_num(probabilities), ~is_selected])
        captioned = by_priority[(wants_tag | wants_badge)[by_priority]][:_MOST_TAGS]

        space = _FreeSpace(height)
        badge_side = 2 * marks.BADGE_RADIUS
        for index, score in zip(captioned.tolist(), overlay.scores_of(ids[captioned]), strict=True):
            x, y = centres[index].tolist()
            reach = int(radii[index]) + _GAP
            if wants_tag[index] and score:
                lowest_top = max(height - marks.TAG_HEIGHT, y)  # at the bottom edge, the tag moves up
                tag_y = round(min(y + reach, lowest_top) + marks.TAG_HEIGHT / 2)
                if space.claim(x, tag_y, marks.tag_width(score.text), marks.TAG_HEIGHT):
                    self._marks.tag(painter, score, x, tag_y)
            badge_y = round(y - reach - marks.BADGE_RADIUS)
            if wants_badge[index] and space.claim(x, badge_y, badge_side, badge_side):
                style = marks.label_style(session.scheme, columns.labels[columns.label[ids[index]]])
                self._marks.badge(painter, style, x, badge_y)


class _FreeSpace:
    """Which parts of the screen no caption covers yet. Each row of small squares is an integer, a bit for each."""

    _SQUARE = 3  # pixels
    _MOST_COLUMNS = 5000  # wider than any screen. A selected cell may lie far beyond it.

    def __init__(self, height: int) -> None:
        self._taken = [0] * (height // self._SQUARE + 1)

    def claim(self, x: float, y: float, width: float, height: float) -> bool:
        """Takes the rectangle around this centre, unless it is off the screen or part of it is taken."""
        taken = self._taken
        columns = self._squares(x, width, self._MOST_COLUMNS)
        rows = self._squares(y, height, len(taken))
        if not columns or not rows:
            return False
        bits = ((1 << len(columns)) - 1) << columns.start
        for row in rows:
            if taken[row] & bits:
                return False
        for row in rows:
            taken[row] |= bits
        return True

    def _squares(self, middle: float, length: float, limit: int) -> range:
        start = round((middle - length / 2) / self._SQUARE)
        stop = round((middle + length / 2) / self._SQUARE)
        return range(max(start, 0), min(stop, limit))
