"""What the window remembers for its user: keys, projects, and its size and view."""

import pytest
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.errors import UserError
from cytoreview.gui import preferences
from cytoreview.gui.application import dispose
from cytoreview.gui.dialogs.key_sheet import KeySheet
from cytoreview.gui.dialogs.messages import Message
from cytoreview.gui.layout_memory import LayoutMemory
from cytoreview.gui.main_window import MainWindow
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from tests.gui.driver import Driver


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
    change(sheet, "6", "Z")
    change(sheet, "ctrl+t", "Ctrl+Shift+T")
    app.accept(KeySheet)
    name = next(name for name, keys in app.window.commands.keymap.keys.items() if keys == ["Z"])
    assert app.context.actions[name].shortcut() == QKeySequence("Z")
    assert app.window.header.train.toolTip().endswith("(Ctrl+Shift+T)")
    assert sum("(Z)" in each.toolTip() for each in app.views.inspector.findChildren(type(app.window.header.train))) == 1
    for sitting in range(2):
        app = restart().open(labelled_project) if sitting else app
        app.press("Right")
        cell = app.cell
        app.press("6")
        assert app.on_disk().cells[cell.id].label == cell.label
        app.press("Z")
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
