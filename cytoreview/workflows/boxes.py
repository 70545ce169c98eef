"""Which square of an image a model sees for a cell."""

from typing import NamedTuple

from cytoreview.project.records import Cell, Image, Settings
from training.card import Source


class Box(NamedTuple):
    """Its centre and side, in the image's pixels."""

    x: float
    y: float
    side: float


def crop_box(cell: Cell, image: Image, size: Settings | Source) -> Box:
    """At a fixed physical size where the scale is known, since the size of a nucleus is diagnostic."""
    if image.mpp and size.crop_um:
        return Box(cell.x, cell.y, size.crop_um / image.mpp)
    if image.kind == "cell":
        return Box(image.width / 2, image.height / 2, max(image.width, image.height))
    return Box(cell.x, cell.y, size.crop_px)
