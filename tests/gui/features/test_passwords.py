"""Passwords, second readings and the audit trail, by clicks and keys."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox, QWidget

from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.gui.features.team.signers_dialog import SignersDialog
from cytoreview.gui.state.audit_trail import AuditDialog
from cytoreview.gui.state.passwords import AttemptDialog, ask_signer
from cytoreview.gui.widgets.messages import FindingsDialog, Message
from cytoreview.project.cases import Notes
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.review.cases.suggestion import CATEGORIES
from tests.support.signing import add_signers, password_of, step
from tests.support.small_projects import add_field, read_rows

pytestmark = pytest.mark.usefixtures("cheap_hashes")

A = "Reader A"
B = "Reader B"
KEY = ("P1", "")


@pytest.fixture
def lab(project):
    with project.edit("Import", A) as edit:
        edit.set_patient(add_field(project, edit, "field.png"), "P1")
    project.cases.add(KEY, "note", A, Notes(adequacy="adequate", category="other"))
    return project


def field(dialog, name):
    return next(each for each in dialog.findChildren(QWidget) if each.accessibleName() == name)


def fill_in(app, *typed):
    """From the field that has the focus onwards, and then Enter."""
    dialog = app.dialog(Message)
    for position, words in enumerate(typed):
        if position:
            QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
        QTest.keyClicks(dialog.focusWidget(), words)
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    app.settle()


def test_a_signer_sets_a_password_requires_it_loses_it_and_gets_back_in(app, lab):
    app.open(lab.folder).menu("signers")
    signers = app.dialog(SignersDialog)
    app.click(signers.role)
    app.accept(AttemptDialog)
    app.click(signers.password)
    fill_in(app, "first password", "first passwort")
    assert "differ" in app.dialog(AttemptDialog).refusal.text()
    fill_in(app, "first password")
    code = field(app.dialog(Message), "Recovery code").text()
    app.accept(Message)

    app.click(signers.change_rules)
    rules = app.dialog(AttemptDialog)
    app.click(rules.findChildren(QCheckBox)[0])
    app.accept(AttemptDialog)
    assert "needs the password" in rules.refusal.text()
    fill_in(app, "first password")
    assert signers.rules.text().startswith("Every signer needs") and not signers.no_password.isEnabled()

    app.click(signers.lost)
    fill_in(app, "", "Forgot it", "second password", "second password", code)
    app.accept(Message)
    assert lab.signers.check_password(A, "second password")
    app.click(signers.record)
    assert "with the recovery code. Reason: Forgot it." in app.dialog(AuditDialog).detail.toPlainText()


def test_other_work_can_ask_for_a_signer(app, lab):
    given = []
    session = app.open(lab.folder).context.session
    ask_signer(app.window, session, "Lock it?", "", "Lock", given.append)
    assert "may not sign" in app.dialog(Message).message.text()
    app.accept(Message)
    add_signers(lab, A)
    ask_signer(app.window, session, "Lock it?", "", "Lock", given.append)
    for typed in ("wrong", password_of(A)):
        fill_in(app, typed)
    assert given == [password_of(A)]


def test_a_case_is_read_twice_signed_and_amended_with_passwords(app, lab, pick_file, tmp_path):
    add_signers(lab, A)
    lab.signers.set_policy(SigningPolicy(second_reader_for=("other",)), by=A, password=password_of(A))
    app.open(lab.folder).press("Ctrl+8")
    app.press("Ctrl+Return")
    assert "second reader must agree" in app.dialog(Message).message.text()
    app.accept(Message)

    app.press("Ctrl+U")
    QTest.keyClicks(app.dialog(ReaderDialog).name, B)
    app.click(app.dialog(ReaderDialog).may_sign)
    app.accept(ReaderDialog)
    assert not lab.cases.readers().get(B)
    fill_in(app, password_of(A))
    app.menu("second_reading")
    app.choose(field(app.dialog(Message), "Your category"), CATEGORIES["other"])
    app.accept(Message)

    app.context.session.set_reader(A)
    app.press("Ctrl+Return")
    fill_in(app, "wrong")
    assert "not the password" in app.dialog(AttemptDialog).refusal.text() and not lab.cases.record(KEY).signed
    fill_in(app, password_of(A))
    assert lab.cases.record(KEY).signed and lab.cases.record(KEY).second_reading.reader == B
    app.menu("amend")
    fill_in(app, "A typo", password_of(A))

    app.menu("audit")
    pick_file(tmp_path / "trail.csv")
    app.click(app.dialog(AuditDialog).export)
    steps = [row["step"] for row in read_rows(tmp_path / "trail.csv")]
    assert steps[-4:] == ["Second reading", "Wrong try", "Signed", "Began an amendment"]


def test_the_windows_check_names_a_case_whose_signing_was_altered(app, lab):
    add_signers(lab, A)
    step(lab, KEY, "sign", A)
    lab.database.execute("UPDATE signatures SET report_data = replace(report_data, 'c', 'k')")
    app.open(lab.folder).menu("check_project")
    assert "P1: a signing" in app.dialog(FindingsDialog).details.toPlainText()
