"""A trained network with its card, as one safetensors file. Nothing is ever pickled, and the CPU needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from training.card import ModelCard, damaged_model, read_card
from training.cascade.card import STUDENT
from training.cascade.running import run_cascade
from training.cascade.steps import Shortcut, pixel_step, student_step
from training.cpu import cpu
from training.errors import NotANumberError, OutOfMemoryError, TrainingError
from training.events import Hardware, Work
from training.familiarity import Familiarity
from training.hardware import choose_hardware
from training.io.atomic import replacing
from training.io.checksum import checksum
from training.memory import CARD_IS_FULL, memory_explained, memory_problem
from training.recipe import DeviceChoice
from training.runtime.exits import Weights, prefixed, under
from training.runtime.graph import Array
from training.runtime.network import Carry, MultiExit, Network, Step, network_of, pixel_group
from training.runtime.pixel_features import GROUPS, STATISTICS, Crops
from training.runtime.processor import Processor
from training.stats.calibration import Floats, Integers
from training.stats.hyperchromasia import nuclear_darkness

_SHORTCUT = "shortcut."
_FAMILIARITY = "familiarity."
_STUDENT = "student."
SCORING = "Scoring cells"


class Opinions(NamedTuple):
    """Of each crop by itself. `ModelCard.with_darkness` then compares a cell with the others on its slide."""

    probabilities: Floats
    stages: Integers  # at which each cell left the cascade, from 0. That is 0 for a model with none.
    disagreement: Floats  # how far the exits lie from their mean, from 0 to 1. That is 0 for a cascade.
    unfamiliar: NDArray[np.bool_]  # never, for a model that does not know its familiar cells
    darkness: Floats  # NaN for an unfamiliar cell, which is no measure for others

    @classmethod
    def of_logits(cls, card: ModelCard, logits: Array, unfamiliar: NDArray[np.bool_], darkness: Floats) -> "Opinions":
        """From those of the whole network."""
        return cls(
            probabilities=card.probabilities(logits),
            stages=np.zeros(len(logits), np.int64),
            disagreement=_disagreement(card.class_probabilities(logits)[:, :-1]),
            unfamiliar=unfamiliar,
            darkness=darkness,
        )

    @classmethod
    def joined(cls, parts: Sequence["Opinions"]) -> "Opinions":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def comparable_darkness(crops: Crops, unfamiliar: NDArray[np.bool_]) -> Floats:
    return np.where(unfamiliar, np.nan, nuclear_darkness(crops))


@dataclass(frozen=True)
class Model:
    weights: Weights  # named as in the state of its torch network
    card: ModelCard
    shortcuts: Mapping[str, Shortcut] = field(default_factory=dict)  # a cascade's, by the name of their stage
    familiarity: Familiarity | None = None
    student: Weights = field(default_factory=dict)  # of a cascade that has one
    processor: Processor = field(default_factory=Processor)

    @classmethod
    def load(cls, path: Path, threads: int | None = None) -> "Model":
        """It scores on the CPU until it is `placed`."""
        card = read_card(path)
        try:
            state = _read_state(path)
            model = cls(
                weights={
                    name: each
                    for name, each in state.items()
                    if not name.startswith((_SHORTCUT, _FAMILIARITY, _STUDENT))
                },
                card=card,
                shortcuts=_shortcuts(card, state),
                familiarity=_familiarity(card, state),
                student=under(_STUDENT, state),
                processor=Processor(threads=threads) if threads else Processor(),
            )
            model._try_on_a_blank_crop()
        except OutOfMemoryError:
            raise
        except NotANumberError as error:
            raise damaged_model(path) from error
        except TrainingError as error:
            raise TrainingError(
                f"{path} is damaged, or needs a backbone that is not installed. Copy it again, or update CytoReview."
            ) from error
        except Exception as error:  # ONNX Runtime, safetensors, numpy and torch share no base class for a misfit
            if problem := memory_problem(error):  # which says nothing against the file
                raise OutOfMemoryError(problem) from error
            raise damaged_model(path) from error
        return model

    def save(self, path: Path) -> None:
        state = {**self.weights, **prefixed(_STUDENT, self.student)}
        for name, shortcut in self.shortcuts.items():
            state |= prefixed(f"{_SHORTCUT}{name}.", vars(shortcut))
        if self.familiarity:
            state |= prefixed(_FAMILIARITY, vars(self.familiarity))
        state = {name: np.asarray(each, order="C") for name, each in state.items()}
        with replacing(path) as draft:
            draft.write_bytes(save(state, {**self.card.metadata(), "sha256": checksum(state)}))

    def placed(self, choice: DeviceChoice, card: int | None = None) -> tuple["Model", Hardware]:
        """The model on the chosen device. With "auto", one that does not fit on the card stays on the CPU."""
        hardware = choose_hardware(choice, card)
        if hardware.device == self.processor.device:
            return self, hardware
        moved = replace(self, processor=replace(self.processor, device=hardware.device))
        try:
            with memory_explained():
                moved._try_on_a_blank_crop()
        except OutOfMemoryError:
            if choice != "auto":
                raise
            return self, cpu(CARD_IS_FULL)
        return moved, hardware

    @cached_property
    def network(self) -> Network:
        return network_of(self.card.recipe, self.weights, self.processor.device)

    @cached_property
    def steps(self) -> list[Step]:
        """Those of its cascade."""
        cascade = self.card.cascade
        assert cascade is not None
        steps = [pixel_step(stage.name, self.shortcuts[stage.name]) for stage in cascade.stages if stage.name in GROUPS]
        if cascade.student:
            steps.append(student_step(MultiExit(cascade.student, self.student, self.processor.device)))
        return steps + self.network.steps()

    def logits(self, crops: Crops) -> Work[Array]:
        """(cells, exits + 1, outputs) for (cells, size, size, 3) RGB crops: the whole network's, unscaled."""
        network = self.network
        parts = yield from self.processor.in_batches(
            lambda rows: network.logits({"crops": crops[rows]}), len(crops), SCORING
        )
        return np.concatenate(parts)

    def predict(self, crops: Crops) -> Work[Floats]:
        """Calibrated probabilities, (cells, outputs)."""
        opinions = yield from self.examine(crops)
        return opinions.probabilities

    def examine(self, crops: Crops) -> Work[Opinions]:
        size = self.card.recipe.input_size
        if crops.shape[1:] != (size, size, 3) or crops.dtype != np.uint8:
            raise TrainingError(f"This model takes uint8 crops of shape (cells, {size}, {size}, 3), not {crops.shape}.")
        if not len(crops):
            no_logits = np.zeros((0, len(self.card.exit_names), self.card.classes.outputs), np.float32)
            return Opinions.of_logits(self.card, no_logits, np.zeros(0, bool), np.zeros(0))
        steps = self.steps if self.card.cascade else []
        network = self.network

        def examine_batch(rows: slice) -> Opinions:
            carry: Carry = {"crops": crops[rows]}
            unfamiliar = np.zeros(len(carry["crops"]), bool)
            if self.familiarity:
                unfamiliar = self.familiarity.are_unfamiliar(pixel_group(STATISTICS, carry))
            darkness = comparable_darkness(carry["crops"], unfamiliar)
            if not steps:
                return Opinions.of_logits(self.card, network.logits(carry), unfamiliar, darkness)
            probabilities, stages = run_cascade(steps, self.card, carry, must_stay=unfamiliar)
            return Opinions(probabilities, stages, np.zeros(len(stages)), unfamiliar, darkness)

        parts = yield from self.processor.in_batches(examine_batch, len(crops), SCORING)
        return Opinions.joined(parts)

    def _try_on_a_blank_crop(self) -> None:
        """Only running the weights shows that they fit together."""
        card = self.card
        blank = np.zeros((1, card.recipe.input_size, card.recipe.input_size, 3), np.uint8)
        if self.network.logits({"crops": blank}).shape != (1, len(card.exit_temperatures) + 1, card.classes.outputs):
            raise ValueError("the weights are not those of the card's network")
        if card.cascade is None:
            return
        if [stage.name for stage in card.cascade.stages] != [step.name for step in self.steps]:
            raise ValueError("the stages are not those of the network")
        for step in self.steps:
            if step.name in (*GROUPS, STUDENT) and step.run({"crops": blank}).shape != (1, len(card.classes.names)):
                raise ValueError("a stage does not answer with the card's classes")


