"""The presets' backbones in ONNX Runtime, one graph for each stage, so that a cascade can stop after any."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.recipe import DINO, DINO_PATCH_PIXELS, RESNET, VGG, Recipe
from training.runtime.exits import Weights, pooling_weights
from training.runtime.graph import MICROSOFT, Array, Graph
from training.runtime.layers import Int8Layers, Kernel, Layers, Map, Ranges, measure_ranges
from training.runtime.session import Session

State = Any  # an array or a tensor, with a row for each cell

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # the mean and the spread of each colour
# The blocks in each of their layers, and the convolutions in a block.
_RESNETS = {RESNET: ((2, 2, 2, 2), 2), "timm/resnet50.a1_in1k": ((3, 4, 6, 3), 3)}
_RESNET_STAGES = 5
_DINO_HEADS = 6
_CALIBRATION_CROPS = 24


class Backbone(ABC):
    """What the exits need of each stage are its features: its map, pooled around the centre or else flattened."""

    stages: int
    is_resumable = True  # otherwise its first stage does the work of all

    @abstractmethod
    def advance(self, stage: int, state: State) -> tuple[State, Array]:
        """One stage, from (cells, size, size, 3) RGB or from the state before. Returns the next, and the features."""

    def features(self, crops: NDArray[np.uint8]) -> list[Array]:
        state: State = crops
        by_stage = []
        for stage in range(self.stages):
            state, features = self.advance(stage, state)
            by_stage.append(features)
        return by_stage


class OnnxBackbone(Backbone):
    """`weights` are named as in the torch network's state. With `ranges`, a ResNet runs in int8."""

    def __init__(self, recipe: Recipe, weights: Weights, ranges: Ranges | None = None) -> None:
        self._sessions = []
        for build in _stage_builders(recipe, weights):
            layers = Int8Layers(ranges) if ranges else Layers()
            self._sessions.append(Session(layers.graph, build(layers)))
        self.stages = len(self._sessions)

    def advance(self, stage: int, state: State) -> tuple[State, Array]:
        state, features = self._sessions[stage].run(np.ascontiguousarray(state))
        return state, features


def runs_in_onnx(recipe: Recipe) -> bool:
    """Any other of timm's backbones needs torch."""
    return is_resnet(recipe) or recipe.backbone in (VGG, DINO)


def is_resnet(recipe: Recipe) -> bool:
    return _with_hub_prefix(recipe) in _RESNETS


def _with_hub_prefix(recipe: Recipe) -> str:
    return "timm/" + recipe.backbone.removeprefix("timm/")


def normalisation_weights(mean: Sequence[float], spread: Sequence[float]) -> dict[str, Array]:
    """From those of colours between 0 and 1."""
    both = np.array([mean, spread], np.float32)[..., None, None] * 255
    return {"pixel_mean": both[0], "pixel_spread": both[1]}


def resnet_weights(recipe: Recipe, published: Weights) -> dict[str, Array]:
    """Those of the stages that the recipe keeps, named as in the torch network's state.

    Raises ValueError or KeyError unless the file plainly holds this ResNet.
    """
    blocks, convolutions = _RESNETS[_with_hub_prefix(recipe)]
    layers = range(1, recipe.stages or _RESNET_STAGES)
    kept = ("conv1.", "bn1.", *(f"layer{layer}." for layer in layers))
    weights = {f"backbone.network.{name}": each for name, each in published.items() if name.startswith(kept)}
    weights |= normalisation_weights(*IMAGENET)
    for layer in layers:
        found = _count(published, f"layer{layer}.{{}}.conv1.weight")
        if found != blocks[layer - 1] or (f"layer{layer}.0.conv3.weight" in published) != (convolutions == 3):
            raise ValueError("it is another ResNet")
    if not all(each.dtype in (np.float32, np.int64) and np.isfinite(each).all() for each in weights.values()):
        raise ValueError("some weights are not plain numbers")
    for build in _stage_builders(recipe, weights):
        build(Layers())  # which asks for every weight
    return weights


