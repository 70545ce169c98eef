"""The inputs of `quick`'s exits, transformed so that an ordinary logistic regression fits each of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from training.runtime.exits import Landmarks, Weights
from training.runtime.graph import Array
from training.runtime.network import Features

_LANDMARKS = 768
_DIRECTIONS = 384  # of a kernel, that are kept
_KERNEL_FLOOR = 1e-3
_RIDGE = 5e-6  # for each unit of the cells' weight
_RIDGE_OF_THE_LINEAR_EXIT = 1e-3
_CONSISTENCY = 0.7  # the penalty on the variance of a cell's logit over its views, likewise
_CELLS_AT_ONCE = 512


@dataclass(frozen=True)
class ExitSpace:
    """After its projection, an exit's penalty is its weights' squared length, times the cells' whole weight."""

    landmarks: Landmarks
    projections: list[Array]

    @classmethod
    def of(cls, features: Features, by_view: Array) -> "ExitSpace":
        """From (views, shuffled cells, features), with no label or outcome."""
        chosen = by_view[:, :_LANDMARKS]
        landmarks = Landmarks.chosen(np.vstack(list(chosen)), chosen.mean(0), features.widths, len(features.groups))
        *kernels, own = landmarks.all_exit_inputs(landmarks.cells * landmarks.spread + landmarks.mean)
        bases = [*map(_kernel_basis, kernels), np.eye(own.shape[1], dtype=np.float32)]
        ridges = [*[_RIDGE] * len(kernels), _RIDGE_OF_THE_LINEAR_EXIT]
        views = [cls(landmarks, bases).inputs(view) for view in by_view]
        projections = []
        for basis, ridge, inputs in zip(bases, ridges, zip(*views, strict=True), strict=True):
            deviations = (inputs - np.mean(inputs, axis=0)).reshape(-1, basis.shape[1])
            variances, axes = np.linalg.eigh(deviations.T.astype(float) @ deviations / len(deviations))
            projections.append((basis @ axes / np.sqrt(ridge + _CONSISTENCY * variances.clip(0))).astype(np.float32))
        return cls(landmarks, projections)

    @property
    def deepest(self) -> int:
        """The kernel exit that sees every stage, which gives the model's answer."""
        return len(self.projections) - 2

    def inputs(self, features: Array) -> list[Array]:
        """For each exit, (cells, its directions)."""
        inputs = [np.empty((len(features), each.shape[1]), np.float32) for each in self.projections]
        for start in range(0, len(features), _CELLS_AT_ONCE):
            rows = slice(start, start + _CELLS_AT_ONCE)
            raw = self.landmarks.all_exit_inputs(features[rows].astype(np.float32))
            for projected, each, projection in zip(inputs, raw, self.projections, strict=True):
                projected[rows] = each @ projection
        return inputs

    def weights(self, layers: Sequence[Array], positive: int) -> Weights:
        """As a two-class network holds them. Each exit's layer is the weights of its log-odds, and last the bias."""
        landmarks = self.landmarks
        weights = {"exits.mean": landmarks.mean, "exits.spread": landmarks.spread, "exits.landmarks": landmarks.cells}
        of_class = np.eye(2, dtype=np.float32)[positive]
        for number, (layer, projection) in enumerate(zip(layers, self.projections, strict=True)):
            weights[f"exits.linears.{number}.weight"] = np.outer(of_class, projection @ layer[:-1])
            weights[f"exits.linears.{number}.bias"] = of_class * layer[-1]
        weights["combination.weights"] = np.eye(len(layers), dtype=np.float32)[self.deepest]
        weights["combination.offset"] = np.zeros(2, np.float32)
        return weights


def _kernel_basis(likeness: Array) -> Array:
    """Nyström's: in it, the length of the weights is the kernel's own norm."""
    values, vectors = np.linalg.eigh((likeness + likeness.T).astype(float) / 2)
    basis = vectors / np.sqrt(values.clip(0) + _KERNEL_FLOOR)
    return np.asarray(basis[:, -_DIRECTIONS:], np.float32)
