"""Commands that make and describe a project."""

from typing import Annotated

import typer

from cytoreview.cli.console import report
from cytoreview.cli.options import JsonFlag, ProjectArgument
from cytoreview.errors import UserError
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.wording import counted


def new(
    project: ProjectArgument,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="The project's own classes, in place of the Paris labels."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make an empty project."""
    try:
        scheme = LabelScheme() if classes is None else LabelScheme.with_classes(classes.split(","))
    except UserError as error:
        raise typer.BadParameter(str(error), param_hint="--classes") from error
    with Project.create(project, scheme) as made:
        labels = [label.name for label in scheme.labels]
        text = f"Made {made.folder}. Labels: {', '.join(labels)}."
        report(as_json, {"project": str(made.folder), "labels": labels}, text)


def info(project: ProjectArgument, as_json: JsonFlag = False) -> None:
    """Count the images, cells, patients, labels and models."""
    with Project(project, upgrade=False) as opened:
        snapshot = opened.snapshot()
    labels = snapshot.label_counts()
    unlabelled = len(snapshot.cells) - sum(labels.values())
    model = str(snapshot.model_in_use.path) if snapshot.model_in_use else None
    images = len(snapshot.images)
    cells = len(snapshot.cells)
    patients = len(snapshot.patients)
    lines = [f"{counted(images, 'image')}, {counted(cells, 'cell')}, {counted(patients, 'patient')}"]
    for name, count in {**labels, "unlabelled": unlabelled}.items():
        lines.append(f"  {name}: {count:,}")
    models = counted(len(snapshot.models), "model")
    lines.append(f"{models}; in use: {model}" if model else models)
    document = {
        "images": images,
        "cells": cells,
        "patients": patients,
        "labels": labels,
        "unlabelled": unlabelled,
        "classes": snapshot.settings.scheme.classes,
        "models": len(snapshot.models),
        "model_in_use": model,
        "synthetic": snapshot.settings.synthetic,
    }
    report(as_json, document, "\n".join(lines))
