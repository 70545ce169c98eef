"""Chooses the cells of a slide's block that screening outlines. The window outlines any other when it is looked at."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cytoreview.analysis.outlining import Drawing
from cytoreview.outline import NUCLEUS, Mask, diameter_of
from cytoreview.workflows.screening.records import FoundCell

# For each block, which is about 0.6 mm². Ten severe cells settle a Paris category.
MOST_OF_CONCERN = 16
# A fair sample holds the benign cells with which the others' size and darkness are compared.
_SAMPLE_OF_A_SLIDE = 240
_LEAST_SAMPLE = 6  # of a block
_BESIDE = 1.9  # nuclear diameters, within which two urothelial cells may be of one group


class Drawn(NamedTuple):
    """By position among the block's cells."""

    measured: dict[int, Drawing]
    neighbours: dict[int, Mask]  # which only share cytoplasm with those, or overlap them


def cells_to_outline(cells: Sequence[FoundCell], positive: int, threshold: float, blocks: int) -> list[int]:
    """The positions of the most suspicious of the flagged or unfamiliar epithelial cells, and of a sample of all."""
    scored = [position for position, each in enumerate(cells) if each.is_epithelial and each.probabilities]
    concern = np.array([cells[position].probabilities[positive] for position in scored])
    is_unfamiliar = np.array([cells[position].unfamiliar for position in scored], bool)
    concern = np.where(is_unfamiliar, np.maximum(concern, threshold), concern)
    falling = np.argsort(-concern, kind="stable")
    of_concern = falling[concern[falling] >= threshold][:MOST_OF_CONCERN]
    count = min(max(_SAMPLE_OF_A_SLIDE // blocks, _LEAST_SAMPLE), len(scored))
    sample = (np.arange(count) * len(scored)) // max(count, 1)
    return [scored[each] for each in np.union1d(of_concern, sample)]


def draw_with_groups(
    cells: Sequence[FoundCell], chosen: Sequence[int], typical: float, draw: Callable[[Sequence[int]], list[Drawing]]
) -> Drawn:
    """The chosen cells, and all the urothelial ones that they lie together with. Alone, a crowded cell looks normal."""
    measured: dict[int, Drawing] = {}
    newest = list(chosen)
    while newest:
        measured.update(zip(newest, draw(newest), strict=True))
        urothelial = {position: measured[position].mask for position in newest if _is_urothelial(cells[position])}
        others = [position for position, each in enumerate(cells) if position not in measured and _is_urothelial(each)]
        newest = _near(cells, others, urothelial, typical)
    others = [position for position, each in enumerate(cells) if position not in measured and each.is_epithelial]
    neighbours = _near(cells, others, {position: each.mask for position, each in measured.items()}, typical)
    return Drawn(measured, {position: each.mask for position, each in zip(neighbours, draw(neighbours), strict=True)})


def _is_urothelial(cell: FoundCell) -> bool:
    return cell.cell_type in (None, "urothelial")


def _near(cells: Sequence[FoundCell], others: Sequence[int], masks: Mapping[int, Mask], typical: float) -> list[int]:
    """Those of the others whose nucleus lies within one of these cells, or beside its nucleus."""
    near = set()
    for position, mask in masks.items():
        own = cells[position]
        reach = _BESIDE * max(typical, diameter_of(int((mask.pixels == NUCLEUS).sum())))
        for other in others:
            place = cells[other].x, cells[other].y
            if math.dist((own.x, own.y), place) < reach or mask.at(*place):
                near.add(other)
    return sorted(near)