def _disagreement(by_exit: Floats) -> Floats:
    """The mean total variation distance of (cells, exits, classes) probabilities from their mean over the exits."""
    deviations = np.abs(by_exit - by_exit.mean(1, keepdims=True))
    return np.asarray(deviations.sum(2).mean(1) / 2)


def _read_state(path: Path) -> dict[str, Array]:
    with safe_open(path, "np") as file:
        expected = file.metadata().get("sha256")
        state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118, it is no dictionary
    if checksum(state) != expected:
        raise ValueError("the weights have changed")
    for name, each in state.items():
        # The checksum leaves out the types. Only batch norm's counters are whole numbers.
        if each.dtype != np.float32 and not (name.endswith("num_batches_tracked") and each.dtype == np.int64):
            raise ValueError("some weights are of another type")
        if np.isnan(each).any():
            raise ValueError("some weights are not numbers")
    return state


def _shortcuts(card: ModelCard, state: Weights) -> dict[str, Shortcut]:
    names = [stage.name for stage in card.cascade.stages if stage.name in GROUPS] if card.cascade else []
    shortcuts = {name: Shortcut(**under(f"{_SHORTCUT}{name}.", state)) for name in names}
    if not all(each.fits(len(card.classes.names)) for each in shortcuts.values()):
        raise ValueError("a shortcut does not fit together")
    return shortcuts


def _familiarity(card: ModelCard, state: Weights) -> Familiarity | None:
    if not card.knows_familiar_cells:
        return None
    familiarity = Familiarity(**under(_FAMILIARITY, state))
    if not familiarity.is_sound:
        raise ValueError("the familiar cells do not fit together")
    return familiarity
