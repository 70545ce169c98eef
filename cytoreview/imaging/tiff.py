"""Finds a TIFF's planes and levels, and opens one plane: whole if it is a camera's, by region if it is a slide."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cytoreview.imaging.decoded import MAX_PIXELS, Unreadable, check_plane, check_size
from cytoreview.imaging.display import as_displayed
from cytoreview.imaging.source import ArrayImage, ImageSource, Pixels
from cytoreview.imaging.tiff_colours import limits_of, to_image
from cytoreview.imaging.tiff_metadata import colour_stride, declared_pages, describe_own_image, pixel_size
from cytoreview.imaging.tiff_slide import TiffSlide

if TYPE_CHECKING:
    from tifffile import TiffPage

_MAX_PAGES = 10_000
_MAX_LEVELS = 24
_MAX_BYTES = MAX_PIXELS * 12  # RGB in 32-bit floats
_SLIDE_PIXELS = 64_000_000  # from which a tiled image is read by region, even with no smaller levels
_LARGEST_TILE = 4096**2


def open_tiff(path: Path, file: BinaryIO, plane: int) -> ImageSource:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        # Pages, not tifffile's series: an OME series can start in a neighbouring file.
        pages = [page.aspage() for page in tiff.pages[:_MAX_PAGES]]
        full_size = [page for page in pages if not page.is_reduced and not page.is_mask] or pages
        first = full_size[0]
        if tiff.is_ome and (pyramid := next((page for page in full_size if page.subifds), first)) is not first:
            describe_own_image(pyramid, first)  # a label or an overview comes before the slide
            first, pages = pyramid, pages[pages.index(pyramid) :]
        alike = _with_unlisted_pages(_alike(first, full_size), tiff.filehandle.size)
        stack = alike[: declared_pages(first)] if tiff.is_ome else alike
        planes, stored = _planes(stack), len(alike) * first.imagedepth
        others = (len(alike) - 1) // len(stack) + (len(_other_regions(first, full_size)) if tiff.is_ome else 0)
        check_plane(plane, len(planes))
        levels = _levels(stack, pages) if _may_be_slide(first) else [stack]
        is_slide = len(levels) > 1 or (_may_be_slide(first) and first.imagewidth * first.imagelength > _SLIDE_PIXELS)
        if not is_slide:
            _check_size(first, len(planes[0][0]))
        for level in levels:
            _check_pieces(level[0])
            if any(_end_of_data(page) > tiff.filehandle.size for page in level):
                raise ValueError("the pixels run past the end of the file")
        channels, z = planes[plane]
        if is_slide:
            own = [[level[each] for each in channels] for level in levels]
            reference = [levels[-1][each] for each in planes[0][0]]
            source: ImageSource = TiffSlide(path, own, reference, pixel_size(pages), stored, len(planes))
        else:
            pixels = _whole_plane(
                [stack[each] for each in channels], z, [stack[each] for each in planes[0][0]] if plane else []
            )
            source = ArrayImage(pixels, pixel_size(pages), stored, len(planes))
        source.other_images = others
        return source


def _whole_plane(pages: Sequence[TiffPage], z: int, first_plane: Sequence[TiffPage]) -> Pixels:
    samples, limits, first = _samples(pages, z), None, (first_plane or pages)[0]
    if first_plane and samples.dtype != np.uint8:  # a dim plane must not pass for one of fewer bits
        limits = limits_of(first, np.vstack([samples, _samples(first_plane, 0)]))
    profile, orientation = (first.tags.valueof(name) for name in ("InterColorProfile", "Orientation"))
    return as_displayed(to_image(first, samples, limits), profile, orientation)


def _with_unlisted_pages(stack: list[TiffPage], file_size: int) -> list[TiffPage]:
    """ImageJ lists later pages at the file's end, or not at all, and their pixels follow the first's."""
    first, count = stack[0], declared_pages(stack[0]) or 0
    if not first.description.startswith("ImageJ=") or min(count, _MAX_PAGES) <= len(stack):
        return stack
    if not first.is_contiguous or first.dataoffsets[0] + count * first.nbytes > file_size:
        raise ValueError("planes are missing")
    pages = [copy.copy(first) for _ in range(min(count, _MAX_PAGES))]
    for number, page in enumerate(pages):
        page.dataoffsets = tuple(offset + number * first.nbytes for offset in first.dataoffsets)
    return pages


def _other_regions(first: TiffPage, pages: Sequence[TiffPage]) -> set[tuple[int, ...]]:
    """Labels, overviews and thumbnails are stored differently, or are far smaller."""
    stored_alike = (
        page for page in pages if (page.is_tiled, bool(page.subifds)) == (first.is_tiled, bool(first.subifds))
    )
    return {
        page.shape
        for page in stored_alike
        if page.shape != first.shape and (first.subifds or page.size * 20 > first.size)
    }


def _alike(first: TiffPage, pages: Sequence[TiffPage]) -> list[TiffPage]:
    return [page for page in pages if (page.shape, page.is_tiled) == (first.shape, first.is_tiled)]


def _planes(stack: Sequence[TiffPage]) -> list[tuple[list[int], int]]:
    """For each plane that can be shown: its pages, which are one or one for each colour, and its depth in them."""
    stride, numbers = colour_stride(stack[0]), range(len(stack))
    groups = [[each] for each in numbers]
    if stride and len(stack) % (3 * stride) == 0:
        groups = [[each, each + stride, each + 2 * stride] for each in numbers if each // stride % 3 == 0]
    return [(group, z) for group in groups for z in range(min(stack[0].imagedepth, _MAX_PAGES // len(groups)))]


def _may_be_slide(page: TiffPage) -> bool:
    is_upright = page.tags.valueof("Orientation", 1) == 1
    return page.is_tiled and page.imagedepth == 1 and is_upright and page.tilewidth * page.tilelength <= _LARGEST_TILE


def _levels(stack: list[TiffPage], pages: Sequence[TiffPage]) -> list[list[TiffPage]]:
    """The stack, and each smaller copy of it. OME-TIFF hangs those below each page, and other writers append them."""
    below = [each.aspage() for page in stack for each in (page.pages or [])[:_MAX_LEVELS]]
    candidates, levels = below or pages, [stack]
    width, height = stack[0].imagewidth, stack[0].imagelength
    for page in sorted({page.shape: page for page in candidates}.values(), key=lambda page: -page.imagewidth):
        is_same_shape = abs(page.imagewidth * height - page.imagelength * width) <= 2 * max(width, height)
        is_smaller = 0 < page.imagewidth < 0.8 * levels[-1][0].imagewidth
        # A level that fits in one tile is often saved in strips. Among the main pages, that may be the slide's label.
        is_level = _may_be_slide(page) or (bool(below) and page.imagewidth * page.imagelength <= _LARGEST_TILE)
        is_like = (page.dtype, page.samplesperpixel) == (stack[0].dtype, stack[0].samplesperpixel)
        if (
            is_same_shape
            and is_smaller
            and is_level
            and is_like
            and len(level := _alike(page, candidates)) == len(stack)
        ):
            levels.append(level)
    return levels


def _samples(pages: Sequence[TiffPage], z: int) -> NDArray[Any]:
    # The axes are: separate samples, depth, height, width, interleaved samples.
    parts = [
        np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, z], 0, -1).reshape(
            page.imagelength, page.imagewidth, -1
        )
        for page in pages
    ]
    return parts[0] if len(parts) == 1 else np.dstack(parts)


def _check_size(page: TiffPage, pages: int) -> None:
    check_size(page.imagewidth, page.imagelength)
    if page.nbytes * pages > _MAX_BYTES or math.prod(page.chunks) > MAX_PIXELS * 4:
        raise Unreadable("holds too much data in one page. Save a single plane of it as an RGB image.")


def _check_pieces(page: TiffPage) -> None:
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
