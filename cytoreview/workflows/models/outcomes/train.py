"""Trains a model on the outcomes of a project's cases, and on whatever cells are labelled."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.predictions import Predictions
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.cases.probability import epithelial_cells, makeup_of
from cytoreview.review.first_look.groups import Groups
from cytoreview.review.outcome_text import advice_on, warnings_of
from cytoreview.review.seen_cases import as_trained_on
from cytoreview.wording import counted
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.compare_with_current import compare_with_model_in_use
from cytoreview.workflows.models.copies import describe_unchecked, find_copies, report_copies
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.domain_shift import learn_familiar
from cytoreview.workflows.models.outcomes.plan import (
    OutcomeCase,
    OutcomePlan,
    cases_with_outcomes,
    confirmed_cells,
    plan_outcomes,
    require_a_split,
    require_enough,
    two_classes,
)
from cytoreview.workflows.models.outcomes.sample_cache import candidates_of, read_sample, sample_cases
from cytoreview.workflows.models.outcomes.sampling import cut_candidates
from cytoreview.workflows.models.outcomes.screened import Screened, read_screened
from cytoreview.workflows.models.spec import TrainingOutcome, TrainRequest
from cytoreview.workflows.models.storing import score_and_store
from cytoreview.workflows.screening.features import NOT_IN_A_PROJECT, backbone_of
from training.card import ModelCard
from training.events import Event, Hardware, Notice, Progress, Work, finish, observed
from training.fitting.feature_cache import View
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.quick import INT8_TOLERANCE, int8_error
from training.fitting.run import pretrained_weights
from training.hardware import choose_hardware
from training.memory import memory_explained
from training.model import Model
from training.outcomes.fitting import Case, LabelledCells
from training.outcomes.run import Archive, FittedToOutcomes, fit_outcomes
from training.runtime.pixel_features import Crops
from training.runtime.processor import Processor
from training.seen import case_digest
from training.stats.comparison import Comparison
from training.stats.evaluation import HeldOut, Results
from training.stats.splits import SIDES

_CACHE = "outcomes"
_PROBED_CASES = 16
_PROBES_OF_A_CASE = 8


class _Fit(NamedTuple):
    fitted: FittedToOutcomes
    plan: OutcomePlan  # without the cases that cannot be read
    problems: list[str]


def train_from_outcomes(project: Project, request: TrainRequest) -> Work[TrainingOutcome]:
    """Split and models change only in the last step, at once, so a failed or cancelled run harms none."""
    started = time.monotonic()
    hardware = choose_hardware(request.device)
    yield hardware
    yield Progress("Listing the cases")
    screened = _read_screened(project.snapshot(), request)
    _cases_of(project.snapshot(), screened, request)  # so that too few are refused before any slow work
    snapshot = yield from with_scales(project, screened.model.card.source if screened else None)
    cases, notes = _cases_of(snapshot, screened, request)
    plan = yield from _plan_with_copies(project.cache_folder, snapshot, cases, request.recipe.seed)
    require_a_split(plan)
    copies = report_copies(project.cache_folder, plan.labelled.copies)
    if hardware.advice:
        yield Notice(hardware.advice)
    yield from map(Notice, [*plan.labelled.warnings, *notes, *copies.notes])

    folder = project.cache_folder / _CACHE
    if screened:
        fitted, plan, problems = yield from _fit_as_screened(folder, snapshot, plan, request, hardware, screened)
    else:
        fitted, plan, problems = yield from _fit_in_int8(folder, snapshot, plan, request, hardware)

    card = yield from _completed(fitted.model.card, project.cache_folder, snapshot, plan)
    card = replace(card, seconds=time.monotonic() - started)
    assert card.outcomes is not None
    events: list[Event] = []
    comparing = _compare(snapshot, plan, card, fitted.results.validation, hardware.device)
    comparison = yield from observed(comparing, events.append)
    is_sound = card.outcomes.has_learnt and not (comparison and comparison.is_worse)
    sides = {image.id: plan.side_of(image) for image in plan.images if image.id in snapshot.images}
    model = replace(fitted.model, card=card)
    results = Results(_in_project(fitted.results.validation), _in_project(fitted.results.test))
    is_wanted = request.use_even_if_worse or is_sound
    scoring = yield from score_and_store(project, model, Predictions(), results, sides, is_wanted=is_wanted)
    return TrainingOutcome(
        card=card,
        device=hardware.device,
        split={side: plan.labelled.groups_on(side) for side in SIDES},
        exits=fitted.exits,
        scoring=replace(scoring, problems=list(dict.fromkeys([*problems, *scoring.problems]))),
        comparison=comparison,
        in_use=scoring.in_use,
        copies=copies,
        warnings=[*notes, *(event.text for event in events if isinstance(event, Notice)), *advice_on(card)],
    )


def _read_screened(snapshot: Snapshot, request: TrainRequest) -> Screened | None:
    if not request.screened:
        return None
    table = Path(request.patients) if request.patients else None
    return read_screened(
        Path(request.screened), table, request.encoding, snapshot, follow_up_only=request.follow_up_only
    )


def _cases_of(
    snapshot: Snapshot, screened: Screened | None, request: TrainRequest
) -> tuple[list[OutcomeCase], list[str]]:
    """And what is left out. Raises `UserError` if they are too few."""
    two_classes(snapshot)
    cases, notes = cases_with_outcomes(snapshot, follow_up_only=request.follow_up_only)
    if screened:
        cases += screened.cases
        notes += screened.notes
    require_enough(cases, notes)
    return cases, notes


def _plan_with_copies(cache_folder: Path, snapshot: Snapshot, cases: list[OutcomeCase], seed: int) -> Work[OutcomePlan]:
    used = {image.id for case in cases for image in case.images}
    used |= {cell.image_id for cell in confirmed_cells(snapshot)}
    found = yield from find_copies(
        cache_folder, [each for each in snapshot.images.values() if each.id in used or each.side]
    )
    screened = defaultdict(list)  # of these, only the very same picture is found
    for image in (image for case in cases if case.screened for image in case.images):
        screened[image.pixel_hash].append(image)
    plan = plan_outcomes(snapshot, cases, [*found.sets, *(each for each in screened.values() if len(each) > 1)], seed)
    plan.labelled.warnings.extend(describe_unchecked(found))
    return plan


def _fit_in_int8(
    folder: Path, snapshot: Snapshot, plan: OutcomePlan, request: TrainRequest, hardware: Hardware
) -> Work[_Fit]:
    """And again in float32 if the two disagree."""
    recipe = request.recipe
    weights = yield from pretrained_weights(recipe, request.weights_folder)
    probes = yield from _probes(snapshot, plan, recipe.input_size)
    frozen = FrozenBackbone(recipe, frozen_weights(recipe, weights), Processor(hardware.device), folder, probes)
    yield from frozen.look(probes, [View()], "Preparing the network")  # or a cache with no feature loses its ranges
    fit = yield from _fit(folder, snapshot, plan, hardware, frozen)
    if frozen.features.is_int8 and _is_moved_by_int8(fit.fitted.model, probes):
        return (yield from _fit(folder, snapshot, plan, hardware, frozen.in_float32()))
    return fit


def _fit_as_screened(
    folder: Path, snapshot: Snapshot, plan: OutcomePlan, request: TrainRequest, hardware: Hardware, screened: Screened
) -> Work[_Fit]:
    """The project's own cells are cropped and looked at as the screened ones were."""
    card = screened.model.card
    recipe = replace(card.recipe, seed=request.recipe.seed, sensitivity=request.recipe.sensitivity)
    source = replace(
        plan.labelled.source,
        crop_um=card.source.crop_um,
        crop_px=card.source.crop_px,
        crop_nuclei=card.source.crop_nuclei,
        divides_by_white=card.source.divides_by_white,
    )
    plan = replace(plan, labelled=replace(plan.labelled, source=source))
    frozen = FrozenBackbone(recipe, backbone_of(screened.model), Processor(hardware.device), folder)
    fit = yield from _fit(folder, snapshot, plan, hardware, frozen)
    return fit._replace(problems=[*screened.problems, *fit.problems])


