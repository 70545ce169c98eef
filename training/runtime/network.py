"""A trained network, whole or as steps that each resume from the one before and give their own logits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec

import numpy as np

from training.recipe import FROZEN_MEMBER, Recipe, frozen_member_recipe
from training.runtime.backbones import Backbone, OnnxBackbone, State, runs_in_onnx
from training.runtime.exits import Exits, FlatExits, KernelExits, PooledExits, Weights, combined, under
from training.runtime.graph import Array
from training.runtime.layers import int8_suits_this_computer
from training.runtime.pixel_features import GROUPS, WIDTHS, Crops
from training.runtime.processor import require_numbers
from training.runtime.views import scoring_views

Carry = dict[str, State]  # all that later steps need, with a row for each cell. It starts as the "crops".
WHOLE = "whole network"
INT8 = "int8."  # among the weights, before the name of each layer's range


@dataclass(frozen=True)
class Step:
    """`column` is where the whole network's logits hold this step's."""

    name: str
    run: Callable[[Carry], Array]
    column: int | None = None


def pixel_group(name: str, carry: Carry) -> Array:
    """It is worked out once, for all who need it."""
    if name not in carry:
        carry[name] = GROUPS[name](carry["crops"])
    features: Array = carry[name]
    return features


def uses_onnx(recipe: Recipe, device: str) -> bool:
    """A server that only trains may lack ONNX Runtime."""
    return device == "cpu" and runs_in_onnx(recipe) and find_spec("onnxruntime") is not None


class Features:
    """A backbone, and the pixel groups if the recipe has them: all that its exits see of a crop."""

    def __init__(self, recipe: Recipe, weights: Weights, device: str = "cpu") -> None:
        self.recipe = recipe
        self.device = device
        self.groups = list(GROUPS) if recipe.pixel_features else []
        self.is_int8 = False
        self.backbone: Backbone
        if uses_onnx(recipe, device):
            ranges = {name: (float(low), float(high)) for name, (low, high) in under(INT8, weights).items()}
            self.is_int8 = bool(ranges) and int8_suits_this_computer()
            self.backbone = OnnxBackbone(recipe, weights, ranges if self.is_int8 else None)
        else:
            from training.networks.scoring import TorchBackbone

            self.backbone = TorchBackbone(recipe, weights, device)

    @cached_property
    def widths(self) -> list[int]:
        """Of the pixel groups, and then of the stages."""
        blank = np.zeros((1, self.recipe.input_size, self.recipe.input_size, 3), np.uint8)
        return [WIDTHS[name] for name in self.groups] + [each.shape[1] for each in self.backbone.features(blank)]

    def of(self, crops: Crops) -> Array:
        """Side by side."""
        pixel_groups = [GROUPS[name](crops) for name in self.groups]
        return require_numbers(np.hstack([*pixel_groups, *self.backbone.features(crops)]), self.device)


class MultiExit:
    """Its logits are (cells, exits + 1, outputs), with the combination last, and averaged over the recipe's views."""

    def __init__(self, recipe: Recipe, weights: Weights, device: str = "cpu", features: Features | None = None) -> None:
        self.recipe = recipe
        self.features = features or Features(recipe, weights, device)
        self._weights = weights
        self._stages = self.features.backbone.stages
        self.exits = _exits(recipe, under("exits.", weights), self.features)

    def logits(self, carry: Carry) -> Array:
        """It leaves `carry` as it was, but for the pixel groups."""
        for name in self.features.groups:
            pixel_group(name, carry)
        own = dict(carry)
        for stage in range(self._stages):
            by_view = self._advance(stage, own)
        return self._mean_with_combination(by_view)

    def from_features(self, by_view: Array) -> Array:
        """The same for a frozen backbone, from (views, cells, features)."""
        assert isinstance(self.exits, KernelExits)
        logits = []
        for features in by_view:
            memory = np.zeros((len(features), 1), np.float32)
            exits = []
            for stage in range(self._stages):
                new, memory = self.exits.at_stage(stage, features[:, self.exits.landmarks.columns(stage)], memory)
                exits += new
            logits.append(np.stack(exits, 1))
        return self._mean_with_combination(logits)

    def steps(self) -> list[Step]:
        """The last gives the combination, which is the model's own answer."""
        if not (self.features.backbone.is_resumable and self.recipe.multi_exit):
            return [Step(WHOLE, lambda carry: self.logits(carry)[:, -1], -1)]
        last = self._stages - 1
        early = [Step(f"exit {stage + 1}", partial(self._newest_exit, stage), stage) for stage in range(last)]
        return [*early, Step(WHOLE, lambda carry: self._mean_with_combination(self._advance(last, carry))[:, -1], -1)]

    def _newest_exit(self, stage: int, carry: Carry) -> Array:
        return require_numbers(np.mean(self._advance(stage, carry), axis=0)[:, -1], self.features.device)

    def _advance(self, stage: int, carry: Carry) -> list[Array]:
        """Takes each view of the crops through one stage. Returns each view's logits of all exits so far."""
        if stage == 0:
            for view, crops in enumerate(scoring_views(self.recipe, carry["crops"])):
                carry[f"state {view}"] = crops
                carry[f"memory {view}"] = np.zeros((len(crops), 1), np.float32)
                carry[f"exits {view}"] = np.zeros((len(crops), 0, 0), np.float32)
        views = sum(key.startswith("state") for key in carry)
        for view in range(views):
            before = carry[f"state {view}"]
            carry[f"state {view}"], features = self.features.backbone.advance(stage, before)
            if stage == 0 and self.features.groups:
                shown = carry if view == 0 else {"crops": before}
                features = np.hstack([*(pixel_group(name, shown) for name in self.features.groups), features])
            new, carry[f"memory {view}"] = self.exits.at_stage(stage, features, carry[f"memory {view}"])
            if new:
                carry[f"exits {view}"] = np.stack([*carry[f"exits {view}"].swapaxes(0, 1), *new], 1)
        return [carry[f"exits {view}"] for view in range(views)]

    def _mean_with_combination(self, by_view: list[Array]) -> Array:
        logits = [np.hstack([each, combined(self._weights, each)[:, None]]) for each in by_view]
        return require_numbers(np.mean(logits, axis=0), self.features.device)


