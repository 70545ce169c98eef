"""Looking at a case's report, and saving it."""

import re
from typing import TYPE_CHECKING

from cytoreview.gui.feature import Host
from cytoreview.gui.features.cases.open_case import open_case
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.saving import ask_where

if TYPE_CHECKING:
    from cytoreview.workflows.cases.signing import WrittenReport


def save_report(host: Host) -> None:
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import write_report

    case = open_case(host)
    suggestion = re.sub(r"[^\w-]+", "_", case.name) + ".pdf" if case else ""
    if case and (path := ask_where(host.widget, "Save the report", suggestion, "PDF (*.pdf)", (".pdf",))):

        def saved(written: "WrittenReport") -> None:
            what = "signed report" if written.is_signed else "draft"
            host.say(f"Saved the {what} as {path}.")
            if written.warnings:
                Message(host.widget, f"The {what} is saved, with warnings", "\n\n".join(written.warnings))

        host.project.session.read(
            lambda project: write_report(project, case.key, path, render_report), saved, "The report was not saved"
        )
