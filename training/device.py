"""Chooses CPU or CUDA, and says why."""

import shutil
import subprocess

import torch

from training.errors import TrainingError
from training.events import Hardware
from training.recipe import DeviceChoice


def find_hardware(choice: DeviceChoice = "auto") -> Hardware:
    cpu = f"CPU, {torch.get_num_threads()} {'core' if torch.get_num_threads() == 1 else 'cores'}"
    if choice == "cpu":
        return Hardware("cpu", cpu)
    if _cuda_works():
        return Hardware("cuda", f"GPU, {torch.cuda.get_device_name()}")
    advice = _advice(nvidia_card())
    if choice == "cuda":
        raise TrainingError(advice or "This computer has no NVIDIA card that can be used. Train on the CPU.")
    return Hardware("cpu", cpu, advice)


def nvidia_card() -> str | None:
    """The card's name according to its driver, which knows it even when torch does not."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    try:
        answer = subprocess.run(
            [tool, "--query-gpu=name", "--format=csv,noheader"],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=10,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.partition("\n")[0].strip() or None


def half_precision(device: torch.device) -> torch.dtype | None:
    """bfloat16 where the card has it, float16 on older cards, and None on the CPU."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = half_precision(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None, cache_enabled=False)  # for CUDA graphs


def _cuda_works() -> bool:
    """A card can be listed and still be too old or too new for this build of torch."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").sum())
    except RuntimeError:
        return False


def _advice(card: str | None) -> str | None:
    if card is None:
        return None
    if torch.version.cuda is None:
        return (
            f"This computer has an {card}, but its PyTorch works only on the CPU. To use the card, run "
            '"pip uninstall torch torchvision" in CytoReview\'s Python environment, then the CUDA install '
            "command that https://pytorch.org/get-started/locally gives."
        )
    return (
        f"This computer has an {card}, but PyTorch (built for CUDA {torch.version.cuda}) cannot use it. "
        "Update the NVIDIA driver, or install a build that fits the card from https://pytorch.org."
    )
