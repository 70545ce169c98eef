"""Commands about cases and readers."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import (
    JsonFlag,
    ProjectArgument,
)
from cytoreview.cli.window_commands import require_qt
from cytoreview.project.store import Project, default_reader
from cytoreview.wording import counted, listed


def cases(project: ProjectArgument, as_json: JsonFlag = False) -> None:
    """List the cases, most suspicious first. Also says whether the model's calibration has drifted."""
    from cytoreview.workflows.cases import describe_unscreened, worklist
    from cytoreview.workflows.drift import drift_of
    from cytoreview.workflows.review import review_model
    from cytoreview.workflows.scores import ScoreTable, scores_in_use
    from training.errors import TrainingError

    with Project(project) as opened:
        snapshot, records = opened.snapshot(), opened.cases.records()
    table, drift, warnings = None, None, []
    try:
        if scores := scores_in_use(snapshot):
            table = ScoreTable(scores, snapshot)
            drift = drift_of(snapshot, table, review_model(scores.model, scores.card))
    except TrainingError as error:
        warnings.append(str(error))
    cases = worklist(snapshot, table, records)
    warnings += [f"{case.name}: {gap}" for case in cases for gap in describe_unscreened(case.record)]
    if partly := [case.name for case in cases if case.is_scored and case.unscored]:
        warnings.append(f"Some cells have no score, so too few may be flagged: {listed(partly)}. Run predict.")
    entries = [
        {
            "case": case.name,
            "state": case.state,
            "cells": len(case.ids),
            "flagged": case.flagged if case.is_scored else None,
            "suspicion": None if case.suspicion is None else round(case.suspicion, 4),
            "category": case.record.notes.category or None,
        }
        for case in cases
    ]
    rows = [["" if value is None else str(value) for value in entry.values()] for entry in entries]
    lines = columns([list(entries[0]), *rows]) if entries else ["No cases yet."]
    document = {"cases": entries, "drift": asdict(drift) if drift else None, "warnings": warnings}
    report(as_json, document, "\n".join([*lines, *([drift.words] if drift else [])]), warnings)


def case_report(
    project: ProjectArgument,
    case: Annotated[
        str, typer.Option(metavar="ID", help="The patient's id, or PATIENT/SPECIMEN if there are several.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.pdf", help="The report to write.")],
    draft: Annotated[bool, typer.Option("--draft", help="A draft of today's state, even of a signed case.")] = False,
    signed: Annotated[int | None, typer.Option(metavar="N", min=1, help="The case's Nth signed report.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a case's report. That is the signed one if it is signed, and otherwise a draft."""
    if draft and signed:
        raise typer.BadParameter("Give --draft or --signed, and not both.")
    with Project(project) as opened:
        require_qt(for_window=False)
        from cytoreview.gui.application import make_application
        from cytoreview.gui.cases.report_file import write_report

        make_application()
        is_signed, warnings = write_report(opened, case, out, draft=draft, version=signed)
    document = {"file": str(out), "signed": is_signed, "warnings": warnings}
    report(as_json, document, f"Wrote the {'signed report' if is_signed else 'draft'} to {out}.", warnings)


def merge(
    project: ProjectArgument,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="The other copy's folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Take over another copy's cells, labels and case notes."""
    from cytoreview.project.merging import merge as merge_copies

    with Project(project) as opened, Project(other) as copy:
        merged = run(merge_copies(opened, copy, default_reader()))
    report(as_json, asdict(merged), merged.summary, merged.warnings)


def agreement(
    project: ProjectArgument,
    grades: Annotated[bool, typer.Option("--grades", help="Tell the grades of abnormal cells apart.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say how far readers agree. Gives Cohen's and Fleiss' kappa, between them and against the model."""
    from cytoreview.workflows.agreement import HEADINGS
    from cytoreview.workflows.agreement import agreement as workflow

    with Project(project) as opened:
        figures = workflow(opened, by_grade=grades)
    lines = columns([HEADINGS, *figures.rows()]) if figures.rows() else ["No two readers have labelled the same cell."]
    report(
        as_json,
        asdict(figures),
        "\n".join([*lines, f"{counted(figures.disputed, 'cell')} to settle."]),
        figures.warnings,
    )


def share(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Export the labelled cells for people outside the lab.

    Patient ids, file names, image metadata and slide labels stay behind.
    """
    from cytoreview.workflows.sharing import export_for_sharing

    with Project(project) as opened:
        cells, warnings = run(export_for_sharing(opened, out))
    report(
        as_json,
        {"file": str(out), "cells": cells, "warnings": warnings},
        f"Wrote {counted(cells, 'cell')} to {out}.",
        warnings,
    )
