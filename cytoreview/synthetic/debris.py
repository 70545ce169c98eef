"""Drawing what lies between the cells."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.synthetic import outlines
from cytoreview.synthetic.patch import Patch, Plane, blur, ramp, smooth_noise

_SUBPIXEL_BITS = 3
_STRAND_POINTS = 40


def draw_granular_debris(mpp: float, rng: np.random.Generator) -> Patch:
    """A ragged wisp of protein and broken cytoplasm."""
    radius_um = rng.uniform(3.0, 13.0)
    shape = outlines.oval(radius_um, rng.uniform(1.0, 2.5), rng.uniform(-np.pi, np.pi))
    patch = Patch(float(shape.max()), mpp, rng)
    envelope = ramp(patch.depth(shape), 0.0, radius_um)
    cloud = ramp(envelope * (1 + 0.45 * patch.noise(1.4) + 0.25 * patch.noise(0.45)), 0.15, 1.3)
    matter = cloud * np.exp(0.5 * patch.noise(0.22))
    patch.light_green += matter * rng.uniform(0.04, 0.18)
    patch.haematoxylin += matter * rng.uniform(0.05, 0.12)
    return patch


def draw_speck(mpp: float, rng: np.random.Generator) -> Patch:
    """A grain of dust or of precipitated stain."""
    shape = outlines.oval(rng.lognormal(-0.9, 0.45), rng.uniform(1.0, 2.5), rng.uniform(-np.pi, np.pi))
    shape *= outlines.ripple(rng, 0.15, 2, 5)
    patch = Patch(float(shape.max()), mpp, rng)
    matter = patch.cover(patch.depth(shape)) * rng.uniform(0.15, 0.8)
    patch.haematoxylin += matter * 0.35
    patch.light_green += matter * rng.uniform(0.0, 0.4)
    patch.orange_g += matter * rng.uniform(0.0, 0.25)
    return patch


def draw_necrosis(mpp: float, rng: np.random.Generator) -> Patch:
    """A dense clump of broken cells, peppered with bits of their nuclei."""
    radius_um = rng.uniform(6.0, 17.0)
    shape = outlines.oval(radius_um, rng.uniform(1.0, 2.2), rng.uniform(-np.pi, np.pi))
    patch = Patch(float(shape.max()), mpp, rng)
    envelope = ramp(patch.depth(shape), 0.0, 0.8 * radius_um)
    cloud = ramp(envelope * (1 + 0.5 * patch.noise(1.8) + 0.3 * patch.noise(0.45)), 0.2, 1.1)
    matter = cloud * np.exp(0.35 * patch.noise(0.25) + 0.25 * patch.noise(0.9))
    patch.light_green += matter * rng.uniform(0.05, 0.25)
    patch.eosin += matter * envelope * rng.uniform(0.0, 0.25)
    patch.haematoxylin += 0.18 * matter + 0.7 * cloud * ramp(patch.noise(0.45), 1.7, 2.1)
    return patch


def draw_crystal(mpp: float, rng: np.random.Generator) -> Patch:
    """A lozenge of uric acid, or an envelope of calcium oxalate. Refraction gives either a dark edge."""
    is_oxalate = rng.random() < 0.5
    half_length = rng.uniform(4.0, 7.0) if is_oxalate else rng.uniform(7.0, 13.0)
    half_width = half_length if is_oxalate else half_length * rng.uniform(0.45, 0.65)
    patch = Patch(half_length, mpp, rng)
    direction = rng.uniform(-np.pi, np.pi)
    along = np.abs(patch.along(direction))
    across = np.abs(patch.along(direction + np.pi / 2))
    depth = np.asarray((1 - along / half_length - across / half_width) * 0.75 * half_width, np.float32)
    mask = patch.cover(depth)
    edges = 1 - ramp(depth, 0.2, 0.9)
    if is_oxalate:
        edges = np.maximum(edges, 0.6 * (1 - ramp(np.minimum(along, across), 0.0, 0.5)))
    else:
        patch.orange_g += mask * 0.4 * np.exp(0.3 * patch.noise(1.5))
    shade = mask * (0.08 + edges) * np.exp(0.4 * patch.noise(1.6))
    patch.dyes += np.array([0.15, 0.28, 0.12, 0.28], np.float32)[:, None, None] * shade
    return patch


def draw_mucus(height: int, width: int, mpp: float, strands: int, rng: np.random.Generator) -> Plane:
    """Over the whole field: bundles of fine threads, which part and join again."""
    matter = np.zeros((height, width), np.float32)
    for _ in range(strands):
        headings = rng.uniform(-np.pi, np.pi) + np.cumsum(rng.normal(0.0, 0.13, _STRAND_POINTS))
        steps = np.exp(1j * headings)
        spine = np.cumsum(steps) * rng.uniform(3.0, 6.0) / mpp
        spine += complex(rng.uniform(0, width), rng.uniform(0, height)) - spine.mean()
        position = np.linspace(0, 1, _STRAND_POINTS)
        spread_px = (1.2 + np.sin(rng.uniform(5, 12) * position + rng.uniform(0, 6))) * rng.uniform(0.8, 2.0) / mpp
        threads = np.zeros((height, width), np.uint8)
        for _ in range(26):
            offsets = (rng.normal() + np.cumsum(rng.normal(0.0, 0.14, _STRAND_POINTS))) * spread_px
            start, end = np.sort(rng.integers(0, _STRAND_POINTS, 2))
            _trace(threads, (spine + 1j * steps * offsets)[start : end + 2], rng.uniform(60, 255), 0.3 / mpp)
        matter += threads / np.float32(255)
    veil = cv2.blur(matter, (round(4 / mpp), round(4 / mpp)))
    return np.asarray(0.5 * blur(matter, 0.3 / mpp) + 1.3 * veil, np.float32)


def draw_bacteria(height: int, width: int, mpp: float, colonies: int, rng: np.random.Generator) -> Plane:
    """Over the whole field: rods, thick at the heart of each colony and stray around it."""
    rods = np.zeros((height, width), np.uint8)
    for _ in range(colonies):
        heart = complex(rng.uniform(0, width), rng.uniform(0, height))
        for _ in range(rng.integers(60, 220)):
            start = heart + complex(*rng.standard_t(2, 2)) * 7 / mpp
            end = start + rng.uniform(0.9, 2.4) / mpp * np.exp(1j * rng.uniform(-np.pi, np.pi))
            _trace(rods, np.array([start, end]), rng.uniform(90, 255), 0.3 / mpp)
    return blur(np.asarray(rods / 255, np.float32), 0.22 / mpp)


def draw_haze(height: int, width: int, mpp: float, rng: np.random.Generator) -> Plane:
    """Over the whole field: drifts of finely granular protein."""
    drifts = ramp(smooth_noise(rng, height, width, 16 / mpp) + 0.5 * smooth_noise(rng, height, width, 3 / mpp), 0, 2.5)
    grains = ramp(smooth_noise(rng, height, width, 0.26 / mpp), -0.8, 3.0)
    return drifts * (0.3 + grains)


def _trace(canvas: NDArray[np.uint8], points: NDArray[np.complex128], shade: float, thickness_px: float) -> None:
    corners = np.column_stack([points.real, points.imag]) * 2**_SUBPIXEL_BITS
    thickness = max(round(thickness_px), 1)
    cv2.polylines(canvas, [corners.astype(np.int32)], False, (shade,), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
