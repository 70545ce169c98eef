"""The window on a generated slide of 10 gigapixels and a million cells, and on a tenth of that.

    python -m tests.benchmarks.large_slide FOLDER

The first run fills FOLDER with 3 GB. A fifth of the cells are labelled, and all have made-up scores and outlines.
The baseline is a plain pyqtgraph scatter of the same cells, through the same views.
"""

import math
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

LAUNCHED = time.perf_counter()

import numpy as np  # noqa: E402
import psutil  # noqa: E402

from cytoreview.project.store import Project, is_project  # noqa: E402

SIZES = {"tenth": 16, "whole": 51}  # periods a side


def build(folder, periods):
    import lzma

    from cytoreview.outline import Mask, Measurements, Outline
    from cytoreview.project.predictions import Predictions
    from cytoreview.review.crop_boxes import crop_boxes
    from cytoreview.workflows.models.library import copy_model
    from tests.support.drawn_slides import PERIOD, field, repeating_slide
    from tests.support.small_projects import REPOSITORY, bring_in
    from training.card import read_card

    folder.mkdir(parents=True, exist_ok=True)
    drawn, random = field(PERIOD, PERIOD), np.random.default_rng(0)
    slide = repeating_slide(folder / "slide.ome.tif", drawn.pixels, periods, 0.5)
    with (folder / "cells.csv").open("w") as table:
        table.write("image,x,y,label\n")
        for row, column in np.ndindex(periods, periods):
            for cell in drawn.cells:
                label = cell.label if random.random() < 0.2 else ""
                table.write(f"{slide.name},{cell.x + column * PERIOD:.1f},{cell.y + row * PERIOD:.1f},{label}\n")
    with Project.create(folder / "project", synthetic=True) as project:
        started = time.perf_counter()
        print(bring_in(project, slide, folder / "cells.csv").summary, f"{time.perf_counter() - started:.0f} s")
        snapshot, distance = project.snapshot(), np.hypot(*np.ogrid[-16:17, -16:17])
        disc = (distance < 16).astype(np.uint8) + (distance < 8)
        numbers = Measurements(200, 800, 0.4, 0.02, 0.05)
        for ids in np.array_split(snapshot.cells.ids, 100):
            outlines = [
                (cell, Outline(Mask(int(cell.x) - 16, int(cell.y) - 16, disc), replace(numbers, nucleus_area=area)))
                for cell, area in zip(
                    snapshot.columns.cells(ids), random.integers(50, 700, len(ids)).tolist(), strict=True
                )
            ]
            project.store_model_outlines(outlines, "made up")
        (folder / "model").write_bytes(
            lzma.decompress((REPOSITORY / "tests/fixtures/models-v1/paper.safetensors.xz").read_bytes())
        )
        card, ids = read_card(folder / "model"), project.snapshot().cells.ids
        copy_model(folder / "model", project.model_path(card.uid))
        project.add_model(card.uid, {})
        scores = np.zeros((len(ids), card.classes.outputs))
        scores[:, card.classes.positive] = random.beta(0.3, 3, len(ids))
        scores[:, 1 - card.classes.positive] = 1 - scores[:, card.classes.positive]
        Predictions(ids, crop_boxes(snapshot, ids, card.source), scores).save(project.models()[0].predictions_path)


def tour(side, width):
    """Views, as centre and span: from the whole slide in to 40×, a pan at each of five zooms, and out again."""
    centre, span, views = np.array([0.4, 0.45]) * side, 1.5 * side, []
    for target in (side / 3, side / 15, 6 * width, 2 * width, width / 2, 1.5 * side):
        for step in np.geomspace(span, target, math.ceil(abs(math.log(span / target)) / 0.08)):
            views.append((*centre, span := step))
        for step in range(50 if target < side else 0):
            centre = centre + span / 60 * np.array([math.cos(step / 12), math.sin(step / 12)])
            views.append((*centre, span))
    return views


def spread(name, seconds):
    median, most, worst = np.percentile(seconds, [50, 95, 100]) * 1000
    print(f"  {name}: median {median:.1f} ms, 95% under {most:.1f} ms, worst {worst:.0f} ms")
    return most


