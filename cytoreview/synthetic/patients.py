"""Invented patients: what stays the same across all the fields of one slide."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stain:
    """The strength of each dye in one staining run, where 1 is typical."""

    haematoxylin: float
    light_green: float
    eosin: float
    orange_g: float


@dataclass(frozen=True)
class SyntheticPatient:
    """One slide. `abnormal_share` is the expected share of its urothelial cells graded above normal."""

    name: str
    stain: Stain
    abnormal_share: float


def make_patients(count: int, seed: int) -> list[SyntheticPatient]:
    """Invent `count` patients, of whom every third has few or no abnormal cells."""
    if count < 0:
        raise ValueError(f"The number of patients cannot be negative, but is {count}.")
    rng = np.random.default_rng(seed)
    return [_make_patient(number, rng) for number in range(1, count + 1)]


def _make_patient(number: int, rng: np.random.Generator) -> SyntheticPatient:
    # By turn and not by chance, so that even three patients hold both kinds.
    is_negative = number % 3 == 0
    abnormal_share = rng.uniform(0.0, 0.05) if is_negative else rng.uniform(0.46, 0.70)
    stain = Stain(
        haematoxylin=rng.uniform(0.85, 1.15),
        light_green=rng.uniform(0.75, 1.25),
        eosin=rng.uniform(0.75, 1.25),
        orange_g=rng.uniform(0.75, 1.25),
    )
    return SyntheticPatient(f"SYNTH-{number:02d}", stain, abnormal_share)
