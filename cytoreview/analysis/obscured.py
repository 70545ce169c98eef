"""Judges how much of an image cannot be read, being obscured or out of focus. It is evidence for adequacy."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.analysis.finding import Nucleus, Tile, tiles_of
from cytoreview.analysis.searching import Found
from cytoreview.imaging.source import ImageSource, Pixels, Region, resize
from training.detector.cell_types import CellType

Map = NDArray[np.bool_]
Places = NDArray[np.float64]  # (objects, 2): x and y

_NUCLEUS_PIXELS = 8  # a typical nucleus's diameter where focus is judged, which is about 1 µm per pixel
_MOST_TILES = 400  # of a slide, which is judged on an even sample
_MOST_PLANES = 3
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples fall into step with no row length

# What obscures is judged on a map with a point for each half of a typical nucleus.
_POINT = _NUCLEUS_PIXELS // 2
_DIMMEST_GLASS = 170  # in levels of grey. A tile that is wholly covered shows no glass to compare with.
_THICK_PASSES = 0.62  # the share of the light, under which matter is thick
# Diameters, in points.
_SMALLEST_PATCH = 9  # more than any one dark cell
_UROTHELIAL_CELL = 5
_SQUAMOUS_CELL = 13
_CARPET_WINDOW = 13
_CARPET_CELL_AREA = 4.5  # in points, of a white or red cell
_CARPET_COVER = 0.5

_FOCUS_SQUARE = 8 * _NUCLEUS_PIXELS
_LEAST_CONTRAST = 50  # in levels of grey. A square with less is glass, which shows no focus.
_NEAR = 3  # the sides of two windows, in pixels
_WHOLE = 9
_SHARP_FROM = 0.65  # the share of an edge's step in the larger window that lies within the smaller
_ENOUGH_SQUARES = 0.25  # the share with something on them, from which they speak for the glass between them


class Areas(NamedTuple):
    """In square pixels, so that the parts of a slide add up. No place counts twice."""

    judged: float = 0.0
    obscured: float = 0.0
    out_of_focus: float = 0.0


def total_of(parts: Sequence[Areas]) -> Areas:
    return Areas(*map(math.fsum, zip(*parts, strict=True)))


def judge_areas(
    first: ImageSource, open_plane: Callable[[int], ImageSource], found: Found, tiles: Sequence[Tile] | None = None
) -> Areas:
    """Of an image that has just been searched, or of these tiles of it. Glass around a slide's deposit is left out."""
    objects = [*found.nuclei, *found.carpets]
    planes = [(open_plane(number) if number else first).tolerant() for number in _best_planes(objects, first.depth)]
    urothelial = _places_of(objects, None, "urothelial")
    squamous = _places_of(objects, "squamous")
    blood_cells = _places_of(objects, "inflammatory", "red")
    parts = []
    for tile in _sampled(first, found.typical, tiles):
        region = _region_of(tile, first)
        greys = [_small_grey(plane, region, found.typical) for plane in planes]
        covered = _covered_map(greys[0], _within(blood_cells, region))
        if first.is_slide and not covered.any() and np.ptp(greys[0]) < _LEAST_CONTRAST:
            continue
        # A group of carcinoma cells is as dark as mucus. Where cells were made out, nothing hides them.
        obscured = covered & ~_around(_within(urothelial, region), covered.shape, _UROTHELIAL_CELL)
        obscured &= ~_around(_within(squamous, region), covered.shape, _SQUAMOUS_CELL)
        blurred = np.where(obscured, 0, _blur_map(greys, covered.shape))
        area = region.width * region.height
        parts.append(Areas(area, area * float(obscured.mean()), area * float(blurred.mean())))
    return total_of(parts)


def _best_planes(objects: Sequence[Nucleus], depth: int) -> list[int]:
    """Those on which most cells are sharp. A place is out of focus only if it is so on all of them."""
    counts = Counter(each.plane for each in objects)
    return [plane for plane, _ in counts.most_common(_MOST_PLANES)] or [depth // 2]


def _small_grey(image: ImageSource, region: Region, typical: float) -> Pixels:
    zoom = _NUCLEUS_PIXELS / typical
    width = max(round(region.width * zoom), 1)
    height = max(round(region.height * zoom), 1)
    # Without a small level to read, it shrinks three times as fast once it is grey.
    has_small_level = any(1 < each <= 1 / zoom for each in image.downsamples)
    pixels = image.read_scaled(region, width, height) if has_small_level else image.read_region(*region)
    return resize(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), width, height)


