"""A trained network with its card, as one safetensors file. Nothing is ever pickled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from training.calibration import Floats
from training.card import ModelCard, damaged_model, read_card
from training.checksum import checksum
from training.events import Work
from training.features import FeatureCache, frozen_logits
from training.files import replacing
from training.inference import network_logits
from training.network import MultiExitNetwork
from training.partner import Network, build_network


@dataclass(frozen=True)
class Model:
    network: Network
    card: ModelCard

    @classmethod
    def load(cls, path: Path) -> "Model":
        card = read_card(path)
        try:
            with safe_open(path, "pt") as file:
                expected = file.metadata().get("sha256")
            state = load_file(path)
            landmarks = len(state.get("partner.exits.landmarks" if card.recipe.partner else "exits.landmarks", ()))
            network = build_network(card.recipe, card.classes.outputs, landmarks=landmarks)
            network.load_state_dict(state)
        except (OSError, SafetensorError, RuntimeError, ValueError) as error:
            raise damaged_model(path) from error
        if checksum(state) != expected or len(card.exit_temperatures) != network.exit_count:
            raise damaged_model(path)
        return cls(network, card)

    def save(self, path: Path) -> None:
        state = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        with replacing(path) as draft:
            draft.write_bytes(save(state, {**self.card.metadata(), "sha256": checksum(state)}))

    def feature_cache(self, folder: Path) -> FeatureCache | None:
        """Only a wholly frozen network can be scored from cached features."""
        if isinstance(self.network, MultiExitNetwork) and self.card.recipe.preset == "quick":
            return FeatureCache(folder, self.network)
        return None

    def logits(self, crops: NDArray[np.uint8], cache: FeatureCache | None = None) -> Work[NDArray[np.float32]]:
        """(cells, exits + 1, outputs) for (cells, size, size, 3) RGB crops, before temperature scaling."""
        if isinstance(self.network, MultiExitNetwork) and self.card.recipe.preset == "quick":
            logits = yield from frozen_logits(self.network, torch.from_numpy(crops), cache, "Scoring cells")
        else:
            logits = yield from network_logits(self.network, torch.from_numpy(crops), "Scoring cells")
        return logits.numpy()

    def predict(self, crops: NDArray[np.uint8], cache: FeatureCache | None = None) -> Work[Floats]:
        """Calibrated probabilities, (cells, outputs)."""
        return self.card.probabilities((yield from self.logits(crops, cache)))
