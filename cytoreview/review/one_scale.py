"""Brings several images to one scale, as far as their scales are known."""

from collections.abc import Sequence
from typing import NamedTuple

from cytoreview.project.records import Image
from training.detector.design import TYPICAL_NUCLEUS_UM

_ESTIMATED = (
    "Some of these images have no pixel size, so their scale is estimated from their nuclei. "
    "Do not compare sizes until it is set."
)
_UNKNOWN = (
    "Some of these images have no pixel size, so all are shown pixel for pixel. "
    "Sizes can be compared only if one camera and objective took them all."
)


class OneScale(NamedTuple):
    pixel_sizes: list[float]  # of each image, in one unit
    doubt: str  # empty if sizes can be compared


def one_scale(images: Sequence[Image]) -> OneScale:
    stated = [image.mpp for image in images if image.mpp]
    if len(stated) == len(images):
        return OneScale(stated, "")
    if len({image.id for image in images}) == 1:
        return OneScale([1.0] * len(images), "")
    # An estimate would make the large nuclei of one field look as ordinary as those of the next.
    is_one_camera = not stated and len({image.camera for image in images}) == 1
    estimates = [size for image in images if (size := _pixel_size(image))]
    if is_one_camera or len(estimates) < len(images):
        return OneScale([1.0] * len(images), _UNKNOWN)
    return OneScale(estimates, _ESTIMATED)


def _pixel_size(image: Image) -> float | None:
    if image.mpp:
        return image.mpp
    return TYPICAL_NUCLEUS_UM / image.estimated_size if image.estimated_size else None
