"""The jobs that find and measure cells: what each is asked for, and what it reports."""

from dataclasses import dataclass, field

from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import default_reader
from cytoreview.review.cases.contents import describe_found
from cytoreview.wording import counted
from cytoreview.workflows.jobs.job import Job, Summary
from training.detector.cell_types import CellType
from training.recipe import DeviceChoice

_ENOUGH_CELLS = 50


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
    reader: str = field(default_factory=default_reader)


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
    counts: dict[CellType, int] = field(default_factory=dict)  # of those found, and of those in carpets
    in_carpets: int = 0  # counted, and not among those found

    def count(self, cell_type: CellType | None) -> None:
        if cell_type:
            self.counts[cell_type] = self.counts.get(cell_type, 0) + 1

    def describe(self) -> Summary:
        headline = f"Found {counted(self.found, 'cell')} on {counted(self.images, 'image')}"
        headline += "." if self.added == self.found else f", {self.added:,} of them new."
        if self.withdrawn:
            headline += f" Withdrew {counted(self.withdrawn, 'untouched detection')}."
        if types := describe_found(self.counts, self.in_carpets):
            headline += f" {types}"
        return Summary(headline, self.warnings, self.problems)


@dataclass
class MeasuringOutcome:
    cells: int = 0
    flagged: int = 0
    kept: int = 0  # outlines by people
    seconds: float = 0.0
    problems: list[str] = field(default_factory=list)

    def describe(self) -> Summary:
        headline = f"Measured {counted(self.cells, 'cell')}, {self.flagged:,} of them with an unreliable outline."
        if self.kept:
            headline += f" {counted(self.kept, 'outline')} that people drew stayed unchanged."
        return Summary(headline, problems=self.problems)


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

    def change(self, figure: str, style: str) -> str:
        return f"from {self.before[figure]:{style}} to {self.after[figure]:{style}}"

    @property
    def verdict(self) -> str:
        """A sentence with a space before it, or none."""
        if not self.is_used:
            return " That is no gain, so this part stays as it was."
        if self.cells < _ENOUGH_CELLS:
            return " So few cells are only a rough guide."
        return ""


@dataclass
class AdaptationOutcome:
    """A part is None if it had too few examples, or none to hold out."""

    file: str
    marks: int
    outlines: int
    finding: BeforeAndAfter | None = None
    outlining: BeforeAndAfter | None = None
    problems: list[str] = field(default_factory=list)
    types: int = 0  # that people have corrected
    typing: BeforeAndAfter | None = None

    @property
    def findings(self) -> list[str]:
        lines = [f"Learnt from {counted(self.marks, 'marked cell')} and {counted(self.outlines, 'outline')}."]
        if self.types:
            lines[0] += f" People have corrected {counted(self.types, 'type')}."
        if part := self.finding:
            lines.append(
                f"Finding, on {counted(part.cells, 'held-out cell')}: the share found went "
                f"{part.change('recall', '.0%')}, and the detections per marked cell "
                f"{part.change('per_mark', '.1f')}.{part.verdict}"
            )
        if part := self.outlining:
            lines.append(
                f"Outlining, on {counted(part.cells, 'held-out cell')}: overlap with your nucleus (Dice) went "
                f"{part.change('nucleus_dice', '.2f')}, and the mean error of N:C {part.change('nc_error', '.3f')}."
                f"{part.verdict}"
            )
        if part := self.typing:
            lines.append(
                f"Telling cell types, on {counted(part.cells, 'held-out cell')}: the share with the right type went "
                f"{part.change('agreement', '.0%')}.{part.verdict}"
            )
        return lines

    def describe(self) -> Summary:
        next_step = "Find cells, or measure all cells, to apply it. Find cells also offers the standard detector."
        return Summary("The adapted detector is in use", [*self.findings, next_step], self.problems, is_news=True)


DETECT = Job(
    "Finding cells", DetectRequest, DetectionOutcome, "cytoreview.workflows.detection.detect:detect", saves="as it goes"
)
MEASURE = Job(
    "Measuring", MeasureRequest, MeasuringOutcome, "cytoreview.workflows.detection.measure:measure", saves="as it goes"
)
ADAPT = Job(
    "Adapting the detector", AdaptRequest, AdaptationOutcome, "cytoreview.workflows.detection.adapt:train_detector"
)
