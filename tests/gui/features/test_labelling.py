import sqlite3

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest

from cytoreview.errors import UserError
from cytoreview.gui.cells.scale_bar import scale_bar
from cytoreview.gui.features.labelling.history import HistoryDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.edit import Edit


@pytest.fixture
def unlabelled(app, labelled_project):
    """The window on a field whose cells have no labels yet."""
    app.open(labelled_project).press("D")
    assert app.cell.label is None
    return app


def cells_here(app):
    return list(app.on_disk().cells_of(app.context.selection.image.id).values())


def free_spot(app):
    cells = cells_here(app)
    spots = [(x, y) for x in range(60, 400, 10) for y in range(60, 280, 10)]
    return max(spots, key=lambda spot: min(abs(complex(*spot) - complex(cell.x, cell.y)) for cell in cells))


def test_fast_typing_labels_one_cell_per_key(unlabelled):
    unlabelled.press(*"1234567")
    cells = cells_here(unlabelled)
    labels = ["normal", "abnormal", "atypical", "suspicious", "high-grade", "not-urothelial", "cant-tell", None]
    assert [cell.label for cell in cells[:8]] == labels
    assert cells[0].reader == "Reader A"
    assert unlabelled.cell.id == cells[7].id


def test_finishing_an_image_skips_to_the_next_unlabelled_cell(unlabelled):
    unlabelled.press(*"1" * len(cells_here(unlabelled)))
    assert unlabelled.context.selection.image.name == "SYNTH-04_field2.jpg"
    assert unlabelled.cell.label is None


def test_undo_and_redo_cover_every_edit(unlabelled):
    app, (x, y) = unlabelled, free_spot(unlabelled)
    app.press("L")  # which shows the crop box
    states = [app.on_disk()]
    for edit in (
        lambda: app.click_slide(x, y),
        lambda: app.drag_slide((x, y), (x + 12, y - 10)),
        lambda: app.drag_slide((x + 44, y + 22), (x + 52, y + 30)),  # the corner of a 64-pixel box
        lambda: app.click(app.views.inspector.paris.boxes["coarse-chromatin"]),
        lambda: app.click(app.views.inspector.labels.buttons["suspicious"]),
        lambda: app.press("Del"),
    ):
        edit()
        states.append(app.on_disk())
        assert states[-1] != states[-2]
    new = list(states[5].cells.values())[-1]
    assert (new.x, new.y) == pytest.approx((x + 12, y - 10), abs=1.5)
    assert (new.label, new.features) == ("suspicious", {"coarse-chromatin"})
    assert states[3].settings.crop_um == pytest.approx(40, abs=1.5)
    for key, expected in [*(("Ctrl+Z", each) for each in states[-2::-1]), *(("Ctrl+Y", each) for each in states[1:])]:
        app.press(key)
        assert app.on_disk() == expected == app.context.session.snapshot


def test_undo_asks_before_it_takes_back_earlier_work(unlabelled):
    unlabelled.press("Ctrl+Z")
    assert "Import synthetic fields" in unlabelled.dialog(Message).heading.text()
    assert len(unlabelled.on_disk().images) == 16
    unlabelled.accept(Message)
    assert unlabelled.views.no_images.isVisible()
    for timer in unlabelled.views.slide.findChildren(QTimer):  # any of them may be due when its image goes
        timer.timeout.emit()
    unlabelled.press("Ctrl+Y")
    assert len(unlabelled.on_disk().images) == 16
    assert unlabelled.canvas.markers.image is not None


def test_a_label_is_not_shown_until_it_is_on_disk_and_closing_waits_for_it(unlabelled, labelled_project):
    app, cell = unlabelled, unlabelled.cell
    other_writer = sqlite3.connect(labelled_project / "project.sqlite")
    other_writer.execute("BEGIN IMMEDIATE")
    app.press("2", settle=False)
    app.qtbot.wait(150)
    assert app.context.session.snapshot.cells[cell.id].label is None
    assert app.window.status.saved.text() == "Saving…"
    assert not app.window.close()
    other_writer.rollback()
    app.wait(lambda: not app.window.isVisible())
    assert other_writer.execute("SELECT name FROM labels WHERE cell_id = ?", [cell.id]).fetchall() == [("abnormal",)]
    other_writer.close()


def test_a_failed_save_is_shown_and_work_goes_on(unlabelled, monkeypatch):
    def full(*_):
        raise UserError("The disk is full.")

    app, cell = unlabelled, unlabelled.cell
    with monkeypatch.context() as patch:
        patch.setattr(Edit, "set_label", full)
        app.press("2")
    assert app.dialog(Message).message.text() == "The disk is full."
    assert (app.window.status.saved.text(), app.cell) == ("Last edit not saved", cell)
    app.accept(Message)
    app.press("2")
    assert app.on_disk().cells[cell.id].label == "abnormal"
    assert app.window.status.saved.text() == "All changes saved"


def test_history_lists_labels_and_undos(unlabelled):
    unlabelled.press("1", "Left", "2")
    unlabelled.press("Ctrl+Z")
    unlabelled.menu("history")
    table = unlabelled.dialog(HistoryDialog).table
    lines = [[table.topLevelItem(n).text(column) for column in (2, 3)] for n in range(table.topLevelItemCount())]
    assert lines == [["Normal", "Given in the window"], ["Abnormal", "Given in the window"], ["Abnormal", "Undone"]]


def test_the_wheel_zooms_at_the_cursor_and_dragging_pans_without_editing(unlabelled):
    app, before, (x, y) = unlabelled, unlabelled.on_disk(), free_spot(unlabelled)
    place, zoom = app.at(x, y), app.canvas.markers.zoom
    app.wheel(x, y, 2)
    assert app.canvas.markers.zoom > 1.5 * zoom
    assert (app.at(x, y) - place).manhattanLength() <= 2
    target = app.at(x + 20, y)
    app.drag_slide((x, y), (x + 20, y))
    assert (app.at(x, y) - target).manhattanLength() <= 3
    app.press("F")
    assert app.canvas.markers.zoom == pytest.approx(zoom)
    QTest.keyPress(app.canvas, Qt.Key.Key_Space)
    app.drag_slide((app.cell.x, app.cell.y), (app.cell.x + 20, app.cell.y + 20))
    assert app.on_disk() == before


def test_marks_are_hidden_while_h_is_held(unlabelled):
    canvas = unlabelled.canvas
    marked = canvas.grab().toImage()
    QTest.keyPress(canvas, Qt.Key.Key_H)
    assert canvas.grab().toImage() != marked
    QTest.keyRelease(canvas, Qt.Key.Key_H)
    assert canvas.grab().toImage() == marked


def test_keys_label_nothing_while_typing_or_away_from_the_cells(unlabelled):
    app, before = unlabelled, unlabelled.context.session.next_undo
    app.press("[")
    app.click(app.views.slide.images.search)
    app.press("0", "2")
    assert len(app.views.slide.images.rows.ids) == 2
    app.press("Return", "D", "D")
    assert app.context.selection.image.name == "SYNTH-02_field2.jpg"
    app.press("Ctrl+4", "2", "Del")
    assert app.context.session.next_undo == before


@pytest.mark.parametrize(
    ("zoom", "mpp", "expected"),
    [(1, 0.25, (80, "20 µm")), (4, 0.25, (80, "5 µm")), (0.5, None, (100, "200 px")), (15, 0.1, (150, "1 µm"))],
)
def test_scale_bar(zoom, mpp, expected):
    assert scale_bar(zoom, mpp, 150.01) == (pytest.approx(expected[0]), expected[1])
