"""Tells what a camera's software drew on a picture, such as a scale bar, a caption or an arrow, from the specimen.

Ink is of one colour, grey or vivid, and ends more abruptly than anything seen through a lens. A nucleus as dark as ink
has a soft edge, or at least an oval shape.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.imaging.source import Pixels

Mask = NDArray[np.bool_]

_GREYISH = 28  # the most by which the channels of a grey differ, after JPEG
_LIGHTEST_GREY = 64  # in a picture without colour, nuclei are lighter greys
_VIVID = 0.72  # the least saturation of a coloured ink
_EXTREME_SHARE = 0.04  # of the pixels around a place, that show its darkest or most vivid colour
_LEAST_CONTRAST = 24
_SAME_INK = 0.4  # of the contrast with its surroundings
_ABRUPT = 0.8  # the share of an edge's whole rise that lies within a pixel of it
_ABRUPT_IF_PURE = 0.45
_BRIGHT = 120  # the least value of a pure colour's strongest channel
_OFF = 25  # the most of a channel that is off
_BLACK = 6
_FLAT = 0.2  # of the contrast, by which ink may vary
_OVAL = 0.9  # the least area of a nucleus, over that of the ellipse with its moments
_BOXY = 0.93  # the share of its bounding box that no nucleus fills
_LEAST_EDGE = 24  # pixels


def ink_around(pixels: Pixels, x: float, y: float, reach: float) -> Mask | None:
    """The ink of each colour that shows within `reach` of the place, with the fringe that JPEG leaves around it."""
    near = np.zeros(pixels.shape[:2], np.uint8)
    cv2.circle(near, (round(x), round(y)), max(round(reach), 2), 1, cv2.FILLED)
    is_near = near.astype(bool)
    found = [_drawn_in(colour, pixels, is_near) for colour in _inks_among(pixels[is_near])]
    inks = [each for each in found if each is not None]
    if not inks:
        return None
    return cv2.dilate(np.any(inks, axis=0).astype(np.uint8), _square(7)).astype(bool)


def without_ink(pixels: Pixels, ink: Mask) -> Pixels:
    """Filled in from its surroundings."""
    return np.asarray(cv2.inpaint(np.ascontiguousarray(pixels), ink.astype(np.uint8), 2, cv2.INPAINT_TELEA), np.uint8)


def _inks_among(colours: Pixels) -> list[NDArray[np.float64]]:
    """The darkest and the most vivid colour, if ink can have them.

    White is not sought, since glass is as flat and as white. White ink passes for a nucleus only on a dark box.
    """
    red, green, blue = colours.astype(np.int16).T
    vividness = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    count = max(round(len(colours) * _EXTREME_SHARE), 1)
    darkest = colours[np.argpartition(red + green + blue, count - 1)[:count]].mean(axis=0)
    most_vivid = colours[np.argpartition(-vividness, count - 1)[:count]].mean(axis=0)
    return [each for each in (darkest, most_vivid) if _is_ink_colour(each)]


def _is_ink_colour(colour: NDArray[np.float64]) -> bool:
    spread = colour.max() - colour.min()
    if spread <= _GREYISH:
        return bool(colour.max() <= _LIGHTEST_GREY)
    return bool(spread >= _VIVID * colour.max())


def _drawn_in(colour: NDArray[np.float64], pixels: Pixels, is_near: Mask) -> Mask | None:
    """The pixels of this colour, if those near the place belong to something drawn."""
    red, green, blue = cv2.split(cv2.absdiff(pixels, np.append(colour.round(), 0)))
    distance = cv2.max(cv2.max(red, green), blue)
    farthest = cv2.dilate(distance, _square(7))
    nearest = cv2.erode(distance, _square(7))
    rise = cv2.subtract(farthest, nearest)
    is_beside_it = (nearest < _SAME_INK * farthest) & (rise >= _LEAST_CONTRAST)
    if not is_beside_it.any():
        return None
    contrast = float(np.median(farthest[is_beside_it]))
    is_ink = distance < _SAME_INK * contrast
    if _is_black_box(colour, distance):
        return is_ink
    shapes, ovals = _shapes_and_ovals(is_ink, is_near)
    is_edge = shapes & (cv2.erode(is_ink.astype(np.uint8), _square(3)) == 0)
    if is_edge.sum() < _LEAST_EDGE:
        return None
    if np.median(distance[shapes]) > _FLAT * contrast:
        return None
    # JPEG smears colour over several pixels, and keeps brightness sharp.
    abruptness = max(_abruptness(distance, is_edge), _abruptness(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), is_edge))
    needed = _ABRUPT_IF_PURE if _is_pure(colour) else _ABRUPT
    if abruptness < needed:
        return None
    return is_ink & ~ovals


def _is_black_box(colour: NDArray[np.float64], distance: NDArray[Any]) -> bool:
    """Most of the window is plain black, as behind a caption or around an eyepiece's circle."""
    return bool(colour.max() <= _BLACK and np.median(distance) <= _BLACK)


def _abruptness(values: NDArray[Any], is_edge: Mask) -> float:
    step = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _square(3))[is_edge]
    rise = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _square(7))[is_edge]
    return float(np.median(step / np.maximum(rise, _LEAST_CONTRAST)))


def _is_pure(colour: NDArray[np.float64]) -> bool:
    """Red, green, blue, yellow, cyan or magenta, with each channel off or fully on. No stain is."""
    brightest = colour.max()
    is_off = colour <= _OFF
    is_fully_on = colour >= brightest - _OFF
    return bool(brightest >= _BRIGHT and is_off.any() and (is_off | is_fully_on).all())


def _shapes_and_ovals(mask: Mask, is_near: Mask) -> tuple[Mask, Mask]:
    """The parts of the mask that reach the place: those that cannot be a nucleus, and those that can."""
    count, components = cv2.connectedComponents(mask.astype(np.uint8))
    labels = np.asarray(components, np.int32)
    is_shape = np.zeros(count, bool)
    is_oval = np.zeros(count, bool)
    for label in np.unique(labels[is_near & mask]).tolist():
        is_oval[label] = _is_oval(labels == label)
        is_shape[label] = not is_oval[label]
    return is_shape[labels], is_oval[labels]


def _is_oval(shape: Mask) -> bool:
    left, top, width, height = cv2.boundingRect(shape.astype(np.uint8))
    if width == shape.shape[1] or height == shape.shape[0]:
        return False
    moments = cv2.moments(shape[top : top + height, left : left + width].astype(np.uint8), binaryImage=True)
    area = moments["m00"]
    spread = math.sqrt(max(moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2, 0)) / area
    ellipse_area = 4 * math.pi * spread
    return bool(_OVAL * ellipse_area < area < _BOXY * width * height)


def _square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)
