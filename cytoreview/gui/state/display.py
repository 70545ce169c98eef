"""Applies the reader's brightness, contrast, gamma and white balance to pictures on their way to the screen."""

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from cytoreview.imaging.adjustment import UNADJUSTED, Adjustment

_CACHED_BYTES = 120_000_000


class Display(QObject):
    """It starts unadjusted in every sitting, so that nobody judges a stain through forgotten settings."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.adjustment = UNADJUSTED
        self._table = np.zeros((1, 256, 4), np.uint8)
        self._adjusted: LRUCache[int, QImage] = LRUCache(_CACHED_BYTES, QImage.sizeInBytes)

    @property
    def is_adjusted(self) -> bool:
        return self.adjustment != UNADJUSTED

    def adjust(self, adjustment: Adjustment) -> None:
        self.adjustment = adjustment
        self._table[0, :, :3] = adjustment.table()[:, ::-1]  # Qt keeps blue first
        self._table[0, :, 3] = 255
        self._adjusted.clear()
        self.changed.emit()

    def shown(self, picture: QImage) -> QImage:
        """`picture` is in the format of `to_qimage`. Each is adjusted once, so panning costs no more than before."""
        if not self.is_adjusted or picture.isNull():
            return picture
        key = picture.cacheKey()
        if key not in self._adjusted:
            import cv2

            adjusted = QImage(picture.size(), picture.format())
            cv2.LUT(_pixels(picture, picture.constBits()), self._table, _pixels(adjusted, adjusted.bits()))
            self._adjusted[key] = adjusted
        return self._adjusted[key]


def _pixels(picture: QImage, bits: bytes | bytearray | memoryview) -> NDArray[np.uint8]:
    return np.frombuffer(bits, np.uint8).reshape(picture.height(), picture.width(), 4)
