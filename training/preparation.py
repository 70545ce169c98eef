"""How a crop is prepared for a model, so that it does not matter which lamp it was taken under."""

import numpy as np
from numpy.typing import NDArray

WHITE = 245.0  # the grey level that bare glass gets. Model files rely on it.


def divided_by_white(crops: NDArray[np.uint8], white: NDArray[np.floating]) -> NDArray[np.uint8]:
    """`white` is the RGB of bare glass on the crops' image. Optical densities stay as they are."""
    scaled = crops * (WHITE / white).astype(np.float32)
    return np.asarray(scaled.round().clip(0, 255), np.uint8)
