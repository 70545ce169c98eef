"""The Paris criteria, from the rules file that a lab may change."""

import math
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec

from cytoreview.errors import UserError
from cytoreview.project.labels import FEATURES
from cytoreview.resource_files import resource_path

_FILE_NAME = "paris_rules.toml"


@dataclass(frozen=True)
class Feature:
    title: str
    hint: str = ""
    measured_from: float | None = None  # a lab's copy may leave it to ours


@dataclass(frozen=True)
class Grade:
    title: str
    features: int
    nc_from: float | None = None
    nc_below: float | None = None
    hint: str = ""

    @property
    def nc_text(self) -> str:
        bounds = (("≥", self.nc_from), ("<", self.nc_below))
        return ", ".join(f"{sign} {value:g}" for sign, value in bounds if value is not None)

    @property
    def features_text(self) -> str:
        return f"{self.features} of {len(FEATURES)}" if self.features else "none"

    def fits(self, nc_ratio: float, features: int) -> bool:
        return features >= self.features and (self.nc_from or 0) <= nc_ratio < (self.nc_below or math.inf)


@dataclass(frozen=True)
class CaseRules:
    """The defaults are for a lab's copy that has none."""

    many_voided: Annotated[int, msgspec.Meta(ge=1)] = 5
    many_instrumented: Annotated[int, msgspec.Meta(ge=1)] = 10
    top_cells: Annotated[int, msgspec.Meta(ge=1)] = 20
    least_voided_ml: float = 25


@dataclass(frozen=True)
class ParisRules:
    features: dict[str, Feature]
    grades: list[Grade]
    case: CaseRules = CaseRules()

    def grade_of(self, nc_ratio: float, features: int) -> Grade:
        """The most severe grade whose criteria are all met, or else the least severe."""
        return next((grade for grade in reversed(self.grades) if grade.fits(nc_ratio, features)), self.grades[0])

    @property
    def nc_marks(self) -> list[float]:
        return sorted({grade.nc_from for grade in self.grades if grade.nc_from})


def describe_grade(grade: Grade) -> str:
    return f"{grade.title}: N:C {grade.nc_text or 'any'}, features {grade.features_text}"


def load_rules(project_folder: Path | None = None) -> ParisRules:
    """The project's own copy of the rules if it has one, and otherwise ours."""
    own = project_folder / _FILE_NAME if project_folder else None
    path = own if own and own.is_file() else resource_path(_FILE_NAME)
    try:
        rules = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), ParisRules)
        if set(rules.features) != set(FEATURES):
            raise ValueError(f"its features must be {', '.join(FEATURES)}")
        if not rules.grades:
            raise ValueError("it has no grades")
        if not all(0 <= (feature.measured_from or 0) < math.inf for feature in rules.features.values()):
            raise ValueError("measured_from must be a number, 0 or more")
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path} cannot be read: {error}. Mend it, or delete it to use the standard rules.") from error
    for name, feature in rules.features.items():
        if feature.measured_from is None:
            rules.features[name] = replace(feature, measured_from=load_rules().features[name].measured_from)
    return rules
