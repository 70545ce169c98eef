"""The layers of a convolutional network, in float32 or in int8. A network is described once, and built with either.

Maps are (pictures, channels, height, width). A layer's `name` says under which its range is kept.
"""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from training.runtime.exits import BATCH_NORM_EPSILON, Weights
from training.runtime.graph import MICROSOFT, Array, Graph
from training.runtime.session import Session

Ranges = Mapping[str, tuple[float, float]]  # the lowest and the highest value of each layer

# Seven bits. Without VNNI, a processor adds two products in 16 bits, which full weights would overflow.
_LARGEST_WEIGHT = 63
_HEADROOM = 1.2  # for pictures that are stronger than those that the ranges were measured on
_CLEARLY_SLOWER = 1.25  # so that other work on the computer does not sway the choice
_TRIES = 5


class Map(NamedTuple):
    """In int8, a value is `scale` times the stored byte's distance from `zero`."""

    name: str
    scale: float = 1.0
    zero: int = 0

    @property
    def coding(self) -> tuple[Array, Array]:
        return np.array(self.scale, np.float32), np.array(self.zero, np.uint8)


class Kernel(NamedTuple):
    weight: Array
    bias: Array

    @classmethod
    def with_batch_norm(cls, weights: Weights, convolution: str, norm: str) -> "Kernel":
        """One step that does the work of both. The convolution has no bias of its own."""
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return cls(weights[f"{convolution}.weight"] * gain[:, None, None, None], bias)

    def geometry(self, stride: int) -> dict[str, list[int]]:
        padding = (self.weight.shape[-1] - 1) // 2
        return {"strides": [stride] * 2, "pads": [padding] * 4}


