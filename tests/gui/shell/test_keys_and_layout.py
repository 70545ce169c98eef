"""What the window remembers for its user: keys, projects, and its size and view."""

import gc
import os

import numpy as np
import pytest
from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.errors import UserError
from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.gui.shell.key_sheet import KeySheet
from cytoreview.gui.shell.layout_memory import LayoutMemory
from cytoreview.gui.shell.main_window import MainWindow
from cytoreview.gui.shell.text_size import TextSizeDialog, apply_text_size
from cytoreview.gui.state import preferences
from cytoreview.gui.state.panels import CHARTS
from cytoreview.gui.tasks.application import dispose
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.plots import PlotCard
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.importing.run import import_paths
from cytoreview.workflows.models.predict import predict
from tests.gui.driver import Driver
from tests.support.small_projects import picture
from training.events import finish


@pytest.fixture
def restart(app, qtbot, tmp_path, monkeypatch):
    """Closes the last window, and opens a new one that has only the settings file to go by."""
    file, windows = str(tmp_path / "settings.ini"), []
    monkeypatch.setattr(preferences, "QSettings", lambda *_: QSettings(file, QSettings.Format.IniFormat))

    def start():
        if windows:
            dispose(windows.pop())
        windows.append(window := MainWindow(preferences.Preferences()))
        LayoutMemory(window)
        window.show()
        return Driver(qtbot, window)

    yield start
    dispose(windows.pop())


def open_sheet(app):
    app.press("F1")
    sheet = app.dialog(KeySheet)
    sheet.activateWindow()
    app.wait(sheet.isActiveWindow)
    return sheet


def change(sheet, words, key):
    sheet.search.setFocus()
    sheet.search.clear()
    QTest.keyClicks(sheet.search, words)
    for each in ("Down", "Return", key):
        QTest.keySequence(QApplication.focusWidget(), QKeySequence(each))
    assert sheet.isVisible()
    return sheet.note.text()


def test_a_changed_key_labels_shows_everywhere_and_outlasts_the_sitting(restart, labelled_project):
    app = restart().open(labelled_project)
    sheet = open_sheet(app)
    change(sheet, "6", "F6")
    change(sheet, "ctrl+t", "Ctrl+Shift+T")
    app.accept(KeySheet)
    name = next(name for name, keys in app.window.commands.keymap.keys.items() if keys == ["F6"])
    assert app.context.actions[name].shortcut() == QKeySequence("F6")
    assert app.window.header.train.toolTip().endswith("(Ctrl+Shift+T)")
    assert (
        sum("(F6)" in each.toolTip() for each in app.views.inspector.findChildren(type(app.window.header.train))) == 1
    )
    for sitting in range(2):
        app = restart().open(labelled_project) if sitting else app
        app.press("Right")
        cell = app.cell
        app.press("6")
        assert app.on_disk().cells[cell.id].label == cell.label
        app.press("F6")
        assert f"label:{app.on_disk().cells[cell.id].label}" == name
        app.press("Ctrl+Z")


def test_a_key_in_use_is_refused_and_keys_can_be_cleared_and_reset(app):
    sheet, keys = open_sheet(app), app.window.commands.keymap.keys
    standard = dict(keys)
    assert "is the key of “Fit the image”" in change(sheet, "Quit", "F")
    for key, purpose in (("H", "hiding"), ("Tab", "between controls"), ("Alt+F", "a menu"), ("3", "labels")):
        assert purpose in change(sheet, "Quit", key)
    change(sheet, "Quit", "Esc")
    QTest.keyClick(sheet.table, Qt.Key.Key_Return)
    QTest.keyClick(sheet.table, Qt.Key.Key_Plus, Qt.KeyboardModifier.ShiftModifier)
    assert "Zoom in" in sheet.note.text() and keys == standard

    app.click(sheet.clear)
    change(sheet, "Fit the image", "Ctrl+Q")
    sheet.search.setText("Quit")
    app.click(sheet.reset)
    assert "Fit the image" in sheet.note.text() and (keys["quit"], keys["fit"]) == ([], ["Ctrl+Q"])
    app.click(sheet.reset_all)
    app.accept(Message)
    assert keys == standard


def test_no_standard_key_is_lost_and_a_chosen_key_wins_over_a_label(app, tmp_path):
    Project.create(tmp_path / "paris").close()
    Project.create(tmp_path / "own", LabelScheme.with_classes(list("abcdefgh"))).close()
    keymap = app.open(tmp_path / "paris").window.commands.keymap
    assert not [name for name in keymap.keys if keymap.is_changed(name)]
    keymap.assign("fit", "8")
    keymap = app.open(tmp_path / "own").window.commands.keymap
    assert (keymap.keys["fit"], keymap.keys["label:h"]) == (["8"], [])
    with pytest.raises(UserError):
        keymap.reset("label:h")


@pytest.mark.parametrize("stored", ["{", '{"fit": 3, "folders": 3, "gone": "F"}'])
def test_damaged_settings_count_as_none(stored, restart):
    window = restart().window
    for key in ("keys", "recent", "geometry"):
        window.preferences.set(key, stored)
    assert restart().window.commands.keymap.keys["fit"] == ["F"]


