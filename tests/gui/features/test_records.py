"""A patient's record in the window and on the report, and where it must never go."""

import hashlib
import json
import shutil
import zipfile
from datetime import date
from pathlib import Path

import pytest
from pypdf import PdfReader
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.errors import UserError
from cytoreview.gui.features.cases.details_dialog import DetailsDialog
from cytoreview.gui.features.cases.preview import PreviewDialog
from cytoreview.gui.features.cases.report_layout import render_report
from cytoreview.gui.features.cases.style_dialog import StyleDialog
from cytoreview.gui.features.pictures.private_screenshot import covered_picture
from cytoreview.gui.features.slide.patients import PatientsDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.cases import Notes
from cytoreview.project.copies.scratch import scratch_copy
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import read_changed_cases
from cytoreview.system.fault_log import record_fault
from cytoreview.workflows.cases.signing import sign_case, write_report
from cytoreview.workflows.exporting.sharing import export_for_sharing
from cytoreview.workflows.models.crop_sets import export_crop_set
from cytoreview.workflows.models.spec import TrainRequest
from cytoreview.workflows.models.train import train
from tests.support.screen_marks import pixels_of
from tests.support.small_projects import bring_in, picture, table
from training.events import finish
from training.recipe import make_recipe

FIRST = ("SYNTH-01", "U-1001")
SECOND = ("SYNTH-01", "U-2002")


