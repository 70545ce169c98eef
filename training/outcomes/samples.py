"""A bounded sample of a case's cells, with their features, so that memory does not grow with a slide or an archive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from training.io.array_file import read_arrays
from training.io.atomic import replacing
from training.runtime.graph import Array
from training.stats.calibration import Floats, Integers

MOST_CELLS = 256  # of a case
VARIED_CELLS = 24  # of those, which are also seen as other labs would show them


@dataclass(frozen=True)
class Sample:
    """The first four have a row for each cell."""

    cells: Integers  # whatever numbers the caller knows them by
    stands_for: Floats  # how many of the case's cells each represents
    promise: Floats  # see `promise_of`
    features: Array  # in float16
    varied: Array  # (views, a few cells, features), in float16. The first view is not varied.
    look: Floats  # a few numbers for the case's background and stain

    def thinned(self, most: int) -> "Sample":
        rows, stands_for = thin(self.promise, self.stands_for, most)
        return replace(
            self,
            cells=self.cells[rows],
            stands_for=stands_for,
            promise=self.promise[rows],
            features=self.features[rows],
        )

    def save(self, path: Path) -> None:
        with replacing(path, durable=False) as draft:
            np.savez(draft, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Sample | None":
        """A missing or damaged file holds none."""
        try:
            return cls(**read_arrays(path))
        except (OSError, ValueError, TypeError):
            return None


def thin(promise: Floats, stands_for: Floats, most: int) -> tuple[Integers, Floats]:
    """The rows that are kept, and how many cells each then stands for.

    Half are the most promising, since a few abnormal cells among thousands would escape a random draw.
    """
    if len(promise) <= most:
        return np.arange(len(promise)), stands_for
    best, others = np.split(np.argsort(-promise, kind="stable"), [most // 2])
    drawn = np.random.default_rng(0).choice(others, most - len(best), replace=False)
    scale = stands_for[others].sum() / stands_for[drawn].sum()
    return np.concatenate([best, drawn]), np.concatenate([stands_for[best], stands_for[drawn] * scale])


def joined(samples: Sequence[Sample]) -> Sample:
    """Those of a case's images, as one of no greater size."""
    varied = np.concatenate([each.varied for each in samples], axis=1)
    few = np.random.default_rng(0).permutation(varied.shape[1])[:VARIED_CELLS]
    whole = Sample(
        cells=np.concatenate([each.cells for each in samples]),
        stands_for=np.concatenate([each.stands_for for each in samples]),
        promise=np.concatenate([each.promise for each in samples]),
        features=np.concatenate([each.features for each in samples]),
        varied=varied[:, few],
        look=np.mean([each.look for each in samples], axis=0),
    )
    return whole.thinned(MOST_CELLS)
