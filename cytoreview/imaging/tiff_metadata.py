"""What microscope software records in a TIFF: the size of a pixel, the camera's bit depth, and the channels."""

from __future__ import annotations

import contextlib
import html
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tifffile import TiffPage

_OLYMPUS_SIS_TAG = 33560
# Inches are left out: ImageJ adopts a file's print resolution and saves it as a scale in inches.
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", r"\u00b5m", "micron", "microns", "micrometer", "micrometre"), 1.0),
    "pm": 1e-6,
    "å": 1e-4,
    "nm": 1e-3,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}
_COARSEST_MPP = 20.0  # anything above is a print resolution in disguise: 1200 dpi is 21 µm


def pixel_size(pages: Sequence[TiffPage]) -> float | None:
    """Micrometres per pixel. The resolution tags alone never count, since writers fill in a default."""
    for read in (_ome, _imagej, _aperio, _olympus):
        for page in pages[:2]:  # Olympus may put its block on the second page only
            with contextlib.suppress(ArithmeticError, LookupError, TypeError, ValueError):
                if mpp := plausible_mpp(read(page)):
                    return mpp
    return None


def plausible_mpp(mpp: float | None) -> float | None:
    return mpp if mpp is not None and 0 < mpp <= _COARSEST_MPP else None


def colour_stride(page: TiffPage) -> int | None:
    """Where red, green and blue each have pages of their own: how many pages lie from one to the next."""
    if page.samplesperpixel != 1:
        return None
    if page.description.startswith("ImageJ="):
        return 1 if re.search(r"^channels=3$", page.description, re.MULTILINE) else None
    if _ome_attribute(page, "SizeC") != "3":
        return None
    faster = (_ome_attribute(page, "DimensionOrder") or "XYC").partition("C")[0][2:]
    sizes = [_ome_attribute(page, f"Size{axis}") or "" for axis in faster if axis in "ZT"]
    return math.prod(map(int, sizes)) if all(re.fullmatch("[1-9][0-9]{0,5}", each) for each in sizes) else None


def declared_pages(page: TiffPage) -> int | None:
    """How many pages the description says that its first image has."""
    if page.description.startswith("ImageJ="):
        found = re.search(r"^images=([0-9]{1,9})$", page.description, re.MULTILINE)
        return int(found[1]) if found else None
    sizes = [_ome_attribute(page, f"Size{axis}") or "" for axis in "ZCT"]
    if not all(re.fullmatch("[1-9][0-9]{0,5}", each) for each in sizes):
        return None
    return max(math.prod(map(int, sizes)) // page.samplesperpixel // page.imagedepth, 1)


def describe_own_image(page: TiffPage, first_page: TiffPage) -> None:
    """OME describes all images on the first page. This gives a later one its own part of that."""
    for element in re.findall(r"<(?:\w+:)?Pixels\s[^<>]*", first_page.description):
        if all(
            re.search(rf"""\sSize{axis}=["']{size}["']""", element)
            for axis, size in (("X", page.imagewidth), ("Y", page.imagelength))
        ):
            page.description = element
            return


def stated_white(page: TiffPage) -> int | None:
    """The brightest possible sample, when the file says that it is less than its number type can hold."""
    if page.dtype is None or page.dtype.kind != "u":
        return None
    if not isinstance(page.bitspersample, int):
        return None  # channels of unequal depth, which tifffile has already scaled
    if page.bitspersample < page.dtype.itemsize * 8:
        return (1 << page.bitspersample) - 1
    if page.bitspersample == 8:
        return None
    bits = _ome_attribute(page, "SignificantBits") or ""
    if re.fullmatch(r"[0-9]{1,2}", bits) and 8 <= int(bits) < page.bitspersample:
        return (1 << int(bits)) - 1
    top = page.tags.valueof("MaxSampleValue")
    top = top[0] if isinstance(top, tuple) and top else top
    # Some writers put the image's own brightest value here, which would stretch each image differently.
    return int(top) if isinstance(top, int) and top in (1023, 4095, 16383) else None


def _ome_attribute(page: TiffPage, name: str) -> str | None:
    """An attribute of the first `Pixels` element, found even when the rest of the XML is malformed."""
    element = re.search(r"<(?:\w+:)?Pixels\s[^<>]*", page.description)
    found = element and re.search(rf"""\s{name}\s*=\s*["']([^"']*)""", element[0])
    return html.unescape(found[1]) if found else None


def _ome(page: TiffPage) -> float | None:
    size = _ome_attribute(page, "PhysicalSizeX")
    unit = _ome_attribute(page, "PhysicalSizeXUnit") or "µm"
    return float(size) * _MICROMETRES[unit.lower()] if size else None


def _imagej(page: TiffPage) -> float | None:
    unit = re.search(r"^unit=(.*)$", page.description, re.MULTILINE)
    if not unit or not page.description.startswith(("ImageJ=", "SCIFIO=")):
        return None
    pixels, units = page.tags["XResolution"].value
    return float(units / pixels) * _MICROMETRES[unit[1].strip().lower()]


def _aperio(page: TiffPage) -> float | None:
    found = re.search(r"\|\s*MPP\s*=\s*([0-9.,]+)", page.description)
    return float(found[1].replace(",", ".")) if found and page.description.startswith("Aperio") else None


def _olympus(page: TiffPage) -> float | None:
    block = page.tags.valueof(_OLYMPUS_SIS_TAG)
    return float(block["pixelsizex"]) * 1e6 if isinstance(block, dict) else None
