"""Prints the seconds from the last of 20 new labels to new scores in the window, for a few rounds, as JSON.

    python tests/benchmarks/retrain_in_window.py PROJECT

It labels the project's unlabelled cells as normal, and runs with an earlier release on the path too.
"""

import json
import os
import sys
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest

ROUNDS = 4
LABELS = 20
PATIENCE = 100  # seconds


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        loop = QEventLoop()
        QTimer.singleShot(5, loop.quit)
        loop.exec()


def main(folder):
    try:
        from cytoreview.gui.shell.application import start_window
        from cytoreview.gui.state.preferences import Preferences, project_key
    except ImportError:  # the release has them elsewhere
        from cytoreview.gui.application import start_window
        from cytoreview.gui.preferences import Preferences, project_key

    preferences = Preferences(stored=False)
    preferences.set(project_key("retrain_after", folder), str(LABELS))
    application, window = start_window(folder, preferences)
    until(lambda: window.context)
    window.activateWindow()
    until(application.focusWidget)
    context = window.context
    session = context.session
    unlabelled = [cell.id for cell in session.snapshot.cells.values() if cell.label is None]
    seconds = []
    for _ in range(ROUNDS):
        models = {model.uid for model in session.snapshot.models}
        for _ in range(LABELS):
            cell = unlabelled.pop(0)
            context.selection.select([cell])
            pressed = time.perf_counter()
            until(lambda pressed=pressed: time.perf_counter() > pressed + 0.3)  # a quick reader
            started = time.perf_counter()
            QTest.keyClick(application.focusWidget(), Qt.Key.Key_1)
            until(lambda cell=cell: session.snapshot.cells[cell].label)
        until(lambda models=models: session.model.scores and session.model.scores.card.uid not in models)
        seconds.append(time.perf_counter() - started)
    print(json.dumps(seconds[1:]), flush=True)  # the first round has nothing cached
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
