"""A few numbers for an image's stain, scale and focus, and whether they are like those of a model's training images.

Model files hold these numbers, so a changed definition needs a new name.
"""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from cytoreview.analysis.scale import sample_of
from cytoreview.imaging.source import ImageSource, Pixels, resize
from training.card import ReferenceAppearance
from training.stats.calibration import Floats

Appearance = Mapping[str, Sequence[float]]

ASPECTS = ("stain", "scale", "focus")

_SIDE = 640
_NEAREST = 3  # examples, whose mean distance counts
_FEWEST_IMAGES = 8
_FEWEST_PATIENTS = 3
_MOST_EXAMPLES = 150
_USUAL_QUANTILE = 0.98
_MARGIN = 1.25
_LEAST_SPREAD = {"stain": 0.012, "scale": 0.06, "focus": 0.06}


def appearance_of(image: ImageSource, zoom: float = 1.0, softening: float = 0.0) -> dict[str, list[float]]:
    """Of its busiest part, once that is resized by `zoom` to the model's scale, and blurred by so many pixels."""
    side = min(round(_SIDE / zoom), 4 * _SIDE)
    part = sample_of(image, side, side)
    width = max(round(part.width * zoom), 16)
    height = max(round(part.height * zoom), 16)
    pixels = resize(part.read_region(0, 0, part.width, part.height), width, height)
    if softening:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), softening), np.uint8)
    detail = _detail_by_size(pixels)
    numbers = {
        "stain": _stain(pixels),
        "scale": [detail[4] - detail[2], detail[3] - detail[2]],
        "focus": [detail[0] - detail[2], detail[1] - detail[2]],
    }
    return {aspect: [round(float(each), 4) for each in values] for aspect, values in numbers.items()}


def _stain(pixels: Pixels) -> list[float]:
    """The hue of the darkest matter, which is nuclei, and of the rest; how deep the stain is; and the glass's tint."""
    colours = pixels[::4, ::4].reshape(-1, 3).astype(np.float32) + 1
    darkest_first = colours[np.argsort(colours.sum(axis=1))]
    count = len(colours)
    glass = darkest_first[-count // 20 :].mean(axis=0)
    densities = np.log(glass / darkest_first)
    nuclei = _mean_density(densities[: count // 100 + 1])
    stained = _mean_density(densities[: count // 8 + 1])
    depth = np.log(nuclei.sum()) / 10
    return [*_hue(nuclei), *_hue(stained), depth, *_hue(glass)]


def _mean_density(densities: Floats) -> Floats:
    """Of each channel. It stays above zero, so that bare glass has a hue too."""
    return np.asarray(np.maximum(densities.mean(axis=0), 0) + 0.01)


def _hue(colour: Floats) -> tuple[float, float]:
    """The shares of red and of blue, which settle that of green."""
    red, _, blue = colour / colour.sum()
    return red, blue


def _detail_by_size(pixels: Pixels) -> Floats:
    """The log of the strongest detail at each halving of the picture. Edges set it, and not the number of cells."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    levels = [-np.log((grey + 1) / 256)]
    for _ in range(4):
        levels.append(cv2.pyrDown(levels[-1]))
    strongest = []
    for level in levels:
        detail = np.abs(cv2.Laplacian(level, cv2.CV_32F, ksize=3))
        strongest.append(np.quantile(detail.ravel()[::3], 0.99) + 1e-3)
    return np.asarray(np.log(strongest))


def familiar_from(
    appearances: Sequence[Appearance], patients: Sequence[str], aspects: Sequence[str] = ASPECTS
) -> tuple[ReferenceAppearance, ...]:
    """The reach is a little more than the distance of nearly every training image from those of other patients."""
    step = max(math.ceil(len(appearances) / _MOST_EXAMPLES), 1)
    appearances = appearances[::step]
    patients = patients[::step]
    if len(patients) < _FEWEST_IMAGES or len(set(patients)) < _FEWEST_PATIENTS:
        return ()
    return tuple(_reference_for(aspect, appearances, patients) for aspect in aspects)


def _reference_for(aspect: str, appearances: Sequence[Appearance], patients: Sequence[str]) -> ReferenceAppearance:
    examples = np.array([each[aspect] for each in appearances])
    spread = np.maximum(examples.std(axis=0), _LEAST_SPREAD[aspect])
    patient_of_example = np.array(patients)
    distances = []
    for example, patient in zip(examples, patients, strict=True):
        distances.append(_distance(example, examples[patient_of_example != patient], spread))
    return ReferenceAppearance(
        aspect=aspect,
        spread=tuple(spread.round(4).tolist()),
        examples=tuple(tuple(example) for example in examples.tolist()),
        reach=max(float(np.quantile(distances, _USUAL_QUANTILE)) * _MARGIN, 1.0),
    )


def unlike(appearance: Appearance, familiar: Sequence[ReferenceAppearance]) -> list[str]:
    """The aspects in which it differs."""
    aspects = []
    for reference in familiar:
        if reference.aspect not in appearance:
            continue
        numbers = np.array(appearance[reference.aspect])
        if _distance(numbers, np.array(reference.examples), np.array(reference.spread)) > reference.reach:
            aspects.append(reference.aspect)
    return aspects


def _distance(numbers: Floats, examples: Floats, spread: Floats) -> float:
    distances = np.linalg.norm((examples - numbers) / spread, axis=1)
    return float(np.sort(distances)[:_NEAREST].mean())
