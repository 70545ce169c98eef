"""Outlines nucleus and cytoplasm, of a cell on a field or in a picture of its own.

On a field, the outliner first sees a small window around the nucleus. A nucleus that is small in it gets a close-up,
and a cell that does not fit gets a wider window.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.field_masks import Point, without_holes
from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.source import ImageSource, Region, resize
from cytoreview.outline import Flag, Mask, diameter_of
from training.detector.design import CELL, NEIGHBOURS, NUCLEUS, OUTLINING_SIZE, Array

# The sides of windows, in typical nuclear diameters.
_FIRST_SIDE = 4.5
_WIDER_SIDES = (11.0, 18.0)
_RIM = 0.02  # of a window's side. A cell that comes nearer to the edge may go on beyond it.

_CLOSE_UP = 2.4  # of the nucleus's own diameter
_CLOSE_UP_OF_LENGTH = 1.4  # so that a long nucleus fits too
_WORTH_A_CLOSE_UP = 1.6  # how much finer it must be than the first window
_SAME_NUCLEUS = (0.7, 1.4)  # the diameter in the close-up over the first. Beyond these, it shows something else.

# Beyond these doubts, the error of N:C on synthetic scenes doubles.
_DOUBTFUL_NUCLEUS = 0.25
_DOUBTFUL_CELL = 0.2
_UNDECIDED_LOGIT = 0.5
_COVERED_SHARE = 0.2  # of a cell under its neighbours, from which it counts as overlapped

_NO_NUCLEUS = -0.5  # the highest logit of a picture that shows none, such as one of debris
_LEAST_OTHER_NUCLEUS = 0.15  # of the main one's area

_FILLED = 2  # in a map of 0 and 1

_BARE_GLASS = 232  # in every channel
_BARE_GLASS_SHARE = 0.1
_SQUAMOUS_WIDTH = 2.8  # a cell's diameter over its nucleus's


@dataclass(frozen=True, eq=False)
class Drawing:
    mask: Mask
    flags: frozenset[Flag]


class NucleusSize(NamedTuple):
    diameter: float
    is_in_wide_cell: bool


@dataclass(frozen=True, eq=False)
class _Window:
    """The outliner's logits for one rectangle of the image. They hold a map each for nucleus, cell and neighbours."""

    region: Region
    logits: Array
    shows_bare_glass: bool = False

    def above(self, level: float, map_index: int) -> Array:
        """1 where the map exceeds the level, in the image's pixels."""
        logits = self.logits[map_index]
        # Cytoplasm fades out, so its raw edge is ragged. The nucleus's edge is a finding, and is left as it is.
        if map_index == CELL:
            logits = cv2.GaussianBlur(logits, (0, 0), 0.7)
        enlarged = cv2.resize(logits, (self.region.width, self.region.height), interpolation=cv2.INTER_CUBIC)
        return np.asarray(enlarged > level).view(np.uint8)

    def doubt(self, map_index: int) -> float:
        """The area about which the network is undecided, as a share of the area that it outlines."""
        logits = self.logits[map_index]
        undecided = np.count_nonzero(np.abs(logits) < _UNDECIDED_LOGIT)
        outlined = int(np.count_nonzero(logits > 0))
        return float(undecided / max(outlined, 1))


@dataclass(eq=False)
class _Cell:
    """A cell while it is being outlined. Its `body` was found in `window`, which may be wider than the first."""

    point: Point
    first_window: _Window
    nucleus: Mask
    window: _Window
    body: Mask


def outline_nuclei(detector: Detector, image: ImageSource, points: Sequence[Point], typical: float) -> list[Drawing]:
    """The cell of the nucleus at each point. `typical` is an ordinary nucleus's diameter in pixels."""
    windows = _windows_around(detector, image, points, _FIRST_SIDE * typical)
    nuclei = _with_close_ups(detector, image, windows, [_nucleus_in(window, whole=False) for window in windows])
    cells = [
        _Cell(point, first_window=window, nucleus=nucleus, window=window, body=_body_in(window, nucleus))
        for point, window, nucleus in zip(points, windows, nuclei, strict=True)
    ]
    _recheck_bare_nuclei(detector, image, cells, _WIDER_SIDES[0] * typical)
    for side in _WIDER_SIDES:
        _widen_cut_cells(detector, image, cells, side * typical)
    return [_drawing(image, cell, on_field=True) for cell in cells]


def outline_picture(detector: Detector, image: ImageSource) -> Drawing:
    """The one cell that a picture shows, with all its nuclei, or with none."""
    everything = Region(0, 0, image.width, image.height)
    square = resize(image.read_region(*everything), OUTLINING_SIZE, OUTLINING_SIZE)
    window = _Window(everything, _mean_over_turns(detector, square))
    (nucleus,) = _with_close_ups(detector, image, [window], [_nucleus_in(window, whole=True)])
    middle = (image.width / 2, image.height / 2)
    body = _body_in(window, nucleus)
    if window.logits[NUCLEUS].max() < _NO_NUCLEUS:
        return Drawing(body, frozenset(["uncertain"]))
    nuclei = _with_other_nuclei(window, nucleus, body)
    cell = _Cell(middle, first_window=window, nucleus=nuclei, window=window, body=body)
    return _drawing(image, cell, on_field=False)


