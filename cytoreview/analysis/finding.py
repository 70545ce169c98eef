"""Finds epithelial nuclei on an image of any size, tile by tile."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from cytoreview.analysis.detector import Detector
from cytoreview.imaging.crops import resize
from cytoreview.imaging.source import ImageSource
from cytoreview.places import Places
from training.detector.design import FINDING_MPP, FINDING_STRIDE, TYPICAL_NUCLEUS_UM, Array
from training.events import Progress, Work

# In pixels at the finder's scale. The margin covers what a score depends on.
_TILE, _MARGIN = 768, 48
_BLANK_CONTRAST = 16
# In typical diameters: between two nuclei, and from the image's edge, nearer to which half a nucleus is missing.
_CLOSEST, _BORDER = 0.5, 0.25


class Nucleus(NamedTuple):
    x: float
    y: float
    score: float


def find_nuclei(detector: Detector, image: ImageSource, typical: float, threshold: float) -> Work[list[Nucleus]]:
    """Best first. `typical` is an ordinary nucleus's diameter in pixels, which stands for the scale.

    A higher threshold gives the start of the same list.
    """
    zoom = TYPICAL_NUCLEUS_UM / FINDING_MPP / typical
    tiles = list(itertools.product(_spans(image.height, zoom), _spans(image.width, zoom)))
    peaks: list[Nucleus] = []
    for done, ((top, bottom, first_y, last_y), (left, right, first_x, last_x)) in enumerate(tiles, start=1):
        width, height = max(round((right - left) * zoom), 1), max(round((bottom - top) * zoom), 1)
        pixels = resize(image.read_region(left, top, right - left, bottom - top), width, height)
        if np.ptp(pixels[::2, ::2, 1]) >= _BLANK_CONTRAST:
            for column, row, score in _peaks(detector.nucleus_scores(pixels), threshold, width, height):
                x, y = left + column * (right - left) / width, top + row * (bottom - top) / height
                if first_x <= x <= last_x and first_y <= y <= last_y:
                    peaks.append(Nucleus(round(x, 1), round(y, 1), round(score, 4)))
        yield Progress("Finding cells", done, len(tiles))
    taken, nuclei = Places[Nucleus](typical), []
    for peak in sorted(peaks, key=lambda each: -each.score):
        to_edge = min(peak.x, peak.y, image.width - peak.x, image.height - peak.y)
        if to_edge >= _BORDER * typical and taken.nearest(peak.x, peak.y) is None:
            taken.add(peak.x, peak.y, _CLOSEST * typical, peak)
            nuclei.append(peak)
    return nuclei


def _spans(length: int, zoom: float) -> list[tuple[int, int, float, float]]:
    """Where each tile starts and ends, and the part of it that counts.

    Those parts overlap a little, so a nucleus on a seam is found twice and merged, and never missed.
    """
    count = math.ceil(length * zoom / _TILE)
    size, margin, slack = length / count, _MARGIN / zoom, FINDING_STRIDE / zoom
    return [
        (
            max(round(index * size - margin), 0),
            min(round((index + 1) * size + margin), length),
            index * size - slack,
            (index + 1) * size + slack,
        )
        for index in range(count)
    ]


def _peaks(scores: Array, threshold: float, width: int, height: int) -> list[tuple[float, float, float]]:
    """Each local maximum, placed between the map's points by the weight of those around it."""
    scores = np.ascontiguousarray(scores[: math.ceil(height / FINDING_STRIDE), : math.ceil(width / FINDING_STRIDE)])
    rows, columns = np.nonzero((scores >= threshold) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(scores, 1), (3, 3))[rows, columns] ** 2
    steps, total = np.array([-1, 0, 1]), around.sum((1, 2))
    x = (columns + 0.5 + around.sum(1) @ steps / total) * FINDING_STRIDE
    y = (rows + 0.5 + around.sum(2) @ steps / total) * FINDING_STRIDE
    return list(zip(x.tolist(), y.tolist(), scores[rows, columns].tolist(), strict=True))
