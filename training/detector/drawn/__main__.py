"""Draws the picture on which a detector measures its ranges for int8.

python -m training.detector.drawn resources/int8_sample.jpg
"""

import sys

import numpy as np
from PIL import Image

from training.detector.design import FINDING_MPP
from training.detector.drawn.canvas import MPP
from training.detector.drawn.scenes import make_cluttered_scene, make_scene

_SCENES_A_SIDE = 4
_SIDE = 96  # of each scene's part, at the finder's scale


def main(path: str) -> None:
    rng = np.random.default_rng(0)
    sample = Image.new("RGB", (_SCENES_A_SIDE * _SIDE,) * 2)
    for row, column in np.ndindex(_SCENES_A_SIDE, _SCENES_A_SIDE):
        field = (make_scene if column else make_cluttered_scene)(rng).field
        x, y = field.nuclei[0] if len(field.nuclei) else (0, 0)
        side = _SIDE * FINDING_MPP / MPP
        left, top = np.clip([x - side / 2, y - side / 2], 0, len(field.pixels) - side)
        part = Image.fromarray(field.pixels).resize((_SIDE, _SIDE), box=(left, top, left + side, top + side))
        sample.paste(part, (column * _SIDE, row * _SIDE))
    sample.save(path, quality=90)


if __name__ == "__main__":
    main(sys.argv[1])
