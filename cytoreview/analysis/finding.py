"""Finds the cells on an image of any size, tile by tile."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.objects.cell_typing import type_tile
from cytoreview.analysis.objects.overlays import ink_around, without_ink
from cytoreview.analysis.objects.repeats import repeated_peaks
from cytoreview.imaging.decoded import SLIDE_PIXELS
from cytoreview.imaging.source import ArrayImage, ImageSource, Region
from cytoreview.spatial_index import CircleIndex
from training.detector.cell_types import EPITHELIAL_TYPES, CellType
from training.detector.design import BLOOD, EPITHELIAL, FINDER, FINDING_MPP, FINDING_STRIDE, TYPICAL_NUCLEUS_UM, Array
from training.events import Progress, Work

# In pixels at the finder's scale. The margin covers what a score depends on.
_TILE = 768
_MARGIN = 48
_TYPICAL = TYPICAL_NUCLEUS_UM / FINDING_MPP
_BLANK_CONTRAST = 16  # in levels of green, below which a tile holds no cell
_NUCLEUS_SPAN = 9  # at half the finder's scale: a window that holds a nucleus's middle and what is around it
_PIXELS_A_NUCLEUS = 1.9  # the fewest across at which it still shows on a small level
_WORTH_A_SMALL_LEVEL = 1.9  # how much coarser than what the finder sees it must be, to be quicker to read
# In typical diameters: between two nuclei, and from the image's edge, nearer to which half a nucleus is missing.
_CLOSEST = 0.5
_BORDER = 0.25
# In typical diameters: how far from a peak ink may have caused it, and how much around it is looked at.
_INK_REACH = 0.6
_INK_WINDOW = 1.5
_HIDDEN_BY_INK = 0.75  # of the square that a nucleus takes
_PLAIN_WITHOUT_INK = 0.35  # a score that the traces of erased ink do not reach
_BLOOD_THRESHOLD = 0.3


class Nucleus(NamedTuple):
    x: float
    y: float
    score: float  # as an epithelial nucleus
    plane: int = 0
    cell_type: CellType | None = None  # None if the search did not type its finds
    is_in_carpet: bool = False  # one of very many plain white or red cells, which are counted and not listed

    @property
    def is_epithelial(self) -> bool:
        return self.cell_type in (None, *EPITHELIAL_TYPES)


class Span(NamedTuple):
    """Where a tile starts and ends along one axis, and the part of it that counts."""

    start: int
    end: int
    first: float
    last: float


Tile = tuple[Span, Span]  # down, and across


def find_nuclei(
    detector: Detector,
    image: ImageSource,
    typical: float,
    threshold: float,
    tiles: Sequence[Tile] | None = None,
    *,
    typed: bool = False,
) -> Work[list[Nucleus]]:
    """Best first. `typical` is an ordinary nucleus's diameter in pixels, which stands for the scale.

    A higher threshold gives the start of the same list. If `typed`, white and red cells are found too, each find has
    its type, and plain debris is left out.
    """
    detector = detector.in_int8
    if not tiles:
        tiles = [tile for row in tiles_of(image, typical) for tile in row]
    peaks: list[Nucleus] = []
    for done, tile in enumerate(tiles, start=1):
        peaks += _peaks_on(detector, image, tile, typical, threshold, typed=typed)
        yield Progress("Finding cells", done, len(tiles))
    nuclei = distinct(peaks, image.width, image.height, typical)
    return [each for each in nuclei if each.is_in_carpet or not _is_ink(detector, image, each, typical)]


def tiles_of(image: ImageSource, typical: float) -> list[list[Tile]]:
    """Row by row, over what was scanned."""
    left, top, width, height = image.bounds
    zoom = _zoom(typical)
    across = [each for each in _spans(image.width, zoom) if each.end > left and each.start < left + width]
    down = [each for each in _spans(image.height, zoom) if each.end > top and each.start < top + height]
    return [[(row, column) for column in across] for row in down]


def _peaks_on(
    detector: Detector, image: ImageSource, tile: Tile, typical: float, threshold: float, *, typed: bool = False
) -> list[Nucleus]:
    down, across = tile
    region = Region(across.start, down.start, across.end - across.start, down.end - down.start)
    if _is_glass(image, region, typical):
        return []
    zoom = _zoom(typical)
    width = max(round(region.width * zoom), 1)
    height = max(round(region.height * zoom), 1)
    pixels = image.read_scaled(region, width, height)
    scores = _scores_off_the_glass(detector, pixels)
    if scores is None:
        return []

    def on_image(peak: Nucleus) -> Nucleus:
        x = region.left + peak.x * region.width / width
        y = region.top + peak.y * region.height / height
        return peak._replace(x=round(x, 1), y=round(y, 1))

    def peaks_of(map_index: int, least: float) -> list[Nucleus]:
        """In the finder's pixels, and without those in the margin."""
        peaks = []
        for peak in _local_maxima(scores[map_index], least, width, height):
            place = on_image(peak)
            if across.first <= place.x <= across.last and down.first <= place.y <= down.last:
                peaks.append(peak)
        return peaks

    peaks = peaks_of(EPITHELIAL, threshold)
    if typed:
        blood = [_with_score_on(scores[EPITHELIAL], peak) for peak in peaks_of(BLOOD, _BLOOD_THRESHOLD)]
        peaks = _with_types(detector, ArrayImage(pixels), peaks, blood)
        peaks = _without_repeats(detector, ArrayImage(pixels), peaks)
    return [on_image(peak) for peak in peaks]


