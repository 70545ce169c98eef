"""The case view, and what the Case menu does: pass a case on, sign it, amend it, and save its report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from cytoreview.gui.feature import Command, Feature, Host, Menu, Scene, View
from cytoreview.gui.features.cases.changed_banner import ChangedBanner
from cytoreview.gui.features.cases.new_specimen import NewSpecimenDialog, offer_new_specimen, watch_for_new_specimens
from cytoreview.gui.features.cases.view import CaseView
from cytoreview.gui.tasks.latest import ignore, latest
from cytoreview.gui.widgets.basic import described, text
from cytoreview.gui.widgets.messages import Dialog, Message, confirm, confirm_risk
from cytoreview.gui.widgets.saving import ask_where
from cytoreview.project.cases import CaseKey, CaseRecord, Notes
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.review.cases.queries import queries_before_signing
from cytoreview.review.cases.signed import Change, describe_reopening
from cytoreview.review.cases.suggestion import CATEGORIES, SHORT_CATEGORIES, CaseFindings, describe_counts, findings_of
from cytoreview.review.cases.worklist import Case, case_with_key, worklist
from cytoreview.wording import counted

if TYPE_CHECKING:
    from cytoreview.workflows.cases.signing import WrittenReport


def _build(host: Host) -> CaseView:
    view = CaseView(host.project)
    view.cell_opened.connect(host.show_selected_cell)
    view.panel_switched.connect(host.refresh)
    return view


CASES = View(
    "case",
    "Cases",
    "The worklist: review each case, and sign its report",
    _build,
    tab=10,
    key="Ctrl+8",
    is_for_reading=True,
    shows_cells=True,
    wants_inspector=lambda view: view.wants_inspector,
    side_panel=lambda view: view.form,
    picture=CaseView.picture,
    hidden_when_blind=True,
    focus=lambda view: view.tiles,
    zoom=lambda view, steps: view.tiles.zoom(steps),
    listing=lambda view: view.worklist,
)


@dataclass(frozen=True)
class _Seen:
    """A case as the signer is asked about it."""

    case: Case
    findings: CaseFindings
    fingerprint: Fingerprint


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


def pass_on(host: Host) -> None:
    if case := _open_case(host):
        reader = host.project.session.reader
        _record(host, lambda project: project.cases.add(case.key, "pass", reader, project.cases.record(case.key).notes))


def sign(host: Host) -> None:
    context = host.project
    case = _open_case(host)
    if case is None:
        return
    session = context.session
    reader = context.session.reader

    def read(project: Project) -> dict[CaseKey, CaseRecord] | None:
        if not project.cases.readers().get(reader):
            return None
        project.cases.check(case.key, "sign", reader, project.cases.record(case.key).notes)
        return project.cases.records()

    def weigh(records: dict[CaseKey, CaseRecord] | None) -> None:
        if records is None:
            advice = 'Choose your own name, and tick "This reader may sign cases". Or pass the case on to a signer.'
            confirm(host.widget, f"{reader} may not sign", advice, "Readers…", host.action("reader").trigger)
            return
        view = session.view()
        page = host.page(CASES)
        checks = page.checker.checks()

        def look() -> _Seen:
            now = case_with_key(worklist(view.snapshot, view.score_table, records, checks), case.key)
            fingerprint = view.snapshot.fingerprint(now.images)  # first, so that it is never newer than the findings
            findings = findings_of(view.snapshot, view.score_table, view.rules, now, now.record.notes, view.worksheets)
            return _Seen(now, findings, fingerprint)

        failed = partial(session.fail, "This case cannot be signed")
        latest(page, context.searches, look, partial(_ask_to_sign, host), failed, topic="signing")

    session.read(read, weigh, "This case cannot be signed")


def _ask_to_sign(host: Host, seen: _Seen) -> None:
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import sign_case

    session = host.project.session
    reader = session.reader
    notes = seen.case.record.notes
    question = f"Sign {seen.case.name} as {reader}?"
    about = _about_to_sign(notes, seen.findings, session.scheme)

    def sign() -> None:
        _record(host, lambda project: sign_case(project, seen.case.key, reader, notes, seen.fingerprint, render_report))

    if queries := queries_before_signing(seen.case, notes, seen.findings):
        listing = "\n".join(f"• {each}" for each in queries)
        confirm_risk(host.widget, question, f"Check this first:\n{listing}\n\n{about}", "Sign anyway", sign)
    else:
        confirm(host.widget, question, about, "Sign", sign)


def ask_before_reopening(host: Host, action: str, keys: Sequence[CaseKey], then: Callable[[], object]) -> None:
    question = f"Change {counted(len(keys), 'signed case')}?"
    confirm_risk(host.widget, question, describe_reopening(keys), f"{action} anyway", then)


def amend(host: Host) -> None:
    case = _open_case(host)
    reader = host.project.session.reader
    if case is None or not case.record.is_frozen:
        host.say("Only a signed case can be amended.")
        return
    dialog = Dialog(host.widget, f"Amend {case.name}", "Amend")
    reason = described(QLineEdit(placeholderText="The reason"), "Reason")
    dialog.accept_button.setEnabled(False)
    reason.textChanged.connect(lambda typed: dialog.accept_button.setEnabled(bool(typed.strip())))

    def start() -> None:
        typed = reason.text().strip()

        def add(project: Project) -> None:
            notes = replace(project.cases.record(case.key).notes, amendment=typed)
            project.cases.add(case.key, "amend", reader, notes)

        _record(host, add)

    dialog.accepted.connect(start)
    dialog.present(
        text("The signed report is kept. The next one names it, and gives this reason.", "muted", wrap=True), reason
    )


def save_report(host: Host) -> None:
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import write_report

    case = _open_case(host)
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


def _open_case(host: Host) -> Case | None:
    view = host.page(CASES)
    view.form.save()
    view.show_form()  # which says what has come of it, or what is lacking
    view.tiles.setFocus()  # so that the key for the next case is not typed into the form
    return view.worklist.case


def _record(host: Host, change: Callable[[Project], object]) -> None:
    host.project.session.record(change, host.page(CASES).refresh)


def _watch_signatures(host: Host) -> None:
    host.project.signatures.consent_wanted.connect(partial(ask_before_reopening, host))
    watch_for_new_specimens(host)


def _signing_scene(action: str) -> Scene:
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
            project.cases.set_role(reader, may_sign=True)
            if case and case.key[0] and not (record := project.cases.record(case.key)).is_frozen:
                notes = replace(record.notes, adequacy="adequate", category=record.notes.category or "nhguc")
                project.cases.add(case.key, "sign" if action == "amend" else "note", reader, notes)

        _record(host, prepare)

    def ask(host: Host) -> None:
        if (case := host.page(CASES).worklist.case) and is_fit(case):
            host.action(action).trigger()

    return Scene([open_one, fill_in, ask], action, CASES.name, writes=True)


def _sample_new_specimen(host: Host) -> None:
    images = tuple(host.project.session.snapshot.images.values())[:1]
    change = Change((), images, Fingerprint())
    NewSpecimenDialog(host.widget, {("P017", ""): change}, [], ignore).specimen.setText("B")


# fmt: off
FEATURE = Feature(
    views=[CASES],
    commands=[
        Command("edit_case", Menu.CASE, 0, "Go to the case's form", lambda host: host.page(CASES).go_to_form(), "C",
                view=CASES.name),
        Command("toggle_group", Menu.CASE, 5, "Open or close the group", lambda host: host.page(CASES).toggle_group(),
                "J", view=CASES.name),
        Command("pass_on", Menu.CASE, 10, "Pass the case on", pass_on, "Ctrl+P", view=CASES.name),
        Command("sign", Menu.CASE, 20, "Sign…", sign, "Ctrl+Return", view=CASES.name),
        Command("amend", Menu.CASE, 30, "Amend…", amend, view=CASES.name),
        Command("report", Menu.CASE, 100, "Save the report…", save_report, "Ctrl+R", view=CASES.name),
    ],
    scenes={
        "new-specimen": Scene([_sample_new_specimen]),
        "sign": _signing_scene("sign"),
        "amend": _signing_scene("amend"),
    },
    banner=lambda host: ChangedBanner(host.project, lambda: offer_new_specimen(host, host.project.signatures.changes)),
    on_open=_watch_signatures,
)
# fmt: on