def _places_of(objects: Sequence[Nucleus], *types: CellType | None) -> Places:
    return np.array([(each.x, each.y) for each in objects if each.cell_type in types], float).reshape(-1, 2)


def _within(places: Places, region: Region) -> Places:
    """Those in the region, as shares of its width and height."""
    shares = (places - (region.left, region.top)) / (region.width, region.height)
    return np.asarray(shares[((shares >= 0) & (shares < 1)).all(axis=1)])


def _sampled(image: ImageSource, typical: float, tiles: Sequence[Tile] | None) -> list[Tile]:
    """The same tiles of a slide, however its work is divided."""
    every_tile = [tile for row in tiles_of(image, typical) for tile in row]
    wanted = set(tiles or every_tile)
    share = _MOST_TILES / len(every_tile)
    return [tile for number, tile in enumerate(every_tile) if tile in wanted and number * _GOLDEN_RATIO % 1 < share]


def _region_of(tile: Tile, image: ImageSource) -> Region:
    """Without the margin that it shares with its neighbours."""
    down, across = tile
    left = max(round(across.first), 0)
    top = max(round(down.first), 0)
    right = min(round(across.last), image.width)
    bottom = min(round(down.last), image.height)
    return Region(left, top, right - left, bottom - top)


def _covered_map(grey: Pixels, blood_cells: Places) -> Map:
    """Patches of thick matter, such as mucus, clot and ink, and carpets of white or red cells."""
    coarse = resize(grey, max(grey.shape[1] // _POINT, 1), max(grey.shape[0] // _POINT, 1))
    glass = max(float(coarse.max()), _DIMMEST_GLASS)
    is_dark = cv2.blur(coarse, (3, 3)) < _THICK_PASSES * glass
    cells_per_point = cv2.blur(_tally(blood_cells, coarse.shape), (_CARPET_WINDOW, _CARPET_WINDOW))
    is_carpet = cells_per_point * _CARPET_CELL_AREA >= _CARPET_COVER
    patches = cv2.morphologyEx((is_dark | is_carpet).astype(np.uint8), cv2.MORPH_OPEN, _disc(_SMALLEST_PATCH))
    return np.asarray(patches > 0)


def _around(places: Places, shape: tuple[int, ...], diameter: int) -> Map:
    is_place = (_tally(places, shape) > 0).astype(np.uint8)
    return np.asarray(cv2.dilate(is_place, _disc(diameter)) > 0)


def _disc(diameter: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)), np.uint8)


def _tally(places: Places, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """How many lie at each point of a map."""
    columns, rows = (places * shape[::-1]).astype(int).T
    tally = np.zeros(shape, np.float32)
    np.add.at(tally, (rows, columns), 1)
    return tally


def _blur_map(greys: Sequence[Pixels], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """1 where even the sharpest edge of a square is soft, and 0 where not. Glass gets the share among the rest."""
    near_steps = np.max([_largest_steps(grey, _NEAR) for grey in greys], axis=0)
    whole_steps = np.max([_largest_steps(grey, _WHOLE) for grey in greys], axis=0)
    has_edges = whole_steps >= _LEAST_CONTRAST
    is_soft = has_edges & (near_steps < _SHARP_FROM * whole_steps)
    squares = is_soft.astype(np.float32)
    if has_edges.mean() >= _ENOUGH_SQUARES:
        squares[~has_edges] = is_soft[has_edges].mean()
    return np.asarray(cv2.resize(squares, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST), np.float32)


def _largest_steps(grey: Pixels, reach: int) -> Pixels:
    """For each square, the largest difference between two of its pixels that are within a window of this side."""
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((reach, reach), np.uint8))
    further = _WHOLE - reach + 1  # so that an edge just outside a square shows in both windows, or in neither
    steps = cv2.dilate(steps, np.ones((further, further), np.uint8))
    for axis, length in enumerate(grey.shape):
        count = max(round(length / _FOCUS_SQUARE), 1)
        steps = np.maximum.reduceat(steps, np.arange(count) * length // count, axis=axis)
    return np.asarray(steps, np.uint8)
