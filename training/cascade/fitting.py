"""Fits a screening cascade around a trained model, on validation cells, and tests the chosen setting."""

import itertools
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict

from training.card import ModelCard, SideCounts
from training.cascade.card import DEFAULT_SENSITIVITY, PASSES_ALL, STUDENT, CascadeCard, Setting, Stage
from training.cascade.decisions import early_answer, log_odds, stage_score
from training.cascade.estimators import SoftCascade
from training.cascade.outcomes import Judged
from training.cascade.steps import Shortcut, pixel_step, student_step
from training.cascade.student import Student
from training.cascade.thresholds import Flags, cheapest, last_stage_reached, mean_cost
from training.cascade.timing import time_steps
from training.crop_set import CropSet
from training.errors import TrainingError
from training.events import Notice, Progress, Work
from training.model import Model
from training.runtime.graph import Array
from training.runtime.network import MultiExit
from training.runtime.pixel_features import GROUPS
from training.runtime.processor import Processor
from training.stats.calibration import Floats, Integers, log_softmax
from training.stats.evaluation import HeldOut, figures, intervals
from training.stats.metrics import ece_noise_floor
from training.stats.splits import patient_folds

DEFAULT_BETA = 1.0
_DIAL = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, DEFAULT_SENSITIVITY, 0.995, 0.998, 1.0)
_FOLDS = 4
_LANDMARKS = 800
_PENALTIES = (0.02, 0.06, 0.2, 1.0)
_SOFT_CASCADE_PRIOR = 0.3
# Of the loss that a setting allows. The rest is a margin, since the cells that a new patient loses go together.
_SPENT_SHARE = 0.5
# Of the cells that a student flags by itself, the share that its teacher would not may be so many times that loss.
_NEEDLESS_FLAGS_PER_LOSS = 10
_MOST_NEEDLESS_FLAGS = 0.2
_LEAST_IN_DOUBT = 0.03  # the share of the cells that go to the teacher, however sure the student is
_FEWEST_CAUGHT = 5
_ENOUGH_CAUGHT = 100
_NEVER = -30.0  # the logit of a class that no validation cell has


@dataclass(frozen=True)
class _Evidence:
    """For one order of the stages."""

    names: list[str]
    seconds: Floats
    seen: Floats  # (cells, stages, classes)


@dataclass(frozen=True)
class _Fold:
    """Stages that were fitted without some cells, and every cell's scores from them."""

    held_out: Flags
    stages: list[Stage]
    scores: Floats  # (stages, cells)

    def thresholds(self, judged: Judged, seconds: Floats, sensitivity: float) -> Floats:
        """In which the held-out cells have no say either."""
        others = ~self.held_out
        return _thresholds(self.scores[:, others], judged.caught[others], seconds, sensitivity)

    def flagged_by_student(self, judged: Judged, clears_to: float, sensitivity: float) -> Flags:
        """Of the held-out cells."""
        others = ~self.held_out
        flags_from = _student_flags_from(self.scores[0, others], judged.is_flagged[others], clears_to, sensitivity)
        if self.stages[0].name != STUDENT or flags_from is None:
            return np.zeros_like(self.held_out)
        return np.asarray(self.held_out & (self.scores[0] > flags_from))


