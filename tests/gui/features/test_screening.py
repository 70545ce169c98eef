from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cytoreview.gui.features.files.import_dialog import ImportReportDialog
from cytoreview.gui.features.screening.dialogs import ScreenDialog, ScreeningResult
from tests.support import drawn_slides as drawn
from tests.support.small_projects import table


def test_from_fitting_a_cascade_to_the_screened_cells(app, trained_project, tmp_path):
    app.open(trained_project).menu("fit_cascade")
    assert not app.wait_for_job().failed
    view = app.views.screening
    assert "Not yet" in view.tested.text() and app.context.session.model.scores.card.cascade is None
    QTest.keyClick(view.dial, Qt.Key.Key_End)
    careful = view.figures.figures
    QTest.keyClick(view.dial, Qt.Key.Key_Home)
    assert careful[2].interval.startswith("0.0 of them") and view.figures.figures[0] != careful[0]
    assert "Whole network: " in view.stages.text() and "% go on" in view.stages.text()
    assert view.stages.text().endswith("ms more.")  # or the whole network would seem the cheapest stage
    app.click(view.use)
    app.wait_for_job()
    assert app.context.session.model.scores.card.cascade.sensitivity == 0.8
    assert "Set to keep 80%" in view.tested.text() and not view.use.isEnabled()
    (warning,) = view.warnings.label.text().splitlines()
    assert warning.startswith("The cascade's thresholds rest on only")

    app.menu("screen")
    dialog, before = app.dialog(ScreenDialog), len(app.on_disk().cells)
    QTest.keyClicks(dialog.slides.line, str(drawn.svs(tmp_path / "new.svs", drawn.field(600, 500).pixels)))
    QTest.keyClicks(dialog.out.line, str(tmp_path / "out"))
    lost = [f"lost{number}.svs" for number in range(7)]
    patients = table(tmp_path / "patients.csv", "image,patient", "new.svs,A", *(f"{name},B" for name in lost))
    QTest.keyClicks(dialog.patients.line, str(patients))
    QTest.keyClick(dialog.measure_all, Qt.Key.Key_Space)
    app.accept(ScreenDialog)
    found = app.wait_for_job().outcome.cells
    details = app.dialog(ScreeningResult).details.toPlainText()
    assert all(name in details for name in lost) and "not measured" not in details
    app.accept(ScreeningResult)
    app.wait(lambda: len(app.context.session.snapshot.cells) == before + found > before)
    app.context.selection.select([before + 1])
    assert app.views.inspector.opinion._stage.text().startswith("stage ")


def test_a_batch_brings_its_details_and_is_resumed_without_typing(app, trained_project, tmp_path):
    batch = tmp_path / "batch"
    batch.mkdir()
    drawn.svs(batch / "first.svs", drawn.field(600, 500).pixels)
    lines = ["image,patient,accession,urgent", "first.svs,A,C-1,yes", "late.svs,B,C-2,no"]
    app.open(trained_project).menu("screen")
    dialog = app.dialog(ScreenDialog)
    QTest.keyClicks(dialog.slides.line, str(batch))
    QTest.keyClicks(dialog.out.line, str(tmp_path / "out"))
    QTest.keyClicks(dialog.patients.line, str(table(tmp_path / "patients.csv", *lines)))
    app.accept(ScreenDialog)
    assert app.wait_for_job().failed
    app.accept(ScreeningResult)
    app.accept(ImportReportDialog)
    specimen = app.on_disk().details.specimen(("A", "C-1"))
    assert specimen.accession == "C-1" and specimen.is_urgent

    drawn.svs(batch / "late.svs", drawn.field(500, 600).pixels)
    app.menu("screen")
    app.accept(ScreenDialog)
    outcome = app.wait_for_job().outcome
    assert (outcome.resumed, outcome.failed) == (1, 0)
    app.accept(ScreeningResult)
    app.wait(lambda: app.context.session.snapshot.details.specimen(("B", "C-2")).accession == "C-2")
    assert app.context.unfinished_screening is None
