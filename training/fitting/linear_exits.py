"""Fits linear exits, and their combination, to fixed inputs by cross-validation.

Logits and targets have the classes first here, so that a sum over them adds whole arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from training.events import Epoch, Progress, Work
from training.runtime.graph import Array
from training.runtime.processor import Processor
from training.stats.calibration import Integers

# Ridge penalties, against the summed loss of all cells. Each exit takes the one that is best out of fold.
_PENALTIES = (0.01, 0.08, 1.0)
_MANY_CELLS = 2000  # with which the heaviest never wins, and is not tried
# The penalty on the variance of a cell's logits over its views. It makes an answer depend less on stain and focus.
_CONSISTENCY = 0.6
_USUAL_CURVATURE = 0.16  # of one cell's loss
_ROUNDING = 1e-7  # of a sum of products in float32, as a share of its trace
_STEPS_PER_EPOCH = 2
_HALVINGS = 12
_COMBINATION_STEPS = 30
# How many cells' worth of belief says that the exits count equally.
_COMBINATION_PRIOR = 1.0


class ExitInputs(NamedTuple):
    """Both are (cells, inputs). A cell trains as the mean of its views, and is judged as it will be scored."""

    training: Array
    scoring: Array


@dataclass(frozen=True)
class Curvature:
    """Of one exit's objective, for each penalty that is tried. It takes most of a fit, and suits a later one too."""

    penalties: tuple[float, ...]
    quadratic: Array  # (penalties, inputs, inputs): the penalty on weights w is w @ quadratic @ w / 2
    inverse: Array  # of the whole objective's, roughly. With it, a dozen steps do the work of thousands.

    @classmethod
    def of(cls, training: Array, variation: Array, norm: Array) -> "Curvature":
        """`variation` is the inputs' covariance among a cell's views, summed over the cells. Ridge goes by `norm`."""
        centred = training - training.mean(0)
        of_loss = _USUAL_CURVATURE * (centred.T @ centred)
        identity = np.eye(len(norm))
        consistency = _CONSISTENCY * (variation + _ROUNDING * np.trace(variation) * identity)
        penalties = _PENALTIES[:-1] if len(training) >= _MANY_CELLS else _PENALTIES
        quadratic = np.array([consistency + penalty * norm for penalty in penalties])
        inverse = np.linalg.inv(quadratic + of_loss + _ROUNDING * np.trace(of_loss) * identity)
        return cls(penalties, quadratic.astype(np.float32), inverse.astype(np.float32))

    def only(self, index: int) -> "Curvature":
        return replace(
            self, penalties=(self.penalties[index],), quadratic=self.quadratic[[index]], inverse=self.inverse[[index]]
        )


@dataclass(frozen=True)
class LinearExits:
    """Each exit's (classes, inputs) weights and bias, fitted on all cells, and the out-of-fold logits."""

    weights: list[Array]
    biases: list[Array]
    out_of_fold: Array  # (cells, exits, classes)
    curvatures: list[Curvature]  # at the penalty that each exit chose


class _Loss(NamedTuple):
    by_cell: Array
    gradient: Array  # by the logits
    probabilities: Array


def focal_loss(logits: Array, targets: Array, gamma: float) -> _Loss:
    """-(1 - p)^gamma log p of each class, weighted by the targets. Gamma 0 is cross-entropy."""
    shifted = logits - logits.max(0)
    exponentials = np.exp(shifted)
    total = exponentials.sum(0)
    probabilities = exponentials / total
    log_p = shifted - np.log(total)
    if gamma == 0:
        return _Loss(-(targets * log_p).sum(0), probabilities - targets, probabilities)
    # The floor keeps the gradient finite at p = 1, where x^gamma is vertical for gamma below 1.
    doubt = np.maximum(-np.expm1(log_p), 1e-12)
    weighted = targets * doubt**gamma
    by_log_p = weighted * (gamma * probabilities * log_p / doubt - 1)
    return _Loss(-(weighted * log_p).sum(0), by_log_p - probabilities * by_log_p.sum(0), probabilities)


