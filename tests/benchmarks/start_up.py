"""Seconds until the window has drawn a project's first image, beside a bare pyqtgraph window.

python tests/benchmarks/start_up.py PROJECT
"""

import statistics
import subprocess
import sys
import time

BARE = """
import os, pyqtgraph as pg
application = pg.mkQApp()
window = pg.PlotWidget()
window.show()
window.grab()
os._exit(0)
"""
# The real entry point, which leaves as soon as the named widget has painted something.
OURS = """
import os, sys
from cytoreview.gui.features.slide.layers.markers import Markers
from cytoreview.gui.shell.welcome import Welcome
from cytoreview.cli.main import main
if sys.argv[1:]:
    Markers.paint = lambda self, *_: self.image and os._exit(0)
else:
    Welcome.paintEvent = lambda *_: os._exit(0)
main()
"""


def seconds(*arguments):
    times = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-P", "-c", *arguments], check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


if __name__ == "__main__":
    bare = seconds(BARE)
    print(f"bare pyqtgraph window: {bare:.2f} s")
    for name, taken in (("empty window", seconds(OURS)), ("project's first image", seconds(OURS, sys.argv[1]))):
        print(f"{name}: {taken:.2f} s, {taken / bare:.1f}x")
