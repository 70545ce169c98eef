"""The `standard` and `paper` presets: train every weight, and find held-out logits to calibrate on."""

import copy
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.crop_set import CropSet
from training.device import move_to
from training.events import Work, as_part_of, finish
from training.fitting.logits import FittedLogits, FittedNetwork
from training.fitting.trainer import Trainer
from training.networks.inference import network_logits
from training.networks.multi_exit import MultiExitNetwork
from training.networks.state import weights_of
from training.recipe import Recipe
from training.stats.calibration import Integers
from training.stats.splits import patient_folds, predictable_out_of_fold

# Below this many training and validation cells, a fifth of them is too few to fit a temperature on, and
# training three times over is affordable.
CROSS_FIT_BELOW = 900
_FOLDS = 3
# The run that takes in the validation patients, as shares of the first run's.
_LAST_RUN_EPOCHS = 0.33
_LAST_RUN_RATE = 0.5


def train_whole_network(
    recipe: Recipe, file: Path | None, data: CropSet, device: str, checkpoints: Path | None
) -> Work[FittedNetwork]:
    torch.manual_seed(recipe.seed)
    network = move_to(MultiExitNetwork(recipe, data.classes.outputs, file), device)
    logits = yield from fit_whole_network(network, data, checkpoints)
    return FittedNetwork(weights_of(network), logits)


def fit_whole_network(network: MultiExitNetwork, data: CropSet, checkpoints: Path | None = None) -> Work[FittedLogits]:
    """Only `paper` never learns from the validation patients."""
    crops = torch.from_numpy(data.crops)
    step = "Scoring the labelled cells"
    if network.recipe.preset == "paper":
        validation = data.on("validation")
        yield from Trainer(network, data, data.on("train"), checkpoints).run(validation)
        final = yield from network_logits(network, crops, step)
        return FittedLogits(validation, final[validation].numpy(), final.numpy())
    if len(data.on("train", "validation")) < CROSS_FIT_BELOW:
        cells, held_out = yield from _cross_fit(network, data, checkpoints)
    else:
        cells, held_out = yield from _validate_and_go_on(network, data, checkpoints)
    final = yield from network_logits(network, crops, step)
    return FittedLogits(cells, held_out.numpy(), final.numpy())


def _validate_and_go_on(
    network: MultiExitNetwork, data: CropSet, checkpoints: Path | None
) -> Work[tuple[Integers, Tensor]]:
    """Train without the validation patients, and score them. Then train a little more, with them.

    More patients help a network more than more epochs do, and so short a run hardly changes how sure it is.
    """
    recipe = network.recipe
    train = data.on("train")
    validation = data.on("validation")
    both = data.on("train", "validation")
    last_run = replace(
        recipe, epochs=math.ceil(recipe.epochs * _LAST_RUN_EPOCHS), learning_rate=recipe.learning_rate * _LAST_RUN_RATE
    )
    first_share = len(train) * recipe.epochs
    last_share = len(both) * last_run.epochs
    total = first_share + last_share
    work = Trainer(network, data, train, checkpoints).run(validation)
    yield from as_part_of(work, "Training", 0, first_share, total)
    held_out = finish(network_logits(network, torch.from_numpy(data.crops[validation]), ""))
    work = Trainer(network, data, both, checkpoints, last_run).run(both[:0])
    yield from as_part_of(work, "Training", first_share, last_share, total)
    return validation, held_out


def _cross_fit(network: MultiExitNetwork, data: CropSet, checkpoints: Path | None) -> Work[tuple[Integers, Tensor]]:
    """Train a copy for each fold, to score the cells that it left out. Then train `network` on them all."""
    cells = data.on("train", "validation")
    folds = patient_folds(data.patients[cells], data.labels[cells], _FOLDS, network.recipe.seed)
    usable = predictable_out_of_fold(folds, data.labels[cells]) & ~np.isin(cells, data.suggested)
    left_out_by_fold = [folds == fold for fold in np.unique(folds[usable])]
    # Progress counts the cells that each run trains on.
    total = len(cells) + sum(len(cells[~left_out]) for left_out in left_out_by_fold)
    done = 0

    def train(trained: MultiExitNetwork, train_cells: Integers, curve_cells: Integers) -> Work[None]:
        nonlocal done
        work = Trainer(trained, data, train_cells, checkpoints).run(curve_cells)
        yield from as_part_of(work, "Training", done, len(train_cells), total)
        done += len(train_cells)

    no_cells = cells[:0]
    logits = torch.zeros(len(cells), network.exit_count + 1, data.classes.outputs)
    for number, left_out in enumerate(left_out_by_fold):
        fold_network = copy.deepcopy(network)
        curve_cells = cells[left_out] if number == 0 else no_cells  # the first fold gives the learning curves
        yield from train(fold_network, cells[~left_out], curve_cells)
        left_out_crops = torch.from_numpy(data.crops[cells[left_out]])
        logits[left_out] = finish(network_logits(fold_network, left_out_crops, ""))
    yield from train(network, cells, no_cells)
    return cells[usable], logits[torch.from_numpy(usable)]
