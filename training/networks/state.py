"""Turns a torch network into the arrays of a model file, and back."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from training.networks.backbones import build_backbone
from training.networks.ensemble import Network, build_network
from training.recipe import FROZEN_MEMBER, Recipe
from training.runtime.backbones import normalisation_weights
from training.runtime.exits import Weights, prefixed
from training.runtime.graph import Array
from training.runtime.network import INT8


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: np.array(each.cpu().numpy(), order="C") for name, each in module.state_dict().items()}


def backbone_weights(recipe: Recipe, file: Path | None) -> Weights:
    backbone = build_backbone(recipe, file)
    return prefixed("backbone.", weights_of(backbone)) | normalisation_weights(*backbone.normalisation)


def torch_network(recipe: Recipe, outputs: int, weights: Weights) -> Network:
    """In float32, for work that needs gradients."""
    landmarks = weights.get(f"{FROZEN_MEMBER}.exits.landmarks" if recipe.partner else "exits.landmarks", ())
    network = build_network(recipe, outputs, len(landmarks))
    network.load_state_dict({name: torch.tensor(each) for name, each in weights.items() if not name.startswith(INT8)})
    return network
