"""What a model file says about itself. Reading it needs no torch."""

import hashlib
import uuid
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from training.cascade.card import CascadeCard
from training.crop_set import Classes
from training.errors import TrainingError
from training.events import Epoch
from training.outcomes.card import OutcomeCard
from training.recipe import FROZEN_MEMBER, Recipe
from training.stats.calibration import Floats, Integers, softmax
from training.stats.evaluation import Figures, Interval
from training.stats.flagging import EVEN_ODDS, Threshold
from training.stats.hyperchromasia import Hyperchromasia
from training.stats.recalibration import Recalibration
from training.stats.splits import SIDES, Side

# 2 allows an ensemble, and 3 a cascade. 4 allows a preparation, a threshold and a recalibration.
# 5 allows int8, pixel features and a student. 6 allows learning from outcomes, and records the pictures seen.
FORMAT_VERSION = 6
_VERSION_KEY = "cytoreview_model_format"
_CHECKSUM_KEY = "card_sha256"  # which the first releases did not write
_COLDEST = 1e-3  # far under any temperature that is fitted


@dataclass(frozen=True)
class Source:
    """The pictures that a model learnt from, and how its crops are cut.

    `mpp` is None when no picture had a pixel size, and `crop_um` when none had an estimated scale either. On a field
    with only an estimate, the crop is `crop_nuclei` typical nuclei wide. `crop_px` serves wherever those cannot.
    With `divides_by_white`, the crops of a field are divided by the colour of its bare glass.
    """

    crop_um: float | None = None
    crop_px: int = 128
    mpp: float | None = None
    kinds: tuple[str, ...] = ()
    grouped_by: str = "patient"
    synthetic: bool = False
    software: str = ""
    crop_nuclei: float | None = None
    divides_by_white: bool = False


@dataclass(frozen=True)
class SideCounts:
    patients: int
    cells: tuple[int, ...]  # by class

    @classmethod
    def of(cls, patients: Integers, labels: Integers, classes: int) -> "SideCounts":
        """From each cell's patient and label."""
        cells_by_class = np.bincount(labels, minlength=classes)
        return cls(patients=len(np.unique(patients)), cells=tuple(cells_by_class.tolist()))


@dataclass(frozen=True)
class ReferenceAppearance:
    """One aspect of how the training images looked, such as their stain: a few numbers for some of them."""

    aspect: str
    spread: tuple[float, ...]
    examples: tuple[tuple[float, ...], ...]
    reach: float  # the distance from the nearest examples, in spreads, beyond which an image is unlike them

    @property
    def is_sound(self) -> bool:
        if not self.examples or not self.spread:
            return False
        return all(len(each) == len(self.spread) for each in self.examples) and min(self.spread) > 1e-6


