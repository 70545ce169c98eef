"""One watch on a camera's folder: which case its pictures are for, and when they must wait instead."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from cytoreview.errors import explain
from cytoreview.gui.features.camera.arrivals import Arrivals
from cytoreview.gui.features.camera.folder_thread import FolderThread
from cytoreview.gui.features.camera.open_case import is_signed, open_case
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.worker import Worker
from cytoreview.review.cases.signed import describe_key
from cytoreview.workflows.camera.spec import Destination, Remark
from cytoreview.workflows.camera.timeline import Timeline

if TYPE_CHECKING:
    from cytoreview.workflows.camera.watching import Listing, Look

Pause = Literal["stopped", "choosing", "signed", "away"]

_SILENT_SECONDS = 10  # after which a folder that does not answer counts as out of reach
_CHECK_MS = 1000


class Watch(QObject):
    """A picture joins a case only if the watch was running for that case when it was taken. Any other waits."""

    changed = Signal()
    ended = Signal()

    def __init__(
        self, context: Context, arrivals: Arrivals, worker: Worker, start: "Listing", destination: Destination
    ) -> None:
        super().__init__(arrivals)
        self._context = context
        self._arrivals = arrivals
        self.folder = start.folder
        self.destination = destination
        self.being_written: tuple[str, ...] = ()
        self.remarks: tuple[Remark, ...] = ()
        self.is_reachable = True
        self._was_reached = True  # by the last look
        self._is_stopped = False
        self._is_choosing = False
        self._is_away = False
        self._open_case = open_case(context)
        self._timeline = Timeline()
        self._update()
        self.thread_of_looks = FolderThread(start, context.session.folder, worker, self._take, self._end)
        self.thread_of_looks.start()
        self._clock = QTimer(self, interval=_CHECK_MS)
        self._clock.timeout.connect(self._check_reach)
        self._clock.start()
        context.selection.changed.connect(self._follow_the_reader)
        context.signatures.changed.connect(self._update)

    @property
    def pause(self) -> Pause | None:
        if self._is_stopped:
            return "stopped"
        if is_signed(self._context, self.destination.key):
            return "signed"
        if self._is_away:
            return "away"
        return "choosing" if self._is_choosing else None

    def send_to(self, destination: Destination) -> None:
        """On a person's word, so it holds whichever case is open."""
        self.destination = destination
        self._is_away = False
        self._is_choosing = False
        self._update()

    def set_objective(self, name: str, mpp: float | None) -> None:
        self.destination = replace(self.destination, objective=name, mpp=mpp)
        self._update()

    def set_choosing(self, is_choosing: bool) -> None:
        """While the next case is being named, its slide may be under the microscope already."""
        self._is_choosing = is_choosing
        self._update()

    def stop(self) -> None:
        """A picture that is being saved still joins its case."""
        self._is_stopped = True
        self._update()
        self.thread_of_looks.finish()

    def _follow_the_reader(self) -> None:
        now_open = open_case(self._context)
        if now_open != self._open_case:
            self._open_case = now_open
            self._is_away = now_open not in (None, self.destination.key)
            self._update()

    def _update(self) -> None:
        self._timeline.set(time.monotonic(), None if self.pause else self.destination)
        self.changed.emit()

    def _take(self, look: "Look") -> None:
        self.being_written = look.being_written
        self.remarks = look.remarks
        self._was_reached = look.is_reachable
        self.is_reachable = look.is_reachable
        for picture in look.pictures:
            if destination := self._timeline.destination_during(picture.taken):
                self._arrivals.add(picture.copy, destination)
            else:
                self._arrivals.hold([picture.copy], self._why_it_waits())
        self.changed.emit()

    def _why_it_waits(self) -> str:
        match self.pause:
            case "signed":
                return f"It came after {describe_key(self.destination.key)} was signed."
            case "away":
                return f"It came while another case than {describe_key(self.destination.key)} was open."
        return "It came between two cases, so it could belong to either."

    def _check_reach(self) -> None:
        is_answering = time.monotonic() - self.thread_of_looks.last_looked < _SILENT_SECONDS
        is_reachable = self._was_reached and is_answering
        if is_reachable != self.is_reachable:
            self.is_reachable = is_reachable
            self.changed.emit()

    def _end(self, error: Exception | None) -> None:
        remarks = list(self.remarks)
        if error:
            remarks.append(Remark(f"The folder is no longer watched. {explain(error)}"))
        elif not self._was_reached:
            remarks.append(Remark("The folder was out of reach at the end, so its last pictures may be missing."))
        self._is_stopped = True
        self.remarks = ()
        self._arrivals.remark(*remarks)
        self.ended.emit()
