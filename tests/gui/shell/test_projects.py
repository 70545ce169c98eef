import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QPushButton

from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.gui.features.files.new_project import NewProjectDialog
from cytoreview.gui.features.slide.patients import PatientsDialog
from cytoreview.gui.features.slide.sizes import CropSizeDialog, PixelSizeDialog
from cytoreview.gui.widgets.messages import Dialog, Message
from cytoreview.project.store import Project
from cytoreview.system.resource_files import resource_path
from cytoreview.workflows.detection.measure import measure
from cytoreview.workflows.detection.spec import MeasureRequest
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.importing.run import import_paths
from training.events import finish


def save_noise(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (40, 50, 3), np.uint8)).save(path)


def test_dropping_class_folders_on_an_empty_window(app, tmp_path):
    for seed, name in enumerate(["benign/a.png", "benign/b.png", "Tumour/a.png"]):
        save_noise(tmp_path / "cells" / name, seed)
    (tmp_path / "cells" / "benign" / "broken.png").write_bytes(b"not a picture")
    app.drop(tmp_path / "cells")
    dialog = app.dialog(NewProjectDialog)
    dialog.location.line.setText(str(tmp_path))
    QTest.keyClicks(dialog.classes, "<b>R&D</b>, tumour")
    app.accept(NewProjectDialog)
    app.click(app.dialog(ImportDialog).single_cells)
    app.accept(ImportDialog)

    report = app.dialog(ImportReportDialog)
    assert "broken.png" in report.details.toPlainText()
    assert app.on_disk().label_counts() == {"tumour": 1}
    app.choose(report.choices["benign"], "<b>R&D</b>")
    app.accept(ImportReportDialog)
    app.accept(ImportReportDialog)
    assert app.on_disk().label_counts() == {"<b>R&D</b>": 2, "tumour": 1}

    app.press("2")
    assert app.on_disk().label_counts() == {"<b>R&D</b>": 1, "tumour": 2}
    assert not app.views.inspector.paris.boxes and not app.views.inspector.paris.worksheet.suggestion.isVisible()
    app.press("Ctrl+3")
    naming = [each for each in app.window.findChildren(QLabel) if "<b>R&D</b>" in each.text()]
    assert {each.textFormat() for each in naming} == {Qt.TextFormat.PlainText}

    app.menu("assign_patients")
    app.accept(PatientsDialog)
    assert app.on_disk().patients == {"benign", "Tumour"}


def test_files_can_be_dropped_on_every_view(app, trained_project, tmp_path):
    save_noise(tmp_path / "new.png", 0)
    app.open(trained_project)
    for key in ("Ctrl+1", "Ctrl+2", "Ctrl+4"):
        app.press(key)
        app.drop(tmp_path / "new.png")
        app.dialog(ImportDialog).reject()


def test_project_settings_and_removed_images_can_be_undone(app, labelled_project):
    with Project(labelled_project) as project:
        finish(measure(project, MeasureRequest(images=(1, 2))))  # which the window would do by itself
    before = app.open(labelled_project).on_disk()
    app.menu("pixel_size")
    QTest.keyClicks(app.dialog(PixelSizeDialog).mpp, "0,25")
    app.accept(PixelSizeDialog)
    app.menu("crop_size")
    app.dialog(CropSizeDialog).microns.setValue(48)
    app.accept(CropSizeDialog)
    app.press("L")
    assert app.canvas.markers.selected_box().side == 192
    app.menu("remove_images")
    app.accept(Message)
    assert len(app.on_disk().images) == 15
    assert app.canvas.markers.image.name == "SYNTH-01_field2.jpg"
    app.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert app.on_disk() == before


def test_a_missing_image_is_named_and_shown_once_it_is_back(app, tmp_path):
    path = tmp_path / "field.png"
    save_noise(path, 0)
    with Project.create(tmp_path / "project") as project:
        finish(import_paths(project, [path], ImportOptions(), "Reader A"))
    moved = path.rename(tmp_path / "away.png")
    unreadable = app.open(tmp_path / "project").views.slide.unreadable
    assert "field.png is missing" in unreadable.advice.text()
    moved.rename(path)
    app.click(unreadable.findChild(QPushButton))
    assert app.canvas.isVisible() and app.canvas.markers.image.name == path.name


def test_a_damaged_model_does_not_lock_the_labels_in(app, trained_project):
    next((trained_project / "models").glob("*.safetensors")).write_bytes(b"cut short")
    cell = app.open(trained_project).cell
    assert "damaged" in app.views.slide.banner.label.text()
    app.press("7")
    assert app.on_disk().cells[cell.id].label == "cant-tell"


def test_a_folder_that_is_no_project_leaves_the_open_one(app, labelled_project, tmp_path, pick_file):
    pick_file(tmp_path)
    app.open(labelled_project).press("Ctrl+O")
    assert "not a CytoReview project" in app.dialog(Message).message.text()
    assert app.context.session.folder == labelled_project.resolve()


def test_another_programs_edits_appear(app, labelled_project):
    cell = app.open(labelled_project).cell
    with Project(labelled_project) as project, project.edit("Label", "Reader B") as edit:
        edit.set_label(cell.id, "cant-tell", "table")
    app.wait(lambda: app.cell.reader == "Reader B")


def test_keys_work_after_a_change_of_theme_project_and_reader(app, labelled_project, trained_project):
    app.open(labelled_project).open(trained_project)
    app.menu("theme")
    app.menu("reader")
    QTest.keyClicks(app.dialog(Dialog).focusWidget(), "Reader B")
    app.accept(Dialog)
    cell = app.cell
    app.press("7")
    assert (app.on_disk().cells[cell.id].label, app.on_disk().cells[cell.id].reader) == ("cant-tell", "Reader B")


def test_a_labs_own_paris_rules_are_shown(app, labelled_project):
    rules = resource_path("paris_rules.toml").read_text().replace("nc_from = 0.7", "nc_from = 0.65")
    (labelled_project / "paris_rules.toml").write_text(rules)
    app.open(labelled_project)
    assert "≥ 0.65" in [each.text() for each in app.views.inspector.paris.findChildren(QLabel)]
