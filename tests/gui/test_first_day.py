"""What a new reader sees side by side must agree, and what they click must stay where it is."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from cytoreview.gui.cells.inspector.panel import Inspector
from cytoreview.gui.features.files.new_project import NewProjectDialog
from cytoreview.gui.features.slide.patients import PatientsDialog
from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.project.store import Project, default_reader
from cytoreview.review.cases.count_text import describe_flagged
from tests.support.typed_cells import BENIGN, MALIGNANT, add_found, add_specimen, urine_project


@pytest.fixture
def ids(app, tmp_path):
    made = urine_project(tmp_path / "urine")
    with Project(tmp_path / "urine") as project:
        flags = ("overlap", "edge", "blurred", "uncertain")
        made["poor"] = [add_found(project, 2, 400, 200, **MALIGNANT, flags=flags)]
        made["large squamous"] = [add_found(project, 2, 300, 150, "squamous", diameter=40, nc=0.2, density=0.4)]
        made["alone"] = [add_found(project, add_specimen(project, "C", 2), 50, 50, **BENIGN)]
    app.open(tmp_path / "urine")
    return made


def inspect(app, cell_id):
    app.context.selection.select([cell_id])
    app.settle()
    (inspector,) = [each for each in app.window.findChildren(Inspector) if each.isVisible()]
    return inspector


@pytest.mark.parametrize(
    "kind, ratio, verdicts, heading",
    [
        ("benign", "0.20", ["not met", "not met", "not met"], "Suggests: Normal"),
        ("group", "0.75?", ["met?", "unsure", "unsure"], "No grade: the outline is unreliable"),
        ("alone", "0.20", ["n/a", "not met", "not met"], "No grade: darkness cannot be judged"),
    ],
)
def test_the_worksheet_is_only_as_sure_as_its_outline_and_reference(app, ids, kind, ratio, verdicts, heading):
    sheet = inspect(app, ids[kind][0]).paris.worksheet
    assert sheet.nc_ratio.text() == ratio
    assert [verdict.text() for _, verdict in sheet.features.values()] == verdicts
    assert sheet.suggestion.text() == heading


@pytest.mark.parametrize("size", [(1280, 680), (1366, 768), (1920, 1080)])
def test_the_label_buttons_stay_put_from_cell_to_cell(app, ids, size):
    app.window.resize(*size)
    places = set()
    for kind in ("benign", "poor", "white"):
        buttons = inspect(app, ids[kind][0]).labels
        QTest.qWait(20)
        places.add(buttons.mapTo(app.window, QPoint()).y())
        assert buttons.visibleRegion().boundingRect() == buttons.rect()
    assert len(places) == 1


def test_a_case_and_its_row_give_one_count(app, ids):
    app.press("Ctrl+8")
    view = app.views.case

    def heading():
        return " ".join(each.text() for each in view.findChildren(QLabel))

    assert "8 urothelial and 1 other," in heading()
    assert describe_flagged(view.worklist.case) == "0 flagged · 8 urothelial"
    app.click_tile(view.tiles, ids["benign"][0])
    app.press("6")
    app.wait(lambda: "7 urothelial and 2 others," in heading())
    assert describe_flagged(view.worklist.case) == "0 flagged · 7 urothelial"


def test_a_patients_id_can_be_typed_as_soon_as_that_is_chosen(app, ids):
    app.menu("assign_patients")
    dialog = app.dialog(PatientsDialog)
    app.click(dialog.typed, QPoint(8, dialog.typed.height() // 2))
    QTest.keyClicks(dialog.focusWidget(), "P1")
    assert dialog.patient.text() == "P1"
    assert "different patient" not in dialog.summary.text()
    dialog.scope.setCurrentIndex(dialog.scope.findText("All (3 images)"))
    app.click(dialog.by_name, QPoint(8, dialog.by_name.height() // 2))
    assert "Each image goes to a different patient." in dialog.summary.text()
    dialog.reject()


def test_the_login_is_not_offered_as_the_readers_name(app, tmp_path):
    app.window.preferences.set("reader", "")
    app.click(app.window.centralWidget().new)
    dialog = app.dialog(NewProjectDialog)
    dialog.location.line.setText(str(tmp_path))
    app.click(dialog.accept_button)
    assert dialog.isVisible() and not dialog.reader.text()
    dialog.reject()

    urine_project(tmp_path / "urine")
    app.open(tmp_path / "urine")
    assert app.context.session.reader == default_reader()
    app.press("Ctrl+U")
    dialog = app.dialog(ReaderDialog)
    assert not dialog.name.currentText() and not dialog.accept_button.isEnabled()
    QTest.keyClicks(dialog.name, "Reader B")
    app.accept(ReaderDialog)
    assert app.context.session.reader == "Reader B"
