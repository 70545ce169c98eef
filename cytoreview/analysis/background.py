"""A few numbers that tell one year, stain or scanner from another, and say nothing of the nuclei."""

import numpy as np

from cytoreview.analysis.appearance import appearance_of
from cytoreview.analysis.scale import sample_of
from cytoreview.imaging.source import ImageSource
from cytoreview.imaging.white import white_of

_SIDE = 640
_STEP = 4  # pixels
_PALE = (0.08, 0.5)  # the optical densities of cytoplasm and mucus. Glass lies below them, and nuclei above.


def background_of(image: ImageSource) -> list[float]:
    """The lamp, the glass's tint, the hues and depth of the pale matter, and the focus."""
    white = white_of(image)
    part = sample_of(image, _SIDE, _SIDE)
    colours = part.read_region(0, 0, part.width, part.height)[::_STEP, ::_STEP].reshape(-1, 3)
    densities = np.log((white + 1) / (colours + 1.0))
    grey = densities.mean(1)
    # A pixel of each kind is added, since a picture may have none.
    glass = np.vstack([densities[grey <= _PALE[0]], np.zeros(3)])
    pale = np.vstack([densities[(grey > _PALE[0]) & (grey < _PALE[1])], np.full(3, _PALE[0])])
    red_and_blue = (pale / pale.sum(1, keepdims=True))[:, ::2]
    hues = np.quantile(red_and_blue, [0.25, 0.5, 0.75], axis=0).ravel()
    return [*white, *np.median(glass, axis=0), *hues, float(np.median(pale.mean(1))), *appearance_of(image)["focus"]]
