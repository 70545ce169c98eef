"""A trained network with its card, as one safetensors file. Nothing is ever pickled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from training.card import ModelCard, damaged_model, read_card
from training.cascade.pixel_features import GROUPS
from training.cascade.running import run_cascade
from training.cascade.steps import Shortcut, network_steps, pixel_step
from training.device import move_to
from training.errors import OutOfMemoryError, TrainingError
from training.events import Work
from training.familiarity import Familiarity
from training.io.atomic import replacing
from training.io.checksum import checksum
from training.memory import memory_problem
from training.networks.ensemble import Network, build_network
from training.networks.feature_cache import FeatureCache, frozen_logits
from training.networks.inference import network_logits
from training.networks.multi_exit import MultiExitNetwork
from training.stats.calibration import Floats, Integers
from training.stats.hyperchromasia import nuclear_darkness

_SHORTCUT = "shortcut."
_FAMILIARITY = "familiarity."


class Opinions(NamedTuple):
    """Of each crop by itself. `ModelCard.with_darkness` then compares a cell with the others on its slide."""

    probabilities: Floats
    stages: Integers  # at which each cell left the cascade, from 0. That is 0 for a model with none.
    disagreement: Floats  # how far the exits lie from their mean, from 0 to 1. That is 0 for a cascade.
    unfamiliar: NDArray[np.bool_]  # never, for a model that does not know its familiar cells
    darkness: Floats

    @classmethod
    def of_logits(
        cls, card: ModelCard, logits: NDArray[np.float32], unfamiliar: NDArray[np.bool_], darkness: Floats
    ) -> "Opinions":
        """From those of the whole network."""
        return cls(
            probabilities=card.probabilities(logits),
            stages=np.zeros(len(logits), np.int64),
            disagreement=_disagreement(card.class_probabilities(logits)[:, :-1]),
            unfamiliar=unfamiliar,
            darkness=darkness,
        )


@dataclass(frozen=True)
class Model:
    network: Network
    card: ModelCard
    shortcuts: Mapping[str, Shortcut] = field(default_factory=dict)  # a cascade's, by the name of their stage
    familiarity: Familiarity | None = None

    @classmethod
    def load(cls, path: Path) -> "Model":
        card = read_card(path)
        try:
            with safe_open(path, "pt") as file:
                expected = file.metadata().get("sha256")
            state = load_file(path)
            if checksum(state) != expected:
                raise ValueError("the weights have changed")
            network = _network(card, state)
            return cls(network, card, _shortcuts(card, network, state), _familiarity(card, state))
        except (OSError, SafetensorError, RuntimeError, ValueError, KeyError, TypeError) as error:
            if problem := memory_problem(error):  # which says nothing against the file
                raise OutOfMemoryError(problem) from error
            raise damaged_model(path) from error
        except OutOfMemoryError:
            raise
        except TrainingError as error:
            raise TrainingError(
                f"{path} is damaged, or needs a backbone that is not installed. Copy it again, or update CytoReview."
            ) from error

    def save(self, path: Path) -> None:
        state = self.network.state_dict()
        for name, shortcut in self.shortcuts.items():
            state.update(shortcut.state_dict(prefix=f"{_SHORTCUT}{name}."))
        if self.familiarity:
            state.update({_FAMILIARITY + part: tensor for part, tensor in vars(self.familiarity).items()})
        state = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
        with replacing(path) as draft:
            metadata = {**self.card.metadata(), "sha256": checksum(state)}
            draft.write_bytes(save(state, metadata))

    def _frozen_network(self) -> MultiExitNetwork | None:
        """The network, if all of its backbone is frozen."""
        if isinstance(self.network, MultiExitNetwork) and self.card.recipe.preset == "quick":
            return self.network
        return None

    def feature_cache(self, folder: Path) -> FeatureCache | None:
        """Only a wholly frozen network can be scored from cached features."""
        frozen = self._frozen_network()
        if frozen is None or self.card.cascade:
            return None
        return FeatureCache(folder, frozen)

    def logits(self, crops: NDArray[np.uint8], cache: FeatureCache | None = None) -> Work[NDArray[np.float32]]:
        """(cells, exits + 1, outputs) for (cells, size, size, 3) RGB crops: the whole network's, unscaled."""
        frozen = self._frozen_network()
        if frozen is not None:
            logits = yield from frozen_logits(frozen, torch.from_numpy(crops), cache, "Scoring cells")
        else:
            logits = yield from network_logits(self.network, torch.from_numpy(crops), "Scoring cells")
        return logits.numpy()

    def predict(self, crops: NDArray[np.uint8], cache: FeatureCache | None = None) -> Work[Floats]:
        """Calibrated probabilities, (cells, outputs)."""
        opinions = yield from self.examine(crops, cache)
        return opinions.probabilities

    def examine(self, crops: NDArray[np.uint8], cache: FeatureCache | None = None) -> Work[Opinions]:
        unfamiliar = np.zeros(len(crops), bool)
        if self.familiarity:
            unfamiliar = self.familiarity.are_unfamiliar(crops)
        darkness = nuclear_darkness(crops)
        if self.card.cascade is None:
            logits = yield from self.logits(crops, cache)
            return Opinions.of_logits(self.card, logits, unfamiliar, darkness)
        device = self.network.device
        steps = []
        for stage in self.card.cascade.stages:
            if stage.name in GROUPS:
                steps.append(pixel_step(stage.name, move_to(self.shortcuts[stage.name], device)))
        steps += network_steps(self.network.eval())
        probabilities, stages = yield from run_cascade(steps, self.card, crops, device, must_stay=unfamiliar)
        return Opinions(probabilities, stages, np.zeros(len(crops)), unfamiliar, darkness)


