"""Joins the two fitted members of an ensemble, with the weights by which their answers are averaged."""

import numpy as np

from training.crop_set import CropSet
from training.fitting.logits import FittedLogits, FittedNetwork
from training.recipe import FROZEN_MEMBER
from training.runtime.exits import prefixed
from training.runtime.network import joined
from training.stats.calibration import fit_temperature


def ensemble_of(frozen: FittedNetwork, tuned: FittedNetwork, data: CropSet) -> FittedNetwork:
    """The held-out cells are those that both members have held-out logits for."""
    cells, frozen_rows, tuned_rows = np.intersect1d(
        frozen.logits.held_out_cells, tuned.logits.held_out_cells, return_indices=True
    )
    held_out = frozen.logits.held_out[frozen_rows], tuned.logits.held_out[tuned_rows]
    labels = data.labels[cells]
    classes = len(data.classes.names)
    temperatures = [1.0, 1.0]
    if len(np.unique(labels)) > 1:
        # Each is calibrated before they are averaged, so one that learnt nothing counts for nothing.
        temperatures = [fit_temperature(logits[:, -1, :classes], labels) for logits in held_out]
    weights = {
        **prefixed("tuned.", tuned.weights),
        **prefixed(f"{FROZEN_MEMBER}.", frozen.weights),
        "combination.weights": 0.5 / np.array(temperatures, np.float32),
        "combination.offset": np.zeros(data.classes.outputs, np.float32),
    }
    final = joined(weights, frozen.logits.final, tuned.logits.final)
    return FittedNetwork(weights, FittedLogits(cells, joined(weights, *held_out), final))
