"""The GUI thread's longest stall while a reader works during training, beside the same work with no training.

python tests/benchmarks/responsiveness.py PROJECT     (it works on a copy)
"""

import itertools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, QTimer

from cytoreview.gui.shell.application import start_window
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.application import dispose

STEPS = ["view:slide", "label:normal", "label:abnormal", "undo", "next_image", "zoom_in", "label:normal"]
STEPS += ["view:gallery", "label:abnormal", "view:training", "view:calibration"]
IDLE_SECONDS = 15


def main(project):
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as the command does
    application, window = start_window(project, Preferences(stored=False))
    gaps = {"idle": [], "training": []}
    steps, phase, step, last, began = itertools.cycle(STEPS), None, "", time.perf_counter(), time.perf_counter()

    def tick():
        nonlocal last
        now = time.perf_counter()
        if phase:
            gaps[phase].append(((now - last) * 1000, step))
        last = now

    def work():
        nonlocal phase, step, ended
        if window.context is None:
            return
        step, control = next(steps), window.context.jobs
        if phase != "training" and time.perf_counter() - began > IDLE_SECONDS:
            phase, step = "training", "train"
        if control.last_run and (ended := ended + 1) > len(STEPS):  # one more round takes in the new model
            print(control.last_run.headline)
            phase = None  # closing waits for the training process to end, and is no part of a reader's work
            window.close()
            return
        phase = phase or "idle"
        window.commands.actions[step].trigger()

    ended, timers = 0, []
    for interval, callback in ((5, tick), (400, work)):
        timers.append(QTimer(interval=interval, timerType=Qt.TimerType.PreciseTimer))
        timers[-1].timeout.connect(callback)
        timers[-1].start()
    application.exec()
    dispose(window)
    for name, measured in gaps.items():
        worst = ", ".join(f"{gap:.0f} ms after {after}" for gap, after in sorted(measured)[:-4:-1])
        print(f"{name}: 99.9% under {np.quantile([gap for gap, _ in measured], 0.999):.0f} ms; longest {worst}")
    print(f"longest stall, training over idle: {max(gaps['training'])[0] / max(gaps['idle'])[0]:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(shutil.copytree(sys.argv[1], Path(scratch) / "project", ignore=shutil.ignore_patterns("cache")))
