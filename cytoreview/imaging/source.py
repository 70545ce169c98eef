"""Open a camera image, whatever its format, as upright 8-bit sRGB."""

import logging
import warnings
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.imaging.decoded import Decoded, Unreadable
from cytoreview.imaging.pictures import read_bmp, read_jpeg, read_png
from cytoreview.imaging.tiff import read_tiff

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"})

_FORMATS = (
    ("JPEG", (b"\xff\xd8\xff",), read_jpeg),
    ("PNG", (b"\x89PNG\r\n\x1a\n",), read_png),
    ("BMP", (b"BM",), read_bmp),
    ("TIFF", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), read_tiff),
)

# The decoders remark on odd metadata, which users can do nothing about. They are silenced once, for the
# whole process, because `warnings.catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", module=r"(PIL|tifffile|imagecodecs)(\.|$)")
for _library in ("PIL", "tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


class ImageSource(Protocol):
    """An image as displayed: sizes and positions are full-resolution pixels, after any stored rotation."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def mpp(self) -> float | None:
        """Micrometres per pixel, or None when the file does not say."""

    @property
    def planes(self) -> int:
        """How many focal planes, channels or pages the file holds. The first is the one read."""

    def read_region(self, left: int, top: int, width: int, height: int) -> NDArray[np.uint8]:
        """RGB of shape (height, width, 3), possibly read-only. The region must lie inside the image."""


class ArrayImage:
    """An `ImageSource` held in memory, as RGB of shape (height, width, 3)."""

    def __init__(self, pixels: NDArray[np.uint8], mpp: float | None = None, planes: int = 1) -> None:
        self._pixels = pixels.view()
        self._pixels.flags.writeable = False  # regions are views, shared between threads
        self._mpp = mpp
        self._planes = planes

    @property
    def width(self) -> int:
        return int(self._pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self._pixels.shape[0])

    @property
    def mpp(self) -> float | None:
        return self._mpp

    @property
    def planes(self) -> int:
        return self._planes

    def read_region(self, left: int, top: int, width: int, height: int) -> NDArray[np.uint8]:
        return self._pixels[top : top + height, left : left + width]


def open_image(path: Path) -> ImageSource:
    """Decode a JPEG, PNG, BMP or TIFF file in full, or raise `UserError`. Safe to call from any thread."""
    try:
        with path.open("rb") as file:
            return ArrayImage(*_decode(file))
    except Unreadable as error:
        raise UserError(f"{path} {error}") from error
    except FileNotFoundError as error:
        raise UserError(
            f"{path} was not found. Check that it has not been moved and that its drive is connected."
        ) from error
    except (OSError, ValueError) as error:
        raise UserError(
            f"{path} could not be opened ({getattr(error, 'strerror', None) or error}). "
            "Check that it is a file that you are allowed to read."
        ) from error


def _decode(file: BinaryIO) -> Decoded:
    start = file.read(8)
    if not start:
        raise Unreadable("is empty. Copy it again from the camera or from a backup.")
    for name, signatures, read in _FORMATS:
        if not start.startswith(signatures):
            continue
        file.seek(0)
        try:
            return read(file)
        except Unreadable:
            raise
        except MemoryError as error:
            raise Unreadable(
                "does not fit in this computer's memory. Close other programs, or save it in smaller parts."
            ) from error
        except Exception as error:  # on bad bytes, decoders raise nearly every type there is
            raise Unreadable(
                f"is damaged or cut short, or is a kind of {name} that CytoReview cannot read. "
                "Copy it again from the original, or save it again as an ordinary TIFF or PNG."
            ) from error
    raise Unreadable("is not a JPEG, PNG, BMP or TIFF image. Save it in one of these formats.")
