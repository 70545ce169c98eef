"""Fits `quick`'s exits to cases' outcomes, once for each fold and once on all. Only a few cases are read at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from training.events import Progress, Work
from training.familiarity import Familiarity, fit_familiarity
from training.outcomes.case_probability import Makeup
from training.outcomes.exit_space import ExitSpace
from training.outcomes.samples import Sample
from training.outcomes.self_training import Cells, log_odds, self_train
from training.runtime.graph import Array
from training.runtime.network import Features
from training.runtime.pixel_features import STATISTICS, WIDTHS
from training.stats.calibration import Integers
from training.stats.splits import Side, patient_folds

FOLDS = 5
_MOST_ROWS = 24_000  # that train, however large the archive
_FEWEST_ROWS = 12  # of a case. Where that leaves no room for all cases, the others only calibrate.
_MOST_VARIED = 3000


@dataclass(frozen=True)
class Case:
    digest: str
    is_positive: bool
    is_by_report: bool
    patient: int
    side: Side
    makeup: Makeup
    sample: Callable[[], Sample]


@dataclass(frozen=True)
class LabelledCells:
    """Confirmed cells of training and validation patients. `cells` are numbered as in the samples."""

    cells: Integers
    is_positive: NDArray[np.bool_]
    patients: Integers
    features: Array


@dataclass(frozen=True)
class Rows:
    """The cells that train, with the labelled ones last."""

    cells: Cells
    numbers: Integers  # as in the samples
    patients: Integers
    folds: Integers
    inputs: list[Array]


@dataclass(frozen=True)
class FittedExits:
    space: ExitSpace
    layers: list[list[Array]]  # for each fold that was left out, and last for none; and then for each exit
    case_folds: Integers
    rows: Rows
    familiarity: Familiarity

    def log_odds(self, inputs: Sequence[Array], fold: int = -1) -> Array:
        """(cells, exits + 1), with the model's own answer last."""
        by_exit = [log_odds(*each) for each in zip(inputs, self.layers[fold], strict=True)]
        return np.column_stack([*by_exit, by_exit[self.space.deepest]])

    def rows_out_of_fold(self) -> Array:
        by_fold = np.array([self.log_odds(self.rows.inputs, fold) for fold in range(len(self.layers) - 1)])
        return np.asarray(by_fold[self.rows.folds, np.arange(len(self.rows.folds))])

    def emptied(self) -> "FittedExits":
        """It gives every cell even odds."""
        return replace(self, layers=[[np.zeros_like(layer) for layer in fit] for fit in self.layers])


def fit_exits(features: Features, cases: Sequence[Case], labelled: LabelledCells, seed: int) -> Work[FittedExits]:
    """`cases` are those of the training and validation patients."""
    patients = np.array([*(case.patient for case in cases), *labelled.patients])
    # The folds share out the outcomes, and the two kinds of labelled cell.
    kinds = np.array([*(case.is_positive for case in cases), *(2 + labelled.is_positive)], np.int64)
    case_folds, label_folds = np.split(patient_folds(patients, kinds, FOLDS, seed), [len(cases)])
    chosen = _cases_that_train(cases, seed)
    space, familiarity = yield from _prepare(features, [cases[number] for number in chosen], seed)

    parts = []
    for done, number in enumerate(chosen.tolist()):
        yield Progress("Reading the cases", done, len(chosen))
        sample = cases[number].sample().thinned(_MOST_ROWS // len(chosen))
        parts.append(_rows_of_case(space, sample, cases[number], number, case_folds[number], labelled.cells))
    rows = _stacked([*parts, _rows_of_labels(space, labelled, label_folds)])

    folds = [*range(max([*case_folds, *label_folds]) + 1), -1]
    layers = []
    for done, fold in enumerate(folds):
        yield Progress("Training", done, len(folds), phase="training")
        layers.append(self_train(rows.inputs, space.deepest, rows.cells, trains=rows.folds != fold))
    return FittedExits(space, layers, case_folds, rows, familiarity)


def _cases_that_train(cases: Sequence[Case], seed: int) -> Integers:
    """All, or as many as there is room for, with the rarer outcome first in line."""
    shuffled = np.random.default_rng(seed).permutation(len(cases))
    is_positive = np.array([case.is_positive for case in cases])[shuffled]
    place_in_line = np.where(is_positive, is_positive.cumsum(), (~is_positive).cumsum())
    return np.sort(shuffled[np.argsort(place_in_line, kind="stable")][: _MOST_ROWS // _FEWEST_ROWS])


def _prepare(features: Features, cases: Sequence[Case], seed: int) -> Work[tuple[ExitSpace, Familiarity]]:
    by_case = []
    patients = []
    for done, case in enumerate(cases):
        yield Progress("Preparing the exits", done, len(cases))
        varied = case.sample().varied[:, : max(_MOST_VARIED // len(cases), 1)]
        by_case.append(varied.astype(np.float32))
        patients += [case.patient] * varied.shape[1]
    order = np.random.default_rng(seed).permutation(len(patients))
    by_view = np.concatenate(by_case, axis=1)[:, order]
    familiarity = fit_familiarity(list(by_view[..., : WIDTHS[STATISTICS]]), np.array(patients)[order])
    return ExitSpace.of(features, by_view), familiarity


def _rows_of_case(space: ExitSpace, sample: Sample, case: Case, number: int, fold: int, labelled: Integers) -> Rows:
    """A cell's own label overrules its case's outcome."""
    kept = ~np.isin(sample.cells, labelled)
    count = int(kept.sum())
    cells = Cells(
        np.full(count, number), np.full(count, case.is_positive), sample.stands_for[kept], sample.promise[kept]
    )
    inputs = space.inputs(sample.features[kept])
    return Rows(cells, sample.cells[kept], np.full(count, case.patient), np.full(count, fold), inputs)


def _rows_of_labels(space: ExitSpace, labelled: LabelledCells, folds: Integers) -> Rows:
    count = len(labelled.cells)
    cells = Cells(np.full(count, -1), labelled.is_positive, stands_for=np.ones(count), promise=np.zeros(count))
    return Rows(cells, labelled.cells, labelled.patients, folds, space.inputs(labelled.features))


def _stacked(parts: Sequence[Rows]) -> Rows:
    columns = zip(*(vars(part.cells).values() for part in parts), strict=True)
    return Rows(
        cells=Cells(*map(np.concatenate, columns)),
        numbers=np.concatenate([part.numbers for part in parts]),
        patients=np.concatenate([part.patients for part in parts]),
        folds=np.concatenate([part.folds for part in parts]),
        inputs=[np.concatenate(each) for each in zip(*(part.inputs for part in parts), strict=True)],
    )
