"""An exception that nothing was ready for gives one dialog, and a log without the patient's id."""

import sys
import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from cytoreview.errors import explain
from cytoreview.gui.features.help.this_computer import DoctorDialog
from cytoreview.gui.shell.faults import FaultReporter
from cytoreview.gui.state.cell_jobs import score_cells
from cytoreview.gui.tasks.worker import Worker
from cytoreview.gui.widgets.messages import Message, show_error
from cytoreview.project.store import Project
from cytoreview.workflows.maintenance import doctor

pytestmark = pytest.mark.qt_no_exception_capture


@pytest.fixture
def guarded(app, monkeypatch):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    reporter = FaultReporter(app.window)
    yield app
    reporter.deleteLater()


def fail():
    raise KeyError("PATIENT-7")


def messages(app):
    return [each for each in app.window.findChildren(Message) if each.isVisible()]


@pytest.mark.parametrize("where", ["window", "thread", "quiet worker", "worker that tells"])
def test_a_fault_on_any_thread_gives_one_dialog_and_one_entry(where, guarded, log_file):
    window, worker = guarded.window, Worker("test")
    for _ in range(3):
        match where:
            case "window":
                QTimer.singleShot(0, fail)
            case "thread":
                threading.Thread(target=fail, name="PATIENT-7").start()
            case "quiet worker":
                worker.run(fail, print, lambda _: None)
            case _:
                worker.run(fail, print, lambda error: show_error(window, "Not saved", explain(error)))
    assert "Show the log" in guarded.dialog(Message).message.text()
    guarded.qtbot.wait(50)
    worker.close()
    assert len(messages(guarded)) == 1
    logged = log_file.read_text("utf-8")
    assert logged.count("KeyError") == 1 and ", fail\n" in logged and "PATIENT" not in logged


@pytest.mark.parametrize(
    ("flaw", "entry"),
    [
        ("raise KeyError('PATIENT-7')", "in cytoreview.workflows.models.predict"),
        ("import os; os._exit(77)", "status 77"),
    ],
    ids=["exception", "crash"],
)
def test_a_fault_in_a_child_job_is_shown_and_logged(flaw, entry, guarded, log_file, tmp_path, monkeypatch):
    Project.create(tmp_path / "PATIENT-7").close()
    guarded.open(tmp_path / "PATIENT-7")
    (tmp_path / "threadpoolctl.py").write_text(flaw, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    score_cells(guarded.context)
    guarded.dialog(Message)
    logged = log_file.read_text("utf-8")
    assert entry in logged and "PATIENT" not in logged


def test_the_help_menu_checks_the_computer_and_finds_the_log(app, monkeypatch):
    monkeypatch.setattr(doctor, "_ask", lambda asked: [{"problem": "gone"} if "timm" in q else {} for q in asked])
    app.menu("doctor")
    dialog = app.dialog(DoctorDialog)
    app.wait(dialog.copy.isEnabled)
    app.click(dialog.copy)
    assert QApplication.clipboard().text().startswith("timm cannot be loaded")
    app.accept(DoctorDialog)
    app.menu("log")
    assert "faults.log" in app.dialog(Message).message.text()
