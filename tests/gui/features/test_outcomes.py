from cytoreview.gui.features.calibration.recalibrating import RecalibrateDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.store import Project
from tests.support.small_projects import add_field


def test_train_learns_from_what_is_chosen(app, labelled_project, tmp_path):
    app.open(labelled_project).press("Ctrl+3")
    view = app.views.training
    source = view.setup.source
    app.click(view.setup.presets["standard"])
    app.click(source.outcomes)
    assert "0 positive" in view.cases.text() and "needs 40 more" in view.cases.text()
    app.click(view.setup.start)
    assert "needs 8 patients" in view.details.text() and not app.window.findChildren(Message)

    app.click(source.reported)
    app.qtbot.keyClicks(source.screened.line, str(tmp_path))
    request = app.context.training.request()
    assert (request.from_outcomes, request.follow_up_only, request.screened) == (True, True, str(tmp_path))
    assert request.recipe.preset == "quick"
    app.click(source.labels)
    assert app.context.training.request().screened is None


def test_an_archive_with_no_labels_is_pointed_to_its_outcomes(app, tmp_path):
    with Project.create(tmp_path / "archive") as project, project.edit("Import", "Reader A") as edit:
        for number in range(16):
            key = (f"P{number}", "")
            edit.set_patient(add_field(project, edit, f"{number}.png"), *key)
            edit.set_specimen_details(key, outcome="positive" if number % 2 else "negative")
    app.open(tmp_path / "archive").press("Ctrl+3")
    view = app.views.training
    app.click(view.setup.start)
    assert "The cases' outcomes" in view.details.text()
    app.click(view.setup.source.outcomes)
    assert view.headline.text() == "No model yet"


def test_the_window_calls_its_scores_scores_and_shows_the_cases_reliability(app, outcomes_project):
    app.open(outcomes_project).press("Ctrl+3")
    assert app.views.training.setup.source.outcomes.isChecked()
    app.press("Ctrl+4")
    page = app.views.calibration.outcomes
    assert page.heading.text() == "Learnt from the outcomes of 32 cases"
    assert page.cross_validation.isVisible() and "are not probabilities" in page.cells.label.text()
    app.click(page.calibrate)
    assert app.dialog(RecalibrateDialog).pick.text() == "Show 100 cells to label"
