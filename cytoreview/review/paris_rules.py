"""The Paris criteria, from the rules file that a lab may change."""

import math
import tomllib
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cytoreview.errors import UserError
from cytoreview.project.labels import FEATURES
from cytoreview.system.resource_files import resource_path

_FILE_NAME = "paris_rules.toml"
_ALIKE_FROM = 0.75  # the likeness from which an unknown key is taken for a mistyped one
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]  # the bounds also keep out nan and inf


@dataclass(frozen=True)
class Feature:
    title: str
    hint: str = ""
    measured_from: _Amount | None = None  # a lab's copy may leave it to ours

    def is_met_by(self, value: float | None) -> bool:
        return value is not None and value >= (self.measured_from or 0)


@dataclass(frozen=True)
class Grade:
    title: str
    features: Annotated[int, msgspec.Meta(ge=0, le=len(FEATURES))]
    nc_from: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    nc_below: Annotated[float, msgspec.Meta(gt=0, le=2)] | None = None
    hint: str = ""

    @property
    def nc_text(self) -> str:
        bounds = []
        if self.nc_from is not None:
            bounds.append(f"≥ {self.nc_from:g}")
        if self.nc_below is not None:
            bounds.append(f"< {self.nc_below:g}")
        return ", ".join(bounds)

    @property
    def features_text(self) -> str:
        return f"{self.features} of {len(FEATURES)}" if self.features else "none"

    @property
    def nc_range(self) -> tuple[float, float]:
        """From the first, and below the second."""
        return self.nc_from or 0, self.nc_below or math.inf

    def fits(self, nc_ratio: float, features: int) -> bool:
        lowest, too_high = self.nc_range
        return features >= self.features and lowest <= nc_ratio < too_high


@dataclass(frozen=True)
class CaseRules:
    """The defaults are for a lab's copy that has none."""

    many_voided: Annotated[int, msgspec.Meta(ge=1)] = 5
    many_instrumented: Annotated[int, msgspec.Meta(ge=1)] = 10
    top_cells: Annotated[int, msgspec.Meta(ge=1)] = 20
    least_voided_ml: _Amount = 25


@dataclass(frozen=True)
class NormalRules:
    """What else keeps a cell from the least severe grade. The defaults are for a lab's copy that has none."""

    enlarged_from: _Amount = 1.5
    crowded_from: _Amount = 0.5


@dataclass(frozen=True)
class ParisRules:
    features: dict[str, Feature]
    grades: list[Grade]  # the least severe first
    case: CaseRules = CaseRules()
    normal: NormalRules = NormalRules()

    def grade_of(self, nc_ratio: float, features: int) -> Grade:
        """The most severe grade whose criteria are all met, or else the least severe."""
        for grade in reversed(self.grades):
            if grade.fits(nc_ratio, features):
                return grade
        return self.grades[0]

    @property
    def nc_marks(self) -> list[float]:
        return sorted({grade.nc_from for grade in self.grades if grade.nc_from})


def describe_grade(grade: Grade) -> str:
    return f"{grade.title}: N:C {grade.nc_text or 'any'}, features {grade.features_text}"


def load_rules(project_folder: Path | None = None) -> ParisRules:
    """The project's own copy of the rules if it has one, and otherwise ours."""
    path = rules_file(project_folder)
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
        rules = msgspec.convert(written, ParisRules)
        _refuse_unusable(rules)
        _refuse_stray_keys(written)
    except UnicodeError as error:
        raise UserError(
            f"{path} is not UTF-8 text. Save it as that, or delete it to use the standard rules."
        ) from error
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path} cannot be read: {error}. Mend it, or delete it to use the standard rules.") from error
    for name, feature in rules.features.items():
        if feature.measured_from is None:
            rules.features[name] = replace(feature, measured_from=load_rules().features[name].measured_from)
    return rules


def rules_file(project_folder: Path | None) -> Path:
    if project_folder and (project_folder / _FILE_NAME).is_file():
        return project_folder / _FILE_NAME
    return resource_path(_FILE_NAME)


def _refuse_unusable(rules: ParisRules) -> None:
    if set(rules.features) != set(FEATURES):
        raise ValueError(f"its features must be {', '.join(FEATURES)}")
    if not rules.grades:
        raise ValueError("it has no grades")
    for grade in rules.grades:
        lowest, too_high = grade.nc_range
        if lowest >= too_high:
            raise ValueError(f'the nc_from of "{grade.title}" must be less than its nc_below')


def _refuse_stray_keys(written: dict[str, Any]) -> None:
    """A mistyped or misplaced limit would leave ours in force unseen. A key that is like none is a lab's own note."""
    sections: dict[type, list[dict[str, Any]]] = {
        ParisRules: [written],
        Feature: list(written["features"].values()),
        Grade: written["grades"],
        CaseRules: [written.get("case", {})],
        NormalRules: [written.get("normal", {})],
    }
    keys = {kind: {field.name for field in fields(kind)} for kind in sections}
    limits = set().union(*keys.values()) - {"title", "hint"}
    for kind, tables in sections.items():
        stray_keys = [key for table in tables for key in table if key not in keys[kind]]
        for key in stray_keys:
            if key in limits:
                raise ValueError(f'"{key}" is under the wrong heading')
            if meant := get_close_matches(key.lower(), limits, n=1, cutoff=_ALIKE_FROM):
                raise ValueError(f'"{key}" should probably be "{meant[0]}"')