def _with_other_nuclei(window: _Window, nucleus: Mask, body: Mask) -> Mask:
    """Those in the same cytoplasm. Left out, they would count as cytoplasm, and the N:C ratio would be too low."""
    pixels = nucleus.within(*window.region).pixels.copy()
    least_area = _LEAST_OTHER_NUCLEUS * np.count_nonzero(pixels)
    in_body = window.above(0.0, NUCLEUS) & body.within(*window.region).pixels
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(in_body)
    own = set(np.unique(pieces[pixels > 0]).tolist())
    for piece in range(1, count):
        if piece not in own and stats[piece, cv2.CC_STAT_AREA] >= least_area:
            pixels[pieces == piece] = 1
    return Mask(window.region.left, window.region.top, pixels).trimmed()


def first_nuclei(detector: Detector, image: ImageSource, points: Sequence[Point], typical: float) -> list[Mask]:
    """From the first window only, which is enough to tell one nucleus from another."""
    windows = _windows_around(detector, image, points, _FIRST_SIDE * typical)
    return [_nucleus_in(window, whole=False) for window in windows]


def nucleus_sizes(detector: Detector, image: ImageSource, points: Sequence[Point], typical: float) -> list[NucleusSize]:
    """From the first window only, which is enough to judge the scale."""
    sizes = []
    for window in _windows_around(detector, image, points, _FIRST_SIDE * typical):
        nucleus = _nucleus_in(window, whole=False)
        is_wide = _diameter(_body_in(window, nucleus)) > _SQUAMOUS_WIDTH * _diameter(nucleus)
        sizes.append(NucleusSize(_diameter(nucleus), is_wide))
    return sizes


def _mean_over_turns(detector: Detector, square: Array) -> Array:
    """The mean logits of its eight turns and mirror images."""
    views = [(turns, direction) for turns in range(4) for direction in (1, -1)]
    turned = [np.rot90(square, turns)[::direction] for turns, direction in views]
    answers = detector.outline_logits(np.stack(turned), whole=True)
    turned_back = []
    for logits, (turns, direction) in zip(answers, views, strict=True):
        turned_back.append(np.rot90(logits[:, ::direction], -turns, axes=(1, 2)))
    return np.ascontiguousarray(np.mean(turned_back, axis=0))


def _square_around(x: float, y: float, side: float) -> Region:
    size = max(round(side), 4)
    return Region(round(x - side / 2), round(y - side / 2), size, size)


def _windows_around(detector: Detector, image: ImageSource, points: Sequence[Point], side: float) -> list[_Window]:
    return _windows_of(detector, image, [_square_around(x, y, side) for x, y in points])


def _windows_of(detector: Detector, image: ImageSource, squares: Sequence[Region]) -> list[_Window]:
    if not squares:
        return []
    crops = [cut_square(image, left + side / 2, top + side / 2, side, OUTLINING_SIZE) for left, top, side, _ in squares]
    answers = detector.outline_logits(np.stack(crops), whole=False)
    return [
        _Window(square, logits, _shows_bare_glass(crop))
        for square, crop, logits in zip(squares, crops, answers, strict=True)
    ]


def _shows_bare_glass(pixels: Array) -> bool:
    is_glass = pixels[::4, ::4].min(axis=2) > _BARE_GLASS
    return bool(is_glass.mean() > _BARE_GLASS_SHARE)


