"""From an empty window to calibrated predictions, by clicks and keys alone."""

import csv
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from PySide6.QtTest import QTest

from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.gui.features.files.new_project import NewProjectDialog
from cytoreview.gui.features.slide.patients import PatientsDialog
from cytoreview.synthetic import make_field, make_patients

KEYS = {"normal": "1", "atypical": "2", "suspicious": "2", "high-grade": "5", "not-urothelial": "7"}


def type_into(field, content):
    field.selectAll()
    QTest.keyClicks(field, content)


def test_label_train_and_review(app, tmp_path, weights_folder, pick_file):
    (tmp_path / "slides").mkdir()
    fields = [make_field(patient, 1, width=512, height=384, mpp=0.5) for patient in make_patients(5, seed=1)]
    for number, field in enumerate(fields):
        Image.fromarray(field.pixels).save(tmp_path / "slides" / f"P{number}_field.png")

    app.click(app.window.centralWidget().new)
    dialog = app.dialog(NewProjectDialog)
    type_into(dialog.location.line, str(tmp_path))
    type_into(dialog.name, "Clinic")
    app.accept(NewProjectDialog)
    assert app.views.no_images.isVisible()

    app.drop(tmp_path / "slides")
    type_into(app.dialog(ImportDialog).mpp, "0.5")
    app.click(app.dialog(ImportDialog).find_cells)
    app.accept(ImportDialog)
    assert "no patient id for 5 images" in app.dialog(ImportReportDialog).details.toPlainText()
    app.accept(ImportReportDialog)
    app.menu("assign_patients")
    app.accept(PatientsDialog)
    assert app.on_disk().patients == {f"P{number}" for number in range(5)}

    for field in fields:
        for cell in field.cells:
            app.click_slide(cell.x, cell.y, settle=False)
            app.press(KEYS[cell.label], settle=False)
        app.settle()
        app.press("D")
    drawn = [cell for field in fields for cell in field.cells]
    saved = list(app.on_disk().cells.values())
    names = {"1": "normal", "2": "abnormal", "5": "high-grade", "7": "cant-tell"}
    assert [cell.label for cell in saved] == [names[KEYS[cell.label]] for cell in drawn]
    assert np.allclose([(cell.x, cell.y) for cell in saved], [(cell.x, cell.y) for cell in drawn], atol=1.5)

    app.click(app.window.header.train)
    app.wait(lambda: app.context.jobs.runner.running)
    app.press("Q")  # the reader goes on while it trains
    assert app.context.jobs.runner.running
    assert app.on_disk().cells[app.cell.id].features == {"hyperchromasia"}
    assert app.wait_for_job().headline == "Training finished"

    with_scores = app.canvas.grab().toImage()
    app.press("O")
    assert app.canvas.grab().toImage() != with_scores
    app.press("O")
    assert app.canvas.grab().toImage() == with_scores

    app.press("Ctrl+3")
    assert app.views.training.setup.hardware.text().startswith(("CPU", "GPU"))
    assert len(app.views.training.loss.validation.getData()[0]) == 5

    app.press("Ctrl+4")
    calibration, answers = app.views.calibration, app.context.session.model.review.after
    for suffix in (".png", ".svg"):
        pick_file(tmp_path / f"plot{suffix}")
        app.click(calibration.after.save_button)
    assert Image.open(tmp_path / "plot.png").width == 2 * calibration.after.view.width()
    assert "noise floor" in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    fullest = int(answers.reliability.counts.argmax())
    app.click_plot(calibration.after, (fullest + 0.5) / 10, 0.3)
    assert app.window.view_name == "gallery"
    assert len(app.views.gallery.tiles.order.ids.tolist()) == answers.reliability.counts[fullest]

    pick_file(tmp_path / "cells.csv")
    app.press("Ctrl+E")
    rows = list(csv.DictReader((tmp_path / "cells.csv").read_text().splitlines()))
    by_label = {name: [float(row["p_abnormal"]) for row in rows if row["label"] == name] for name in names.values()}
    assert len(rows) == len(drawn)
    assert np.mean(by_label["high-grade"]) > np.mean(by_label["normal"]) + 0.3
