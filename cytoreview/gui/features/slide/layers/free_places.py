"""Finds, near each nucleus, a place for its mark that lies on no nucleus. It runs in the background."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview.gui.cells.marks import DIRECTIONS, UPWARDS
from cytoreview.outline import NUCLEUS, Mask
from cytoreview.project.cell_columns import Ids
from training.stats.calibration import Floats

if TYPE_CHECKING:
    from cytoreview.imaging.source import Region

Map = NDArray[np.uint8]

POINT = 2  # screen pixels for each point of the map
_RIM = 3  # points along the map's edge, where a mark would be cut off
CAPTION = (64, 22)  # the room for a label's badge and a score, in screen pixels

# In screen pixels.
_DISTANCES = np.concatenate([np.arange(0, 48, 3), np.geomspace(48, 200, 10)])  # tried beyond a nucleus's inner part
_SLACK = 2.5  # for the coarseness of the map. One of the image's own pixels is added.
_WORTH_A_DETOUR = 45  # to get off something as dark as a nucleus, which may be one that was not found
_CAPTION_REACH = 70  # a number that stood further off could be taken for another cell's
_AS_DARK_AS = 75  # the percentile of the known nuclei's greys
_INNER_PART = 0.7  # of a nucleus's radius, since an oval one is narrower one way


class Nuclei(NamedTuple):
    ids: Ids
    centres: Floats  # (cells, 2), in the image's pixels
    radii: Floats
    masks: Mapping[int, Mask]  # of those that have an outline


class Places(NamedTuple):
    """In the image's pixels, for cells in order of rising id. NaN where there is no room."""

    ids: Ids
    pointers: Floats
    directions: Ids  # in which each pointer points, of `DIRECTIONS` clockwise from the right
    captions: Floats


def find_places(nuclei: Nuclei, region: "Region", grey: Map, zoom: float, pointer_size: float) -> Places:
    """`grey` is the region's picture, with a pixel for each point of the map."""
    import cv2

    scale = np.array([grey.shape[1] / region.width, grey.shape[0] / region.height])
    corner = np.array([region.left, region.top])
    taken = _draw_nuclei(nuclei, corner, scale, grey.shape)
    dark = taken.copy()
    if taken.any():
        dark[grey < np.percentile(grey[taken > 0], _AS_DARK_AS)] = 1

    # Every cell tries the same offsets: each direction, at each distance.
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    reach = _INNER_PART * nuclei.radii[:, None] + _DISTANCES / zoom
    x = nuclei.centres[:, 0, None, None] - reach[..., None] * np.cos(angles)  # so that each way leads to the nucleus
    y = nuclei.centres[:, 1, None, None] - reach[..., None] * np.sin(angles)
    # A place beyond the map falls on its rim, which is never free.
    columns = ((x - region.left) * scale[0]).astype(np.intp).clip(0, grey.shape[1] - 1)
    rows = ((y - region.top) * scale[1]).astype(np.intp).clip(0, grey.shape[0] - 1)
    points = rows * grey.shape[1] + columns
    is_rim = np.ones(grey.shape, bool)
    is_rim[_RIM:-_RIM, _RIM:-_RIM] = False
    # Marks look tidier if they come from below wherever they can.
    effort = _DISTANCES[:, None] + 2 * (1 - np.cos(angles - angles[UPWARDS]))

    def best(shape: int, size: tuple[float, float], furthest: float) -> tuple[Floats, Ids]:
        sides = [2 * int(np.ceil((side / 2 + _SLACK + zoom) / POINT)) + 1 for side in size]
        footprint = cv2.getStructuringElement(shape, sides)
        penalty = np.where(cv2.dilate(dark, footprint) > 0, _WORTH_A_DETOUR, 0.0)
        penalty[is_rim | (cv2.dilate(taken, footprint) > 0)] = np.inf
        cost = penalty.take(points)
        cost += np.where(_DISTANCES[:, None] <= furthest, effort, np.inf)
        steps, directions = np.divmod(cost.reshape(len(cost), effort.size).argmin(axis=1), DIRECTIONS)
        chosen = (np.arange(len(cost)), steps, directions)
        places = np.column_stack([x[chosen], y[chosen]])
        places[np.isinf(cost[chosen])] = np.nan
        return places, directions

    pointers, directions = best(cv2.MORPH_ELLIPSE, (pointer_size, pointer_size), np.inf)
    captions, _ = best(cv2.MORPH_RECT, CAPTION, _CAPTION_REACH + CAPTION[0] / 2)
    return Places(nuclei.ids, pointers, directions, captions)


def _draw_nuclei(nuclei: Nuclei, corner: Floats, scale: Floats, shape: tuple[int, ...]) -> Map:
    import cv2

    taken = np.zeros(shape, np.uint8)
    centres = ((nuclei.centres - corner) * scale).astype(int).tolist()
    radii = np.rint(nuclei.radii * scale[0]).astype(int).tolist()
    for cell_id, centre, radius in zip(nuclei.ids.tolist(), centres, radii, strict=True):
        mask = nuclei.masks.get(cell_id)
        contours = _contours(mask) if mask else []
        for contour in contours:
            cv2.fillPoly(taken, [((contour - corner) * scale).astype(np.int32)], 1)
        if not contours:
            cv2.circle(taken, centre, radius, 1, cv2.FILLED)
    return taken


def _contours(mask: Mask) -> list[Floats]:
    """Of its nucleus, in the image's pixels."""
    import cv2

    found, _ = cv2.findContours((mask.pixels == NUCLEUS).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [each.reshape(-1, 2) + np.array([mask.left + 0.5, mask.top + 0.5]) for each in found]
