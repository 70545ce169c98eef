"""Fits kernel exits to a frozen backbone's features, and combines them on their out-of-fold answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.events import Progress, Work, finish
from training.fitting.frozen import FrozenBackbone
from training.fitting.linear_exits import Curvature, ExitInputs, LinearExits, fit_combination, fit_exits
from training.io.checksum import digest
from training.runtime.exits import Landmarks, Weights
from training.runtime.graph import Array
from training.runtime.processor import Processor
from training.stats.calibration import Integers

_LANDMARKS = 1024
_KERNEL_FLOOR = 1e-3  # added to the landmarks' likeness to themselves, since two of them may be the same
_CELLS_AT_ONCE = 256
_CROSS_FIT_BELOW = 1000  # cells
# A fit starts from the last if that had so many cells, and their number has changed by no more than this share.
_WORTH_A_WARM_START = 500
_WARM_START_WITHIN = 0.2


class Targets(NamedTuple):
    """What one group of outputs is to say of some of the cells: the classes, or the grades of the positive class."""

    rows: Integers
    probabilities: Array


@dataclass(frozen=True)
class Preparation:
    """The slow part of a fit. It holds no label, but for the choice of each exit's penalty."""

    landmarks: Landmarks
    landmark_keys: frozenset[bytes]
    cells: int
    outputs: tuple[int, ...]
    curvatures: list[list[Curvature]]  # for each of the targets, and each exit

    def suits(self, keys: Sequence[bytes], targets: Sequence[Targets]) -> bool:
        """A cell that no longer trains must not stay in the model as a landmark."""
        return (
            self.cells >= _WORTH_A_WARM_START
            and abs(len(keys) / self.cells - 1) <= _WARM_START_WITHIN
            and self.outputs == _outputs_of(targets)
            and self.landmark_keys <= set(keys)
        )


class KernelFit(NamedTuple):
    weights: Weights  # of the whole network
    held_out: Array  # (judged cells, exits + 1, outputs), from weights that had not trained on them
    preparation: Preparation


def fit_kernel_exits(
    frozen: FrozenBackbone,
    by_view: Array,
    targets: Sequence[Targets],
    folds: Integers,
    judged: NDArray[np.bool_],
    last: Preparation | None = None,
) -> Work[KernelFit]:
    """`by_view` is (views, cells, features), with the views that score first. The first targets cover all cells."""
    recipe = frozen.recipe
    processor = Processor(threads=frozen.processor.threads)
    yield Progress("Preparing the exits")
    keys = [digest(each[:64]) for each in by_view[0]]
    if last and last.suits(keys, targets):
        landmarks = last.landmarks
        landmark_keys = last.landmark_keys
        cells = last.cells
        inputs, _ = _exit_inputs(landmarks, by_view, recipe.test_views, processor, with_variation=False)
        curvatures = last.curvatures
    else:
        rows = np.random.default_rng(recipe.seed).permutation(len(keys))[:_LANDMARKS]
        landmarks = _landmarks(frozen, by_view, rows)
        landmark_keys = frozenset(keys[row] for row in rows)
        cells = len(keys)
        inputs, variations = _exit_inputs(landmarks, by_view, recipe.test_views, processor, with_variation=True)
        norms = _norms(landmarks)
        curvatures = [_curvatures(inputs, variations, norms, each.rows, processor) for each in targets]

    fits: list[LinearExits] = []
    for wanted, curvature in zip(targets, curvatures, strict=True):
        own = inputs
        if fits:
            own = [ExitInputs(each.training[wanted.rows], each.scoring[wanted.rows]) for each in inputs]
        work = fit_exits(
            own, curvature, wanted.probabilities, folds[wanted.rows], recipe.focal_gamma, recipe.epochs, processor
        )
        if fits:
            fit = finish(work)  # without progress: the curves are those of the classes
        else:
            fit = yield from work
        fits.append(fit)

    out_of_fold = np.concatenate(
        [_of_all_cells(fit, each.rows, len(keys)) for fit, each in zip(fits, targets, strict=True)], 2
    )
    combination, held_out = _combine(
        out_of_fold[judged], targets[0].probabilities[judged], folds[judged], recipe.focal_gamma
    )
    weights = {**frozen.weights, **_exit_weights(landmarks, fits), **combination}
    prepared = Preparation(landmarks, landmark_keys, cells, _outputs_of(targets), [fit.curvatures for fit in fits])
    return KernelFit(weights, held_out, prepared)


def _outputs_of(targets: Sequence[Targets]) -> tuple[int, ...]:
    return tuple(each.probabilities.shape[1] for each in targets)


