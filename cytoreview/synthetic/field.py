"""Composing one camera field, with the truth about each cell in it."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoreview.synthetic.debris import draw_granular_debris, draw_speck
from cytoreview.synthetic.layout import Layout
from cytoreview.synthetic.microscope import MARK_SIZE, Microscope
from cytoreview.synthetic.morphology import Label, sample_grade, sample_morphology
from cytoreview.synthetic.other_cells import draw_neutrophil, draw_red_cell, draw_squamous
from cytoreview.synthetic.patch import DrawnCell
from cytoreview.synthetic.patients import SyntheticPatient
from cytoreview.synthetic.urothelial import draw_urothelial

LISTED_CELLS_PER_MM2 = 390
UNLISTED_NEUTROPHILS_PER_MM2 = 55
RED_CELLS_PER_MM2 = 110
GRANULAR_DEBRIS_PER_MM2 = 150
SPECKS_PER_MM2 = 650

NOT_UROTHELIAL_SHARE = 0.17
SQUAMOUS_SHARE_OF_NOT_UROTHELIAL = 0.6
CLUSTER_CHANCE = 0.17

CELL_DEFOCUS_UM = 0.11
DEBRIS_DEFOCUS_UM = 0.22


@dataclass(frozen=True)
class SyntheticCell:
    """A cell's nucleus centre in pixels, a reader's label, and the N:C ratio and features as drawn."""

    x: float
    y: float
    label: Label
    nc_ratio: float
    features: frozenset[str]


@dataclass(frozen=True, eq=False)
class SyntheticField:
    """An RGB picture of shape (height, width, 3), its scale in µm per pixel, and its listed cells."""

    pixels: NDArray[np.uint8]
    mpp: float
    cells: tuple[SyntheticCell, ...]


def require_a_size(width: int, height: int, mpp: float) -> None:
    if width < 1 or height < 1 or not 0 < mpp < math.inf:
        raise ValueError(f"A field needs a positive size and scale, not {width}×{height} at {mpp} µm/px.")


def field_generator(name: str, seed: int) -> np.random.Generator:
    """Mixing in the name keeps two patients from sharing cells when a caller reuses a seed."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def make_field(
    patient: SyntheticPatient, seed: int, width: int = 1280, height: int = 960, mpp: float = 0.25
) -> SyntheticField:
    """Draw one field of `patient`'s slide. The same arguments always give the same field."""
    require_a_size(width, height, mpp)
    rng = field_generator(patient.name, seed)
    area_mm2 = width * height * (mpp / 1000) ** 2
    layout = Layout(width, height, mpp, MARK_SIZE, rng)
    microscope = Microscope(width, height, mpp, patient.stain, rng)

    cells = []
    for group in _draw_groups(patient, round(LISTED_CELLS_PER_MM2 * area_mm2), mpp, rng):
        cluster: list[complex] = []
        for label, drawn in group:
            position = layout.claim(drawn.radius_um, cluster)
            if position is not None:
                cluster.append(position)
                x, y = microscope.lay(drawn.patch, position, CELL_DEFOCUS_UM)
                cells.append(SyntheticCell(float(x), float(y), label, drawn.nc_ratio, drawn.features))
    _scatter_background(microscope, layout, area_mm2, mpp, rng)
    return SyntheticField(microscope.photograph(), mpp, tuple(cells))


def _draw_groups(
    patient: SyntheticPatient, count: int, mpp: float, rng: np.random.Generator
) -> Iterator[list[tuple[Label, DrawnCell]]]:
    """Yield `count` cells in groups that lie together. Squamous cells come early, while there is room."""
    not_urothelial = int(NOT_UROTHELIAL_SHARE * count + rng.random())
    for _ in range(not_urothelial):
        draw = draw_squamous if rng.random() < SQUAMOUS_SHARE_OF_NOT_UROTHELIAL else draw_neutrophil
        yield [("not-urothelial", draw(mpp, rng))]

    remaining = count - not_urothelial
    while remaining:
        size = 1
        if rng.random() < CLUSTER_CHANCE:
            size = min(int(rng.integers(3, 6)), remaining)
        # Cells shed together are alike: a cluster is benign or abnormal as a whole.
        is_abnormal = rng.random() < patient.abnormal_share
        abnormal_share = 1.0 if is_abnormal else 0.0
        grades = [sample_grade(abnormal_share, rng) for _ in range(size)]
        group: list[tuple[Label, DrawnCell]] = []
        for grade in grades:
            morphology = sample_morphology(grade, rng, in_cluster=size > 1)
            group.append((grade, draw_urothelial(morphology, mpp, rng)))
        yield group
        remaining -= size


def _scatter_background(
    microscope: Microscope, layout: Layout, area_mm2: float, mpp: float, rng: np.random.Generator
) -> None:
    for draw_cell, per_mm2 in (
        (draw_neutrophil, UNLISTED_NEUTROPHILS_PER_MM2),
        (draw_red_cell, RED_CELLS_PER_MM2),
    ):
        for _ in range(rng.poisson(per_mm2 * area_mm2)):
            drawn = draw_cell(mpp, rng)
            # Claiming a place keeps a blood cell off the listed nuclei.
            position = layout.claim(drawn.radius_um)
            if position is not None:
                microscope.lay(drawn.patch, position, CELL_DEFOCUS_UM)
    for draw, per_mm2 in ((draw_granular_debris, GRANULAR_DEBRIS_PER_MM2), (draw_speck, SPECKS_PER_MM2)):
        for _ in range(rng.poisson(per_mm2 * area_mm2)):
            microscope.lay(draw(mpp, rng), layout.anywhere(), DEBRIS_DEFOCUS_UM)
