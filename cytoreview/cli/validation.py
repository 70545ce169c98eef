"""The commands that validate a model, and give the lab's own quality figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cytoreview import DISCLAIMER
from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import JsonFlag, ProjectArgument, finite, text_of
from cytoreview.cli.process import require_qt
from cytoreview.project.store import Project
from cytoreview.wording import counted

if TYPE_CHECKING:
    from cytoreview.review.validation.performance import Performance
    from cytoreview.workflows.validation.validate import ValidationReport

_TABLES = (".csv", ".tsv", ".xlsx")


def _table_name(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _TABLES:
        raise typer.BadParameter("Give a name that ends in .csv, .tsv or .xlsx.")
    return path


def validate(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.pdf", help="The document to write.")],
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", callback=_table_name, help="Also write the cases as a table.")
    ] = None,
    model: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", help="The model's number in the list of models. [default: the one in use]"),
    ] = None,
    sensitivity: Annotated[
        float,
        typer.Option(
            metavar="X",
            min=0.5,
            max=1,
            callback=finite,
            help="The share of positive cases that must not be among those that are read last.",
        ),
    ] = 0.95,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            min=0,
            callback=finite,
            help="A case with this score or more counts as positive. [default: a p_positive of 0.5, or else a "
            "suspicion of 1]",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate a model on cases that it has never seen.

    It compares the model with their follow-up, and writes the document that a lab director signs. A signer can then
    lock the model in the window.
    """
    from cytoreview.review.validation import text
    from cytoreview.workflows.validation import validate as workflow
    from cytoreview.workflows.validation.document import write_document
    from cytoreview.workflows.validation.tables import case_rows, write_rows

    if out.suffix.lower() != ".pdf":
        raise typer.BadParameter("Give --out a name that ends in .pdf.")
    request = workflow.Request(model, threshold, sensitivity)
    with Project(project, upgrade=False) as opened:
        require_qt(for_window=False)
        from cytoreview.gui.features.validation.document import render_document
        from cytoreview.gui.tasks.application import make_application

        found = run(workflow.validate(workflow.Stored.read(opened, request), request))
        make_application()
        warnings = [*found.limits, *write_document(opened, found, out, render_document)]
        rows = case_rows(found.validation)
        if table:
            write_rows(opened, rows, table)
    validation = found.validation
    problems = []
    if not validation.counted:
        problems.append(text.describe_enough(validation))
        warnings.remove(problems[0])
    figures = [[each.title, each.value, each.interval] for each in text.figure_texts(validation.performance)]
    lines = [text.describe_cases(validation), *columns(figures), text.describe_threshold(validation)]
    lines += [text.describe_read_last(validation), f"Wrote {out}.", DISCLAIMER]
    files = {"file": str(out), "table": text_of(table)}
    document = {**_document(found), "rows": rows, **files, "warnings": warnings, "problems": problems}
    report(as_json, document, "\n".join(lines), warnings, problems)


def _document(found: "ValidationReport") -> dict[str, object]:
    from cytoreview.review.validation.cases import REASONS

    validation = found.validation
    readings = validation.readings
    concordances = zip(("outcome", "outcome_with_atypical", "reported"), readings.concordances, strict=True)
    return {
        "cases": len(validation.counted),
        "positive": validation.positive,
        "negative": validation.negative,
        "patients": validation.patients,
        "enough_cases": validation.has_enough_cases,
        "model": found.validated.model,
        "locked": found.model.is_locked,
        "score": validation.scale.name,
        "threshold": validation.threshold,
        **_figures(validation.performance),
        "groups": [
            {"by": each.by, "name": each.name, "positive": each.positive, "negative": each.negative}
            | {"figures": _figures(each.performance) if each.performance else None}
            for each in validation.groups
        ],
        "read_last": [
            {
                "wanted_sensitivity": each.wanted,
                "cut_off": each.cut_off,
                "share": each.cases.share,
                "sensitivity": each.sensitivity.share,
                "held_out_sensitivity": each.held_out_sensitivity.share,
            }
            for each in validation.sensitivities
        ],
        "missed": [each.name for each in validation.missed],
        "not_judged": [each.name for each in validation.not_judged],
        "left_out": {reason: len(validation.left_out(reason)) for reason in REASONS},
        "readers": {
            name: {"cases": each.agreeing.total, "concordance": each.agreeing.share, "kappa": each.kappa}
            for name, each in concordances
        },
    }


def _figures(performance: "Performance") -> dict[str, object]:
    rates = {name: getattr(performance, name) for name in ("sensitivity", "specificity", "ppv", "npv")}
    return {
        "roc_auc": performance.roc_auc,
        **{name: rate.share for name, rate in rates.items()},
        "intervals": {"roc_auc": performance.roc_auc_interval, **{name: rate.interval for name, rate in rates.items()}},
    }


def quality(
    project: ProjectArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", callback=_table_name, help="A table to write: .csv, .tsv or .xlsx.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the lab's quality figures, by month and reader.

    They are the share of each Paris category, the risk of malignancy in each, the time to signing, and amendments.
    """
    from cytoreview.review.validation.quality import quality_of
    from cytoreview.review.validation.quality_text import NOTHING_REPORTED, SOURCES, quality_table
    from cytoreview.workflows.validation.tables import quality_rows, write_rows

    with Project(project, upgrade=False) as opened:
        found = quality_of(opened.snapshot(), opened.cases.records())
        rows = quality_rows(found)
        if out:
            write_rows(opened, rows, out)
    lines = []
    for source, title in SOURCES.items():
        readers = [each for each in found.chosen(source, by_month=False) if each.reader]
        if figures := found.chosen(source, by_month=True) + readers:
            shown = quality_table(figures)
            lines += [title, *columns([shown.headings, *shown.rows])]
    if out:
        lines = [f"Wrote {counted(len(rows), 'row')} to {out}."]
    warnings = found.notes if rows else [*found.notes, NOTHING_REPORTED]
    report(as_json, {"rows": rows, "file": text_of(out), "warnings": warnings}, "\n".join(lines), warnings)