def _landmarks(frozen: FrozenBackbone, by_view: Array, rows: Integers) -> Landmarks:
    """A cell's mean over its views holds little of any one stain or angle, and so serves more cells as a landmark."""
    chosen = by_view[:, rows]
    features = frozen.features
    return Landmarks.chosen(np.vstack(list(chosen)), chosen.mean(0), features.widths, len(features.groups))


def _exit_inputs(
    landmarks: Landmarks, by_view: Array, scoring_views: int, processor: Processor, *, with_variation: bool
) -> tuple[list[ExitInputs], list[Array]]:
    """For each exit; and if asked, its inputs' covariance among a cell's views, summed over the cells."""
    views, cells, width = by_view.shape
    widths = [each.shape[1] for each in landmarks.all_exit_inputs(by_view[0, :1])]
    inputs = [ExitInputs(*np.empty((2, cells, each), np.float32)) for each in widths]
    variations = [np.zeros((each, each)) for each in widths] if with_variation else []

    def fill(start: int) -> list[Array]:
        rows = slice(start, start + _CELLS_AT_ONCE)
        covariances = []
        for own, stacked in zip(inputs, landmarks.all_exit_inputs(by_view[:, rows].reshape(-1, width)), strict=True):
            of_views = stacked.reshape(views, -1, stacked.shape[1])
            mean = of_views.mean(0)
            own.scoring[rows] = of_views[:scoring_views].mean(0)
            own.training[rows] = mean
            if with_variation:
                of_views -= mean
                covariances.append(stacked.T @ stacked / views)
        return covariances

    for covariances in processor.map(fill, range(0, cells, _CELLS_AT_ONCE)):
        for total, part in zip(variations, covariances, strict=True):
            total += part
    return inputs, variations


def _norms(landmarks: Landmarks) -> list[Array]:
    """A kernel exit is penalised by the kernel's own norm, and the backbone's own exit by its weights' length."""
    *kernels, own = landmarks.all_exit_inputs(landmarks.cells * landmarks.spread + landmarks.mean)
    return [*((each + each.T) / 2 + _KERNEL_FLOOR * np.eye(len(each)) for each in kernels), np.eye(own.shape[1])]


def _curvatures(
    inputs: Sequence[ExitInputs],
    variations: Sequence[Array],
    norms: Sequence[Array],
    rows: Integers,
    processor: Processor,
) -> list[Curvature]:
    def of_exit(number: int) -> Curvature:
        training = inputs[number].training
        return Curvature.of(training[rows], variations[number] * len(rows) / len(training), norms[number])

    return list(processor.map(of_exit, range(len(inputs))))


def _of_all_cells(fit: LinearExits, rows: Integers, cells: int) -> Array:
    logits = np.zeros((cells, *fit.out_of_fold.shape[1:]), np.float32)
    logits[rows] = fit.out_of_fold
    return logits


def _exit_weights(landmarks: Landmarks, fits: Sequence[LinearExits]) -> Weights:
    """The classes' fit and the grades' become one layer for each exit."""
    weights = {"exits.mean": landmarks.mean, "exits.spread": landmarks.spread, "exits.landmarks": landmarks.cells}
    for number in range(len(fits[0].weights)):
        weights[f"exits.linears.{number}.weight"] = np.vstack([fit.weights[number] for fit in fits])
        weights[f"exits.linears.{number}.bias"] = np.concatenate([fit.biases[number] for fit in fits])
    return weights


def _combine(exit_logits: Array, targets: Array, folds: Integers, gamma: float) -> tuple[Weights, Array]:
    """The combination's weights, and each cell's logits with a combined one.

    Among few cells, that comes from a fit that did not see the cell. Among many, a handful of weights cannot flatter
    it, and leaving folds out would do harm: an odd patient would count twice, in these weights and in the temperature.
    """
    classes = targets.shape[1]

    def fit(cells: NDArray[np.bool_]) -> tuple[Array, Array]:
        weights, offset = fit_combination(exit_logits[cells, :, :classes], targets[cells], gamma)
        return weights, np.pad(offset, (0, exit_logits.shape[2] - classes))

    weights, offset = fit(np.ones(len(folds), bool))
    combined = weights @ exit_logits + offset
    if len(folds) < _CROSS_FIT_BELOW:
        for fold in np.unique(folds):
            fold_weights, fold_offset = fit(folds != fold)
            combined[folds == fold] = fold_weights @ exit_logits[folds == fold] + fold_offset
    return {"combination.weights": weights, "combination.offset": offset}, np.hstack([exit_logits, combined[:, None]])
