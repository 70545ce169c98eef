"""Scores with a backbone in torch: on a graphics card, or where ONNX Runtime has no graph for it."""

import numpy as np
import torch
from torch import Tensor

from training.device import move_to
from training.networks.backbones import build_backbone
from training.networks.exits import pool_around_centre
from training.networks.inference import full_precision
from training.recipe import Recipe
from training.runtime import backbones
from training.runtime.exits import Weights, under
from training.runtime.graph import Array


class TorchBackbone(backbones.Backbone):
    """Its state stays on the device."""

    def __init__(self, recipe: Recipe, weights: Weights, device: str) -> None:
        module = build_backbone(recipe, None).eval()
        module.load_state_dict({name: torch.tensor(each) for name, each in under("backbone.", weights).items()})
        with torch.no_grad():
            blank = torch.zeros(1, 3, recipe.input_size, recipe.input_size)
            self._widths = [self._features_of(each, recipe).shape[1] for each in module(blank)]
        self.module = move_to(module.to(memory_format=torch.channels_last), device)
        self.stages = len(self._widths)
        self.is_resumable = module.is_resumable
        self._recipe = recipe
        self._device = device
        self._mean = torch.tensor(weights["pixel_mean"]).to(device)
        self._spread = torch.tensor(weights["pixel_spread"]).to(device)

    def advance(self, stage: int, state: backbones.State) -> tuple[Tensor, Array]:
        """In full precision, so that scores agree across machines."""
        with torch.no_grad(), full_precision, torch.autocast("cuda", enabled=False):
            if stage == 0:
                crops = torch.tensor(np.ascontiguousarray(state)).to(self._device)
                state = (crops.permute(0, 3, 1, 2) - self._mean) / self._spread
            if self.is_resumable:
                state, feature_map = self.module.advance(stage, state)
                return state, self._features_of(feature_map, self._recipe).cpu().numpy()
            if stage == 0:  # from here on, the state is the features of all stages
                state = torch.cat([self._features_of(each, self._recipe) for each in self.module(state)], 1)
            return state, state.split(self._widths, 1)[stage].cpu().numpy()

    @staticmethod
    def _features_of(feature_map: Tensor, recipe: Recipe) -> Tensor:
        if recipe.preset == "paper":
            return feature_map.permute(0, 2, 3, 1).flatten(1)
        return pool_around_centre(feature_map)
