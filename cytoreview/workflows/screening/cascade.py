"""Fits a screening cascade to a project's model, and settles on one of its settings."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.records import Settings
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.seen_cases import as_calibrated_on
from cytoreview.review.trust import LEARNT_NOTHING
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.copies import plan_with_copies
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.library import chosen_model_file, draft_cascade_path, export_model, model_in_project
from cytoreview.workflows.models.outcomes.stand_ins import STAND_INS, plan_of_stand_ins
from cytoreview.workflows.models.plan import TrainingPlan
from cytoreview.workflows.models.predict import predict
from cytoreview.workflows.screening.spec import CascadeOutcome, CascadeRequest
from training.cascade.fitting import DEFAULT_BETA, fit_cascade, settle
from training.cascade.student import Lessons, Student, backbone_in, fit_student
from training.crop_set import CropSet
from training.events import Event, Notice, Progress, Work, observed
from training.model import Model
from training.stats.calibration import Integers
from training.stats.evaluation import HeldOut, Results
from training.stats.flagging import Threshold

_TRAINED_ELSEWHERE = "This model was trained elsewhere. Its cascade is sound only if it has never seen these patients."
_NO_STUDENT = (
    "The cascade lacks its small, fast network, and so saves less time: the model was trained without the weights of "
    "ResNet-18. Train it again with them."
)
_MOST_UNLABELLED = 2000  # that teach a student. The teacher has to score each.


class _Cells(NamedTuple):
    data: CropSet
    ids: Integers
    images: Integers
    seconds: float  # to cut one


def make_cascade(project: Project, request: CascadeRequest) -> Work[CascadeOutcome]:
    """The test patients are not looked at until the setting is fixed."""
    snapshot = project.snapshot()
    draft = draft_cascade_path(project)
    if request.out:
        refuse_project_file(project, snapshot, Path(request.out))
    path = chosen_model_file(project, snapshot, request.model)
    yield Progress("Loading the model")
    model, hardware = Model.load(path).placed(request.device)
    if model.card.outcomes and not model.card.outcomes.has_learnt:
        raise UserError(f"{LEARNT_NOTHING}, so {path} is no use for screening. Choose another model.")
    if hardware.advice:
        yield Notice(f"The CPU does the work, which is slower. {hardware.advice}")
    snapshot = yield from with_scales(project, model.card.source)
    own = _own_results(project, model)
    has_stand_ins = bool(own and model.card.outcomes)
    if own and has_stand_ins:
        plan = plan_of_stand_ins(snapshot, model.card, own)
    else:
        plan = yield from _plan(project, snapshot, model, path)
    about_copies = plan.copies.warnings()
    yield from map(Notice, about_copies)
    events: list[Event] = []
    if not own:
        events.append(Notice(_TRAINED_ELSEWHERE))
    if has_stand_ins:
        events.append(Notice(STAND_INS))
    yield from events
    if request.fit:
        model = _at_threshold_in_use(model, snapshot.settings)
        cells = yield from _cut(snapshot, plan, model, tested=False)
        held_out = yield from _held_out(model, cells, own.validation if own else None)
        beta = DEFAULT_BETA if request.beta is None else request.beta
        teaching = _student_of(model, snapshot, plan, cells, held_out)
        student = yield from observed(teaching, events.append)
        images = cells.images[held_out.cells]
        work = fit_cascade(model, cells.data, held_out, images, cells.seconds, beta, request.sensitivity, student)
        about_cascade = list(model.card.cascade_warnings)
        model = yield from observed(work, events.append)
        raised = [each.text for each in events if isinstance(each, Notice)]
        model = _with_warnings(model, about_copies + raised, about_cascade + raised)
        if has_stand_ins:
            model = _with_stand_ins(model)
        fitted_on = [snapshot.images[image] for image in np.unique(cells.images).tolist()]
        model = replace(model, card=as_calibrated_on(model.card, snapshot, fitted_on))
    if not request.test:
        model.save(draft)
        return CascadeOutcome(model.card, str(draft))

    cells = yield from _cut(snapshot, plan, model, tested=True)
    whole = yield from _held_out(model, cells, None)
    model, test = yield from settle(model, request.sensitivity, cells.data, whole, cells.images)
    stored = model_in_project(project, model.card.uid)
    model.save(stored.path)
    if own:
        Results(own.validation, replace(test, cells=cells.ids)).save(stored.test_results_path)
    project.add_model(stored.uid, plan.image_sides, use=False)
    file, problems = export_model(stored.path, Path(request.out) if request.out else None)
    if not request.use:
        return CascadeOutcome(model.card, str(file), problems)
    scoring = yield from predict(project, stored.path, request.device)
    return CascadeOutcome(model.card, str(file), problems + scoring.problems, scoring.in_use)


def _at_threshold_in_use(model: Model, settings: Settings) -> Model:
    """A user's threshold becomes the new model's own, since its cascade keeps just those flags."""
    card = model.card
    if settings.threshold is None:
        return model
    threshold = Threshold(card.as_trained(settings.threshold, settings.prevalence))
    return replace(model, card=replace(card, threshold=threshold))


def _with_stand_ins(model: Model) -> Model:
    card = model.card
    assert card.cascade is not None
    return replace(model, card=replace(card, cascade=replace(card.cascade, has_stand_ins=True)))


def _with_warnings(model: Model, added: list[str], about_cascade: list[str]) -> Model:
    """The card lists every warning once. Its cascade lists those of them that are about it."""
    card = model.card
    assert card.cascade is not None
    cascade = replace(card.cascade, warnings=tuple(dict.fromkeys(about_cascade)))
    warnings = tuple(dict.fromkeys([*card.warnings, *added]))
    return replace(model, card=replace(card, warnings=warnings, cascade=cascade))


def _plan(project: Project, snapshot: Snapshot, model: Model, path: Path) -> Work[TrainingPlan]:
    """The project's labelled cells and their split, in the model's classes and crops."""
    classes = model.card.classes
    scheme = snapshot.settings.scheme
    if classes.positive is None:
        raise UserError(
            f'{path} has no class that screening looks for. A cascade needs two classes, or one called "abnormal".'
        )
    plan = yield from plan_with_copies(project.cache_folder, snapshot, model.card.recipe.seed)
    plan = plan.confirmed()
    plan = plan.only([scheme.trains_as(cell.label) in classes.names for cell in plan.cells])
    labels = [classes.names.index(scheme.trains_as(cell.label)) for cell in plan.cells]
    is_tested = [plan.sides[group] == "test" for group in plan.groups]
    if classes.positive not in labels or all(is_tested) or not any(is_tested):
        raise UserError(f"This project has too few cells labelled with the classes of {path}. Choose another model.")
    return replace(plan, classes=classes, labels=labels, source=model.card.source)


def _own_results(project: Project, model: Model) -> Results | None:
    """None for a model that was trained elsewhere."""
    path = model_in_project(project, model.card.uid).test_results_path
    return Results.load(path) if path.exists() else None


def _cut(snapshot: Snapshot, plan: TrainingPlan, model: Model, *, tested: bool) -> Work[_Cells]:
    plan = plan.only([(plan.sides[group] == "test") == tested for group in plan.groups])
    started = time.perf_counter()
    data = yield from build_crop_set(snapshot, plan, model.card.recipe.input_size)
    ids = np.array([cell.id for cell in plan.cells])
    return _Cells(data, ids, snapshot.columns.image[ids], (time.perf_counter() - started) / len(ids))


def _student_of(
    model: Model, snapshot: Snapshot, plan: TrainingPlan, labelled: _Cells, held_out: HeldOut
) -> Work[Student | None]:
    """Only `standard` is slow enough to need one."""
    if model.card.recipe.preset != "standard":
        return None
    backbone = backbone_in(model)
    if backbone is None:
        yield Notice(_NO_STUDENT)
        return None
    lessons = yield from _with_unlabelled_cells(snapshot, plan, model, labelled)
    return (yield from fit_student(model, backbone, lessons, held_out))


def _with_unlabelled_cells(snapshot: Snapshot, plan: TrainingPlan, model: Model, labelled: _Cells) -> Work[Lessons]:
    """Only the patients who train give some. Any other may be a test patient, now or later."""
    patients = {
        snapshot.images[image].group: patient
        for image, patient in zip(labelled.images.tolist(), labelled.data.patients.tolist(), strict=True)
    }
    ids = np.setdiff1d(snapshot.cells.ids, labelled.ids)
    ids = ids[snapshot.are_on(ids, lambda image: image.group in patients)]
    ids = np.sort(np.random.default_rng(0).permutation(ids)[:_MOST_UNLABELLED])
    crops = [labelled.data.crops]
    of_cells = labelled.data.patients.tolist()
    for cut in cut_cells(snapshot, ids, model.card.source, model.card.recipe.input_size):
        crops.append(cut.crops)
        of_cells += [patients[cut.part.image.group]] * len(cut.crops)
        yield Progress("Cutting out unlabelled cells", len(of_cells) - len(labelled.ids), len(ids))
    return Lessons(np.concatenate(crops), np.array(of_cells))


def _held_out(model: Model, cells: _Cells, stored: HeldOut | None) -> Work[HeldOut]:
    """The logits that training held out, with today's labels. With none stored, all the cells are new to the model."""
    if stored is None:
        rows = np.arange(len(cells.ids))
        logits = yield from model.logits(cells.data.crops)
    else:
        _, rows, places = np.intersect1d(cells.ids, stored.cells, return_indices=True)
        logits = stored.logits[places]
    return HeldOut(rows, cells.data.patients[rows], cells.data.labels[rows], logits)