class _Exit:
    """One exit, as a stack of models: for each penalty, one per fold and one more on all the folds.

    Each goes down its own objective by preconditioned conjugate gradients. Arrays are (classes, penalties, fits, ...),
    and the last input is a constant, whose weight is the bias.
    """

    def __init__(self, inputs: ExitInputs, curvature: Curvature, targets: Array, folds: Integers, gamma: float) -> None:
        self.curvature = curvature
        self._mean = inputs.training.mean(0)
        self._inputs = np.ones((len(folds), len(self._mean) + 1), np.float32)
        np.subtract(inputs.training, self._mean, out=self._inputs[:, :-1])
        self._scoring = inputs.scoring
        self._targets = targets[:, None, None]
        self._folds = folds
        self._gamma = gamma
        fits = np.arange(folds.max() + 2)  # the last leaves no fold out
        trains_on = folds != fits[:, None]
        self._shares = (trains_on * len(folds) / np.maximum(trains_on.sum(1, keepdims=True), 1)).astype(np.float32)
        stack = (len(targets), len(curvature.penalties), len(fits))
        self._weights = np.zeros((*stack, self._inputs.shape[1]), np.float32)
        self._pull = np.zeros_like(self._weights)  # the gradient of the penalty
        self._logits = np.zeros((*stack, len(folds)), np.float32)
        self._loss = focal_loss(self._logits, self._targets, gamma)
        self._last: tuple[Array, Array, Array] | None = None

    def step(self) -> None:
        gradient = _times(self._loss.gradient * self._shares, self._inputs) + self._pull
        scaled = _by_penalty(gradient, self.curvature.inverse)
        scaled[..., -1] = gradient[..., -1] / (_USUAL_CURVATURE * len(self._folds))
        direction = -scaled
        if self._last:  # Polak and Ribière's rule
            last_gradient, last_scaled, last_direction = self._last
            kept = _dot(gradient - last_gradient, scaled) / np.maximum(_dot(last_gradient, last_scaled), 1e-20)
            direction += np.maximum(kept, 0)[..., None] * last_direction
        self._last = gradient, scaled, direction
        self._go(direction, _dot(gradient, direction))

    def _go(self, direction: Array, slope: Array) -> None:
        """Newton's step along the direction, halved for each model whose objective it would raise."""
        change = _times(direction, self._inputs.T)
        pull = _by_penalty(direction, self.curvature.quadratic)
        probabilities = self._loss.probabilities
        deviations = change - (probabilities * change).sum(0)
        of_penalty = _dot(direction, pull)
        of_loss = ((probabilities * np.square(deviations)).sum(0) * self._shares).sum(-1)
        lengths = -slope / (of_loss + of_penalty + 1e-12)
        before = (self._loss.by_cell * self._shares).sum(-1)
        for _ in range(_HALVINGS):
            logits = self._logits + lengths[..., None] * change
            loss = focal_loss(logits, self._targets, self._gamma)
            penalty_rise = lengths * (_dot(direction, self._pull) + lengths * of_penalty / 2)
            is_worse = (loss.by_cell * self._shares).sum(-1) + penalty_rise > before * 1.0001
            if not is_worse.any():
                self._weights += lengths[..., None] * direction
                self._pull += lengths[..., None] * pull
                self._logits = logits
                self._loss = loss
                return
            lengths = np.where(is_worse, lengths / 4, lengths)

    def best(self) -> tuple[int, Array, Array]:
        """The penalty that is best out of fold, and its (classes, cells) logits: out of fold, and from all folds."""
        weights, bias = self.layers()
        logits = _times(weights, self._scoring.T) + bias[..., None]
        held_out = logits[:, :, self._folds, np.arange(len(self._folds))]
        penalty = int(focal_loss(held_out, self._targets[:, 0], self._gamma).by_cell.mean(-1).argmin())
        return penalty, held_out[:, penalty], logits[:, penalty, -1]

    def layers(self) -> tuple[Array, Array]:
        """Each model's weights and bias, for inputs that are not centred."""
        weights = self._weights[..., :-1]
        return weights, self._weights[..., -1] - weights @ self._mean


