"""What training and scoring are asked for, and what they report. Needs no torch."""

from dataclasses import dataclass, field

from training.card import ModelCard
from training.comparison import Comparison
from training.evaluation import Figures
from training.recipe import DeviceChoice, Recipe
from training.splits import Side
from training.study_results import Variant


@dataclass(frozen=True)
class TrainRequest:
    recipe: Recipe
    device: DeviceChoice = "auto"
    weights_folder: str | None = None
    use_even_if_worse: bool = False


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
    comparison: Comparison | None
    in_use: bool


@dataclass(frozen=True)
class StudyRequest:
    folder: str
    recipe: Recipe
    runs: int = 5
    gammas: tuple[float, ...] = (1.0, 2.0, 3.0)
    device: DeviceChoice = "auto"
    test_folder: str | None = None


@dataclass(frozen=True)
class StudyOutcome:
    folder: str
    device: str
    split: dict[Side, list[str]]
    variants: list[Variant]
    test_tables: list[str]  # one for each variant


@dataclass(frozen=True)
class HeatMapRequest:
    image_id: int
    box: tuple[float, float, float]
    target: int


@dataclass(frozen=True)
class HeatMaps:
    """One square of bytes for each exit and the combination, or none if the image cannot be read."""

    request: HeatMapRequest
    size: int
    maps: list[bytes]
