"""Scores crops with a network that is being trained."""

import threading

import torch
from torch import Tensor

from training.events import Work
from training.networks.multi_exit import MultiExitNetwork
from training.runtime.processor import Processor, require_numbers


class _FullPrecision:
    """Recent cards round convolutions to TF32 unless told otherwise, and in some installations matrix products too.

    The switches are the whole process's, so the last thread to leave puts them back.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._tf32_convolutions = True
        self._tf32_products = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._tf32_convolutions = torch.backends.cudnn.allow_tf32
                self._tf32_products = _products_are_rounded()
                torch.backends.cudnn.allow_tf32 = False
                torch.backends.cuda.matmul.allow_tf32 = False
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                torch.backends.cudnn.allow_tf32 = self._tf32_convolutions
                torch.backends.cuda.matmul.allow_tf32 = self._tf32_products


def _products_are_rounded() -> bool:
    """Recent torch has a second switch, and refuses to read the first once that one is set."""
    products = torch.backends.cuda.matmul
    return getattr(products, "fp32_precision", None) == "tf32" or bool(products.allow_tf32)


full_precision = _FullPrecision()


def network_logits(network: MultiExitNetwork, crops: Tensor, step: str, views: int | None = None) -> Work[Tensor]:
    """(cells, exits + 1, outputs), on the CPU. It runs in full precision, so scores agree across machines."""
    network.eval()
    device = network.device

    def score(rows: slice) -> Tensor:
        with torch.no_grad(), full_precision, torch.autocast("cuda", enabled=False):
            logits = network.scores(crops[rows].to(device), views).float().cpu()
        require_numbers(logits.numpy(), device.type)
        return logits

    # torch spreads each batch over the cores by itself.
    return torch.cat((yield from Processor(device.type, threads=1).in_batches(score, len(crops), step)))
