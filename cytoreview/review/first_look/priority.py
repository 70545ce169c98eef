"""Orders cells for a first look, from their measurements alone. A priority runs from 0 to 1, and is no probability.

It is a weighted sum of signs, each from 0 to 1. The manual lists them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cytoreview.measurements import diameters_of
from cytoreview.project.cell_columns import TYPES, Ids
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.first_look.benign import Standard
from cytoreview.review.first_look.groups import Company
from training.stats.calibration import Floats


class _Sign(NamedTuple):
    weight: float
    benign: float  # the value at which it counts for a tenth of its weight
    marked: float  # and for nine tenths
    words: str


# Only the size has a figure. The worksheet gives the others, and takes darkness against the reference cell.
_SIGNS = {
    "size": _Sign(0.35, 1.0, 1.8, "Large nucleus: {:.1f}× the usual width"),
    "darkness": _Sign(0.2, 1.0, 2.0, "Dark nucleus"),
    "nc_ratio": _Sign(0.25, 0.15, 0.65, "Raised N:C ratio"),
    "irregularity": _Sign(0.05, 0.04, 0.12, "Uneven nuclear outline"),
    "coarseness": _Sign(0.05, 0.05, 0.13, "Coarse chromatin"),
    "variation": _Sign(0.05, 0.1, 0.3, "Its group's nuclei vary in size"),
    "crowding": _Sign(0.05, 0.2, 0.8, "Crowded"),
}
_WORTH_SAYING = 0.5  # of a sign's weight
_WORTH_SAYING_LOWERED = 0.8
_TOP_CELLS = 5
# Factors by which a priority is lowered.
_UNSURE = 0.5
_FOUND_SCORES = (0.2, 0.6)  # from the finder's threshold, at which that factor holds, to where it is gone
_BLURRED = 0.6
_NOT_UROTHELIAL = 0.5
_TYPE_WORDS = {"squamous": "a squamous cell", "inflammatory": "a white cell", "red": "a red cell", "debris": "debris"}


def case_priority(priorities: Floats) -> float | None:
    """The mean of its five highest, so that one odd cell does not decide. None if no cell is measured."""
    known = priorities[~np.isnan(priorities)]
    if not len(known):
        return None
    return float(np.sort(known)[-_TOP_CELLS:].mean())


def describe_rank(reasons: Sequence[str]) -> str:
    return " ".join(f"{each}." for each in reasons) or "Nothing stands out in its measurements."


def type_in_words(cell_type: str | None) -> str:
    return _TYPE_WORDS.get(cell_type or "", "a urothelial cell")


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of some measured cells."""

    snapshot: Snapshot
    ids: Ids
    standard: Standard
    company: Company

    def priorities(self) -> Floats:
        total = np.zeros(len(self.ids))
        for points in self._points(self._values()).values():
            total += points
        for factor in self._discounts().values():
            total *= factor
        return total

    def reasons(self, leave_out: Collection[str] = ()) -> list[str]:
        """For the first cell: what raises it, the weightiest first, and then what lowers it."""
        values = self._values()
        points = {name: float(each[0]) for name, each in self._points(values).items()}
        reasons = []
        for name in sorted(points, key=lambda name: -points[name]):
            sign = _SIGNS[name]
            if name not in leave_out and _strength(values[name], sign)[0] >= _WORTH_SAYING:
                reasons.append(sign.words.format(values[name][0]))
        for words, factor in self._discounts().items():
            if factor[0] < _WORTH_SAYING_LOWERED:
                cell_type = type_in_words(TYPES[self.snapshot.columns.cell_type[self.ids[0]]])
                reasons.append(f"Ranked lower, since {words.format(cell_type)}")
        return reasons

    def _values(self) -> dict[str, Floats]:
        columns = self.snapshot.columns
        ids = self.ids
        return {
            "size": diameters_of(columns.nucleus_area[ids]) / self.standard.diameter,
            "darkness": columns.density[ids] / self.standard.density,
            "nc_ratio": columns.nucleus_area[ids] / np.maximum(columns.cell_area[ids], 1),
            "irregularity": columns.irregularity[ids],
            "coarseness": columns.coarseness[ids],
            "variation": self.company.size_variation,
            "crowding": self.company.crowding,
        }

    def _points(self, values: dict[str, Floats]) -> dict[str, Floats]:
        strengths = {name: _strength(values[name], sign) for name, sign in _SIGNS.items()}
        # A small nucleus is often dark for being shrunken or a white cell's. Where the size is unknown, N:C tells.
        largeness = np.where(np.isnan(values["size"]), strengths["nc_ratio"], strengths["size"])
        strengths["darkness"] *= np.sqrt(largeness)
        return {name: sign.weight * strengths[name] for name, sign in _SIGNS.items()}

    def _discounts(self) -> dict[str, Floats]:
        columns = self.snapshot.columns
        ids = self.ids
        found_score = np.nan_to_num(columns.found_score[ids], nan=1)  # a person's mark leaves no doubt
        return {
            "the detector is unsure that it is a cell": np.interp(found_score, _FOUND_SCORES, (_UNSURE, 1)),
            "it is out of focus": np.where(columns.have_flag(ids, "blurred"), _BLURRED, 1),
            "it is taken for {}": np.where(columns.are_of_type(ids, None, "urothelial"), 1, _NOT_UROTHELIAL),
            "its outline has no nucleus": np.where(np.isnan(columns.density[ids]), 0.0, 1),
        }


def _strength(values: Floats, sign: _Sign) -> Floats:
    """A logistic curve, so that no two values tie. What was not measured counts for nothing."""
    position = (values - sign.benign) / (sign.marked - sign.benign)
    strength: Floats = 0.5 + 0.5 * np.tanh(np.log(9) * (position - 0.5))
    return np.nan_to_num(strength)
