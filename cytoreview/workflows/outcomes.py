"""What long work is asked for, and what it reports. Needs no torch."""

from dataclasses import dataclass, field

from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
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
    plane: int = 0


@dataclass(frozen=True)
class HeatMaps:
    """One square of bytes for each exit and the combination, or none if the image cannot be read."""

    request: HeatMapRequest
    size: int
    maps: list[bytes]


@dataclass(frozen=True)
class MeasureRequest:
    detector: str | None = None
    nucleus_px: float | None = None  # a typical nucleus's diameter, for images without a pixel size
    images: tuple[int, ...] | None = None  # None for all

    def chosen_images(self, snapshot: Snapshot) -> list[Image]:
        ids = snapshot.images if self.images is None else self.images
        return [snapshot.images[each] for each in ids if each in snapshot.images]


@dataclass(frozen=True)
class DetectRequest(MeasureRequest):
    sensitivity: float = 0.5
    measure: bool = False


@dataclass
class DetectionOutcome:
    """`found` counts cells that were marked already, and `added` does not. `seconds` leave out measuring."""

    images: int = 0
    found: int = 0
    added: int = 0
    withdrawn: int = 0
    megapixels: float = 0.0
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class MeasuringOutcome:
    cells: int = 0
    flagged: int = 0
    kept: int = 0  # outlines by people
    seconds: float = 0.0
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class AdaptRequest:
    out: str | None = None
    use: bool = False
    detector: str | None = None  # to start from
    steps: int | None = None
    seed: int = 0
    device: DeviceChoice = "auto"


@dataclass(frozen=True)
class BeforeAndAfter:
    cells: int
    before: dict[str, float]
    after: dict[str, float]
    is_used: bool


@dataclass
class AdaptationOutcome:
    """A part is None if it had too few examples, or none to hold out."""

    file: str
    marks: int
    outlines: int
    finding: BeforeAndAfter | None = None
    outlining: BeforeAndAfter | None = None
    problems: list[str] = field(default_factory=list)
