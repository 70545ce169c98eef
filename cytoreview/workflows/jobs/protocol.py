"""The messages between the window and its child process, one JSON document per line."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cytoreview.errors import UserError
from cytoreview.system.fault_log import record_fault
from cytoreview.system.processes import NO_CONSOLE, child_environment, module_command
from cytoreview.workflows.jobs.job import Failure, Job, RequestT
from cytoreview.workflows.jobs.registry import JOBS
from training.events import Epoch, Hardware, Notice, Progress


@dataclass(frozen=True)
class Start:
    """The first message to a child. The job's request follows it."""

    job: str  # its `run`
    project: str | None


_OF_JOBS = {kind for job in JOBS for kind in (job.request, job.outcome, *job.converses)}
_KINDS = {kind.__name__: kind for kind in (Start, Failure, Progress, Epoch, Notice, Hardware, *_OF_JOBS)}


def encode(message: object) -> bytes:
    """By `json`, which carries NaN, and file names that are no valid Unicode."""
    return json.dumps([type(message).__name__, msgspec.to_builtins(message)]).encode() + b"\n"


def decode(line: bytes) -> Any:
    try:
        kind, fields = json.loads(line)
        return msgspec.convert(fields, _KINDS[kind])
    except (ValueError, TypeError, KeyError, RecursionError, msgspec.MsgspecError) as error:
        record_fault(error)
        raise UserError(
            "The background work sent a message that cannot be read. If CytoReview was just updated, start it again."
        ) from error


def start_child(job: Job[RequestT, Any], request: RequestT, project: Path | None = None) -> "subprocess.Popen[bytes]":
    """At low priority, unless the job is urgent. The child ends by itself as soon as its standard input closes."""
    if job not in JOBS:
        raise ValueError(f'The job "{job.title}" is missing from the registry.')
    priority = 0 if job.is_urgent else getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
    child = subprocess.Popen(
        module_command("cytoreview.workflows.jobs.child"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if sys.__stderr__ is None else None,
        env=child_environment(),
        creationflags=NO_CONSOLE | priority,
    )
    send_job(child, job, request, project)
    return child


def send_job(
    child: "subprocess.Popen[bytes]", job: Job[RequestT, Any], request: RequestT, project: Path | None
) -> None:
    """To a new child, or to one that has stayed warm."""
    assert child.stdin is not None
    child.stdin.write(encode(Start(job.run, str(project) if project else None)) + encode(request))
    child.stdin.flush()
