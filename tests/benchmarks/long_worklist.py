"""The case view with 50,000 cases, against the same with 5,000.

    python -m tests.benchmarks.long_worklist FOLDER

Each case has one image that only the store knows of, 20 cells, an accession and a date. All but 500 are signed.
"""

import sys
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest

from cytoreview.gui.features.cases.open_case import CASES
from cytoreview.gui.shell.application import start_window
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.application import dispose
from cytoreview.project.cases import Notes
from cytoreview.project.store import Project, is_project
from tests.support.small_projects import add_field

OPEN_CASES = 500
CELLS = 20


def build(folder, count):
    random = np.random.default_rng(0)
    keys = [(f"P{number // 3}", f"U{number}") for number in range(count)]
    with Project.create(folder) as project:
        with project.edit("Import", "Reader A") as edit:
            for number, key in enumerate(keys):
                image_id = add_field(project, edit, f"{number}.png")
                edit.set_patient(image_id, *key)
                edit.set_patient_details(key[0], name=f"Name {key[0]}")
                edit.set_specimen_details(key, accession=key[1], collected=date(2020, 1, 1) + timedelta(number // 30))
                for x, y in random.uniform(0, 80, (CELLS, 2)).tolist():
                    edit.add_cell(image_id, x, y, 0.9, 8, found_type="urothelial")
        project.cases.set_role("Reader A", may_sign=True)
        with project.cases.locked():
            for key in keys[:-OPEN_CASES]:
                project.cases.add(key, "sign", "Reader A", Notes(adequacy="adequate", category="nhguc"))
        project.snapshot()


def pause(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def timed(action, is_done):
    started = time.perf_counter()
    action()
    pause(1)
    while not is_done():
        pause(1)
    return time.perf_counter() - started


def measure(folder):
    started = time.perf_counter()
    _, window = start_window(folder, Preferences(stored=False))
    window.resize(1366, 768)
    timed(lambda: None, lambda: window.context)
    seconds = {"open the project": time.perf_counter() - started}
    context = window.context
    view = window.page(CASES)
    filters = view.worklist.filters

    def until_idle(action):
        return timed(action, lambda: context.is_idle)

    seconds["first worklist"] = timed(lambda: window.show_view("case"), lambda: view.worklist.cases)
    seconds["the signed cases too"] = until_idle(lambda: None)
    order = filters.order
    seconds["sort"] = max(until_idle(lambda: QTest.keyClick(order, Qt.Key.Key_Down)) for _ in range(order.count() - 1))
    seconds["filter"] = until_idle(lambda: QTest.keyClick(filters.state, Qt.Key.Key_Down))
    seconds["next case"] = np.median([until_idle(lambda: view.worklist.step(+1)) for _ in range(9)])
    seconds["save a note"] = np.median(
        [until_idle(lambda: QTest.keyClick(view.form.category, Qt.Key.Key_Down)) for _ in range(5)]
    )
    seconds["find an accession"] = until_idle(lambda: filters.search.setText("u1234"))
    dispose(window)
    return seconds


if __name__ == "__main__":
    results = []
    for count in map(int, sys.argv[2:] or (5_000, 50_000)):
        folder = Path(sys.argv[1]) / str(count)
        if not is_project(folder):
            build(folder, count)
        results.append(measure(folder))
    for name, largest in results[-1].items():
        print(f"{name}: {largest:.3f} s, which is {largest / results[0][name]:.1f} times that of the fewest cases")
