import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDoubleSpinBox

from cytoreview.gui.widgets.messages import Dialog, Message
from tests.gui.driver import child_processes


def test_a_worse_retrain_is_set_aside_and_can_be_chosen_or_deleted(app, trained_project):
    first = app.open(trained_project).on_disk().model_in_use
    app.context.training.preset = "paper"
    app.context.training.changes = {"width": 0.03, "epochs": 1, "input_size": 32}
    app.press("Ctrl+T")
    assert app.wait_for_job().outcome.is_set_aside
    assert "worse than the last" in app.dialog(Message).message.text()
    assert app.on_disk().model_in_use == first
    app.accept(Message)

    view, score = app.views.models, app.context.overlay.score_of(app.cell.id)
    assert (app.window.view_name, view.heading.text()) == ("models", "Model 2")
    app.click(view.use)
    assert view.heading.text() == "Model 2, in use"
    assert app.context.overlay.score_of(app.cell.id) != score
    app.click(view.list.viewport(), view.list.visualItemRect(view.list.topLevelItem(1)).center())
    app.click(view.delete)
    app.accept(Message)
    assert [model.id for model in app.on_disk().models] == [2]
    assert not first.path.exists()


def test_a_stated_prevalence_shifts_the_odds_that_are_shown(app, trained_project):
    before = app.open(trained_project).context.overlay.score_of(app.cell.id).probability
    trained_at = app.context.session.model.scores.card.prevalence
    app.menu("prevalence")
    QTest.keyClicks(app.dialog(Dialog).findChild(QDoubleSpinBox), "5")
    app.accept(Dialog)
    after = app.context.overlay.score_of(app.cell.id).probability
    assert after / (1 - after) == pytest.approx(before / (1 - before) * (0.05 / 0.95) * (1 - trained_at) / trained_at)
    assert "5% prevalence" in app.views.slide.overlay_bar.flagged.text()
    app.press("Ctrl+Z")
    assert app.context.overlay.score_of(app.cell.id).probability == before


def test_heat_maps_follow_the_selection_and_their_process_ends_with_them(app, trained_project):
    source = app.open(trained_project).context.heat_maps
    app.press("G")
    app.wait(source.picture, 120)
    assert source.caption == "Yellow areas suggest Abnormal (combined)"
    combined = source.picture()[1]
    app.press("Shift+G")
    assert source.caption.endswith("(exit 1)") and source.picture()[1] != combined
    app.press("Right", "Right")
    app.wait(source.picture)
    assert np.allclose(source.picture()[0][:2], (app.cell.x, app.cell.y))
    app.press("G")
    assert source.picture() is None and not child_processes()


def test_the_study_runs_from_the_window(app, labelled_project):
    app.open(labelled_project).press("Ctrl+6")
    view = app.views.study
    for spin, value in (
        (view.vgg_width, 0.03),
        (view.runs, 1),
        (view.epochs, 1),
        (view.input_size, 32),
        (view.gamma, 1.5),
    ):
        spin.setValue(value)
    app.click(view.start)
    assert app.wait_for_job().headline == "The study finished"
    assert view.table.topLevelItemCount() == 8
    assert view.table.topLevelItem(7).text(1) == "Focal, gamma 1.5"
    charts = []
    for index in range(view.figure.count()):
        app.choose(view.figure, view.figure.itemText(index))
        charts.append(view.charts.count())
    assert charts == [4, 4, 4, 2, 4]
    assert app.on_disk().models == []
