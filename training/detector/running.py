"""A `UNet` design in ONNX Runtime."""

import numpy as np

from training.detector.design import Array, UNet
from training.runtime.exits import Weights
from training.runtime.layers import Int8Layers, Kernel, Layers, Map, int8_suits_this_computer, measure_ranges
from training.runtime.session import Session


class Network:
    """Given `int8_inputs` to measure its ranges on, it runs in int8 wherever that suits the computer."""

    def __init__(self, design: UNet, weights: Weights, threads: int, int8_inputs: Array | None = None) -> None:
        layers = Layers()
        logits = build_unet(layers, design, weights)
        if int8_inputs is not None and int8_suits_this_computer():
            layers = Int8Layers(measure_ranges(layers, int8_inputs))
            logits = build_unet(layers, design, weights)
        self._session = Session(layers.graph, [logits], threads)

    def run(self, inputs: Array) -> Array:
        """Logits of shape (pictures, maps, height, width), for inputs of shape (pictures, channels, height, width)."""
        return self._session.run(inputs)[0]


def build_unet(layers: Layers, design: UNet, weights: Weights) -> str:
    """Its last layer is in float32 either way, since int8 would give neighbouring places the same score."""
    weights = {name: np.asarray(each, np.float32) for name, each in weights.items()}
    last = layers.take("input", layers.graph.input(np.float32, [None, design.channels, None, None]))
    outputs: dict[str, Map] = {}
    for layer in design.layers():
        kernel = Kernel.with_batch_norm(weights, f"{layer.name}.0", f"{layer.name}.1")
        last = layers.convolve(layer.name, last, kernel, layer.stride)
        if layer.joins:
            last = layers.add(f"{layer.name} joined", layers.enlarge_twofold(last), outputs[layer.joins], relu=False)
        outputs[layer.name] = last
    return layers.graph.add("Conv", layers.floats(last), weights["head.weight"], weights["head.bias"])