def pages_of(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def sign(project, key, **notes):
    agreed = Notes(adequacy="adequate", chosen_by="Reader A", **notes)
    project.cases.set_role("Reader A", may_sign=True)
    project.cases.add(key, "note", "Reader A", agreed)
    sign_case(project, key, "Reader A", agreed, project.cases.fingerprint(key), render_report)


def plant(project, marker="MARKER"):
    """The first patient's two fields become two specimens, named by their accessions."""
    with project.edit("Details", "Reader A") as edit:
        edit.set_patient_details("SYNTH-01", name=f"{marker}-NAME", birth_date=date(1931, 7, 23))
        for image_id, key in enumerate((FIRST, SECOND), start=1):
            edit.set_patient(image_id, *key)
            collected = date(2026, image_id, 1)
            edit.set_specimen_details(key, accession=key[1], collected=collected, history=f"{marker}-HISTORY")


@pytest.fixture
def followed(app, labelled_project):
    """The first specimen is signed as NHGUC, and the second is open."""
    with Project(labelled_project) as project:
        plant(project)
        sign(project, FIRST, category="nhguc")
    app.open(labelled_project).press("Ctrl+8", "/")
    QTest.keyClicks(QApplication.focusWidget(), "u-2002")
    app.press("Return")
    return app


def test_a_project_signed_by_the_release_takes_a_second_specimen(app, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "fixtures" / "project-v3", tmp_path / "project")
    with Project(folder) as project:
        ((first, record),) = project.cases.records().items()
        signed = project.cases.report(record.signed)
        row = f"new.png;{first[0]};U-77;Łukasz <b>Ω</b>;23.07.1931;14 Mar 2026;Bladder Washing;BCG & cystoscopy"
        patients = table(
            tmp_path / "p.csv", "Image;PATIENT;Accession;Name;Birth Date;Collected;Specimen Type;History", row
        )
        bring_in(project, picture(tmp_path / "new.png", 1), patients)
        write_report(project, (first[0], "U-77"), tmp_path / "new.pdf", render_report)
        written = write_report(project, first, tmp_path / "old.pdf", render_report)
        with pytest.raises(UserError, match="before reports were also kept as JSON"):
            write_report(project, first, tmp_path / "old.json", render_report)
    page = pages_of(tmp_path / "new.pdf")[0]
    for expected in (
        "U-77",
        "Łukasz <b>Ω</b>",
        "1931-07-23",
        "2026-03-14",
        "Bladder washing",
        "BCG & cystoscopy",
        "(NHGUC)",
    ):
        assert expected in page
    assert (tmp_path / "old.pdf").read_bytes() == signed and not written.changed_since_signing


def test_the_time_line_shows_the_last_result_and_points_out_a_rise(followed):
    view = followed.views.case
    assert view.worklist.case.key == SECOND
    assert view.history.last_result.text() == "Last specimen: NHGUC · 2026-01-01"
    followed.click(view.history.stops[FIRST])
    assert view.history.cells.isVisible()
    snapshot = followed.context.session.snapshot
    assert [{snapshot.cells[each].image_id for each in ids} for _, ids in view.history.cells.sides] == [{1}, {2}]
    followed.press("C")
    followed.choose(view.form.category, "HGUC: high-grade carcinoma")
    assert "risen from NHGUC to HGUC" in view.banner.first_line.text()
    followed.click(view.history.open_case)
    assert view.worklist.case.key == FIRST


def test_details_are_typed_checked_and_undone(followed):
    app = followed
    app.menu("earlier_specimen")
    dialog = app.dialog(DetailsDialog)
    QTest.keyClicks(dialog.accession, "u-1001")
    QTest.keyClicks(dialog.collected, "03/04/2025")
    app.click(dialog.accept_button)
    assert "3 April 2025 or 4 March 2025" in dialog.problem.text()
    dialog.collected.setText("3 April 2025")
    app.click(dialog.accept_button)
    assert "has that accession number already" in dialog.problem.text()
    dialog.accession.setText("U-0")
    app.choose(dialog.reported, "HGUC")
    app.choose(dialog.outcome, "Positive")
    app.click(dialog.accept_button)
    assert app.on_disk().details.specimen(("SYNTH-01", "U-0")).collected == date(2025, 4, 3)
    assert "HGUC · follow-up positive" in app.views.case.history.stops["SYNTH-01", "U-0"].text()
    app.press("Ctrl+Z")
    assert list(app.views.case.history.stops) == [FIRST, SECOND]


def test_the_clinicians_page_and_its_json(followed, pick_file, tmp_path):
    app = followed
    view = app.views.case
    app.menu("report_style")
    dialog = app.dialog(StyleDialog)
    QTest.keyClicks(dialog.lab_name, "Cytology <Lab>")
    pick_file(picture(tmp_path / "logo.png", 0))
    app.click(dialog.choose_logo)
    app.choose(dialog.paper, "Letter")
    app.click(dialog.has_appendix)
    dialog.phrases.setPlainText("Repeat in 3 months.")
    app.accept(StyleDialog)
    app.press("Shift+A")
    app.press("Right", "Shift+A")
    app.press("C")
    app.choose(view.form.adequacy, "Adequate")
    app.choose(view.form.category, "Atypical")
    app.click(view.form.phrases)
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(QApplication.activePopupWidget(), key)
    app.click(view.form.preview)
    assert len(app.dialog(PreviewDialog).pages) == 1
    app.accept(PreviewDialog)
    app.press("Ctrl+Return")
    app.accept(Message)
    pick_file(tmp_path / "report.pdf")
    app.press("Ctrl+R")

    (page,) = pages_of(tmp_path / "report.pdf")
    for expected in (
        "Cytology <Lab>",
        "MARKER-NAME",
        "Atypical urothelial cells (AUC)",
        "Repeat in 3 months.",
        "U-1001",
    ):
        assert expected in page
    assert "decision support" in page and ".jpg" not in page and "Coarseness" not in page
    (sheet,) = PdfReader(tmp_path / "report.pdf").pages
    assert (round(sheet.mediabox.width), round(sheet.mediabox.height)) == (612, 792) and len(sheet.images) == 3
    checksum = hashlib.sha256((tmp_path / "report.pdf").read_bytes()).hexdigest()
    data = json.loads((app.context.session.folder / "reports" / f"{checksum}.json").read_text("utf-8"))
    assert (data["status"], data["category"]["code"], data["pdf_sha256"]) == ("final", "auc", checksum)
    assert data["patient"] == {"id": "SYNTH-01", "name": "MARKER-NAME", "birth_date": "1931-07-23"}
    assert [(each["accession"], each["category"]["abbreviation"]) for each in data["earlier"]] == [("U-1001", "NHGUC")]


def scan(app, accession):
    QTest.keyClicks(QApplication.focusWidget(), accession)
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)


