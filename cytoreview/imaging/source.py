"""The one interface through which camera images, stacks and whole slides are read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
_SLIGHTLY_LARGER = 1.3  # up to which interpolating loses no more than averaging, in a fifth of the time


class Region(NamedTuple):
    """In full-resolution pixels."""

    left: int
    top: int
    width: int
    height: int

    def is_within(self, reach: float, x: float, y: float) -> bool:
        return -reach <= x - self.left <= self.width + reach and -reach <= y - self.top <= self.height + reach


class ImageSource(ABC):
    """One plane as displayed: sizes and positions are full-resolution pixels, after any stored rotation.

    Safe to read from several threads.
    """

    is_slide = False  # read from the disk by region, and never whole
    was_read_otherwise = False  # by the first release, so an older project may know it by another hash
    ignored_mpp: float | None = None  # stated by the file, and too coarse to be true
    downsamples: tuple[float, ...] = (1.0,)  # of the levels that the file stores

    def __init__(self, width: int, height: int, mpp: float | None, planes: int, depth: int) -> None:
        self.width = width
        self.height = height
        self.mpp = mpp  # micrometres per pixel, or None when the file does not say
        self.planes = planes  # as stored, where each channel of a colour may be one
        self.depth = depth  # the planes that can be opened
        self.bounds = Region(0, 0, width, height)  # what was scanned
        self.other_images = 0  # further scanned regions in the file, which are not read
        self.left_out: tuple[str, ...] = ()  # anything else that is not used, each worded to follow the file's name
        self.damaged: set[Region] = set()  # filled by a `tolerant` source alone

    @abstractmethod
    def read_region(self, left: int, top: int, width: int, height: int) -> Pixels:
        """RGB of shape (height, width, 3), possibly read-only. The region must lie inside the image."""

    def read_scaled(self, region: Region, width: int, height: int) -> Pixels:
        """The region, resized to this many pixels."""
        return resize_region(self.read_region(*region), width, height)

    def tolerant(self) -> "ImageSource":
        """The same image, which shows an unreadable tile as glass and lists it in `damaged`, instead of raising."""
        return self

    def overview(self, longest: int) -> Pixels:
        zoom = min(longest / max(self.width, self.height), 1)
        size = max(round(self.width * zoom), 1), max(round(self.height * zoom), 1)
        return self.read_scaled(Region(0, 0, self.width, self.height), *size)


class ArrayImage(ImageSource):
    """Held in memory, as RGB of shape (height, width, 3)."""

    def __init__(self, pixels: Pixels, mpp: float | None = None, planes: int = 1, depth: int = 1) -> None:
        super().__init__(pixels.shape[1], pixels.shape[0], mpp, planes, depth)
        self._pixels = pixels.view()
        self._pixels.flags.writeable = False  # regions are views, shared between threads

    def read_region(self, left: int, top: int, width: int, height: int) -> Pixels:
        return self._pixels[top : top + height, left : left + width]


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    shrinking = width < pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), dtype=np.uint8)


def resize_region(pixels: Pixels, width: int, height: int) -> Pixels:
    """Quicker than `resize`, on which the crops of stored models rely."""
    if width < pixels.shape[1] < _SLIGHTLY_LARGER * width:
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR), np.uint8)
    return resize(pixels, width, height)


def describe_left_out(path: object, left_out: Iterable[str]) -> list[str]:
    return [f"{path} {each}" for each in left_out]


def describe_other_images(path: object, count: int) -> str:
    return f"{path} holds {count + 1} images, and only the first is read. Save each in a file of its own."
