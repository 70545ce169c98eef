"""Commands about cases and their readers."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import JsonFlag, ProjectArgument
from cytoreview.cli.process import require_qt
from cytoreview.project.copies.other_stores import describe_conflicted_copies
from cytoreview.project.store import Project, default_reader
from cytoreview.wording import counted, listed, percent
from training.errors import TrainingError

if TYPE_CHECKING:
    from cytoreview.review.cases.worklist import Case


def cases(project: ProjectArgument, as_json: JsonFlag = False) -> None:
    """List the cases, most suspicious first. Also says whether the model's calibration has drifted."""
    from cytoreview.review.calibration import review_model
    from cytoreview.review.cases.worklist import worklist
    from cytoreview.review.drift import drift_of
    from cytoreview.review.outcome_text import why_no_probability
    from cytoreview.review.outcomes import count_outcomes
    from cytoreview.review.paris_rules import load_rules
    from cytoreview.review.scores import ScoreTable, scores_in_use
    from cytoreview.review.worksheet import Worksheets
    from cytoreview.workflows.models.domain_shift import check_images

    with Project(project, upgrade=False) as opened:
        snapshot = opened.snapshot()
        records = opened.cases.records()
        warnings, _ = describe_conflicted_copies(opened)
    table = None
    checks = None
    drift = None
    try:
        if scores := scores_in_use(snapshot):
            table = ScoreTable(scores, snapshot)
            checks = run(check_images(opened.cache_folder, scores.card, snapshot.images.values()))
            drift = drift_of(snapshot, table, review_model(scores.model, scores.card))
    except TrainingError as error:
        warnings.append(str(error))
    cases = worklist(snapshot, table, records, checks, Worksheets(snapshot, load_rules()))  # no rule bears on priority
    warnings += _warnings_of(cases)
    entries = [_entry(case) for case in cases]
    lines = _table_of(entries) if entries else ["No cases yet."]
    if drift:
        lines.append(drift.words)
    document: dict[str, object] = {"cases": entries, "drift": asdict(drift) if drift else None, "warnings": warnings}
    document["no_p_positive"] = why_no_probability(table.scores.card if table else None, snapshot) or None
    if document["no_p_positive"] and any(count_outcomes(snapshot)):
        lines.append(str(document["no_p_positive"]))
    if table:
        document["threshold"] = table.threshold
    report(as_json, document, "\n".join(lines), warnings)


