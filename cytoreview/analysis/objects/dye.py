"""Tells what took no dye, such as dust and splinters of glass, from what is stained."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.analysis.field_masks import Point
from cytoreview.imaging.source import Pixels, resize

_GLARE = 12  # levels of light that reach even the darkest pixel
_AROUND = 0.35  # the blur that averages an object and its rim, in typical diameters. Glass has fringes of every colour.
# In colourfulness. Fewer than 1 in 200 stained cells are under the first, and about 1 in 20 under the second.
_UNSTAINED_BELOW = 0.03
_AMID_DIRT_BELOW = 0.09
_DIRTY_BELOW = 0.08  # the median of a tile's objects
_YELLOW_INK_BELOW = 0.2  # density in green over that in blue. Orange G, the yellowest dye, has about 0.45.
_LEAST_DENSITY = 0.05
_DARK_FROM = 0.3
_ENOUGH_PIXELS = 5000
_GREY_CAMERA_BELOW = 0.02  # the colourfulness of the most colourful pixels


def are_unstained(pixels: Pixels, points: Sequence[Point], typical: float) -> NDArray[np.bool_]:
    """Whether the object at each point is as grey as dirt, or as yellow as ink. On a grey camera's picture, none is."""
    colours = pixels[::4, ::4].reshape(-1, 3)
    darkest_channel = np.minimum(np.minimum(colours[:, 0], colours[:, 1]), colours[:, 2])
    white = colours[darkest_channel >= np.percentile(darkest_channel, 96)].mean(axis=0, dtype=np.float32)
    half = resize(pixels, max(pixels.shape[1] // 2, 1), max(pixels.shape[0] // 2, 1))
    density = np.log((white + _GLARE) / (half.astype(np.float32) + _GLARE))
    if not points or _is_from_a_grey_camera(density):
        return np.zeros(len(points), bool)
    columns, rows = (np.array(points) / 2).astype(int).clip(0, np.array(half.shape[1::-1]) - 1).T
    of_objects = cv2.GaussianBlur(density, (0, 0), _AROUND * typical / 2)[rows, columns]
    colourfulness = _colourfulness(of_objects)
    is_dirty_tile = np.median(colourfulness) < _DIRTY_BELOW
    is_grey = colourfulness < (_AMID_DIRT_BELOW if is_dirty_tile else _UNSTAINED_BELOW)
    _, green, blue = of_objects.T
    return np.asarray(is_grey | (green < _YELLOW_INK_BELOW * blue))


def _is_from_a_grey_camera(density: NDArray[np.float32]) -> bool:
    is_dark = density[..., 0] + density[..., 1] + density[..., 2] > 3 * _DARK_FROM
    dark = density[is_dark]
    dark = dark[:: len(dark) // _ENOUGH_PIXELS + 1]
    return not len(dark) or bool(np.percentile(_colourfulness(dark), 98) < _GREY_CAMERA_BELOW)


def _colourfulness(densities: NDArray[np.float32]) -> NDArray[np.float32]:
    """The spread of optical density over red, green and blue, as a share of its mean."""
    return np.asarray(densities.std(axis=1) / np.maximum(densities.mean(axis=1), _LEAST_DENSITY))
