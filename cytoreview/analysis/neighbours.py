"""Which cells of an image lie over each other, and which form clusters."""

from collections import defaultdict
from collections.abc import Mapping

import cv2
import numpy as np

from cytoreview.outline import Mask

_OVERLAPPING_SHARE = 0.15
_SMALLEST_CLUSTER = 3


def overlaps_and_clusters(masks: Mapping[int, Mask], gap: int) -> tuple[set[int], list[list[int]]]:
    """Cells that are less than `gap` pixels apart touch. A cluster is a chain of cells that touch."""
    ids = list(masks)
    boxes = np.array([(m.left, m.top, m.left + m.width, m.top + m.height) for m in masks.values()]).reshape(-1, 4)
    leaders, overlapping = list(range(len(ids))), set()

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for index, mask in enumerate(masks.values()):
        near = ((boxes[:, :2] < boxes[index, 2:] + gap) & (boxes[:, 2:] > boxes[index, :2] - gap)).all(1)
        near[index] = False
        if not near.any():
            continue
        frame = (mask.left - gap, mask.top - gap, mask.width + 2 * gap, mask.height + 2 * gap)
        own = mask.within(*frame).pixels
        reach, others = cv2.dilate(own, np.ones((2 * gap + 1,) * 2, np.uint8)), np.zeros_like(own)
        for other in np.flatnonzero(near).tolist():
            theirs = masks[ids[other]].within(*frame).pixels
            others |= theirs
            if np.logical_and(reach, theirs).any():
                leaders[leader(other)] = leader(index)
        if np.logical_and(own, others).sum() > _OVERLAPPING_SHARE * np.count_nonzero(own):
            overlapping.add(ids[index])
    chains = defaultdict(list)
    for index, cell in enumerate(ids):
        chains[leader(index)].append(cell)
    return overlapping, [chain for chain in chains.values() if len(chain) >= _SMALLEST_CLUSTER]
