"""Whether a cell is like any that a model learnt from.

Cells are compared by their colours and textures in rings around the nucleus. The network's own features tell foreign
cells apart less well, and these cost so little that a cascade can look at them before any cell leaves.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.cascade.pixel_features import ring_statistics
from training.events import Work, finish
from training.networks.exits import squared_distances
from training.networks.inference import in_batches
from training.networks.variation import DRAWS, varied
from training.stats.calibration import Integers

_MOST_CELLS = 4000  # that a fit looks at
_MOST_EXAMPLES = 2048
_VARIED_VIEWS = 2  # of each cell, and more where there are few cells
_MOST_VARIED_VIEWS = 12
_NEAREST = 3  # examples, whose mean distance counts
_FAMILIAR_SHARE = 0.988  # of the cells of a new patient from the same lab
_WHITENING_FLOOR = 2.0  # times the mean variance, so that the faintest directions are not blown up
_BATCH = 64
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Familiarity:
    """A cell is unfamiliar if its squared distance from the nearest `examples` is beyond `reach`."""

    PARTS: ClassVar[tuple[str, ...]] = ("mean", "projection", "examples", "reach")
    mean: Tensor
    projection: Tensor
    examples: Tensor
    reach: Tensor

    @property
    def is_sound(self) -> bool:
        if self.examples.dim() != 2 or not len(self.examples):
            return False
        features = ring_statistics(torch.zeros(1, 8, 8, 3, dtype=torch.uint8)).shape[1]
        return (
            all(each.dtype == torch.float32 and each.isfinite().all() for each in vars(self).values())
            and self.mean.shape == self.examples.shape[1:] == (features,)
            and self.projection.shape == (features, features)
            and self.reach.shape == ()
        )

    def are_unfamiliar(self, crops: NDArray[np.uint8]) -> NDArray[np.bool_]:
        def distances(batch: Tensor) -> Tensor:
            return _mean_of_nearest(squared_distances(self._place(batch), self.examples))

        found = finish(in_batches(distances, torch.from_numpy(crops), _CPU, "", _BATCH))
        return np.asarray((found > self.reach).numpy())

    def with_examples(self, crops: NDArray[np.uint8]) -> "Familiarity":
        """These cells are familiar too, and so are those like them."""
        added = finish(in_batches(self._place, torch.from_numpy(crops[:_MOST_EXAMPLES]), _CPU, "", _BATCH))
        return replace(self, examples=torch.cat([self.examples, added.repeat(_NEAREST, 1)]))

    def _place(self, crops: Tensor) -> Tensor:
        return (ring_statistics(crops) - self.mean) @ self.projection


def fit_familiarity(crops: NDArray[np.uint8], patients: Integers, *, is_varied: bool) -> Work[Familiarity]:
    """With `is_varied` the model trained on other stains and focus too, so those count as familiar."""
    random = torch.Generator().manual_seed(0)
    cells = torch.randperm(len(crops), generator=random)[:_MOST_CELLS].numpy()
    chosen = torch.from_numpy(crops[cells])
    step = "Learning what is familiar"
    views = [(yield from in_batches(ring_statistics, chosen, _CPU, step, _BATCH))]

    def of_a_varied_view(batch: Tensor) -> Tensor:
        return ring_statistics(varied(batch, torch.rand(len(batch), DRAWS, generator=random)).round().byte())

    if is_varied:
        some = chosen[: _MOST_EXAMPLES // _VARIED_VIEWS]
        for _ in range(min(_MOST_EXAMPLES // len(some), _MOST_VARIED_VIEWS)):
            views.append((yield from in_batches(of_a_varied_view, some, _CPU, step, _BATCH)))
    cell_patients = torch.from_numpy(patients[cells])
    pool = [views[0][: _MOST_EXAMPLES // 2], *views[1:]]
    features = torch.cat(pool)
    example_patients = torch.cat([cell_patients[: len(each)] for each in pool])

    mean = features.mean(0)
    projection = _whitening(features - mean)
    examples = (features - mean) @ projection
    distances = squared_distances((views[0] - mean) @ projection, examples)
    if len(cell_patients.unique()) > 1:  # each cell stands in for that of a new patient
        distances[cell_patients[:, None] == example_patients] = distances.max()
    reach = _mean_of_nearest(distances).quantile(_FAMILIAR_SHARE)
    return Familiarity(mean, projection, examples, reach)


def _whitening(centred: Tensor) -> Tensor:
    """Features that rise and fall together then count once."""
    spread = centred.std(0)
    spread = spread + 0.01 * spread.mean() + 1e-6
    standard = centred / spread
    variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
    scales = (variances + _WHITENING_FLOOR * variances.mean() + 1e-6).rsqrt()
    return torch.div(axes * scales, spread[:, None]).contiguous()


def _mean_of_nearest(distances: Tensor) -> Tensor:
    return distances.topk(min(_NEAREST, distances.shape[1]), largest=False).values.mean(1)
