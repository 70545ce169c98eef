"""One watch on a camera's folder: which case its pictures are for, and when they must wait instead."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from cytoreview.errors import explain
from cytoreview.gui.feature import Host
from cytoreview.gui.features.camera.arrivals import Arrivals
from cytoreview.gui.features.camera.folder_thread import FolderThread
from cytoreview.gui.features.camera.open_case import is_signed, open_case
from cytoreview.gui.tasks.worker import Worker
from cytoreview.review.cases.signed import describe_key
from cytoreview.workflows.camera.spec import Destination, Remark
from cytoreview.workflows.camera.timeline import Timeline

if TYPE_CHECKING:
    from cytoreview.workflows.camera.watching import Listing, Look

Pause = Literal["stopped", "choosing", "signed", "away", "scanned"]

_SILENT_SECONDS = 10  # after which a folder that does not answer counts as out of reach
_CHECK_MS = 1000
_BETWEEN_CASES = "It came between two cases, so it could belong to either."


class Watch(QObject):
    """A picture joins a case only if the watch was running for that case when it was taken. Any other waits."""

    changed = Signal()
    slide_scanned = Signal()
    ended = Signal()

    def __init__(
        self, host: Host, arrivals: Arrivals, worker: Worker, start: "Listing", destination: Destination
    ) -> None:
        super().__init__(arrivals)
        context = host.project
        self._host = host
        self._context = context
        self._arrivals = arrivals
        self.folder = start.folder
        self.destination = destination
        self.scanned = ""  # the barcode of a slide that has no case yet
        self.being_written: tuple[str, ...] = ()
        self.remarks: tuple[Remark, ...] = ()
        self.is_reachable = True
        self._was_reached = True  # by the last look
        self._is_stopped = False
        self._is_choosing = False
        self._is_away = False
        self._open_case = open_case(host)
        self._timeline = Timeline()
        self._update()
        self.thread_of_looks = FolderThread(start, context.session.folder, worker, self._take, self._end)
        self.thread_of_looks.start()
        self._clock = QTimer(self, interval=_CHECK_MS)
        self._clock.timeout.connect(self._check_reach)
        self._clock.start()
        context.selection.changed.connect(self._follow_the_reader)
        context.selection.unknown_barcode_scanned.connect(self._note_scan)
        context.signatures.changed.connect(self._update)

    @property
    def pause(self) -> Pause | None:
        if self._is_stopped:
            return "stopped"
        if self.scanned:
            return "scanned"
        if is_signed(self._context, self.destination.key):
            return "signed"
        if self._is_away:
            return "away"
        return "choosing" if self._is_choosing else None

    def send_to(self, destination: Destination) -> None:
        """On a person's word, so it holds whichever case is open."""
        self.destination = destination
        self.scanned = ""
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

    def _note_scan(self, accession: str) -> None:
        if not self._is_stopped:
            self.scanned = accession
            self._update()
            self.slide_scanned.emit()

    def _follow_the_reader(self) -> None:
        now_open = open_case(self._host)
        if now_open != self._open_case:
            self._open_case = now_open
            self._is_away = now_open not in (None, self.destination.key)
            self._update()

    def _update(self) -> None:
        self._timeline.set(time.monotonic(), self._why_pictures_wait() if self.pause else self.destination)
        self.changed.emit()

    def _take(self, look: "Look") -> None:
        self.being_written = look.being_written
        self.remarks = look.remarks
        self._was_reached = look.is_reachable
        self.is_reachable = look.is_reachable
        for picture in look.pictures:
            match self._timeline.destination_during(picture.taken):
                case Destination() as destination:
                    self._arrivals.add(picture.copy, destination)
                case reason:
                    self._arrivals.hold([picture.copy], reason or _BETWEEN_CASES)
        self.changed.emit()

    def _why_pictures_wait(self) -> str:
        case = describe_key(self.destination.key)
        if self.scanned:
            return f"It came after {self.scanned} was scanned."
        if self._is_away and self._open_case:
            patient, _ = self._open_case
            other = describe_key(self._open_case) if patient else "an image with no patient id"
            return f"It came while {other} was open. The camera was set to {case}."
        if self.pause == "signed":
            return f"It came after {case} was signed."
        return _BETWEEN_CASES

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
