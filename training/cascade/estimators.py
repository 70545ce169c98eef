"""Cascades as scikit-learn estimators: the jointly trained soft one, and the baselines that it is compared with."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted, validate_data

from training.cascade.objective import Objective, log_sigmoid
from training.cascade.thresholds import Flags, fewest_false_alarms, threshold_losing
from training.stats.calibration import Floats, Integers
from training.stats.splits import patient_folds

Learner = Literal["lr", "adaboost", "lda"]

_PRIORS = (0.3, 1.0, 3.0, 10.0)
_PRIOR_FOLDS = 3
_THRESHOLD_FOLDS = 5
_FEWEST_TO_FIT = 3  # cases of each class
_STAND_IN_PATIENTS = 60  # among whom the cases are dealt, where their own are unknown
_KEPT_BY_EACH_STAGE = 0.98  # of the positive cases, while training in sequence


@dataclass(frozen=True)
class LinearStage:
    weights: Floats
    bias: float

    def decision_function(self, features: Floats) -> Floats:
        return np.asarray(features @ self.weights + self.bias)


class _Cascade(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    groups: Sequence[Sequence[int]] | None
    costs: Sequence[float] | None
    prior: float | None
    sensitivity: float
    cumulative: bool
    threshold_folds: int
    stages_: list[Any]

    def fit(self, X: ArrayLike, y: ArrayLike, patients: ArrayLike | None = None) -> Self:
        """The second of the two classes is the positive one. `patients` stay whole in cross-validation."""
        features, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        groups = self.groups or [range(features.shape[1])]
        self.groups_ = [list(each) for each in groups]
        costs = np.array([1.0] * len(self.groups_) if self.costs is None else self.costs, float)
        if len(self.classes_) != 2:
            raise ValueError("A cascade needs cases of exactly two classes.")
        if len(costs) != len(self.groups_) or not (np.isfinite(costs) & (costs >= 0)).all():
            raise ValueError("Each group needs one cost, of 0 or more.")
        self.costs_ = costs / (costs.sum() or 1)
        self.mean_ = features.mean(0)
        self.spread_ = np.where(features.std(0) > 1e-12, features.std(0), 1)
        positive = codes > 0
        if self.prior is None:
            self.prior_ = choose_prior(self._standardised(features), positive, patients)
        else:
            self.prior_ = self.prior
        self.stages_ = self._fit_stages(self._inputs(features), positive)
        self.held_out_scores_ = self._scores_out_of_fold(features, positive, patients)
        self._training_positive = positive
        return self.set_sensitivity(self.sensitivity)

    def stage_scores(self, X: ArrayLike) -> Floats:
        """(stages, cases), from all features."""
        check_is_fitted(self)
        inputs = self._inputs(validate_data(self, X, reset=False, dtype=np.float64))
        return _scores_of(self.stages_, inputs)

    def set_sensitivity(self, sensitivity: float) -> Self:
        """Choose the thresholds anew, for this share of positive cases out of fold. Nothing is retrained."""
        if not 0 < sensitivity <= 1:
            raise ValueError("The sensitivity must be above 0, and at most 1.")
        self.thresholds_ = fewest_false_alarms(self.held_out_scores_, self._training_positive, self.costs_, sensitivity)
        return self

    def deploy(self, acquire: Callable[[int, Integers], ArrayLike], cases: int) -> tuple[Flags, Integers]:
        """The hard cascade. `acquire(stage, rows)` gives that group's features, for the cases that have reached it.

        Returns which cases are positive, and the last stage that each reached.
        """
        alive = np.arange(cases)
        reached = np.zeros(cases, np.int64)
        known = np.zeros((cases, 0))
        for number, (stage, group) in enumerate(zip(self.stages_, self.groups_, strict=True)):
            if len(alive) == 0:
                break
            reached[alive] = number
            own = (np.asarray(acquire(number, alive)) - self.mean_[group]) / self.spread_[group]
            known = np.hstack([known, own]) if self.cumulative else own
            passes = stage.decision_function(known) > self.thresholds_[number]
            alive = alive[passes]
            known = known[passes]
        return np.isin(np.arange(cases), alive), reached

    def predict(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float64)
        positive, _ = self.deploy(lambda stage, rows: features[rows][:, self.groups_[stage]], len(features))
        return self.classes_[positive.astype(int)]

    def _scores_out_of_fold(self, features: Floats, positive: Flags, patients: ArrayLike | None) -> Floats:
        """A stage scores the cases that fitted it too well, so thresholds that suit those lose new positive cases."""
        inputs = self._inputs(features)
        own_scores = _scores_of(self.stages_, inputs)
        if self.threshold_folds < 2:
            return own_scores
        scores = own_scores.copy()
        folds = _folds_of(positive, patients, self.threshold_folds)
        for fold in np.unique(folds):
            held = folds == fold
            if np.bincount(positive[~held], minlength=2).min() >= _FEWEST_TO_FIT:
                stages = self._fit_stages([each[~held] for each in inputs], positive[~held])
                for stage, fold_scores in enumerate(_scores_of(stages, inputs)):
                    scores[stage, held] = _on_the_scale_of(own_scores[stage], fold_scores, ~held)[held]
        return scores

    def _standardised(self, features: Floats) -> Floats:
        return np.asarray((features - self.mean_) / self.spread_)

    def _inputs(self, features: Floats) -> list[Floats]:
        """What each stage sees."""
        standard = self._standardised(features)
        inputs = []
        for stage in range(len(self.groups_)):
            first = 0 if self.cumulative else stage
            columns = np.concatenate(self.groups_[first : stage + 1])
            inputs.append(standard[:, columns])
        return inputs

    def _fit_stages(self, inputs: list[Floats], positive: Flags) -> list[Any]:
        raise NotImplementedError


class SoftCascade(_Cascade):
    """Linear stages, trained together.

    `groups` lists each stage's columns, and `costs` what they take to acquire; those are scaled to add up to 1.
    `beta` weighs the expected cost, in multiples of the number of cases. `prior` is the strength of the Laplace prior
    on standardised features, and is cross-validated if None. With one group, this is a single sparse logistic stage.
    If `cumulative`, a stage also sees the groups before its own, which are paid for already. Thresholds are chosen on
    the scores of `threshold_folds` folds; with 0, on the training scores, which flatter them.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[int]] | None = None,
        costs: Sequence[float] | None = None,
        beta: float = 0.0,
        prior: float | None = None,
        sensitivity: float = 0.95,
        cumulative: bool = False,
        threshold_folds: int = _THRESHOLD_FOLDS,
    ) -> None:
        self.groups = groups
        self.costs = costs
        self.beta = beta
        self.prior = prior
        self.sensitivity = sensitivity
        self.cumulative = cumulative
        self.threshold_folds = threshold_folds

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The soft cascade's. Above a beta of 0 it is pulled down by the cost, and is no calibrated risk."""
        positive = np.exp(log_sigmoid(self.stage_scores(X)).sum(0))
        return np.column_stack([1 - positive, positive])

    def _fit_stages(self, inputs: list[Floats], positive: Flags) -> list[Any]:
        # Each stage starts as a classifier of its own, shifted so that it passes most positive cases.
        alone = [_logistic(self.prior_).fit(each, positive) for each in inputs]
        start = [np.append(each.intercept_ + np.log(len(inputs)), each.coef_) for each in alone]
        with_ones = [np.column_stack([np.ones(len(each)), each]) for each in inputs]
        weights = Objective(with_ones, positive, self.costs_, self.beta, self.prior_).minimise(start)
        return [LinearStage(each[1:], float(each[0])) for each in weights]