def resnet_ranges(recipe: Recipe, weights: Weights, crops: NDArray[np.uint8]) -> Ranges:
    """What int8 must hold of each layer, from an even sample of these crops."""
    state = crops[:: max(len(crops) // _CALIBRATION_CROPS, 1)]
    ranges: dict[str, tuple[float, float]] = {}
    for build in _stage_builders(recipe, weights):
        layers = Layers()
        outputs = build(layers)
        ranges |= measure_ranges(layers, np.ascontiguousarray(state))
        state, _ = Session(layers.graph, outputs).run(np.ascontiguousarray(state))
    return ranges


class _Stage(ABC):
    """Adds one stage to an empty graph, and returns the names of its state and its features."""

    def __init__(self, recipe: Recipe, weights: Weights, number: int) -> None:
        self.recipe = recipe
        self.weights = weights
        self.number = number

    @abstractmethod
    def __call__(self, layers: Layers) -> list[str]: ...

    def normalised_crops(self, graph: Graph) -> str:
        size = self.recipe.input_size
        # The paper's enlarged corners are floats already.
        crops = graph.input(np.float32 if self.recipe.four_crop else np.uint8, [None, size, size, 3])
        pixels = graph.add("Cast", graph.add("Transpose", crops, perm=[0, 3, 1, 2]), to=1)
        return graph.add("Div", graph.add("Sub", pixels, self.weights["pixel_mean"]), self.weights["pixel_spread"])


class _ResNetStage(_Stage):
    def __call__(self, layers: Layers) -> list[str]:
        if self.number == 0:
            stem = Layers(layers.graph)  # with only three channels coming in, int8 would be no faster
            found = stem.convolve("stem", Map(self.normalised_crops(stem.graph)), self._kernel("conv1", "bn1"), 2)
            state = layers.take("stage0", stem.max_pool(found, 3).name)
            floats = found.name
        else:
            state = self._blocks(layers)
            floats = layers.floats(state)
        side = self.recipe.input_size
        for _ in range(self.number + 1):
            side = (side + 1) // 2
        by_place = layers.graph.add("Reshape", floats, np.array([0, 0, -1], np.int64))
        pooled = layers.graph.add("MatMul", by_place, pooling_weights(side).T.copy())
        return [state.name, layers.graph.add("Flatten", layers.graph.add("Transpose", pooled, perm=[0, 2, 1]))]

    def _blocks(self, layers: Layers) -> Map:
        layer = f"layer{self.number}"
        blocks = _RESNETS[_with_hub_prefix(self.recipe)][0][self.number - 1]
        channels = self.weights[f"backbone.network.{layer}.0.conv1.weight"].shape[1]
        found = layers.resume(f"stage{self.number - 1}", channels)
        for block in range(blocks):
            stride = 2 if block == 0 and self.number > 1 else 1
            name = f"stage{self.number}" if block == blocks - 1 else f"{layer}.{block}"
            found = layers.add(name, *self._branches(layers, f"{layer}.{block}", found, stride))
        return found

    def _branches(self, layers: Layers, block: str, source: Map, stride: int) -> tuple[Map, Map]:
        """A basic block has two convolutions, and a bottleneck three. The last but one takes the stride."""
        _, last = _RESNETS[_with_hub_prefix(self.recipe)]
        found = source
        for number in range(1, last + 1):
            kernel = self._kernel(f"{block}.conv{number}", f"{block}.bn{number}")
            own_stride = stride if number == last - 1 else 1
            found = layers.convolve(f"{block}.conv{number}", found, kernel, own_stride, relu=number < last)
        if f"backbone.network.{block}.downsample.0.weight" in self.weights:
            kernel = self._kernel(f"{block}.downsample.0", f"{block}.downsample.1")
            source = layers.convolve(f"{block}.downsample", source, kernel, stride, relu=False)
        return found, source

    def _kernel(self, convolution: str, norm: str) -> Kernel:
        return Kernel.with_batch_norm(self.weights, f"backbone.network.{convolution}", f"backbone.network.{norm}")


class _VggStage(_Stage):
    def __call__(self, layers: Layers) -> list[str]:
        stage = f"backbone.stages.{self.number}"
        # Each convolution is followed by its batch norm and a ReLU.
        places = [place for place in (0, 3, 6) if f"{stage}.{place}.weight" in self.weights]
        kernels = [Kernel.with_batch_norm(self.weights, f"{stage}.{each}", f"{stage}.{each + 1}") for each in places]
        if self.number == 0:
            found = layers.take("crops", self.normalised_crops(layers.graph))
        else:
            found = layers.resume("before", kernels[0].weight.shape[1])
        for place, kernel in zip(places, kernels, strict=True):
            found = layers.convolve(f"{stage}.{place}", found, kernel)
        state = layers.max_pool(found, 2).name
        return [state, layers.graph.add("Flatten", layers.graph.add("Transpose", state, perm=[0, 2, 3, 1]))]


class _DinoStage(_Stage):
    """Its state is (cells, 1 + patches, channels) tokens."""

    def __call__(self, layers: Layers) -> list[str]:
        graph = layers.graph
        width = self._weight("cls_token").shape[-1]
        tokens = self._embedded(graph) if self.number == 0 else graph.input(np.float32, [None, None, width])
        ends = dino_stage_ends(self.recipe.depth)
        for block in range(([0, *ends])[self.number], ends[self.number]):
            tokens = self._block(graph, f"blocks.{block}", tokens, width)
        normalised = graph.add("LayerNormalization", tokens, np.ones(width, np.float32))
        pooling = pooling_weights(self.recipe.input_size // DINO_PATCH_PIXELS)
        without_class_token = np.pad(pooling, [(0, 0), (1, 0)])
        return [tokens, graph.add("Flatten", graph.add("MatMul", without_class_token, normalised))]

    def _embedded(self, graph: Graph) -> str:
        kernel = self._weight("patch_embed.proj.weight"), self._weight("patch_embed.proj.bias")
        patches = graph.add("Conv", self.normalised_crops(graph), *kernel, strides=[DINO_PATCH_PIXELS] * 2)
        in_a_row = graph.add("Transpose", graph.add("Reshape", patches, np.array([0, 0, -1], np.int64)), perm=[0, 2, 1])
        positions = self._weight("pos_embed").copy()
        positions[:, :1] += self._weight("cls_token")
        return graph.add("Add", graph.add("Pad", in_a_row, np.array([0, 1, 0, 0, 0, 0], np.int64)), positions)

    def _block(self, graph: Graph, block: str, tokens: str, width: int) -> str:
        def normalised(source: str, norm: str) -> str:
            weight = self._weight(f"{block}.{norm}.weight")
            bias = self._weight(f"{block}.{norm}.bias")
            return graph.add("LayerNormalization", source, weight, bias, epsilon=1e-6)

        def linear(source: str, layer: str, rows: slice = slice(None), gain: Array | float = 1.0) -> str:
            weight = np.ascontiguousarray(self._weight(f"{block}.{layer}.weight")[rows].T * gain)
            bias = self._weight(f"{block}.{layer}.bias")[rows] * gain
            return graph.add("Add", graph.add("MatMul", source, weight), bias)

        before = normalised(tokens, "norm1")
        query_key_value = [linear(before, "attn.qkv", slice(part * width, (part + 1) * width)) for part in range(3)]
        attended = graph.add("MultiHeadAttention", *query_key_value, domain=MICROSOFT, num_heads=_DINO_HEADS)
        tokens = graph.add("Add", tokens, linear(attended, "attn.proj", gain=self._weight(f"{block}.ls1.gamma")))
        hidden = graph.add("Gelu", linear(normalised(tokens, "norm2"), "mlp.fc1"), domain=MICROSOFT)
        return graph.add("Add", tokens, linear(hidden, "mlp.fc2", gain=self._weight(f"{block}.ls2.gamma")))

    def _weight(self, name: str) -> Array:
        return self.weights[f"backbone.network.{name}"]


def dino_stage_ends(depth: int | None) -> list[int]:
    """Four stages of equally many blocks, as far as there are so many."""
    return sorted({round((depth or 12) * quarter / 4) for quarter in range(1, 5)} - {0})


def _stage_builders(recipe: Recipe, weights: Weights) -> Sequence[_Stage]:
    if recipe.backbone == VGG:
        return [_VggStage(recipe, weights, number) for number in range(5)]
    if recipe.backbone == DINO:
        return [_DinoStage(recipe, weights, number) for number in range(len(dino_stage_ends(recipe.depth)))]
    return [_ResNetStage(recipe, weights, number) for number in range(recipe.stages or _RESNET_STAGES)]


def _count(weights: Weights, pattern: str) -> int:
    count = 0
    while pattern.format(count) in weights:
        count += 1
    return count
