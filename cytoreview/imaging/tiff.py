"""Read the first plane of a TIFF."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cytoreview.imaging.decoded import MAX_PIXELS, Decoded, Unreadable, check_size
from cytoreview.imaging.depth import to_8_bits
from cytoreview.imaging.display import as_displayed, from_samples
from cytoreview.imaging.tiff_metadata import pixel_size, stated_white

if TYPE_CHECKING:
    from tifffile import TiffPage

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_MODES = {_WHITE_IS_ZERO: "L", _BLACK_IS_ZERO: "L", _RGB: "RGB", _CMYK: "CMYK", _YCBCR: "YCbCr"}
_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA = 1, 2
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
_MAX_PAGES = 10_000
_MAX_BYTES = MAX_PIXELS * 12  # RGB in 32-bit floats


def read_tiff(file: BinaryIO) -> Decoded:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        # Pages, not tifffile's series: an OME series can start in a neighbouring file.
        pages = [page.aspage() for page in tiff.pages[:_MAX_PAGES]]
        full_size = [page for page in pages if not page.is_reduced and not page.is_mask] or pages
        first = full_size[0]
        stack = [page for page in full_size if (page.shape, page.is_tiled) == (first.shape, first.is_tiled)]
        _check_layout(first)
        if any(_end_of_data(page) > tiff.filehandle.size for page in stack):
            raise ValueError("the pixels run past the end of the file")
        # The axes are: separate samples, depth, height, width, interleaved samples.
        stored = first.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(stored, 0, -1).reshape(first.imagelength, first.imagewidth, -1)
        image = _to_image(first, samples)
        pixels = as_displayed(image, first.tags.valueof("InterColorProfile"), first.tags.valueof("Orientation"))
        return Decoded(pixels, pixel_size(pages), len(stack) * first.imagedepth)


def _check_layout(page: TiffPage) -> None:
    check_size(page.imagewidth, page.imagelength)
    if page.nbytes > _MAX_BYTES or math.prod(page.chunks) > MAX_PIXELS * 4:
        raise Unreadable("holds too much data in one page. Save a single plane of it as an RGB image.")
    # tifffile would fill the gaps with black. Only tiles may be left out on purpose.
    pieces = math.prod(page.chunked)
    if min(len(page.dataoffsets), len(page.databytecounts)) < pieces and not page.is_contiguous:
        raise ValueError("strips or tiles are missing")
    if not page.is_tiled and not all((*page.dataoffsets[:pieces], *page.databytecounts[:pieces])):
        raise ValueError("a strip is empty")


def _end_of_data(page: TiffPage) -> int:
    if page.is_contiguous:  # some cameras overstate the byte count of uncompressed strips
        return page.dataoffsets[0] + page.size * page.bitspersample // 8
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)


def _to_image(page: TiffPage, samples: NDArray[Any]) -> Image.Image:
    if page.photometric == _PALETTE and page.colormap is not None:
        # The standard asks for 16-bit entries, but some writers store 8-bit ones.
        table = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        colours, mode = table.T.astype(np.uint8)[samples[..., 0].astype(np.uint16)], "RGB"
        extra = samples[..., 1:]
    else:
        mode = _mode(page, samples.shape[2])
        channels = Image.getmodebands(mode)
        colours, extra = to_8_bits(samples[..., :channels], stated_white(page)), samples[..., channels:]
        if page.photometric == _WHITE_IS_ZERO:
            colours = 255 - colours
    kind = page.extrasamples[0] if page.extrasamples and extra.size else None
    if kind not in (_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA):
        return from_samples(colours, mode)
    if mode not in ("L", "RGB"):
        colours, mode = np.asarray(from_samples(colours, mode).convert("RGB")), "RGB"
    # Pillow marks premultiplied alpha with a small "a".
    stored_mode = mode + ("a" if kind == _PREMULTIPLIED_ALPHA else "A")
    return from_samples(np.dstack([colours, to_8_bits(extra[..., :1])]), stored_mode).convert(mode + "A")


def _mode(page: TiffPage, channels: int) -> str:
    if page.photometric == _YCBCR and page.compression in _JPEG_COMPRESSIONS and page.planarconfig == 1:
        return "RGB"  # the JPEG decoder has converted it
    if page.photometric == _BLACK_IS_ZERO and channels == 3:
        return "RGB"  # colour that its writer did not declare
    if page.photometric not in _MODES:
        raise Unreadable(
            "stores its colours in a way that CytoReview cannot read, such as Lab or raw sensor data. "
            "Save it again as an RGB image."
        )
    return _MODES[page.photometric]
