"""Runs a network over crops in batches that shrink when the device runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from training.augment import corner, oriented
from training.errors import TrainingError
from training.events import Progress, Work
from training.network import MultiExitNetwork

OUT_OF_MEMORY = "The graphics card ran out of memory. Close other programs that use it, or train on the CPU."


@contextmanager
def _full_precision() -> Iterator[None]:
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
            with torch.no_grad(), _full_precision():
                results.append(function(inputs[done : done + size].to(device)).float().cpu())
        except torch.OutOfMemoryError as error:
            if size == 1:
                raise TrainingError(OUT_OF_MEMORY) from error
            size //= 2
            continue
        done += len(results[-1])
        yield Progress(step, done, len(inputs))
    return torch.cat(results)


def network_logits(network: MultiExitNetwork, crops: Tensor, step: str, views: int | None = None) -> Work[Tensor]:
    """(cells, exits + 1, outputs), averaged over the recipe's test views unless `views` is given."""
    network.eval()

    def averaged(batch: Tensor) -> Tensor:
        if network.recipe.four_crop:
            shown = [corner(batch.rot90(turns, (1, 2))) for turns in range(4)]
        else:
            shown = [oriented(batch, view) for view in range(views or network.recipe.test_views)]
        return torch.stack([network(each) for each in shown]).mean(0)

    return in_batches(averaged, crops, network.device, step)