def fit_cascade(
    model: Model,
    data: CropSet,
    held_out: HeldOut,
    images: Integers,
    crop_seconds: float,
    beta: float = DEFAULT_BETA,
    sensitivity: float = DEFAULT_SENSITIVITY,
    student: Student | None = None,
) -> Work[Model]:
    """`data` holds no test cells. `held_out` names some of them by position, and `images` gives those their image.

    A `student` comes first, in place of the pixel groups, which would save next to nothing before it.
    """
    card = model.card
    classes = len(card.classes.names)
    positive = card.classes.positive
    assert positive is not None
    judged = _judged(card, held_out, images, card.flagged_from)
    yield from _check_enough_cells(judged, card.classes.names[positive])

    shortcuts = {}
    seen = {}
    if student:
        seen[STUDENT] = log_softmax(student.held_out)
        first_steps = [student_step(MultiExit(student.recipe, student.weights, model.processor.device))]
        orders: list[tuple[str, ...]] = [(STUDENT,)]
    else:
        for name in GROUPS:
            shortcuts[name], logits = yield from _fit_shortcut(name, data.crops[held_out.cells], judged)
            seen[name] = log_softmax(logits)
        first_steps = [pixel_step(name, shortcut) for name, shortcut in shortcuts.items()]
        # The pixel groups depend on nothing, so any of them may come, in any order.
        orders = [order for count in range(len(GROUPS) + 1) for order in itertools.permutations(GROUPS, count)]
    steps = model.network.steps()
    for step in steps:
        seen[step.name] = log_softmax(held_out.logits[:, step.column, :classes])

    yield Progress("Timing the stages")
    seconds = time_steps([*first_steps, *steps], data.crops, model.processor)

    network_stages = [step.name for step in steps]
    candidates = [[*order, *network_stages] for order in orders]
    evidence, folds = yield from _choose_stages(candidates, seconds, seen, judged, beta, sensitivity)
    stages = _final_stages(evidence, judged, folds)
    scores = _scores_out_of_fold(folds)

    settings = []
    dial = sorted({*_DIAL, sensitivity})
    for done, share in enumerate(dial):
        yield Progress("Trying each setting", done, len(dial))
        thresholds = np.maximum(_thresholds(scores, judged.caught, evidence.seconds, share), PASSES_ALL)
        answers, left_at = _answers_out_of_fold(evidence, folds, judged, share)
        outcome = judged.outcome(answers, left_at, crop_seconds + evidence.seconds.cumsum())
        flags_from = _student_flags_from(scores[0], judged.is_flagged, thresholds[0], share) if student else None
        settings.append(Setting(share, tuple(thresholds.tolist()), outcome, flags_from))

    cascade = CascadeCard(
        parent=card.cascade.parent if card.cascade else card.uid,
        beta=beta,
        stages=tuple(stages),
        settings=tuple(settings),
        sensitivity=sensitivity,
        whole_seconds=crop_seconds + sum(seconds[name] for name in network_stages),
        crop_seconds=crop_seconds,
        grade_shares=_grade_shares(data, len(card.classes.grades)),
        flagged_from=card.flagged_from,
        student=student.recipe if student else None,
    )
    used_shortcuts = {name: shortcut for name, shortcut in shortcuts.items() if name in evidence.names}
    return replace(
        model, card=replace(card, cascade=cascade), shortcuts=used_shortcuts, student=student.weights if student else {}
    )


def settle(
    model: Model, sensitivity: float, data: CropSet, test: HeldOut, images: Integers
) -> Work[tuple[Model, HeldOut]]:
    """A new model at this setting, with its figures on the test cells, whose combined logits become the cascade's."""
    card = model.card
    classes = len(card.classes.names)
    positive = card.classes.positive
    assert card.cascade is not None and positive is not None
    nearest_setting = replace(card.cascade, sensitivity=sensitivity).setting
    cascade = replace(card.cascade, sensitivity=nearest_setting.sensitivity)
    model_at_setting = replace(model, card=replace(card, cascade=cascade))
    opinions = yield from model_at_setting.examine(data.crops)
    seconds = cascade.crop_seconds + np.cumsum([stage.seconds for stage in cascade.stages])
    judged = _judged(card, test, images, cascade.flagged_from)
    outcome = judged.outcome(opinions.probabilities, opinions.stages, seconds)
    probabilities = card.with_darkness(opinions.probabilities, opinions.darkness, data.slide_of_cell)[:, :classes]
    logits = test.logits.copy()
    logits[:, -1, :classes] = card.logits_giving(probabilities)
    card = replace(
        card,
        uid=str(uuid.uuid4()),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        cascade=replace(cascade, test=outcome),
    )
    if card.outcomes is None:  # a model from outcomes keeps its own test, since these labels may be stand-ins
        card = replace(
            card,
            test=figures(probabilities, test.labels, positive),
            test_intervals=intervals(probabilities, test.labels, test.patients, positive),
            test_ece_floor=ece_noise_floor(probabilities),
            sides={**card.sides, "test": SideCounts.of(test.patients, test.labels, classes)},
        )
    return replace(model, card=card), replace(test, logits=logits)


def _judged(card: ModelCard, cells: HeldOut, images: Integers, flagged_from: float) -> Judged:
    assert card.classes.positive is not None
    whole = card.class_probabilities(cells.logits)[:, -1]
    return Judged(cells.labels, cells.patients, images, whole, card.classes.positive, flagged_from)


def _check_enough_cells(judged: Judged, positive_name: str) -> Work[None]:
    caught = judged.caught.sum()
    if caught < _FEWEST_CAUGHT or judged.is_negative.sum() < _FEWEST_CAUGHT:
        raise TrainingError(
            f"The model flags only {caught} of the {positive_name} validation cells. A cascade "
            f"needs {_FEWEST_CAUGHT} of each kind to start, and hundreds to be trusted. Label more, and train again."
        )
    if caught < _ENOUGH_CAUGHT:
        yield Notice(
            f"The cascade's thresholds rest on only {caught} {positive_name} cells, so it may miss more of them than "
            "it was set to. Label more cells, from more patients."
        )