class SequentialCascade(_Cascade):
    """Each stage is trained on the cases that passed those before it."""

    def __init__(
        self,
        groups: Sequence[Sequence[int]] | None = None,
        costs: Sequence[float] | None = None,
        learner: Learner = "lr",
        prior: float | None = None,
        sensitivity: float = 0.95,
        cumulative: bool = False,
        threshold_folds: int = _THRESHOLD_FOLDS,
    ) -> None:
        self.groups = groups
        self.costs = costs
        self.learner = learner
        self.prior = prior
        self.sensitivity = sensitivity
        self.cumulative = cumulative
        self.threshold_folds = threshold_folds

    def _fit_stages(self, inputs: list[Floats], positive: Flags) -> list[Any]:
        stages = []
        alive = np.ones(len(positive), bool)
        for features in inputs:
            stage = {
                "lr": _logistic(self.prior_),
                "adaboost": AdaBoostClassifier(random_state=0),
                "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
            }[self.learner]
            try:
                with warnings.catch_warnings(action="ignore"):
                    stage.fit(features[alive], positive[alive])
            except ValueError:  # such as boosting on features that say nothing
                stage = LinearStage(np.zeros(features.shape[1]), 0.0)
            stages.append(stage)
            scores = stage.decision_function(features)
            threshold = threshold_losing(scores[alive & positive], np.array(1 - _KEPT_BY_EACH_STAGE))
            passed = alive & (scores > threshold)
            if (
                np.bincount(positive[passed], minlength=2).min() >= _FEWEST_TO_FIT
            ):  # or the next has nothing to learn from
                alive = passed
        return stages


def choose_prior(standard: Floats, positive: Flags, patients: ArrayLike | None = None) -> float:
    """By the held-out likelihood of one stage on all features, over a few folds."""
    folds = _folds_of(positive, patients, _PRIOR_FOLDS)
    losses = np.zeros(len(_PRIORS))
    for fold in np.unique(folds):
        held = folds == fold
        if len(set(positive[~held])) != 2:
            continue
        for index, prior in enumerate(_PRIORS):
            scores = _logistic(prior).fit(standard[~held], positive[~held]).decision_function(standard[held])
            losses[index] -= log_sigmoid(np.where(positive[held], scores, -scores)).sum()
    return _PRIORS[int(losses.argmin())]


def _folds_of(positive: Flags, patients: ArrayLike | None, count: int) -> Integers:
    if patients is None:
        patient_numbers = np.arange(len(positive)) % _STAND_IN_PATIENTS
    else:
        _, patient_numbers = np.unique(patients, return_inverse=True)
    return patient_folds(patient_numbers, positive.astype(np.int64), count, seed=0)


def _scores_of(stages: Sequence[Any], inputs: Sequence[Floats]) -> Floats:
    return np.array([stage.decision_function(each) for stage, each in zip(stages, inputs, strict=True)])


def _on_the_scale_of(own: Floats, fold: Floats, trained: Flags) -> Floats:
    """A fold's scores, with the mean and spread that the final stage's have on the cases that both trained on.

    The prior can switch a stage off in one fit and not in another, and then one's thresholds mean nothing to the other.
    """
    spread = fold[trained].std()
    if spread < 1e-9:
        return own
    return np.asarray(own[trained].mean() + (fold - fold[trained].mean()) / spread * own[trained].std())


def _logistic(prior: float) -> Any:
    settings = {"solver": "liblinear", "intercept_scaling": 10, "tol": 1e-3, "random_state": 0}
    return LogisticRegression(C=1 / max(prior, 1e-3), l1_ratio=1, **settings)
