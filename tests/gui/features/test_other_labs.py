"""The threshold, unfamiliar cells and recalibrating, in the window."""

import shutil

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cytoreview.gui.features.calibration.recalibrating import RecalibrateDialog
from cytoreview.gui.state.preferences import project_key
from cytoreview.project.store import Project
from cytoreview.workflows.models.predict import predict
from tests.support.foreign_cells import make_unfamiliar
from training.events import finish


def test_the_slider_sets_the_projects_threshold_and_reset_gives_the_models_back(app, trained_project):
    app.open(trained_project)
    bar = app.views.slide.overlay_bar
    own = app.context.session.model.scores.card.flagged_from
    assert app.context.overlay.threshold == own and not bar.own_threshold.isVisible()
    QTest.keyClick(bar.threshold, Qt.Key.Key_End)
    app.wait(lambda: app.on_disk().settings.threshold == 0.99)
    app.press("Ctrl+8")
    table = app.context.session.score_table
    for case in app.views.case.worklist.cases:
        assert case.flagged == (table.positive(case.ids) >= 0.99).sum()
    app.press("Ctrl+1")
    app.click(bar.fold)
    app.click(bar.own_threshold)
    assert app.on_disk().settings.threshold is None and bar.threshold.value() == round(own * 100)
    QTest.keyClick(bar.threshold, Qt.Key.Key_Home)
    app.window.close()  # before the slider has rested
    with Project(trained_project) as project:
        assert project.settings().threshold == 0.01


def test_a_threshold_that_the_window_remembered_moves_into_the_project(app, trained_project):
    key = project_key("thresholds", trained_project.resolve())
    app.window.preferences.set(key, "73")
    app.open(trained_project)
    assert app.on_disk().settings.threshold == app.context.overlay.threshold == 0.73
    assert not app.window.preferences.get(key)


def test_an_unfamiliar_cell_shows_no_number_and_a_tick_waives_it(app, trained_project):
    with Project(trained_project) as project:
        snapshot = project.snapshot()
        cell = next(iter(snapshot.cells.values()))
        with project.edit("Clear", "Reader A") as edit:
            for cell_id in snapshot.cells:
                edit.set_label(cell_id, None, "window")
        make_unfamiliar(project, [cell.id])
    app.open(trained_project)
    app.press("Ctrl+2")
    app.choose(app.views.gallery.filters.opinion, "Unfamiliar")
    assert app.views.gallery.tiles.order.ids.tolist() == [cell.id]
    app.click_tile(app.views.gallery.tiles, cell.id)
    opinion = app.views.inspector.opinion
    assert app.context.overlay.score_of(cell.id).text == "?" and "Unfamiliar" in opinion.caveat.text()
    assert not any(value.text() for _, _, value in opinion.lines)

    app.press("Ctrl+8")
    view = app.views.case
    row = next(row for row, case in enumerate(view.worklist.cases) if case.unfamiliar)
    app.click_row(view.worklist.rows, row)
    assert "1 unfamiliar" in view.worklist.lines_of(row)[2] and "unfamiliar cells" in view.form.reasons.text()
    app.click(view.to_form)
    app.click(view.form.waiver)
    assert view.worklist.case.record.notes.waived_by == "Reader A" and "unfamiliar" not in view.form.reasons.text()
    app.click(view.form.waiver)
    assert "unfamiliar cells" in view.form.reasons.text()


def test_recalibrating_picks_cells_and_then_shows_the_reliability_before_and_after(
    app, trained_project, labelled_project, tmp_path
):
    with Project(trained_project) as project:
        shutil.copy(project.snapshot().model_in_use.path, tmp_path / "model")
    with Project(labelled_project) as project:
        truth = {cell.id: cell.label or "normal" for cell in project.snapshot().cells.values()}
        with project.edit("Clear", "Reader A") as edit:
            for cell_id in truth:
                edit.set_label(cell_id, None, "window")
        finish(predict(project, tmp_path / "model"))
    app.open(labelled_project)
    app.menu("recalibrate")
    dialog = app.dialog(RecalibrateDialog)
    assert not dialog.accept_button.isEnabled()
    app.click(dialog.pick)
    picked = app.views.gallery.tiles.order.ids
    table = app.context.session.score_table
    assert len(picked) == 100 and table.positive(picked).mean() > table.positive(np.array(list(truth))).mean()
    app.context.editor.save(
        "Label", lambda edit: [edit.set_label(each, truth[each], "window") for each in picked.tolist()]
    )
    app.settle()
    app.menu("recalibrate")
    app.accept(RecalibrateDialog)
    assert not app.wait_for_job().failed
    page = app.views.calibration.recalibration
    assert page.isVisible() and page.heading.text().startswith("Recalibrated on") and "(ECE) went" in page.words.text()
    assert app.context.session.model.scores.card.recalibration and len(app.on_disk().models) == 2
