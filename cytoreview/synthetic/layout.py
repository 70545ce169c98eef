"""Finding a place on the field for each cell."""

import cmath

import numpy as np

NUCLEUS_SPACING_UM = 14.5
EDGE_MARGIN_UM = 7.0
ATTEMPTS = 60


class Layout:
    """The places taken so far. A position is `x + yj` in µm, and always falls on a pixel."""

    def __init__(
        self, width: int, height: int, mpp: float, mark_size: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self._mpp = mpp
        self._rng = rng
        self._far_corner = complex(width - 1, height - 1) * mpp
        self._mark_corner = complex(*mark_size) * mpp
        self._taken: list[tuple[complex, float]] = []

    def anywhere(self) -> complex:
        return complex(self._rng.uniform(0, self._far_corner.real), self._rng.uniform(0, self._far_corner.imag))

    def claim(
        self, radius_um: float, cluster: list[complex] | None = None, margin_um: float = EDGE_MARGIN_UM
    ) -> complex | None:
        """Take a free place, touching a member of `cluster` if it has any. None if there is no room."""
        for _ in range(ATTEMPTS):
            wanted = self._beside(cluster, radius_um) if cluster else self.anywhere()
            position = complex(round(wanted.real / self._mpp), round(wanted.imag / self._mpp)) * self._mpp
            if self._is_in_view(position, radius_um, margin_um) and self._is_free(position, radius_um):
                self._taken.append((position, radius_um))
                return position
        return None

    def _beside(self, cluster: list[complex], radius_um: float) -> complex:
        # Keeping the try nearest to the middle makes a compact group, and not a chain.
        reach_um = max(NUCLEUS_SPACING_UM, 1.5 * radius_um) * self._rng.uniform(1.01, 1.1)
        tries = [
            cluster[self._rng.integers(len(cluster))] + cmath.rect(reach_um, angle)
            for angle in self._rng.uniform(-np.pi, np.pi, 3)
        ]
        middle = sum(cluster) / len(cluster)
        return min(tries, key=lambda position: abs(position - middle))

    def _is_in_view(self, position: complex, radius_um: float, margin_um: float) -> bool:
        to_far_corner = self._far_corner - position
        past_mark = position - self._mark_corner
        to_edge = min(position.real, position.imag, to_far_corner.real, to_far_corner.imag)
        # Twice the radius, since a cell may trail far to one side of its nucleus.
        return to_edge >= margin_um and max(past_mark.real, past_mark.imag) > 2 * radius_um

    def _is_free(self, position: complex, radius_um: float) -> bool:
        return all(
            abs(position - other) >= max(NUCLEUS_SPACING_UM, 0.75 * (radius_um + other_radius_um))
            for other, other_radius_um in self._taken
        )