def test_recent_projects_size_and_view_are_remembered(restart, tmp_path):
    restart().window.resize(790, 611)
    app = restart()
    assert app.window.height() == 611
    for name in ("R&D, Łódź", "second"):
        Project.create(tmp_path / name).close()
    app.open(tmp_path / "R&D, Łódź").press("Ctrl+5")
    assert app.open(tmp_path / "second").window.view_name == "slide"
    app.window.showMaximized()
    app.wait(app.window.isMaximized)

    app = restart()
    assert app.window.isMaximized()
    app.press("Alt+F")
    for key in "r2":
        QTest.keyClick(QApplication.activePopupWidget(), key)
    app.settle()
    assert (app.context.session.folder.name, app.window.view_name) == ("R&D, Łódź", "models")
    app.press("Alt+F")
    for key in "rc":
        QTest.keyClick(QApplication.activePopupWidget(), key)
    assert [each.text() for each in restart().window.commands.recent.actions() if each.text()] == ["&Clear the list"]


def test_a_cell_is_added_moved_and_labelled_by_keys_alone(app, tmp_path):
    with Project.create(tmp_path / "project") as project:
        finish(import_paths(project, [picture(tmp_path / "field.png", 0)], ImportOptions(), "Reader A"))
    app.open(tmp_path / "project")
    image, step = app.context.selection.image, 5 / app.canvas.markers.zoom
    app.press("I", *["Ctrl+Right"] * 6, "Ctrl+Up", "2")
    (cell,) = app.on_disk().cells.values()
    assert (cell.x, cell.y) == pytest.approx((image.width / 2 + 6 * step, image.height / 2 - step), abs=0.11)
    assert cell.label == "abnormal"


def test_slash_finds_an_image_or_a_case(app, labelled_project):
    app.open(labelled_project).press("/")
    QTest.keyClicks(QApplication.focusWidget(), "synth-05")
    app.press("Return")
    assert app.context.selection.image.patient == "SYNTH-05" and app.canvas.hasFocus()
    app.press("Ctrl+8")
    app.press("/")
    QTest.keyClicks(QApplication.focusWidget(), "synth-03")
    app.press("Return")
    assert app.views.case.name.text() == "SYNTH-03"


def test_tiles_zoom_by_keys_and_keep_their_size_in_other_views(app, labelled_project):
    app.open(labelled_project).press("Ctrl+2", "End")
    tiles, before = app.views.gallery.tiles, app.views.gallery.tiles.tile_at(0).width()
    app.press("+", "+")
    assert before < 160 and tiles.tile_at(0).width() >= 220
    assert tiles.viewport().rect().contains(tiles.tile_at(len(tiles.order) - 1))
    app.press("Ctrl+8")
    assert before < app.views.case.tiles.tile_at(0).width() <= app.views.case.tiles.viewport().height()
    app.press(*"-" * 9)
    assert 96 <= app.views.case.tiles.tile_at(0).width() < 120


def test_the_chosen_text_size_holds_from_the_next_start(app, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(type(app.window.screen()), "size", lambda _: QSize(2560, 1200))
    app.menu("text_size")
    dialog = app.dialog(TextSizeDialog)
    assert dialog.choice.findText("200%") == -1
    app.choose(dialog.choice, "150%")
    app.accept(TextSizeDialog)
    apply_text_size(app.window.preferences)
    assert os.environ["QT_SCALE_FACTOR"] == "1.5"


def test_no_view_pushes_the_window_past_a_small_screen(app, trained_project):
    app.open(trained_project)
    app.window.resize(1280, 680)
    for view in (*VIEWS, "slide"):
        app.menu(f"view:{view}")
        assert app.window.size() == QSize(1280, 680), view


def test_every_plot_lies_within_its_card_on_a_large_screen(app, trained_project, cascade_file):
    with Project(trained_project) as project:
        finish(predict(project, cascade_file))
    app.open(trained_project).window.resize(1920, 1400)
    app.context.panels.set_open(CHARTS, True)
    for view in ("training", "screening", "case"):
        app.menu(f"view:{view}")
        cards = [each for each in app.window.findChildren(PlotCard) if each.isVisible()]
        assert cards and all(each.rect().contains(each.view.geometry()) for each in cards), view


def test_redrawing_a_cases_charts_does_not_crash_qt(app, trained_project):
    """With Qt's index of items on, painting reaches a line that was removed, and the process dies."""
    app.open(trained_project).press("Ctrl+8")
    charts = app.views.case.findChildren(PlotCard)
    for turn in range(60):
        for chart in charts:
            chart.show_values(np.linspace(0, 1, 3 ** (turn % 8)), "cell")
            chart.resize(240 + turn % 5 * 40, chart.height())
        gc.collect(0)
        assert not app.views.case.grab().isNull()


def test_a_project_opens_on_the_image_where_it_was_left(restart, labelled_project):
    app = restart().open(labelled_project)
    first = app.context.selection.image.id
    app.press("D", "D")
    left_on = app.context.selection.image.id
    assert restart().open(labelled_project).context.selection.image.id == left_on != first
