"""Kills CytoReview at random moments, and checks that the project opens with every acknowledged label.

python tests/benchmarks/kills.py [--kills 200] [--seed 0] [--during labelling,import,detection,training,migration]

Each victim is forked from this process, works on a fresh copy of a small project, and reports down a pipe each label
that it has acknowledged. SIGKILL comes at a uniformly random moment of the time that the work takes unharmed. A victim
that finishes first is checked too, but is not counted as a kill. It needs `fork`, so it does not run on Windows.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

os.environ.update(QT_QPA_PLATFORM="offscreen", OMP_NUM_THREADS="1")  # a pool of threads would not survive a fork

from cytoreview.project.storage.backups import list_backups
from cytoreview.project.storage.sqlite_copy import verify
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.maintenance.checking import check_project
from cytoreview.workflows.models.spec import TrainRequest
from tests.support.plain_fields import add_synthetic_fields
from training.events import finish

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
FIELD = {"width": 320, "height": 240, "mpp": 0.5}
LABELS = ("normal", "abnormal")


def label_in_the_window(folder, tell):
    """By key presses, with backups being made all the time. A label is acknowledged once the window shows it."""
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest

    from cytoreview.gui.features.backups import automatic
    from cytoreview.gui.shell.application import start_window
    from cytoreview.gui.state.preferences import Preferences
    from cytoreview.project.storage import backups

    automatic._FIRST_LOOK_MS = automatic._LOOK_MS = 30
    automatic._REST_SECONDS, backups._BYTES_PER_SECOND_OF_REST = 0, 10**12
    application, window = start_window(folder, Preferences(stored=False))

    def wait(condition):
        while not condition():
            application.processEvents()
            time.sleep(0.0005)

    wait(lambda: window.context and window.context.is_idle and window.isActiveWindow())
    session, selection, pressed = window.context.session, window.context.selection, []

    def saved(_count):
        cell_id = pressed.pop(0)
        tell(cell_id, session.snapshot.cells[cell_id].label)

    window.context.editor.labelled.connect(saved)
    tell("started")
    for cell_id in session.snapshot.cells.ids[:25].tolist():
        selection.select([cell_id])
        selection.release()
        pressed.append(cell_id)
        QTest.keyClick(window.focusWidget() or window, random.choice([Qt.Key.Key_1, Qt.Key.Key_2]))
        wait(lambda: len(pressed) < 3)  # a quick reader is ahead of the disk
    wait(lambda: not pressed)


def while_labelling(work, folder, tell):
    """As in the window, where a reader goes on labelling through another connection."""
    done = threading.Event()

    def label():
        with Project(folder) as project:
            cells = [cell for cell in project.snapshot().cells.values() if cell.label in LABELS]
            for cell in itertools.cycle(cells):
                with project.edit("Label", "Reader") as edit:
                    edit.set_label(cell.id, name := random.choice(LABELS), "window")
                tell(cell.id, name)
                if done.wait(0.02):
                    return

    tell("started")
    (reader := threading.Thread(target=label)).start()
    with Project(folder) as project:
        work(project)
    done.set()
    reader.join()


def import_more(project):
    from cytoreview.workflows.importing.report import ImportOptions
    from cytoreview.workflows.importing.run import import_paths

    report = finish(import_paths(project, [project.folder.parent / "more"], ImportOptions(), "Importer"))
    assert report.cells and not report.problems, report


def detect_cells(project):
    from cytoreview.workflows.detection.detect import detect

    assert finish(detect(project, DetectRequest(images=(1, 2, 3), measure=True, reader="Detector"))).added


def train_model(project):
    from cytoreview.workflows.models.train import train
    from training.recipe import make_recipe

    finish(train(project, TrainRequest(make_recipe("paper", width=0.125, epochs=1, input_size=32))))


def migrate(folder, tell):
    tell("started")
    with Project(folder) as project:
        with project.edit("Label", "Reader") as edit:
            edit.set_label(1, "abnormal", "window")
        tell(1, "abnormal")


WORK = {"import": import_more, "detection": detect_cells, "training": train_model}
SCENARIOS = {
    "labelling": label_in_the_window,
    **{name: partial(while_labelling, work) for name, work in WORK.items()},
    "migration": migrate,
}


def make_original(scratch):
    """Some cells of the first fields are unmarked, so that there is something to find."""
    from PIL import Image

    with Project.create(scratch / "original") as project:
        finish(add_synthetic_fields(project, patients=8, fields_each=1, **FIELD))
        with project.edit("Unmark", "Reader") as edit:
            for cell_id in project.snapshot().cells_of(1):
                edit.delete_cell(cell_id)
    (scratch / "more").mkdir()
    rows = ["image,x,y,label"]
    for number in range(6):
        Image.new("RGB", (200, 200), (number, 0, 0)).save(scratch / "more" / f"{number}.png")
        rows += [f"{number}.png,{x},{y},normal" for x in range(10, 200, 20) for y in range(10, 200, 20)]
    (scratch / "more" / "cells.csv").write_text("\n".join(rows))


def run_victim(scenario, folder, delay):
    """The labels that it acknowledged, the seconds that it worked, and whether it was killed at work."""
    reading, writing = os.pipe()
    if (victim := os.fork()) == 0:
        try:
            signal.alarm(120)
            scenario(folder, lambda *message: os.write(writing, json.dumps(message).encode() + b"\n"))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        pipe.readline()
        started = time.perf_counter()
        if delay is not None:
            time.sleep(delay)
            os.kill(victim, signal.SIGKILL)
        acknowledged = [tuple(json.loads(line)) for line in pipe]
        seconds = time.perf_counter() - started
    status = os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1])
    assert status in (0, -signal.SIGKILL), f"The victim failed by itself, with status {status}."
    return acknowledged, seconds, status != 0


def stored(path):
    """Straight from the file: the labels ever given, those that stand, and the counts that the work changes."""
    with closing(sqlite3.connect(path)) as store:
        given = store.execute("SELECT cell_id, name, origin FROM labels ORDER BY id").fetchall()
        standing = dict(store.execute("SELECT cells.id, name FROM cells JOIN labels ON labels.id = label_id"))
        counts = [store.execute(f"SELECT count(*) FROM {each}").fetchone()[0] for each in ("images", "cells", "models")]
    return given, standing, counts


def faults(folder, original, acknowledged, finished_counts):
    try:
        with Project(folder) as project:
            shown = {cell.id: cell.label for cell in project.snapshot().cells.values()}
        (given, _, counts), (before, standing, first_counts) = stored(folder / DATABASE_NAME), stored(original)
        new = [(cell_id, name) for cell_id, name, origin in given[len(before) :] if origin == "window"]
        if given[: len(before)] != before or new[: len(acknowledged)] != acknowledged:
            yield "a label is lost"
        if any(shown.get(cell_id, name) != name for cell_id, name in (standing | dict(new)).items()):
            yield "a cell shows the wrong label"
        if counts not in (first_counts, finished_counts or counts):
            yield f"the work is half done: {counts}"
        yield from finish(check_project(folder)).problems
        for backup in (backups := list_backups(folder)):
            verify(backup.path, thorough=True)
        if original.is_relative_to(FIXTURES) and not any(stored(each.path)[0] == before for each in backups):
            yield "it was upgraded with no backup"
        with Project(folder) as project, project.edit("Label", "Reader") as edit:
            edit.set_label(next(iter(shown)), "normal", "window")
    except Exception as error:
        yield f"it does not open: {error!r}"


def torment(name, kills, scratch, chance):
    originals = [FIXTURES / "project-v1", FIXTURES / "project-v2"] if name == "migration" else [scratch / "original"]
    folder, tally, unharmed = scratch / "victim", Counter(), {}

    def fresh_copy(original):
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(original, folder)

    if name in WORK:  # so that no victim spends its time on imports
        with Project(fresh_copy(originals[0])) as project:
            WORK[name](project)
    elif name == "labelling":
        import cytoreview.gui.shell.application  # noqa: F401
    for original in itertools.cycle(originals):
        seconds, finished_counts = unharmed.get(original, (None, None))
        delay = seconds and chance.uniform(0, seconds)
        acknowledged, seconds, was_killed = run_victim(SCENARIOS[name], fresh_copy(original), delay)
        tally["kills"] += was_killed
        tally["inside a write"] += (folder / f"{DATABASE_NAME}-journal").exists()
        tally["inside a backup"] += any(folder.glob("backups/.*"))
        tally["acknowledged labels"] += len(acknowledged) * was_killed
        found = list(faults(folder, original / DATABASE_NAME, acknowledged, finished_counts))
        tally["failures"] += bool(found)
        for fault in found:
            print(f"{name}, killed after {delay} s: {fault}", file=sys.stderr)
        if delay is None:
            unharmed[original] = seconds, stored(folder / DATABASE_NAME)[2]
        if tally["kills"] == kills:
            break
    return dict(tally)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--during", default=",".join(SCENARIOS))
    options = parser.parse_args()
    names, chance, failures = options.during.split(","), random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        make_original(Path(scratch))
        for name in names:
            started = time.perf_counter()
            tally = torment(name, -(-options.kills // len(names)), Path(scratch), chance)
            print(json.dumps({"during": name, **tally, "seconds": round(time.perf_counter() - started)}), flush=True)
            failures += tally["failures"]
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
