"""Reads any region of a slide, at any size, from the tiles of its nearest level."""

import copy
import itertools
import math
import threading
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from cytoreview.errors import UserError
from cytoreview.imaging.decoded import Unreadable
from cytoreview.imaging.source import ImageSource, Pixels, Region, resize_region
from cytoreview.wording import counted

MAX_SLIDE_SIDE = 1_000_000
GLASS = 255
_CACHED_BYTES = 130_000_000  # for all slides together
_PIXELS_AT_ONCE = 17_000_000
_NEARLY = 1.02  # scanners' levels are a little off their nominal size


class Level(NamedTuple):
    width: int
    height: int
    tile_width: int
    tile_height: int


class BadTile(Exception):
    """Its bytes could be reached, and make no sense."""


class DamagedRegion(UserError):
    """The rest of the slide may well be sound."""


def describe_damage(path: Path, regions: set[Region]) -> str:
    first = min(regions)
    more = f" and in {counted(len(regions) - 1, 'more place')}" if len(regions) > 1 else ""
    return f"{path} cannot be read around ({first.left}, {first.top}){more}. Copy it again, or scan the slide again."


class _TileCache:
    """Safe to use from several threads."""

    def __init__(self, most_bytes: int) -> None:
        self._lock = threading.Lock()
        self._tiles: LRUCache[object, Pixels] = LRUCache(most_bytes, getsizeof=lambda tile: tile.nbytes)

    def get(self, key: object) -> Pixels | None:
        with self._lock:
            return self._tiles.get(key)

    def put(self, key: object, tile: Pixels) -> None:
        if tile.nbytes > self._tiles.maxsize:
            return
        with self._lock:
            self._tiles[key] = tile


_cache = _TileCache(_CACHED_BYTES)


class TiledImage(ImageSource):
    is_slide = True

    def __init__(self, path: Path, levels: Sequence[Level], mpp: float | None, planes: int, depth: int) -> None:
        width, height = levels[0][:2]
        if max(width, height) > MAX_SLIDE_SIDE:
            raise Unreadable(
                f"is {width:,} × {height:,} pixels, over the limit of {MAX_SLIDE_SIDE:,} a side. Scan it in parts."
            )
        super().__init__(width, height, mpp, planes, depth)
        self.path = path
        self.levels = tuple(levels)
        self.downsamples = tuple((width / each.width + height / each.height) / 2 for each in levels)
        self._identity = object()
        self._is_tolerant = False
        self._version = _version(path)

    @abstractmethod
    def _decode(self, level: int, column: int, row: int) -> Pixels:
        """Raises `BadTile`, or `OSError` when the file is out of reach."""

    def tolerant(self) -> "TiledImage":
        other = copy.copy(self)
        other._is_tolerant = True
        other.damaged = set()
        return other

    def read_region(self, left: int, top: int, width: int, height: int) -> Pixels:
        return self.read_level(0, left, top, width, height)

    def read_scaled(self, region: Region, width: int, height: int) -> Pixels:
        factor = max(region.width / width, region.height / height, 1)
        level = max(index for index, each in enumerate(self.downsamples) if each <= factor * _NEARLY)
        stored = self.levels[level]
        stored_pixels = region.width * region.height / self.downsamples[level] ** 2
        if stored_pixels > _PIXELS_AT_ONCE and max(width, height) > 1:
            return self._in_halves(region, width, height)
        x0, x1 = _on_level(region.left, region.width, self.width, stored.width)
        y0, y1 = _on_level(region.top, region.height, self.height, stored.height)
        return resize_region(self.read_level(level, x0, y0, x1 - x0, y1 - y0), width, height)

    def read_level(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        """In that level's own pixels."""
        _, _, across, down = self.levels[level]
        pixels = np.empty((height, width, 3), np.uint8)
        rows = range(top // down, math.ceil((top + height) / down))
        columns = range(left // across, math.ceil((left + width) / across))
        for row, column in itertools.product(rows, columns):
            x = column * across - left
            y = row * down - top
            part = self._tile(level, column, row)[max(-y, 0) : height - y, max(-x, 0) : width - x]
            pixels[max(y, 0) : y + down, max(x, 0) : x + across] = part
        return pixels

    def _in_halves(self, region: Region, width: int, height: int) -> Pixels:
        """So that a slide with no small levels takes time, and no memory."""
        if width >= height:
            cut = round(region.width * (width // 2) / width)
            first = region._replace(width=cut)
            second = region._replace(left=region.left + cut, width=region.width - cut)
            return np.hstack(
                [self.read_scaled(first, width // 2, height), self.read_scaled(second, width - width // 2, height)]
            )
        cut = round(region.height * (height // 2) / height)
        first = region._replace(height=cut)
        second = region._replace(top=region.top + cut, height=region.height - cut)
        return np.vstack(
            [self.read_scaled(first, width, height // 2), self.read_scaled(second, width, height - height // 2)]
        )

    def _tile(self, level: int, column: int, row: int) -> Pixels:
        key = (self._identity, level, column, row)
        tile = _cache.get(key)
        if tile is not None:
            return tile
        try:
            if _version(self.path) != self._version:
                raise UserError(f"{self.path} changed while it was open. Open it again.")
            tile = self._decode(level, column, row)
        except OSError as error:
            raise UserError(f"{self.path} can no longer be read. Check that its drive is connected.") from error
        except BadTile as error:
            _, _, across, down = self.levels[level]
            on_level = Region(column * across, row * down, across, down)
            region = Region(*(round(each * self.downsamples[level]) for each in on_level))
            if not self._is_tolerant:
                raise DamagedRegion(describe_damage(self.path, {region})) from error
            self.damaged.add(region)
            return np.full((down, across, 3), GLASS, np.uint8)
        _cache.put(key, tile)
        return tile


def _on_level(start: int, length: int, full: int, stored: int) -> tuple[int, int]:
    """Where a span starts and ends on a level of `stored` pixels in place of `full`. It is never empty."""
    first = min(round(start * stored / full), stored - 1)
    end = max(round((start + length) * stored / full), first + 1)
    return first, min(end, stored)


def _version(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns
