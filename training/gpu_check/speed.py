"""Times the trainer beside the loop that a tutorial would write: float32, a DataLoader, and flips on the CPU."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms import v2

from training.crop_set import CropSet
from training.events import finish
from training.fitting.trainer import Trainer
from training.networks.multi_exit import MultiExitNetwork
from training.recipe import Recipe


def crops_per_second(recipe: Recipe, data: CropSet, device: str) -> tuple[float, float]:
    """Of the plain loop, and of the trainer."""
    return _rate(_plain_loop, recipe, data, device), _rate(_our_trainer, recipe, data, device)


def _rate(loop: Callable[[MultiExitNetwork, CropSet], None], recipe: Recipe, data: CropSet, device: str) -> float:
    for each in (replace(recipe, epochs=1), recipe):  # the first round lets the libraries warm up
        network = MultiExitNetwork(each, 2).to(device)
        started = time.perf_counter()
        loop(network, data)
        next(network.parameters()).cpu()  # which waits for the card
    return recipe.epochs * len(data.crops) / (time.perf_counter() - started)


def _our_trainer(network: MultiExitNetwork, data: CropSet) -> None:
    cells = np.arange(len(data.crops))
    finish(Trainer(network, data, cells).run(cells[:0]))


def _plain_loop(network: MultiExitNetwork, data: CropSet) -> None:
    flips = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()])
    random = np.random.default_rng(0)

    def collate(rows: list[tuple[Tensor, ...]]) -> tuple[Tensor, Tensor]:
        crops = [flips(crop.permute(2, 0, 1)).rot90(int(random.integers(4)), (1, 2)) / 255 for crop, _ in rows]
        return torch.stack(crops), torch.stack([label for _, label in rows])

    cells = TensorDataset(torch.from_numpy(data.crops), torch.from_numpy(data.labels))
    loader = DataLoader(cells, network.recipe.batch_size, shuffle=True, collate_fn=collate)
    network.to(memory_format=torch.contiguous_format).train()
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(network.recipe.epochs):
        for crops, labels in loader:
            logits = network.from_maps(network.backbone(crops.to(network.device)))
            targets = labels.to(network.device)
            loss = torch.stack([torch.nn.functional.cross_entropy(each, targets) for each in logits.unbind(1)]).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()
