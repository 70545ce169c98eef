"""Invented specimens: how much of each thing a urine with a given finding holds."""

import zlib
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np

from cytoreview.synthetic.morphology import Grade
from cytoreview.synthetic.patients import Stain

Finding = Literal["clean", "inflamed", "atypical", "high-grade"]


@dataclass(frozen=True)
class Background:
    """Per mm², but for `haze`, which is an amount of dye."""

    squamous: float
    degenerate: float
    neutrophils: float
    neutrophil_clumps: float
    red_cells: float
    granular_debris: float
    necrosis: float
    mucus_strands: float
    crystals: float
    bacterial_colonies: float
    haze: float


@dataclass(frozen=True)
class Urothelium:
    """Per mm². `grades` are the shares of each among the abnormal cells."""

    benign_cells: float
    benign_sheets: float
    benign_balls: float
    abnormal_cells: float
    abnormal_balls: float
    grades: dict[Grade, float]


@dataclass(frozen=True)
class SyntheticSpecimen:
    """One slide. `violet` is how much eosin goes with its haematoxylin, which differs from one lab to the next."""

    name: str
    urothelium: Urothelium
    background: Background
    stain: Stain
    violet: float


_UROTHELIUM: dict[Finding, Urothelium] = {
    "clean": Urothelium(200, 18, 9, 0, 0, {}),
    "inflamed": Urothelium(200, 12, 6, 0, 0, {}),
    "atypical": Urothelium(150, 10, 3, 110, 13, {"atypical": 1.0}),
    "high-grade": Urothelium(110, 6, 0, 210, 26, {"atypical": 0.08, "suspicious": 0.17, "high-grade": 0.75}),
}
_BACKGROUNDS: dict[Finding, Background] = {
    "clean": Background(110, 45, 70, 0, 40, 220, 6, 10, 22, 0, 0.05),
    "inflamed": Background(55, 70, 1500, 85, 260, 380, 40, 26, 4, 40, 0.17),
    "atypical": Background(55, 55, 300, 14, 220, 300, 20, 14, 6, 4, 0.09),
    "high-grade": Background(26, 55, 420, 24, 750, 380, 75, 12, 0, 0, 0.15),
}


def make_specimen(name: str, finding: Finding) -> SyntheticSpecimen:
    """The name decides the stain, and how this specimen differs from others with its finding."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    background = Background(*(amount * rng.lognormal(0.0, 0.3) for amount in astuple(_BACKGROUNDS[finding])))
    violet = rng.uniform(0.0, 0.24)
    stain = Stain(
        haematoxylin=rng.uniform(0.72, 0.9),
        light_green=rng.uniform(1.25, 1.6) - 2 * violet,
        eosin=rng.uniform(0.85, 1.2),
        orange_g=rng.uniform(0.5, 1.0),
    )
    return SyntheticSpecimen(name, _UROTHELIUM[finding], background, stain, violet)