def _disagreement(by_exit: Floats) -> Floats:
    """The mean total variation distance of (cells, exits, classes) probabilities from their mean over the exits."""
    deviations = np.abs(by_exit - by_exit.mean(1, keepdims=True))
    return np.asarray(deviations.sum(2).mean(1) / 2)


def _network(card: ModelCard, state: dict[str, Tensor]) -> Network:
    landmarks_key = "partner.exits.landmarks" if card.recipe.partner else "exits.landmarks"
    landmarks = len(state.get(landmarks_key, ()))
    network = build_network(card.recipe, card.classes.outputs, landmarks=landmarks)
    own = {key: each for key, each in state.items() if not key.startswith((_SHORTCUT, _FAMILIARITY))}
    # Loading would convert a tensor of another type without a word.
    converts = any(key in own and own[key].dtype != each.dtype for key, each in network.state_dict().items())
    if converts or len(card.exit_temperatures) != network.exit_count:
        raise ValueError("the weights are not those of the card's network")
    if any(each.isnan().any() for each in own.values()):
        raise ValueError("some weights are not numbers")
    network.load_state_dict(own)
    return network


def _shortcuts(card: ModelCard, network: Network, state: dict[str, Tensor]) -> dict[str, Shortcut]:
    if card.cascade is None:
        return {}
    names = [stage.name for stage in card.cascade.stages]
    shortcuts = {}
    for name in names:
        if name in GROUPS:
            # Copies, since Windows neither replaces nor deletes a file that a tensor still maps.
            parts = {part: state[f"{_SHORTCUT}{name}.{part}"].clone() for part in Shortcut.PARTS}
            shortcuts[name] = Shortcut(**parts)
    steps = [*shortcuts, *(step.name for step in network_steps(network))]
    if names != steps or not all(each.fits(len(card.classes.names)) for each in shortcuts.values()):
        raise ValueError("the stages are not those of the network")
    return shortcuts


def _familiarity(card: ModelCard, state: dict[str, Tensor]) -> Familiarity | None:
    if not card.knows_familiar_cells:
        return None
    familiarity = Familiarity(**{part: state[_FAMILIARITY + part].clone() for part in Familiarity.PARTS})
    if not familiarity.is_sound:
        raise ValueError("the familiar cells do not fit together")
    return familiarity
