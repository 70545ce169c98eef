"""Exports labelled cells for people outside the lab: pixels and labels, with nothing that names anyone."""

import random
from collections import defaultdict
from pathlib import Path

from PIL import Image as PillowImage

from cytoreview.errors import UserError
from cytoreview.exchange.tables import write_table
from cytoreview.imaging.tiled import DamagedRegion
from cytoreview.project.records import Cell
from cytoreview.project.store import Project
from cytoreview.workflows.cropping import parts_of, with_sources
from cytoreview.workflows.export_annotations import require_empty
from training.events import Progress, Work
from training.files import replacing

_SQUARE, _MARGIN = 2048, 256  # of a slide
CAUTION = (
    "Writing that is part of a picture itself, such as a camera's caption, is still there. Look before you send them."
)
_COLUMNS = ("image", "x", "y", "label", "patient", "features", "label_origin", "mpp")


def export_for_sharing(project: Project, out: Path) -> Work[tuple[int, list[str]]]:
    """Pictures are written anew from their pixels. Of a slide, only the squares around labelled cells leave.

    Patients get new numbers, by chance and unrecorded, so that a model can still be tested on unseen ones.
    """
    snapshot, chance = project.snapshot(), random.SystemRandom()
    require_empty(out)
    ids = snapshot.cells.ids[
        (snapshot.columns.label[snapshot.cells.ids] > 0) & ~snapshot.columns.is_disputed[snapshot.cells.ids]
    ]
    if not len(ids):
        raise UserError(f"{project.folder} has no labelled cells to share. Label some first.")
    groups = sorted({image.group for image in snapshot.images.values()})
    aliases = dict(zip(groups, chance.sample(range(1, len(groups) + 1), len(groups)), strict=True))
    parts, rows = (
        parts_of(snapshot, ids),
        list[tuple[str, float, float, str | None, str, str, str | None, float | None]](),
    )
    chance.shuffle(parts)  # or the files' times would give their order away
    for (image, _, _, _, own), source in with_sources(parts):
        if isinstance(source, UserError):
            raise UserError(f"{out} is incomplete: delete it. {source}")
        squares: dict[tuple[int, int], list[Cell]] = defaultdict(list)
        for cell in snapshot.cells.records(own):
            squares[(int(cell.x // _SQUARE), int(cell.y // _SQUARE)) if source.is_slide else (0, 0)].append(cell)
        for cells in squares.values():
            left, top, right, bottom = 0, 0, image.width, image.height
            if source.is_slide:
                left, top = (max(int(min(each)) - _MARGIN, 0) for each in ([c.x for c in cells], [c.y for c in cells]))
                right, bottom = (
                    min(int(max(c.x for c in cells)) + _MARGIN, right),
                    min(int(max(c.y for c in cells)) + _MARGIN, bottom),
                )
            name = f"{chance.getrandbits(64):016x}.png"
            try:
                pixels = source.read_region(left, top, right - left, bottom - top)
            except DamagedRegion as error:
                raise UserError(f"{out} is incomplete: delete it. {error}") from error
            with replacing(out / "images" / name, durable=False) as draft:
                PillowImage.fromarray(pixels).save(draft, compress_level=3)
            rows += [
                (
                    name,
                    round(c.x - left, 2),
                    round(c.y - top, 2),
                    c.label,
                    f"anon-{aliases[image.group]:04}",
                    " ".join(sorted(c.features)),
                    c.label_origin,
                    image.mpp,
                )
                for c in cells
            ]
            yield Progress("Writing the pictures", len(rows), len(ids))
    write_table(out / "cells.csv", _COLUMNS, sorted(rows, key=lambda row: row[:3]))
    return len(rows), [CAUTION]
