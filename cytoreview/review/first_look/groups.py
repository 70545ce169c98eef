"""Which urothelial cells lie together as a group, and what a reader judges in one.

Groups are worked out from where the measured cells lie and how large they are, and are never stored. So it does not
matter in which parts or order a slide was measured, and no edit leaves a group out of date.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoreview.measurements import diameters_of
from cytoreview.project.cell_columns import Ids
from cytoreview.project.cell_map import Rectangle
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.first_look.touching import Positions, chains, touching_pairs
from training.stats.calibration import Floats

SMALLEST_GROUP = 3
# A cell reaches a little beyond the circle of its area, since few are round. In a crowd that area cannot be trusted,
# and a wide cell is not crowded by those at its rim, so the reach is held between these many radii of its nucleus.
_BEYOND_CIRCLE = 1.15
_REACH = (1.3, 1.8)
_LARGEST_NEIGHBOUR = 2.0  # times a cell's own reach. A larger one counts as no larger, which bounds the search.
_PRESSED = 0.25  # of their diameter: the gap between two nuclei under which they crowd each other
_FEW_CELLS = 20_000  # which are quick to go through
_FEW_ASKED = 500
MOST_SEEN_AT_ONCE = 20  # nuclei. In one picture of a larger group, they would be too small to judge.


@dataclass(frozen=True)
class GroupMeasures:
    nuclei: int
    nucleus_diameter: float  # the mean, in pixels
    size_variation: float  # the standard deviation of the diameters, over their mean
    density: float  # the nuclei's mean
    crowding: float  # the share of the nuclei that touch another, or nearly
    nuclear_share: float  # of the group's area


@dataclass(frozen=True)
class Group:
    cell_ids: tuple[int, ...]  # the highest priority first
    measures: GroupMeasures
    findings: tuple[str, ...]  # its measures in words


def describe_group(
    measures: GroupMeasures, mpp: float | None, benign_diameter: float, benign_density: float
) -> tuple[str, ...]:
    """A line for each thing that a reader judges. `benign_diameter` is NaN where it is unknown."""
    width = f"{measures.nucleus_diameter * mpp:.1f} µm" if mpp else f"{measures.nucleus_diameter:.0f} pixels"
    size = f"{measures.nuclei:,} nuclei, {width} wide on average"
    if not math.isnan(benign_diameter):
        size += f" ({measures.nucleus_diameter / benign_diameter:.1f}× the usual)"
    return (
        size,
        f"Their widths vary by {measures.size_variation:.0%}",
        f"They are {measures.density / benign_density:.1f}× as dense as benign nuclei",
        f"{measures.crowding:.0%} of them touch another, or nearly",
        f"They fill {measures.nuclear_share:.0%} of the group",
    )


@dataclass(frozen=True, eq=False)
class Company:
    """What lies around each of some cells. All is 0 for a single cell."""

    group: Ids  # the lowest id of its cells
    size_variation: Floats
    crowding: Floats

    def at(self, positions: Positions) -> "Company":
        return Company(*(values[positions] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class _Survey:
    """The company of some cells, by rising id. A last entry stands for every other cell."""

    ids: Ids
    places: Floats
    company: Company

    def positions(self, ids: Ids) -> Positions:
        positions = self.ids.searchsorted(ids)
        is_known = positions < len(self.ids)
        is_known[is_known] = self.ids[positions[is_known]] == ids[is_known]
        return np.where(is_known, positions, len(self.ids))


class Groups:
    """Of a snapshot's cells. A question about a few cells of a large project looks only at their surroundings."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._whole: _Survey | None = None
        self._changes = 0
        self._last: tuple[object, _Survey] | None = None  # several views ask about the selected cell in turn

    def forget(self, changed: Collection[int]) -> None:
        """After these cells have changed. Most labels change no group, and then nothing is forgotten."""
        self._changes += 1
        whole = self._whole
        if whole is None:
            return
        ids = np.sort(np.fromiter(changed, np.int64))
        positions = whole.positions(ids)
        before = whole.places[positions[positions < len(whole.ids)]]
        now = self._places(self._eligible(self._snapshot.present(ids)))
        if not np.array_equal(before, now):
            self._whole = None

    def company(self, ids: Ids) -> Company:
        survey = self._survey_for(ids)
        return survey.company.at(survey.positions(ids))

    def members(self, cell_id: int) -> Ids:
        """The cells of this one's group, or none."""
        asked = np.array([cell_id])
        survey = self._survey_for(asked)
        (group,) = survey.company.group[survey.positions(asked)]
        if not group:
            return NO_IDS
        return np.compress(survey.company.group[:-1] == group, survey.ids)

    def measures(self, members: Ids) -> GroupMeasures:
        columns = self._snapshot.columns
        company = self._survey(members).company
        return GroupMeasures(
            nuclei=len(members),
            nucleus_diameter=float(diameters_of(columns.nucleus_area[members]).mean()),
            size_variation=float(company.size_variation[0]),
            density=float(columns.density[members].mean()),
            crowding=float(company.crowding[0]),
            nuclear_share=float(columns.nucleus_area[members].sum() / columns.cell_area[members].sum()),
        )

    def box(self, members: Ids) -> Rectangle:
        columns = self._snapshot.columns
        image = self._snapshot.images[columns.image[members[0]]]
        x = columns.x[members]
        y = columns.y[members]
        reach = self._reach(members)
        return (
            max(float((x - reach).min()), 0),
            max(float((y - reach).min()), 0),
            min(float((x + reach).max()), image.width),
            min(float((y + reach).max()), image.height),
        )

    def _survey_for(self, ids: Ids) -> _Survey:
        whole = self._whole  # read once, since another thread may forget it
        if whole is not None:
            return whole
        if len(self._snapshot.cells) > _FEW_CELLS and len(ids) <= _FEW_ASKED:
            question = (self._changes, ids.tobytes())
            last = self._last
            if last is None or last[0] != question:
                last = (question, self._survey(self._surroundings(ids)))
                self._last = last
            return last[1]
        changes = self._changes
        whole = self._survey(self._eligible(self._snapshot.cells.ids))
        if changes == self._changes:
            self._whole = whole
        return whole

    def _surroundings(self, ids: Ids) -> Ids:
        """These cells, and every one that may be in a group with them."""
        columns = self._snapshot.columns
        found = np.unique(self._eligible(ids))
        newest = found
        while len(newest):
            near = [newest]
            margins = (1 + _LARGEST_NEIGHBOUR) * self._reach(newest)
            for cell_id, margin in zip(newest.tolist(), margins.tolist(), strict=True):
                x = columns.x[cell_id]
                y = columns.y[cell_id]
                cells = self._snapshot.map_of(int(columns.image[cell_id]))
                near.append(cells.within((x - margin, y - margin, x + margin, y + margin)))
            around = self._eligible(np.unique(np.concatenate(near)))
            root = chains(len(around), *self._links(around)[:2])
            is_joined = np.isin(root, root[around.searchsorted(newest)])
            newest = np.setdiff1d(around[is_joined], found)
            found = np.union1d(found, newest)
        return found

    def _eligible(self, ids: Ids) -> Ids:
        columns = self._snapshot.columns
        ids = ids[(columns.outline_origin[ids] > 0) & ~np.isnan(columns.density[ids])]
        return np.compress(self._snapshot.are_urothelial(ids), ids)

    def _places(self, ids: Ids) -> Floats:
        """All that groups depend on."""
        columns = self._snapshot.columns
        names = ("x", "y", "plane", "nucleus_area", "cell_area", "flags")
        return np.column_stack([ids, *(getattr(columns, name)[ids] for name in names)])

    def _reach(self, ids: Ids) -> Floats:
        columns = self._snapshot.columns
        nucleus = _radius(columns.nucleus_area[ids])
        least, most = _REACH
        return np.asarray(np.clip(_BEYOND_CIRCLE * _radius(columns.cell_area[ids]), least * nucleus, most * nucleus))

    def _links(self, ids: Ids) -> tuple[Positions, Positions, Floats]:
        """The pairs of cells that touch, and how far apart they are. A group is thick, so it may span focal planes."""
        columns = self._snapshot.columns
        x = columns.x[ids]
        y = columns.y[ids]
        reach = self._reach(ids)
        larger, smaller = touching_pairs(columns.image[ids].astype(np.int64), x, y, reach)
        distance = np.hypot(x[larger] - x[smaller], y[larger] - y[smaller])
        is_near = distance <= (1 + _LARGEST_NEIGHBOUR) * reach[smaller]
        return larger[is_near], smaller[is_near], distance[is_near]

    def _survey(self, ids: Ids) -> _Survey:
        count = len(ids) + 1  # with the entry for every other cell
        radius = np.append(_radius(self._snapshot.columns.nucleus_area[ids]), 1)
        first, second, distance = self._links(ids)
        root = chains(count, first, second)

        is_close = distance < (1 + _PRESSED) * (radius[first] + radius[second])
        is_pressed = np.zeros(count, bool)
        is_pressed[first[is_close]] = True
        is_pressed[second[is_close]] = True

        nuclei = np.bincount(root)[root]
        is_grouped = nuclei >= SMALLEST_GROUP

        def group_mean(values: Floats | NDArray[np.bool_]) -> Floats:
            return np.asarray(np.bincount(root, values)[root] / nuclei)

        mean_radius = group_mean(radius)
        size_variation = np.sqrt(group_mean((radius / mean_radius - 1) ** 2))
        lowest_id = np.append(ids, 0)[root]
        company = Company(
            group=np.where(is_grouped, lowest_id, 0),
            size_variation=np.where(is_grouped, size_variation, 0),
            crowding=np.where(is_grouped, group_mean(is_pressed), 0),
        )
        return _Survey(ids, self._places(ids), company)


def _radius(area: NDArray[np.int32]) -> Floats:
    return diameters_of(area) / 2
