"""Chooses the cells of a slide's block that screening outlines. The window outlines any other when it is looked at."""

import math
from collections.abc import Sequence

import numpy as np

from cytoreview.outline import Mask
from cytoreview.workflows.screening.records import FoundCell
from training.stats.calibration import Integers

# For each block, which is about 0.6 mm². Ten severe cells settle a Paris category.
MOST_OF_CONCERN = 16
_BENIGN_SAMPLE = 3  # with which the others' size and darkness are compared
_TOUCHING = 1.6  # typical diameters


def cells_to_outline(cells: Sequence[FoundCell], positive: int, threshold: float) -> Integers:
    """The positions of the flagged or unfamiliar epithelial cells, most suspicious first, and of a few benign ones."""
    scored = [position for position, each in enumerate(cells) if each.is_epithelial and each.probabilities]
    concern = np.array([cells[position].probabilities[positive] for position in scored])
    is_unfamiliar = np.array([cells[position].unfamiliar for position in scored], bool)
    concern = np.where(is_unfamiliar, np.maximum(concern, threshold), concern)
    falling = np.argsort(-concern, kind="stable")
    of_concern = falling[concern[falling] >= threshold][:MOST_OF_CONCERN]
    benign = np.flatnonzero(concern < threshold)
    sample = benign[:: max(len(benign) // _BENIGN_SAMPLE, 1)][:_BENIGN_SAMPLE]
    return np.array(scored, np.int64)[np.union1d(of_concern, sample)]


def neighbours_of(cells: Sequence[FoundCell], chosen: Integers, masks: Sequence[Mask], typical: float) -> Integers:
    """The other epithelial cells whose nucleus lies in a chosen one's outline, or beside its nucleus.

    Such cells share out their cytoplasm, so an N:C ratio would be wrong without their outlines.
    """
    places = [(cells[position].x, cells[position].y) for position in chosen]
    neighbours = []
    for position in np.setdiff1d(np.arange(len(cells)), chosen).tolist():
        cell = cells[position]
        if not cell.is_epithelial:
            continue
        is_beside = any(math.dist((cell.x, cell.y), place) < _TOUCHING * typical for place in places)
        if is_beside or any(mask.at(cell.x, cell.y) for mask in masks):
            neighbours.append(position)
    return np.array(neighbours, np.int64)
