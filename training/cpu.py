"""The CPU, as a place to run on."""

import os

from training.events import Hardware


def cpu(advice: str | None = None) -> Hardware:
    cores = cpu_cores()
    return Hardware("cpu", f"CPU, {cores} {'core' if cores == 1 else 'cores'}", advice)


def cpu_cores() -> int:
    """Those that this process may use. OMP_NUM_THREADS lowers it, as it does for torch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(allowed)), 1) if allowed.isdecimal() else cores
