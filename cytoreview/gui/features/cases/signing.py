"""Passing a case on, signing it and amending it."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QDialogButtonBox, QLineEdit

from cytoreview.gui.feature import Host, Scene
from cytoreview.gui.features.cases.open_case import CASES, open_case, record_step
from cytoreview.gui.features.cases.reporting import preview_report
from cytoreview.gui.state.passwords import signer_dialog
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import button, described, private
from cytoreview.gui.widgets.messages import confirm, confirm_risk
from cytoreview.project.cases import CaseKey, CaseRecord, Notes
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.review.cases.queries import queries_before_signing
from cytoreview.review.cases.signed import describe_reopening
from cytoreview.review.cases.suggestion import CATEGORIES, SHORT_CATEGORIES, CaseFindings, describe_counts, findings_of
from cytoreview.review.cases.worklist import Case, case_with_key, worklist
from cytoreview.wording import counted

_SHOWN_OF_A_COMMENT = 200  # letters


@dataclass(frozen=True)
class _Seen:
    """A case as the signer is asked about it."""

    case: Case
    findings: CaseFindings
    fingerprint: Fingerprint
    has_password: bool  # the signer


def _about_to_sign(notes: Notes, found: CaseFindings, scheme: LabelScheme) -> str:
    """The last chance to notice a category that was picked by a slip."""
    confirmed = describe_counts(found, scheme)
    parts = [f"Confirmed cells: {confirmed or 'none'}."]
    if notes.comment.strip():
        parts.append(f"Comment: {textwrap.shorten(notes.comment, _SHOWN_OF_A_COMMENT)}")
    if (suggested := found.suggestion.category) != notes.category and scheme.is_paris:
        verdict = (
            f"The labels suggest {SHORT_CATEGORIES[suggested]} instead." if suggested else "No category is suggested."
        )
        parts.append(" ".join([verdict, *found.suggestion.reasons]))
    return "\n\n".join([*parts, "Once signed, the report cannot be edited. Any later change needs an amendment."])


def pass_on(host: Host) -> None:
    if case := open_case(host):
        reader = host.project.session.reader
        record_step(
            host, lambda project: project.cases.add(case.key, "pass", reader, project.cases.record(case.key).notes)
        )


def sign(host: Host) -> None:
    case = open_case(host)
    if case is None:
        return
    session = host.project.session
    reader = session.reader

    def read(project: Project) -> tuple[dict[CaseKey, CaseRecord], bool] | None:
        if not project.cases.readers().get(reader):
            return None
        project.cases.check(case.key, "sign", reader, project.cases.record(case.key).notes)
        return project.cases.records(), project.signers.check_signer(reader)

    def weigh(found: tuple[dict[CaseKey, CaseRecord], bool] | None) -> None:
        if found is None:
            advice = 'Choose your own name, and tick "This reader may sign cases". Or pass the case on to a signer.'
            confirm(host.widget, f"{reader} may not sign", advice, "Readers…", host.action("reader").trigger)
            return
        records, has_password = found
        _weigh(host, case.key, records, has_password=has_password)

    session.read(read, weigh, "This case cannot be signed")


def _weigh(host: Host, key: CaseKey, records: dict[CaseKey, CaseRecord], *, has_password: bool) -> None:
    session = host.project.session
    view = session.view()
    page = host.page(CASES)
    checks = page.checker.checks()

    def look() -> _Seen:
        now = case_with_key(worklist(view.snapshot, view.score_table, records, checks, patient=key[0]), key)
        fingerprint = view.snapshot.fingerprint(now.images)  # first, so that it is never newer than the findings
        findings = findings_of(view.snapshot, view.score_table, view.rules, now, now.record.notes, view.worksheets)
        return _Seen(now, findings, fingerprint, has_password)

    failed = partial(session.fail, "This case cannot be signed")
    latest(page, host.project.searches, look, partial(_ask_to_sign, host), failed, topic="signing")


def _ask_to_sign(host: Host, seen: _Seen) -> None:
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import sign_case

    session = host.project.session
    reader = session.reader
    notes = seen.case.record.notes
    who = " · ".join(filter(None, [seen.case.patient.name, seen.case.name]))
    question = f"Sign {who} as {reader}?\n{CATEGORIES.get(notes.category, '')}"
    about = _about_to_sign(notes, seen.findings, session.scheme)

    def sign(password: str | None) -> None:
        def store(project: Project) -> None:
            sign_case(project, seen.case.key, reader, notes, seen.fingerprint, render_report, password=password)

        record_step(host, store)

    action = "Sign"
    if queries := queries_before_signing(seen.case, notes, seen.findings):
        listing = "\n".join(f"• {each}" for each in queries)
        about = f"Check this first:\n{listing}\n\n{about}"
        action = "Sign anyway"
    dialog = signer_dialog(host.widget, session, question, about, action, has_password=seen.has_password, then=sign)
    if notes.comment.strip():
        private(dialog.message)
    preview = button("Preview the report", lambda: preview_report(host, seen.case.key))
    dialog.buttons.addButton(preview, QDialogButtonBox.ButtonRole.ResetRole)  # which stands apart, on the left
    if queries:
        dialog.set_risky(True)
        if not seen.has_password:
            dialog.cancel_button.setFocus()


def ask_before_reopening(host: Host, action: str, keys: Sequence[CaseKey], then: Callable[[], object]) -> None:
    question = f"Change {counted(len(keys), 'signed case')}?"
    confirm_risk(host.widget, question, describe_reopening(keys), f"{action} anyway", then)


def amend(host: Host) -> None:
    case = open_case(host)
    reader = host.project.session.reader
    if case is None or not case.record.is_frozen:
        host.say("Only a signed case can be amended.")
        return

    ask = partial(_ask_to_amend, host, case)
    host.project.session.read(lambda project: project.signers.check_signer(reader), ask, "This case cannot be amended")


def _ask_to_amend(host: Host, case: Case, has_password: bool) -> None:
    session = host.project.session
    reader = session.reader
    reason = described(QLineEdit(), "Reason")

    def start(password: str | None) -> None:
        typed = reason.text().strip()

        def add(project: Project) -> None:
            notes = replace(project.cases.record(case.key).notes, amendment=typed)
            project.cases.add(case.key, "amend", reader, notes, password=password)

        record_step(host, add)

    title = f"Amend {case.name}"
    about = "The signed report is kept. The next one names it, and gives this reason."
    dialog = signer_dialog(host.widget, session, title, about, "Amend", reason, has_password=has_password, then=start)
    dialog.accept_button.setEnabled(False)
    reason.textChanged.connect(lambda typed: dialog.accept_button.setEnabled(bool(typed.strip())))
    reason.setFocus()


def signing_scene(action: str) -> Scene:
    """Only a case with a patient id can be signed."""

    def is_fit(case: Case) -> bool:
        return bool(case.key[0]) and (action == "amend" or not case.record.is_frozen)

    def open_one(host: Host) -> None:
        cases = host.page(CASES).worklist
        cases.open_rows([row for row, case in enumerate(cases.cases) if is_fit(case)][:1])

    def fill_in(host: Host) -> None:
        reader = host.project.session.reader
        case = host.page(CASES).worklist.case

        def prepare(project: Project) -> None:
            if case and case.key[0] and not (record := project.cases.record(case.key)).is_frozen:
                notes = replace(record.notes, adequacy="adequate", category=record.notes.category or "nhguc")
                project.cases.add(case.key, "note", reader, notes)

        record_step(host, prepare)

    def ask(host: Host) -> None:
        """Past the check of the signer, which the lab's own passwords and rules would fail."""
        case = host.page(CASES).worklist.case
        if case is None or not is_fit(case):
            return
        if action == "amend":
            _ask_to_amend(host, case, has_password=True)
        else:
            weigh = partial(_weigh, host, case.key, has_password=True)
            host.project.session.read(lambda project: project.cases.records(), weigh, "The cases cannot be read")

    return Scene([open_one, fill_in, ask], action, CASES.name, writes=True)
