"""A model's figures on held-out cells, with intervals over patients."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.errors import TrainingError
from training.io.array_file import are_columns, read_arrays
from training.io.atomic import replacing
from training.stats import metrics
from training.stats.calibration import Floats, Integers

Interval = tuple[float, float]
FEW_PATIENTS = 20
_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Figures:
    """Fractions, not percent. A figure is None when the cells lack a class that it needs."""

    accuracy: float
    ece: float
    nll: float
    brier: float
    roc_auc: float | None
    sensitivity: float | None
    specificity: float | None


@dataclass(frozen=True)
class HeldOut:
    """What a network said of cells that its weights had not trained on, before temperature scaling."""

    cells: Integers
    patients: Integers
    labels: Integers
    logits: NDArray[np.float32]  # (cells, exits + 1, outputs), the combination last

    @property
    def is_sound(self) -> bool:
        logits = self.logits
        if logits.ndim != 3 or logits.dtype.kind != "f":
            return False
        if not are_columns(len(logits), self.cells, self.patients, self.labels):
            return False
        labels_are_outputs = np.isin(self.labels, range(logits.shape[2])).all()
        return bool(labels_are_outputs and np.isfinite(logits).all())

    def arrays(self, side: str) -> dict[str, NDArray[Any]]:
        """By their names in a results file."""
        return {f"{side}_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], side: str) -> "HeldOut":
        return cls(**{field.name: arrays[f"{side}_{field.name}"] for field in fields(cls)})


@dataclass(frozen=True)
class Results:
    """`validation` may be used for choices. `test` is only ever reported."""

    validation: HeldOut
    test: HeldOut

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = self.validation.arrays("validation") | self.test.arrays("test")
        with replacing(path) as draft:
            np.savez(draft, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            arrays = read_arrays(path)
            validation = HeldOut.from_arrays(arrays, "validation")
            test = HeldOut.from_arrays(arrays, "test")
            if not (validation.is_sound and test.is_sound):
                raise ValueError("its arrays do not fit together")
        except (OSError, ValueError, KeyError) as error:
            raise TrainingError(f"{path} is damaged. Train again to get new test results.") from error
        return cls(validation, test)


def figures(probabilities: Floats, labels: Integers, positive: int | None) -> Figures:
    sensitivity, specificity = metrics.sensitivity_and_specificity(probabilities, labels, positive)
    return Figures(
        accuracy=metrics.accuracy(probabilities, labels),
        ece=metrics.ece(probabilities, labels),
        nll=metrics.nll(probabilities, labels),
        brier=metrics.brier(probabilities, labels),
        roc_auc=metrics.roc_auc(probabilities, labels, positive),
        sensitivity=sensitivity,
        specificity=specificity,
    )


def patient_resamples(patients: Integers, draws: int) -> list[Integers]:
    """Cell positions for each bootstrap draw. A patient's cells are not independent, so they go together."""
    order = np.argsort(patients, kind="stable")
    starts = np.flatnonzero(np.diff(patients[order])) + 1
    cells_of_patient = np.split(order, starts)
    count = len(cells_of_patient)
    drawn_patients = np.random.default_rng(0).integers(count, size=(draws, count))
    return [np.concatenate([cells_of_patient[patient] for patient in draw]) for draw in drawn_patients]


def percentile_interval(values: Floats) -> Interval:
    """The middle 95% of a figure's bootstrap values."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return float(low), float(high)


def varies(values: Floats) -> bool:
    """Whether these bootstrap values differ by more than rounding, as they must to give an interval."""
    return len(values) > 0 and bool(np.ptp(values) > 1e-12)


def covering(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def intervals(
    probabilities: Floats, labels: Integers, patients: Integers, positive: int | None, draws: int = 1000
) -> dict[str, Interval]:
    """95% intervals over patients, by figure. There are none for a single patient.

    A few patients can agree by luck, and so claim more precision than their cells could give even if each
    were independent. Their intervals are widened to cover those over cells.
    """
    found = _bootstrap(probabilities, labels, patients, positive, draws)
    if len(np.unique(patients)) < FEW_PATIENTS:
        over_cells = _bootstrap(probabilities, labels, np.arange(len(labels)), positive, draws // 2)
        for name in found.keys() & over_cells.keys():
            found[name] = covering(found[name], over_cells[name])
    return found


def _bootstrap(
    probabilities: Floats, labels: Integers, patients: Integers, positive: int | None, draws: int
) -> dict[str, Interval]:
    """A figure that is the same in every draw gets no interval, unless it is a rate of 0% or 100%."""
    if len(np.unique(patients)) < 2:
        return {}
    # With each class in one run of memory, the maximum over a few classes is several times as quick.
    resampled = [
        figures(np.asfortranarray(probabilities[cells]), labels[cells], positive)
        for cells in patient_resamples(patients, draws)
    ]
    patients_by_rate = {"accuracy": patients}
    if positive is not None:
        patients_by_rate["sensitivity"] = patients[labels == positive]
        patients_by_rate["specificity"] = patients[labels != positive]
    found = {}
    for name, estimate in vars(figures(probabilities, labels, positive)).items():
        if estimate is None:
            continue
        drawn = [getattr(each, name) for each in resampled]
        values = np.array([value for value in drawn if value is not None])
        if varies(values):
            if name == "ece":
                values = _without_bias(values, estimate)
            found[name] = percentile_interval(values)
        elif name in patients_by_rate and estimate in (0, 1):
            found[name] = _exact_interval(estimate, trials=len(np.unique(patients_by_rate[name])))
    return found


def _without_bias(values: Floats, estimate: float) -> Floats:
    """Resampling adds noise, which can only raise ECE. So its values are centred on the estimate again."""
    bias = values.mean() - estimate
    return np.asarray(np.maximum(values - bias, 0))


def _exact_interval(rate: float, trials: int) -> Interval:
    """The exact binomial interval of a rate of 0% or 100%, which resampling would give every time."""
    bound = _TAIL ** (1 / trials)
    if rate == 1:
        return bound, 1.0
    return 0.0, 1 - bound
