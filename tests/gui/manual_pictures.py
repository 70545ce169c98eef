"""Renders docs/pictures from the demo, with `cytoreview screenshot`: python -m tests.gui.manual_pictures

The tutorial's pictures are taken as it is followed. For the others, the demo then gets some of a lab's work.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageChops
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QFileDialog

from cytoreview.gui.features.files import projects
from cytoreview.gui.qa.scenes import DIALOGS
from cytoreview.gui.shell.main_window import MainWindow
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.application import make_application
from cytoreview.project.notebook import Star
from cytoreview.project.store import Project
from cytoreview.system.resource_files import manual_folder
from cytoreview.workflows.maintenance.demo_cases import DemoPlan, demo_case
from cytoreview.workflows.models.predict import predict
from cytoreview.workflows.models.spec import TrainRequest
from cytoreview.workflows.models.train import train
from cytoreview.workflows.screening.cascade import make_cascade
from cytoreview.workflows.screening.spec import CascadeRequest
from tests.gui.driver import Driver
from tests.gui.tutorial import follow
from tests.support.archives import add_drawn_cases, draw_archive, make_archive
from tests.support.signing import sign
from training.events import finish
from training.recipe import make_recipe

PICTURES = manual_folder() / "pictures"
VIEWS = {"new-case": "case", "case-form": "case"}  # the other pictures are named after their views
SIZES = {"case-form": "1800x800"}  # on which the form stands beside the close-up
FORM_AND_CELL = (900, 0, 1800, 800)
CATEGORIES = {"high-grade": "hguc", "atypical": "auc", "inflamed": "nhguc", "clean": "nhguc"}
GRADES = ["normal", "atypical", "suspicious", "high-grade"]


class Waiter:
    """What the driver needs of pytest-qt."""

    def wait(self, milliseconds):
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def waitUntil(self, condition, timeout):
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            assert time.monotonic() < deadline
            self.wait(10)


def render(project, name, image):
    file = PICTURES / f"{name}.png"
    view = VIEWS.get(name, name)
    options = ["--view", view, "--image", image, "--size", SIZES.get(name, "1366x768"), "--out", file]
    subprocess.run([sys.executable, "-m", "cytoreview", "screenshot", project, *options], check=True)
    picture = Image.open(file).convert("RGB")
    if view in DIALOGS:
        ground = Image.new("RGB", picture.size, picture.getpixel((0, 0)))
        left, top, right, bottom = ImageChops.difference(picture, ground).getbbox()
        picture = picture.crop((left - 1, top - 1, right + 1, bottom + 1))
    if name == "case-form":
        picture = picture.crop(FORM_AND_CELL)
    # A palette makes the files a third as large. Maximum coverage keeps the rare colours of the marks.
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, optimize=True)


def follow_the_tutorial(folder):
    """Returns the names of the pictures that it took."""
    taken = set()

    def take_picture(name):
        render(folder, name, "field1.jpg")
        taken.add(name)

    def pick_file(path):
        QFileDialog.getExistingDirectory = lambda *_: str(path)

    make_application()
    window = MainWindow(Preferences(stored=False))
    window.resize(1366, 768)
    window.show()
    app = Driver(Waiter(), window)
    with patch.object(projects, "default_demo_folder", lambda: folder):
        follow(app, folder, pick_file, take_picture)
    window.close()
    app.wait(lambda: window.context is None)
    return taken


def add_a_labs_work(folder):
    plan = DemoPlan()
    cases = [demo_case(index, plan) for index in range(plan.patients)]
    with Project(folder) as project:
        finish(make_cascade(project, CascadeRequest(use=True)))
        cells = [cell for cell in project.snapshot().cells.values() if cell.label in GRADES][:150]
        rng = np.random.default_rng(0)
        for reader in ("Reader A", "Reader B"):
            with project.edit("Read blind", reader) as edit:
                for cell in cells:
                    grade = np.clip(round(rng.normal(GRADES.index(cell.label), 0.4)), 0, len(GRADES) - 1)
                    edit.set_label(cell.id, GRADES[grade], "blind")
        with project.edit("Star cells, and record the follow-up", "Reviewer") as edit:
            for cell in cells[::8]:
                edit.add_entry(cell.image_id, Star("For new trainees"), cell.id)
            for number, case in enumerate(cases[1:]):
                outcome = "positive" if case.finding == "high-grade" or number % 8 == 1 else "negative"
                collected = date.today() - timedelta(days=1 + number % 4)
                edit.set_specimen_details((case.patient, case.specimen), outcome=outcome, collected=collected)
    for number, case in enumerate(cases[10:]):
        sign(folder, case.patient, case.specimen, CATEGORIES[case.finding], f"Reader {'ABC'[number % 3]}")


def make_validated_archive(folder):
    """The demo has too few unseen patients. This model learns from the outcomes of 70 cases, and 60 more follow."""
    drawn = draw_archive(folder.with_name("fields"), 130)
    make_archive(folder, drawn[:70])
    with Project(folder) as project:
        finish(train(project, TrainRequest(make_recipe("quick"), from_outcomes=True)))
        add_drawn_cases(project, drawn[70:])
        finish(predict(project))
    return folder


def renew(folder):
    pages = " ".join(page.read_text("utf-8") for page in manual_folder().glob("*.md"))
    names = set(re.findall(r"\(pictures/([\w-]+)\.png\)", pages))
    for file in PICTURES.glob("*.png"):
        file.unlink()
    taken = follow_the_tutorial(folder)
    add_a_labs_work(folder)
    render(make_validated_archive(folder.with_name("archive")), "validation", "SYNTH-01.png")
    for name in sorted(names - taken - {"validation"}):
        render(folder, name, "SYNTH-01_field1.jpg")


if __name__ == "__main__":
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    with tempfile.TemporaryDirectory() as scratch:
        renew(Path(scratch) / "demo")
