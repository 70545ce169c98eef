"""Commands that train, study and apply models. torch is imported only once a command is known to be usable."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cytoreview import DISCLAIMER
from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import (
    CombinerOption,
    DecreasingFlag,
    DeviceOption,
    EncodingOption,
    FourCropFlag,
    JsonFlag,
    ProjectArgument,
    finite,
    text_of,
)
from cytoreview.cli.process import require_qt
from cytoreview.errors import UserError
from cytoreview.project.store import Project, default_reader
from cytoreview.wording import counted, local_time
from training.errors import TrainingError
from training.recipe import Loss, Preset, make_recipe

if TYPE_CHECKING:
    from cytoreview.review.calibration import Answers
    from cytoreview.workflows.models.spec import TrainingOutcome
    from training.card import ModelCard


def train(
    project: ProjectArgument,
    preset: Annotated[
        Preset, typer.Option(help="quick: between rounds of labelling. standard: for routine use. paper: as published.")
    ] = "quick",
    source: Annotated[
        Literal["labels", "outcomes"],
        typer.Option(
            "--from",
            help="What to learn from: the labels of cells, or the outcomes of whole cases together with any cell "
            "labels.",
        ),
    ] = "labels",
    follow_up_only: Annotated[
        bool,
        typer.Option(
            "--follow-up-only",
            help="With --from outcomes: use only cases with a follow-up, and not those that have just a reported "
            "category.",
        ),
    ] = False,
    screened: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="With --from outcomes: also learn from the cases in this results folder of screen --features.",
        ),
    ] = None,
    patients: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="The patients table with the outcomes of the screened cases.")
    ] = None,
    encoding: EncodingOption = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="The network: a timm name, or facebook/dinov2-small.")
    ] = None,
    width: Annotated[float | None, typer.Option(metavar="X", help="Scales the paper preset's channels.")] = None,
    loss: Annotated[Loss | None, typer.Option(help="Focal loss or cross-entropy. [default: the preset's]")] = None,
    gamma: Annotated[
        float | None, typer.Option(metavar="X", callback=finite, help="The focal loss's exponent. [default: 2]")
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(metavar="X", callback=finite, help="Weight of the combination's loss. [default: 1]")
    ] = None,
    beta: Annotated[
        float | None, typer.Option(metavar="X", callback=finite, help="Weight of each exit's loss. [default: 1]")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Passes over the cells. [default: the preset's]")
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=2**32 - 1,
            help="Sets the random choices. It moves no patient between training, validation and the test.",
        ),
    ] = 0,
    device: DeviceOption = "auto",
    weights: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of pretrained weights, for offline use.")
    ] = None,
    stain: Annotated[
        float,
        typer.Option(
            metavar="X",
            help="How much more to vary the stain in training. 0.04 is mild. Without this, the paper preset does not "
            "vary it.",
        ),
    ] = 0,
    sensitivity: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            callback=finite,
            help="The share of abnormal cells that the model's threshold should flag. [default: 0.95]",
        ),
    ] = None,
    four_crop: FourCropFlag = False,
    combiner: CombinerOption = "weights",
    decreasing_weights: DecreasingFlag = False,
    use: Annotated[bool, typer.Option("--use", help="Put the new model in use even if it is worse.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="MODEL", help="Also write the model to this file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train, calibrate and test a model. Then score every cell with it."""
    from cytoreview.review.model_text import describe_comparison, describe_test
    from cytoreview.review.trust import LEARNT_NOTHING
    from cytoreview.workflows.exporting.cell_table import refuse_project_file
    from cytoreview.workflows.models.library import export_model
    from cytoreview.workflows.models.spec import TrainRequest

    from_outcomes = source == "outcomes"
    has_other_settings = preset != "quick" or any(each is not None for each in (loss, gamma, alpha, beta, epochs))
    if from_outcomes and has_other_settings:
        raise typer.BadParameter("Training from outcomes uses the quick preset, and has no loss or epochs to set.")
    if (follow_up_only or screened) and not from_outcomes:
        raise typer.BadParameter("--follow-up-only and --screened need --from outcomes.")
    if patients and not screened:
        raise typer.BadParameter("--patients needs --screened. For the project's own cases, import the table.")
    if screened and backbone:
        raise typer.BadParameter("With --screened, the backbone is that of the model which screened.")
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
            stain_jitter=stain,
            sensitivity=sensitivity,
            four_crop=four_crop,
            combiner=combiner,
            decreasing_exit_weights=decreasing_weights,
        )
    except TrainingError as error:
        raise typer.BadParameter(str(error)) from error
    with Project(project) as opened:
        if out:
            refuse_project_file(opened, opened.snapshot(), out)
        from cytoreview.workflows.models.train import train as train_workflow

        request = TrainRequest(
            recipe,
            device,
            text_of(weights),
            use,
            from_outcomes,
            follow_up_only,
            text_of(screened),
            text_of(patients),
            encoding,
        )
        outcome = run(train_workflow(opened, request))
        card = outcome.card
        path, problems = export_model(opened.model_path(card.uid), out)
    problems = [*outcome.scoring.problems, *problems]
    verdict = describe_comparison(outcome.comparison, outcome.in_use)
    lines = [*describe_test(card), f"Model: {path}"]
    warnings = []
    if outcome.in_use:
        lines.append(verdict)
    elif outcome.has_learnt_nothing:
        lines.append(f"{LEARNT_NOTHING}, and is not in use.")
    elif outcome.comparison and outcome.comparison.is_worse:
        warnings.append(f'{verdict} To use it anyway, see "cytoreview models --help".')
    report(as_json, _training_document(outcome, path, problems), "\n".join([*lines, DISCLAIMER]), warnings, problems)


