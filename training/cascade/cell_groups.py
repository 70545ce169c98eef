"""Costed groups of features for a study on cells. None has seen a label, so any split of them is fair."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

from training.cascade.timing import time_steps
from training.errors import WeightsUnavailableError
from training.events import Notice, Work
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.run import pretrained_weights
from training.recipe import PRESETS
from training.runtime.backbones import Backbone
from training.runtime.graph import Array
from training.runtime.network import WHOLE, Carry, Step, pixel_group
from training.runtime.pixel_features import GROUPS, Crops
from training.runtime.processor import Processor
from training.stats.calibration import Floats

_COMPONENTS = 16


def cell_groups(crops: Crops, weights_folder: str | None) -> Work[dict[str, tuple[float, Floats]]]:
    """Each group's seconds for one cell, and its principal components: the pixel groups, then `quick`'s stages."""
    processor = Processor()
    steps = [Step(name, partial(pixel_group, name)) for name in GROUPS]
    recipe = PRESETS["quick"]
    try:
        file = yield from pretrained_weights(recipe, weights_folder)
        backbone = FrozenBackbone(recipe, frozen_weights(recipe, file), processor).features.backbone
        names = [*(f"exit {stage}" for stage in range(1, backbone.stages)), WHOLE]
        steps += [Step(name, partial(_stage_features, backbone, stage), stage) for stage, name in enumerate(names)]
    except WeightsUnavailableError:
        yield Notice("The pretrained weights are missing, so the study has only the two pixel groups.")

    def take(rows: slice) -> list[Array]:
        carry: Carry = {"crops": crops[rows]}
        return [step.run(carry) for step in steps]

    batches = yield from processor.in_batches(take, len(crops), "Looking at the cells")
    seconds = time_steps(steps, crops, processor)
    by_step = zip(steps, zip(*batches, strict=True), strict=True)
    return {step.name: (seconds[step.name], _components(np.vstack(parts, dtype=float))) for step, parts in by_step}


def _stage_features(backbone: Backbone, stage: int, carry: Carry) -> Array:
    carry["state"], features = backbone.advance(stage, carry["state" if stage else "crops"])
    return features


def _components(features: Floats) -> Floats:
    spread = features.std(0)
    standard = (features - features.mean(0)) / (spread + 0.01 * spread.mean() + 1e-9)
    return np.asarray(PCA(min(_COMPONENTS, *features.shape), random_state=0).fit_transform(standard))
