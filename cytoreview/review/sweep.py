"""The stops of a guided sweep: to and fro across an image, as a screener moves the stage."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import typical_nucleus
from cytoreview.review.first_look.groups import MOST_SEEN_AT_ONCE
from cytoreview.review.project_view import ProjectView

_BAND = 25  # typical nuclei: about what a microscope shows at 40 times
_WITHOUT_A_MODEL = 30  # single cells of the highest priority


class Stop(NamedTuple):
    cell_id: int  # of a group, its worst
    members: Ids  # the nuclei of its group, or none for a single cell
    flagged: int
    unfamiliar: int


def sweep_stops(view: ProjectView, image: Image, is_flagged: NDArray[np.bool_] | None) -> list[Stop]:
    """Every group, and every flagged or unfamiliar cell that is single, or in a group too large to see at once.

    `is_flagged` goes with the image's cells. Without it, the cells of the highest priority take the flags' place.
    """
    snapshot = view.snapshot
    ids = snapshot.cells_of(image.id).ids
    groups = view.worksheets.cluster_ids(ids)
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    is_apart = (groups == 0) | (sizes[group_of] > MOST_SEEN_AT_ONCE)
    table = view.score_table
    if table is None or is_flagged is None:
        is_flagged = np.zeros(len(ids), bool)
        is_unfamiliar = is_flagged
        concern = np.nan_to_num(view.worksheets.priorities(ids), nan=-1)
        single = np.flatnonzero(is_apart & snapshot.are_usually_shown(ids))
        single = single[np.argsort(-concern[single], kind="stable")[:_WITHOUT_A_MODEL]]
    else:
        is_unfamiliar = table.are_unfamiliar(ids)
        concern = np.nan_to_num(table.concern(ids), nan=-1)
        single = np.flatnonzero(is_apart & (is_flagged | is_unfamiliar))

    stops = [Stop(int(ids[row]), ids[:0], int(is_flagged[row]), int(is_unfamiliar[row])) for row in single.tolist()]
    for rows in _rows_by_group(groups):
        worst = rows[concern[rows].argmax()]
        stops.append(Stop(int(ids[worst]), ids[rows], int(is_flagged[rows].sum()), int(is_unfamiliar[rows].sum())))

    places = np.array([stop.cell_id for stop in stops], np.int64)
    is_single = np.array([not len(stop.members) for stop in stops])  # a group comes before its own worst cell
    bands = snapshot.columns.y[places] // (_BAND * typical_nucleus(snapshot, image))
    along = np.where(bands % 2 == 1, -snapshot.columns.x[places], snapshot.columns.x[places])
    return [stops[index] for index in np.lexsort([is_single, along, bands]).tolist()]


def _rows_by_group(groups: Ids) -> list[Ids]:
    rows = np.flatnonzero(groups)
    if not len(rows):
        return []
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)


def describe_stop(stop: Stop) -> str:
    if not len(stop.members):
        if stop.unfamiliar:
            return "an unfamiliar cell"
        return "a flagged cell" if stop.flagged else "a cell of high priority"
    parts = [f"a group of {len(stop.members):,}"]
    if stop.flagged:
        parts.append(f"{stop.flagged:,} flagged")
    if stop.unfamiliar:
        parts.append(f"{stop.unfamiliar:,} unfamiliar")
    return ", ".join(parts)
