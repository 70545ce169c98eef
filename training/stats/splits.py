"""Splits by patient: 60/20/20 sides that stay put as data is added, and cross-validation folds."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Floats, Integers

Side = Literal["train", "validation", "test"]
SIDES: tuple[Side, ...] = ("train", "validation", "test")
SHARES = np.array([0.6, 0.2, 0.2])

# In order of harm: an empty side, a class that cannot be learnt, cannot be tested, cannot be calibrated.
_EMPTY_PART_COST = 1e6
_MISSING_CLASS_COST = np.array([1e4, 1e2, 1e3])  # by side
_MISSING_CLASS_COST_IN_A_FOLD = 1e2
_MOST_PLACEMENTS_TO_LIST = 3**8
_TRIES = 40
_MOST_PATIENTS_TO_RETRY = 500
_SMALLEST_GAIN = 1e-4  # for which a patient is moved
_UNPLACED = -1


def split_patients(
    class_counts: Mapping[str, Sequence[int]], settled: Mapping[str, Side], seed: int
) -> dict[str, Side]:
    """Give every patient a side, keeping those in `settled` where they are.

    `class_counts` holds each patient's number of cells per class. New patients are placed so that every
    side has every class where that is possible, and 60/20/20 of the patients and of each class.
    """
    names = sorted(class_counts)
    counts = np.array([class_counts[name] for name in names], dtype=float)
    sides = np.array([SIDES.index(settled[name]) if name in settled else _UNPLACED for name in names])
    placed = _Stratifier(counts, SHARES, _MISSING_CLASS_COST).place(sides, seed)
    return {name: SIDES[side] for name, side in zip(names, placed, strict=True)}


def patient_folds(patients: Integers, labels: Integers, folds: int, seed: int) -> Integers:
    """Each cell's fold: patients stay whole, and classes are spread evenly."""
    unique, patient_of_cell = np.unique(patients, return_inverse=True)
    counts = np.zeros((len(unique), labels.max() + 1))
    np.add.at(counts, (patient_of_cell, labels), 1)
    folds = min(folds, len(unique))
    shares = np.full(folds, 1 / folds)
    missing_class_cost = np.full(folds, _MISSING_CLASS_COST_IN_A_FOLD)
    unplaced = np.full(len(unique), _UNPLACED)
    placed = _Stratifier(counts, shares, missing_class_cost).place(unplaced, seed)
    return placed[patient_of_cell]


def kept_folds(patients: Integers, known: Integers) -> Integers:
    """Each cell's fold, given those that are `known` and -1 for the rest. A new patient joins the smallest fold."""
    unique, patient_of_cell = np.unique(patients, return_inverse=True)
    placed = np.full(len(unique), -1)
    np.maximum.at(placed, patient_of_cell, known)
    cells = np.bincount(patient_of_cell)
    for patient in np.flatnonzero(placed < 0):
        is_placed = placed >= 0
        placed[patient] = np.bincount(placed[is_placed], cells[is_placed]).argmin()
    return np.asarray(placed[patient_of_cell])


def predictable_out_of_fold(folds: Integers, labels: Integers) -> NDArray[np.bool_]:
    """The cells whose fold leaves every class to the other folds.

    A model that never saw a class is not the model being calibrated, and would mislead the calibration.
    """
    fair = [fold for fold in np.unique(folds) if set(labels[folds != fold]) == set(labels)]
    return np.isin(folds, fair)


