"""The outline and the chromatin of an epithelial nucleus."""

import numpy as np

from cytoreview.synthetic import outlines
from cytoreview.synthetic.morphology import Nucleus
from cytoreview.synthetic.outlines import Outline
from cytoreview.synthetic.patch import Patch, Plane, ramp


def nuclear_outlines(nucleus: Nucleus, direction: float, rng: np.random.Generator) -> tuple[Outline, Outline]:
    """Return the membrane, and its envelope without notches, for the cytoplasm to wrap around."""
    roughness = max(nucleus.irregularity - 0.3, 0.0) / 0.7
    envelope = outlines.oval(nucleus.radius_um, rng.uniform(1.03, 1.3 + 0.25 * roughness), direction)
    envelope *= outlines.ripple(rng, 0.008 + 0.04 * roughness, 3, 6)
    membrane = envelope * outlines.ripple(rng, 0.011 * roughness, 7, 14)
    for _ in range(rng.integers(1, 4)):
        notch = outlines.bump(rng.uniform(-np.pi, np.pi), rng.uniform(0.15, 0.4))
        membrane *= 1 - roughness * rng.uniform(0.08, 0.22) * notch
    return membrane, np.maximum(envelope, membrane)


def paint_nucleus(
    patch: Patch, nucleus: Nucleus, membrane: Outline, rng: np.random.Generator, centre: complex = 0j
) -> Plane:
    """Paint a nucleus over cytoplasm that is already there, and return its mask."""
    depth = patch.depth(membrane, centre)
    mask = patch.cover(depth)
    clumping = nucleus.coarseness**1.5

    granules = (0.17 + 0.04 * clumping) * patch.noise(0.17)
    clumps = (0.06 + 0.3 * clumping) * np.tanh(1.2 * patch.noise(0.24 + 0.17 * clumping))
    clearing = (0.04 + 0.08 * clumping) * patch.noise(1.1)
    chromatin = (0.47 + 0.64 * nucleus.darkness) * np.exp(granules + clumps + clearing)

    unevenness = np.exp((0.15 + 0.3 * nucleus.irregularity) * patch.noise(0.7))
    rim = 0.3 * unevenness * (1 - ramp(depth, 0.15, 0.7 + 0.3 * nucleus.irregularity))

    # The nucleus takes up most of the cell's thickness, so little cytoplasm lies over it.
    patch.dyes *= 1 - 0.45 * mask
    patch.haematoxylin += mask * (chromatin + rim)
    patch.eosin += mask * chromatin * rng.uniform(0.0, 0.1)
    _paint_nucleoli(patch, nucleus, mask, centre, rng)
    return mask


def _paint_nucleoli(patch: Patch, nucleus: Nucleus, mask: Plane, centre: complex, rng: np.random.Generator) -> None:
    for index in range(rng.integers(1, 5)):
        position = centre + complex(*rng.normal(0.0, 0.3 * nucleus.radius_um, 2))
        # One true nucleolus; the others are smaller chromocentres.
        radius_um = nucleus.radius_um * (rng.uniform(0.09, 0.16) if index == 0 else 0.06)
        spot = mask * ramp(radius_um - patch.distance(position), -0.3, 0.25)
        patch.haematoxylin += 0.4 * spot
        patch.eosin += 0.2 * spot