def _choose_stages(
    orders: list[list[str]],
    seconds: dict[str, float],
    seen: dict[str, Floats],
    judged: Judged,
    beta: float,
    sensitivity: float,
) -> Work[tuple[_Evidence, list[_Fold]]]:
    """The order of stages that costs least out of fold, with its folds."""
    held_out_by_fold = _held_out_by_fold(judged)
    candidates = []
    costs = []
    for done, names in enumerate(orders):
        yield Progress("Choosing the stages", done, len(orders))
        evidence = _Evidence(
            names=names,
            seconds=np.array([seconds[name] for name in names]),
            seen=np.stack([seen[name] for name in names], 1),
        )
        folds = []
        cost = 0.0
        for held_out in held_out_by_fold:
            stages, scores = _fit_stages(evidence, judged, beta, ~held_out)
            fold = _Fold(held_out, stages, scores)
            folds.append(fold)
            thresholds = fold.thresholds(judged, evidence.seconds, sensitivity)
            cost += held_out.sum() * mean_cost(scores[:, held_out], thresholds, evidence.seconds)
        candidates.append((evidence, folds))
        costs.append(cost)
    return candidates[costs.index(min(costs))]


def _thresholds(scores: Floats, caught: Flags, seconds: Floats, sensitivity: float) -> Floats:
    return cheapest(scores, caught, seconds, 1 - _SPENT_SHARE * (1 - sensitivity))


def _scores_out_of_fold(folds: list[_Fold]) -> Floats:
    """Each cell's, from the stages that were fitted without it. Those that fitted it would score it too well."""
    scores = np.empty_like(folds[0].scores)
    for fold in folds:
        scores[:, fold.held_out] = fold.scores[:, fold.held_out]
    return scores


def _final_stages(evidence: _Evidence, judged: Judged, folds: list[_Fold]) -> list[Stage]:
    """With the folds' mean weights. A fit on all cells may settle on a scale that their thresholds would not suit."""
    stages = []
    for index, stage in enumerate(folds[0].stages):
        weights = np.mean([fold.stages[index].weights for fold in folds], axis=0)
        bias = np.mean([fold.stages[index].bias for fold in folds])
        answer = _fit_answer(evidence.seen[:, : index + 1], judged.labels) if stage.answer else ()
        stages.append(replace(stage, weights=tuple(weights.tolist()), bias=float(bias), answer=answer))
    return stages


def _student_flags_from(scores: Floats, is_flagged: Flags, clears_to: float, sensitivity: float) -> float | None:
    """The lowest score of a student above which its teacher flags nearly all cells too. None if it is never so sure.

    The cells that score between `clears_to` and that are in doubt.
    """
    allowed = min(_NEEDLESS_FLAGS_PER_LOSS * (1 - sensitivity), _MOST_NEEDLESS_FLAGS)
    falling = np.argsort(-scores, kind="stable")
    most = (scores > clears_to).sum() - round(_LEAST_IN_DOUBT * len(scores))
    falling = falling[: max(most, 0)]
    needless_share = (~is_flagged[falling]).cumsum() / np.arange(1, len(falling) + 1)
    (within,) = np.nonzero((needless_share <= allowed) & is_flagged[falling])
    if sensitivity == 1 or len(within) < _FEWEST_CAUGHT:
        return None
    return float(scores[falling[within[-1]]])


def _answers_out_of_fold(
    evidence: _Evidence, folds: list[_Fold], judged: Judged, sensitivity: float
) -> tuple[Floats, Integers]:
    """Each cell's probabilities, and the stage at which it leaves, in a cascade that was fitted without it."""
    answers = judged.whole.copy()
    left_at = np.zeros(len(answers), np.int64)
    for fold in folds:
        thresholds = fold.thresholds(judged, evidence.seconds, sensitivity)
        left_at[fold.held_out] = last_stage_reached(fold.scores[:, fold.held_out], thresholds)
        is_flagged = fold.flagged_by_student(judged, thresholds[0], sensitivity)
        left_at[is_flagged] = 0
        for index, stage in enumerate(fold.stages[:-1]):
            leaves = fold.held_out & (left_at == index)
            seen = evidence.seen[leaves, : index + 1]
            answers[leaves] = np.exp(
                early_answer(stage, seen, judged.positive, judged.flagged_from, is_flagged[leaves])
            )
    return answers, left_at


def _grade_shares(data: CropSet, grades: int) -> tuple[float, ...]:
    """How a cell that leaves early divides its probability of being positive. One more of each keeps all above 0."""
    counts = np.bincount(data.grades[data.grades >= 0], minlength=grades) + 1
    return tuple((counts / max(counts.sum(), 1)).tolist())


