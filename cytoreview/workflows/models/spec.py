"""The jobs that train and score: what each is asked for, and what it reports."""

from dataclasses import dataclass, field

from cytoreview.review.model_text import describe_comparison
from cytoreview.review.trust import LEARNT_NOTHING
from cytoreview.wording import counted
from cytoreview.workflows.jobs.job import Done, Job, Summary
from training.card import ModelCard
from training.recipe import DeviceChoice, Recipe
from training.stats.comparison import Comparison
from training.stats.evaluation import Figures
from training.stats.splits import Side
from training.study.results import Variant


@dataclass(frozen=True)
class TrainRequest:
    recipe: Recipe
    device: DeviceChoice = "auto"
    weights_folder: str | None = None
    use_even_if_worse: bool = False
    from_outcomes: bool = False  # of whole cases, and any cell labels
    follow_up_only: bool = False  # no reported category stands in for an outcome
    screened: str | None = None  # a results folder with features, whose cases train too
    patients: str | None = None  # the table with those cases' outcomes
    encoding: str | None = None  # of that table


@dataclass(frozen=True)
class PredictRequest:
    model_file: str | None = None  # None for the model in use
    device: DeviceChoice = "auto"
    only_unscored: bool = False  # the scores that the model has given already are kept
    put_in_use: bool = True  # otherwise the file's model scores the cells, and the one in use stays so


@dataclass(frozen=True)
class ScoringOutcome:
    """`problems` name the images whose cells could not be scored. With those, a model displaces no other."""

    cells: int
    seconds: float
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    in_use: bool = True

    def describe(self) -> Summary:
        headline = f"Scored {counted(self.cells, 'cell')}" if self.in_use else "The last model stays in use"
        return Summary(headline, self.warnings, self.problems)


@dataclass(frozen=True)
class CopyReport:
    """`sets` has the names of the images that show one picture, for each such picture. `notes` are for people."""

    sets: list[list[str]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrainingOutcome:
    card: ModelCard
    device: str
    split: dict[Side, list[str]]
    exits: list[Figures]
    scoring: ScoringOutcome
    comparison: Comparison | None
    in_use: bool
    copies: CopyReport = field(default_factory=CopyReport)
    warnings: list[str] = field(default_factory=list)  # about this run, besides those on the card

    @property
    def is_set_aside(self) -> bool:
        """The new model was worse than the one in use."""
        return not (self.in_use or self.scoring.problems or self.scoring.warnings or self.has_learnt_nothing)

    @property
    def has_learnt_nothing(self) -> bool:
        return self.card.outcomes is not None and not self.card.outcomes.has_learnt

    def describe(self) -> Summary:
        details = [*self.scoring.warnings, *self.copies.notes, *self.warnings]
        if self.comparison:
            details.append(describe_comparison(self.comparison, self.in_use))
        if self.has_learnt_nothing:
            return Summary(LEARNT_NOTHING, [self.card.warnings[0], *details], self.scoring.problems, is_news=True)
        if self.scoring.problems:
            headline = "The new model is in use" if self.in_use else "The last model stays in use"
        elif self.in_use:
            headline = "Training finished"
        else:
            headline = "Training finished, but the last model stays"
        return Summary(headline, details, self.scoring.problems)


@dataclass(frozen=True)
class RecalibrateRequest:
    model: str | None = None  # None for the model in use
    out: str | None = None
    use: bool = False
    device: DeviceChoice = "auto"


@dataclass(frozen=True)
class RecalibrationOutcome:
    card: ModelCard
    file: str
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    in_use: bool = False

    def describe(self) -> Summary:
        headline = "The recalibrated model is in use" if self.in_use else "The model is recalibrated, but not in use"
        return Summary(headline, self.warnings, self.problems)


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
    copies: CopyReport = field(default_factory=CopyReport)
    warnings: list[str] = field(default_factory=list)

    def describe(self) -> Summary:
        warnings = [*self.warnings, *self.copies.notes]
        return Summary("The study finished", warnings, is_news=bool(warnings))


@dataclass(frozen=True)
class HeatMapsRequest:
    model_file: str


@dataclass(frozen=True)
class HeatMapRequest:
    image_id: int
    box: tuple[float, float, float]
    target: int
    plane: int = 0


@dataclass(frozen=True)
class HeatMaps:
    """One square of bytes for each exit and the combination, or none if the image cannot be read."""

    request: HeatMapRequest
    size: int
    maps: list[bytes]


@dataclass(frozen=True)
class AppearanceRequest:
    also: tuple[int, ...] = ()  # cells that must be looked at, where only a sample of the project is


@dataclass(frozen=True)
class CurveRequest:
    weights_folder: str | None = None


@dataclass(frozen=True)
class CurvePoint:
    labels: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningCurve:
    points: list[CurvePoint]
    cells: int  # that it was judged on
    is_rising: bool

    @property
    def verdict(self) -> str:
        if len(self.points) < 2:
            return "There are too few labels for a curve. More will help."
        step = f"Going from {self.points[-2].labels:,} to {self.points[-1].labels:,} labels"
        if self.is_rising:
            return f"More labels still help. {step} clearly improved the probabilities."
        return (
            f"{step} made no clear difference on these {self.cells:,} cells. New patients, or checking labels, may "
            "help more."
        )

    def describe(self) -> Summary:
        return Summary("The learning curve is ready")


TRAIN = Job(
    "Training",
    TrainRequest,
    TrainingOutcome,
    "cytoreview.workflows.models.train:retrain",
    saves="a model",
    stays_warm=lambda request: request.recipe.preset == "quick" and not request.from_outcomes,
    warm_imports=("training.networks.variation",),
)
PREDICT = Job(
    "Scoring", PredictRequest, ScoringOutcome, "cytoreview.workflows.models.predict:predict_job", saves="a model"
)
RECALIBRATE = Job(
    "Recalibrating",
    RecalibrateRequest,
    RecalibrationOutcome,
    "cytoreview.workflows.models.recalibrate:recalibrate",
    saves="a model",
)
STUDY = Job("The study", StudyRequest, StudyOutcome, "cytoreview.workflows.models.paper_study:study")
APPEARANCE = Job(
    "Looking at the cells", AppearanceRequest, Done, "cytoreview.workflows.models.cell_appearance:record_appearance"
)
CURVE = Job(
    "The learning curve", CurveRequest, LearningCurve, "cytoreview.workflows.models.learning_curve:learning_curve"
)
HEAT_MAPS = Job(
    "Heat maps",
    HeatMapsRequest,
    Done,
    "cytoreview.workflows.models.heat_maps:serve_heat_maps",
    converses=(HeatMapRequest, HeatMaps),
)
