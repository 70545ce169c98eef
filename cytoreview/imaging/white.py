"""The colour of bare glass on an image, which is that of its lamp."""

from weakref import WeakKeyDictionary

import cv2
import numpy as np

from cytoreview.imaging.source import ImageSource, Pixels
from training.preparation import WHITE
from training.stats.calibration import Floats

_SAMPLED_PIXELS = 20_000
_PATCH = 192  # pixels a side
_PATCHES_A_SIDE = 5
_GLASS = (90, 99)  # percentiles of brightness. The very brightest pixels are halos and glare.
_DARKEST_WHITE = 40.0  # so that a black picture is not blown up into noise
_of_slides: WeakKeyDictionary[ImageSource, Floats] = WeakKeyDictionary()  # since each part of a slide asks again


def white_of(image: ImageSource) -> Floats:
    """As RGB. A slide has one white, from patches all over it."""
    if not image.is_slide:
        return _glass_among(_sampled(image.read_region(0, 0, image.width, image.height)))
    if image not in _of_slides:
        patches = _scanned_patches(image.tolerant())
        _of_slides[image] = _glass_among(np.concatenate([_sampled(patch) for patch in patches]))
    return _of_slides[image]


def _glass_among(colours: Pixels) -> Floats:
    brightness = colours.sum(axis=1)
    low, high = np.percentile(brightness, _GLASS, method="nearest")
    glass = colours[(brightness >= low) & (brightness <= high)]
    return np.asarray(np.maximum(np.median(glass, axis=0), _DARKEST_WHITE))


def _sampled(pixels: Pixels) -> Pixels:
    step = max(int((pixels.shape[0] * pixels.shape[1] / _SAMPLED_PIXELS) ** 0.5), 1)
    return pixels[::step, ::step].reshape(-1, 3)


def _scanned_patches(slide: ImageSource) -> list[Pixels]:
    """Scanners fill what they skipped with one flat colour, which says nothing of the glass."""
    bounds = slide.bounds
    width = min(_PATCH, bounds.width)
    height = min(_PATCH, bounds.height)
    shares = (np.arange(_PATCHES_A_SIDE) + 0.5) / _PATCHES_A_SIDE
    lefts = (bounds.left + shares * (bounds.width - width)).astype(int).tolist()
    tops = (bounds.top + shares * (bounds.height - height)).astype(int).tolist()
    patches = [slide.read_region(left, top, width, height) for top in tops for left in lefts]
    return [patch for patch in patches if (patch != patch[0, 0]).any()] or patches


def divided_by_white(crops: Pixels, white: Floats) -> Pixels:
    """Of one crop or many. `white` is the RGB of bare glass on their image. Optical densities stay as they are."""
    if not crops.size:
        return crops
    levels = np.arange(256, dtype=np.uint8)[:, None] * (WHITE / white).astype(np.float32)
    table = levels.round().clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(crops.reshape(-1, crops.shape[-2], 3), table[None]), np.uint8).reshape(crops.shape)
