"""The Paris criteria, from the rules file that a lab may change."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cytoreview.errors import UserError
from cytoreview.project.labels import FEATURES
from cytoreview.resource_files import resource_path

_FILE_NAME = "paris_rules.toml"


@dataclass(frozen=True)
class Feature:
    title: str
    hint: str = ""


@dataclass(frozen=True)
class Grade:
    title: str
    features: int
    nc_from: float | None = None
    nc_below: float | None = None
    hint: str = ""


@dataclass(frozen=True)
class ParisRules:
    features: dict[str, Feature]
    grades: list[Grade]


def load_rules(project_folder: Path | None = None) -> ParisRules:
    """The project's own copy of the rules if it has one, and otherwise ours."""
    own = project_folder / _FILE_NAME if project_folder else None
    path = own if own and own.is_file() else resource_path(_FILE_NAME)
    try:
        rules = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), ParisRules)
        if set(rules.features) != set(FEATURES):
            raise ValueError(f"its features must be {', '.join(FEATURES)}")
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path} cannot be read: {error}. Mend it, or delete it to use the standard rules.") from error
    return rules
