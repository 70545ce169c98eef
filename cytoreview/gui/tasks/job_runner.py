"""Runs long work in a child process, which a QThread supervises."""

import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from cytoreview.errors import explain
from cytoreview.system.fault_log import record_death
from cytoreview.wording import duration
from cytoreview.workflows.jobs import protocol
from cytoreview.workflows.jobs.job import Failure, Job, RequestT
from training.events import Epoch, Hardware, Notice, Progress

_DIED = "The work stopped suddenly, perhaps for lack of memory. Close other programs and try again."
_IDLE_MS = 10 * 60 * 1000  # after which a warm child is let go, and its memory with it


class JobThread(QThread):
    """Turns the child's messages into signals. Only a `warm_child` outlives it."""

    received = Signal(object)

    def __init__(self, job: Job[Any, Any], request: object, project: Path | None, parent: QObject) -> None:
        super().__init__(parent)
        self._job = job
        self._request = request
        self._project = project
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._cancelled = False
        self._unsent: list[object] = []
        self.ending: object = None  # the outcome or a `Failure`. It stays None when cancelled.
        # Before the run, one that may take the job. After it, one that waits for the next.
        self.warm_child: subprocess.Popen[bytes] | None = None

    def cancel(self) -> None:
        """Killing is safe, since each change that a job makes to the project is one transaction."""
        with self._lock:
            self._cancelled = True
            if self._child:
                _kill(self._child)

    def send(self, *messages: object) -> None:
        """Messages wait until there is a child to take them."""
        with self._lock:
            self._unsent += messages
            if self._child and self._child.stdin and not self._cancelled:
                with suppress(OSError, ValueError):  # a child that has died is reported by `run`
                    self._child.stdin.write(b"".join(map(protocol.encode, self._unsent)))
                    self._child.stdin.flush()
                self._unsent = []

    def run(self) -> None:
        try:
            child = self._handed_to_warm_child()
            # One that dies just as it is handed the job says nothing at all, and then a new one gets the job.
            if child is None or not (self._follow(child) or self._cancelled):
                child = protocol.start_child(self._job, self._request, self._project)
                self._follow(child)
        except Exception as error:
            self.ending = Failure(explain(error))
            return
        if self.ending is None and not self._cancelled:
            record_death(self._job.run, child.returncode)
            self.ending = Failure(_DIED)

    def _handed_to_warm_child(self) -> "subprocess.Popen[bytes] | None":
        waiting = self.warm_child
        self.warm_child = None
        if waiting is None:
            return None
        if self._job.stays_warm(self._request):
            with suppress(OSError):  # it has died
                protocol.send_job(waiting, self._job, self._request, self._project)
                return waiting
        _dismiss(waiting)
        return None

    def _follow(self, child: "subprocess.Popen[bytes]") -> bool:
        """Until its job ends, and then until it is gone, unless it stays warm. False if it said nothing."""
        with ExitStack() as stack:
            stack.enter_context(child)
            with self._lock:
                self._child = child
            if self._cancelled:
                self.cancel()
            self.send()
            has_spoken = self._relay(child)
            with self._lock:
                if self._may_stay_warm():
                    stack.pop_all()
                    self.warm_child = child
                    self._child = None
        return has_spoken

    def _relay(self, child: "subprocess.Popen[bytes]") -> bool:
        assert child.stdout is not None
        has_spoken = False
        for line in child.stdout:
            if not line.endswith(b"\n"):
                break
            has_spoken = True
            message = protocol.decode(line)
            if isinstance(message, (self._job.outcome, Failure)):
                self.ending = message
                break
            self.received.emit(message)
        return has_spoken

    def _may_stay_warm(self) -> bool:
        has_succeeded = isinstance(self.ending, self._job.outcome) and not self._cancelled
        return has_succeeded and self._job.stays_warm(self._request)


def _kill(child: "subprocess.Popen[bytes]") -> None:
    assert child.stdin is not None
    child.kill()
    # On Windows that kills only the environment's launcher; the closed pipe ends Python itself.
    with suppress(OSError):
        child.stdin.close()


def _dismiss(child: "subprocess.Popen[bytes]") -> None:
    """And wait until it is gone."""
    with child:
        _kill(child)


class JobRunner(QObject):
    """One job at a time, and all that it has reported so far."""

    changed = Signal()
    answered = Signal(object)
    ended = Signal(object, object)  # the job, and its ending or None if it was cancelled

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.job: Job[Any, Any] | None = None
        self.request: object = None
        self.hardware: Hardware | None = None
        self.progress = Progress("")
        self.epochs: list[Epoch] = []
        self.notices: list[str] = []
        self._thread: JobThread | None = None
        self._started = 0.0
        self._step_start = (0.0, 0)
        self.warm_child: subprocess.Popen[bytes] | None = None
        self.idle = QTimer(self, singleShot=True, interval=_IDLE_MS)
        self.idle.timeout.connect(self._let_go)

    @property
    def running(self) -> bool:
        return self._thread is not None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def status(self) -> str:
        """The present step, with the time that it has left once that can be judged."""
        progress = self.progress
        (since, done_then) = self._step_start
        elapsed = time.monotonic() - since
        done = progress.done - done_then
        if not progress.total or done <= 0 or elapsed < 1.5:
            return f"{progress.step}…"
        return f"{progress.step}: about {duration(elapsed / done * (progress.total - progress.done))} left"

    def start(
        self,
        job: Job[RequestT, Any],
        request: RequestT,
        project: Path | None = None,
        *,
        thread_type: type[JobThread] = JobThread,
    ) -> None:
        if self._thread:
            return
        self.job = job
        self.request = request
        self.progress = Progress("Starting")
        self.epochs = []
        self.notices = []
        self._started = time.monotonic()
        self._thread = thread_type(job, request, project, self)
        self._thread.warm_child = self.warm_child
        self.warm_child = None
        self._thread.received.connect(self._receive)
        self._thread.finished.connect(self._finish)
        self._thread.start()
        self.changed.emit()

    def cancel(self) -> None:
        if self._thread:
            self._thread.cancel()

    def send(self, request: object) -> None:
        if self._thread:
            self._thread.send(request)

    def close(self) -> None:
        """Stop the job, and wait until its process is gone. Nothing more is signalled."""
        thread = self._thread
        self._thread = None
        if thread:
            thread.cancel()
            thread.wait()
            thread.deleteLater()
            self.warm_child = thread.warm_child
        if self.warm_child:
            _dismiss(self.warm_child)
            self.warm_child = None

    def _let_go(self) -> None:
        """On a thread of its own, since the system takes a moment to free so much memory."""
        if self.warm_child:
            threading.Thread(target=_dismiss, args=(self.warm_child,), daemon=True).start()
            self.warm_child = None

    def _receive(self, event: object) -> None:
        if self._thread is None or self.sender() is not self._thread:
            return
        match event:
            case Progress():
                if event.step != self.progress.step:
                    self._step_start = (time.monotonic(), event.done)
                self.progress = event
            case Epoch():
                self.epochs.append(event)
            case Notice():
                self.notices.append(event.text)
            case Hardware():
                self.hardware = event
            case _:
                self.answered.emit(event)
        self.changed.emit()

    def _finish(self) -> None:
        thread = self._thread
        if thread is None or self.sender() is not thread:
            return
        thread.wait()
        self._thread = None
        self.warm_child = thread.warm_child
        self.idle.start()
        thread.deleteLater()
        self.ended.emit(self.job, thread.ending)
        self.changed.emit()
