"""What the Case menu does: pass a case on, sign it, amend it, and save its report."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from cytoreview.errors import explain
from cytoreview.gui.dialogs.messages import Dialog, Message, confirm
from cytoreview.gui.dialogs.saving import ask_where
from cytoreview.gui.widgets import described, text
from cytoreview.project.cases import CaseRecord, Notes
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.workflows.case_findings import CATEGORIES, SHORT_CATEGORIES, CaseFindings, describe_counts, findings_of
from cytoreview.workflows.cases import Case

if TYPE_CHECKING:
    from cytoreview.gui.main_window import MainWindow


def _about_to_sign(notes: Notes, found: CaseFindings, scheme: LabelScheme) -> str:
    """The last chance to notice a category that was picked by a slip."""
    confirmed = describe_counts(found, scheme)
    parts = [f"{CATEGORIES.get(notes.category)}.", f"Confirmed cells: {confirmed or 'none'}."]
    if (suggested := found.suggestion.category) != notes.category and scheme.is_paris:
        verdict = (
            f"The labels suggest {SHORT_CATEGORIES[suggested]} instead." if suggested else "No category is suggested."
        )
        parts.append(" ".join([verdict, *found.suggestion.reasons]))
    return "\n\n".join([*parts, "The report is frozen, and any later change is an amendment."])


class CaseCommands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window

    def pass_on(self) -> None:
        if case := self._open_case():
            reader = self._window.open.session.reader
            self._record(
                lambda project: project.cases.add(case.key, "pass", reader, project.cases.record(case.key).notes)
            )

    def sign(self) -> None:
        context, case = self._window.open, self._open_case()
        if case is None:
            return
        session, reader = context.session, context.session.reader

        def read(project: Project) -> CaseRecord | None:
            if not project.cases.readers().get(reader):
                return None
            record = project.cases.record(case.key)
            project.cases.check(case.key, "sign", reader, record.notes)
            return record

        def weigh(record: CaseRecord | None) -> None:
            if record is None:
                advice = 'Choose your own name, and tick "This reader may sign cases". Or pass the case on to a signer.'
                confirm(self._window, f"{reader} may not sign", advice, "Readers…", self._window.team.choose_reader)
                return
            context.searches.run(
                lambda: findings_of(session.snapshot, session.score_table, session.rules, case, record.notes),
                lambda found: ask(record.notes, found),
                lambda error: session.failed.emit("This case cannot be signed", explain(error)),
            )

        def ask(notes: Notes, found: CaseFindings) -> None:
            from cytoreview.gui.cases.report_file import sign_case

            confirm(
                self._window,
                f"Sign {case.name} as {reader}?",
                _about_to_sign(notes, found, session.scheme),
                "Sign",
                lambda: self._record(lambda project: sign_case(project, case.name, reader, notes)),
            )

        session.read(read, weigh, "This case cannot be signed")

    def amend(self) -> None:
        case, reader = self._open_case(), self._window.open.session.reader
        if case is None or not case.record.signed:
            self._window.say("Only a signed case can be amended.")
            return
        dialog, reason = (
            Dialog(self._window, f"Amend {case.name}", "Amend"),
            described(QLineEdit(placeholderText="The reason"), "Reason"),
        )
        dialog.accept_button.setEnabled(False)
        reason.textChanged.connect(lambda typed: dialog.accept_button.setEnabled(bool(typed.strip())))

        def start() -> None:
            notes = replace(case.record.notes, amendment=reason.text().strip())
            self._record(lambda project: project.cases.add(case.key, "amend", reader, notes))

        dialog.accepted.connect(start)
        dialog.present(
            text("The signed report is kept. The next one names it, and gives this reason.", "muted", wrap=True), reason
        )

    def save_report(self) -> None:
        from cytoreview.gui.cases.report_file import write_report

        case = self._open_case()
        suggestion = re.sub(r"[^\w-]+", "_", case.name) + ".pdf" if case else ""
        if case and (path := ask_where(self._window, "Save the report", suggestion, "PDF (*.pdf)", (".pdf",))):

            def saved(result: tuple[bool, list[str]]) -> None:
                self._window.say(f"Saved the {'signed report' if result[0] else 'draft'} as {path}.")
                if result[1]:
                    Message(self._window, "The draft is saved, with warnings", "\n\n".join(result[1]))

            self._window.open.session.read(
                lambda project: write_report(project, case.name, path), saved, "The report was not saved"
            )

    def _open_case(self) -> Case | None:
        view = self._window.views.case
        view.form.save()
        view.tiles.setFocus()  # so that the key for the next case is not typed into the form
        return view.worklist.case

    def _record(self, change: Callable[[Project], object]) -> None:
        self._window.open.session.record(change, self._window.views.case.refresh)