def _training_document(outcome: "TrainingOutcome", path: Path, problems: list[str]) -> dict[str, object]:
    card = outcome.card
    return {
        "model": str(path),
        "preset": card.recipe.preset,
        "classes": card.classes.names,
        "device": outcome.device,
        "temperature": card.temperature,
        "threshold": card.threshold,
        "split": outcome.split,
        "grouped_by": card.source.grouped_by,
        "test": {
            **asdict(card.test),
            "cells": sum(card.sides["test"].cells),
            "ece_noise_floor": card.test_ece_floor,
            "intervals": card.test_intervals,
        },
        "exits": [{"name": name, **asdict(each)} for name, each in zip(card.exit_names, outcome.exits, strict=True)],
        "outcomes": _outcomes_document(card),
        "in_use": outcome.in_use,
        "comparison": outcome.comparison,
        "copies": outcome.copies.sets,
        "copies_left_out": outcome.copies.left_out,
        "warnings": [*card.warnings, *outcome.copies.notes, *outcome.warnings, *outcome.scoring.warnings],
        "problems": problems,
    }


def _outcomes_document(card: "ModelCard") -> dict[str, object] | None:
    from cytoreview.review.outcome_text import has_shortcut

    outcomes = card.outcomes
    if outcomes is None:
        return None
    probability = outcomes.probability
    return {
        "cases": {side: asdict(counts) for side, counts in outcomes.sides.items()},
        "by_report": outcomes.by_report,
        "labelled_cells": outcomes.labelled_cells,
        "has_learnt": outcomes.has_learnt,
        "cross_validation": asdict(outcomes.cross_validation),
        "background": asdict(outcomes.background),
        "has_shortcut": has_shortcut(outcomes),
        "cells_are_calibrated": card.gives_probabilities,
        "gives_p_positive": probability is not None,
        "reliability": asdict(probability.cross_validation)["bins"] if probability else None,
    }


