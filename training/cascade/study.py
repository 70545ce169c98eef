"""Raykar et al.'s comparison: 70/30 splits, each method's ROC AUC and its cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from training.cascade.card import MethodResult
from training.cascade.estimators import Learner, SequentialCascade, SoftCascade
from training.cascade.thresholds import Flags, fewest_false_alarms, mean_cost
from training.errors import TrainingError
from training.events import Progress, Work
from training.stats.calibration import Floats, Integers

BETAS = (0.0, 10.0, 100.0, 1000.0)
COSTED_SENSITIVITY = 0.95
_LEARNERS: tuple[Learner, ...] = ("lr", "adaboost", "lda")
_SENSITIVITIES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, COSTED_SENSITIVITY, 0.97, 0.99, 1.0)
_LOWERED_BY = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0)  # standard deviations of each stage's scores
_TESTED_SHARE = 0.3
_SPLIT_TRIES = 100
_FEWEST_TO_LEARN_FROM = 3  # cases of each class


class _Method(NamedTuple):
    name: str
    beta: float | None = None


class _Figures(NamedTuple):
    """Of one method on one split. The cost and the sensitivity are at the thresholds for `COSTED_SENSITIVITY`."""

    roc_auc: float
    cost: float
    sensitivity: float


def compare_methods(
    features: Floats,
    positive: Flags,
    groups: Sequence[Sequence[int]],
    costs: Sequence[float],
    patients: Integers | None = None,
    repeats: int = 10,
    seed: int = 0,
    cumulative: bool = False,
) -> Work[list[MethodResult]]:
    random = np.random.default_rng(seed)
    figures: dict[_Method, list[_Figures]] = {}
    for repeat in range(repeats):
        tested = _split(positive, patients, random)
        train = ~tested
        train_patients = None if patients is None else patients[train]
        # One stage on all features is the baseline, and chooses the prior for the others.
        single = SoftCascade([np.concatenate(groups).tolist()]).fit(features[train], positive[train], train_patients)
        prior = single.prior_
        methods: dict[_Method, SoftCascade | SequentialCascade] = {_Method("single"): single}
        for beta in BETAS:
            methods[_Method("soft", beta)] = SoftCascade(groups, costs, beta, prior, cumulative=cumulative)
        for learner in _LEARNERS:
            sequential = SequentialCascade(groups, costs, learner, prior, cumulative=cumulative)
            methods[_Method(f"sequential-{learner}")] = sequential
        for done, (method, cascade) in enumerate(methods.items()):
            yield Progress("Comparing cascades", repeat * len(methods) + done, repeats * len(methods))
            if cascade is not single:
                cascade.fit(features[train], positive[train], train_patients)
            judged = _judge(cascade, positive[train], features[tested], positive[tested])
            figures.setdefault(method, []).append(judged)
    return [_summary(method, by_repeat) for method, by_repeat in figures.items()]


def _summary(method: _Method, by_repeat: list[_Figures]) -> MethodResult:
    mean = _Figures(*np.mean(by_repeat, axis=0).tolist())
    spread = _Figures(*np.std(by_repeat, axis=0, ddof=1 if len(by_repeat) > 1 else 0).tolist())
    return MethodResult(
        name=method.name,
        beta=method.beta,
        roc_auc=mean.roc_auc,
        roc_auc_spread=spread.roc_auc,
        cost=mean.cost,
        cost_spread=spread.cost,
        sensitivity=mean.sensitivity,
    )


def _judge(cascade: SoftCascade | SequentialCascade, trained: Flags, features: Floats, truth: Flags) -> _Figures:
    """The ROC curve runs through the threshold sets that are best out of fold, as they do on the tested cases.

    Even the set that loses no training case loses some new ones. So the curve goes on from there, with all thresholds
    lowered together.
    """
    held_out = cascade.held_out_scores_
    scores = cascade.stage_scores(features)
    thresholds = {target: fewest_false_alarms(held_out, trained, cascade.costs_, target) for target in _SENSITIVITIES}
    spreads = held_out.std(axis=1)
    lowered = [thresholds[1.0] - step * spreads for step in _LOWERED_BY]

    def roc_point(each: Floats) -> tuple[float, float]:
        flagged = np.asarray((scores > each[:, None]).all(0))
        return float(flagged[~truth].mean()), float(flagged[truth].mean())

    points = [(0.0, 0.0), (1.0, 1.0)] + [roc_point(each) for each in (*thresholds.values(), *lowered)]
    false_positive_rates, true_positive_rates = np.array(sorted(points)).T
    _, sensitivity = roc_point(thresholds[COSTED_SENSITIVITY])
    return _Figures(
        roc_auc=float(np.trapezoid(true_positive_rates, false_positive_rates)),
        cost=mean_cost(scores, thresholds[COSTED_SENSITIVITY], cascade.costs_),
        sensitivity=sensitivity,
    )


def _split(positive: Flags, patients: Integers | None, random: np.random.Generator) -> Flags:
    """Which cases are tested. They are drawn by patient, or else within each class."""
    for _ in range(_SPLIT_TRIES):
        if patients is None:
            tested = np.zeros(len(positive), bool)
            for in_class in (positive, ~positive):
                members = random.permutation(np.flatnonzero(in_class))
                tested[members[: round(_TESTED_SHARE * len(members))]] = True
        else:
            shuffled = random.permutation(np.unique(patients))
            count = max(round(_TESTED_SHARE * len(shuffled)), 1)
            tested = np.isin(patients, shuffled[:count])
        tests_both_classes = len(set(positive[tested])) == 2
        rarer_in_training = np.bincount(positive[~tested], minlength=2).min()
        if tests_both_classes and rarer_in_training >= _FEWEST_TO_LEARN_FROM:
            return tested
    raise TrainingError(
        "The comparison trains on 70% of the cases and tests on 30%, and each part needs both classes. Add cases of "
        "the rarer class, from more patients."
    )