def _nucleus_in(window: _Window, *, whole: bool) -> Mask:
    """The best guess even where the network sees none, since the flag for doubt then says so.

    Of several, the large and central one wins. In a `whole` picture of a cell, it may lie far from the middle.
    """
    left, top, width, height = window.region
    logits = window.logits[NUCLEUS]
    half = len(logits) // 2
    reach = half if whole else len(logits) // 12
    surest = logits[half - reach : half + reach, half - reach : half + reach].max()
    level = min(surest - 1, 0)
    count, pieces, stats, centres = cv2.connectedComponentsWithStats(window.above(level, NUCLEUS))
    if count == 1:  # the background alone
        return Mask(left + width // 2, top + height // 2, np.ones((1, 1), np.uint8))
    off_centre = np.hypot(*(centres[1:] / (width, height) - 0.5).T)
    leeway = 0.3 if whole else 0.03
    merits = np.sqrt(stats[1:, cv2.CC_STAT_AREA]) / (off_centre + leeway)
    best = 1 + int(merits.argmax())
    return _filled_piece(window, pieces, stats[best, :4], best)


def _with_close_ups(
    detector: Detector, image: ImageSource, windows: Sequence[_Window], nuclei: Sequence[Mask]
) -> list[Mask]:
    """A nucleus that was small in its window is outlined again, if the image holds that much more detail."""
    squares = {}
    for index, (window, nucleus) in enumerate(zip(windows, nuclei, strict=True)):
        side = max(_CLOSE_UP * _diameter(nucleus), _CLOSE_UP_OF_LENGTH * max(nucleus.width, nucleus.height))
        window_side = math.sqrt(window.region.width * window.region.height)
        if window_side > _WORTH_A_CLOSE_UP * max(side, OUTLINING_SIZE / 2):
            squares[index] = _square_around(nucleus.left + nucleus.width / 2, nucleus.top + nucleus.height / 2, side)

    refined = list(nuclei)
    least, most = _SAME_NUCLEUS
    for index, close_up in zip(squares, _windows_of(detector, image, list(squares.values())), strict=True):
        closer = _nucleus_in(close_up, whole=False)
        if least < _diameter(closer) / _diameter(nuclei[index]) < most:
            refined[index] = closer
    return refined


def _recheck_bare_nuclei(detector: Detector, image: ImageSource, cells: Sequence[_Cell], side: float) -> None:
    """From near by, a nucleus amid smooth cytoplasm looks like a bare one on tinted glass, with an alarming N:C."""
    suspects = [cell for cell in cells if _may_lie_in_unseen_cytoplasm(cell)]
    windows = _windows_around(detector, image, [cell.point for cell in suspects], side)
    for cell, window in zip(suspects, windows, strict=True):
        body = _body_in(window, cell.nucleus)
        is_fairly_sure = window.doubt(CELL) < 1.5 * _DOUBTFUL_CELL
        if is_fairly_sure and _diameter(body) > 2 * _diameter(cell.body):
            cell.window = window
            cell.body = body


def _may_lie_in_unseen_cytoplasm(cell: _Cell) -> bool:
    if cell.window.shows_bare_glass:
        return False
    return cell.window.doubt(CELL) > _DOUBTFUL_CELL and _diameter(cell.body) < 2 * _diameter(cell.nucleus)


def _widen_cut_cells(detector: Detector, image: ImageSource, cells: Sequence[_Cell], side: float) -> None:
    cut = [cell for cell in cells if _reaches_rim(cell)]
    windows = _windows_around(detector, image, [cell.point for cell in cut], side)
    for cell, window in zip(cut, windows, strict=True):
        cell.window = window
        cell.body = _body_in(window, cell.nucleus)


def _body_in(window: _Window, nucleus: Mask) -> Mask:
    """The piece of the cell's map that holds the nucleus."""
    core = nucleus.within(*window.region).pixels
    if not core.any():
        return nucleus
    # Filling that one piece is many times quicker than numbering all, in the wide windows of a fine camera.
    row, column = divmod(int(core.argmax()), core.shape[1])
    _, pieces, _, box = cv2.floodFill(window.above(0.0, CELL) | core, None, (column, row), (_FILLED,), flags=8)
    return _filled_piece(window, pieces, box, _FILLED)


def _filled_piece(window: _Window, pieces: Array, box: Iterable[int], piece: int) -> Mask:
    left, top, width, height = map(int, box)
    pixels = without_holes(pieces[top : top + height, left : left + width] == piece)
    return Mask(window.region.left + left, window.region.top + top, pixels)


def _reaches_rim(cell: _Cell) -> bool:
    region = cell.window.region
    left = cell.body.left - region.left
    above = cell.body.top - region.top
    right = region.width - left - cell.body.width
    below = region.height - above - cell.body.height
    return min(left, above, right, below) < _RIM * region.width


def _drawing(image: ImageSource, cell: _Cell, *, on_field: bool) -> Drawing:
    flags: set[Flag] = set()
    if _is_overlapped(cell.window):
        flags.add("overlap")
    if _is_doubtful(cell) or (on_field and _reaches_rim(cell)):
        flags.add("uncertain")
    return Drawing(_joined(image, cell.nucleus, cell.body), frozenset(flags))


def _is_overlapped(window: _Window) -> bool:
    inside = window.logits[CELL] > 0
    covered = window.logits[NEIGHBOURS][inside] > 0
    return bool(covered.sum() > _COVERED_SHARE * inside.sum())


def _is_doubtful(cell: _Cell) -> bool:
    sees_no_nucleus = cell.first_window.logits[NUCLEUS].max() < 0
    if sees_no_nucleus or cell.first_window.doubt(NUCLEUS) > _DOUBTFUL_NUCLEUS:
        return True
    return cell.window.doubt(CELL) > _DOUBTFUL_CELL


def _joined(image: ImageSource, nucleus: Mask, body: Mask) -> Mask:
    """One mask of both, cut to the image: 1 for cytoplasm and 2 for the nucleus."""
    left = max(min(body.left, nucleus.left), 0)
    top = max(min(body.top, nucleus.top), 0)
    right = min(max(body.left + body.width, nucleus.left + nucleus.width), image.width)
    bottom = min(max(body.top + body.height, nucleus.top + nucleus.height), image.height)
    frame = Region(min(left, image.width - 1), min(top, image.height - 1), max(right - left, 1), max(bottom - top, 1))
    pixels = np.maximum(body.within(*frame).pixels, 2 * nucleus.within(*frame).pixels)
    return Mask(frame.left, frame.top, pixels)


def _diameter(region: Mask) -> float:
    return diameter_of(int(np.count_nonzero(region.pixels)))
