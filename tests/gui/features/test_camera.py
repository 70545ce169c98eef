"""From the microscope's camera to a signed case."""

import re
import threading
from datetime import date

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.gui.features.camera.banner import CameraBanner
from cytoreview.gui.features.camera.capture_dialog import CaptureDialog
from cytoreview.gui.features.camera.destination_dialog import DestinationDialog
from cytoreview.gui.features.camera.live_dialog import LiveDialog
from cytoreview.gui.features.camera.objectives import ObjectiveDialog
from cytoreview.gui.features.camera.station import station_of
from cytoreview.gui.features.camera.waiting_dialog import WaitingDialog
from cytoreview.gui.features.camera.watch_dialog import WatchDialog
from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.gui.qa.scenes import enter_state
from cytoreview.gui.state.cameras import remember_camera, remembered_cameras
from cytoreview.gui.widgets.basic import MAY_NAME_A_PATIENT
from cytoreview.gui.widgets.messages import Dialog, FindingsDialog, Message
from cytoreview.imaging.opening import open_image
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import describe_key, images_by_case
from cytoreview.workflows.camera.folders import set_aside_folder
from tests.gui.driver import child_processes
from tests.support.camera_fields import MPP, blurred, encoded, field, video


@pytest.fixture
def camera(tmp_path):
    folder = tmp_path / "camera"
    folder.mkdir()
    return folder


@pytest.fixture
def empty_project(tmp_path):
    Project.create(tmp_path / "empty").close()
    return tmp_path / "empty"


@pytest.fixture
def recorded(app, labelled_project):
    """The first two cases have accessions, and the table also gave a specimen that has no images."""
    with Project(labelled_project) as project, project.edit("Record", "Reader A") as edit:
        first, second, *_ = images_by_case(project.snapshot())
        edit.set_specimen_details(first, accession="C26-1")
        edit.set_specimen_details(second, accession="C26-2")
        edit.set_specimen_details(("P800", "S8"), accession="C26-8")
        edit.set_patient_details("P800", name="Marker Name", birth_date=date(1950, 3, 4))
    app.open(labelled_project).press("Ctrl+8")
    app.context.selection.case_wanted.emit(first)
    app.settle()
    return first, second


def focused():
    dialog = QApplication.activeModalWidget()
    return (dialog.focusWidget() or dialog) if dialog else QApplication.focusWidget()


def keys(app, *names):
    """To whatever has the focus, in a dialog too."""
    for name in names:
        QTest.keySequence(focused(), name)
    app.settle()


def type_in(words):
    QTest.keyClicks(focused(), words)


def tab_to(app, widget):
    for _ in range(30):
        if focused() in (widget, widget.focusProxy()):
            return
        keys(app, "Tab")
    pytest.fail(f"Tab does not reach {widget.accessibleName()}")


def name_case(app, patient, specimen):
    type_in(patient)
    keys(app, "Tab")
    type_in(specimen)


def scan(app, accession):
    type_in(accession)
    keys(app, "Return")


def banner_of(app):
    return app.window.centralWidget().findChild(CameraBanner)


def fields_of(app, patient):
    return [image for image in app.context.session.snapshot.images.values() if image.patient == patient]


def wait_for_fields(app, patient, count):
    app.wait(lambda: len(fields_of(app, patient)) == count and not station_of(app.window).coming)
    app.settle()


def start_watching(app, camera, patient=None):
    remember_camera(app.window.preferences, "20x", MPP)
    app.press("Ctrl+Shift+W")
    dialog = app.dialog(WatchDialog)
    type_in(str(camera))
    if patient:
        tab_to(app, dialog.patient)
        type_in(patient)
    app.choose(dialog.objective, "20x · 0.5 µm per pixel")
    keys(app, "Return")
    app.wait(banner_of(app).isVisible)