@dataclass(frozen=True)
class ModelCard:
    """Holds no patient ids, since model files get passed around."""

    uid: str
    created: str
    recipe: Recipe
    classes: Classes
    source: Source
    temperature: float
    exit_temperatures: tuple[float, ...]
    grade_temperature: float
    prevalence: float | None  # the positive class's share of the cells that the weights trained on
    sides: dict[Side, SideCounts]
    test: Figures
    test_intervals: dict[str, Interval]
    test_ece_floor: float
    curves: tuple[Epoch, ...]
    device: str
    seconds: float
    warnings: tuple[str, ...]
    cascade: CascadeCard | None = None
    familiar: tuple[ReferenceAppearance, ...] = ()  # how the training images looked
    knows_familiar_cells: bool = False  # its file holds a `Familiarity`
    threshold: Threshold | None = None
    hyperchromasia: Hyperchromasia | None = None
    offsets: tuple[float, ...] = ()  # by class, added to the combination's logits after the temperature
    recalibration: Recalibration | None = None
    outcomes: OutcomeCard | None = None  # if it learnt from those of whole cases
    # By `picture_digest`. The first is None where there is no record: in earlier releases, and on a server.
    trained_on: tuple[str, ...] | None = None
    calibrated_on: tuple[str, ...] = ()  # later, by a recalibration or a cascade

    @property
    def gives_probabilities(self) -> bool:
        """Or else only scores, which rank the cells: no confirmed cells have calibrated it."""
        return self.outcomes is None or self.outcomes.calibrating_cells > 0 or self.recalibration is not None

    @property
    def is_tested_by_case(self) -> bool:
        """Whether `test` holds figures of cases, and not of cells."""
        return self.outcomes is not None and self.recalibration is None

    @property
    def flagged_from(self) -> float:
        """The probability of the positive class from which a cell is flagged, unless a user sets another."""
        return self.threshold.probability if self.threshold else EVEN_ODDS

    def threshold_at(self, prevalence: float | None) -> float:
        """`flagged_from`, moved as the probabilities are, so that a stated prevalence costs no sensitivity."""
        if self.threshold is None:
            return EVEN_ODDS
        return _at_odds_times(self.flagged_from, self._odds_ratio(prevalence))

    def as_trained(self, probability: float, prevalence: float | None) -> float:
        """The probability of the positive class that is shown as this one at a stated prevalence."""
        return _at_odds_times(probability, 1 / self._odds_ratio(prevalence))

    def class_probabilities(self, logits: NDArray[np.floating], *, scaled: bool = True) -> Floats:
        """(cells, exits + 1, classes) from the network's logits, each exit at its own temperature."""
        class_logits = logits[..., : len(self.classes.names)]
        if not scaled:
            return softmax(class_logits)
        calibrated = class_logits / np.array([*self.exit_temperatures, self.temperature])[:, None]
        calibrated[:, -1] += self.offsets or 0
        return softmax(calibrated)

    def logits_giving(self, probabilities: Floats) -> Floats:
        """The combination's logits from which this card gives these class probabilities."""
        return np.asarray((np.log(np.maximum(probabilities, 1e-30)) - (self.offsets or 0)) * self.temperature)

    def network_log_odds(self, probabilities: Floats) -> Floats:
        """Of the positive class, for (cells, 2) probabilities. No calibration changes them."""
        assert self.classes.positive is not None
        logits = self.logits_giving(probabilities)
        return np.asarray(logits[:, self.classes.positive] - logits[:, 1 - self.classes.positive])

    def with_darkness(self, probabilities: Floats, darkness: Floats, slides: Integers) -> Floats:
        """The network's probabilities, once each nucleus is compared with the benign cells of its slide."""
        if self.hyperchromasia is None or not probabilities.size:
            return probabilities
        evidence = self.hyperchromasia.evidence(darkness, probabilities[:, self.classes.positive], slides)
        return self._with_odds_times(probabilities, np.exp(evidence))

    def probabilities(self, logits: NDArray[np.floating]) -> Floats:
        """The model's answer, (cells, outputs). The grades add up to the positive class."""
        return self.combined_probabilities(logits[:, -1])

    def combined_probabilities(self, combined: NDArray[np.floating]) -> Floats:
        """The same, from the combination's logits alone."""
        class_count = len(self.classes.names)
        classes = softmax(combined[:, :class_count] / np.float64(self.temperature) + (self.offsets or 0))
        if not self.classes.grades:
            return classes
        grades_if_positive = softmax(combined[:, class_count:] / self.grade_temperature)
        positive = classes[:, self.classes.positive, None]
        return np.column_stack([classes, grades_if_positive * positive])

    def at_prevalence(self, probabilities: Floats, prevalence: float | None) -> Floats:
        """Probabilities, with or without the grades, for cells of which this share is of the positive class.

        By Bayes' rule, the positive class's odds change as its prior odds do.
        """
        odds_ratio = self._odds_ratio(prevalence)
        if odds_ratio == 1 or not probabilities.size:
            return probabilities
        return self._with_odds_times(probabilities, np.array([odds_ratio]))

    def _odds_ratio(self, prevalence: float | None) -> float:
        trained_at = self.prevalence
        if prevalence is None or trained_at is None:
            return 1.0
        if not 1e-9 < trained_at < 1:  # which has no odds
            return 1.0
        return prevalence / (1 - prevalence) * (1 - trained_at) / trained_at

    def _with_odds_times(self, probabilities: Floats, ratios: Floats) -> Floats:
        """With the positive class's odds multiplied: by one ratio for all cells, or by one for each."""
        class_count = len(self.classes.names)
        shifted = probabilities.copy()
        shifted[:, self.classes.positive] *= ratios
        shifted[:, class_count:] *= ratios[:, None]  # the grades, which divide the positive class
        return np.asarray(shifted / shifted[:, :class_count].sum(axis=1, keepdims=True))

    @property
    def cascade_warnings(self) -> tuple[str, ...]:
        """Those of `warnings` that are about the cascade."""
        if self.cascade is None:
            return ()
        if self.cascade.warnings is None:  # an older file, in which each of them has this word
            return tuple(each for each in self.warnings if "cascade" in each)
        return self.cascade.warnings

    @property
    def exit_names(self) -> list[str]:
        """One for each column of the logits."""
        names = [FROZEN_MEMBER] if self.recipe.partner else []
        early_exits = len(self.exit_temperatures) - len(names) - 1
        names += [f"exit {number + 1}" for number in range(early_exits)]
        return [*names, "backbone", "combined"]

    @property
    def is_sound(self) -> bool:
        """Whether its numbers fit each other. Their types are checked as they are read."""
        return (
            self.classes.is_sound
            and self.recipe.is_sound
            and self._temperatures_are_sound()
            and self._prevalence_is_sound()
            and self._sides_are_sound()
            and self._cascade_is_sound()
            and self._corrections_are_sound()
            and self._outcomes_are_sound()
            and all(each.is_sound for each in self.familiar)
        )

    def _outcomes_are_sound(self) -> bool:
        if self.outcomes is None:
            return True
        return self.outcomes.is_sound and self.classes.outputs == 2 and self.classes.positive is not None

    def _corrections_are_sound(self) -> bool:
        class_count = len(self.classes.names)
        if self.classes.positive is None and (self.threshold or self.hyperchromasia):
            return False
        return (
            len(self.offsets) in (0, class_count)
            and (self.threshold is None or self.threshold.is_sound)
            and (self.hyperchromasia is None or self.hyperchromasia.is_sound)
            and (self.recalibration is None or self.recalibration.fits(class_count))
        )

    def _temperatures_are_sound(self) -> bool:
        if not self.exit_temperatures:
            return False
        return min(self.temperature, self.grade_temperature, *self.exit_temperatures) > _COLDEST

    def _prevalence_is_sound(self) -> bool:
        if self.prevalence is None:
            return True
        return self.classes.positive is not None and 0 <= self.prevalence <= 1

    def _sides_are_sound(self) -> bool:
        return all(side in self.sides and len(self.sides[side].cells) == len(self.classes.names) for side in SIDES)

    def _cascade_is_sound(self) -> bool:
        if self.cascade is None:
            return True
        classes = self.classes
        return classes.positive is not None and self.cascade.fits(len(classes.names), len(classes.grades))

    def metadata(self) -> dict[str, str]:
        card = msgspec.json.encode(self).decode()
        return {_VERSION_KEY: str(FORMAT_VERSION), "card": card, _CHECKSUM_KEY: _checksum(card)}


