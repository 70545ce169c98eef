"""The classifiers that sit on a backbone's stages, for work that needs gradients. The last is the backbone's own.

Scoring uses `training.runtime.exits`, which reads the same weights.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.runtime.exits import KERNEL_SHARPNESS, POOLING_WIDTHS, POOLS

Shapes = Sequence[torch.Size]


def pool_around_centre(feature_map: Tensor) -> Tensor:
    """(cells, channels, height, width) to (cells, POOLS * channels), with the plain average last."""
    rows = _offsets_from_centre(feature_map.shape[2], feature_map.device)
    columns = _offsets_from_centre(feature_map.shape[3], feature_map.device)
    squared_radius = (rows[:, None] ** 2 + columns**2).flatten()
    weights = torch.stack([(-squared_radius / (2 * width**2)).softmax(0) for width in POOLING_WIDTHS])
    return (weights.to(feature_map.dtype) @ feature_map.flatten(2).mT).flatten(1).float()


def _offsets_from_centre(size: int, device: torch.device) -> Tensor:
    """Of each place along one side, as a share of that side."""
    return (torch.arange(size, device=device) + 0.5) / size - 0.5


class FlatExits(nn.Module):
    """Lilli et al.'s exits: flatten, then one linear layer. Their VGG-16 ends in the same way."""

    def __init__(self, shapes: Shapes, outputs: int, multi_exit: bool) -> None:
        super().__init__()
        stages_with_exits = range(len(shapes) if multi_exit else 0)
        self.stages = [*stages_with_exits, len(shapes) - 1]  # the backbone's own exit is on the last
        self.linears = nn.ModuleList(nn.Linear(shapes[stage].numel(), outputs) for stage in self.stages)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        # Flattening in the channels-last order of the memory saves a copy.
        flat = [maps[stage].permute(0, 2, 3, 1).flatten(1) for stage in self.stages]
        return torch.stack([linear(each) for linear, each in zip(self.linears, flat, strict=True)], dim=1)


class PooledExits(nn.Module):
    """For fine-tuning: each exit is linear in its stage's pooled features."""

    def __init__(self, shapes: Shapes, outputs: int, multi_exit: bool) -> None:
        super().__init__()
        self.stages = range(len(shapes) if multi_exit else 0)
        self.own_width = shapes[-1][0]
        widths = [*(POOLS * shapes[stage][0] for stage in self.stages), self.own_width]
        self.heads = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Dropout(0.2), _zero_linear(width, outputs))
            for width in widths
        )

    def biases(self) -> list[nn.Parameter]:
        """Batch norm centres the features, so these alone can say that one class is rarer than another."""
        return [parameter for name, parameter in self.heads.named_parameters() if name.endswith("bias")]

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        inputs = [*(pool_around_centre(maps[stage]) for stage in self.stages), maps[-1].float().mean((2, 3))]
        return torch.stack([head(each) for head, each in zip(self.heads, inputs, strict=True)], dim=1)


class KernelExits(nn.Module):
    """For a frozen backbone: each exit is linear in a cell's likeness to some landmark training cells.

    Likeness is a Gaussian kernel on the pooled features of the exit's stage and of all earlier ones. Pixel groups, if
    there are any, come before the stages as maps of one place.
    """

    mean: Tensor
    spread: Tensor
    landmarks: Tensor

    def __init__(self, shapes: Shapes, outputs: int, landmarks: int, pixel_widths: Sequence[int]) -> None:
        super().__init__()
        self.pixel_groups = len(pixel_widths)
        self.widths = [*pixel_widths, *(POOLS * shape[0] for shape in shapes)]
        self.own_width = shapes[-1][0]
        self.register_buffer("mean", torch.zeros(sum(self.widths)))
        self.register_buffer("spread", torch.ones(sum(self.widths)))
        self.register_buffer("landmarks", torch.zeros(landmarks, sum(self.widths)))
        self.linears = nn.ModuleList(_zero_linear(landmarks, outputs) for _ in shapes)
        self.linears.append(_zero_linear(self.own_width, outputs))

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        parts = [each.flatten(1) for each in maps[: self.pixel_groups]]
        parts += [pool_around_centre(each) for each in maps[self.pixel_groups :]]
        standard = (torch.cat(parts, dim=1) - self.mean) / self.spread
        differences = (standard[:, None] - self.landmarks).square()
        distances = torch.stack([part.sum(2) for part in differences.split(self.widths, 2)]).cumsum(0)
        likenesses = [(-KERNEL_SHARPNESS / seen * each).exp() for seen, each in enumerate(distances, start=1)]
        inputs = [*likenesses[self.pixel_groups :], standard[:, -self.own_width :] * POOLS**0.5]
        return torch.stack([linear(each) for linear, each in zip(self.linears, inputs, strict=True)], dim=1)


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """Starting at zero spares pretrained weights the gradients of a random head."""
    linear = nn.Linear(inputs, outputs)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear
