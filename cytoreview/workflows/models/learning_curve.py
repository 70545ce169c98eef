"""Whether more labels would still help."""

import numpy as np

from cytoreview.project.store import Project
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.copies import plan_with_copies
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.spec import CurvePoint, CurveRequest, LearningCurve
from training.crop_set import CropSet
from training.events import Work, as_part_of
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.learning_curve import Learner
from training.fitting.run import pretrained_weights
from training.recipe import PRESETS
from training.runtime.processor import Processor
from training.stats.calibration import Integers
from training.stats.evaluation import patient_resamples
from training.stats.metrics import brier

_SHARES = (0.125, 0.25, 0.5, 1.0)
_FEWEST_LABELS = 12
_RESAMPLES = 300
_CLEARLY = 0.9  # the share of the resamples in which the last step must have lowered the Brier score


def learning_curve(project: Project, request: CurveRequest) -> Work[LearningCurve]:
    """`quick` on growing shares of the training patients' cells, judged on the validation patients'."""
    snapshot = yield from with_scales(project)
    recipe = PRESETS["quick"]
    plan = yield from plan_with_copies(project.cache_folder, snapshot)
    plan.require_separate_sides()
    plan = plan.only([plan.sides[group] != "test" for group in plan.groups]).prepared_for(recipe)
    weights = yield from pretrained_weights(recipe, request.weights_folder)
    data = yield from build_crop_set(snapshot, plan, recipe.input_size, project.cache_folder)
    frozen = FrozenBackbone(recipe, frozen_weights(recipe, weights), Processor(), project.cache_folder, data.crops)
    learner = Learner(frozen, data)
    judged = data.on("validation")
    labels = data.labels[judged]
    draws = patient_resamples(data.patients[judged], _RESAMPLES)
    train = _training_order(data)
    sizes = _sizes_to_try(len(train))
    points = []
    briers = []
    for done, size in enumerate(sizes):
        fitted = yield from as_part_of(
            learner.fit(train[:size]), "Training on fewer labels", 100 * done, 100, 100 * len(sizes), "training"
        )
        answers = fitted[0][judged, -1]  # of the exits combined
        hits = answers.argmax(1) == labels
        low, high = np.quantile([hits[rows].mean() for rows in draws], [0.025, 0.975]).tolist()
        points.append(CurvePoint(size, float(hits.mean()), low, high))
        briers.append(np.array([brier(answers[rows], labels[rows]) for rows in draws]))
    is_rising = len(briers) > 1 and bool((briers[-1] < briers[-2]).mean() >= _CLEARLY)
    return LearningCurve(points, len(judged), is_rising)


def _training_order(data: CropSet) -> Integers:
    """Shuffled. One cell of each class and of two patients come first, so the smallest share can be learnt from."""
    rows = np.random.default_rng(0).permutation(data.on("train"))
    _, first_of_each_class = np.unique(data.labels[rows], return_index=True)
    _, first_of_each_patient = np.unique(data.patients[rows], return_index=True)
    comes_first = np.zeros(len(rows), bool)
    comes_first[first_of_each_class] = True
    comes_first[first_of_each_patient[:2]] = True
    return np.concatenate([rows[comes_first], rows[~comes_first]])


def _sizes_to_try(available: int) -> list[int]:
    wanted = [max(round(share * available), _FEWEST_LABELS) for share in _SHARES]
    return sorted({min(size, available) for size in wanted})