class Layers:
    """In float32."""

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph or Graph()
        self.named: dict[str, str] = {}

    def take(self, name: str, floats: str) -> Map:
        return self._kept(name, floats)

    def resume(self, name: str, channels: int) -> Map:
        """The graph's input, which another graph gave as its layer of this name."""
        return Map(self.graph.input(np.float32, [None, channels, None, None]))

    def floats(self, source: Map) -> str:
        return source.name

    def convolve(self, name: str, source: Map, kernel: Kernel, stride: int = 1, *, relu: bool = True) -> Map:
        convolved = self.graph.add("Conv", source.name, *kernel, domain="", **kernel.geometry(stride))
        return self._kept(name, self.graph.add("Relu", convolved) if relu else convolved)

    def add(self, name: str, one: Map, other: Map, *, relu: bool = True) -> Map:
        added = self.graph.add("Add", one.name, other.name)
        return self._kept(name, self.graph.add("Relu", added) if relu else added)

    def max_pool(self, source: Map, size: int) -> Map:
        """It halves each side."""
        padding = (size - 1) // 2
        pooled = self.graph.add("MaxPool", source.name, kernel_shape=[size] * 2, strides=[2, 2], pads=[padding] * 4)
        return source._replace(name=pooled)

    def enlarge_twofold(self, source: Map) -> Map:
        scales = np.array([1, 1, 2, 2], np.float32)
        enlarged = self.graph.add(
            "Resize", source.name, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
        return source._replace(name=enlarged)

    def _kept(self, name: str, value: str) -> Map:
        self.named[name] = value
        return Map(value)


class Int8Layers(Layers):
    """A layer with a ReLU has a range that starts at 0, and so storing its answer does the ReLU's work."""

    def __init__(self, ranges: Ranges) -> None:
        super().__init__()
        self._ranges = ranges

    def take(self, name: str, floats: str) -> Map:
        coded = self._coded(name)
        return coded._replace(name=self.graph.add("QuantizeLinear", floats, *coded.coding))

    def resume(self, name: str, channels: int) -> Map:
        return self._coded(name)._replace(name=self.graph.input(np.uint8, [None, channels, None, None]))

    def floats(self, source: Map) -> str:
        return self.graph.add("DequantizeLinear", source.name, *source.coding)

    def convolve(self, name: str, source: Map, kernel: Kernel, stride: int = 1, *, relu: bool = True) -> Map:
        coded = self._coded(name)
        # A channel that has died keeps its bias, which must still fit into 32 bits.
        least_scales = np.abs(kernel.bias) / (source.scale * 2**30) + 1e-12
        scales = np.maximum(np.abs(kernel.weight).max((1, 2, 3)) / _LARGEST_WEIGHT, least_scales).astype(np.float32)
        weight = _rounded_in_balance(kernel.weight / scales[:, None, None, None])
        bias = np.rint(kernel.bias / (scales * source.scale)).astype(np.int32)
        inputs = (source.name, *source.coding, weight, scales, np.zeros(len(scales), np.int8), *coded.coding, bias)
        return coded._replace(name=self.graph.add("QLinearConv", *inputs, domain="", **kernel.geometry(stride)))

    def add(self, name: str, one: Map, other: Map, *, relu: bool = True) -> Map:
        coded = self._coded(name)
        inputs = (one.name, *one.coding, other.name, *other.coding, *coded.coding)
        return coded._replace(name=self.graph.add("QLinearAdd", *inputs, domain=MICROSOFT))

    def _coded(self, name: str) -> Map:
        low, high = self._ranges[name]
        scale = max(high - low, 1e-6) / 255
        return Map(name, scale, round(-low / scale))


def _rounded_in_balance(weight: Array) -> Array:
    """To whole numbers, so that each small square of weights keeps its sum.

    Neighbouring places of a map are alike, so the errors of a square then cancel. Of a square that sums to too
    little, those weights go up that were rounded down the most.
    """
    squares = weight.reshape(*weight.shape[:2], -1)
    floors = np.floor(squares)
    remainders = squares - floors
    staying = squares.shape[2] - np.rint(remainders.sum(2, keepdims=True)).astype(int)
    rising = np.pad(np.sort(remainders, axis=2), [(0, 0), (0, 0), (1, 0)], constant_values=-1)
    goes_up = remainders > np.take_along_axis(rising, staying, axis=2)
    return np.asarray(floors + goes_up, np.int8).reshape(weight.shape)


def measure_ranges(layers: Layers, inputs: Array) -> dict[str, tuple[float, float]]:
    """Of each named layer of a float32 network, for these inputs. Every range holds 0."""
    answers = Session(layers.graph, list(layers.named.values())).run(inputs)
    ranges = {}
    for name, values in zip(layers.named, answers, strict=True):
        ranges[name] = (min(float(values.min()), 0.0) * _HEADROOM, max(float(values.max()), 0.0) * _HEADROOM)
    return ranges


@cache
def int8_suits_this_computer() -> bool:
    """Whether it gets the largest sums right in int8, and is no slower there than in float32."""
    channels = 64
    inputs = np.ones((4, channels, 16, 16), np.float32)
    kernel = Kernel(np.ones((channels, channels, 3, 3), np.float32), np.zeros(channels, np.float32))
    largest = float(kernel.weight[0].sum())

    def trial(layers: Layers) -> tuple[Array, float]:
        taken = layers.take("input", layers.graph.input(np.float32, [None, channels, None, None]))
        session = Session(layers.graph, [layers.floats(layers.convolve("sums", taken, kernel))])
        return session.run(inputs)[0], shortest_time(lambda: session.run(inputs), _TRIES)

    exact, float_seconds = trial(Layers())
    rounded, int8_seconds = trial(Int8Layers({"input": (0.0, 1.0), "sums": (0.0, largest)}))
    is_right = np.abs(rounded - exact).max() < 0.01 * largest
    return bool(is_right and int8_seconds < _CLEARLY_SLOWER * float_seconds)


def shortest_time(work: Callable[[], object], tries: int) -> float:
    """In seconds. Other work on the computer only ever adds."""
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)
