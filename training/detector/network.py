"""A `UNet` design as a torch module, for training."""

import torch
from torch import Tensor, nn

from training.detector.design import Array, UNet
from training.runtime.exits import BATCH_NORM_EPSILON


class TrainableUNet(nn.ModuleDict):
    def __init__(self, design: UNet, weights: dict[str, Array] | None = None) -> None:
        super().__init__()
        self._layers = design.layers()
        for layer in self._layers:
            self[layer.name] = nn.Sequential(
                nn.Conv2d(layer.inputs, layer.outputs, layer.kernel, layer.stride, layer.padding, bias=False),
                nn.BatchNorm2d(layer.outputs, BATCH_NORM_EPSILON),
                nn.ReLU(inplace=True),
            )
        self["head"] = nn.Conv2d(self._layers[-1].outputs, design.maps, 1)
        nn.init.constant_(self.get_parameter("head.bias"), -2.5)  # most of any picture is background
        if weights:
            self.load_state_dict({name: torch.tensor(each) for name, each in weights.items()}, strict=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Tensor) -> Tensor:
        features = inputs.contiguous(memory_format=torch.channels_last)
        earlier = dict[str, Tensor]()
        for layer in self._layers:
            features = self[layer.name](features)
            if layer.joins:
                features = nn.functional.interpolate(features, scale_factor=2) + earlier[layer.joins]
            earlier[layer.name] = features
        logits: Tensor = self["head"](features)
        return logits

    def weights(self) -> dict[str, Array]:
        state = self.state_dict()
        return {
            name: each.cpu().contiguous().numpy().copy() for name, each in state.items() if each.is_floating_point()
        }
