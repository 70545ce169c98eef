"""Costed groups of features for a study on cells. None has seen a label, so any split of them is fair."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from training.cascade.pixel_features import GROUPS
from training.cascade.steps import network_steps, pixel_step
from training.cascade.timing import time_steps
from training.errors import WeightsUnavailableError
from training.events import Notice, Work
from training.fitting.run import pretrained_weights
from training.networks.exits import KernelExits
from training.networks.feature_cache import View, frozen_features
from training.networks.inference import in_batches
from training.networks.multi_exit import MultiExitNetwork
from training.recipe import PRESETS
from training.stats.calibration import Floats

_COMPONENTS = 16


def cell_groups(crops: NDArray[np.uint8], weights_folder: str | None) -> Work[dict[str, tuple[float, Floats]]]:
    """Each group's seconds for one cell, and its principal components: the pixel groups, then `quick`'s stages."""
    tensor = torch.from_numpy(crops)
    device = torch.device("cpu")
    features = {}
    steps = [pixel_step(name, torch.nn.Identity()) for name in GROUPS]
    for name, take in GROUPS.items():
        features[name] = yield from in_batches(take, tensor, device, f"Taking the {name}", 64)
    try:
        weights = yield from pretrained_weights(PRESETS["quick"], weights_folder)
        network = MultiExitNetwork(PRESETS["quick"], outputs=2, weights=weights)
        assert isinstance(network.exits, KernelExits)
        (pooled,) = yield from frozen_features(network, tensor, [View()], None, "Looking at the cells")
        stages = network_steps(network)
        for stage, stage_features in zip(stages, pooled.split(network.exits.widths, 1), strict=True):
            features[stage.name] = stage_features
        steps += stages
    except WeightsUnavailableError:
        yield Notice("The pretrained weights are missing, so the study has only the two pixel groups.")
    seconds = time_steps(steps, crops, device)
    return {name: (seconds[name], _components(each.double().numpy())) for name, each in features.items()}


def _components(features: Floats) -> Floats:
    spread = features.std(0)
    standard = (features - features.mean(0)) / (spread + 0.01 * spread.mean() + 1e-9)
    return np.asarray(PCA(min(_COMPONENTS, *features.shape), random_state=0).fit_transform(standard))
