"""A pretrained backbone that is not trained, with the features that it has given so far."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from training.events import Work
from training.fitting.feature_cache import FeatureCache, View
from training.io.checksum import checksum
from training.recipe import Recipe
from training.runtime.backbones import is_resnet, resnet_ranges, resnet_weights
from training.runtime.exits import Weights, prefixed
from training.runtime.graph import Array
from training.runtime.layers import int8_suits_this_computer
from training.runtime.network import INT8, Features, uses_onnx
from training.runtime.pixel_features import Crops
from training.runtime.processor import Processor

_CACHE_VERSION = 2  # of how features are taken


def frozen_weights(recipe: Recipe, file: Path | None) -> Weights:
    """Of the backbone alone. torch is loaded only for another backbone than a ResNet, or to say what is amiss."""
    if file and is_resnet(recipe):
        with suppress(OSError, SafetensorError, KeyError, ValueError, TypeError):
            return resnet_weights(recipe, load_file(file))
    from training.networks.state import backbone_weights

    return backbone_weights(recipe, file)


class FrozenBackbone:
    """In int8 it needs some crops to measure its ranges on. It keeps those of its cache, so that the features hold."""

    def __init__(
        self,
        recipe: Recipe,
        weights: Weights,
        processor: Processor,
        cache_folder: Path | None = None,
        int8_crops: Crops | None = None,
    ) -> None:
        self.recipe = recipe
        self.processor = processor
        self._float_weights = weights
        self._cache_folder = cache_folder
        is_int8 = int8_crops is not None and _int8_pays(recipe, processor)
        settings = f"{recipe.input_size}-{int(recipe.pixel_features)}{int(is_int8)}{_CACHE_VERSION}"
        name = f"features-{checksum(weights)[:16]}-{settings}.safetensors"
        self.cache = FeatureCache(cache_folder / name if cache_folder else None)
        if is_int8 and int8_crops is not None and not self.cache.ranges:
            ranges = resnet_ranges(recipe, weights, int8_crops)
            self.cache.ranges = prefixed(INT8, {layer: np.array(each, np.float32) for layer, each in ranges.items()})
        self.weights = {**weights, **self.cache.ranges}
        self.features = Features(recipe, self.weights, processor.device)

    def in_float32(self) -> "FrozenBackbone":
        return FrozenBackbone(self.recipe, self._float_weights, self.processor, self._cache_folder)

    def look(self, crops: Crops, views: list[View], step: str) -> Work[Array]:
        """(views, cells, features)"""
        if not len(crops):
            return np.zeros((len(views), 0, sum(self.features.widths)), np.float32)
        return (yield from self.cache.features(self.features.of, crops, views, self.processor, step))


def _int8_pays(recipe: Recipe, processor: Processor) -> bool:
    return is_resnet(recipe) and uses_onnx(recipe, processor.device) and int8_suits_this_computer()