def test_ten_fields_go_from_the_first_picture_to_a_signature_by_keyboard_alone(app, empty_project, camera):
    (camera / "yesterday.png").write_bytes(encoded(99))
    app.open(empty_project)
    views = []
    app.window.view_shown.connect(lambda: views.append(app.window.view_name))
    banner = banner_of(app)
    assert not banner.isVisible()
    app.press("Ctrl+U")
    app.dialog(ReaderDialog)
    keys(app, *"Signer", "Tab", "Space", "Return")

    app.press("Ctrl+Shift+W")
    dialog = app.dialog(WatchDialog)
    type_in(str(camera))
    app.wait(lambda: dialog.about_folder.text() == "It holds 1 picture already, and none will join the case.")
    assert not dialog.accept_button.isEnabled()
    for line, words in ((dialog.patient, "P017"), (dialog.specimen, "U-204")):
        tab_to(app, line)
        type_in(words)
    tab_to(app, dialog.objective.add_button)
    keys(app, "Space")
    app.dialog(ObjectiveDialog)
    type_in("20x")
    keys(app, "Tab")
    type_in("0.5")
    keys(app, "Return")
    keys(app, "Return")
    app.wait(banner.isVisible)
    assert remembered_cameras(app.window.preferences) == {"20x": 0.5}

    (camera / "field0.jpg").write_bytes(encoded(0, ".jpg", quality=95))
    wait_for_fields(app, "P017", 1)
    view = app.views.case
    assert view.isVisible() and view.worklist.case.key == ("P017", "U-204")
    first = app.cell.id
    for number in range(1, 10):
        (camera / f"field{number}.jpg").write_bytes(encoded(number, ".jpg", quality=95))
    wait_for_fields(app, "P017", 10)
    assert app.cell.id == first
    (position,) = view.tiles.order.positions(app.context.selection.ids)
    assert view.tiles.viewport().rect().contains(view.tiles.tile_at(position).center())
    assert banner.headline.text() == "Pictures join P017 (specimen U-204) · 10 fields"
    snapshot = app.on_disk()
    assert {image.mpp for image in snapshot.images.values()} == {0.5} and len(snapshot.images) == 10
    tiles = snapshot.columns.cells(view.tiles.order.ids)
    assert len({cell.image_id for cell in tiles}) == 10 and all(cell.measurements for cell in tiles)

    app.press("4")
    assert app.on_disk().cells[first].label == "suspicious"
    app.press("C", "Down")
    tab_to(app, view.form.adequacy)
    keys(app, "Down")
    tab_to(app, view.form.category)
    keys(app, *["Down"] * 5)
    app.press("Ctrl+Return")
    assert "Sign P017" in app.dialog(Dialog).heading.text()
    keys(app, "Return")
    with Project(empty_project) as project:
        signed = project.cases.record(("P017", "U-204")).signed
    assert signed.notes.category == "shguc" and len(signed.fingerprint.images) == 10
    assert set(views) == {"case"}

    # The next patient's slide is under the microscope before anybody has said so.
    assert banner.headline.text() == "Paused: P017 (specimen U-204) is signed"
    (camera / "field10.jpg").write_bytes(encoded(10, ".jpg"))
    app.wait(banner.waiting.isVisible)
    app.press("Ctrl+Shift+W")
    dialog = app.dialog(DestinationDialog)
    type_in("P017")
    keys(app, "Tab")
    type_in("U-204")
    assert dialog.about_case.text().startswith("This case is signed") and not dialog.accept_button.isEnabled()
    keys(app, "Backspace", "5", "Return")
    assert app.dialog(WaitingDialog).accept_button.text() == "Add 1 picture"
    name_case(app, "P017", "U-205")
    keys(app, "Return")
    wait_for_fields(app, "P017", 11)
    assert [image.name for image in fields_of(app, "P017") if image.specimen == "U-205"] == ["field10.jpg"]
    assert not app.context.signatures.changes
    assert view.worklist.case.key == ("P017", "U-205")
    assert banner.headline.text() == "Pictures join P017 (specimen U-205) · 1 field"


