"""Writes a case's report, and signs it. Safe on any thread, once Qt has started."""

from dataclasses import replace
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.gui.cases.report_layout import render_report
from cytoreview.project.cases import Notes
from cytoreview.project.database import now
from cytoreview.project.store import Project
from cytoreview.workflows.case_report import case_report
from cytoreview.workflows.cases import find_case, worklist
from cytoreview.workflows.export import refuse_project_file
from training.files import replacing


def write_report(
    project: Project, name: str, path: Path, *, draft: bool = False, version: int | None = None
) -> tuple[bool, list[str]]:
    """A signed case's is the very file that was signed. Returns whether it is that, and warnings."""
    snapshot = project.snapshot()
    refuse_project_file(project, snapshot, path)
    record = find_case(worklist(snapshot, None, project.cases.records()), name).record
    if version and version > len(record.signings):
        raise UserError(f"{name} has no signed report number {version}. It has {len(record.signings)}.")
    signing = None if draft else record.signings[version - 1] if version else record.signed
    if signing:
        content, warnings = project.cases.report(signing), list[str]()
    else:
        content, unprintable = render_report(report := case_report(project, name), None)
        warnings = [*report.warnings, *unprintable]
    with replacing(path) as file:
        file.write_bytes(content)
    return bool(signing), warnings


def sign_case(project: Project, name: str, reader: str, agreed: Notes) -> None:
    """`agreed` is what the signer saw."""
    report = case_report(project, name)
    content, unprintable = render_report(report, (reader, now()))
    if unprintable:
        raise UserError(unprintable[0])
    with project.cases.holding():
        if agreed != report.notes or agreed != project.cases.record(report.case.key).notes:
            raise UserError("Someone changed this case a moment ago. Read it again, and then sign.")
        project.cases.add(report.case.key, "sign", reader, replace(agreed, labels_digest=report.labels_digest), content)
