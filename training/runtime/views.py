"""The ways in which a network sees (cells, height, width, 3) crops when it scores them."""

import numpy as np

from training.recipe import Recipe
from training.runtime.graph import Array
from training.runtime.pixel_features import Crops


def scoring_views(recipe: Recipe, crops: Crops) -> list[Array]:
    """Those whose answers are averaged."""
    if recipe.four_crop:
        return [_corner(np.rot90(crops, turns, (1, 2))) for turns in range(4)]
    return [oriented(crops, view) for view in range(recipe.test_views)]


def oriented(crops: Crops, view: int) -> Crops:
    """One of the eight rotations and mirror images. View 0 is the crop as it is."""
    # In this order the first two, and the first four, differ as much as they can.
    turns = (0, 2, 1, 3)[view % 4]
    mirrored = (view // 2 + view // 4) % 2
    return np.ascontiguousarray(np.rot90(crops[:, :, ::-1] if mirrored else crops, turns, (1, 2)))


def _corner(crops: Crops) -> Array:
    """The top-left quarter, enlarged bilinearly to the full size."""
    side = crops.shape[1]
    half = side // 2
    places = np.clip((np.arange(side) + 0.5) * half / side - 0.5, 0, half - 1)
    enlarging = np.maximum(1 - np.abs(places[:, None] - np.arange(half)), 0).astype(np.float32)
    quarter = crops[:, :half, :half].transpose(0, 3, 1, 2)
    return np.asarray((enlarging @ quarter @ enlarging.T).transpose(0, 2, 3, 1))
