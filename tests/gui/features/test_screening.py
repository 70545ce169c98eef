from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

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
