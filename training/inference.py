"""Runs a network over crops in batches that shrink when the device runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from training.errors import TrainingError
from training.events import Progress, Work

if TYPE_CHECKING:
    from training.partner import Network

OUT_OF_MEMORY = "The graphics card ran out of memory. Close other programs that use it, or train on the CPU."


@contextmanager
def full_precision() -> Iterator[None]:
    """Recent cards round convolutions to TF32 unless told otherwise."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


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
            with torch.no_grad(), full_precision():
                results.append(function(inputs[done : done + size].to(device)).float().cpu())
        except torch.OutOfMemoryError as error:
            if size == 1:
                raise TrainingError(OUT_OF_MEMORY) from error
            size //= 2
            continue
        done += len(results[-1])
        yield Progress(step, done, len(inputs))
    return torch.cat(results)


def network_logits(network: "Network", crops: Tensor, step: str, views: int | None = None) -> Work[Tensor]:
    """(cells, exits + 1, outputs)"""
    network.eval()
    return in_batches(lambda batch: network.scores(batch, views), crops, network.device, step)
