"""Commands that train and apply models. torch is imported only once a command is known to be usable."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cytoreview import DISCLAIMER
from cytoreview.cli.console import JsonFlag, ProjectArgument, report, run
from cytoreview.errors import explain
from cytoreview.project.store import Project
from cytoreview.wording import counted
from training.errors import TrainingError
from training.recipe import DeviceChoice, Loss, Preset, make_recipe

DeviceOption = Annotated[DeviceChoice, typer.Option(help="auto takes CUDA when it is there.")]


def train(
    project: ProjectArgument,
    preset: Annotated[
        Preset, typer.Option(help="quick: frozen backbone. standard: fine-tuned. paper: VGG-16 from scratch.")
    ] = "quick",
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help="A timm name, or facebook/dinov2-small.")] = None,
    width: Annotated[float | None, typer.Option(metavar="X", help="Scales the paper preset's channels.")] = None,
    loss: Annotated[Loss | None, typer.Option(help="Focal loss or cross-entropy. [default: the preset's]")] = None,
    gamma: Annotated[float | None, typer.Option(metavar="X", help="The focal loss's exponent. [default: 2]")] = None,
    alpha: Annotated[
        float | None, typer.Option(metavar="X", help="Weight of the combination's loss. [default: 1]")
    ] = None,
    beta: Annotated[float | None, typer.Option(metavar="X", help="Weight of each exit's loss. [default: 1]")] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", min=1, help="[default: the preset's]")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Never moves a placed patient.")] = 0,
    device: DeviceOption = "auto",
    weights: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of pretrained weights, for offline use.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="MODEL", help="Also write the model to this file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train, calibrate and test a model, then score every cell with it."""
    from cytoreview.workflows.model_text import describe_test
    from cytoreview.workflows.models import copy_model
    from cytoreview.workflows.outcomes import TrainRequest

    try:
        recipe = make_recipe(
            preset,
            backbone=backbone,
            width=width,
            loss=loss,
            gamma=gamma,
            alpha=alpha,
            beta=beta,
            epochs=epochs,
            seed=seed,
        )
    except TrainingError as error:
        raise typer.BadParameter(str(error)) from error
    with Project(project) as opened:
        from cytoreview.workflows.train import train as train_workflow

        outcome = run(train_workflow(opened, TrainRequest(recipe, device, str(weights) if weights else None)))
        card, path, problems = outcome.card, opened.model_path(outcome.card.uid), outcome.scoring.problems
    try:
        if out:
            copy_model(path, out)
            path = out
    except OSError as error:
        problems.append(f"{explain(error)} The model is safe in {path}.")
    document = {
        "model": str(path),
        "preset": recipe.preset,
        "classes": card.classes.names,
        "device": outcome.device,
        "temperature": card.temperature,
        "split": outcome.split,
        "grouped_by": card.source.grouped_by,
        "test": {
            **asdict(card.test),
            "cells": sum(card.sides["test"].cells),
            "ece_noise_floor": card.test_ece_floor,
            "intervals": card.test_intervals,
        },
        "exits": [{"name": name, **asdict(each)} for name, each in zip(card.exit_names, outcome.exits, strict=True)],
        "warnings": card.warnings,
        "problems": problems,
    }
    report(as_json, document, "\n".join([*describe_test(card), f"Model: {path}", DISCLAIMER]), problems=problems)


def predict(
    project: ProjectArgument,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A model file, which becomes the one in use."),
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Score every cell. Labels are never touched."""
    with Project(project) as opened:
        from cytoreview.workflows.predict import predict as predict_workflow

        outcome = run(predict_workflow(opened, model, device))
    text = f"Scored {counted(outcome.cells, 'cell')} in {outcome.seconds:.1f} s."
    report(as_json, asdict(outcome), text, problems=outcome.problems)