def test_pictures_wait_while_another_case_is_open_and_outlast_the_sitting(app, labelled_project, camera):
    app.open(labelled_project).press("Ctrl+8")
    patient, _ = app.views.case.worklist.case.key
    start_watching(app, camera)
    banner = banner_of(app)
    assert banner.headline.text() == f"Pictures join {patient} (specimen voided) · 2 fields"
    app.window.rebuild_pages()
    app.settle()
    banner = banner_of(app)
    assert banner.isVisible() and banner.height() <= 32
    app.press("D")
    assert banner.headline.text() == f"Paused: the camera is set to {patient} (specimen voided)"
    for seed in (0, 1):
        (camera / f"{seed}.png").write_bytes(encoded(seed))
    app.wait(lambda: banner.waiting.text() == "Place 2 waiting pictures…")
    app.press("A")
    (camera / "2.png").write_bytes(encoded(2))
    (camera / "2 again.bmp").write_bytes(encoded(2, ".bmp"))
    (camera / "notes.txt").write_text("exposure 3 ms")
    app.wait(lambda: len(station_of(app.window).remarks) == 3)
    wait_for_fields(app, patient, 3)
    assert banner.remarks.text() == "1 warning…" and "earlier fields have 448 × 336" in banner.details.text()
    app.click(banner.remarks)
    findings = app.dialog(FindingsDialog).details.toPlainText()
    assert "notes.txt is not a picture" in findings and "which the case has already" in findings
    app.accept(FindingsDialog)
    assert banner.remarks.text() == "3 notes…" and banner.details.text() == f"Watching {camera}"

    app.press("Ctrl+Z")
    assert "Add the field 2" in app.dialog(Message).heading.text()
    keys(app, "Esc")
    app.click(banner.stop)

    app.open(labelled_project)
    app.wait(lambda: not [each for each in threading.enumerate() if each.name.startswith("camera's")])
    banner = banner_of(app)
    app.wait(banner.isVisible)
    app.click(banner.waiting)
    dialog = app.dialog(WaitingDialog)
    assert not dialog.patient.text() and not dialog.accept_button.isEnabled()
    app.click(dialog.set_aside)
    app.wait(lambda: not banner.isVisible())
    assert sorted(each.name for each in set_aside_folder(labelled_project).iterdir()) == ["0.png", "1.png"]
    assert len(app.on_disk().images) == 17


def test_a_field_does_not_wait_for_a_training_and_gets_the_scores_that_it_lacks(app, trained_project, camera):
    def is_scored():
        ids = session.snapshot.cells_of(fields_of(app, "P900")[0].id).ids
        return len(ids) and session.score_table.are_scored(ids).all()

    session = app.open(trained_project).context.session
    predictions = session.snapshot.model_in_use.predictions_path
    from_before = predictions.read_bytes()
    enter_state(app.window, "training")
    start_watching(app, camera, "P900")
    (camera / "a.png").write_bytes(encoded(0))
    wait_for_fields(app, "P900", 1)
    assert is_scored() and app.context.jobs.runner.running

    predictions.write_bytes(from_before)  # as a job leaves them that began before the field came
    seen = []
    session.project_changed.connect(lambda: seen.append(bool(is_scored())))
    session.reload()
    app.wait(lambda: seen[-1:] == [True] and False in seen)


def test_a_new_case_does_not_open_under_the_keys_of_a_reader_who_is_labelling_another(app, labelled_project, camera):
    app.open(labelled_project).press("Ctrl+8")
    start_watching(app, camera, "P900")
    app.press("1")
    selected = app.cell.id
    (camera / "a.png").write_bytes(encoded(0))
    wait_for_fields(app, "P900", 1)
    assert app.cell.id == selected and banner_of(app).show_case.isVisible()


def test_the_case_view_opens_at_the_case_that_the_camera_is_set_to(app, labelled_project, camera):
    app.open(labelled_project).press(*["D"] * 6)
    patient = app.context.selection.image.patient
    start_watching(app, camera)
    app.settle()
    worklist = app.views.case.worklist
    assert worklist.case.key[0] == patient != worklist.cases[0].key[0]
    app.press("A")
    app.click(banner_of(app).show_case)
    assert worklist.case.key[0] == patient and banner_of(app).headline.text().startswith(f"Pictures join {patient}")