def study(
    project: ProjectArgument,
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="The folder for the results. Give the same one to continue an interrupted study."
        ),
    ],
    width: Annotated[float, typer.Option(metavar="X", help="Scales VGG-16's channels. 0.125 suits a CPU.")] = 1.0,
    runs: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="How many times each variant is trained, with another seed each time."),
    ] = 5,
    epochs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Passes over the cells. [default: 20]")] = None,
    gamma: Annotated[
        list[float] | None,
        typer.Option(
            metavar="X", min=0, callback=finite, help="A focal loss exponent to try. Repeatable. [default: 1, 2, 3]"
        ),
    ] = None,
    input_size: Annotated[
        int,
        typer.Option(metavar="N", min=32, max=512, help="The width in pixels to which each cell's picture is resized."),
    ] = 128,
    four_crop: FourCropFlag = False,
    combiner: CombinerOption = "weights",
    decreasing_weights: DecreasingFlag = False,
    test_folder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Test on the images under this folder, in place of the test patients."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="The first run's seed.")] = 0,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Run the eight variants of Lilli et al.

    Writes their table and figures.
    """
    from cytoreview.review.model_text import STUDY_HEADINGS, study_row
    from cytoreview.workflows.models.spec import StudyRequest

    try:
        recipe = make_recipe(
            "paper",
            width=width,
            epochs=epochs,
            input_size=input_size,
            seed=seed,
            four_crop=four_crop,
            combiner=combiner,
            decreasing_exit_weights=decreasing_weights,
        )
    except TrainingError as error:
        raise typer.BadParameter(str(error)) from error
    request = StudyRequest(
        folder=str(out),
        recipe=recipe,
        runs=runs,
        gammas=tuple(gamma or StudyRequest.gammas),
        device=device,
        test_folder=test_folder,
    )
    with Project(project) as opened:
        from cytoreview.workflows.models.paper_study import study as study_workflow

        outcome = run(study_workflow(opened, request))
    figures = list[Path]()
    warnings = []
    try:
        require_qt(for_window=False)
        from cytoreview.gui.features.study.export import save_figures

        figures = save_figures(Path(outcome.folder))
    except UserError as error:
        warnings.append(f"The figures were not drawn. {error}")
    document = {
        "variants": [
            {**asdict(each), "predictions": table}
            for each, table in zip(outcome.variants, outcome.test_tables, strict=True)
        ],
        "device": outcome.device,
        "split": outcome.split,
        "figures": [str(path) for path in figures],
        "copies": outcome.copies.sets,
        "warnings": [*outcome.warnings, *outcome.copies.notes, *warnings],
    }
    lines = columns([STUDY_HEADINGS, *map(study_row, outcome.variants)])
    report(as_json, document, "\n".join([*lines, f"Tables and figures: {outcome.folder}"]), warnings)


def predict(
    project: ProjectArgument,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A model file. It is put in use if it can score every cell."),
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            min=0,
            max=0.9999,
            callback=finite,
            help="From now on, correct the probabilities to this share of abnormal cells. 0 ends that.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            min=0,
            max=0.9999,
            callback=finite,
            help="From now on, flag cells with this probability or more. 0 goes back to the model's own threshold.",
        ),
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Score every cell. Labels are never touched."""
    with Project(project) as opened:
        from cytoreview.workflows.models.predict import predict as predict_workflow

        outcome = run(predict_workflow(opened, model, device))
        if prevalence is not None:
            with opened.edit("Set the prevalence", default_reader()) as edit:
                edit.set_prevalence(prevalence or None)
        if threshold is not None:
            with opened.edit("Set the threshold", default_reader()) as edit:
                edit.set_threshold(threshold or None)
        warnings = _about_the_threshold(opened)
    text = f"Scored {counted(outcome.cells, 'cell')} in {outcome.seconds:.1f} s."
    document = asdict(replace(outcome, warnings=outcome.warnings + warnings))
    report(as_json, document, text, warnings, outcome.problems)


def _about_the_threshold(project: Project) -> list[str]:
    from cytoreview.review.trust import describe_other_threshold
    from training.card import read_card

    settings = project.settings()
    in_use = [model for model in project.models() if model.in_use]
    if settings.threshold is None or not in_use:
        return []
    return describe_other_threshold(read_card(in_use[0].path), settings.threshold, settings.prevalence)


