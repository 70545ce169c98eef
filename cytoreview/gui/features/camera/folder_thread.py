"""Looks through the watched folder on a thread of its own."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cytoreview.gui.tasks.worker import Worker

if TYPE_CHECKING:
    from cytoreview.workflows.camera.watching import Listing, Look

_SHORTEST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 0.5
_PAUSE_FOR_EACH_SECOND_OF_LOOKING = 2  # so that a full folder does not keep a core busy


class FolderThread(threading.Thread):
    """Nobody waits for it, since a drive that has gone away can hold it for minutes.

    `on_look` and `on_end` are called on the GUI thread, through `worker`. `on_end` gets any error that ended it.
    """

    def __init__(
        self,
        start: "Listing",
        project_folder: Path,
        worker: Worker,
        on_look: Callable[["Look"], object],
        on_end: Callable[[Exception | None], object],
    ) -> None:
        from cytoreview.workflows.camera.watching import FolderWatcher

        super().__init__(name="camera's folder", daemon=True)
        self._watcher = FolderWatcher(start, project_folder)
        self._worker = worker
        self._on_look = on_look
        self._on_end = on_end
        self._is_finishing = False
        self._abandoned = threading.Event()
        self.last_looked = time.monotonic()

    def finish(self) -> None:
        """Ends it once the pictures that are being saved have come, or have been given up."""
        self._is_finishing = True

    def abandon(self) -> None:
        """Ends it at once, and nothing more is reported."""
        self._abandoned.set()

    def run(self) -> None:
        try:
            self._watch()
        except Exception as error:
            self._post(partial(self._on_end, error))
        else:
            self._post(partial(self._on_end, None))

    def _watch(self) -> None:
        last = None
        while not self._abandoned.is_set():
            was_finishing = self._is_finishing
            started = time.monotonic()
            look = self._watcher.look()
            self.last_looked = time.monotonic()
            if look != last or look.pictures:
                self._post(partial(self._on_look, look))
            if was_finishing:
                if not look.being_written:
                    return
                self._watcher.finish()
            last = look
            pause = _PAUSE_FOR_EACH_SECOND_OF_LOOKING * (self.last_looked - started)
            self._abandoned.wait(min(max(pause, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

    def _post(self, callback: Callable[[], object]) -> None:
        if not self._abandoned.is_set():
            self._worker.post(callback)
