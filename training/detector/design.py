"""The shape of the networks and of their inputs, which training and inference share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.detector.cell_types import CELL_TYPES

Array = NDArray[Any]

TYPICAL_NUCLEUS_UM = 8.0
FINDING_MPP = 0.5
FINDING_STRIDE = 4  # pixels for each score of the finder's map
EPITHELIAL, BLOOD = range(2)  # the finder's maps: of epithelial nuclei, and of white and red cells
OUTLINING_SIZE = 96
NUCLEUS, CELL, NEIGHBOURS = range(3)  # the outliner's maps
TYPING_SIZE = 64
TYPING_SIDE = 4.5  # of the typer's window, in typical nuclear diameters
SCALING_SIZE = 64
SCALES_PER_OCTAVE = 3
SCALES = 0.0625 * 2 ** (np.arange(16) / SCALES_PER_OCTAVE)  # the pixel sizes that the scaler tells apart, in µm


@dataclass(frozen=True)
class Convolution:
    """One layer, with batch norm. With `joins`, it is enlarged twofold and added to that earlier layer."""

    name: str
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    joins: str | None = None

    @property
    def padding(self) -> int:
        return (self.kernel - 1) // 2


@dataclass(frozen=True)
class UNet:
    """Each of `widths` is a level of half the size of the one before. The way up ends at level `answers_at`.

    One that answers at its last level has no way up. The mean of each of its maps is the logit of a class.
    """

    name: str
    channels: int
    widths: tuple[int, ...]
    answers_at: int
    maps: int

    @property
    def multiple(self) -> int:
        """An input's sides must be multiples of this."""
        return 1 << len(self.widths)

    def layers(self) -> list[Convolution]:
        layers = []
        for level, (before, width) in enumerate(zip((self.channels, *self.widths), self.widths, strict=False)):
            kernel = 4 if level == 0 else 3
            layers.append(Convolution(f"down{level}", before, width, kernel, stride=2))
            layers.append(Convolution(f"level{level}", width, width, 3))
        for level in reversed(range(self.answers_at, len(self.widths) - 1)):
            width = self.widths[level]
            layers.append(Convolution(f"up{level}", self.widths[level + 1], width, 1, joins=f"level{level}"))
            layers.append(Convolution(f"merged{level}", width, width, 3))
        return layers


FINDER = UNet("finder", 3, (16, 32, 64, 80), answers_at=1, maps=2)
OUTLINER = UNet("outliner", 5, (16, 32, 48, 64, 96), answers_at=0, maps=3)
TYPER = UNet("typer", 4, (24, 48, 64, 96), answers_at=3, maps=len(CELL_TYPES))
SCALER = UNet("scaler", 3, (16, 32, 64, 80), answers_at=3, maps=len(SCALES))
NETWORKS = (FINDER, OUTLINER, TYPER, SCALER)


def _places(size: int) -> Array:
    """The middle of each pixel along a window's side, from -1 to 1."""
    return np.asarray((np.arange(size, dtype=np.float32) + 0.5) / size * 2 - 1)


def _centre_hint(size: int) -> Array:
    places = _places(size)
    return np.asarray(3 * np.exp(-np.hypot(places[:, None], places) / 0.25))


_PLACES = _places(OUTLINING_SIZE)
_CENTRE_HINT = _centre_hint(OUTLINING_SIZE)
_FRAME_HINT = 1 + 2 * np.maximum(_PLACES[:, None] ** 2, _PLACES**2)
_TYPING_HINT = _centre_hint(TYPING_SIZE)


def finder_input(pixels: Array) -> NDArray[np.float32]:
    """From (pictures, 3, height, width) RGB, 0 to 255."""
    scaled = pixels.astype(np.float32, order="C")
    scaled -= 170
    scaled /= 64
    return scaled


def outliner_input(pixels: Array, whole: NDArray[np.bool_]) -> NDArray[np.float32]:
    """From (windows, 3, size, size) RGB. A window shows either one cell `whole`, or a nucleus at its centre."""
    inputs = np.zeros((len(pixels), OUTLINER.channels, *pixels.shape[2:]), np.float32)
    colours = inputs[:, :3]
    colours[:] = pixels
    colours -= colours.mean((2, 3), keepdims=True)
    colours /= np.sqrt(np.square(colours).mean((1, 2, 3), keepdims=True)) + 4
    inputs[~whole, 3] = _CENTRE_HINT
    inputs[whole, 4] = _FRAME_HINT
    return inputs


def typer_input(pixels: Array) -> NDArray[np.float32]:
    """From (windows, 3, size, size) RGB, with the object in question at the centre."""
    inputs = np.empty((len(pixels), TYPER.channels, TYPING_SIZE, TYPING_SIZE), np.float32)
    inputs[:, :3] = finder_input(pixels)
    inputs[:, 3] = _TYPING_HINT
    return inputs
