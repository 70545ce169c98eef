"""Reads a camera on a thread of its own, and keeps only its newest frame."""

import threading
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtGui import QImage

from cytoreview.errors import explain
from cytoreview.gui.features.camera.live_picture import as_image

if TYPE_CHECKING:
    from cytoreview.analysis.focus_meter import Focus, FocusMeter
    from cytoreview.imaging.source import Pixels

_PREVIEW_SIDE = 1280  # pixels
_SECONDS_BETWEEN_FRAMES = 0.06  # any that come sooner are dropped, which leaves the processor to the search


class Frame(NamedTuple):
    pixels: "Pixels"  # at the camera's full size
    preview: QImage
    focus: "Focus"
    time: float


def frame_of(pixels: "Pixels", meter: "FocusMeter", read_at: float) -> Frame:
    from cytoreview.imaging.source import ArrayImage

    preview = ArrayImage(pixels).overview(_PREVIEW_SIDE)
    return Frame(pixels, as_image(preview), meter.read(preview), read_at)


class LiveFeed(threading.Thread):
    """The GUI thread reads `frame` and `problem`. Nobody waits for it, since a camera's driver can hang."""

    def __init__(self, source: int | Path) -> None:
        super().__init__(name="camera's frames", daemon=True)
        self._source = source
        self._is_stopped = False
        self.frame: Frame | None = None
        self.problem = ""

    def stop(self) -> None:
        self._is_stopped = True

    def run(self) -> None:
        try:
            self._read()
        except Exception as error:
            self.problem = explain(error)

    def _read(self) -> None:
        from cytoreview.analysis.focus_meter import FocusMeter
        from cytoreview.workflows.camera.live import frames_of

        meter = FocusMeter()
        with closing(frames_of(self._source)) as frames:
            for pixels in frames:
                if self._is_stopped:
                    return
                now = time.monotonic()
                if self.frame is None or now - self.frame.time >= _SECONDS_BETWEEN_FRAMES:
                    self.frame = frame_of(pixels, meter, now)
