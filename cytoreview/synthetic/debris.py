"""Drawing what lies between the cells."""

import numpy as np

from cytoreview.synthetic import outlines
from cytoreview.synthetic.patch import Patch, ramp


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
