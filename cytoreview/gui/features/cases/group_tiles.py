"""Which tiles a case shows. A group is one tile until it is opened, and a key on that tile reaches all its nuclei."""

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.first_look.groups import MOST_SEEN_AT_ONCE


class GroupTiles:
    """A closed group's tile has the id of its highest-ranking cell."""

    def __init__(self) -> None:
        self._ranked = NO_IDS
        self._groups = NO_IDS  # of each of those, or 0
        self._opened: set[int] = set()  # by the group's id
        self._closed_by_reader: set[int] = set()
        self._closed: dict[int, int] = {}  # the group of each such tile
        self.tiles = NO_IDS

    def arrange(self, snapshot: Snapshot, ranked: Ids, groups: Ids) -> None:
        """`groups` has the group of each of the `ranked` cells, or 0."""
        self._ranked = ranked
        self._groups = groups
        known, sizes = np.unique(groups[groups > 0], return_counts=True)
        self._opened |= set(known[sizes > MOST_SEEN_AT_ONCE].tolist()) - self._closed_by_reader
        self._lay_out(snapshot)

    def start_again(self) -> None:
        self._opened.clear()
        self._closed_by_reader.clear()

    def members(self, tile: int) -> Ids:
        """Of a closed group's tile, and otherwise none."""
        group = self._closed.get(tile)
        return NO_IDS if group is None else self._ranked[self._groups == group]

    def cells_of(self, tiles: Ids) -> Ids:
        groups = [self._closed[tile] for tile in tiles.tolist() if tile in self._closed]
        return np.union1d(tiles, self._ranked[np.isin(self._groups, groups)]) if groups else tiles

    def tile_of(self, cell_id: int) -> int:
        group = self.group_of(cell_id)
        return next((tile for tile, closed in self._closed.items() if closed == group), cell_id)

    def group_of(self, cell_id: int) -> int:
        """0 for a single cell."""
        return int(self._groups[self._ranked == cell_id].max(initial=0))

    def toggle(self, snapshot: Snapshot, group: int) -> bool:
        """Whether that worked. It does not for a group whose nuclei have different labels."""
        if group in self._disagreeing(snapshot):
            return False
        if group in self._opened:
            self._closed_by_reader.add(group)
        self._opened ^= {group}
        self._lay_out(snapshot)
        return True

    def _disagreeing(self, snapshot: Snapshot) -> set[int]:
        """They stay open, since one tile could not show their labels, and one key would overwrite them."""
        is_grouped = self._groups > 0
        ids = self._ranked[is_grouped]
        verdicts = np.column_stack([self._groups[is_grouped], snapshot.columns.label[ids], snapshot.are_reviewed(ids)])
        distinct = np.unique(verdicts, axis=0)
        groups, counts = np.unique(distinct[:, 0], return_counts=True)
        return set(groups[counts > 1].tolist())

    def _lay_out(self, snapshot: Snapshot) -> None:
        """The nuclei of an open group stand together, where its highest ranks."""
        self._opened |= self._disagreeing(snapshot)
        positions = np.arange(len(self._ranked))
        _, firsts, inverse = np.unique(self._groups, return_index=True, return_inverse=True)
        is_grouped = self._groups > 0
        places = np.where(is_grouped, firsts[inverse], positions)
        is_closed = is_grouped & ~np.isin(self._groups, list(self._opened))
        leads = is_closed & (places == positions)
        self._closed = dict(zip(self._ranked[leads].tolist(), self._groups[leads].tolist(), strict=True))
        shown = positions[leads | ~is_closed]
        self.tiles = self._ranked[shown[np.argsort(places[shown], kind="stable")]]
