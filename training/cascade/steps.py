"""The steps that a cascade puts before a network's own: shortcuts on the pixel groups, and a student."""

from dataclasses import dataclass

import numpy as np

from training.cascade.card import STUDENT
from training.runtime.exits import squared_distances
from training.runtime.graph import Array
from training.runtime.network import Carry, MultiExit, Step, pixel_group
from training.runtime.pixel_features import GROUPS, resized

_SHARPNESS = 0.4


@dataclass(frozen=True)
class Shortcut:
    """An exit on a cheap group of features: linear in a cell's likeness to some training cells."""

    mean: Array
    spread: Array
    landmarks: Array
    weights: Array
    bias: Array

    def fits(self, classes: int) -> bool:
        if self.landmarks.ndim != 2:
            return False
        landmarks, features = self.landmarks.shape
        return (
            self.mean.shape == self.spread.shape == (features,)
            and self.weights.shape == (landmarks, classes)
            and self.bias.shape == (classes,)
        )

    def likeness(self, features: Array) -> Array:
        cells = (features - self.mean) / self.spread
        landmarks = (self.landmarks - self.mean) / self.spread
        return np.exp(-_SHARPNESS * squared_distances(cells, landmarks))

    def logits(self, features: Array) -> Array:
        return np.asarray(self.likeness(features) @ self.weights + self.bias)


def pixel_step(name: str, shortcut: Shortcut) -> Step:
    return Step(name, lambda carry: shortcut.logits(pixel_group(name, carry)))


def student_step(student: MultiExit) -> Step:
    def run(carry: Carry) -> Array:
        known = {name: carry[name] for name in GROUPS if name in carry}
        return student.logits({"crops": resized(carry["crops"], student.recipe.input_size), **known})[:, -1]

    return Step(STUDENT, run)
