"""How cells lie together: in a flat sheet, or heaped into a ball."""

import cmath
from typing import NamedTuple

import numpy as np

from cytoreview.synthetic import outlines
from cytoreview.synthetic.patch import Patch, ramp

_TRIES = 8


class Seat(NamedTuple):
    """A cell's place in µm from its group's middle, and how far it lies out of focus."""

    offset: complex
    defocus_um: float


def packed(count: int, spacing_um: float, rng: np.random.Generator) -> list[complex]:
    """Places about `spacing_um` apart, in an uneven, longish heap around 0."""
    axis = cmath.rect(1.0, rng.uniform(-np.pi, np.pi))
    elongation = rng.uniform(1.0, 2.0)
    places = np.zeros(1, complex)
    while len(places) < count:
        steps = spacing_um * rng.uniform(0.95, 1.2, _TRIES) * np.exp(1j * rng.uniform(-np.pi, np.pi, _TRIES))
        tries = rng.choice(places, _TRIES) + steps
        free = tries[np.abs(tries[:, None] - places).min(axis=1) >= 0.9 * spacing_um]
        if len(free):
            places = np.append(places, free[np.hypot(free.real / elongation, free.imag).argmin()])
    return [complex(place) * axis for place in places - places.mean()]


def sheet(count: int, spacing_um: float, rng: np.random.Generator) -> list[Seat]:
    return [Seat(place, rng.normal(0.0, 0.14)) for place in packed(count, spacing_um, rng)]


def ball(count: int, spacing_um: float, rng: np.random.Generator) -> tuple[list[Seat], list[Seat]]:
    """The cells in view, and those beneath them, which are only shadows."""
    upper = [Seat(place, rng.normal(0.0, 0.25)) for place in packed(count, spacing_um, rng)]
    above = rng.choice(count, count // 2, replace=False)
    lower = []
    for index in above:
        shift = cmath.rect(0.55 * spacing_um, rng.uniform(-np.pi, np.pi))
        lower.append(Seat(0.85 * upper[index].offset + shift, rng.uniform(0.6, 1.4)))
    return upper, lower


def radius_of(seats: list[Seat], spacing_um: float) -> float:
    return max(abs(seat.offset) for seat in seats) + 0.6 * spacing_um


def draw_core(seats: list[Seat], spacing_um: float, redness: float, mpp: float, rng: np.random.Generator) -> Patch:
    """The cytoplasm that binds a ball. Its thick middle traps eosin, which the rinses do not reach."""
    patch = Patch(radius_of(seats, spacing_um) + 0.3 * spacing_um, mpp, rng)
    nearness = np.zeros_like(patch.eosin)
    for seat in seats:
        across = np.exp(-(((patch.x - seat.offset.real) / (0.75 * spacing_um)) ** 2))
        down = np.exp(-(((patch.y - seat.offset.imag) / (0.75 * spacing_um)) ** 2))
        nearness += across * down
    body = ramp(nearness, 0.5, 0.62) * np.exp(0.15 * patch.noise(0.3) + 0.15 * patch.noise(1.5))
    thickness = ramp(nearness, 0.9, 1.9) * ramp(patch.depth(outlines.oval(patch.x.max(), 1.0, 0.0)), 0.0, 30.0)
    patch.light_green += 0.17 * body * (1 - 0.7 * thickness)
    patch.haematoxylin += 0.13 * body
    patch.eosin += redness * body * thickness
    patch.orange_g += 0.3 * redness * body * thickness
    return patch