def _scores_off_the_glass(detector: Detector, pixels: Array) -> Array | None:
    """The finder sees only the rectangle that holds anything, and the glass around that scores 0. None if all is."""
    green = np.ascontiguousarray(pixels[::2, ::2, 1])
    steps = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((_NUCLEUS_SPAN, _NUCLEUS_SPAN), np.uint8))
    left, top, width, height = cv2.boundingRect((steps >= _BLANK_CONTRAST).view(np.uint8))
    if not width:
        return None

    def span(start: int, length: int, size: int) -> tuple[int, int]:
        """It starts in step with the network's own grid, so that the scores are those of the whole tile."""
        first = max(2 * start - _MARGIN, 0) // FINDER.multiple * FINDER.multiple
        return first, min(2 * (start + length) + _MARGIN, size)

    top, bottom = span(top, height, pixels.shape[0])
    left, right = span(left, width, pixels.shape[1])
    inner = detector.finder_scores(pixels[top:bottom, left:right])
    shape = [math.ceil(side / FINDER.multiple) * FINDER.multiple // FINDING_STRIDE for side in pixels.shape[:2]]
    scores = np.zeros((len(inner), *shape), np.float32)
    scores[:, top // FINDING_STRIDE :, left // FINDING_STRIDE :][:, : inner.shape[1], : inner.shape[2]] = inner
    return scores


def _with_score_on(scores: Array, peak: Nucleus) -> Nucleus:
    score = scores[int(peak.y) // FINDING_STRIDE, int(peak.x) // FINDING_STRIDE]
    return peak._replace(score=round(float(score), 4))


def _without_repeats(detector: Detector, tile: ImageSource, peaks: list[Nucleus]) -> list[Nucleus]:
    urothelial = sorted((peak for peak in peaks if peak.cell_type == "urothelial"), key=lambda peak: -peak.score)
    positions = repeated_peaks(detector, tile, _places_of(urothelial), _TYPICAL)
    repeats = {urothelial[position] for position in positions}
    return [peak for peak in peaks if peak not in repeats]


def _with_types(
    detector: Detector, tile: ImageSource, epithelial: list[Nucleus], blood: list[Nucleus]
) -> list[Nucleus]:
    """Without the debris, unless the finder took it for a nucleus and the typer is not sure either."""
    taken = CircleIndex[Nucleus](_TYPICAL)
    for peak in epithelial:
        taken.add(peak.x, peak.y, _CLOSEST * _TYPICAL, peak)
    blood = [peak for peak in blood if taken.nearest(peak.x, peak.y) is None]
    types = type_tile(detector, tile, _places_of(epithelial), _places_of(blood), _TYPICAL)
    objects = []
    for position, (peak, typed) in enumerate(zip(epithelial + blood, types, strict=True)):
        may_be_a_cell = position < len(epithelial) and not typed.is_plain
        if typed.cell_type != "debris" or may_be_a_cell:
            objects.append(peak._replace(cell_type=typed.cell_type, is_in_carpet=typed.is_in_carpet))
    return objects


def _places_of(peaks: Sequence[Nucleus]) -> list[tuple[float, float]]:
    return [(peak.x, peak.y) for peak in peaks]


def distinct(peaks: Iterable[Nucleus], width: int, height: int, typical: float) -> list[Nucleus]:
    """The best peak of each nucleus, best first. What one plane or tile takes for epithelial is that."""
    taken = CircleIndex[Nucleus](typical)
    nuclei = []
    for peak in sorted(peaks, key=lambda each: (not each.is_epithelial, -each.score)):
        to_edge = min(peak.x, peak.y, width - peak.x, height - peak.y)
        if to_edge >= _BORDER * typical and taken.nearest(peak.x, peak.y) is None:
            taken.add(peak.x, peak.y, _CLOSEST * typical, peak)
            nuclei.append(peak)
    return nuclei


def _is_ink(detector: Detector, image: ImageSource, peak: Nucleus, typical: float) -> bool:
    """Whether the peak owes itself to a scale bar, a caption or the like. A nucleus under ink outlasts its erasing."""
    if image.is_slide and image.width * image.height > SLIDE_PIXELS:  # scanners draw nothing
        return False
    half = max(round(_INK_WINDOW * typical), 8)
    left = max(round(peak.x) - half, 0)
    top = max(round(peak.y) - half, 0)
    window = Region(left, top, min(2 * half, image.width - left), min(2 * half, image.height - top))
    pixels = image.read_region(*window)
    place = (peak.x - left, peak.y - top)
    ink = ink_around(pixels, *place, _INK_REACH * typical)
    if ink is None:
        return False
    ink_on_nucleus = cv2.getRectSubPix(ink.astype(np.float32), (round(typical), round(typical)), place)
    if ink_on_nucleus.mean() > _HIDDEN_BY_INK:
        return True
    erased = ArrayImage(without_ink(pixels, ink))
    only_tile = tiles_of(erased, typical)[0][0]
    remaining = _peaks_on(detector, erased, only_tile, typical, _PLAIN_WITHOUT_INK)
    return not any(math.dist(place, (each.x, each.y)) <= _CLOSEST * typical for each in remaining)


def _zoom(typical: float) -> float:
    """From the image's pixels to the finder's."""
    return _TYPICAL / typical


def _is_glass(image: ImageSource, region: Region, typical: float) -> bool:
    """Judged on a small level of a slide, on which a nucleus still spans a few pixels."""
    shrink = max((each for each in image.downsamples if each <= typical / _PIXELS_A_NUCLEUS), default=1)
    if shrink * _zoom(typical) < _WORTH_A_SMALL_LEVEL:
        return False
    size = max(round(region.width / shrink), 1), max(round(region.height / shrink), 1)
    return bool(np.ptp(image.read_scaled(region, *size)[..., 1]) < _BLANK_CONTRAST)


def _spans(length: int, zoom: float) -> list[Span]:
    """The parts that count overlap a little, so a nucleus on a seam is found twice and merged, and never missed."""
    count = math.ceil(length * zoom / _TILE)
    size = length / count
    margin = _MARGIN / zoom
    slack = FINDING_STRIDE / zoom
    spans = []
    for index in range(count):
        first = index * size
        last = (index + 1) * size
        start = max(round(first - margin), 0)
        end = min(round(last + margin), length)
        spans.append(Span(start, end, first - slack, last + slack))
    return spans


def _local_maxima(scores: Array, threshold: float, width: int, height: int) -> list[Nucleus]:
    """Each is placed between the map's points by the weight of those around it."""
    without_padding = scores[: math.ceil(height / FINDING_STRIDE), : math.ceil(width / FINDING_STRIDE)]
    scores = np.ascontiguousarray(without_padding)
    is_highest = scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))
    rows, columns = np.nonzero(is_highest & (scores >= threshold))

    neighbourhoods = np.lib.stride_tricks.sliding_window_view(np.pad(scores, 1), (3, 3))
    weights = neighbourhoods[rows, columns] ** 2
    total = weights.sum(axis=(1, 2))
    steps = np.array([-1, 0, 1])
    x = (columns + 0.5 + weights.sum(axis=1) @ steps / total) * FINDING_STRIDE
    y = (rows + 0.5 + weights.sum(axis=2) @ steps / total) * FINDING_STRIDE
    peaks = zip(x.tolist(), y.tolist(), scores[rows, columns].tolist(), strict=True)
    return [Nucleus(column, row, round(score, 4)) for column, row, score in peaks]
