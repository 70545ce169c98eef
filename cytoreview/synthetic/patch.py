"""The small square in which one object is drawn, as amounts of dye."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.synthetic.outlines import ANGLES, Outline

Plane = NDArray[np.float32]

# Leaves room for the blur of an object that lies out of focus.
MARGIN_UM = 2.0
CLOSED_ANGLES = np.append(ANGLES, np.pi)


def blur(image: Plane, sigma_px: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), dtype=np.float32)


def ramp(values: Plane, start: float, end: float) -> Plane:
    """Rise smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((values - start) / (end - start), 0.0, 1.0)
    return np.asarray(share * share * (3 - 2 * share), dtype=np.float32)


def smooth_noise(rng: np.random.Generator, height: int, width: int, grain_px: float) -> Plane:
    """Noise of about unit variance, whose blobs have a radius of about `grain_px`."""
    # Coarse noise is made small and enlarged, which is far cheaper than a wide blur.
    step = max(grain_px, 1.0)
    sigma = max(grain_px / step, 0.3)
    white = rng.standard_normal((int(height / step) + 6, int(width / step) + 6), dtype=np.float32)
    small = blur(white, sigma)[2:-2, 2:-2] * max(2 * math.sqrt(math.pi) * sigma, 1.0)
    enlarged = cv2.resize(small, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
    return np.asarray(enlarged[:height, :width], dtype=np.float32)


class Patch:
    """One plane per dye, with coordinates in µm from the central pixel."""

    def __init__(self, radius_um: float, mpp: float, rng: np.random.Generator) -> None:
        self.mpp = mpp
        self._rng = rng
        half = math.ceil((radius_um + MARGIN_UM) / mpp)
        axis = np.arange(-half, half + 1, dtype=np.float32) * np.float32(mpp)
        self.x: Plane = axis[None, :]
        self.y: Plane = axis[:, None]
        self.dyes: Plane = np.zeros((4, axis.size, axis.size), dtype=np.float32)
        self.haematoxylin, self.light_green, self.eosin, self.orange_g = self.dyes

    def noise(self, grain_um: float) -> Plane:
        return smooth_noise(self._rng, self.y.size, self.x.size, grain_um / self.mpp)

    def distance(self, centre: complex = 0j) -> Plane:
        return np.asarray(np.sqrt((self.x - centre.real) ** 2 + (self.y - centre.imag) ** 2), np.float32)

    def along(self, direction: float) -> Plane:
        """The coordinate of each pixel on an axis that points in `direction`."""
        return np.asarray(self.x * math.cos(direction) + self.y * math.sin(direction), np.float32)

    def depth(self, outline: Outline, centre: complex = 0j) -> Plane:
        """How far each pixel lies inside `outline` along its ray, in µm. Negative outside."""
        angles = np.arctan2(self.y - centre.imag, self.x - centre.real)
        radii = np.interp(angles, CLOSED_ANGLES, np.append(outline, outline[0]))
        return np.asarray(radii - self.distance(centre), dtype=np.float32)

    def cover(self, depth: Plane) -> Plane:
        """The anti-aliased mask of a shape, from its depth."""
        return ramp(depth, -0.7 * self.mpp, 0.7 * self.mpp)

    def crumple(self, by_um: float, grain_um: float) -> None:
        """Push what is drawn about, as drying does."""
        half = self.x.size // 2
        columns = half + (self.x + by_um * self.noise(grain_um)) / self.mpp
        rows = half + (self.y + by_um * self.noise(grain_um)) / self.mpp
        for dye in self.dyes:
            dye[:] = cv2.remap(dye, columns, rows, cv2.INTER_LINEAR)


@dataclass(frozen=True)
class DrawnCell:
    """A cell whose nucleus is at the centre of `patch`, and whose body has about `radius_um`."""

    patch: Patch
    radius_um: float
    nc_ratio: float
    features: frozenset[str] = frozenset()