class Ensemble:
    """Its logits are the frozen member's answer, the tuned member's exits, and the mean of the two answers."""

    def __init__(self, recipe: Recipe, weights: Weights, device: str = "cpu") -> None:
        self.tuned = MultiExit(recipe, under("tuned.", weights), device)
        self.frozen = MultiExit(frozen_member_recipe(recipe), under(f"{FROZEN_MEMBER}.", weights), device)
        self._weights = weights

    def logits(self, carry: Carry) -> Array:
        return joined(self._weights, self.frozen.logits(carry), self.tuned.logits(carry))

    def steps(self) -> list[Step]:
        *early, last = self.tuned.steps()

        def run_frozen_member(carry: Carry) -> Array:
            answer = self.frozen.logits(carry)[:, -1]
            carry["frozen answer"] = answer
            return answer

        def run_last_and_combine(carry: Carry) -> Array:
            return combined(self._weights, np.stack([carry["frozen answer"], last.run(carry)], 1))

        # The frozen member's answer is the ensemble's first column, so the tuned member's exits move up by one.
        tuned_steps = [Step(step.name, step.run, column) for column, step in enumerate(early, start=1)]
        return [Step(FROZEN_MEMBER, run_frozen_member, 0), *tuned_steps, Step(WHOLE, run_last_and_combine, -1)]


Network = MultiExit | Ensemble


def network_of(recipe: Recipe, weights: Weights, device: str = "cpu") -> Network:
    return Ensemble(recipe, weights, device) if recipe.partner else MultiExit(recipe, weights, device)


def joined(weights: Weights, frozen: Array, tuned: Array) -> Array:
    """An ensemble's logits, from those of its members."""
    answer = combined(weights, np.stack([frozen[:, -1], tuned[:, -1]], axis=1))
    return np.hstack([frozen[:, -1:], tuned[:, :-1], answer[:, None]])


def _exits(recipe: Recipe, weights: Weights, features: Features) -> Exits:
    if recipe.preset == "quick":
        return KernelExits(weights, features.widths, len(features.groups))
    kind = FlatExits if recipe.preset == "paper" else PooledExits
    return kind(weights, features.backbone.stages, multi_exit=recipe.multi_exit)
