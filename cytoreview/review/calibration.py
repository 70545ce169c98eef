"""Everything that the calibration view shows of a model's test."""

from dataclasses import dataclass

import numpy as np

from cytoreview.project.records import StoredModel
from cytoreview.project.snapshot import NO_IDS
from training.card import ModelCard
from training.stats import metrics
from training.stats.calibration import Floats, Integers
from training.stats.evaluation import HeldOut, Results


@dataclass(frozen=True)
class Answers:
    """The model's answers for the test cells, before or after temperature scaling."""

    cells: Integers
    labels: Integers
    probabilities: Floats
    reliability: metrics.Reliability
    ece: float
    ece_floor: float
    exit_accuracy: list[float]
    exit_ece: list[float]

    def cells_in_bin(self, index: int) -> list[int]:
        return list(self.cells[metrics.confidence_bins(self.probabilities) == index].tolist())

    def cells_in_matrix(self, label: int, predicted: int) -> list[int]:
        return list(self.cells[(self.labels == label) & (self.probabilities.argmax(1) == predicted)].tolist())


@dataclass(frozen=True)
class Review:
    card: ModelCard
    before: Answers
    after: Answers


def review_model(model: StoredModel, card: ModelCard) -> Review | None:
    """None for a model that was trained elsewhere: its test cells are not in this project.

    None also for one that learnt from outcomes, since that is tested on cases.
    """
    if card.outcomes or not model.test_results_path.exists():
        return None
    return review_test(card, Results.load(model.test_results_path).test)


def review_recalibration(card: ModelCard) -> Review | None:
    """Its cells are not named, since a model file may be passed on."""
    record = card.recalibration
    if record is None:
        return None
    labels = np.array(record.labels)
    before = _summarised(NO_IDS, labels, np.array([record.before]))
    after = _summarised(NO_IDS, labels, np.array([record.after]))
    return Review(card, before, after)


def review_test(card: ModelCard, test: HeldOut) -> Review:
    return Review(card, before=_answers(card, test, scaled=False), after=_answers(card, test, scaled=True))


def _answers(card: ModelCard, test: HeldOut, *, scaled: bool) -> Answers:
    by_exit = card.class_probabilities(test.logits, scaled=scaled).swapaxes(0, 1)
    return _summarised(test.cells, test.labels, by_exit)


def _summarised(cells: Integers, labels: Integers, by_exit: Floats) -> Answers:
    combined = by_exit[-1]
    return Answers(
        cells=cells,
        labels=labels,
        probabilities=combined,
        reliability=metrics.reliability(combined, labels),
        ece=metrics.ece(combined, labels),
        ece_floor=metrics.ece_noise_floor(combined),
        exit_accuracy=[metrics.accuracy(each, labels) for each in by_exit],
        exit_ece=[metrics.ece(each, labels) for each in by_exit],
    )
