"""Says where work runs. torch is asked only on a computer that has an NVIDIA driver, since it is slow to load."""

import ctypes
import shutil
import sys

from training.cpu import cpu
from training.events import Hardware
from training.recipe import DeviceChoice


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
