"""The child process that runs a job for the window, so that torch never enters the window's process."""

import os
import pkgutil
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from cytoreview.errors import explain
from cytoreview.project.store import Project
from cytoreview.system.program import set_program
from cytoreview.workflows.jobs import protocol
from cytoreview.workflows.jobs.job import Failure, Job
from cytoreview.workflows.jobs.registry import JOBS
from training.errors import WeightsUnavailableError
from training.events import Progress, Work, finish

_SECONDS_BETWEEN_PROGRESS = 0.1


def _work(job: Job[Any, Any], start: protocol.Start, request: object, questions: Iterator[Any]) -> Work[object]:
    run = pkgutil.resolve_name(job.run)
    with ExitStack() as stack:
        arguments = [request]
        if job.needs_project:
            assert start.project is not None
            arguments.insert(0, stack.enter_context(Project(Path(start.project))))
        if job.converses:
            arguments.append(questions)
        return (yield from run(*arguments))


class _Sender:
    """Passes messages on to the window, but no more progress than it can show."""

    def __init__(self, outgoing: BinaryIO) -> None:
        self._outgoing = outgoing
        self._step = ""
        self._sent_at = 0.0

    def send(self, message: object) -> None:
        if isinstance(message, Progress):
            if message.step == self._step and time.monotonic() - self._sent_at < _SECONDS_BETWEEN_PROGRESS:
                return
            self._step = message.step
            self._sent_at = time.monotonic()
        self._outgoing.write(protocol.encode(message))
        self._outgoing.flush()


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the pipes off the standard streams, which libraries print to and, on Windows, block on."""
    incoming = os.fdopen(os.dup(0), "rb", buffering=0)
    outgoing = os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    return incoming, outgoing


def _listen(incoming: BinaryIO, questions: "queue.Queue[Any]") -> None:
    """The pipe closes when the window does, even if that was killed. Then the child ends too."""
    try:
        for line in incoming:
            questions.put(protocol.decode(line))
    finally:  # also after a line that was cut short, or nothing would watch the pipe
        os._exit(1)


def main() -> None:
    incoming, outgoing = _take_pipes()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a terminal's Ctrl-C comes here too, and is a cancel
    set_program("background job", is_command=False)
    start = protocol.decode(incoming.readline())
    if sys.platform != "win32" and not any(job.is_urgent for job in JOBS if job.run == start.job):
        os.nice(10)
    request = protocol.decode(incoming.readline())
    questions: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, questions), daemon=True).start()
    send = _Sender(outgoing).send
    try:
        while True:
            job = next(each for each in JOBS if each.run == start.job)
            send(finish(_work(job, start, request, iter(questions.get, None)), send))
            if not job.stays_warm(request):
                break
            for module in job.warm_imports:
                import_module(module)
            start = questions.get()
            request = questions.get()
    except Exception as error:
        send(Failure(explain(error), needs_weights=isinstance(error, WeightsUnavailableError)))
    os._exit(0)  # everything is on disk, and torch takes a second to shut down


if __name__ == "__main__":
    main()
