"""Commands that find cells, measure them, and adapt the detector."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cytoreview.cli.console import JsonFlag, ProjectArgument, report, run
from cytoreview.cli.model_commands import DeviceOption
from cytoreview.project.store import Project, default_reader


def a_number(value: float | None) -> float | None:
    if value != value:
        raise typer.BadParameter("That is not a number.")
    return value


DetectorOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help='From train-detector, or "standard". [default: the one that the project uses]'),
]
NucleusOption = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        min=6,
        max=400,
        callback=a_number,
        help="A typical nucleus's width in pixels, where the pixel size is unknown. [default: estimated]",
    ),
]
DetectorSensitivity = Annotated[
    float,
    typer.Option(metavar="X", min=0, max=1, callback=a_number, help="From 0, for few extras, to 1, for few misses."),
]


def detect(
    project: ProjectArgument,
    detector: DetectorOption = None,
    sensitivity: DetectorSensitivity = 0.5,
    nucleus_px: NucleusOption = None,
    measure: Annotated[bool, typer.Option("--measure", help="Then outline and measure the cells.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the cells on the project's fields. Cells that a person has touched stay as they are."""
    from cytoreview.workflows.analysis_text import describe_detection
    from cytoreview.workflows.detect import detect as detect_workflow
    from cytoreview.workflows.outcomes import DetectRequest

    request = DetectRequest(str(detector) if detector else None, nucleus_px, None, sensitivity, measure)
    with Project(project) as opened:
        outcome = run(detect_workflow(opened, request, default_reader()))
    report(as_json, asdict(outcome), describe_detection(outcome), outcome.warnings, outcome.problems)


def measure(
    project: ProjectArgument,
    detector: DetectorOption = None,
    nucleus_px: NucleusOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Outline the project's cells and take the Paris measurements. Outlines by people stay."""
    from cytoreview.workflows.analysis_text import describe_measuring
    from cytoreview.workflows.measure import measure as measure_workflow
    from cytoreview.workflows.outcomes import MeasureRequest

    with Project(project) as opened:
        outcome = run(measure_workflow(opened, MeasureRequest(str(detector) if detector else None, nucleus_px)))
    report(as_json, asdict(outcome), describe_measuring(outcome), problems=outcome.problems)


def train_detector(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The detector file to write.")],
    use: Annotated[bool, typer.Option("--use", help="Also make it the one that this project uses.")] = False,
    detector: DetectorOption = None,
    steps: Annotated[int | None, typer.Option(metavar="N", min=1, help="[default: by the number of examples]")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**31)] = 0,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Adapt finding and outlining to the cells that people have marked and outlined in the project."""
    from cytoreview.workflows.analysis_text import describe_adaptation
    from cytoreview.workflows.outcomes import AdaptRequest
    from cytoreview.workflows.train_detector import train_detector as workflow

    request = AdaptRequest(str(out), use, str(detector) if detector else None, steps, seed, device)
    with Project(project) as opened:
        outcome = run(workflow(opened, request))
    lines = [*describe_adaptation(outcome), f"Wrote {out}." + (" The project now uses it." if use else "")]
    report(as_json, asdict(outcome), "\n".join(lines), problems=outcome.problems)
