"""Crops as another lab might have made them: at another scale, stain, lamp, focus and compression.

Each cell's variation follows from its row of `draws`, so a view can be made again, and its features cached. All of it
runs on the crops' device, and nothing waits for that device.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from training.preparation import WHITE

DRAWS = 24  # uniform numbers from 0 to 1, for each cell

# The most by which each aspect varies. Those of scale, stain and lamp are logarithms of a factor.
_ZOOM = 0.12  # about the error of an estimated scale. More would hide that a nucleus is enlarged.
_SHIFT = 0.03  # of the crop's side
_STAIN_DEPTH = 0.4
_STAIN_HUE = 0.3  # of each colour's density
_STAIN_MIXING = 0.15  # of one colour's density that goes to another
_LAMP = 0.04  # what is left after the image was divided by its white
_BLUR = 0.018  # a standard deviation, as a share of the crop's side
_JPEG_STEP = 24.0  # grey levels, at the lowest frequency
_BLOCK = 8
_UNVARIED_SHARE = 0.35


def varied(crops: Tensor, draws: Tensor) -> Tensor:
    """(cells, side, side, 3) RGB from 0 to 255, as floats."""
    placing, stain, lamp, focus, compression = draws.split([5, 13, 3, 2, 1], dim=1)
    images = _placed(crops.permute(0, 3, 1, 2).float(), placing)
    images = _restained(images, stain)
    images = images * (_LAMP * _signed(lamp)).exp()[..., None, None]
    images = _refocused(images, focus)
    images = _compressed(images, compression)
    return images.clamp(0, 255).permute(0, 2, 3, 1).contiguous()


def varied_by_seeds(crops: NDArray[np.uint8], seeds: Sequence[bytes]) -> NDArray[np.uint8]:
    draws = np.array([np.random.default_rng(list(seed)).random(DRAWS, np.float32) for seed in seeds])
    return varied(torch.tensor(crops), torch.from_numpy(draws)).round().byte().numpy()


def sometimes_varied(crops: Tensor) -> Tensor:
    """For a step of training. Some stay as they are, since the lab's own cells matter most."""
    draws = torch.rand(len(crops), DRAWS, device=crops.device)
    stays = torch.rand(len(crops), 1, 1, 1, device=crops.device) < _UNVARIED_SHARE
    return torch.where(stays, crops, varied(crops, draws))


def _signed(draws: Tensor) -> Tensor:
    return 2 * draws - 1


def _placed(images: Tensor, draws: Tensor) -> Tensor:
    """Turned by any angle, mirrored or not, zoomed, and moved a little."""
    turn, mirror, zoom, across, down = draws.unbind(1)
    size = (_ZOOM * _signed(zoom)).exp()
    cosine = size * (2 * math.pi * turn).cos()
    sine = size * (2 * math.pi * turn).sin()
    side = torch.where(mirror < 0.5, -1.0, 1.0)
    first_row = torch.stack([side * cosine, -sine, 2 * _SHIFT * _signed(across)], 1)
    second_row = torch.stack([side * sine, cosine, 2 * _SHIFT * _signed(down)], 1)
    grid = functional.affine_grid(torch.stack([first_row, second_row], 1), list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, mode="bicubic", padding_mode="reflection", align_corners=False)


def _restained(images: Tensor, draws: Tensor) -> Tensor:
    """Dyes act on optical density, so the glass stays white."""
    depth, hue, mixing = _signed(draws).split([1, 3, 9], dim=1)
    strengths = (_STAIN_DEPTH * depth + _STAIN_HUE * hue).exp()
    matrix = torch.diag_embed(strengths) + _STAIN_MIXING * mixing.view(-1, 3, 3)
    density = math.log(WHITE) - images.clamp_min(1).log()
    density = (matrix @ density.flatten(2)).view(images.shape)
    return WHITE * torch.exp(-density)


def _refocused(images: Tensor, draws: Tensor) -> Tensor:
    """Most are softened a little, a few much, and a fifth are sharpened instead, as cameras do."""
    width = draws[:, 0, None, None]
    is_sharpened = draws[:, 1, None, None, None] < 0.2
    side = images.shape[-1]
    places = torch.arange(side, device=images.device)
    sigma = _BLUR * side * width.square() + 0.05
    blur = (-(places[:, None] - places).square() / (2 * sigma.square())).clamp_min(-30).softmax(2)[:, None]
    softened = blur @ images @ blur.mT
    return torch.where(is_sharpened, 1.6 * images - 0.6 * softened, softened)


def _compressed(images: Tensor, draws: Tensor) -> Tensor:
    """As JPEG does it: the cosine transform of each block is rounded, the more coarsely the finer the detail."""
    side = images.shape[-1]
    places = torch.arange(side, device=images.device)
    in_block = places % _BLOCK
    cosines = (math.pi / _BLOCK * in_block[:, None] * (in_block + 0.5)).cos()
    transform = functional.normalize(cosines * (places[:, None] // _BLOCK == places // _BLOCK), dim=1)
    coarseness = 1 + (in_block[:, None] + in_block) / 4
    steps = (_JPEG_STEP * draws[..., None, None] ** 3 + 0.01) * coarseness
    grey = images.mean(1, keepdim=True)
    rounded = ((transform @ grey @ transform.T) / steps).round() * steps
    return images + (transform.T @ rounded @ transform - grey)
