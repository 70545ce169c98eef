"""A nucleus's darkness against the benign cells of its own slide, as evidence beside the network's.

Training varies the depth of the stain, so the network learns to distrust darkness. Within one slide it can be trusted.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Floats, Integers, fit_choice

_MIDDLE = 0.25  # of the crop's side
_DARKEST_SHARE = 0.25  # of the middle, which is then nucleus however small that is
_HALF_TRUSTED = 2.0  # benign cells, with which a slide's reference counts for half
_PRIOR_SPREADS = (5.0, 2.0)  # of the weight and of the offset
_FAR_TOO_LARGE = 100.0
_LEAST_GAIN = 3.0  # in log likelihood, under which darkness could have helped by chance


def nuclear_darkness(crops: NDArray[np.uint8]) -> Floats:
    """The log of the optical density, for each crop. Another depth of stain adds the same to all."""
    side = crops.shape[1]
    margin = round(side * (1 - _MIDDLE) / 2)
    middle = crops[:, margin : side - margin, margin : side - margin].mean(3)
    grey = np.sort(middle.reshape(len(crops), middle.shape[1] ** 2), axis=1)
    darkest = grey[:, : max(round(grey.shape[1] * _DARKEST_SHARE), 1)]
    density = np.log(256 / (darkest + 1)).mean(1)
    return np.asarray(np.log(density + 0.01))


def _against_own_slide(darkness: Floats, positive: Floats, slides: Integers) -> Floats:
    """(cells, 2): how much darker each is than the slide's other cells, and a 1; both times the trust in those.

    The others count as far as the network takes them for benign. A darkness of NaN neither gives nor gets evidence.
    """
    is_known = ~np.isnan(darkness)
    darkness = np.where(is_known, darkness, 0)
    benign = np.where(is_known, 1 - positive, 0)
    _, slide = np.unique(slides, return_inverse=True)
    others = np.maximum(np.bincount(slide, benign)[slide] - benign, 0)
    others_darkness = np.bincount(slide, benign * darkness)[slide] - benign * darkness
    excess = darkness - others_darkness / np.maximum(others, 1e-9)
    trust = np.where(is_known, others / (others + _HALF_TRUSTED), 0)
    return np.column_stack([trust * excess, trust])


@dataclass(frozen=True)
class Hyperchromasia:
    """Stored in model files."""

    weight: float
    offset: float

    @property
    def is_sound(self) -> bool:
        return max(abs(self.weight), abs(self.offset)) < _FAR_TOO_LARGE

    def evidence(self, darkness: Floats, positive: Floats, slides: Integers) -> Floats:
        """What to add to each cell's log-odds. `positive` is the network's probability of the positive class."""
        return np.asarray(_against_own_slide(darkness, positive, slides) @ (self.weight, self.offset))


def fit_hyperchromasia(
    darkness: Floats, positive: Floats, slides: Integers, is_positive: NDArray[np.bool_]
) -> Hyperchromasia | None:
    """From held-out probabilities. None unless darker nuclei are clearly more often positive than the network says."""
    logits = np.log(np.column_stack([1 - positive, positive]) + 1e-9)
    labels = is_positive.astype(np.int64)
    inputs = np.zeros((len(labels), 2, 2))
    inputs[:, 1] = _against_own_slide(darkness, positive, slides)
    (weight, offset), likelihood = fit_choice(inputs, labels, logits, _PRIOR_SPREADS)
    _, likelihood_without = fit_choice(inputs[..., 1:], labels, logits, _PRIOR_SPREADS[1:])
    if weight <= 0 or likelihood - likelihood_without < _LEAST_GAIN:
        return None
    return Hyperchromasia(float(weight), float(offset))