def measure(folder):
    import pyqtgraph as pg
    from PySide6.QtCore import QEventLoop, QRectF, Qt, QTimer
    from PySide6.QtTest import QTest

    from cytoreview.gui.features.gallery.feature import GALLERY
    from cytoreview.gui.features.slide.feature import SLIDE
    from cytoreview.gui.shell.application import start_window
    from cytoreview.gui.state.preferences import Preferences
    from cytoreview.imaging.adjustment import Adjustment

    def pause(seconds):  # unlike QTest.qWait, it lets the background threads run
        loop = QEventLoop()
        timer = QTimer(timerType=Qt.TimerType.PreciseTimer, timeout=loop.quit)
        timer.start(max(round(seconds * 1000), 0))
        loop.exec()

    def until(condition):
        while not condition():
            pause(0.001)

    def frames(box, widget, views):
        seconds = []
        for x, y, span in views:
            started, height = time.perf_counter(), span * widget.height() / widget.width()
            box.setRange(QRectF(x - span / 2, y - height / 2, span, height), padding=0)
            for _ in range(2):  # the first turn asks for the repaint, and the second does it
                application.processEvents()
            seconds.append(time.perf_counter() - started)
            pause(1 / 60 - seconds[-1])
        return seconds

    def label_keys():
        seconds = []
        for _ in range(60):
            cell, started = context.selection.cell.id, time.perf_counter()
            QTest.keyClick(application.focusWidget(), Qt.Key.Key_3)
            until(
                lambda cell=cell: (
                    not context.session.unsaved and context.session.snapshot.cells[cell].label == "atypical"
                )
            )
            application.processEvents()
            seconds.append(time.perf_counter() - started)
            pause(0.25)
        return seconds

    started = time.perf_counter()
    application, window = start_window(folder / "project", Preferences(stored=False))
    window.resize(1366, 768)
    until(lambda: window.context and window.page(SLIDE).canvas.markers.tiles.is_sharp)
    context, canvas = window.context, window.page(SLIDE).canvas
    image, columns, ids = context.selection.image, context.session.snapshot.columns, context.session.snapshot.cells.ids
    print(f"{image.width * image.height / 1e9:.2f} gigapixels, {len(ids):,} cells")
    print(f"  open, to a sharp picture: {time.perf_counter() - started:.2f} s", end="")
    print(f", after {started - LAUNCHED:.2f} s of loading libraries")
    pause(2)
    views = tour(image.width, canvas.width())
    canvas.zoom_by(1.01)
    ours = spread("pan and zoom", frames(canvas.box, canvas, views))
    context.display.adjust(Adjustment(brightness=1.1, contrast=1.2, gamma=1.6, red=1.1, blue=0.9))
    spread("the same, with the display adjusted", frames(canvas.box, canvas, views))
    context.display.adjust(Adjustment())
    window.activateWindow()
    window.show_selected_cell()
    canvas.setFocus()
    pause(1)
    spread("label key, saved and shown", label_keys())
    window.show_view("gallery")
    until(lambda: context.is_idle)
    gallery, beats = window.page(GALLERY), [time.perf_counter()]
    heart = QTimer(interval=5, timeout=lambda: beats.append(time.perf_counter()))
    heart.start()
    for step in range(400):
        bar = gallery.tiles.verticalScrollBar()
        bar.setValue(bar.value() + 40 if step % 50 else bar.maximum() * step // 400)
        if step % 50 == 25:
            gallery.filters.order.setCurrentIndex(step // 50 % gallery.filters.order.count())
            gallery.filters.order.activated.emit(0)
        pause(1 / 60)
    heart.stop()
    spread("gallery, gaps in the event loop while scrolling and sorting", np.diff(beats))
    until(lambda: context.is_idle)
    context.selection.select(gallery.tiles.order.ids[:1])
    gallery.setFocus()
    spread("label key in the gallery", label_keys())
    print(f"  peak memory: {peak_memory() / 1e9:.2f} GB")
    plain = pg.PlotWidget()
    plain.addItem(pg.ScatterPlotItem(columns.x[ids], columns.y[ids], size=4, pen=None))
    plain.resize(canvas.size())
    plain.show()
    pause(0.1)
    theirs = spread("a plain scatter, with no picture", frames(plain.getViewBox(), plain, views[::20]))
    print(f"  ours is {theirs / ours:.1f} times as fast")


def peak_memory():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    if sys.argv[2:]:
        build(root, SIZES[root.name]) if sys.argv[2] == "build" else measure(root)
        sys.stdout.flush()
        os._exit(0)
    for name in SIZES:
        for step in ("measure",) if is_project(root / name / "project") else ("build", "measure"):
            subprocess.run([sys.executable, "-m", __spec__.name, root / name, step], check=True)
