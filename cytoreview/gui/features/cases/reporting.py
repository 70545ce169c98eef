"""Choosing a report's pictures and letterhead, looking at the report, and saving it."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtGui import QImage

from cytoreview.errors import UserError
from cytoreview.gui.feature import Host
from cytoreview.gui.features.cases.open_case import CASES, open_case, record_step
from cytoreview.gui.features.cases.preview import PreviewDialog
from cytoreview.gui.features.cases.style_dialog import StyleDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.saving import ask_where
from cytoreview.project.cases import MOST_PICTURES, CaseKey
from cytoreview.project.store import Project

if TYPE_CHECKING:
    from cytoreview.workflows.cases.signing import WrittenReport

_KINDS = "PDF (*.pdf);;JSON, for the lab's own system (*.json)"


def toggle_picture(host: Host) -> None:
    """Puts the selected cell, or its group, on the report, or takes it off."""
    case = host.page(CASES).worklist.case
    cell = host.project.selection.cell
    if case is None or cell is None:
        return
    is_a_group = len(host.project.selection.cells_to_edit) > 1
    reader = host.project.session.reader
    snapshot = host.project.session.snapshot
    in_the_case = set(snapshot.columns.uid[snapshot.present(case.ids)].astype(str).tolist())

    def toggle(project: Project) -> None:
        notes = project.cases.record(case.key).notes
        chosen = [uid for uid in notes.pictures if uid in in_the_case]
        if cell.uid in chosen:
            chosen.remove(cell.uid)
        elif len(chosen) < MOST_PICTURES:
            chosen.append(cell.uid)
        else:
            raise UserError(f"The report has its {MOST_PICTURES} pictures already. Take one off first.")
        groups = [uid for uid in notes.pictured_groups if uid in chosen and uid != cell.uid]
        if is_a_group and cell.uid in chosen:
            groups.append(cell.uid)
        project.cases.add(
            case.key, "note", reader, replace(notes, pictures=tuple(chosen), pictured_groups=tuple(groups))
        )

    record_step(host, toggle)


def edit_style(host: Host) -> None:
    context = host.project
    context.session.read(
        Project.report_style, lambda style: StyleDialog(host.widget, context, style), "The letterhead cannot be read"
    )


def preview_open_case(host: Host) -> None:
    if case := open_case(host):
        preview_report(host, case.key)


def preview_report(host: Host, key: CaseKey) -> None:
    from cytoreview.gui.features.cases.report_layout import render_pages
    from cytoreview.workflows.cases.report import case_report

    pixel_ratio = host.widget.devicePixelRatioF()

    def render(project: Project) -> tuple[list[QImage], list[str]]:
        return render_pages(case_report(project, key), pixel_ratio)

    def show(rendered: tuple[list[QImage], list[str]]) -> None:
        host.say("")
        PreviewDialog(host.widget, *rendered)

    host.say("Laying the report out…")
    host.project.session.read(render, show, "The report cannot be shown")


def save_report(host: Host) -> None:
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import write_report

    case = open_case(host)
    suggestion = re.sub(r"[^\w-]+", "_", case.name) + ".pdf" if case else ""
    if case and (path := ask_where(host.widget, "Save the report", suggestion, _KINDS, (".pdf", ".json"))):

        def saved(written: "WrittenReport") -> None:
            what = "signed report" if written.is_signed else "draft"
            host.say(f"Saved the {what} as {path}.")
            if written.warnings:
                Message(host.widget, f"The {what} is saved, with warnings", "\n\n".join(written.warnings))

        host.project.session.read(
            lambda project: write_report(project, case.key, path, render_report), saved, "The report was not saved"
        )
