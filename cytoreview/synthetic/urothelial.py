"""Drawing a urothelial cell from its morphology."""

import cmath
import math

import numpy as np

from cytoreview.synthetic import outlines
from cytoreview.synthetic.morphology import Morphology, Nucleus
from cytoreview.synthetic.nuclei import nuclear_outlines, paint_nucleus
from cytoreview.synthetic.outlines import Outline
from cytoreview.synthetic.patch import DrawnCell, Patch, Plane, ramp


def draw_urothelial(morphology: Morphology, mpp: float, rng: np.random.Generator) -> DrawnCell:
    nucleus = morphology.nucleus
    direction = rng.uniform(-np.pi, np.pi)
    membrane, envelope = nuclear_outlines(nucleus, direction + rng.normal(0.0, 0.35), rng)
    nucleus_count = 2 if morphology.is_binucleate else 1
    area_um2 = nucleus_count * outlines.area(membrane) / morphology.nc_ratio
    radius_um = math.sqrt(area_um2 / math.pi)
    body = outlines.wrapped_around(_body_shape(morphology, radius_um, direction, rng), envelope, area_um2)

    patch = Patch(float(body.max()), mpp, rng)
    body_mask = _paint_cytoplasm(patch, body, morphology, rng)
    nuclear_mask = paint_nucleus(patch, nucleus, membrane, rng)
    if morphology.is_binucleate:
        twin, _ = nuclear_outlines(nucleus, direction + np.pi / 2, rng)
        centre = cmath.rect(2.05 * nucleus.radius_um, direction)
        nuclear_mask = np.maximum(nuclear_mask, paint_nucleus(patch, nucleus, twin, rng, centre))
    nc_ratio = nuclear_mask.sum() / np.maximum(body_mask, nuclear_mask).sum()
    return DrawnCell(patch, radius_um, float(nc_ratio), nucleus.features)


def draw_degenerate(mpp: float, rng: np.random.Generator) -> DrawnCell:
    """A benign cell that has lain long in urine: frayed and bubbly, with a shrunken nucleus and red inclusions."""
    radius_um = rng.uniform(6.0, 9.5)
    direction = rng.uniform(-np.pi, np.pi)
    body = outlines.oval(radius_um, rng.uniform(1.0, 1.5), direction) * outlines.ripple(rng, 0.04, 3, 24)
    body = outlines.shifted(body, 0.35 * radius_um, direction)
    patch = Patch(float(body.max()), mpp, rng)
    mask = ramp(patch.depth(body) + 0.3 * patch.noise(0.4), -0.3, 0.7)
    bubbles = ramp(patch.noise(0.7), 0.3, 1.1)
    cytoplasm = mask * (1 - 0.6 * bubbles) * np.exp(0.25 * patch.noise(0.22) + 0.2 * patch.noise(2.0))
    patch.light_green += cytoplasm * rng.uniform(0.15, 0.35)
    patch.haematoxylin += cytoplasm * rng.uniform(0.1, 0.2)
    for _ in range(rng.integers(0, 4)):  # Melamed-Wolinska bodies
        centre = cmath.rect(rng.uniform(0.5, 0.9) * radius_um, direction + rng.normal(0.0, 0.5))
        inclusion = mask * patch.cover(rng.uniform(0.7, 2.0) - patch.distance(centre))
        patch.light_green *= 1 - 0.7 * inclusion
        patch.eosin += 0.7 * inclusion
        patch.orange_g += 0.2 * inclusion
    nucleus = Nucleus(rng.uniform(2.0, 3.0), darkness=1.0, coarseness=0.0, irregularity=0.6)
    nuclear_mask = paint_nucleus(patch, nucleus, nuclear_outlines(nucleus, direction, rng)[0], rng)
    return DrawnCell(patch, radius_um, float(nuclear_mask.sum() / mask.sum()))


def _body_shape(morphology: Morphology, radius_um: float, direction: float, rng: np.random.Generator) -> Outline:
    sharpness = rng.uniform(5, 14) if morphology.is_umbrella else rng.uniform(2.5, 9)
    shape = outlines.polygon(rng, radius_um, int(rng.integers(5, 7)), sharpness)
    shape *= outlines.oval(1.0, rng.uniform(1.05, 1.5), direction)
    shape *= outlines.ripple(rng, rng.uniform(0.006, 0.02), 5, 30)
    if not morphology.is_umbrella and rng.random() < 0.25:
        # Cells from the middle layers keep the stalk that tied them to the basement membrane.
        shape *= 1 + rng.uniform(0.2, 0.6) * outlines.bump(direction + rng.normal(0.0, 0.2), 0.42)
    if morphology.is_binucleate:
        return outlines.shifted(shape, morphology.nucleus.radius_um, direction)
    free_play_um = radius_um - 0.75 * morphology.nucleus.radius_um
    return outlines.shifted(shape, morphology.eccentricity * free_play_um, direction + rng.normal(0.0, 0.5))


def _paint_cytoplasm(patch: Patch, body: Outline, morphology: Morphology, rng: np.random.Generator) -> Plane:
    depth = patch.depth(body)
    mask = patch.cover(depth)
    thickness = 0.52 + 0.48 * ramp(depth, -0.5, 0.7 * float(body.mean()))
    border = 0.2 * (1 - ramp(depth, 0.1, 0.7)) * np.exp(0.6 * patch.noise(1.6))
    texture = np.exp(0.16 * patch.noise(0.2) + 0.11 * patch.noise(0.5) + 0.14 * patch.noise(2.0))
    # The same cytoplasm stains more densely in a small cell than spread out in a large one.
    density = (0.75 + 0.95 * morphology.nc_ratio) * rng.lognormal(0.0, 0.17)
    cytoplasm = density * mask * (thickness + border) * texture

    for _ in range(rng.poisson(7 if morphology.is_umbrella else 1.5)):
        position = complex(*rng.normal(0.0, 0.5 * body.mean(), 2))
        vacuole = ramp(rng.uniform(0.5, 1.7) - patch.distance(position), -0.3, 0.6)
        cytoplasm *= 1 - rng.uniform(0.2, 0.5) * vacuole

    greyness = np.clip(rng.uniform(0.15, 0.75) + 0.08 * patch.noise(2.5), 0.0, 1.0)
    patch.light_green += cytoplasm * 0.52 * (1 - 0.75 * greyness)
    patch.haematoxylin += cytoplasm * (0.07 + 0.25 * greyness)
    return mask
