"""Chooses CPU or CUDA, and says why."""

import shutil
import subprocess
from typing import TypeVar

import torch
from torch import nn

from training.cpu import cpu
from training.errors import TrainingError
from training.events import Hardware
from training.memory import CARD_IS_FULL, memory_explained, memory_problem
from training.recipe import DeviceChoice

_Module = TypeVar("_Module", bound=nn.Module)


def find_hardware(choice: DeviceChoice = "auto", card: int | None = None) -> Hardware:
    """`card` numbers the one to use among several. It becomes the calling thread's own."""
    if choice == "cpu":
        return cpu()
    try:
        if _cuda_works(card):
            return Hardware("cuda" if card is None else f"cuda:{card}", f"GPU, {torch.cuda.get_device_name()}")
        advice = _advice(nvidia_card())
    except RuntimeError as error:  # a card can be listed and still be full, or too old or new for this build of torch
        advice = CARD_IS_FULL if memory_problem(error) else _advice(nvidia_card() or "NVIDIA card")
    if choice == "cuda":
        raise TrainingError(advice or "This computer has no NVIDIA card that can be used. Train on the CPU.")
    return cpu(advice)


def move_to(network: _Module, device: torch.device | str) -> _Module:
    with memory_explained():
        return network.to(device)


def abandon_step(optimizer: torch.optim.Optimizer) -> None:
    """Clears up after a training step that ran out of memory half way, so that it can be tried again."""
    optimizer.zero_grad()
    # AdamW builds a parameter's state piece by piece at its first step, and later takes any piece for the whole.
    for parameter, moments in list(optimizer.state.items()):
        if "exp_avg_sq" not in moments:
            del optimizer.state[parameter]
    # A GradScaler lends these to the optimizer for one step, and would apply a leftover scale twice.
    for name in ("grad_scale", "found_inf"):
        vars(optimizer).pop(name, None)
    release_memory()


def release_memory() -> None:
    """torch keeps what it has freed, where cuBLAS and cuDNN, which allocate for themselves, cannot have it."""
    torch.cuda.empty_cache()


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


def _cuda_works(card: int | None) -> bool:
    if not torch.cuda.is_available():
        return False
    if card is not None:
        torch.cuda.set_device(card)
    return bool(torch.ones(1, device="cuda").sum())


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
