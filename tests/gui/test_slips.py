"""Slips of the hand, and answers that come late, change nothing that the reader did not mean to change."""

import re
import threading

import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton, QWidget

from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.progress import ProgressDialog
from cytoreview.project.store import Project
from tests.gui.driver import PLAIN
from tests.support.small_projects import bring_in, picture, table


def turn_wheel(widget):
    centre = QPointF(widget.rect().center())
    turn = (QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(widget, QWheelEvent(centre, widget.mapToGlobal(centre), *turn))


def test_the_wheel_changes_no_diagnosis_and_no_setting(app, labelled_project):
    app.open(labelled_project).press("Ctrl+8")
    form, setup = app.views.case.form, app.views.training.setup
    for field in (form.category, form.adequacy, setup.device):
        turn_wheel(field)
        assert field.currentIndex() == 0
    before = setup.epochs.value()
    turn_wheel(setup.epochs)
    assert setup.epochs.value() == before


def test_a_letter_in_the_form_picks_its_entry_and_elsewhere_is_a_command(app, labelled_project):
    app.open(labelled_project).press("Ctrl+8")
    app.press("D")
    view = app.views.case
    second = view.worklist.case.key
    view.form.category.setFocus()
    QTest.keyClick(view.form.category, "a")
    app.settle()
    assert (view.worklist.case.key, view.worklist.case.record.notes.category) == (second, "auc")
    app.press("Esc", "A")
    assert view.worklist.case.key != second and not view.form.category.currentData()


def test_a_name_without_its_extension_replaces_no_file_unasked(app, labelled_project, tmp_path, monkeypatch):
    (kept := tmp_path / "cells.csv").write_text("a year of work")
    answers, offered = iter([str(tmp_path / "cells"), ""]), []

    def ask(parent, title, suggestion, kinds):
        offered.append(suggestion)
        return next(answers), "CSV (*.csv)"

    monkeypatch.setattr(QFileDialog, "getSaveFileName", ask)
    app.open(labelled_project).press("Ctrl+E")
    assert kept.read_text() == "a year of work" and offered[1] == str(kept)


def test_answers_for_views_that_are_gone_are_dropped(app, trained_project):
    """A slow share holds the answers back, and a change of theme builds every view anew. Any exception fails this."""
    app.open(trained_project)
    share = threading.Event()
    for worker in (app.context.session.worker, app.context.pictures.worker):
        worker.run(lambda: share.wait(60), lambda _: None, lambda _: None)
    app.press("D", settle=False)
    for view in VIEWS:
        app.window.show_view(view)
    app.window.action("theme").trigger()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    share.set()
    app.settle()
    app.menu("theme")
    app.press("Ctrl+5")
    assert app.views.models.heading.text().endswith("in use")


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_fault_after_a_write_does_not_leave_the_window_saving(app, labelled_project, qtbot, is_refused):
    def fault(*_):
        raise KeyError

    def refuse(_):
        raise OSError

    session = app.open(labelled_project).context.session
    with qtbot.captureExceptions() as raised:
        session.edit("Edit", refuse if is_refused else lambda edit: None, fault, fault)
        app.settle()
    assert len(raised) == 1 and session.unsaved == 0 and session.last_save_failed == is_refused


def test_a_cancelled_export_leaves_the_earlier_table(app, labelled_project, pick_file, tmp_path):
    (table := tmp_path / "cells.csv").write_text("last week's")
    pick_file(table)
    share = threading.Event()
    app.open(labelled_project).context.session.worker.run(lambda: share.wait(60), lambda _: None, lambda _: None)
    app.press("Ctrl+E", settle=False)
    QTest.keyClick(app.dialog(ProgressDialog), Qt.Key.Key_Escape)
    share.set()
    app.settle()
    assert table.read_text() == "last week's" and "cancelled" in app.window.status.message.text()


def test_a_cell_that_cannot_be_seen_takes_no_label_until_it_can(app, tmp_path):
    with Project.create(tmp_path / "project") as project:
        bring_in(project, picture(tmp_path / "images/a.png", 0), table(tmp_path / "t.csv", "image,x,y", "a.png,9,9"))
    (tmp_path / "images").rename(tmp_path / "away")
    app.open(tmp_path / "project")
    before = app.cell
    app.press("7")
    assert app.on_disk().cells[before.id] == before and "cannot be read" in app.window.status.message.text()
    (tmp_path / "away").rename(tmp_path / "images")
    app.click(app.views.slide.unreadable.findChild(QPushButton))
    app.press("7")
    assert app.on_disk().cells[before.id].label == "cant-tell"


def test_signing_says_when_the_labels_suggest_another_category(app, labelled_project):
    app.open(labelled_project).press("Ctrl+8")
    form = app.views.case.form
    app.press("5")
    app.choose(form.adequacy, "Adequate")
    app.choose(form.category, "NHGUC: negative")
    app.press("Ctrl+Return")
    assert app.dialog(Message).heading.text() == "Reader A may not sign"
    app.accept(Message)
    app.click(app.dialog(ReaderDialog).may_sign)
    app.accept(ReaderDialog)
    app.press("Ctrl+Return")
    words = app.dialog(Message).message.text()
    assert "high-grade" in words and re.search("The labels suggest S?HGUC instead", words)


def test_a_score_that_only_rounds_to_the_threshold_does_not_read_as_it(app, trained_project):
    context = app.open(trained_project).context
    context.overlay.set_threshold(0.5)
    for probability, text in ((0.497, "<50%"), (0.5, "50%"), (0.494, "49%")):
        context.session.score_table.values[context.overlay.target, app.cell.id] = probability
        shown = context.overlay.score_of(app.cell.id)
        assert (shown.text, shown.flagged) == (text, text == "50%")


def test_building_the_views_shows_no_stray_window_that_would_take_the_label_keys(app, trained_project):
    """A widget that is made visible before it has a parent flashes up as a window."""
    stray = []

    class Watcher(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Show and isinstance(watched, QWidget) and watched.isWindow():
                stray.append(type(watched).__name__)
            return False

    watcher = Watcher()
    QApplication.instance().installEventFilter(watcher)
    try:
        app.open(trained_project)
        for view in VIEWS:
            app.window.show_view(view)
            app.settle()
    finally:
        QApplication.instance().removeEventFilter(watcher)
    assert not stray
