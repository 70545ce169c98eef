"""The `quick` preset: exits on a frozen backbone, combined on out-of-fold predictions."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from training.crop_set import CropSet
from training.events import Progress, Work, finish
from training.fitting.linear_exits import LinearExits, fit_combination, fit_exits
from training.fitting.logits import FittedLogits
from training.networks.exits import KernelExits
from training.networks.feature_cache import FeatureCache, View, frozen_features, logits_from_features, scoring_views
from training.networks.multi_exit import MultiExitNetwork, WeightedCombination
from training.recipe import Recipe
from training.stats.calibration import Integers
from training.stats.splits import patient_folds, predictable_out_of_fold

FOLDS = 5
_LANDMARKS = 1536
# Each cell also trains as other labs would show it. A small project can afford more such views, up to this many in all.
_VARIED_ROWS = 3200
_FEWEST_VARIED_VIEWS = 2
_MOST_VARIED_VIEWS = 4


def fit_quick(network: MultiExitNetwork, data: CropSet, cache: FeatureCache | None) -> Work[FittedLogits]:
    """The training and the validation patients both train, and the held-out logits are out of fold."""
    recipe = network.recipe
    device = network.device
    exits = network.exits
    assert isinstance(exits, KernelExits) and isinstance(network.combination, WeightedCombination)
    cells = data.on("train", "validation")
    views = _training_views(recipe, len(cells))
    training_features, scoring_features = yield from _features(network, data, cells, views, cache)

    yield Progress("Preparing the exits")
    inputs, bases = _decorrelated_inputs(exits, training_features)
    fold_numbers = patient_folds(data.patients[cells], data.labels[cells], FOLDS, recipe.seed)
    folds = torch.from_numpy(fold_numbers).to(device)
    labels = torch.from_numpy(data.labels[cells]).to(device)
    classes = len(data.classes.names)
    gamma = recipe.focal_gamma
    fit = partial(fit_exits, gamma=gamma, epochs=recipe.epochs, scoring_views=recipe.test_views)
    class_fit = yield from fit(inputs, labels, folds, classes)
    fits = [class_fit]
    out_of_fold = class_fit.out_of_fold
    if data.classes.grades:
        grade_count = len(data.classes.grades)
        grades = torch.from_numpy(data.grades[cells]).to(device)
        graded = grades >= 0
        graded_inputs = [matrix[graded.repeat(len(views))] for matrix in inputs]
        grade_fit = finish(fit(graded_inputs, grades[graded], folds[graded], grade_count))
        fits.append(grade_fit)
        grade_logits = out_of_fold.new_zeros(len(cells), len(inputs), grade_count)
        grade_logits[graded] = grade_fit.out_of_fold
        out_of_fold = torch.cat([out_of_fold, grade_logits], dim=2)
    _set_exit_weights(exits, fits, bases)

    usable = predictable_out_of_fold(fold_numbers, data.labels[cells]) & ~np.isin(cells, data.suggested)
    kept = torch.from_numpy(usable).to(device)
    held_out = _combine(network.combination, out_of_fold[kept], labels[kept], folds[kept], classes, gamma)
    return FittedLogits(cells[usable], held_out.cpu(), logits_from_features(network, scoring_features))


def _training_views(recipe: Recipe, cells: int) -> list[View]:
    views = scoring_views(recipe)
    if recipe.varied:
        count = min(max(_VARIED_ROWS // cells, _FEWEST_VARIED_VIEWS), _MOST_VARIED_VIEWS)
        views += [View(number, is_varied=True) for number in range(count)]
    return views


def _features(
    network: MultiExitNetwork, data: CropSet, cells: Integers, views: list[View], cache: FeatureCache | None
) -> Work[tuple[Tensor, Tensor]]:
    """Both are (views, cells, features): those of `cells`, on the network's device; and all, as they are scored."""
    test = data.on("test")
    crops = torch.from_numpy(data.crops)
    scored_in = scoring_views(network.recipe)
    seen: dict[bytes, Tensor] = {}
    training = yield from frozen_features(network, crops[cells], views, cache, "Looking at the cells", seen)
    scoring = torch.empty(len(scored_in), len(crops), training.shape[2])
    scoring[:, cells] = training[: len(scored_in)]
    scoring[:, test] = yield from frozen_features(network, crops[test], scored_in, cache, "Looking at the test", seen)
    if cache:
        cache.replace(seen)
    return training.to(network.device), scoring


def _decorrelated_inputs(exits: KernelExits, by_view: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Gives the exits their landmarks. Returns each exit's inputs in a basis that suits fitting, and those bases."""
    features = by_view.flatten(0, 1)
    # A cell's mean over its views holds little of any one stain or angle, and so serves more cells as a landmark.
    landmarks = by_view[:, torch.randperm(by_view.shape[1])[:_LANDMARKS]].mean(0)
    exits.adapt_to(features, landmarks)
    inputs = exits.exit_inputs(features)
    bases = [kernel_basis(kernel) for kernel in exits.exit_inputs(landmarks)[:-1]]
    # The backbone's own exit is linear in the features, and has no kernel.
    _, principal_axes = _eigen(inputs[-1].T @ inputs[-1])
    bases.append(principal_axes)
    return [matrix @ basis for matrix, basis in zip(inputs, bases, strict=True)], bases


def _set_exit_weights(exits: KernelExits, fits: list[LinearExits], bases: list[Tensor]) -> None:
    """Joins the classes' fit and the grades', and turns them back from the bases that they were fitted in."""
    weights = []
    biases = []
    for index, basis in enumerate(bases):
        weights.append(basis @ torch.cat([fit.weights[index] for fit in fits], dim=1))
        biases.append(torch.cat([fit.biases[index] for fit in fits]))
    exits.set_weights(weights, biases)


def kernel_basis(landmark_kernel: Tensor) -> Tensor:
    """Nyström's map, after which a ridge penalty on the weights is the kernel's own norm."""
    values, vectors = _eigen(landmark_kernel)
    stable = values > 1e-3
    return vectors[:, stable] * values[stable].rsqrt()


def _eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """On the CPU: CUDA's solver can fail on a matrix of low rank, which few or repeated cells give."""
    values, vectors = torch.linalg.eigh(symmetric.cpu())
    return values.to(symmetric.device), vectors.to(symmetric.device)


def _combine(
    combination: WeightedCombination,
    exit_logits: Tensor,
    labels: Tensor,
    folds: Tensor,
    classes: int,
    gamma: float,
) -> Tensor:
    """Fit `combination`, and add a combined logit to each cell's from a fit that did not see the cell."""

    def fit(cells: Tensor) -> None:
        weights, offset = fit_combination(exit_logits[cells, :, :classes], labels[cells], gamma)
        combination.weights.data = weights
        combination.offset[:classes] = offset

    combined = torch.zeros_like(exit_logits[:, 0])
    for fold in folds.unique():
        fit(folds != fold)
        combined[folds == fold] = combination(exit_logits[folds == fold]).detach()
    fit(torch.ones_like(folds, dtype=torch.bool))
    return torch.cat([exit_logits, combined[:, None]], dim=1)
