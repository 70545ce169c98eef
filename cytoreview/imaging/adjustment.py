"""Brightness, contrast, gamma and white balance. They change what a reader sees, and nothing that is measured."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

_MID_GREY = 0.5


@dataclass(frozen=True)
class Adjustment:
    """Each is a factor, and 1 changes nothing."""

    brightness: float = 1.0  # as a brighter lamp would
    contrast: float = 1.0
    gamma: float = 1.0  # above 1, it opens up the dark tones and leaves white as it is
    red: float = 1.0  # these two are the white balance, against green
    blue: float = 1.0

    def table(self) -> NDArray[np.uint8]:
        """What each of the 256 levels becomes, in red, green and blue."""
        levels = np.linspace(0, 1, 256)[:, None] * self.brightness * np.array([self.red, 1, self.blue])
        levels = levels.clip(0, 1) ** (1 / self.gamma)
        levels = (levels - _MID_GREY) * self.contrast + _MID_GREY
        return np.asarray(np.rint(255 * levels.clip(0, 1)), np.uint8)

    def balanced_on(self, glass: NDArray[np.float64]) -> "Adjustment":
        """So that bare glass of this RGB colour is shown as a neutral grey or white."""
        red, green, blue = glass.tolist()
        return replace(self, red=green / red, blue=green / blue)


UNADJUSTED = Adjustment()
