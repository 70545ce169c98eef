"""Multiple-instance learning by self-training.

Every cell of a negative case is benign. In a positive case a few cells, its witnesses, are taken for abnormal, and the
rest are left out: at first its most promising cells, and then those that the last fit scores highest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from training.runtime.graph import Array
from training.stats.calibration import Floats, Integers

_ROUNDS = 2
_WITNESS_SHARE = 0.15  # of a positive case's cells
_MOST_WITNESSES = 0.25  # of its sample, which for a slide is mostly promising cells
_PROMISE_KEPT = 0.5  # against the last fit's scores
_USUAL_CASE = 40  # cells, each of which then weighs 1. A larger case counts by the root of its size.
_LABEL_WEIGHT = 6.0


@dataclass(frozen=True)
class Cells:
    """Each has a row in the exits' inputs. A labelled cell is in no case, and `is_positive` is then its label."""

    cases: Integers  # -1 for a labelled cell
    is_positive: NDArray[np.bool_]
    stands_for: Floats
    promise: Floats

    @property
    def are_labelled(self) -> NDArray[np.bool_]:
        return np.asarray(self.cases < 0)


def self_train(inputs: Sequence[Array], deepest: int, cells: Cells, trains: NDArray[np.bool_]) -> list[Array]:
    """Each exit's weights, and last its bias, from the cells that `trains` chooses. The deepest picks the witnesses."""
    in_a_case = trains & ~cells.are_labelled
    promise = _standardised(cells.promise, in_a_case)
    weights = _weights(cells, promise, trains)
    for _ in range(_ROUNDS - 1):
        scores = log_odds(inputs[deepest], _fit(inputs[deepest], cells.is_positive, weights))
        weights = _weights(cells, _standardised(scores, in_a_case) + _PROMISE_KEPT * promise, trains)
    return [_fit(each, cells.is_positive, weights) for each in inputs]


def log_odds(inputs: Array, layer: Array) -> Array:
    return np.asarray(inputs @ layer[:-1] + layer[-1])


def witnesses(cells: Cells, scores: Floats) -> NDArray[np.bool_]:
    """The highest-scoring cells of each positive case."""
    rows = np.flatnonzero(cells.is_positive & ~cells.are_labelled)
    rows = rows[np.lexsort((-scores[rows], cells.cases[rows]))]
    _, starts, case, sizes = np.unique(cells.cases[rows], return_index=True, return_inverse=True, return_counts=True)
    wanted = np.minimum(_WITNESS_SHARE * np.bincount(case, cells.stands_for[rows]), _MOST_WITNESSES * sizes)
    is_witness = np.zeros(len(scores), bool)
    is_witness[rows] = np.arange(len(rows)) - starts[case] < np.maximum(wanted.round(), 1)[case]
    return is_witness


def _weights(cells: Cells, scores: Floats, trains: NDArray[np.bool_]) -> Floats:
    """Witnesses and benign cells weigh the same in all, so that no score follows the share of positive cases."""
    _, case, sizes = np.unique(cells.cases, return_inverse=True, return_counts=True)
    by_size = np.sqrt(_USUAL_CASE / sizes[case])
    benign = trains & ~cells.is_positive & ~cells.are_labelled
    abnormal = trains & witnesses(cells, scores)
    half = by_size[benign | abnormal].sum() / 2
    weights = np.where(trains & cells.are_labelled, _LABEL_WEIGHT, 0.0)
    for kind in (benign, abnormal):
        weights[kind] = half * by_size[kind] / by_size[kind].sum()
    return weights


def _fit(inputs: Array, is_positive: NDArray[np.bool_], weights: Floats) -> Array:
    used = weights > 0
    regression = LogisticRegression(C=1 / weights.sum(), max_iter=300)
    mean = inputs[used].mean(0)
    regression.fit(inputs[used] - mean, is_positive[used], weights[used])
    slopes = regression.coef_[0]
    return np.append(slopes, regression.intercept_ - mean @ slopes).astype(np.float32)


def _standardised(values: NDArray[np.floating], by: NDArray[np.bool_]) -> Floats:
    if not by.any():  # every cell is labelled
        return np.zeros(len(values))
    return np.asarray((values - values[by].mean()) / (values[by].std() + 1e-9), np.float64)