def recalibrate(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="MODEL2", help="The model to write.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="The model to fit. [default: the one in use]")
    ] = None,
    use: Annotated[bool, typer.Option("--use", help="Also put it in use, and score every cell with it.")] = False,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Fit another lab's model to this project's labels.

    About a hundred labelled cells correct its probabilities for your stain and prevalence. Its network stays as it is.
    """
    from cytoreview.review.calibration import review_recalibration
    from cytoreview.review.model_text import describe_recalibration, describe_threshold
    from cytoreview.workflows.models.spec import RecalibrateRequest

    with Project(project) as opened:
        from cytoreview.workflows.models.recalibrate import recalibrate as recalibrate_workflow

        outcome = run(recalibrate_workflow(opened, RecalibrateRequest(text_of(model), str(out), use, device)))
    card = outcome.card
    review = review_recalibration(card)
    assert review is not None
    document = {
        "model": outcome.file,
        "cells": len(review.after.labels),
        "before": _reliability_document(review.before),
        "after": _reliability_document(review.after),
        "prevalence": card.prevalence,
        "threshold": card.threshold,
        "in_use": outcome.in_use,
        "warnings": outcome.warnings,
        "problems": outcome.problems,
    }
    bins = _bin_rows("before", review.before) + _bin_rows("after", review.after)
    lines = [
        f"Recalibrated on {counted(len(review.after.labels), 'cell')}. {describe_recalibration(review)}",
        *columns([["", "confidence", "accuracy", "cells"], *bins]),
        describe_threshold(card),
        f"Model: {outcome.file}",
        DISCLAIMER,
    ]
    report(as_json, document, "\n".join(filter(None, lines)), problems=outcome.problems)


def _filled_bins(answers: "Answers") -> list[dict[str, float]]:
    bins = answers.reliability
    return [
        {"confidence": bins.confidence.item(index), "accuracy": bins.accuracy.item(index), "cells": count}
        for index, count in enumerate(bins.counts.tolist())
        if count
    ]


def _reliability_document(answers: "Answers") -> dict[str, object]:
    return {"ece": answers.ece, "ece_noise_floor": answers.ece_floor, "bins": _filled_bins(answers)}


def _bin_rows(title: str, answers: "Answers") -> list[list[str]]:
    return [
        [title, f"{each['confidence']:.0%}", f"{each['accuracy']:.0%}", f"{each['cells']:,}"]
        for each in _filled_bins(answers)
    ]


def models(
    project: ProjectArgument,
    use: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", help="Put this model in use, and score any cells that it has not scored yet."),
    ] = None,
    delete: Annotated[int | None, typer.Option(metavar="NUMBER", help="Delete this model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the models, put one back in use, or delete one."""
    from cytoreview.workflows.models.library import delete_model, find_model, list_models, restore_model

    problems = []
    with Project(project, upgrade=use is not None or delete is not None) as opened:
        if use is not None and not restore_model(opened, find_model(opened, use)):
            from cytoreview.workflows.models.predict import predict as predict_workflow

            problems = run(predict_workflow(opened, find_model(opened, use).path)).problems
        if delete is not None and not problems:
            delete_model(opened, find_model(opened, delete))
        listed = list_models(opened)
    lines = []
    entries = []
    for each in listed:
        stored = each.stored
        about = _describe_model(each.card) if each.card else each.problem
        in_use = " (in use)" if stored.in_use else ""
        locked = " (locked)" if stored.is_locked else ""
        lines.append(f"{stored.id:3}  {about}{in_use}{locked}")
        entry = {"number": stored.id, "in_use": stored.in_use, "locked": stored.is_locked}
        entries.append({**entry, "file": str(stored.path), "card": each.card})
    report(as_json, {"models": entries, "problems": problems}, "\n".join(lines) or "No models yet.", problems=problems)


def _describe_model(card: "ModelCard") -> str:
    from cytoreview.review.model_text import test_size

    kind = f"{card.recipe.preset} cascade" if card.cascade else card.recipe.preset
    if card.outcomes:
        kind += ", from outcomes"
    if card.recalibration:
        kind += ", recalibrated"
    return f"{kind}, {local_time(card.created)}, accuracy {card.test.accuracy:.1%} on {test_size(card)}"
