"""Runs a network over crops in batches that shrink when the device runs out of memory."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from training.errors import TrainingError
from training.events import Progress, Work

if TYPE_CHECKING:
    from training.partner import Network

OUT_OF_MEMORY = "The graphics card ran out of memory. Close other programs that use it, or train on the CPU."


class _FullPrecision:
    """Recent cards round convolutions to TF32 unless told otherwise.

    The switch is the whole process's, so the last thread to leave puts it back.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._allowed = threading.Lock(), 0, True

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                torch.backends.cudnn.allow_tf32 = self._allowed


full_precision = _FullPrecision()


def halved(size: int, error: torch.OutOfMemoryError) -> int:
    """The batch size to try after this one did not fit."""
    if size == 1:
        raise TrainingError(OUT_OF_MEMORY) from error
    return size // 2


def in_batches(
    function: Callable[[Tensor], Tensor],
    inputs: Tensor,
    device: torch.device,
    step: str,
    size: int | None = None,
) -> Work[Tensor]:
    """`function` of all inputs, on the CPU. It runs in full precision, so scores agree across machines."""
    size = size or (256 if device.type == "cuda" else 16)  # a small batch stays in the CPU's cache
    results: list[Tensor] = []
    done = 0
    while done < len(inputs):
        try:
            with torch.no_grad(), full_precision:
                results.append(function(inputs[done : done + size].to(device)).float().cpu())
        except torch.OutOfMemoryError as error:
            size = halved(size, error)
            continue
        done += len(results[-1])
        yield Progress(step, done, len(inputs))
    return torch.cat(results)


def network_logits(network: "Network", crops: Tensor, step: str, views: int | None = None) -> Work[Tensor]:
    """(cells, exits + 1, outputs)"""
    network.eval()
    return in_batches(lambda batch: network.scores(batch, views), crops, network.device, step)
