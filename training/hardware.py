"""Says where work runs. torch is asked only on a computer that has an NVIDIA driver, since it is slow to load."""

import ctypes
import os
import shutil
import sys

from training.events import Hardware
from training.recipe import DeviceChoice

CARD_IS_FULL = "The graphics card has too little free memory. Close other programs that use it."


def choose_hardware(choice: DeviceChoice = "auto", card: int | None = None) -> Hardware:
    """`card` numbers the one to use among several."""
    if not may_use_a_card(choice):
        return cpu()
    from training.device import find_hardware

    return find_hardware(choice, card)


def may_use_a_card(choice: DeviceChoice) -> bool:
    return choice == "cuda" or (choice == "auto" and has_nvidia_driver())


def has_nvidia_driver() -> bool:
    """A container may have the driver's library without its tools."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return shutil.which("nvidia-smi") is not None
    return True


def cpu(advice: str | None = None) -> Hardware:
    cores = cpu_cores()
    return Hardware("cpu", f"CPU, {cores} {'core' if cores == 1 else 'cores'}", advice)


def cpu_cores() -> int:
    """Those that this process may use. OMP_NUM_THREADS lowers it, as it does for torch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(allowed)), 1) if allowed.isdecimal() else cores
