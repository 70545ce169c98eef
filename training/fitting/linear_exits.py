"""Fits linear exits, and their combination, to fixed inputs by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from training.events import Epoch, Progress, Work
from training.fitting.losses import focal_loss

# Ridge penalties, against the summed loss of all cells. Each exit takes the one that is best out of fold.
_PENALTIES = (0.008, 0.04, 0.2, 1.5)
# The penalty on the variance of a cell's logits over its views. It makes an answer depend less on stain and focus.
_CONSISTENCY = 0.15
_STEPS_PER_EPOCH = 2
_COMBINATION_STEPS = 50
# How many cells' worth of belief says that the exits count equally.
_COMBINATION_PRIOR = 1.0


@dataclass(frozen=True)
class LinearExits:
    """Each exit's (inputs, classes) weights and bias, fitted on all cells, and the out-of-fold logits."""

    weights: list[Tensor]
    biases: list[Tensor]
    out_of_fold: Tensor


class _Exit:
    """One exit, as a stack of models: for each penalty, one per fold and one more on all the folds.

    Each input is scaled by the objective's curvature along it, so that L-BFGS needs tens of steps
    instead of thousands.
    """

    def __init__(self, inputs: Tensor, fits: int, classes: int, cells: int) -> None:
        self.mean = inputs.mean(0)
        self.inputs = inputs - self.mean
        self.penalties = torch.tensor(_PENALTIES, device=inputs.device) / cells
        between_views = self.inputs.view(-1, cells, inputs.shape[1]).var(0, correction=0).mean(0)
        curvature = (0.15 * self.inputs.var(0) + 2 * _CONSISTENCY * between_views)[:, None] + self.penalties
        self.step_scale = curvature.rsqrt()[:, :, None, None]
        shape = (len(_PENALTIES), fits, classes)
        self.scaled_weights = inputs.new_zeros((inputs.shape[1], *shape), requires_grad=True)
        self.scaled_bias = inputs.new_zeros(shape, requires_grad=True)

    @property
    def weights(self) -> Tensor:
        return self.scaled_weights * self.step_scale

    @property
    def bias(self) -> Tensor:
        return self.scaled_bias * 2.5

    def logits(self) -> Tensor:
        """(rows, penalties, fits, classes)"""
        logits: Tensor = torch.tensordot(self.inputs, self.weights, dims=1) + self.bias
        return logits

    def ridge(self) -> Tensor:
        return (self.weights.square().sum((0, 2, 3)) * self.penalties).sum() / 2

    def final_layer(self, penalty: int) -> tuple[Tensor, Tensor]:
        """The weights and the bias that were fitted on all the folds, for inputs that are not centred."""
        weights = self.weights[:, penalty, -1]
        return weights, self.bias[penalty, -1] - self.mean @ weights


def fit_exits(
    inputs: Sequence[Tensor],
    labels: Tensor,
    folds: Tensor,
    classes: int,
    gamma: float,
    epochs: int,
    scoring_views: int = 1,
) -> Work[LinearExits]:
    """Fit one linear exit on each matrix, whose columns should be uncorrelated.

    A matrix holds the cells in one view after another. A cell's answer is the mean over the first `scoring_views`, and
    the other views only ever train. The curves are those of the exits' mean.
    """
    cells = torch.arange(len(labels), device=folds.device)
    fold_count = int(folds.max()) + 1
    fits = fold_count + 1  # the last leaves no fold out
    views = len(inputs[0]) // len(labels)
    exits = [_Exit(matrix, fits, classes, len(labels)) for matrix in inputs]
    trains_on = (folds.repeat(views)[:, None] != torch.arange(fits, device=folds.device)).float()
    row_weights = (trains_on / trains_on.sum(0).clamp_min(1))[:, None]
    row_labels = labels.repeat(views)

    def objective(exit_: _Exit) -> Tensor:
        logits = exit_.logits()
        by_view = logits.unflatten(0, (views, -1))
        inconsistency = (by_view - by_view.mean(0)).square().sum(-1).flatten(0, 1)
        losses = focal_loss(logits, row_labels, gamma) + _CONSISTENCY * inconsistency
        return torch.sum(losses * row_weights) + exit_.ridge()

    steppers = [
        _lbfgs([each.scaled_weights, each.scaled_bias], partial(objective, each), _STEPS_PER_EPOCH) for each in exits
    ]
    for epoch in range(1, epochs + 1):
        for step in steppers:
            step()
        with torch.no_grad():
            best_penalties = []
            fitted = []
            held_out = []
            for exit_ in exits:
                logits = exit_.logits().unflatten(0, (views, -1))[:scoring_views].mean(0)
                held_out_by_penalty = logits[cells, :, folds]
                penalty = int(focal_loss(held_out_by_penalty, labels, gamma).mean(0).argmin())
                best_penalties.append(penalty)
                held_out.append(held_out_by_penalty[:, penalty])
                fitted.append(logits[cells, penalty, -1])
            train_loss, train_accuracy = _loss_and_accuracy(fitted, labels, gamma)
            validation_loss, validation_accuracy = _loss_and_accuracy(held_out, labels, gamma)
        yield Progress("Training", epoch, epochs, phase="training")
        yield Epoch(epoch, epochs, train_loss, train_accuracy, validation_loss, validation_accuracy)

    with torch.no_grad():
        layers = [exit_.final_layer(penalty) for exit_, penalty in zip(exits, best_penalties, strict=True)]
    return LinearExits(
        weights=[weights for weights, _ in layers],
        biases=[bias for _, bias in layers],
        out_of_fold=torch.stack(held_out, dim=1),
    )


def fit_combination(exit_logits: Tensor, labels: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """The weight of each exit, and an offset per class, from (cells, exits, classes) held-out logits.

    Weights stay positive: with few patients, a negative one would be noise that inverts an exit.
    """
    cells, exits, classes = exit_logits.shape
    log_weights = exit_logits.new_zeros(exits, requires_grad=True)
    offset = exit_logits.new_zeros(classes, requires_grad=True)

    def objective() -> Tensor:
        combined = torch.einsum("nec,e->nc", exit_logits, log_weights.exp() / exits) + offset
        prior = _COMBINATION_PRIOR * (log_weights.square().sum() + offset.square().sum()) / 2
        return (focal_loss(combined, labels, gamma).sum() + prior) / max(cells, 1)

    _lbfgs([log_weights, offset], objective, _COMBINATION_STEPS)()
    return log_weights.detach().exp() / exits, offset.detach()


def _loss_and_accuracy(logits_by_exit: list[Tensor], labels: Tensor, gamma: float) -> tuple[float, float]:
    """Of the exits' mean."""
    logits = torch.stack(logits_by_exit).mean(0)
    loss = float(focal_loss(logits, labels, gamma).mean())
    accuracy = float((logits.argmax(1) == labels).float().mean())
    return loss, accuracy


def _lbfgs(parameters: list[Tensor], objective: Callable[[], Tensor], steps: int) -> Callable[[], object]:
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=steps, max_eval=4 * steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    return lambda: optimizer.step(closure)
