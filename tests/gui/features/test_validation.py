from datetime import date

from pypdf import PdfReader
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from cytoreview.gui.state.passwords import AttemptDialog
from cytoreview.project.predictions import Predictions
from cytoreview.project.store import Project
from cytoreview.workflows.models.predict import predict
from tests.support.followed_cases import add_cases, followed
from tests.support.signing import add_signers, password_of, sign
from tests.support.small_projects import read_rows
from training.events import finish

CASES = {
    ("Missed", ""): followed(0.6, "positive", collected=date(2025, 1, 1), reported="auc"),
    ("Found", ""): followed(2.4, "positive"),
    ("Clear", ""): followed(0.3, "negative"),
}


def click_row(app, table, row):
    app.click(table.viewport(), table.visualItemRect(table.topLevelItem(row)).center())


def answer(app, *typed):
    dialog = app.dialog(AttemptDialog)
    for field, words in zip(dialog.findChildren(QLineEdit), typed, strict=True):
        field.selectAll()
        QTest.keyClicks(field, words)
    app.accept(AttemptDialog)
    return dialog


def test_validate_save_lock_and_open_a_missed_case(app, trained_project, pick_file, tmp_path, cheap_hashes):
    with Project(trained_project) as project:
        add_cases(project, CASES)
        add_signers(project, "Reader A")
    app.open(trained_project).menu("view:validation")
    view = app.views.validation
    assert [each.value for each in view.figures.figures[1:3]] == ["50.0%", "100.0%"]

    pick_file(tmp_path / "validation.pdf")
    app.click(view.save)
    assert "not enough cases" in " ".join(PdfReader(tmp_path / "validation.pdf").pages[0].extract_text().split())
    pick_file(tmp_path / "cases.csv")
    app.click(view.export)
    assert sum(each["counted"] == "1" for each in read_rows(tmp_path / "cases.csv")) == 3

    app.click(view.lock)
    assert "not the password" in answer(app, "a guess").refusal.text()
    answer(app, password_of("Reader A"))
    assert app.on_disk().model_in_use.is_locked and view.model.currentText() == "Model 1, in use, locked"
    app.click(view.unlock)
    answer(app, "A new stain", password_of("Reader A"))
    assert not app.on_disk().model_in_use.is_locked and view.lock.isVisible()

    app.click(view.sections.tabs[view.sections.missed])
    click_row(app, view.sections.missed.table, 0)
    assert app.window.view_name == "case"
    assert app.views.case.worklist.case.name == "Missed" and len(app.views.case.tiles.order) == 3


def test_a_model_that_is_not_in_use_scores_new_cells_and_stays_out_of_use(app, trained_project, cascade_file):
    with Project(trained_project) as project:
        first = project.snapshot().model_in_use
        finish(predict(project, cascade_file))
        with project.edit("Add a cell", "Reader A") as edit:
            new_cell = edit.add_cell(next(iter(project.snapshot().images)), 200, 200)
    app.open(trained_project).menu("view:validation")
    view = app.views.validation
    assert not view.score.isVisible()
    app.choose(view.model, "Model 1")
    assert new_cell not in Predictions.load(first.predictions_path).cells
    app.click(view.score)
    assert not app.wait_for_job().failed
    assert new_cell in Predictions.load(first.predictions_path).cells
    assert app.on_disk().model_in_use.id != first.id


def test_quality_by_reader_and_its_table(app, trained_project, pick_file, tmp_path):
    with Project(trained_project) as project:
        add_cases(project, CASES)
    for patient, reader in (("Missed", "Reader A"), ("Found", "Reader B"), ("Clear", "Reader B")):
        sign(trained_project, patient, reader=reader)
    app.open(trained_project).menu("view:quality")
    view = app.views.quality

    def first_columns():
        rows = map(view.table.topLevelItem, range(view.table.topLevelItemCount()))
        return [(each.text(0), each.text(1)) for each in rows]

    app.choose(view.grouping, "By reader")
    assert first_columns() == [("All", "3"), ("Reader A", "1"), ("Reader B", "2")]
    click_row(app, view.table, 1)
    assert "1 of 1" in [each.toPlainText() for each in view.risk.plot.items if hasattr(each, "toPlainText")]
    app.choose(view.source, "Reported without CytoReview")
    assert first_columns() == [("All", "1"), ("2025-01", "1")] and not view.time.isVisible()
    pick_file(tmp_path / "quality.csv")
    app.click(view.export)
    assert {each["source"] for each in read_rows(tmp_path / "quality.csv")} == {"signed", "reported"}
