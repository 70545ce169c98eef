"""Whether a cell is like any that a model learnt from.

Cells are compared by their pixel statistics: colours and textures in rings around the nucleus. The network's own
features tell foreign cells apart less well, and these cost so little that a cascade sees them before any cell leaves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from training.runtime.exits import squared_distances
from training.runtime.graph import Array
from training.runtime.pixel_features import STATISTICS, WIDTHS
from training.stats.calibration import Integers

_MOST_CELLS = 4000  # that a fit looks at
_MOST_EXAMPLES = 1024  # of each view
_NEAREST = 3  # examples, whose mean distance counts
_FAMILIAR_SHARE = 0.988  # of the cells of a new patient from the same lab
_WHITENING_FLOOR = 2.0  # times the mean variance, so that the faintest directions are not blown up
_CELLS_AT_ONCE = 128


@dataclass(frozen=True)
class Familiarity:
    """A cell is unfamiliar if its squared distance from the nearest `examples` is beyond `reach`."""

    mean: Array
    projection: Array
    examples: Array
    reach: Array

    @property
    def is_sound(self) -> bool:
        if self.examples.ndim != 2 or not len(self.examples):
            return False
        features = WIDTHS[STATISTICS]
        return (
            all(each.dtype == np.float32 and np.isfinite(each).all() for each in vars(self).values())
            and self.mean.shape == self.examples.shape[1:] == (features,)
            and self.projection.shape == (features, features)
            and self.reach.shape == ()
        )

    def are_unfamiliar(self, statistics: Array) -> NDArray[np.bool_]:
        return np.asarray(self._distances(statistics) > self.reach)

    def with_examples(self, statistics: Array) -> "Familiarity":
        """These cells are familiar too, and so are those like them."""
        added = self._placed(statistics[: 2 * _MOST_EXAMPLES])
        return replace(self, examples=np.vstack([self.examples, np.tile(added, (_NEAREST, 1))]))

    def _placed(self, statistics: Array) -> Array:
        return np.asarray((statistics - self.mean) @ self.projection)

    def _distances(self, statistics: Array, is_hidden: NDArray[np.bool_] | None = None) -> Array:
        """`is_hidden` is (cells, examples)."""
        squares = np.einsum("ij,ij->i", self.examples, self.examples)
        found = np.empty(len(statistics), np.float32)
        for start in range(0, len(statistics), _CELLS_AT_ONCE):
            rows = slice(start, start + _CELLS_AT_ONCE)
            distances = squared_distances(self._placed(statistics[rows]), self.examples, squares)
            if is_hidden is not None:
                distances[is_hidden[rows]] = distances.max()
            found[rows] = _mean_of_nearest(distances)
        return found


def cells_to_learn_from(cells: int) -> Integers:
    """Some of their positions, shuffled."""
    return np.random.default_rng(0).permutation(cells)[:_MOST_CELLS]


def fit_familiarity(views: Sequence[Array], patients: Integers) -> Familiarity:
    """From the pixel statistics of shuffled cells: as they are, and then in any other stains and focus that trained."""
    features = np.vstack([view[:_MOST_EXAMPLES] for view in views])
    mean = features.mean(0)
    projection = _whitening(features - mean)
    unlimited = Familiarity(mean, projection, (features - mean) @ projection, np.array(0, np.float32))
    is_hidden = None
    if len(np.unique(patients)) > 1:  # each cell stands in for that of a new patient
        is_hidden = patients[:, None] == np.tile(patients[:_MOST_EXAMPLES], len(views))
    reach = np.quantile(unlimited._distances(views[0], is_hidden), _FAMILIAR_SHARE)
    return replace(unlimited, reach=np.array(reach, np.float32))


def _whitening(centred: Array) -> Array:
    """Features that rise and fall together then count once."""
    spread = centred.std(0)
    spread = spread + 0.01 * spread.mean() + 1e-6
    standard = centred / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    scales = 1 / np.sqrt(variances + _WHITENING_FLOOR * variances.mean() + 1e-6)
    return np.ascontiguousarray(axes * scales / spread[:, None], np.float32)


def _mean_of_nearest(distances: Array) -> Array:
    """It spoils `distances`. For so few, taking the least again and again is quicker than partitioning."""
    cells = np.arange(len(distances))
    nearest = []
    for _ in range(min(_NEAREST, distances.shape[1])):
        places = distances.argmin(1)
        nearest.append(distances[cells, places])
        distances[cells, places] = np.inf
    return np.asarray(np.mean(nearest, axis=0))
