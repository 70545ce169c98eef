"""Trains a model on a project's labels, scores its cells, and stores both."""

from dataclasses import replace

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.store import Project
from cytoreview.review.seen_cases import as_trained_on
from cytoreview.workflows.common.images import decoding_once
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.compare_with_current import compare_with_model_in_use
from cytoreview.workflows.models.copies import plan_with_copies, report_copies
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.domain_shift import learn_familiar
from cytoreview.workflows.models.predict import as_predictions
from cytoreview.workflows.models.spec import TrainingOutcome, TrainRequest
from cytoreview.workflows.models.storing import score_and_store
from cytoreview.workflows.models.warm import WarmState
from training.events import Event, Notice, Work, observed
from training.fitting.run import fit, frozen_member_weights, pretrained_weights
from training.hardware import choose_hardware
from training.stats.evaluation import Results, figures
from training.stats.splits import SIDES


class Retrainer:
    """Trains again and again in one process, which the window keeps alive between two runs of `quick`."""

    def __init__(self) -> None:
        self._warm: WarmState | None = None

    def __call__(self, project: Project, request: TrainRequest) -> Work[TrainingOutcome]:
        recipe = request.recipe
        if recipe.preset != "quick" or not recipe.pixel_features or request.from_outcomes:
            self._warm = None
        elif self._warm is None or self._warm.recipe != recipe:
            self._warm = WarmState(recipe)
        return train(project, request, self._warm)


retrain = Retrainer()


def train(project: Project, request: TrainRequest, warm: WarmState | None = None) -> Work[TrainingOutcome]:
    """Labels, split and models change only in the last step, at once, so a failed or cancelled run harms none."""
    if request.from_outcomes:
        from cytoreview.workflows.models.outcomes.train import train_from_outcomes  # which loads scikit-learn

        return train_from_outcomes(project, request)
    return _train_from_labels(project, request, warm)


@decoding_once
def _train_from_labels(project: Project, request: TrainRequest, warm: WarmState | None) -> Work[TrainingOutcome]:
    recipe = request.recipe
    hardware = choose_hardware(request.device)
    yield hardware
    snapshot = yield from with_scales(project)
    plan = yield from plan_with_copies(project.cache_folder, snapshot, recipe.seed)
    plan = plan.prepared_for(recipe)
    if recipe.preset != "quick":
        plan.require_separate_sides()
    copies = report_copies(project.cache_folder, plan.copies)
    if hardware.advice:
        yield Notice(hardware.advice)
    yield from map(Notice, plan.warnings + copies.notes)

    weights = yield from pretrained_weights(recipe, request.weights_folder)
    member_weights = yield from frozen_member_weights(recipe, request.weights_folder)
    data = yield from build_crop_set(snapshot, plan, recipe.input_size, project.cache_folder)
    last = warm.last_fit if warm else None
    fitted = yield from fit(
        data, recipe, hardware, plan.source, weights, project.cache_folder, tuple(plan.warnings), member_weights, last
    )
    learnt_from = [snapshot.images[image_id] for image_id, side in plan.image_sides.items() if side != "test"]
    reference = yield from learn_familiar(project.cache_folder, plan.source, learnt_from, is_varied=recipe.varied)
    card = as_trained_on(replace(fitted.model.card, familiar=reference), snapshot, learnt_from)
    model = replace(fitted.model, card=card)

    events: list[Event] = []
    comparing = compare_with_model_in_use(snapshot, plan, card, fitted.results.validation, hardware.device)
    comparison = yield from observed(comparing, events.append)
    is_worse = comparison is not None and comparison.is_worse
    is_wanted = request.use_even_if_worse or not is_worse

    cell_ids = np.array([cell.id for cell in plan.cells])
    known = as_predictions(snapshot, card, cell_ids, fitted.opinions)
    results = _by_cell_id(fitted.results, cell_ids)
    storing = score_and_store(project, model, known, results, plan.image_sides, is_wanted=is_wanted, warm=warm)
    scoring = yield from storing

    by_exit = card.class_probabilities(results.test.logits).swapaxes(0, 1)
    return TrainingOutcome(
        card=card,
        device=hardware.device,
        split={side: plan.groups_on(side) for side in SIDES},
        exits=[figures(probabilities, results.test.labels, card.classes.positive) for probabilities in by_exit],
        scoring=scoring,
        comparison=comparison,
        in_use=scoring.in_use,
        copies=copies,
        warnings=[event.text for event in events if isinstance(event, Notice)],
    )


def _by_cell_id(results: Results, cell_ids: Ids) -> Results:
    """Training knows a cell only by its position in the plan."""
    return Results(
        validation=replace(results.validation, cells=cell_ids[results.validation.cells]),
        test=replace(results.test, cells=cell_ids[results.test.cells]),
    )
