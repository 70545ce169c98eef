"""Marks that are drawn once and then copied, which is ten times as fast as drawing each."""

import math
from collections.abc import Callable, Hashable
from functools import partial

from cachetools import FIFOCache
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPixmap

from cytoreview.gui.cells import marks
from cytoreview.gui.state.overlay_settings import ShownScore

_KEPT = 600
_LARGEST = 90  # pixels from the centre. Larger marks are few, and mostly empty.

_DrawMark = Callable[[QPainter, QPointF], object]  # around this point


class MarkCache:
    def __init__(self) -> None:
        self._pixmaps: FIFOCache[Hashable, QPixmap] = FIFOCache(_KEPT)

    def draw(
        self,
        painter: QPainter,
        key: Hashable,
        size: tuple[float, float],
        draw_mark: _DrawMark,
        centres: list[list[int]],
    ) -> None:
        """The mark must keep within `size`, and `key` must tell it from every mark that looks different."""
        half_width = math.ceil(size[0] / 2) + 1
        half_height = math.ceil(size[1] / 2) + 1
        if half_height > _LARGEST:
            for x, y in centres:
                draw_mark(painter, QPointF(x, y))
            return
        ratio = painter.device().devicePixelRatioF()
        try:
            pixmap = self._pixmaps[key, ratio]
        except KeyError:
            pixmap = _render(draw_mark, half_width, half_height, ratio)
            self._pixmaps[key, ratio] = pixmap
        for x, y in centres:
            painter.drawPixmap(x - half_width, y - half_height, pixmap)

    def badge(self, painter: QPainter, style: marks.LabelStyle, x: int, y: int) -> None:
        key = ("badge", style.letters, style.colour.rgb())
        side = 2 * marks.BADGE_RADIUS
        self.draw(painter, key, (side, side), partial(marks.draw_badge, style=style), [[x, y]])

    def tag(self, painter: QPainter, score: ShownScore, x: int, y: int) -> None:
        text = score.text
        probability = None if score.unfamiliar else score.probability

        def draw_tag(target: QPainter, centre: QPointF) -> None:
            marks.draw_tag(target, centre - QPointF(0, marks.TAG_HEIGHT / 2), text, probability)

        self.draw(painter, text, (marks.tag_width(text), marks.TAG_HEIGHT), draw_tag, [[x, y]])

    def pointer(self, painter: QPainter, sign: marks.Sign, direction: int, size: int, centres: list[list[int]]) -> None:
        draw_pointer = partial(marks.draw_pointer, sign=sign, direction=direction, size=size)
        self.draw(painter, (sign, direction, size), (size + 1, size + 1), draw_pointer, centres)

    def ring(self, painter: QPainter, radius: int, centres: list[list[int]]) -> None:
        side = 2 * radius + 4
        self.draw(painter, ("ring", radius), (side, side), partial(marks.draw_ring, radius=radius), centres)


def _render(draw_mark: _DrawMark, half_width: int, half_height: int, pixel_ratio: float) -> QPixmap:
    pixmap = QPixmap(math.ceil(2 * half_width * pixel_ratio), math.ceil(2 * half_height * pixel_ratio))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw_mark(painter, QPointF(half_width, half_height))
    return pixmap
