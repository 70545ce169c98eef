"""What training and scoring are asked for, and what they report. Needs no torch."""

from dataclasses import dataclass, field

from training.card import ModelCard
from training.evaluation import Figures
from training.recipe import DeviceChoice, Recipe
from training.splits import Side


@dataclass(frozen=True)
class TrainRequest:
    recipe: Recipe
    device: DeviceChoice = "auto"
    weights_folder: str | None = None


@dataclass(frozen=True)
class ScoringOutcome:
    """`problems` name the images whose cells could not be scored."""

    cells: int
    seconds: float
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrainingOutcome:
    card: ModelCard
    device: str
    split: dict[Side, list[str]]
    exits: list[Figures]
    scoring: ScoringOutcome