def _at_odds_times(probability: float, ratio: float) -> float:
    if ratio == 1:  # so that rounding does not move a threshold
        return probability
    return probability * ratio / (probability * ratio + 1 - probability)


def _checksum(card: str) -> str:
    return hashlib.sha256(card.encode()).hexdigest()


def damaged_model(path: Path) -> TrainingError:
    return TrainingError(f"{path} is damaged: it is not a whole CytoReview model. Copy it again, or retrain.")


def decode_card(text: str | bytes) -> ModelCard:
    """Raises ValueError for any damage."""
    try:
        card = msgspec.json.decode(text, type=ModelCard)
    except msgspec.MsgspecError as error:
        raise ValueError("not a model's card") from error
    uuid.UUID(card.uid)
    if not card.is_sound:
        raise ValueError("its numbers do not fit together")
    return card


def read_card(path: Path) -> ModelCard:
    if not path.is_file():
        raise TrainingError(f"There is no model file at {path}. Check the path, or retrain.")
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
        if "cytoreview_detector_format" in metadata:
            raise TrainingError(f"{path} is a detector, which finds cells and does not score them. Choose a model.")
        if _VERSION_KEY not in metadata:
            raise TrainingError(f"{path} was not made by CytoReview. Choose a model that CytoReview trained.")
        if int(metadata[_VERSION_KEY]) > FORMAT_VERSION:
            raise TrainingError(f"{path} was made by a newer CytoReview. Update CytoReview to use it.")
        if _CHECKSUM_KEY in metadata and metadata[_CHECKSUM_KEY] != _checksum(metadata["card"]):
            raise ValueError("the card has changed")
        return decode_card(metadata["card"])
    except (OSError, SafetensorError, ValueError, KeyError) as error:
        raise damaged_model(path) from error
