"""Slides that are pieced together from real urine tiles, with glass around the deposit."""

import cv2
import imagecodecs
import numpy as np
import tifffile

from tests.support.drawn_slides import TILE, shrunk

SIDE = 9216  # 85 megapixels
MPP = 0.45
_GLASS = np.array([242, 241, 243])
_LEVELS = (1, 4, 16)


def deposit(pictures, seed=0):
    """A square of which the middle half is these square pictures, each turned at random, and the rest is glass."""
    random = np.random.default_rng(seed)
    step = len(pictures[0])
    count = SIDE // step
    offsets = np.arange(count) - (count - 1) / 2
    outwards = np.argsort(np.hypot(offsets[:, None], offsets), axis=None, kind="stable")
    grain = random.normal(0, 1.5, (step, step, 1))
    pixels = np.tile((grain + _GLASS).clip(0, 255).astype(np.uint8), (count, count, 1))
    for number, place in enumerate(outwards[: count * count // 2]):
        row, column = divmod(place, count)
        picture = np.rot90(pictures[number % len(pictures)], random.integers(4))
        pixels[row * step : (row + 1) * step, column * step : (column + 1) * step] = picture
    return pixels


def urine_slide(path, files, rows=1, columns=1):
    """A JPEG pyramid of `rows` by `columns` copies of the deposit. Each copy is stored anew."""
    pixels = deposit([cv2.imread(str(file))[..., ::-1] for file in files])
    with tifffile.TiffWriter(path, ome=True, bigtiff=True) as tiff:
        for factor in _LEVELS:
            unit = shrunk(pixels, factor)
            shape = (rows * len(unit), columns * len(unit), 3)
            first = {"subifds": len(_LEVELS) - 1, "metadata": {"axes": "YXS", "PhysicalSizeX": MPP}}
            tiff.write(
                _encoded_tiles(unit, shape),
                shape=shape,
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                **(first if factor == 1 else {"subfiletype": 1}),
            )
    return path


def _encoded_tiles(unit, shape):
    for top in range(0, shape[0], TILE):
        band = unit.take(range(top, top + TILE), axis=0, mode="wrap")
        for left in range(0, shape[1], TILE):
            yield imagecodecs.jpeg8_encode(band.take(range(left, left + TILE), axis=1, mode="wrap"), 85)
