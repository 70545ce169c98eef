"""The widgets of the live view: the camera's picture, and the focus meter."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.widgets.theme import colours, font

if TYPE_CHECKING:
    from cytoreview.imaging.source import Pixels

_SURROUND = QColor("#14191c")
_ON_SURROUND = QColor("#d5dde0")


def as_image(pixels: "Pixels") -> QImage:
    """On any thread."""
    rows = np.ascontiguousarray(pixels)
    height, width = rows.shape[:2]
    return QImage(rows.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


class LivePicture(QWidget):
    """Shows words in place of a picture that is no longer live, which must not pass for the field in view."""

    def __init__(self) -> None:
        super().__init__()
        self.message = ""
        self.mpp: float | None = None
        self._image: QImage | None = None
        self._full_width = 1
        self.setMinimumSize(640, 480)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("The camera's live picture")

    def show_frame(self, image: QImage, full_width: int) -> None:
        self._image = image
        self._full_width = full_width
        self.message = ""
        self.update()

    def show_message(self, message: str) -> None:
        self._image = None
        self.message = message
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(self.rect(), _SURROUND)
            if self._image is None:
                painter.setPen(_ON_SURROUND)
                painter.setFont(font(15))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(90, 0, -90, 0), flags, self.message)
                return
            size = QSizeF(self._image.size()).scaled(QSizeF(self.size()), Qt.AspectRatioMode.KeepAspectRatio)
            place = QRectF(QPointF(), size)
            place.moveCenter(QRectF(self.rect()).center())
            painter.drawImage(place, self._image)
            zoom = place.width() / self._full_width
            draw_scale_bar(painter, place.bottomLeft() + QPointF(12, -12), zoom, self.mpp, place.width() / 5)


class FocusBar(QWidget):
    """The bar is the sharpness now, and the mark is the most that this field has had."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = 0.0
        self.best = 0.0
        self._is_good = False
        self.setFixedHeight(24)
        self.setAccessibleName("Focus meter")

    def show_focus(self, sharpness: float, best: float, *, is_good: bool) -> None:
        self.sharpness = sharpness
        self.best = best
        self._is_good = is_good
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colours()
        track = QRectF(self.rect()).adjusted(0, 5, -2, -5)
        filled = QRectF(track.topLeft(), QSizeF(track.width() * self.sharpness, track.height()))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.border))
            painter.drawRoundedRect(track, 4, 4)
            painter.setBrush(QColor(theme.accent if self._is_good else theme.warning))
            painter.drawRoundedRect(filled, 4, 4)
            if self.best:
                painter.fillRect(QRectF(track.width() * self.best - 1, 0, 2, self.height()), QColor(theme.text))
