"""Runs the paper's study on a project's labels, and writes its tables."""

from dataclasses import astuple, fields, replace
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import write_table
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.wording import counted
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.copies import plan_with_copies, report_copies
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.plan import TrainingPlan
from cytoreview.workflows.models.spec import StudyOutcome, StudyRequest
from training.device import find_hardware
from training.events import Notice, Work
from training.stats.splits import SIDES, Side
from training.study.results import StudyFolder, Variant
from training.study.run import run_study

_ONE_IN = 5  # of the patients outside a given test folder validates


def study(project: Project, request: StudyRequest) -> Work[StudyOutcome]:
    """Its networks are only measured. None of them becomes one of the project's models."""
    snapshot = yield from with_scales(project)
    folder = StudyFolder(Path(request.folder).resolve())
    hardware = find_hardware(request.device)
    yield hardware
    plan = yield from plan_with_copies(project.cache_folder, snapshot, request.recipe.seed)
    plan = plan.confirmed()
    if request.test_folder:
        plan = _split_by_folder(plan, snapshot, request.test_folder)
    plan.require_separate_sides()
    plan = replace(plan, classes=replace(plan.classes, grades=()))
    copies = report_copies(project.cache_folder, plan.copies)
    if hardware.advice:
        yield Notice(hardware.advice)
    yield from map(Notice, plan.warnings + copies.notes)
    data = yield from build_crop_set(snapshot, plan, request.recipe.input_size)
    if not request.test_folder:
        project.store_split(plan.image_sides)
    yield from run_study(data, request.recipe, request.gammas, request.runs, hardware, plan.source, folder)

    variants = folder.variants()
    rows = [_row_of(variant) for variant in variants]
    write_table(folder.path / "table.csv", [field.name for field in fields(Variant)], rows)
    tables = [str(_write_test_cells(folder, each, plan, snapshot)) for each in variants]
    split = {side: plan.groups_on(side) for side in SIDES}
    return StudyOutcome(str(folder.path), hardware.device, split, variants, tables, copies, plan.warnings)


def _row_of(variant: Variant) -> list[str | float | None]:
    return [str(value).lower() if isinstance(value, bool) else value for value in astuple(variant)]


def _split_by_folder(plan: TrainingPlan, snapshot: Snapshot, name: str) -> TrainingPlan:
    """For a data set that is published with a test folder of its own."""
    inside = {image.group for image in snapshot.images.values() if name in image.path.parent.parts}
    rest = [group for group in plan.sides if group not in inside]
    if not rest or len(rest) == len(plan.sides):
        raise UserError(f'The labelled images must lie partly, but not all, under a folder called "{name}".')
    units_outside = dict.fromkeys(plan.copies.unit_of(group) for group in rest)
    by_unit: dict[str, Side] = {}
    for position, unit in enumerate(units_outside):
        by_unit[unit] = "validation" if position % _ONE_IN == 1 else "train"
    sides = {group: by_unit.get(plan.copies.unit_of(group), "test") for group in plan.sides}
    if "test" not in sides.values():
        raise UserError(
            f'Everything under "{name}" has a copy outside that folder, so nothing there is unseen. Test on the '
            "project's own test patients instead."
        )
    warnings = list(plan.warnings)
    if moved := sum(group in inside and side != "test" for group, side in sides.items()):
        warnings.append(
            f"The test leaves out {counted(moved, plan.source.grouped_by)} of the test folder, which has copies of "
            "pictures outside it."
        )
    return replace(plan, sides=sides, warnings=warnings)


def _write_test_cells(folder: StudyFolder, variant: Variant, plan: TrainingPlan, snapshot: Snapshot) -> Path:
    card, test = folder.runs_of(variant.architecture, variant.loss)[0]
    names = card.classes.names
    path = folder.path / f"{variant.name}.csv"
    answers = card.class_probabilities(test.logits, scaled=variant.temperature_scaling)[:, -1]
    rows = []
    for position, label, answer in zip(test.cells, test.labels, answers, strict=True):
        cell = plan.cells[position]
        image = snapshot.images[cell.image_id]
        rows.append([image.name, cell.x, cell.y, names[label], image.patient, names[answer.argmax()], *answer.round(8)])
    write_table(path, ["image", "x", "y", "label", "patient", "predicted", *(f"p_{name}" for name in names)], rows)
    return path
