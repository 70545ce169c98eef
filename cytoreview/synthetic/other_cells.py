"""Drawing the cells that are not urothelial: squamous cells, neutrophils and red cells."""

import cmath

import numpy as np

from cytoreview.synthetic import outlines
from cytoreview.synthetic.morphology import Nucleus
from cytoreview.synthetic.nuclei import nuclear_outlines, paint_nucleus
from cytoreview.synthetic.patch import DrawnCell, Patch, Plane, ramp


def draw_squamous(mpp: float, rng: np.random.Generator) -> DrawnCell:
    radius_um = rng.uniform(19, 26)
    direction = rng.uniform(-np.pi, np.pi)
    body = outlines.polygon(rng, radius_um, int(rng.integers(5, 8)), sharpness=40)
    body *= outlines.oval(1.0, rng.uniform(1.0, 1.3), direction) * outlines.ripple(rng, 0.014, 4, 36)
    body = outlines.shifted(body, rng.uniform(0.0, 4.0), direction)

    patch = Patch(float(body.max()), mpp, rng)
    depth = patch.depth(body)
    mask, layers = _fold(patch, depth, radius_um, rng)
    texture = np.exp(0.14 * patch.noise(0.22) + 0.08 * patch.noise(0.7) + 0.13 * patch.noise(3.5))
    centrality = ramp(depth, 0.0, radius_um)
    cytoplasm = layers * texture * (0.75 + 0.4 * centrality + _creases(patch, radius_um, rng))

    # Superficial cells take eosin and have a shrunken nucleus; intermediate cells take light green.
    if rng.random() < 0.45:
        patch.eosin += cytoplasm * rng.uniform(0.17, 0.28)
        patch.orange_g += cytoplasm * (0.06 + rng.uniform(0.05, 0.28) * centrality)
        patch.haematoxylin += cytoplasm * 0.06
        nucleus = Nucleus(rng.uniform(2.2, 2.8), darkness=1.0, coarseness=0.0, irregularity=0.3)
    else:
        patch.light_green += cytoplasm * rng.uniform(0.2, 0.3)
        patch.haematoxylin += cytoplasm * 0.065
        nucleus = Nucleus(rng.uniform(3.1, 3.7), darkness=0.35, coarseness=0.1, irregularity=0.2)
    nuclear_mask = paint_nucleus(patch, nucleus, nuclear_outlines(nucleus, direction, rng)[0], rng)
    return DrawnCell(patch, radius_um, float(nuclear_mask.sum() / mask.sum()))


def _fold(patch: Patch, depth: Plane, radius_um: float, rng: np.random.Generator) -> tuple[Plane, Plane]:
    """Turn edges of the cell over onto it. Return what it still covers, and how many layers deep."""
    mask = patch.cover(depth)
    layers = mask * (1.25 - 0.25 * ramp(depth, 0.1, 0.7))
    for _ in range(rng.integers(1, 4)):
        beyond = patch.along(rng.uniform(-np.pi, np.pi)) - rng.uniform(0.68, 0.9) * radius_um
        beyond += 0.35 * patch.noise(4.0)
        flap = patch.cover(beyond + rng.uniform(2.0, 4.5) + 1.1 * patch.noise(3.0))
        kept = patch.cover(-beyond)
        layers *= kept * (1 + 0.5 * flap)
        mask *= kept
    return mask, layers


def _creases(patch: Patch, radius_um: float, rng: np.random.Generator) -> Plane:
    creases = np.zeros_like(patch.eosin)
    bend = 0.7 * patch.noise(4.0)
    for _ in range(rng.integers(4, 9)):
        across = patch.along(rng.uniform(-np.pi, np.pi)) - rng.uniform(0.2, 0.8) * radius_um + bend
        ridge = 1 - ramp(np.abs(across), 0.0, rng.uniform(0.5, 1.3))
        creases += rng.uniform(0.25, 0.6) * ridge * ramp(patch.noise(5.0), -0.3, 1.2)
    return creases


def draw_neutrophil(mpp: float, rng: np.random.Generator) -> DrawnCell:
    radius_um = rng.uniform(4.4, 5.4)
    body = radius_um * outlines.ripple(rng, 0.035, 2, 10)
    patch = Patch(float(body.max()), mpp, rng)
    mask = patch.cover(patch.depth(body))
    cytoplasm = mask * np.exp(0.22 * patch.noise(0.22) + 0.12 * patch.noise(1.2))
    patch.light_green += cytoplasm * rng.uniform(0.12, 0.24)
    patch.haematoxylin += cytoplasm * 0.12

    lobes = np.zeros_like(mask)
    angle = rng.uniform(-np.pi, np.pi)
    for _ in range(rng.integers(3, 5)):
        lobe = outlines.oval(rng.uniform(1.15, 1.6), rng.uniform(1.1, 1.8), angle + rng.normal(1.5, 0.5))
        centre = cmath.rect(radius_um * rng.uniform(0.33, 0.52), angle)
        lobe_mask = patch.cover(patch.depth(lobe * outlines.ripple(rng, 0.05, 3, 5), centre))
        lobes = np.maximum(lobes, lobe_mask * mask)
        angle += rng.uniform(1.15, 1.6)
    patch.haematoxylin += lobes * rng.uniform(0.95, 1.25) * np.exp(0.15 * patch.noise(0.35))
    return DrawnCell(patch, radius_um, float(lobes.sum() / mask.sum()))


def draw_red_cell(mpp: float, rng: np.random.Generator) -> DrawnCell:
    radius_um = rng.uniform(2.7, 3.3)
    body = outlines.oval(radius_um, rng.uniform(1.0, 1.3), rng.uniform(-np.pi, np.pi))
    body *= outlines.ripple(rng, 0.012, 3, 10)
    patch = Patch(float(body.max()), mpp, rng)
    depth = patch.depth(body)
    pallor = rng.uniform(0.25, 0.65) * ramp(depth, 0.8, 2.4)
    # Urine leaches haemoglobin, which leaves some red cells as pale ghosts.
    haemoglobin = rng.uniform(0.3, 1.0) * patch.cover(depth) * (1 - pallor) * np.exp(0.1 * patch.noise(0.9))
    patch.eosin += 0.42 * haemoglobin
    patch.orange_g += 0.3 * haemoglobin
    patch.haematoxylin += 0.1 * haemoglobin
    return DrawnCell(patch, radius_um, nc_ratio=0.0)
