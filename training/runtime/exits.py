"""The exits and their combination, on a backbone's features. `training.networks.exits` has them for gradients."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from training.runtime.graph import Array
from training.stats.calibration import softmax

Weights = Mapping[str, Array]

# Gaussian widths, as shares of the crop: the nucleus, its cell, and the whole crop with the neighbours.
POOLING_WIDTHS = (0.08, 0.18, 100.0)
POOLS = len(POOLING_WIDTHS)
KERNEL_SHARPNESS = 0.5
BATCH_NORM_EPSILON = 1e-5


def pooling_weights(side: int) -> Array:
    """(POOLS, places) for a square map, with the plain average last."""
    offsets = (np.arange(side) + 0.5) / side - 0.5
    squared_radius = (offsets[:, None] ** 2 + offsets**2).ravel()
    return softmax(-squared_radius / (2 * np.square(POOLING_WIDTHS)[:, None])).astype(np.float32)


def squared_distances(cells: Array, marks: Array, squared_marks: Array | None = None) -> Array:
    if squared_marks is None:
        squared_marks = np.square(marks).sum(1)
    distances = (-2 * cells) @ marks.T
    distances += squared_marks
    distances += np.square(cells).sum(1, keepdims=True)
    return np.asarray(distances)


def under(prefix: str, weights: Weights) -> dict[str, Array]:
    return {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}


def prefixed(prefix: str, weights: Weights) -> dict[str, Array]:
    return {prefix + name: each for name, each in weights.items()}


def combined(weights: Weights, exit_logits: Array) -> Array:
    """One answer from (cells, exits, outputs): their weighted sum, or the paper's 1x1 convolutions over them."""
    if "combination.weights" in weights:
        return np.asarray(weights["combination.weights"] @ exit_logits + weights["combination.offset"])
    hidden = weights["combination.0.weight"][..., 0] @ exit_logits + weights["combination.0.bias"][:, None]
    return np.asarray(weights["combination.2.weight"][0, :, 0] @ np.maximum(hidden, 0))


@dataclass(frozen=True)
class Landmarks:
    """Some training cells, to which others are likened. Features come in parts: pixel groups, and then stages."""

    mean: Array
    spread: Array
    cells: Array  # standardised
    widths: tuple[int, ...]
    pixel_groups: int

    @classmethod
    def chosen(cls, features: Array, cells: Array, widths: Sequence[int], pixel_groups: int) -> "Landmarks":
        """The features are scaled so that every part counts equally."""
        mean = features.mean(0)
        spreads = np.split(features.std(0), np.cumsum(widths)[:-1])
        spread = np.concatenate([(each + 0.01 * each.mean() + 1e-6) * len(each) ** 0.5 for each in spreads])
        return cls(mean, spread, (cells - mean) / spread, tuple(widths), pixel_groups)

    @property
    def stages(self) -> int:
        return len(self.widths) - self.pixel_groups

    def columns(self, stage: int) -> slice:
        """Of the features that a stage adds. The first adds the pixel groups too."""
        end = sum(self.widths[: self.pixel_groups + stage + 1])
        return slice(end - self.widths[self.pixel_groups + stage] if stage else 0, end)

    def exit_inputs(self, stage: int, features: Array, distance: Array | float) -> tuple[list[Array], Array]:
        """Of the exits on one stage, and the distance from each landmark so far.

        Likeness is a Gaussian kernel on all features so far. The backbone's own exit takes its last plain average.
        """
        columns = self.columns(stage)
        standard = (features - self.mean[columns]) / self.spread[columns]
        so_far = squared_distances(standard, self.cells[:, columns], self._squares[stage])
        so_far += distance
        likeness = so_far * np.float32(-KERNEL_SHARPNESS / (self.pixel_groups + stage + 1))
        inputs = [np.exp(likeness, out=likeness)]
        if stage == self.stages - 1:
            inputs.append(standard[:, -(self.widths[-1] // POOLS) :] * POOLS**0.5)
        return inputs, so_far

    def all_exit_inputs(self, features: Array) -> list[Array]:
        inputs = []
        distance: Array | float = 0.0
        for stage in range(self.stages):
            new, distance = self.exit_inputs(stage, features[:, self.columns(stage)], distance)
            inputs += new
        return inputs

    @cached_property
    def _squares(self) -> list[Array]:
        return [np.square(self.cells[:, self.columns(stage)]).sum(1) for stage in range(self.stages)]


class Exits(ABC):
    """The last exit is the backbone's own, and sits on the last stage beside that stage's exit."""

    def __init__(self, weights: Weights, stages: int, *, multi_exit: bool) -> None:
        self._weights = weights
        self._stages = stages
        self._multi_exit = multi_exit

    @abstractmethod
    def at_stage(self, stage: int, features: Array, memory: Array) -> tuple[list[Array], Array]:
        """The logits of the exits on one stage, and what later ones need of it. That starts as a column of zeros."""

    def numbers_on(self, stage: int) -> list[int]:
        numbers = [stage] if self._multi_exit else []
        if stage == self._stages - 1:
            numbers.append(self._stages if self._multi_exit else 0)
        return numbers

    def _linear(self, layer: str, inputs: Array) -> Array:
        return np.asarray(inputs @ self._weights[f"{layer}.weight"].T + self._weights[f"{layer}.bias"])


class FlatExits(Exits):
    def at_stage(self, stage: int, features: Array, memory: Array) -> tuple[list[Array], Array]:
        return [self._linear(f"linears.{number}", features) for number in self.numbers_on(stage)], memory


class PooledExits(Exits):
    def at_stage(self, stage: int, features: Array, memory: Array) -> tuple[list[Array], Array]:
        logits = []
        for number in self.numbers_on(stage):
            mean = self._weights[f"heads.{number}.0.running_mean"]
            spread = np.sqrt(self._weights[f"heads.{number}.0.running_var"] + BATCH_NORM_EPSILON)
            inputs = features[:, -len(mean) :]  # all, or for the backbone's own exit the plain average
            logits.append(self._linear(f"heads.{number}.2", (inputs - mean) / spread))
        return logits, memory


class KernelExits(Exits):
    def __init__(self, weights: Weights, widths: Sequence[int], pixel_groups: int) -> None:
        super().__init__(weights, len(widths) - pixel_groups, multi_exit=True)
        self.landmarks = Landmarks(
            weights["mean"], weights["spread"], weights["landmarks"], tuple(widths), pixel_groups
        )

    def at_stage(self, stage: int, features: Array, memory: Array) -> tuple[list[Array], Array]:
        inputs, distance = self.landmarks.exit_inputs(stage, features, memory)
        numbered = zip(self.numbers_on(stage), inputs, strict=True)
        return [self._linear(f"linears.{number}", each) for number, each in numbered], distance
