"""Views of (cells, height, width, 3) crops, made on whichever device holds them."""

import torch
from torch import Tensor

VIEWS = 8


def oriented(crops: Tensor, view: int) -> Tensor:
    """One of the eight rotations and mirror images. View 0 is the crop as it is."""
    # In this order the first two, and the first four, differ as much as they can.
    turns, mirrored = (0, 2, 1, 3)[view % 4], (view // 2 + view // 4) % 2
    return (crops.flip(2) if mirrored else crops).rot90(turns, (1, 2)).contiguous()


def randomly_oriented(crops: Tensor) -> Tensor:
    # Three coin tosses per cell reach all eight views without asking the device for any result.
    up_down, left_right, diagonal = torch.rand(3, len(crops), 1, 1, 1, device=crops.device) < 0.5
    crops = torch.where(up_down, crops.flip(1), crops)
    crops = torch.where(left_right, crops.flip(2), crops)
    return torch.where(diagonal, crops.transpose(1, 2), crops).contiguous()


def restained(crops: Tensor, strength: float) -> Tensor:
    """As if from another staining run and lamp: optical densities are mixed, scaled and shifted.

    Overall darkness changes least, since hyperchromasia is part of the diagnosis.
    """

    def noise(*shape: int) -> Tensor:
        return strength * torch.randn(len(crops), *shape, device=crops.device)

    density = -((crops.float() + 1) / 256).log()
    mixing = torch.diag_embed((noise(3) + 0.5 * noise(1)).exp()) + 0.3 * noise(3, 3)
    density = density.flatten(1, 2) @ mixing + 0.3 * noise(1, 3)
    return ((-density).exp() * 256 - 1).clamp(0, 255).view(crops.shape)


def corner(crops: Tensor) -> Tensor:
    """The top-left quarter at full size. Over four rotations, these are the paper's four crops."""
    half = crops.shape[1] // 2
    quarter = crops[:, :half, :half].permute(0, 3, 1, 2).float()
    return torch.nn.functional.interpolate(quarter, crops.shape[1:3], mode="bilinear").permute(0, 2, 3, 1)
