"""The multi-exit network of Lilli et al., around any staged backbone."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from training.networks.augment import corner, oriented
from training.networks.backbones import build_backbone
from training.networks.exits import FlatExits, KernelExits, PooledExits, Shapes
from training.recipe import Recipe
from training.runtime.pixel_features import GROUPS, WIDTHS


class WeightedCombination(nn.Module):
    """Equation 7, on logits: one trainable weight per exit. Only `quick` sets the offset."""

    offset: Tensor

    def __init__(self, exits: int, outputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.full((exits,), 1 / exits), requires_grad=exits > 1)
        self.register_buffer("offset", torch.zeros(outputs))

    def forward(self, exit_logits: Tensor) -> Tensor:
        return (exit_logits * self.weights[:, None]).sum(1) + self.offset


class ConvolutionCombination(nn.Sequential):
    """The paper's alternative: the exits stacked as channels, under 1x1 convolutions."""

    def __init__(self, exits: int) -> None:
        super().__init__(nn.Conv1d(exits, 16, 1), nn.ReLU(), nn.Conv1d(16, 1, 1, bias=False), nn.Flatten())


def _build_exits(recipe: Recipe, shapes: Shapes, outputs: int, landmarks: int) -> KernelExits | FlatExits | PooledExits:
    if recipe.preset == "quick":
        return KernelExits(shapes, outputs, landmarks, list(WIDTHS.values()) if recipe.pixel_features else [])
    if recipe.preset == "paper":
        return FlatExits(shapes, outputs, recipe.multi_exit)
    return PooledExits(shapes, outputs, recipe.multi_exit)


def _build_combination(recipe: Recipe, exits: int, outputs: int) -> WeightedCombination | ConvolutionCombination:
    if recipe.combiner == "conv" and recipe.multi_exit:
        return ConvolutionCombination(exits)
    return WeightedCombination(exits, outputs)


class MultiExitNetwork(nn.Module):
    """Crops in, logits out: (cells, exits + 1, outputs), with the combination last."""

    pixel_mean: Tensor
    pixel_spread: Tensor

    def __init__(self, recipe: Recipe, outputs: int, weights: Path | None = None, landmarks: int = 1) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone = build_backbone(recipe, weights)
        mean, spread = self.backbone.normalisation
        self.register_buffer("pixel_mean", torch.tensor(mean)[:, None, None] * 255)
        self.register_buffer("pixel_spread", torch.tensor(spread)[:, None, None] * 255)
        with torch.no_grad():
            blank = torch.zeros(1, 3, recipe.input_size, recipe.input_size)
            shapes = [each.shape[1:] for each in self.backbone.eval()(blank)]
        self.exits = _build_exits(recipe, shapes, outputs, landmarks)
        self.exit_count = len(shapes) + 1 if recipe.multi_exit else 1
        self.combination = _build_combination(recipe, self.exit_count, outputs)
        self.backbone.to(memory_format=torch.channels_last)
        self.eval()

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def normalised(self, crops: Tensor) -> Tensor:
        """`crops` is (cells, height, width, 3) RGB from 0 to 255, of any type."""
        return (crops.permute(0, 3, 1, 2) - self.pixel_mean) / self.pixel_spread

    def stage_maps(self, crops: Tensor) -> Sequence[Tensor]:
        maps: list[Tensor] = self.backbone(self.normalised(crops))
        if self.recipe.pixel_features:
            groups = [torch.from_numpy(take(crops.cpu().numpy())).to(self.device) for take in GROUPS.values()]
            return [*(each[..., None, None] for each in groups), *maps]
        return maps

    def with_combination(self, exit_logits: Tensor) -> Tensor:
        exit_logits = exit_logits.float()
        return torch.cat([exit_logits, self.combination(exit_logits)[:, None]], dim=1)

    def from_maps(self, maps: Sequence[Tensor]) -> Tensor:
        return self.with_combination(self.exits(maps))

    def forward(self, crops: Tensor) -> Tensor:
        return self.from_maps(self.stage_maps(crops))

    def scores(self, crops: Tensor, views: int | None = None) -> Tensor:
        """The logits, averaged over the recipe's test views unless `views` is given."""
        return torch.stack([self(each) for each in self.views_of(crops, views)]).mean(0)

    def views_of(self, crops: Tensor, views: int | None = None) -> list[Tensor]:
        if self.recipe.four_crop:
            return [corner(crops.rot90(turns, (1, 2))) for turns in range(4)]
        return [oriented(crops, view) for view in range(views or self.recipe.test_views)]
