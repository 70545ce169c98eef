"""From amounts of dye to a camera picture, by the Beer-Lambert law."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from cytoreview.synthetic.patch import MARGIN_UM, Patch, Plane, blur, smooth_noise
from cytoreview.synthetic.patients import Stain

# Natural-log optical density in red, green and blue for one unit of each dye, in the order of `Patch.dyes`.
ABSORPTION = np.array([[1.05, 1.2, 0.63], [1.05, 0.42, 0.36], [0.1, 1.0, 0.62], [0.02, 0.36, 1.05]], dtype=np.float32)
SHARPEST_BLUR_UM = 0.15
# Stray light in the optics keeps even the densest nucleus from going black.
GLARE = 0.025
LAMP_RGB = (242, 245, 246)
SENSOR_NOISE = 10.0

MARK_TEXT = "SYNTHETIC"
MARK_SIZE = (112, 28)
# Neutral grey, so that a nucleus detector does not take the letters for haematoxylin.
MARK_RGB = (125, 125, 125)


class Microscope:
    """Gathers the optical density of every object in one field, and then photographs it."""

    def __init__(self, width: int, height: int, mpp: float, stain: Stain, rng: np.random.Generator) -> None:
        self._mpp = mpp
        self._rng = rng
        strengths = np.array([stain.haematoxylin, stain.light_green, stain.eosin, stain.orange_g], np.float32)
        self._absorption = ABSORPTION * strengths[:, None]
        self._density: Plane = np.zeros((height, width, 3), dtype=np.float32)

    def lay(self, patch: Patch, position_um: complex, defocus_um: float) -> tuple[int, int]:
        """Add `patch`, blurred by a random amount near `defocus_um`. Return the x and y of its centre."""
        return self.lay_at_depth(patch, position_um, self._rng.normal(0.0, defocus_um))

    def lay_at_depth(self, patch: Patch, position_um: complex, defocus_um: float) -> tuple[int, int]:
        """As `lay`, blurred by just that much."""
        density = np.asarray(cv2.transform(cv2.merge(list(patch.dyes)), self._absorption.T), np.float32)
        sigma_px = float(np.hypot(SHARPEST_BLUR_UM, defocus_um)) / self._mpp
        if abs(defocus_um) > MARGIN_UM / 2:  # its blur reaches beyond the patch
            room = round(2 * sigma_px)
            density = np.pad(density, ((room, room), (room, room), (0, 0)))
        # Light scattered aside by an object shows as a faint bright line along its edge.
        density = 1.22 * blur(density, sigma_px) - 0.22 * blur(density, sigma_px + 0.4 / self._mpp)

        x = round(position_um.real / self._mpp)
        y = round(position_um.imag / self._mpp)
        half = len(density) // 2
        target = self._density[max(y - half, 0) : max(y + half + 1, 0), max(x - half, 0) : max(x + half + 1, 0)]
        in_view = density[max(half - y, 0) :, max(half - x, 0) :]
        target += in_view[: target.shape[0], : target.shape[1]]
        return x, y

    def wash(self, matter: Plane, dyes: Sequence[float]) -> None:
        """Add what spreads over the whole field. `dyes` are in the order of `Patch.dyes`."""
        colour = np.array(dyes, np.float32) @ self._absorption
        self._density += cv2.merge([matter * each for each in colour])

    def clear_the_mark(self) -> None:
        """So that it can be read on a crowded field."""
        width, height = MARK_SIZE
        self._density[:height, :width] = 0

    def photograph(self) -> NDArray[np.uint8]:
        """The field as RGB, with the mark that keeps it from passing for a patient's slide."""
        height, width, _ = self._density.shape
        illumination = self._illumination()
        pixels = np.empty((height, width, 3), dtype=np.uint8)
        for channel, lamp in enumerate(self._rng.normal(LAMP_RGB, 0.9).tolist()):
            light = (GLARE + (1 - GLARE) * np.exp(-self._density[..., channel])) * illumination * lamp
            # Demosaicing spreads a sensor's noise over neighbouring pixels, which also makes it bell-shaped.
            light += SENSOR_NOISE * blur(self._rng.random((height, width), dtype=np.float32) - 0.5, 0.6)
            pixels[..., channel] = np.clip(light + 0.5, 0, 255)
        cv2.putText(pixels, MARK_TEXT, (9, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, MARK_RGB, 1, cv2.LINE_AA)
        return pixels

    def _illumination(self) -> Plane:
        height, width, _ = self._density.shape
        x = np.linspace(-1, 1, width, dtype=np.float32)[None, :] - self._rng.uniform(-0.3, 0.3)
        y = np.linspace(-1, 1, height, dtype=np.float32)[:, None] - self._rng.uniform(-0.3, 0.3)
        mottle = 0.004 * smooth_noise(self._rng, height, width, 14 / self._mpp)
        return np.asarray(1 - 0.028 * x**2 - 0.02 * y**2 + mottle, dtype=np.float32)
