"""Generated cells that any network can learn in a few steps: an abnormal nucleus is larger and darker."""

import numpy as np

from training.crop_set import UNGRADED, Classes, CropSet
from training.stats.splits import SIDES

_SIDES = [SIDES.index(side) for side in ("train", "train", "train", "validation", "test")]
_PATIENTS = 10
_GLASS = 240
_CYTOPLASM = (150, 200, 205)
_NUCLEI = np.array([(120, 110, 170), (60, 30, 100)])


def generated_cells(count: int, size: int) -> CropSet:
    random = np.random.default_rng(0)
    labels = np.arange(count) % 2
    patients = np.arange(count) // 2 % _PATIENTS
    offsets = np.linspace(-1, 1, size)
    from_centre = np.hypot(offsets[:, None], offsets)
    crops = np.empty((count, size, size, 3), np.uint8)
    for crop, label in zip(crops, labels, strict=True):
        pixels = np.full(crop.shape, float(_GLASS))
        pixels[from_centre < random.uniform(0.7, 0.95)] = _CYTOPLASM
        pixels[from_centre < random.uniform(0.2, 0.3) + 0.3 * label] = _NUCLEI[label]
        crop[:] = (pixels + random.normal(0, 6, (size, size, 1))).clip(0, 255)
    sides = np.array(_SIDES)[patients % len(_SIDES)]
    return CropSet(Classes(("normal", "abnormal"), 1), crops, labels, np.full(count, UNGRADED), patients, sides)
