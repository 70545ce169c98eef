"""Says how sharp a camera's live picture is, against the sharpest that the same field has been."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.analysis.focus import tenengrad
from cytoreview.imaging.source import Pixels, resize

_WIDTH = 640  # pixels. Shrinking averages the sensor's noise away.
_FINE_BLUR = 0.8
_COARSE_BLUR = 2.5
_NOISE = 400  # as `tenengrad` gives it. Without it, the noise of bare glass would read as sharp.
_LEAST_DETAIL = 20
_SHARPEST = 0.6  # what a well-focused field of urine reaches, which fills the meter
_LIKENESS_SIZE = (24, 18)  # so coarse that focusing hardly changes it
_SAME_FIELD = 0.85  # correlation
_AS_SHARP = 0.95
_SOFT = 0.5  # what is left of a field of urine at 40× after a blur of about half a micrometre


class Focus(NamedTuple):
    """From 0 to 1. Both are 0 where there is nothing to focus on."""

    sharpness: float
    best: float  # since the slide was last moved

    @property
    def is_at_its_best(self) -> bool:
        return self.sharpness >= _AS_SHARP * self.best

    @property
    def is_good(self) -> bool:
        return self.is_at_its_best and self.sharpness >= _SOFT


class FocusMeter:
    def __init__(self) -> None:
        self._best = 0.0
        self._field: NDArray[np.float32] | None = None  # as it looked at its sharpest

    def read(self, frame: Pixels) -> Focus:
        height, width = frame.shape[:2]
        green = resize(np.ascontiguousarray(frame[..., 1]), _WIDTH, max(_WIDTH * height // width, 1)).astype(np.float32)
        sharpness = _sharpness(green)
        field = np.asarray(cv2.resize(green, _LIKENESS_SIZE, interpolation=cv2.INTER_AREA), np.float32)
        if not sharpness or sharpness > self._best or self._has_moved(field):
            self._best = sharpness
            self._field = field
        return Focus(sharpness, self._best)

    def _has_moved(self, field: NDArray[np.float32]) -> bool:
        return self._field is None or cv2.matchTemplate(field, self._field, cv2.TM_CCOEFF_NORMED).item() < _SAME_FIELD


def _sharpness(green: NDArray[np.float32]) -> float:
    """The share of its edges' strength that a blur takes away, which depends little on how many cells there are."""
    fine = tenengrad(cv2.GaussianBlur(green, (0, 0), _FINE_BLUR))
    coarse = tenengrad(cv2.GaussianBlur(green, (0, 0), _COARSE_BLUR))
    if coarse < _LEAST_DETAIL:
        return 0.0
    return float(np.clip((fine - coarse) / (fine + _NOISE) / _SHARPEST, 0, 1))