def _entry(case: "Case") -> dict[str, Any]:
    from cytoreview.review.cases.terms import describe_date

    patient, specimen = case.key
    category = case.record.notes.category or None
    return {
        "case": case.name,
        "state": case.state,
        "cells": len(case.ids),
        "flagged": case.shown_flagged,
        "suspicion": _rounded(case.suspicion),
        "p_positive": case.p_positive,
        "category": None if case.record.is_in_conflict else category,
        "patient": patient or None,
        "specimen": specimen if patient and specimen else None,
        "status": case.status,
        "changed_since_signing": case.has_changed_since_signing,
        "signatures_conflict": case.record.is_in_conflict,
        "cautions": [each.title for each in case.cautions],
        "counts": case.counts,
        "untyped": case.untyped,
        "obscured": _rounded(case.obscured),
        "out_of_focus": _rounded(case.out_of_focus),
        "priority": _rounded(case.priority),
        "unfamiliar": case.unfamiliar,
        "accession": case.specimen.accession or None,
        "collected": describe_date(case.specimen.collected) or None,
        "urgent": case.specimen.is_urgent,
        "outcome": case.specimen.outcome or None,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _table_of(entries: list[dict[str, Any]]) -> list[str]:
    rows = [["case", "state", "cells", "flagged", "unfamiliar", "suspicion", "category", "caution"]]
    for entry in entries:
        values = [entry["case"], entry["status"].lower(), entry["cells"], entry["flagged"], entry["unfamiliar"]]
        values += [entry["suspicion"], entry["category"], "; ".join(entry["cautions"])]
        rows.append(["" if value is None else str(value) for value in values])
    if any(entry["p_positive"] is not None for entry in entries):
        shown = ["" if entry["p_positive"] is None else percent(entry["p_positive"]) for entry in entries]
        for row, value in zip(rows, ["p_positive", *shown], strict=True):
            row.insert(2, value)
    return columns(rows)


def _warnings_of(cases: list["Case"]) -> list[str]:
    from cytoreview.review.cases.signed import describe_changed_cases
    from cytoreview.review.patients import describe_ids_that_look_alike

    changes = {case.key: case.change for case in cases if case.change and case.record.signed}
    warnings = describe_changed_cases(changes)
    for case in cases:
        if case.record.is_in_conflict:
            warnings.append(f"{case.name} was signed differently in two copies. A signer must amend it to settle that.")
        warnings += [f"{case.name}: {each.sentence}" for each in case.cautions if each.is_about_the_images]
    partly_scored = [case.name for case in cases if _has_unscored_cells(case)]
    if partly_scored:
        warnings.append(
            f'Some cells have no score, so too few may be flagged: {listed(partly_scored)}. Run "cytoreview predict" '
            "to score them."
        )
    patients = [case.key[0] for case in cases if case.key[0]]
    return warnings + describe_ids_that_look_alike(patients)


def _has_unscored_cells(case: "Case") -> bool:
    return any(caution.kind == "unscored" for caution in case.cautions)


def case_report(
    project: ProjectArgument,
    case: Annotated[
        str,
        typer.Option(metavar="ID", help="The patient's id, PATIENT/SPECIMEN if there are several, or an accession."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.pdf", help="The report to write. FILE.json gets it as JSON.")],
    specimen: Annotated[
        str | None, typer.Option(metavar="ID", help="The specimen's id. --case is then the patient's id alone.")
    ] = None,
    draft: Annotated[bool, typer.Option("--draft", help="A draft of today's state, even of a signed case.")] = False,
    signed: Annotated[int | None, typer.Option(metavar="N", min=1, help="The case's Nth signed report.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a case's report. That is the signed one if it is signed, and otherwise a draft."""
    from cytoreview.review.cases.worklist import find_case, worklist

    if draft and signed:
        raise typer.BadParameter("Give --draft or --signed, and not both.")
    with Project(project, upgrade=False) as opened:
        require_qt(for_window=False)
        from cytoreview.gui.features.cases.report_layout import render_report
        from cytoreview.gui.tasks.application import make_application
        from cytoreview.workflows.cases.signing import write_report

        make_application()
        all_cases = worklist(opened.snapshot(), None, opened.cases.records())
        key = find_case(all_cases, case, specimen).key
        written = write_report(opened, key, out, render_report, draft=draft, version=signed)
    document = {
        "file": str(out),
        "signed": written.is_signed,
        "changed_since_signing": written.changed_since_signing,
        "warnings": written.warnings,
    }
    words = f"Wrote the {'signed report' if written.is_signed else 'draft'} to {out}."
    if written.changed_since_signing:
        words += " The case has changed since signing."
    report(as_json, document, words, written.warnings)


def merge(
    project: ProjectArgument,
    other: Annotated[
        Path, typer.Argument(metavar="OTHER", help="The other copy's folder, or a conflicted copy of project.sqlite.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Take over another copy's cells, labels and case notes."""
    from cytoreview.workflows.cases.merging import merge_copy

    with Project(project) as opened:
        merged = run(merge_copy(opened, other, default_reader()))
    report(as_json, asdict(merged), merged.summary, merged.warnings, merged.problems)


def agreement(
    project: ProjectArgument,
    grades: Annotated[bool, typer.Option("--grades", help="Tell the grades of abnormal cells apart.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say how far readers agree. Gives Cohen's and Fleiss' kappa, between them and against the model."""
    from cytoreview.review.agreement import HEADINGS
    from cytoreview.review.agreement import agreement as workflow

    with Project(project, upgrade=False) as opened:
        figures = workflow(opened, by_grade=grades)
    rows = figures.rows()
    lines = columns([HEADINGS, *rows]) if rows else ["No two readers have labelled the same cell."]
    lines.append(f"{counted(figures.disputed, 'cell')} to settle.")
    report(as_json, asdict(figures), "\n".join(lines), figures.warnings)
