"""The jobs that prepare this computer."""

from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from cytoreview.workflows.jobs.job import Done, Job, Summary
from training.gpu_check.results import CardReport


@dataclass(frozen=True)
class DemoRequest:
    folder: str


@dataclass(frozen=True)
class FinishDemoRequest:
    """The demo's folder says what is left to do."""


@dataclass(frozen=True)
class DemoOutcome:
    is_from_scratch: bool = False  # its model, since the pretrained weights could not be had
    problems: tuple[str, ...] = ()

    def describe(self) -> Summary:
        details = ["With no pretrained weights, it has trained a small network from scratch."]
        return Summary("The demo is ready", details if self.is_from_scratch else [], self.problems)


@dataclass(frozen=True)
class HardwareRequest:
    """The answer comes as a `Hardware` event."""


@dataclass(frozen=True)
class CardCheckRequest:
    """It takes no settings."""


@dataclass(frozen=True)
class CardCheckOutcome:
    report: CardReport

    def describe(self) -> Summary:
        failures = self.report.failures
        headline = "The graphics card failed its check" if failures else "The graphics card passed its check"
        problems = [*failures, "Update the NVIDIA driver, and choose the CPU as device meanwhile."] if failures else []
        return Summary(headline, [self.report.device, *self.report.lines()], problems, is_news=True)


def default_demo_folder() -> Path:
    return user_data_path("CytoReview", appauthor=False) / "demo"


def demo_plan_path(folder: Path) -> Path:
    """The file is there for as long as the demo is unfinished."""
    return folder / "unfinished-demo.json"


DEMO = Job(
    "Building the demo", DemoRequest, Done, "cytoreview.workflows.demo:demo_job", needs_project=False, is_urgent=True
)
FINISH_DEMO = Job(
    "Finishing the demo", FinishDemoRequest, DemoOutcome, "cytoreview.workflows.demo:finish_demo", saves="as it goes"
)
HARDWARE = Job(
    "Looking for a GPU",
    HardwareRequest,
    Done,
    "cytoreview.workflows.maintenance.hardware:report_hardware",
    needs_project=False,
)
CARD_CHECK = Job(
    "Checking the graphics card",
    CardCheckRequest,
    CardCheckOutcome,
    "cytoreview.workflows.maintenance.hardware:check_graphics_card",
    needs_project=False,
)
