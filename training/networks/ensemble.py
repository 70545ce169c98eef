"""An ensemble of a fine-tuned network and a frozen one of another kind. Their mistakes differ, so their mean wins."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.networks.multi_exit import MultiExitNetwork, WeightedCombination
from training.recipe import Recipe, frozen_member_recipe


class Ensemble(nn.Module):
    """Its logits are the frozen member's answer, the tuned member's exits, and the mean of the two answers."""

    def __init__(self, tuned: MultiExitNetwork, frozen: MultiExitNetwork) -> None:
        super().__init__()
        self.tuned = tuned
        self.partner = frozen  # model files hold its weights under this name
        self.recipe = tuned.recipe
        self.exit_count = tuned.exit_count + 1
        outputs = len(frozen.combination.get_buffer("offset"))
        self.combination = WeightedCombination(2, outputs)
        self.eval()

    @property
    def frozen(self) -> MultiExitNetwork:
        return self.partner

    @property
    def device(self) -> torch.device:
        return self.tuned.device

    def stage_maps(self, crops: Tensor) -> Sequence[Tensor]:
        return [*self.frozen.stage_maps(crops), *self.tuned.stage_maps(crops)]

    def from_maps(self, maps: Sequence[Tensor]) -> Tensor:
        stages = self.frozen.exit_count - 1
        frozen = self.frozen.from_maps(maps[:stages])
        tuned = self.tuned.from_maps(maps[stages:])
        combined = self.combination(torch.stack([frozen[:, -1], tuned[:, -1]], dim=1))
        return torch.cat([frozen[:, -1:], tuned[:, :-1], combined[:, None]], dim=1)


Network = MultiExitNetwork | Ensemble


def build_network(recipe: Recipe, outputs: int, landmarks: int = 1) -> Network:
    """With weights that are yet to be loaded."""
    network = MultiExitNetwork(recipe, outputs, landmarks=landmarks)
    if recipe.partner is None:
        return network
    return Ensemble(network, MultiExitNetwork(frozen_member_recipe(recipe), outputs, landmarks=landmarks))
