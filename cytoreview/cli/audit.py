"""The command that gives an audit trail."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cytoreview.cli.console import columns, report, run
from cytoreview.cli.options import JsonFlag, ProjectArgument, text_of
from cytoreview.project.store import Project
from cytoreview.wording import counted


def audit(
    project: ProjectArgument,
    case: Annotated[
        str | None, typer.Option(metavar="ID", help="The patient's id, or PATIENT/SPECIMEN. [default: the signers]")
    ] = None,
    specimen: Annotated[
        str | None, typer.Option(metavar="ID", help="The specimen's id. --case is then the patient's id alone.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A table to write: .csv, .tsv or .xlsx.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List who did what to a case, and when. With no case, gives the record of signers and passwords."""
    from cytoreview.review.cases.worklist import find_case, worklist
    from cytoreview.workflows.cases.audit import audit_trail, write_audit_trail

    if specimen is not None and case is None:
        raise typer.BadParameter("Give --case with --specimen.")
    if out and out.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise typer.BadParameter("Give --out a name that ends in .csv, .tsv or .xlsx.")
    with Project(project, upgrade=False) as opened:
        key = None
        if case is not None:
            key = find_case(worklist(opened.snapshot(), None, opened.cases.records()), case, specimen).key
        trail = run(audit_trail(opened, key))
        if out:
            write_audit_trail(opened, trail, out)
    if out:
        words = f"Wrote {counted(len(trail.entries), 'line')} to {out}."
    else:
        rows = [each.shown for each in trail.entries]
        words = "\n".join(columns([["when", "who", "step", "detail"], *rows]))
    document = {"entries": [asdict(each) for each in trail.entries], "file": text_of(out), "problems": trail.problems}
    report(as_json, document, words, problems=trail.problems)