class _Stratifier:
    """Puts whole patients into parts, which are sides or folds, so that each part gets its share of every class.

    `parts` always gives each patient's part. `held` is (parts, classes + 1): how many cells of each class a part
    holds, and last how many patients, which are thus balanced like one more class.
    """

    def __init__(self, class_counts: Floats, shares: Floats, missing_class_cost: Floats) -> None:
        is_present = class_counts.sum(axis=0) > 0
        self._counts = np.column_stack([class_counts[:, is_present], np.ones(len(class_counts))])
        self._totals = self._counts.sum(axis=0)
        self._shares = shares
        self._missing_class_cost = missing_class_cost
        # Entry i, times a patient's counts, is what `held` gains when the patient joins part i.
        self._into_part = np.eye(len(shares))[:, :, None]

    def place(self, parts: Integers, seed: int) -> Integers:
        """`parts`, with its unplaced entries filled in."""
        random = np.random.default_rng(seed)
        unplaced = random.permutation(np.flatnonzero(parts == _UNPLACED))
        if len(unplaced) == 0:
            return parts
        if len(self._shares) ** len(unplaced) <= _MOST_PLACEMENTS_TO_LIST:
            return self._best_of_all(parts, unplaced)
        return self._best_of_some(parts, unplaced, random)

    def _best_of_all(self, parts: Integers, unplaced: Integers) -> Integers:
        placements = np.array(list(itertools.product(range(len(self._shares)), repeat=len(unplaced))))
        gains = (self._into_part[placements] * self._counts[unplaced, None]).sum(axis=1)
        costs = self._cost(self._held(parts) + gains)
        best = parts.copy()
        best[unplaced] = placements[costs.argmin()]
        return best

    def _best_of_some(self, parts: Integers, unplaced: Integers, random: np.random.Generator) -> Integers:
        best = parts
        lowest_cost = np.inf
        for _ in range(_TRIES):
            tried = self._improved(self._dealt(parts, unplaced), unplaced)
            held = self._held(tried)
            cost = float(self._cost(held))
            if cost < lowest_cost:
                best = tried
                lowest_cost = cost
            if not self._has_avoidable_gap(held) or len(unplaced) > _MOST_PATIENTS_TO_RETRY:
                break
            unplaced = random.permutation(unplaced)
        return best

    def _dealt(self, parts: Integers, unplaced: Integers) -> Integers:
        """Each patient in turn joins the part that is furthest from its share of that patient's classes.

        Dealing in random order, rather than largest first, keeps big and small patients on every side.
        """
        parts = parts.copy()
        held = self._held(parts)
        for patient in unplaced:
            counts = self._counts[patient]
            fullness = (held / self._totals / self._shares[:, None]) @ (counts / self._totals)
            parts[patient] = fullness.argmin()
            held[parts[patient]] += counts
        return parts

    def _improved(self, parts: Integers, movable: Integers) -> Integers:
        """Moves one patient at a time, for as long as that lowers the cost."""
        parts = parts.copy()
        held = self._held(parts)
        moved = True
        while moved:
            moved = False
            for patient in movable:
                current = parts[patient]
                after_each_move = held + (self._into_part - self._into_part[current]) * self._counts[patient]
                costs = self._cost(after_each_move)
                best = costs.argmin()
                if costs[best] < costs[current] - _SMALLEST_GAIN:
                    parts[patient] = best
                    held = after_each_move[best]
                    moved = True
        return parts

    def _held(self, parts: Integers) -> Floats:
        return np.stack([self._counts[parts == part].sum(axis=0) for part in range(len(self._shares))])

    def _cost(self, held: Floats) -> Floats:
        """Of one `held`, or of each in a stack."""
        shares = self._shares[:, None]
        imbalance = ((held / self._totals - shares) ** 2 / shares).sum(axis=(-1, -2))
        missing_classes = (held[..., :-1] == 0).sum(axis=-1)
        empty_parts = (held[..., -1] == 0).sum(axis=-1)
        return np.asarray(imbalance + missing_classes @ self._missing_class_cost + _EMPTY_PART_COST * empty_parts)

    def _has_avoidable_gap(self, held: Floats) -> bool:
        """Whether some part lacks a class although enough patients have it."""
        parts_with_class = (held > 0).sum(axis=0)
        patients_with_class = (self._counts > 0).sum(axis=0)
        return bool((parts_with_class < np.minimum(patients_with_class, len(self._shares))).any())
