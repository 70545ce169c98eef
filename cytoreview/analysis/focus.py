"""Puts each nucleus of a stack on the plane where it is sharpest."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cytoreview.analysis.finding import Nucleus
from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.source import ImageSource

_WINDOW = 1.6  # in typical diameters
_SIZE = 40  # in pixels


def in_focus(nuclei: Sequence[Nucleus], planes: Iterable[ImageSource], typical: float) -> list[Nucleus]:
    order = sorted(nuclei, key=lambda each: (each.y // 1024, each.x))  # so that a slide's tiles are read once
    sharpness = [[_sharpness(plane, each, typical) for each in order] for plane in planes]
    sharpest_planes = np.argmax(sharpness, axis=0).tolist()
    best = dict(zip(order, sharpest_planes, strict=True))
    return [each._replace(plane=best[each]) for each in nuclei]


def _sharpness(plane: ImageSource, nucleus: Nucleus, typical: float) -> float:
    return tenengrad(cut_square(plane, nucleus.x, nucleus.y, _WINDOW * typical, _SIZE)[..., 1])


def tenengrad(grey: cv2.typing.MatLike) -> float:
    """The mean squared gradient."""
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    return float(np.square(down).mean() + np.square(across).mean())
