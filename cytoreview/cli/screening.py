"""Commands that fit a cascade, study cascades, and screen slides in bulk."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cytoreview import DISCLAIMER
from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import (
    DetectorOption,
    DetectorSensitivity,
    DeviceOption,
    EncodingOption,
    JsonFlag,
    MppOption,
    NucleusOption,
    PatientsOption,
    ProjectArgument,
    finite,
    text_of,
    with_wildcards,
)
from cytoreview.project.store import DATABASE_NAME, Project
from training.cascade.card import DEFAULT_SENSITIVITY


def cascade(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="MODEL2", help="The model to write. It works wherever a model does.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="The model to speed up. [default: the one in use]")
    ] = None,
    beta: Annotated[
        float | None,
        typer.Option(
            metavar="X", min=0, max=1e9, callback=finite, help="How much speed counts in the fit. [default: 1]"
        ),
    ] = None,
    sensitivity: Annotated[
        float,
        typer.Option(
            metavar="X",
            min=0.01,
            max=1,
            callback=finite,
            help="Of the abnormal cells that the model flags, the share that the cascade must flag too.",
        ),
    ] = DEFAULT_SENSITIVITY,
    use: Annotated[bool, typer.Option("--use", help="Also put it in use, and score every cell with it.")] = False,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Speed a model up with a screening cascade.

    It is fitted on the validation patients, and tested once.
    """
    from cytoreview.review.model_text import describe_cascade
    from cytoreview.workflows.screening.spec import CascadeRequest

    request = CascadeRequest(
        model=text_of(model), beta=beta, sensitivity=sensitivity, out=str(out), use=use, device=device
    )
    with Project(project) as opened:
        from cytoreview.workflows.screening.cascade import make_cascade

        outcome = run(make_cascade(opened, request))
    card = outcome.card
    fitted = card.cascade
    assert fitted is not None and fitted.test is not None
    document = {
        "model": outcome.file,
        "beta": fitted.beta,
        "sensitivity": fitted.sensitivity,
        "threshold": fitted.flagged_from,
        "stages": [{"name": stage.name, "seconds": stage.seconds} for stage in fitted.stages],
        "whole_seconds": fitted.whole_seconds,
        "validation": asdict(fitted.setting.validation),
        "test": {**asdict(fitted.test), **asdict(card.test)},
        "has_stand_ins": fitted.has_stand_ins,
        "settings": [{"sensitivity": each.sensitivity, **asdict(each.validation)} for each in fitted.settings],
        "warnings": card.warnings,
        "problems": outcome.problems,
    }
    lines = [f"{heading}: {words}" for heading, words in describe_cascade(card).items()]
    report(as_json, document, "\n".join([*lines, f"Model: {outcome.file}", DISCLAIMER]), problems=outcome.problems)


def cascade_study(
    source: Annotated[Path, typer.Argument(metavar="TABLE", help="A table, or a project's folder.")],
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The table's column of 0 and 1.")] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME:COST:COLUMN,COLUMN...", help="One for each stage, in their order.")
    ] = None,
    patient: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help='The column of patient ids. [default: "patient", if it is there]'),
    ] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="How many splits to average.")] = 10,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Sets the random splits.")] = 0,
    cumulative: Annotated[
        bool, typer.Option("--cumulative", help="Each stage also sees the groups before it.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare kinds of cascade.

    Jointly trained ones are set against a single stage, and against those trained in sequence.
    """
    from cytoreview.review.model_text import METHOD_HEADINGS, method_row
    from cytoreview.workflows.screening.spec import CascadeStudyRequest, parse_groups

    is_project = source.is_dir() or source.name == DATABASE_NAME
    names_columns = bool(label or group)
    names_all_columns = bool(label and group)
    if (is_project and names_columns) or (not is_project and not names_all_columns):
        raise typer.BadParameter("A table needs --label and --group, and a project takes neither.")
    try:
        groups = parse_groups(group or [], label or "")
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--group") from error
    from cytoreview.workflows.screening.cascade_study import cascade_study as workflow

    request = CascadeStudyRequest(
        source=str(source),
        label=label or "",
        groups=groups,
        patient=patient,
        repeats=repeats,
        seed=seed,
        cumulative=cumulative,
    )
    outcome = run(workflow(request))
    lines = columns([METHOD_HEADINGS, *map(method_row, outcome.methods)])
    report(as_json, asdict(outcome), "\n".join([*lines, outcome.verdict]))


def screen(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, slides and folders.")],
    model: Annotated[
        Path, typer.Option("--model", metavar="MODEL", help="A model file. One with a cascade is faster.")
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="The folder for the results. Give the same one to continue an interrupted run."
        ),
    ],
    patients: PatientsOption = None,
    encoding: EncodingOption = None,
    mpp: MppOption = None,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Use N processes on this computer.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Join the lab's Dask cluster.")] = None,
    detector: DetectorOption = None,
    sensitivity: DetectorSensitivity = 0.5,
    nucleus_px: NucleusOption = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            min=0.0001,
            max=0.9999,
            callback=finite,
            help="Flag cells with this probability or more. [default: the model's threshold]",
        ),
    ] = None,
    measure_all: Annotated[
        bool, typer.Option("--measure-all", help="Measure every epithelial cell of a slide, not only the suspicious.")
    ] = False,
    features: Annotated[
        bool,
        typer.Option(
            "--features", help="Also keep what train --from outcomes --screened needs to learn from these cases."
        ),
    ] = False,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Find, measure and score the cells of many images.

    Writes a cell table for each image or slide, and summary.csv.
    """
    from cytoreview.workflows.screening.spec import ScreenRequest

    if workers and scheduler:
        raise typer.BadParameter("Give --workers or --scheduler, not both.")
    from cytoreview.workflows.screening.screen import screen as workflow

    request = ScreenRequest(
        paths=tuple(map(str, with_wildcards(paths))),
        model=str(model),
        out=str(out),
        patients=text_of(patients),
        mpp=mpp,
        workers=workers,
        scheduler=scheduler,
        detector=text_of(detector),
        sensitivity=sensitivity,
        nucleus_px=nucleus_px,
        device=device,
        encoding=encoding,
        threshold=threshold,
        measure_all=measure_all,
        keep_features=features,
    )
    outcome = run(workflow(request))
    words = f"{outcome.describe().headline}\nSee {outcome.summary}. {DISCLAIMER}"
    report(as_json, asdict(outcome), words, outcome.warnings, outcome.problems)
