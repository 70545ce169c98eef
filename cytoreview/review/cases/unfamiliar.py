"""A case's unfamiliar cells, which keep it from being suggested negative until they are reviewed or waived."""

import hashlib
from dataclasses import dataclass

import numpy as np

from cytoreview.project.cases import Notes
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import Snapshot
from cytoreview.wording import counted


@dataclass(frozen=True)
class UnfamiliarCells:
    count: int
    undecided: int
    digest: str  # of them all. A waiver stores it, and holds only while it is the same.
    waived_by: str  # empty unless a waiver holds

    @property
    def stand_in_the_way(self) -> bool:
        return self.undecided > 0 and not self.waived_by

    @property
    def steps_left(self) -> list[str]:
        if self.stand_in_the_way:
            return [f"review or waive the unfamiliar cells ({self.undecided:,} left)"]
        return []

    @property
    def words(self) -> str:
        """For a report."""
        if not self.count:
            return "None"
        if not self.undecided:
            return f"{counted(self.count, 'cell')}, all reviewed"
        words = f"{counted(self.count, 'cell')}, of which {self.undecided:,} not reviewed"
        return f"{words}. {self.waived_by} waived their review" if self.waived_by else words


def unfamiliar_cells(snapshot: Snapshot, ids: Ids, notes: Notes) -> UnfamiliarCells:
    digest = hashlib.sha256(np.sort(snapshot.columns.uid[ids]).tobytes()).hexdigest()[:16]
    return UnfamiliarCells(
        count=len(ids),
        undecided=int((~snapshot.are_decided(ids)).sum()),
        digest=digest,
        waived_by=notes.waived_by if notes.waived_cells == digest else "",
    )