def _held_out_by_fold(judged: Judged) -> list[Flags]:
    """By patient, unless that would leave a fold's thresholds with too little to go on."""
    caught = judged.caught
    negative = judged.is_negative
    folds = patient_folds(judged.patients, caught.astype(np.int64), _FOLDS, seed=0)

    def leaves_enough(fold: int) -> bool:
        others = folds != fold
        return bool(caught[others].sum() >= 2 and negative[others].sum() >= 2)

    if not all(leaves_enough(fold) for fold in np.unique(folds)):
        cells_by_kind = np.lexsort([negative, caught])
        folds[cells_by_kind] = np.arange(len(caught)) % _FOLDS
    return [folds == fold for fold in np.unique(folds)]


def _fit_shortcut(name: str, crops: NDArray[np.uint8], judged: Judged) -> Work[tuple[Shortcut, Floats]]:
    """With its out-of-fold logits.

    It imitates the whole network's held-out logits by ridge regression. Those say more than labels do, and it is the
    network's flags that must be kept.
    """
    take = GROUPS[name]
    parts = yield from Processor().in_batches(lambda rows: take(crops[rows]), len(crops), f"Taking the {name}")
    features = np.vstack(parts)
    landmarks = np.random.default_rng(0).permutation(features)[:_LANDMARKS]
    spread = (features.std(0) + 1e-3) * features.shape[1] ** 0.5
    unfitted = Shortcut(features.mean(0), spread, landmarks, weights=np.zeros(0), bias=np.zeros(0))
    basis = _kernel_basis(unfitted.likeness(landmarks))
    inputs = unfitted.likeness(features) @ basis
    targets = np.log(np.maximum(judged.whole, 1e-6))
    targets = targets - targets.mean(1, keepdims=True)
    folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in _held_out_by_fold(judged)]
    tried = {penalty: cross_val_predict(Ridge(penalty), inputs, targets, cv=folds) for penalty in _PENALTIES}
    best = min(tried, key=lambda penalty: np.square(tried[penalty] - targets).mean())
    fitted = Ridge(best).fit(inputs, targets)
    weights = (basis @ fitted.coef_.T).astype(np.float32)
    return replace(unfitted, weights=weights, bias=fitted.intercept_.astype(np.float32)), tried[best]


def _kernel_basis(landmark_kernel: Array) -> Floats:
    """Nyström's map, after which a ridge penalty on the weights is the kernel's own norm."""
    values, vectors = np.linalg.eigh(landmark_kernel.astype(np.float64))
    stable = values > 1e-3
    return np.asarray(vectors[:, stable] / np.sqrt(values[stable]))


def _fit_stages(evidence: _Evidence, judged: Judged, beta: float, rows: Flags) -> tuple[list[Stage], Floats]:
    """From these rows, with every cell's scores. A positive cell that the whole network misses teaches nothing."""
    count = len(evidence.names)
    positive = judged.positive
    taught = rows & (judged.caught | judged.is_negative)
    soft = SoftCascade(
        groups=[[stage] for stage in range(count)],
        costs=evidence.seconds.tolist(),
        beta=beta,
        prior=_SOFT_CASCADE_PRIOR,
        cumulative=True,
        threshold_folds=0,  # only its stages are used
    )
    soft.fit(log_odds(evidence.seen[taught], positive), judged.caught[taught])
    stages = []
    scores = []
    for index, (name, linear) in enumerate(zip(evidence.names, soft.stages_, strict=True)):
        so_far = slice(index + 1)
        # The soft cascade standardises its inputs, and a stage on a card takes them as they are.
        weights = linear.weights / soft.spread_[so_far]
        bias = float(linear.bias - weights @ soft.mean_[so_far])
        is_last = index == count - 1
        answer = () if is_last else _fit_answer(evidence.seen[rows, so_far], judged.labels[rows])
        stage = Stage(name, float(evidence.seconds[index]), tuple(weights.tolist()), bias, answer)
        stages.append(stage)
        scores.append(stage_score(stage, evidence.seen[:, so_far], positive))
    return stages, np.array(scores)


def _fit_answer(seen: Floats, labels: Integers) -> tuple[tuple[float, ...], ...]:
    """The classes' probabilities given all that is known so far, which therefore also hold for those that leave."""
    cells, stages, classes = seen.shape
    centring = np.kron(np.eye(stages), np.eye(classes) - 1 / classes)  # back to logits, in which the fit is linear
    fitted = LogisticRegression(max_iter=500).fit(seen.reshape(cells, -1) @ centring, labels)
    answer = np.zeros((stages * classes + 1, classes))
    answer[-1] = _NEVER
    answer[-1, fitted.classes_] = 0
    fitted_classes = fitted.classes_[-len(fitted.coef_) :]  # of two classes, only the second has coefficients
    answer[:, fitted_classes] = np.vstack([centring @ fitted.coef_.T, fitted.intercept_])
    return tuple(map(tuple, answer.tolist()))
