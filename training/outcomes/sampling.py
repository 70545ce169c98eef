"""Takes a `Sample` from the crops of a case's cells."""

import numpy as np

from training.fitting.feature_cache import View
from training.io.checksum import digest
from training.outcomes.samples import VARIED_CELLS, Sample
from training.runtime.network import Features
from training.runtime.pixel_features import Crops, morphometry
from training.stats.calibration import Floats, Integers

_VARIED_VIEWS = 2
_CELLS_AT_ONCE = 32
# In `morphometry`: the median radius of the nucleus by its edge, and by two levels of its darkness. They are logs.
_RADII = [1, 7, 10]
_SURENESS_WEIGHT = 2.4  # of the detector's score against those, since junk is often large and dark
_SURENESS_OF_A_PERSON = 0.8


def promise_of(crops: Crops, sureness: Floats) -> Floats:
    """A first guess at which cells of a positive case are the abnormal ones: its large, clear nuclei.

    `sureness` is the detector's score, and NaN for a cell that a person marked.
    """
    batches = [morphometry(crops[start : start + _CELLS_AT_ONCE]) for start in range(0, len(crops), _CELLS_AT_ONCE)]
    size = np.vstack(batches)[:, _RADII].mean(1)
    return np.asarray(size + _SURENESS_WEIGHT * np.nan_to_num(sureness, nan=_SURENESS_OF_A_PERSON), np.float64)


def take_sample(
    features: Features, crops: Crops, cells: Integers, stands_for: Floats, promise: Floats, look: Floats
) -> Sample:
    """Of cells that are thinned already. It keeps to one core."""
    batches = [features.of(crops[start : start + _CELLS_AT_ONCE]) for start in range(0, len(crops), _CELLS_AT_ONCE)]
    plain = np.vstack(batches)
    few = np.random.default_rng(0).permutation(len(crops))[:VARIED_CELLS]
    by_view = [plain[few]]
    for number in range(_VARIED_VIEWS):
        view = View(number, is_varied=True)
        by_view.append(features.of(view.of(crops[few], [view.key(digest(crop)) for crop in crops[few]])))
    return Sample(cells, stands_for, promise, plain.astype(np.float16), np.array(by_view, np.float16), look)
