"""How much of a small screen the picture gets, and how many pixels of its nuclei are under a mark.

    python -m tests.benchmarks.reading_room PROJECT

It opens each image of the project at the default settings. The baseline is the same view with every outline and number.
"""

import sys
import time
from pathlib import Path

from cytoreview.gui.features.slide.feature import SLIDE
from cytoreview.gui.shell.application import start_window
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.application import dispose
from tests.support.screen_marks import marked_pixels, nuclear_pixels

WIDTH = 1366
HEIGHT = 768


def measure(folder):
    application, window = start_window(folder, Preferences(stored=False))
    window.resize(WIDTH, HEIGHT)

    def settle():
        calm_since = time.monotonic()
        while time.monotonic() - calm_since < 0.6:
            application.processEvents()
            time.sleep(0.005)
            if window.context is None or not window.context.is_idle:
                calm_since = time.monotonic()

    def toggle_everything():
        window.action("outlines").trigger()
        window.action("numbers").trigger()
        settle()

    settle()
    canvas = window.page(SLIDE).canvas
    for image in window.project.session.snapshot.images.values():
        window.project.selection.open_image(image.id)
        settle()
        nuclei = nuclear_pixels(canvas, folder)
        covered = (marked_pixels(canvas) & nuclei).sum()
        toggle_everything()
        baseline = (marked_pixels(canvas) & nuclei).sum()
        toggle_everything()
        area = canvas.width() * canvas.height() / (WIDTH * HEIGHT)
        shown = canvas.picture_area()
        print(
            f"{image.name}: the picture's area takes {area:.1%} of the window, and the fitted image "
            f"{shown.width() * shown.height() / (WIDTH * HEIGHT):.1%}. Of {nuclei.sum():,} nuclear pixels, "
            f"{covered:,} are under a mark, against {baseline:,} with every outline and number."
        )
    dispose(window)


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