def test_a_barcode_opens_its_case_and_labels_or_types_nothing(followed):
    app = followed
    view = app.views.case
    app.press("Ctrl+1")
    before = app.on_disk()
    scan(app, "U-1001")
    app.wait(lambda: view.worklist.case.key == FIRST)
    scan(app, "U-9999")
    assert "No specimen has the accession number U-9999" in app.dialog(Message).message.text()
    app.accept(Message)
    app.press("Esc")
    scan(app, "u-2002")
    app.wait(lambda: view.worklist.case.key == SECOND)
    app.press("C", "C")
    view.form.comment.setFocus()
    app.press("U", "P")
    app.wait(lambda: view.form.comment.toPlainText().lower() == "up")
    scan(app, "U-1001")
    app.wait(lambda: view.worklist.case.key == FIRST)
    assert app.on_disk() == before
    app.press("Ctrl+1", "U")
    app.wait(lambda: app.canvas.box.tool == "ruler")


def test_another_theme_keeps_the_open_case(followed):
    for _ in range(2):
        followed.menu("theme")
        assert followed.views.case.worklist.case.key == SECOND
    followed.click(followed.views.case.history.open_case)
    followed.menu("theme")
    assert followed.views.case.worklist.case.key == FIRST
    followed.menu("theme")


def test_correcting_what_a_signed_report_gives_asks_first(followed):
    followed.press("Shift+E")
    QTest.keyClicks(followed.dialog(DetailsDialog).name, "x")
    followed.accept(DetailsDialog)
    assert "U-1001" in followed.dialog(Message).message.text()
    followed.dialog(Message).reject()
    assert followed.on_disk().details.patient("SYNTH-01").name == "MARKER-NAME"


def test_no_detail_reaches_a_file_that_may_leave_the_lab(app, labelled_project, weights_folder, log_file, tmp_path):
    out = tmp_path / "out"
    with Project(labelled_project) as project:
        plant(project)
        sign(project, FIRST, category="nhguc")
        finish(train(project, TrainRequest(make_recipe("quick", input_size=64))))
        finish(export_for_sharing(project, out / "shared"))
        finish(export_crop_set(project, out / "crops.npz"))
        record_fault(ValueError(str(project.details())))
    # A contact sheet is drawn from such a copy, so it cannot show what that lacks.
    scratch_copy(labelled_project, tmp_path / "copy")
    with Project(tmp_path / "copy") as copy:
        shown = repr([copy.details(), copy.images(), copy.cases.records()]).encode()
        assert not read_changed_cases(copy)
    files = [log_file, *(labelled_project / "models").iterdir(), *out.rglob("*.*")]
    contents = [shown, *(bytes(path) + path.read_bytes() for path in files)]
    with zipfile.ZipFile(out / "crops.npz") as crops:
        contents += [crops.read(name) for name in crops.namelist()]
    for marker in (b"MARKER", b"U-1001", b"U-2002", b"1931-07-23", b"1931, 7, 23"):
        assert not [content for content in contents if marker in content], marker


@pytest.mark.parametrize("keys", [("Ctrl+8",), ("Ctrl+8", "C"), ("Ctrl+8", "Shift+E")])
def test_an_f12_picture_is_the_same_whatever_the_details(followed, keys):
    """Digits are all of one width, so other ones leave the layout as it is."""
    app = followed

    def picture_with(digits):
        def change(edit):
            edit.set_patient_details("SYNTH-01", name=f"Name {digits}", birth_date=date(1900 + digits % 100, 1, 1))
            edit.set_specimen_details(SECOND, accession=f"U-{digits}", history=f"History {digits}")

        app.context.session.edit("Details", change)
        app.settle()
        app.press(*keys)
        covered = pixels_of(covered_picture(app.window))[: -app.window.status.height()]  # whose message comes and goes
        bare = pixels_of((QApplication.activeModalWidget() or app.window).grab())
        for dialog in app.window.findChildren(DetailsDialog):
            dialog.reject()
        return covered, bare

    picture_with(1111)
    one, bare_one = picture_with(2222)
    other, bare_other = picture_with(3333)
    assert (one == other).all()
    assert (bare_one != bare_other).any()


def test_a_specimens_details_follow_a_corrected_id_and_a_name_does_not(followed):
    app = followed
    app.press("Ctrl+1")
    app.menu("assign_patients")
    dialog = app.dialog(PatientsDialog)
    dialog.scope.setCurrentIndex(
        next(row for row in range(dialog.scope.count()) if "elected" in dialog.scope.itemText(row))
    )
    app.click(dialog.typed)
    QTest.keyClicks(dialog.patient, "P-NEW")
    app.accept(PatientsDialog)
    details = app.on_disk().details
    assert details.cases_with_accession("U-2002") == [("P-NEW", "")] and not details.patient("P-NEW").name
