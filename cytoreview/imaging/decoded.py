"""What the reader of each image format returns, raises and refuses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 250_000_000


class Decoded(NamedTuple):
    pixels: NDArray[np.uint8]
    mpp: float | None = None
    planes: int = 1


class Unreadable(Exception):
    """The cause and the remedy, worded to follow the file's name."""


def check_size(width: int, height: int) -> None:
    """Refuse, from its header, an image too large to hold in memory."""
    if width < 1 or height < 1:
        raise ValueError("the image has no pixels")
    if width * height > MAX_PIXELS:
        raise Unreadable(
            f"is {width:,} × {height:,} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels "
            "for one image. Save it in smaller parts."
        )


def check_plane(plane: int, depth: int) -> None:
    if not 0 <= plane < depth:
        raise Unreadable(f"has no focal plane {plane}: its planes are numbered from 0 to {depth - 1}.")
