"""From cases with an outcome to a model that scores cells, with a calibrated probability for the case, and its test."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from training.card import ModelCard, SideCounts, Source
from training.crop_set import Classes
from training.events import Hardware, Progress, Work
from training.model import Model
from training.outcomes.background import separation_by_background
from training.outcomes.card import CaseCounts, CaseProbability, OutcomeCard
from training.outcomes.case_probability import (
    FEWEST_CASES,
    FEWEST_OF_AN_OUTCOME,
    CaseModel,
    case_evidence,
    fit_case_model,
    probabilities_out_of_fold,
)
from training.outcomes.cell_scale import CellScale, fit_cell_scale
from training.outcomes.fitting import Case, FittedExits, LabelledCells, fit_exits
from training.runtime.exits import Weights
from training.runtime.graph import Array
from training.runtime.network import Features
from training.runtime.processor import Processor
from training.stats.calibration import Floats, Integers
from training.stats.case_figures import CaseReliability, Separation
from training.stats.evaluation import Figures, HeldOut, Results, figures, intervals
from training.stats.metrics import ece_noise_floor
from training.stats.splits import SIDES, Side

_MOST_TEST_ROWS = 6000


@dataclass(frozen=True)
class Archive:
    """All that a fit is given. `weights` are those of the frozen backbone that gave the features."""

    classes: Classes
    source: Source
    features: Features
    weights: Weights
    cases: Sequence[Case]
    labelled: LabelledCells

    def on(self, *sides: Side) -> list[Case]:
        return [case for case in self.cases if case.side in sides]


@dataclass(frozen=True)
class FittedToOutcomes:
    """The cells of `results` that have no label count as positive if they are flagged and their case is positive."""

    model: Model
    results: Results
    exits: list[Figures]  # by case


def fit_outcomes(archive: Archive, hardware: Hardware) -> Work[FittedToOutcomes]:
    """The test cases are not read until everything is fixed."""
    started = time.monotonic()
    recipe = archive.features.recipe
    positive = archive.classes.positive
    assert positive is not None
    learnt = archive.on("train", "validation")
    tested = archive.on("test")
    is_positive = _outcomes(learnt)
    exits = yield from fit_exits(archive.features, learnt, archive.labelled, recipe.seed)
    folds = exits.case_folds

    scale = fit_cell_scale(exits.rows_out_of_fold(), exits.rows.cells, recipe.sensitivity)
    evidence = yield from _evidence(exits, learnt, folds, scale, "Calibrating by case")
    out_of_fold = probabilities_out_of_fold(evidence[:, -1], is_positive, folds, scale.floor)
    separation = Separation.of(out_of_fold, is_positive, _patients(learnt))
    if not separation.is_above_chance:
        # Its scores would only echo the first guess, that large nuclei are abnormal, and pass for something learnt.
        exits = exits.emptied()
        scale = CellScale()
        evidence = np.zeros_like(evidence)
    by_exit = [fit_case_model(each, is_positive, scale.floor) for each in evidence.swapaxes(0, 1)]
    yield Progress("Checking the background and stain")
    looks = np.array([case.sample().look for case in learnt])
    background = separation_by_background(looks, is_positive, _patients(learnt), folds)

    test_evidence = yield from _evidence(exits, tested, np.full(len(tested), -1), scale, "Testing")
    answers = [_two_columns(model, each) for model, each in zip(by_exit, test_evidence.swapaxes(0, 1), strict=True)]
    test_labels = _outcomes(tested).astype(np.int64)
    probability = None
    if separation.is_above_chance and _are_enough_to_calibrate(archive.cases):
        probability = CaseProbability(
            model=by_exit[-1],
            out_of_fold={case.digest: round(each, 5) for case, each in zip(learnt, out_of_fold.tolist(), strict=True)},
            cross_validation=CaseReliability.of(out_of_fold, is_positive),
            test=CaseReliability.of(answers[-1][:, 1], _outcomes(tested)),
        )
    results = Results(_validation_cells(exits, scale, positive), _test_cells(exits, tested, scale, positive))
    card = ModelCard(
        uid=str(uuid.uuid4()),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        recipe=recipe,
        classes=archive.classes,
        source=archive.source,
        temperature=1 / scale.slope,
        exit_temperatures=(1 / scale.slope,) * len(exits.space.projections),
        grade_temperature=1.0,
        prevalence=scale.prevalence,
        sides=_cell_counts(archive, results),
        test=figures(answers[-1], test_labels, positive=1),
        test_intervals=intervals(answers[-1], test_labels, _patients(tested), positive=1),
        test_ece_floor=ece_noise_floor(answers[-1]),
        curves=(),
        device=hardware.description,
        seconds=time.monotonic() - started,
        warnings=(),
        knows_familiar_cells=True,
        threshold=scale.threshold,
        offsets=tuple((np.eye(2)[positive] * scale.offset).tolist()),
        outcomes=OutcomeCard(
            sides={side: _case_counts(archive.on(side)) for side in SIDES},
            by_report=sum(case.is_by_report for case in archive.cases),
            cross_validation=separation,
            background=background,
            labelled_cells=len(archive.labelled.cells),
            calibrating_cells=scale.cells,
            probability=probability,
            test=_separation_of(tested, answers[-1][:, 1]),
        ),
    )
    weights = {**archive.weights, **exits.space.weights(exits.layers[-1], positive)}
    model = Model(weights, card, familiarity=exits.familiarity, processor=Processor(hardware.device))
    return FittedToOutcomes(model, results, [figures(each, test_labels, positive=1) for each in answers])


def _evidence(exits: FittedExits, cases: Sequence[Case], folds: Integers, scale: CellScale, step: str) -> Work[Floats]:
    """(cases, exits + 1, evidence), each case from the fit that left its fold out."""
    evidence = []
    for done, (case, fold) in enumerate(zip(cases, folds.tolist(), strict=True)):
        yield Progress(step, done, len(cases))
        sample = case.sample()
        by_exit = exits.log_odds(exits.space.inputs(sample.features), fold).T.astype(float)
        evidence.append([case_evidence(each, sample.stands_for, scale.floor, case.makeup) for each in by_exit])
    return np.array(evidence)


def _separation_of(cases: Sequence[Case], probabilities: Floats) -> Separation | None:
    is_positive = _outcomes(cases)
    if is_positive.all() or not is_positive.any():
        return None
    return Separation.of(probabilities, is_positive, _patients(cases))


def _are_enough_to_calibrate(cases: Sequence[Case]) -> bool:
    counts = _case_counts(cases)
    return counts.cases >= FEWEST_CASES and min(counts.negative, counts.positive) >= FEWEST_OF_AN_OUTCOME


def _validation_cells(exits: FittedExits, scale: CellScale, positive: int) -> HeldOut:
    rows = exits.rows
    log_odds = exits.rows_out_of_fold()
    is_positive = rows.cells.is_positive & (rows.cells.are_labelled | (log_odds[:, -1] >= scale.floor))
    return _held_out(rows.numbers, rows.patients, is_positive, log_odds, positive)


def _test_cells(exits: FittedExits, cases: Sequence[Case], scale: CellScale, positive: int) -> HeldOut:
    columns = []
    for case in cases:
        sample = case.sample().thinned(max(_MOST_TEST_ROWS // len(cases), 2))
        log_odds = exits.log_odds(exits.space.inputs(sample.features))
        is_positive = case.is_positive & (log_odds[:, -1] >= scale.floor)
        columns.append((sample.cells, np.full(len(log_odds), case.patient), is_positive, log_odds))
    cells, patients, are_positive, all_log_odds = map(np.concatenate, zip(*columns, strict=True))
    return _held_out(cells, patients, are_positive, all_log_odds, positive)


def _held_out(
    cells: Integers, patients: Integers, is_positive: NDArray[np.bool_], log_odds: Array, positive: int
) -> HeldOut:
    logits = log_odds[..., None] * np.eye(2, dtype=np.float32)[positive]
    return HeldOut(cells, patients, np.where(is_positive, positive, 1 - positive), logits)


def _cell_counts(archive: Archive, results: Results) -> dict[Side, SideCounts]:
    learnt = results.validation
    validates = np.isin(learnt.patients, _patients(archive.on("validation")))
    return {
        "train": SideCounts.of(learnt.patients[~validates], learnt.labels[~validates], 2),
        "validation": SideCounts.of(learnt.patients[validates], learnt.labels[validates], 2),
        "test": SideCounts.of(results.test.patients, results.test.labels, 2),
    }


def _case_counts(cases: Sequence[Case]) -> CaseCounts:
    positive = sum(case.is_positive for case in cases)
    return CaseCounts(len(cases) - positive, positive, patients=len({case.patient for case in cases}))


def _two_columns(model: CaseModel, evidence: Floats) -> Floats:
    """Each case's probability of being negative, and of being positive."""
    probabilities = model.probabilities(evidence)
    return np.column_stack([1 - probabilities, probabilities])


def _outcomes(cases: Sequence[Case]) -> NDArray[np.bool_]:
    return np.array([case.is_positive for case in cases], bool)


def _patients(cases: Sequence[Case]) -> Integers:
    return np.array([case.patient for case in cases], np.int64)
