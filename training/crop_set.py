"""The arrays that training starts from."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Integers
from training.stats.splits import SIDES, Side

UNGRADED = -1


@dataclass(frozen=True)
class Classes:
    """What a model tells apart. Its outputs are the classes, followed by the grades of the positive class."""

    names: tuple[str, ...]
    positive: int | None = None
    grades: tuple[str, ...] = ()

    @property
    def outputs(self) -> int:
        return len(self.names) + len(self.grades)

    @property
    def is_sound(self) -> bool:
        if len(self.names) < 2:
            return False
        if self.positive is None:
            return not self.grades
        return self.positive in range(len(self.names))

    @property
    def positive_name(self) -> str:
        """The first class stands in where none is positive."""
        return self.names[self.positive or 0]


@dataclass(frozen=True)
class CropSet:
    """One entry per cell. Labels, grades and sides are indices; patients are any distinct numbers."""

    classes: Classes
    crops: NDArray[np.uint8]  # (cells, size, size, 3) RGB
    labels: Integers
    grades: Integers
    patients: Integers
    sides: Integers
    suggested: tuple[int, ...] = ()  # cells whose label was a model's suggestion. They train, and judge nothing.
    slides: Integers | None = None  # equal for cells that were stained together. Without it, a patient has one slide.

    @property
    def slide_of_cell(self) -> Integers:
        return self.patients if self.slides is None else self.slides

    @cached_property
    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(repr(self.classes).encode())
        for array in (self.crops, self.labels, self.grades, self.patients, self.sides):
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()

    def on(self, *sides: Side) -> Integers:
        """The positions of the cells on these sides."""
        return np.flatnonzero(np.isin(self.sides, [SIDES.index(side) for side in sides]))

    def without_grades(self) -> "CropSet":
        return replace(self, classes=replace(self.classes, grades=()), grades=np.full_like(self.grades, UNGRADED))
