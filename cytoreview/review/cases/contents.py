"""What a case holds: how many objects of each type, and how much of it cannot be read. It is evidence for adequacy."""

from collections.abc import Mapping, Sequence

import numpy as np

from cytoreview.project.cell_columns import TYPES, Ids
from cytoreview.project.labels import NOT_UROTHELIAL
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.wording import counted, listed
from training.detector.cell_types import CELL_TYPES, CellType

Counts = dict[CellType, int]


def count_types(snapshot: Snapshot, images: Sequence[Image], ids: Ids) -> tuple[Counts, int]:
    """These cells and the images' carpets by type, and how many of the cells have no known type.

    A project with classes of its own has no types.
    """
    if not snapshot.settings.scheme.is_paris:
        return {}, 0
    columns = snapshot.columns
    tally = np.bincount(columns.cell_type[ids], minlength=len(TYPES)).tolist()
    counts = {name: tally[TYPES.index(name)] for name in CELL_TYPES}
    untyped = tally[TYPES.index(None)]
    # The label "Not urothelial" overrules the detector, but does not say what the object is.
    is_overruled = snapshot.are_of_class(ids, NOT_UROTHELIAL) & columns.are_of_type(ids, "urothelial")
    overruled = int(is_overruled.sum())
    counts["urothelial"] -= overruled
    for image in images:
        if image.search:
            counts["inflammatory"] += image.search.inflammatory
            counts["red"] += image.search.red
    return counts, untyped + overruled


def unreadable_shares(images: Sequence[Image]) -> tuple[float | None, float | None]:
    """The shares of their area that are obscured, and out of focus. None unless every field has been judged."""
    area = 0
    obscured = 0.0
    out_of_focus = 0.0
    for image in images:
        if image.kind != "field":
            continue
        search = image.search
        if search is None or search.obscured is None or search.out_of_focus is None:
            return None, None
        pixels = image.width * image.height
        area += pixels
        obscured += search.obscured * pixels
        out_of_focus += search.out_of_focus * pixels
    if not area:
        return None, None
    return obscured / area, out_of_focus / area


def describe_types(counts: Mapping[CellType, int], untyped: int = 0) -> str:
    """Such as "12 urothelial, 3 squamous and 90 red". A lack of urothelial cells is said too."""
    parts = []
    if any(counts.values()):
        parts = [f"{counts.get(name, 0):,} {name}" for name in CELL_TYPES if counts.get(name) or name == "urothelial"]
    if untyped:
        parts.append(f"{untyped:,} of no known type")
    return listed(parts, len(parts)) or "none"


def describe_found(counts: Mapping[CellType, int], in_carpets: int) -> str:
    """A sentence on what a search saw, or none if it typed nothing."""
    if not any(counts.values()):
        return ""
    if in_carpets:
        return f"Another {in_carpets:,} white or red cells were only counted. In all: {describe_types(counts)}."
    return f"By type: {describe_types(counts)}."


def describe_area(obscured: float | None, out_of_focus: float | None) -> str:
    if obscured is None or out_of_focus is None:
        return "not known"
    return f"{obscured:.0%} obscured, {out_of_focus:.0%} out of focus"


def describe_contents(
    counts: Mapping[CellType, int], untyped: int, obscured: float | None, out_of_focus: float | None
) -> str:
    """Whatever of these is known, in sentences."""
    sentences = []
    if any(counts.values()):
        sentences.append(f"By type: {describe_types(counts, untyped)}.")
    if obscured is not None:
        sentences.append(f"Area: {describe_area(obscured, out_of_focus)}.")
    return " ".join(sentences)


def describe_unmeasured(snapshot: Snapshot, images: Sequence[Image]) -> list[str]:
    """A sentence, if whole slides are measured only in part. What is measured there leans to the suspicious."""
    ids = np.concatenate([NO_IDS, *(snapshot.cells_of(image.id).ids for image in images if image.layout.is_slide)])
    count = snapshot.count_unmeasured(ids)
    if not count:
        return []
    return [
        f"Not measured: {counted(count, 'epithelial cell')}. The measured ones lean towards the suspicious, so they "
        "are not typical of the specimen."
    ]