def test_old_pictures_join_only_when_they_are_chosen(app, empty_project, camera, pick_file):
    for seed in (0, 1):
        (camera / f"{seed}.png").write_bytes(encoded(seed))
    app.open(empty_project).press("Ctrl+Shift+W")
    dialog = app.dialog(WatchDialog)
    QTest.keyClicks(dialog.patient, "P017")
    type_in(str(camera / "absent"))
    keys(app, "Return")
    app.wait(lambda: dialog.about_folder.text().startswith("That folder cannot be read"))
    keys(app, *["Backspace"] * len("absent"))
    app.wait(dialog.choose_old.isVisible)
    pick_file(camera / "1.png")
    app.click(dialog.choose_old)
    app.wait(lambda: dialog.about_folder.text() == "It holds 2 pictures already, and 1 will join the case.")
    app.accept(WatchDialog)
    wait_for_fields(app, "P017", 1)
    assert [(image.name, image.mpp) for image in app.on_disk().images.values()] == [("1.png", None)]


def test_no_picture_is_lost_with_its_folder_or_with_the_process_that_adds_it(app, empty_project, camera):
    app.open(empty_project)
    start_watching(app, camera, "P017")
    banner = banner_of(app)
    away = camera.rename(camera.with_name("away"))
    app.wait(lambda: banner.headline.text().startswith("The camera's folder is out of reach"))
    (child,) = child_processes()
    child.suspend()
    (away / "a.png").write_bytes(encoded(0))
    away.rename(camera)
    app.wait(lambda: banner.details.text() == "Finding the cells of 1 more field…")
    child.kill()
    app.wait(banner.waiting.isVisible)
    app.click(banner.waiting)
    dialog = app.dialog(WaitingDialog)
    type_in("P017")
    app.click(dialog.accept_button)
    wait_for_fields(app, "P017", 1)

    (camera / "b.png").write_bytes(encoded(1)[:5000])
    app.wait(lambda: banner.details.text() == "Waiting for b.png to be saved whole…")
    app.click(banner.stop)
    (camera / "b.png").write_bytes(encoded(1))
    wait_for_fields(app, "P017", 2)
    app.wait(lambda: not banner.isVisible())


def test_an_unknown_barcode_pauses_the_camera_and_becomes_the_next_cases_accession(app, recorded, camera):
    start_watching(app, camera)
    banner = banner_of(app)
    app.press()
    scan(app, "C26-77")
    assert app.dialog(DestinationDialog).specimen.text() == "C26-77"
    keys(app, "Esc")
    assert banner.headline.text() == "Paused: C26-77 was scanned"
    (camera / "a.png").write_bytes(encoded(0))
    app.wait(banner.waiting.isVisible)
    assert list(station_of(app.window).arrivals.waiting.values()) == ["It came after C26-77 was scanned."]

    app.press("Ctrl+Shift+W")
    dialog = app.dialog(DestinationDialog)
    scan(app, "C26-77")
    assert dialog.isVisible() and dialog.about_case.text().startswith("That is an accession number")
    keys(app, "Ctrl+A")
    scan(app, "P900")
    app.dialog(WaitingDialog)
    keys(app, "Esc")
    (camera / "b.png").write_bytes(encoded(1))
    wait_for_fields(app, "P900", 1)
    assert app.on_disk().details.cases_with_accession("C26-77") == [("P900", "C26-77")]
    assert len(app.on_disk().images) == 17


def test_an_accession_finds_its_case_and_is_refused_for_another_patient(app, recorded):
    _, second = recorded
    app.press("Ctrl+Shift+K")
    dialog = app.dialog(CaptureDialog)
    name_case(app, "P900", "c26-2")
    assert describe_key(second) in dialog.about_case.text() and not dialog.accept_button.isEnabled()
    tab_to(app, dialog.patient)
    keys(app, "Ctrl+A", "Backspace", "Tab", "Ctrl+A")
    type_in("c26-8")
    assert dialog.patient.text() == "P800" and dialog.accept_button.isEnabled()
    assert dialog.destination.key == ("P800", "S8") and not dialog.destination.accession
    assert dialog.identity.text() == "Marker Name, born 1950-03-04" and dialog.identity.property(MAY_NAME_A_PATIENT)
    type_in("1")
    assert not dialog.patient.text() and not dialog.identity.text() and not dialog.accept_button.isEnabled()


