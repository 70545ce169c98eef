"""Seconds until a new demo shows its first cell, beside a bare pyqtgraph window.

python -m tests.benchmarks.demo_start

The CPU seconds are those of the window's process, so they leave out the job that has just begun in the background.
"""

import statistics
import subprocess
import sys
import tempfile
import time

from tests.benchmarks.start_up import BARE

_LEAVE = "(print(time.process_time(), flush=True), os._exit(0))"
BARE_TIMED = "import time" + BARE.replace("os._exit(0)", _LEAVE)
# The real entry point, which leaves as soon as a tile has its picture.
OURS = f"""
import os, sys, time
from cytoreview.cli import window
from cytoreview.cli.main import main
from cytoreview.gui.cells.cell_tiles import CellTiles
from cytoreview.gui.shell import application
from cytoreview.gui.state.preferences import Preferences
window.has_display = lambda: True
application.Preferences = lambda: Preferences(stored=False)
crop = CellTiles._crop
def leave_once_cropped(*arguments):
    if crop(*arguments) is not None:
        assert "torch" not in sys.modules
        {_LEAVE}
CellTiles._crop = leave_once_cropped
main()
"""


def seconds(script):
    """The medians, by the clock and of CPU."""
    clock = []
    cpu = []
    for _ in range(3):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            command = [sys.executable, "-P", "-c", script, "demo", "--dir", folder]
            started = time.perf_counter()
            ended = subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            clock.append(time.perf_counter() - started)
            cpu.append(float(ended.stdout))
    return statistics.median(clock), statistics.median(cpu)


if __name__ == "__main__":
    bare_clock, bare_cpu = seconds(BARE_TIMED)
    print(f"bare pyqtgraph window: {bare_clock:.2f} s, {bare_cpu:.2f} s of CPU")
    clock, cpu = seconds(OURS)
    print(f"demo's first cell: {clock:.2f} s, {clock / bare_clock:.1f}x; {cpu:.2f} s of CPU, {cpu / bare_cpu:.1f}x")
