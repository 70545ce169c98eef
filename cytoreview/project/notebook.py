"""What readers add to images besides labels: drawn regions, pinned notes, and stars for teaching."""

from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

import msgspec

Purpose = Literal["search", "leave out"]


# These three are stored as JSON, so a new field needs a default.
class Region(msgspec.Struct, frozen=True, tag="region"):
    purpose: Purpose
    corners: tuple[tuple[float, float], ...]  # of a polygon, in the image's pixels


class Note(msgspec.Struct, frozen=True, tag="note"):
    """One that is pinned to a cell follows it, and is back at this place if the cell is deleted."""

    text: str
    x: float
    y: float


class Star(msgspec.Struct, frozen=True, tag="star"):
    set_name: str
    is_group: bool = False  # it stands for its cell's whole group


Content = Region | Note | Star
_Content = TypeVar("_Content", bound=Content, covariant=True)


@dataclass(frozen=True)
class Entry(Generic[_Content]):
    """An entry is never changed, only removed, so two copies of a project cannot disagree on what it says."""

    uid: str
    image_id: int
    cell_id: int | None
    content: _Content
    author: str
    time: str


@dataclass(frozen=True)
class Notebook:
    """The entries that stand, oldest first."""

    regions: tuple[Entry[Region], ...] = ()
    notes: tuple[Entry[Note], ...] = ()
    stars: tuple[Entry[Star], ...] = ()

    def regions_on(self, image_id: int) -> list[Entry[Region]]:
        return [each for each in self.regions if each.image_id == image_id]

    def notes_on(self, image_id: int) -> list[Entry[Note]]:
        return [each for each in self.notes if each.image_id == image_id]

    @property
    def cell_ids(self) -> set[int]:
        """Of the cells that have a note or a star."""
        return {each.cell_id for each in self.notes + self.stars if each.cell_id is not None}

    def as_seen_blind_by(self, reader: str) -> "Notebook":
        """Another reader's note, or the name of a set, can give a label away."""
        own_notes = tuple(each for each in self.notes if each.author == reader)
        return replace(self, notes=own_notes, stars=())