def test_a_waiting_picture_is_not_offered_to_the_next_case_or_filed_by_a_barcode(app, recorded, camera):
    first, second = recorded
    start_watching(app, camera)
    app.press()
    scan(app, "C26-2")
    app.wait(lambda: app.views.case.worklist.case.key == second)
    (camera / "a.png").write_bytes(encoded(0))
    app.wait(banner_of(app).waiting.isVisible)
    app.press("Ctrl+Shift+W")
    scan(app, "P900")
    dialog = app.dialog(WaitingDialog)
    assert not dialog.patient.text() and not dialog.accept_button.isEnabled()
    reason = f"It came while {describe_key(second)} was open. The camera was set to {describe_key(first)}."
    assert dialog.pictures.topLevelItem(0).text(2) == reason
    for accession in ("C26-1", "C26-77"):
        keys(app, "Ctrl+A")
        scan(app, accession)
        assert dialog.isVisible() and not station_of(app.window).coming
    assert dialog.about_case.text().startswith("The project does not know this patient")
    keys(app, "Ctrl+A", "Backspace", "Tab")
    scan(app, "C26-2")
    wait_for_fields(app, second[0], 3)


def test_opening_a_case_that_has_no_cells_pauses_the_camera(app, recorded, camera):
    first, second = recorded
    snapshot = app.context.session.snapshot
    with Project(app.context.session.folder) as project, project.edit("Delete", "Reader A") as edit:
        for image in images_by_case(snapshot)[second]:
            for cell_id in snapshot.cells_of(image.id).ids.tolist():
                edit.delete_cell(cell_id)
    app.context.session.reload()
    app.settle()
    start_watching(app, camera)
    banner = banner_of(app)
    app.press()
    scan(app, "C26-2")
    app.wait(lambda: app.views.case.worklist.case.key == second)
    assert app.cell is None and banner.headline.text() == f"Paused: the camera is set to {describe_key(first)}"
    app.click(banner.show_case)
    assert banner.headline.text().startswith(f"Pictures join {describe_key(first)}")


def test_a_warning_can_be_hidden_once_the_watch_has_stopped(app, empty_project, camera):
    app.open(empty_project)
    start_watching(app, camera, "P017")
    banner = banner_of(app)
    camera.rmdir()
    app.wait(lambda: "out of reach" in banner.headline.text())
    app.click(banner.stop)
    app.wait(lambda: banner.isVisible() and "may be missing" in banner.details.text())
    app.click(banner.dismiss)
    assert not banner.isVisible()


def test_one_key_takes_a_field_from_the_live_view(app, empty_project, pick_file, tmp_path):
    remember_camera(app.window.preferences, "20x", MPP)
    sharp = field(0)
    pick_file(video(tmp_path / "slide.avi", [sharp] * 10 + [blurred(sharp, 3)] * 10))
    app.open(empty_project).press("Ctrl+Shift+K")
    dialog = app.dialog(CaptureDialog)
    app.click(dialog.video)
    type_in("P017")
    app.choose(dialog.objective, "20x · 0.5 µm per pixel")
    keys(app, "Return")
    live = app.dialog(LiveDialog)
    live.activateWindow()
    app.wait(live.isActiveWindow)
    app.wait(
        lambda: live.focus_words.text() == "It has been sharper. Turn the focus back until the bar reaches the mark."
    )
    assert live.focus_bar.sharpness < 0.5 * live.focus_bar.best
    app.wait(lambda: live.focus_words.text() == "As sharp as this field has been.")
    QTest.keySequence(focused(), "Space")
    QTest.keySequence(focused(), "Space")
    app.wait(lambda: "which the case has already" in live.trouble.text())
    wait_for_fields(app, "P017", 1)
    assert live.count.text() == "1 field"
    keys(app, "Esc")
    (image,) = app.on_disk().images.values()
    assert re.fullmatch(r"fields/[\d-]+/field_[\d_-]+\.png", image.path.relative_to(empty_project).as_posix())
    np.testing.assert_array_equal(open_image(image.path).read_region(0, 0, 320, 240), sharp)
    assert image.mpp == MPP and app.views.case.isVisible() and len(app.views.case.tiles.order) > 3
    app.wait(lambda: not [each for each in threading.enumerate() if each.name.startswith("camera's")])
