"""Distils a slow network into a `quick` one, which imitates its answers at a fraction of the cost."""

from typing import NamedTuple

import numpy as np

from training.events import Work, translated
from training.fitting.frozen import FrozenBackbone
from training.fitting.kernel_exits import Targets, fit_kernel_exits
from training.fitting.logits import without_curves
from training.fitting.quick import FOLDS, training_views
from training.model import Model
from training.recipe import FROZEN_MEMBER, RESNET, Recipe, make_recipe
from training.runtime.exits import Weights, under
from training.runtime.graph import Array
from training.runtime.pixel_features import Crops, resized
from training.stats.calibration import Floats, Integers, softmax
from training.stats.evaluation import HeldOut
from training.stats.splits import patient_folds

# Softened answers show the student how the teacher ranks the cells of which it is sure.
_SOFTENING = 2.0


class Student(NamedTuple):
    recipe: Recipe
    weights: Weights
    held_out: Floats  # its logits for the validation cells, from weights that had not seen their patients


class Lessons(NamedTuple):
    """The cells that teach, labelled or not. None is a test patient's, and the labelled ones come first."""

    crops: Crops
    patients: Integers


def student_recipe(teacher: Recipe) -> Recipe:
    return make_recipe("quick", seed=teacher.seed, varied=teacher.varied)


def backbone_in(teacher: Model) -> Weights | None:
    """An ensemble's frozen member is the student's own backbone, so nothing has to be downloaded."""
    if teacher.card.recipe.partner != RESNET:
        return None
    member = under(f"{FROZEN_MEMBER}.", teacher.weights)
    unused = ("exits.", "combination.", "backbone.network.layer4.")
    return {name: each for name, each in member.items() if not name.startswith(unused)}


def fit_student(teacher: Model, backbone: Weights, lessons: Lessons, validation: HeldOut) -> Work[Student]:
    """`validation` names some of the lessons by position. Its logits stand for the teacher's, which are too sure."""
    card = teacher.card
    others = np.setdiff1d(np.arange(len(lessons.crops)), validation.cells)
    logits: Array = np.empty((len(lessons.crops), *validation.logits.shape[1:]), np.float32)
    logits[validation.cells] = validation.logits
    if len(others):
        logits[others] = yield from teacher.logits(lessons.crops[others])
    answers = softmax(np.log(card.class_probabilities(logits)[:, -1] + 1e-9) / _SOFTENING)

    recipe = student_recipe(card.recipe)
    crops = resized(lessons.crops, recipe.input_size)
    frozen = FrozenBackbone(recipe, backbone, teacher.processor, int8_crops=crops)
    by_view = yield from frozen.look(crops, training_views(recipe, len(crops)), "Training a faster network")
    folds = patient_folds(lessons.patients, answers.argmax(1), FOLDS, recipe.seed)
    every_cell = np.arange(len(crops))
    work = fit_kernel_exits(frozen, by_view, [Targets(every_cell, answers)], folds, np.ones(len(crops), bool))
    fit = yield from translated(work, without_curves)
    return Student(recipe, fit.weights, fit.held_out[validation.cells, -1].astype(np.float64))