def fit_exits(
    inputs: Sequence[ExitInputs],
    curvatures: Sequence[Curvature],
    targets: Array,
    folds: Integers,
    gamma: float,
    epochs: int,
    processor: Processor,
) -> Work[LinearExits]:
    """`targets` are each cell's probabilities, as (cells, classes). The curves are those of the exits' mean."""
    by_class = np.ascontiguousarray(targets.T, np.float32)
    exits = [_Exit(*each, by_class, folds, gamma) for each in zip(inputs, curvatures, strict=True)]
    for epoch in range(1, epochs + 1):
        penalties, held_out, fitted = zip(*processor.map(_run_epoch, exits), strict=True)
        score = partial(_loss_and_accuracy, targets=by_class, gamma=gamma)
        yield Progress("Training", epoch, epochs, phase="training")
        yield Epoch(epoch, epochs, *score(fitted), *score(held_out))
    chosen = list(zip(exits, penalties, strict=True))
    return LinearExits(
        weights=[exit_.layers()[0][:, penalty, -1] for exit_, penalty in chosen],
        biases=[exit_.layers()[1][:, penalty, -1] for exit_, penalty in chosen],
        out_of_fold=np.stack(held_out).transpose(2, 0, 1),
        curvatures=[exit_.curvature.only(penalty) for exit_, penalty in chosen],
    )


def fit_combination(exit_logits: Array, targets: Array, gamma: float) -> tuple[Array, Array]:
    """The weight of each exit, and an offset per class, from (cells, exits, classes) held-out logits.

    Weights stay positive: with few patients, a negative one would be noise that inverts an exit.
    """
    cells, exits, classes = exit_logits.shape
    by_exit = np.ascontiguousarray(exit_logits.transpose(1, 2, 0), np.float64) / exits
    of_offsets = np.broadcast_to(np.eye(classes)[..., None], (classes, classes, cells))

    def evaluated(parameters: Array) -> tuple[float, _Loss, Array]:
        """The parameters are the logarithms of the weights, and then the offsets."""
        weighted = np.exp(parameters[:exits, None, None]) * by_exit
        loss = focal_loss(weighted.sum(0) + parameters[exits:, None], targets.T, gamma)
        objective = loss.by_cell.sum() + _COMBINATION_PRIOR * np.square(parameters).sum() / 2
        return float(objective), loss, np.concatenate([weighted, of_offsets])

    parameters = np.zeros(exits + classes)
    objective, loss, derivatives = evaluated(parameters)
    for _ in range(_COMBINATION_STEPS):  # of Gauss and Newton
        gradient = (derivatives * loss.gradient).sum((1, 2)) + _COMBINATION_PRIOR * parameters
        deviations = derivatives - (derivatives * loss.probabilities).sum(1, keepdims=True)
        scaled = (deviations * np.sqrt(loss.probabilities)).reshape(len(parameters), -1)
        step = np.linalg.solve(scaled @ scaled.T + _COMBINATION_PRIOR * np.eye(len(parameters)), gradient)
        step /= max(np.abs(step).max(), 1)
        while np.abs(step).max() > 1e-3 and evaluated(parameters - step)[0] > objective:
            step /= 2
        if np.abs(step).max() <= 1e-3:
            break
        parameters = parameters - step
        objective, loss, derivatives = evaluated(parameters)
    return (np.exp(parameters[:exits]) / exits).astype(np.float32), parameters[exits:].astype(np.float32)


def _run_epoch(exit_: _Exit) -> tuple[int, Array, Array]:
    for _ in range(_STEPS_PER_EPOCH):
        exit_.step()
    return exit_.best()


def _loss_and_accuracy(logits_by_exit: Sequence[Array], targets: Array, gamma: float) -> tuple[float, float]:
    """Of the exits' mean."""
    logits = np.mean(logits_by_exit, axis=0)
    loss = float(focal_loss(logits, targets, gamma).by_cell.mean())
    return loss, float((logits.argmax(0) == targets.argmax(0)).mean())


def _times(stack: Array, matrix: Array) -> Array:
    """As one product, which is much quicker than one for each model."""
    return np.asarray(stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


def _by_penalty(stack: Array, matrices: Array) -> Array:
    """Each penalty's weights times its own matrix. The bias comes out as 0."""
    product = np.zeros_like(stack)
    for penalty, matrix in enumerate(matrices):
        product[:, penalty, :, :-1] = _times(stack[:, penalty, :, :-1], matrix)
    return product


def _dot(one: Array, other: Array) -> Array:
    """For each model: (penalties, fits)."""
    return np.asarray((one * other).sum((0, 3)))
