"""The two cheap groups of features, which need no network: pixel statistics and a rough morphometry.

Model files hold weights for exactly these numbers, so a change needs a new group.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from training.runtime.graph import Array
from training.stats.calibration import softmax

Crops = NDArray[np.uint8]  # (cells, size, size, 3) RGB

STATISTICS = "pixel statistics"
MORPHOMETRY = "morphometry"
WIDTHS = {STATISTICS: 71, MORPHOMETRY: 28}

_SIDE = 64
_RING_EDGES = np.array([0, 2, 4, 6, 8.5, 11.5, 15, 20, 26, 46])
_RAYS = 16
_STEPS = 28
_NEAR_CENTRE = 4.0  # pixels by which a mark may miss its nucleus
_BLUR_SIGMA = 1.3

_OFFSETS = np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2
_PLACES = np.stack(np.meshgrid(_OFFSETS, _OFFSETS), -1).reshape(-1, 2)  # x and y from the crop's centre
_RADII = np.hypot(*_PLACES.T)
_IN_RING = (_RADII[:, None] >= _RING_EDGES[:-1]) & (_RADII[:, None] < _RING_EDGES[1:])
_RINGS = (_IN_RING / _IN_RING.sum(0)).astype(np.float32)
_NEARNESS = np.exp(np.maximum(-(_RADII**2) / (2 * _NEAR_CENTRE**2), -30))
_BLUR = softmax(np.maximum(-((_OFFSETS[:, None] - _OFFSETS) ** 2) / (2 * _BLUR_SIGMA**2), -30)).astype(np.float32)


def resized(crops: Crops, side: int) -> Crops:
    if crops.shape[1:3] == (side, side):
        return crops
    small = np.empty((len(crops), side, side, 3), np.uint8)
    for row, crop in enumerate(crops):
        small[row] = np.asarray(Image.fromarray(crop).resize((side, side), Image.Resampling.BILINEAR))
    return small


def ring_statistics(crops: Crops) -> Array:
    """Optical density, its spread, and its gradient at two scales, in rings around the nucleus."""
    density = _optical_density(crops)
    grey = density.mean(1)
    smooth = _blurred(grey)
    colours = _in_rings(density)
    square = _in_rings(np.square(grey))
    texture = [_in_rings(each) for each in (_gradient(grey), _gradient(smooth), np.abs(grey - smooth))]
    level = colours.mean(1)
    spread = np.sqrt(np.maximum(square - np.square(level), 1e-6))
    hues = (colours[:, ::2] - colours[:, 1:2]) / (level[:, None] + 0.05)
    contrast = level[:, 1:] / (level[:, :1] + 0.05)
    positive = np.hstack([level, spread, *texture])
    return np.hstack([np.log(positive + 0.003), hues.reshape(len(crops), -1), contrast])


def morphometry(crops: Crops) -> Array:
    """Size, shape and darkness of the nucleus, and the reach of its cytoplasm, along rays from its centre."""
    grey = _optical_density(crops).mean(1)
    rays = _along_rays(grey, _dark_centre(_blurred(grey)))  # (cells, rays, steps)
    radii = np.arange(_STEPS, dtype=np.float32)
    core = rays[..., :3].mean((1, 2), keepdims=True)
    glass = _quantiles(grey.reshape(len(grey), -1)[:, ::3], 0.03)[..., None]
    # Falls in density count for less the farther out they are, or a neighbour's edge would win.
    palest_so_far = np.minimum.accumulate(rays, axis=-1) - glass
    falls = (rays[..., :-2] - rays[..., 2:]) * palest_so_far[..., :-2] / (core - glass + 0.02)
    edge = np.square(np.square(np.maximum(falls, 0) + 1e-4))
    radius = edge @ radii[1:-1] / edge.sum(-1)
    inside = (radii < radius[..., None]) * (radii + 0.5)
    around = ((radii > radius[..., None] + 1) & (radii < radius[..., None] + 6)) + np.float32(1e-3)
    nucleus = _weighted_mean(rays, inside)
    rim = _weighted_mean(rays, around)
    grain = _weighted_mean(np.square(rays - nucleus[:, None, None]), inside)
    usual = (0.1, 0.5, 0.9)
    reaches = []
    for share in (0.15, 0.35, 0.55, 0.75):  # of the core's darkness
        dark_length = (palest_so_far > share * (core - glass)).sum(-1)  # up to each ray's first pale step
        reaches.append(_quantiles(dark_length, *usual) + 0.5)
    ripples = np.abs(np.fft.rfft(radius / radius.mean(1, keepdims=True)))[:, 1:6] / _RAYS
    sharpness = _quantiles(np.maximum(falls.max(-1), 0), *usual)
    singles = np.column_stack([nucleus, rim, np.maximum(nucleus - rim, 0), np.sqrt(grain), glass.ravel()])
    features = np.hstack([_quantiles(radius, *usual), *reaches, ripples, sharpness, singles])
    return np.asarray(np.log(features + 0.01), np.float32)


GROUPS: dict[str, Callable[[Crops], Array]] = {STATISTICS: ring_statistics, MORPHOMETRY: morphometry}


def _optical_density(crops: Crops) -> Array:
    """(cells, 3, side, side). It is worked out in place, since most of the time goes into this."""
    density = resized(crops, _SIDE).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    density += 1
    np.divide(256, density, out=density)
    return np.asarray(np.log(density, out=density))


def _in_rings(maps: Array) -> Array:
    return np.asarray(maps.reshape(-1, _SIDE**2) @ _RINGS).reshape(*maps.shape[:-2], -1)


def _quantiles(values: Array, *shares: float) -> Array:
    """Of each row. np.quantile gives the same, and takes several times as long."""
    ordered = np.sort(values, axis=1)
    places = np.array(shares) * (values.shape[1] - 1)
    below = places.astype(int)
    return np.asarray(ordered[:, below] + (places - below) * (ordered[:, below + 1] - ordered[:, below]), np.float32)


def _weighted_mean(along_rays: Array, weights: Array) -> Array:
    return np.asarray((along_rays * weights).sum((1, 2)) / weights.sum((1, 2)))


def _blurred(grey: Array) -> Array:
    return np.asarray(_BLUR @ grey @ _BLUR.T)


def _gradient(grey: Array) -> Array:
    squares = np.zeros_like(grey)
    squares[:, :-1] = np.square(np.diff(grey, axis=1))
    squares[:, :, :-1] += np.square(np.diff(grey, axis=2))
    return np.sqrt(squares)


def _dark_centre(smooth: Array) -> Array:
    """(cells, 2) as x and y from the crop's centre."""
    flat = smooth.reshape(len(smooth), -1)
    darkness = flat / np.maximum(flat.max(1, keepdims=True), 1e-3)
    weights = (np.square(np.square(darkness)) + 1e-9) * _NEARNESS
    return np.asarray(weights @ _PLACES / weights.sum(1, keepdims=True))


def _along_rays(grey: Array, centres: Array) -> Array:
    """Interpolated between the four nearest pixels."""
    angles = np.arange(_RAYS)[:, None] * (2 * np.pi / _RAYS)
    offsets = (np.stack([np.cos(angles), np.sin(angles)]) * np.arange(_STEPS)).astype(np.float32)
    places = np.clip(centres.T[..., None, None] + offsets[:, None] + (_SIDE - 1) / 2, 0, _SIDE - 1)
    corners = np.minimum(np.floor(places), _SIDE - 2)
    across, down = places - corners
    column, row = corners.astype(np.intp)
    first = np.arange(len(grey))[:, None, None] * _SIDE**2 + row * _SIDE + column
    upper = grey.take(first) * (1 - across) + grey.take(first + 1) * across
    lower = grey.take(first + _SIDE) * (1 - across) + grey.take(first + _SIDE + 1) * across
    return np.asarray(upper * (1 - down) + lower * down)