def _probes(snapshot: Snapshot, plan: OutcomePlan, size: int) -> Work[Crops]:
    """Some crops of the cases that train, on which int8 gets its ranges and is checked."""
    learnt = [case for case in plan.cases if plan.side_of(case.images[0]) != "test"]
    crops = []
    problem = None
    for case in learnt[:: max(len(learnt) // _PROBED_CASES, 1)]:
        yield Progress("Preparing the network")
        cells = candidates_of(snapshot, case.images).first(_PROBES_OF_A_CASE)
        try:
            crops.append(cut_candidates(case.images, cells, plan.labelled.source, size, load_image)[0])
        except UserError as error:  # which is reported with the case
            problem = error
    if problem and not crops:
        raise problem
    return np.concatenate(crops)


def _fit(folder: Path, snapshot: Snapshot, plan: OutcomePlan, hardware: Hardware, frozen: FrozenBackbone) -> Work[_Fit]:
    with memory_explained():
        labelled = yield from _labelled_cells(snapshot, plan, frozen)
        own = [case for case in plan.cases if not case.screened]
        files = yield from sample_cases(folder, snapshot, own, plan.labelled.source, frozen)
        problems = [str(each) for each in files if isinstance(each, UserError)]
        readable = {case: file for case, file in zip(own, files, strict=True) if isinstance(file, Path)}
        plan = replace(plan, cases=[case for case in plan.cases if case.screened or case in readable])
        require_enough(plan.cases, problems[:1])
        require_a_split(plan)
        if problems:
            problems.insert(0, f"Left out, since an image cannot be read: {counted(len(problems), 'case')}.")
        cases = _as_cases(snapshot, plan, readable)
        archive = Archive(plan.labelled.classes, plan.labelled.source, frozen.features, frozen.weights, cases, labelled)
        fitted = yield from fit_outcomes(archive, hardware)
    return _Fit(fitted, plan, problems)


def _is_moved_by_int8(model: Model, probes: Crops) -> bool:
    logits = finish(model.logits(probes))
    return int8_error(model.card.recipe, model.weights, probes, logits, model.processor) > INT8_TOLERANCE


def _labelled_cells(snapshot: Snapshot, plan: OutcomePlan, frozen: FrozenBackbone) -> Work[LabelledCells]:
    labelled = plan.labelled
    size = frozen.recipe.input_size
    crops = np.zeros((0, size, size, 3), np.uint8)
    if labelled.cells:
        crops = (yield from build_crop_set(snapshot, labelled, size)).crops
    (features,) = yield from frozen.look(crops, [View()], "Looking at the labelled cells")
    frozen.cache.save()
    numbers = plan.patient_numbers()
    return LabelledCells(
        cells=np.array([cell.id for cell in labelled.cells], np.int64),
        is_positive=np.array(labelled.labels) == labelled.classes.positive,
        patients=np.array([numbers[group] for group in labelled.groups], np.int64),
        features=features,
    )


def _as_cases(snapshot: Snapshot, plan: OutcomePlan, files: Mapping[OutcomeCase, Path]) -> list[Case]:
    numbers = plan.patient_numbers()
    groups = Groups(snapshot)
    cases = []
    for case in plan.cases:
        if case.screened:
            sample = case.screened.sample
            makeup = case.screened.makeup
        else:
            sample = partial(read_sample, files[case])
            makeup = makeup_of(snapshot, epithelial_cells(snapshot, case.images), lambda ids: groups.company(ids).group)
        digest = case_digest(image.pixel_hash for image in case.images)
        side = plan.side_of(case.images[0])
        cases.append(Case(digest, *case.outcome, numbers[case.group], side, makeup, sample))
    return cases


def _in_project(held_out: HeldOut) -> HeldOut:
    return HeldOut(*(column[held_out.cells != NOT_IN_A_PROJECT] for column in vars(held_out).values()))


def _completed(card: ModelCard, cache_folder: Path, snapshot: Snapshot, plan: OutcomePlan) -> Work[ModelCard]:
    """With what only the project knows: its warnings, and the pictures that it learnt from."""
    assert card.outcomes is not None
    learnt_from = [image for image in plan.images if plan.side_of(image) != "test"]
    reference = yield from learn_familiar(cache_folder, card.source, learnt_from, is_varied=True)
    raised = warnings_of(card.outcomes)
    yield from map(Notice, [*raised, *advice_on(card)])
    card = replace(card, familiar=reference, warnings=(*raised, *plan.labelled.warnings))
    return as_trained_on(card, snapshot, learnt_from)


def _compare(
    snapshot: Snapshot, plan: OutcomePlan, card: ModelCard, held_out: HeldOut, device: str
) -> Work[Comparison | None]:
    """On the labelled cells, which come last among those held out."""
    if snapshot.model_in_use is None or not (card.outcomes and card.outcomes.has_learnt):
        return None
    if not card.gives_probabilities:
        yield Notice("The new model was not compared with the last one. Too few cells are labelled for that.")
        return None
    count = len(plan.labelled.cells)
    labelled = HeldOut(np.arange(count), held_out.patients[-count:], held_out.labels[-count:], held_out.logits[-count:])
    return (yield from compare_with_model_in_use(snapshot, plan.labelled, card, labelled, device))
