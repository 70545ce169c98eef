"""Named sets of starred cells and groups."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.edit import Edit
from cytoreview.project.file_names import folded
from cytoreview.project.labels import CANT_TELL
from cytoreview.project.notebook import Entry, Star
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.crop_boxes import Box, crop_box, group_box, tile_box
from cytoreview.review.project_view import ProjectView
from cytoreview.wording import counted, listed

Stars = Sequence[Entry[Star]]


class Subject(NamedTuple):
    """What a star stands for. A group goes by its id, so stars on two of its nuclei have one subject."""

    cell_id: int
    is_group: bool


class Unconfirmed(Enum):
    """Why an example has no label to teach."""

    UNLABELLED = "Unlabelled"
    NOT_CONFIRMED = "Not confirmed"
    MIXED = "Labels differ"
    CANT_TELL = "Can't tell"


@dataclass(frozen=True)
class Example:
    """A cell or a group in a set."""

    cell: Cell  # the one that has the star
    image: Image
    box: Box  # of its tile
    crop_side: float  # of a single cell's crop, which the box may be wider than
    cell_ids: tuple[int, ...]  # of a group, all its nuclei
    label: str | Unconfirmed
    stars: tuple[Entry[Star], ...]  # several, if two merged copies both starred it

    @property
    def is_group(self) -> bool:
        return len(self.cell_ids) > 1


def name_for(typed: str, names: Iterable[str]) -> str:
    """The set that a typed name means: an existing one if only the letter case differs, or else a new one."""
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    alike = [each for each in names if folded(each) == folded(name)]
    if not alike or name in alike:
        return name
    return alike[0]


def set_names(stars: Stars) -> list[str]:
    return sorted({star.content.set_name for star in stars}, key=lambda name: (folded(name), name))


def stars_of(name: str, stars: Stars) -> Stars:
    return [star for star in stars if star.content.set_name == name]


def stars_by_subject(view: ProjectView, stars: Stars) -> dict[Subject, list[Entry[Star]]]:
    """In the order of starring. A star whose group has come apart stands for its own cell."""
    standing = [(star.cell_id, star) for star in stars if star.cell_id and star.cell_id in view.snapshot.cells]
    in_groups = np.array([cell_id for cell_id, star in standing if star.content.is_group], np.int64)
    group_of = groups_of(view, in_groups)
    found: dict[Subject, list[Entry[Star]]] = {}
    for cell_id, star in standing:
        if star.content.is_group and cell_id in group_of:
            subject = Subject(group_of[cell_id], is_group=True)
        else:
            subject = Subject(cell_id, is_group=False)
        found.setdefault(subject, []).append(star)
    return found


def groups_of(view: ProjectView, cell_ids: Ids) -> dict[int, int]:
    """The group's id, for those of the cells that lie in one."""
    if not len(cell_ids):
        return {}
    groups = view.worksheets.cluster_ids(cell_ids).tolist()
    return {cell_id: group for cell_id, group in zip(cell_ids.tolist(), groups, strict=True) if group}


def read_sets(view: ProjectView, stars: Stars) -> dict[str, list[Example]]:
    """By name. A set lasts for as long as it holds something."""
    sets = {}
    for name in set_names(stars):
        subjects = stars_by_subject(view, stars_of(name, stars))
        if subjects:
            sets[name] = [_example(view, subject, its_stars) for subject, its_stars in subjects.items()]
    return sets


def _example(view: ProjectView, subject: Subject, stars: Stars) -> Example:
    snapshot = view.snapshot
    cell = snapshot.cells[stars[0].cell_id or subject.cell_id]
    image = snapshot.images[cell.image_id]
    group = view.worksheets.group_of(cell) if subject.is_group else None
    if group:
        cell_ids = np.array(group.cell_ids)
        box = group_box(view.worksheets.box_around(cell_ids), cell, image, snapshot.settings)
    else:
        cell_ids = np.array([cell.id])
        box = tile_box(cell, image, snapshot.settings)
    return Example(
        cell=cell,
        image=image,
        box=box,
        crop_side=crop_box(cell, image, snapshot.settings).side,
        cell_ids=tuple(cell_ids.tolist()),
        label=_confirmed_label(snapshot, cell_ids),
        stars=tuple(stars),
    )


def _confirmed_label(snapshot: Snapshot, cell_ids: Ids) -> str | Unconfirmed:
    """A group has one only if all its nuclei have the same."""
    columns = snapshot.columns
    labels = {columns.labels[code] for code in np.unique(columns.label[cell_ids])}
    if len(labels) > 1:
        return Unconfirmed.MIXED
    (label,) = labels
    if label is None:
        return Unconfirmed.UNLABELLED
    if not snapshot.are_reviewed(cell_ids).all():
        return Unconfirmed.NOT_CONFIRMED
    if label == CANT_TELL:
        return Unconfirmed.CANT_TELL
    return label


def describe_count(things: Sequence[Subject] | Sequence[Example]) -> str:
    """Such as "3 cells and 1 group"."""
    groups = sum(each.is_group for each in things)
    parts = []
    if groups < len(things):
        parts.append(counted(len(things) - groups, "cell"))
    if groups:
        parts.append(counted(groups, "group"))
    return listed(parts)


def remove_stars(edit: Edit, stars: Stars) -> None:
    for star in stars:
        edit.remove_entry(star.uid)


def move_stars(edit: Edit, stars: Stars, set_name: str) -> None:
    """This is how a set is renamed, since an entry is never changed."""
    remove_stars(edit, stars)
    for star in stars:
        edit.add_entry(star.image_id, Star(set_name, star.content.is_group), star.cell_id)
