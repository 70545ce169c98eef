"""Prints the seconds from a saved picture to its cells standing in order in the case view, as JSON.

    python tests/benchmarks/camera_speed.py PICTURES [--model FILE] [--mpp X] [--typing SECONDS]

Each picture of the folder PICTURES is saved into a watched folder as it is, mirrored and upside down, in turn,
for a new case in an empty project. `--typing` is how long the dialog stays open before the first is saved.
"""

import argparse
import io
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image, ImageOps
from PySide6.QtCore import QEventLoop, QTimer

from cytoreview.gui.features.camera.station import station_of
from cytoreview.gui.features.camera.watch_dialog import WatchDialog
from cytoreview.gui.shell.application import start_window
from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.gui.state.cameras import remember_camera
from cytoreview.gui.state.preferences import Preferences
from cytoreview.project.store import Project
from cytoreview.workflows.models.library import model_in_project
from training.card import read_card

PATIENCE = 100  # seconds
BETWEEN_PICTURES = 1.5
stalls = []  # of the GUI thread


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        started = time.perf_counter()
        loop = QEventLoop()
        QTimer.singleShot(10, loop.quit)
        loop.exec()
        stalls.append(time.perf_counter() - started - 0.01)


def pause(seconds):
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


def pictures_in(folder):
    contents = []
    for turn in (Image.Image.copy, ImageOps.mirror, ImageOps.flip):
        for path in sorted(folder.iterdir()):
            content = io.BytesIO()
            turn(Image.open(path)).save(content, "JPEG", quality=95)
            contents.append(content.getvalue())
    return contents


def make_project(folder, model):
    with Project.create(folder) as project:
        if model:
            uid = read_card(model).uid
            shutil.copyfile(model, model_in_project(project, uid).path)
            project.add_model(uid, {})


def is_in_order(window, count):
    """The last field's cells are measured, scored if there is a model, and among the case view's tiles."""
    context = window.context
    snapshot = context.session.snapshot
    if len(snapshot.images) < count or station_of(window).coming or window.view_name != "case":
        return False
    ids = snapshot.cells_of(max(snapshot.images)).ids
    table = context.session.score_table
    is_scored = table is None or table.are_scored(ids).all()
    is_measured = snapshot.columns.outline_origin[ids[snapshot.are_epithelial(ids)]].all()
    is_ranked = not (context.session.worker.pending or context.searches.pending)
    return is_scored and is_measured and is_ranked and len(window.page(VIEWS["case"]).tiles.order.positions(ids)) > 0


def main(options, scratch):
    camera = scratch / "camera"
    camera.mkdir()
    make_project(scratch / "project", options.model)
    contents = pictures_in(options.pictures)
    preferences = Preferences(stored=False)
    remember_camera(preferences, "40×", options.mpp)
    _, window = start_window(scratch / "project", preferences)
    until(lambda: window.context)
    pause(1)
    load = psutil.getloadavg()[0]

    window.action("watch_folder").trigger()
    dialog = window.findChild(WatchDialog)
    dialog.folder.line.setText(str(camera))
    dialog.patient.setText("P1")
    dialog.objective.show_objective("40×")
    pause(options.typing)
    dialog.accept_button.click()
    until(lambda: station_of(window).watch)

    seconds = []
    stalls.clear()
    for count, content in enumerate(contents, start=1):
        (camera / f"field{count}.jpg").write_bytes(content)
        saved = time.perf_counter()
        until(lambda count=count: is_in_order(window, count))
        seconds.append(round(time.perf_counter() - saved, 2))
        pause(BETWEEN_PICTURES)
    cells = len(window.context.session.snapshot.cells)
    figures = {"first": seconds[0], "later": seconds[1:], "cells": cells, "longest_stall": round(max(stalls), 2)}
    print(json.dumps({**figures, "load_before": round(load, 1)}), flush=True)
    window.close()


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    parser = argparse.ArgumentParser()
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--mpp", type=float)
    parser.add_argument("--typing", type=float, default=3)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(parser.parse_args(), Path(folder).resolve())
