"""From the worklist to a signed report."""

import pytest
from pypdf import PdfReader
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.errors import UserError
from cytoreview.gui.features.cases.report_layout import render_report
from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.gui.tasks.application import make_application
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.cases import Notes
from cytoreview.project.store import Project
from cytoreview.review.cases.worklist import worklist
from cytoreview.workflows.cases.signing import sign_case, write_report
from tests.support import drawn_slides as drawn


def words_of(path):
    pages = PdfReader(path).pages
    assert len(pages) <= 2
    return " ".join(" ".join(page.extract_text() for page in pages).split())


def type_keys(app, *keys):
    """To whatever has the focus, in a dialog too."""
    for key in keys:
        target = QApplication.activeModalWidget()
        QTest.keySequence((target.focusWidget() or target) if target else QApplication.focusWidget(), key)
    app.settle()


def tab_to(app, widget):
    for _ in range(20):
        if widget.hasFocus():
            return
        type_keys(app, "Tab")
    pytest.fail(f"Tab does not reach {widget.accessibleName()}")


def test_a_case_goes_from_import_to_a_signed_report_by_keyboard_alone(app, trained_project, pick_file, tmp_path):
    (folder := tmp_path / "new").mkdir()
    drawn.svs(folder / "new.svs", drawn.field(600, 500).pixels)
    (folder / "patients.csv").write_text("image,patient\nnew.svs,Müller-007\n", "utf-8")
    app.open(trained_project)
    pick_file(folder)
    app.press("Ctrl+Shift+I")
    while QApplication.activeModalWidget() or app.context.jobs.runner.running:
        type_keys(app, *["Return"] * bool(QApplication.activeModalWidget()))
    app.press("P")
    app.wait(lambda: not app.context.jobs.runner.running, 120)
    app.press("Ctrl+U")
    app.dialog(ReaderDialog)
    type_keys(app, *"Signer", "Tab", "Space", "Return")
    app.press("Ctrl+8")
    view = app.views.case
    while view.worklist.case.name != "Müller-007":
        before = view.worklist.case
        app.press("PgDown")
        assert view.worklist.case.key != before.key
    assert view.form.suggestion.text() == "No suggestion"
    if "A group" in view.summary.why.text():
        app.press("J")
    app.press("4")
    assert view.form.suggestion.text() == "Suggests: SHGUC"

    app.press("C", "Down")
    tab_to(app, view.form.adequacy)
    type_keys(app, "Down")
    tab_to(app, view.form.category)
    type_keys(app, *["Down"] * 5)
    tab_to(app, view.form.comment)
    QTest.keyClicks(view.form.comment, "See 3 <b>cells</b>")
    app.press("Ctrl+Return")
    assert "Sign Müller-007" in app.dialog(Dialog).heading.text()
    type_keys(app, "Return")
    assert view.form.status.text().startswith("Signed by")
    pick_file(tmp_path / "report.pdf")
    app.press("Ctrl+R")
    words = words_of(tmp_path / "report.pdf")
    for expected in ("Müller-007", "Voided", "(SHGUC)", "See 3 <b>cells</b>", "1 suspicious", "decision support"):
        assert expected in words
    assert "DRAFT" not in words and "Signed by" in words


@pytest.fixture
def case(trained_project):
    make_application()
    with Project(trained_project) as project:
        project.cases.set_role("Signer", may_sign=True)
        yield project, worklist(project.snapshot(), None, {})[0]


def test_a_draft_says_so_and_prints_any_script_as_typed(case, tmp_path):
    project, case = case
    typed = "Ωμέγα Жуков 細胞診 세포 ≥ ± & <i>"
    project.cases.add(case.key, "note", "Signer", Notes(comment=typed))
    written = write_report(project, case.key, tmp_path / "draft.pdf", render_report)
    words = words_of(tmp_path / "draft.pdf")
    assert not written.is_signed and not [each for each in written.warnings if "font" in each]
    assert "DRAFT, not signed" in words and "No category has been chosen yet" in words
    assert "N:C 0." in words and "Not measured" not in words
    assert typed.replace(" ", "") in words.replace(" ", "")


def test_a_signed_report_is_frozen_and_a_change_is_an_amendment(case, tmp_path):
    project, case = case
    notes = Notes(adequacy="adequate", category="nhguc", chosen_by="Signer")
    project.cases.add(case.key, "note", "Signer", notes)
    with pytest.raises(UserError, match="may not sign"):
        sign_case(project, case.key, "Screener", notes, project.cases.fingerprint(case.key), render_report)
    sign_case(project, case.key, "Signer", notes, project.cases.fingerprint(case.key), render_report)
    write_report(project, case.key, tmp_path / "first.pdf", render_report)
    with project.edit("Label", "Signer") as edit:
        edit.set_label(int(case.ids[0]), "high-grade", "window")
    write_report(project, case.key, tmp_path / "again.pdf", render_report)
    assert (tmp_path / "again.pdf").read_bytes() == (tmp_path / "first.pdf").read_bytes()

    amended = Notes(adequacy="adequate", category="shguc", chosen_by="Signer", amendment="A cell was missed")
    project.cases.add(case.key, "amend", "Signer", amended)
    sign_case(project, case.key, "Signer", amended, project.cases.fingerprint(case.key), render_report)
    write_report(project, case.key, tmp_path / "second.pdf", render_report)
    assert all(each in words_of(tmp_path / "second.pdf") for each in ("Amended", "A cell was missed", "(NHGUC)"))
    write_report(project, case.key, tmp_path / "again.pdf", render_report, version=1)
    assert (tmp_path / "again.pdf").read_bytes() == (tmp_path / "first.pdf").read_bytes()


def test_a_letter_that_cannot_print_stops_the_signing(case):
    project, case = case
    notes = Notes(adequacy="adequate", category="nhguc", chosen_by="Signer", comment="\U00012000")
    project.cases.add(case.key, "note", "Signer", notes)
    with pytest.raises(UserError, match=r"U\+12000"):
        sign_case(project, case.key, "Signer", notes, project.cases.fingerprint(case.key), render_report)
    assert not project.cases.record(case.key).signed


def test_notes_follow_an_image_to_its_patient(case):
    project, case = case
    image = case.images[0]
    with project.edit("Assign", "Signer") as edit:
        edit.set_patient(image.id, None)
    project.cases.add(("", image.pixel_hash), "note", "Signer", Notes(comment="Noted early"))
    with project.edit("Assign", "Signer") as edit:
        edit.set_patient(image.id, "New", "First")
    assert project.cases.record(("New", "First")).notes.comment == "Noted early"


def test_a_case_opens_on_its_most_suspicious_open_cell_whatever_was_selected(app, trained_project):
    app.open(trained_project).press("Ctrl+8")
    ranked, first = app.views.case.tiles.order.ids.tolist(), app.cell.id
    app.open(trained_project).press("Ctrl+1")
    app.context.selection.select([next(each for each in reversed(ranked) if each != first)])
    app.press("Ctrl+8")
    assert app.cell.id == first
