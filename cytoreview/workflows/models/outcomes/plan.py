"""Decides which cases and labelled cells a model learns from, and splits their patients."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.labels import ABNORMAL, NORMAL
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.probability import epithelial_cells
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.outcomes import REPORTED_RULE, KnownOutcome, outcome_of
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.models.copy_ties import tie_copies
from cytoreview.workflows.models.plan import (
    TrainingPlan,
    describe_source,
    positive_class,
    settled_sides,
    warnings_about,
    was_steered_by_a_model,
)
from training.crop_set import Classes
from training.outcomes.case_probability import Makeup
from training.outcomes.samples import Sample
from training.stats.splits import SHARES, SIDES, Side, split_patients

FEWEST_PATIENTS = 8  # with each outcome
_FEWEST_THAT_TRAIN = 4
_MOST_LABELLED = 4000


@dataclass(frozen=True)
class ScreenedCells:
    sample: Callable[[], Sample]
    makeup: Makeup


@dataclass(frozen=True)
class OutcomeCase:
    images: tuple[Image, ...]
    outcome: KnownOutcome
    screened: ScreenedCells | None = None  # for a case that is not in the project

    @property
    def group(self) -> str:
        return self.images[0].group


@dataclass(frozen=True)
class OutcomePlan:
    """`labelled` has the confirmed cells that train, and what is common to all: the classes, sides and warnings."""

    cases: list[OutcomeCase]
    labelled: TrainingPlan
    images: list[Image]  # of the cases, and those with labelled cells on any side

    def side_of(self, image: Image) -> Side:
        return self.labelled.sides[image.group]

    def unit_of(self, image: Image) -> str:
        return self.labelled.copies.unit_of(image.group)

    def patient_numbers(self) -> dict[str, int]:
        """By group. Those that share a picture count as one patient."""
        units = {group: self.labelled.copies.unit_of(group) for group in self.labelled.sides}
        numbers = {unit: number for number, unit in enumerate(sorted(set(units.values())))}
        return {group: numbers[unit] for group, unit in units.items()}


def cases_with_outcomes(snapshot: Snapshot, *, follow_up_only: bool) -> tuple[list[OutcomeCase], list[str]]:
    """And a sentence on each kind of case that is left out. Those name images, so they stay off the model's card."""
    cases = []
    without_outcome = 0
    without_cells = []
    for key, images in images_by_case(snapshot).items():
        outcome = outcome_of(snapshot.details.specimen(key), follow_up_only=follow_up_only)
        if outcome is None:
            without_outcome += 1
        elif len(epithelial_cells(snapshot, images)):
            cases.append(OutcomeCase(tuple(images), outcome))
        else:
            without_cells.append(images[0].name)
    notes = []
    if without_outcome:
        notes.append(f"Left out, because no outcome is recorded: {counted(without_outcome, 'case')}.")
    if without_cells:
        notes.append(
            f"Left out, because no epithelial cell was found: {counted(len(without_cells), 'case')} "
            f"({listed(without_cells, 3)}). If their cells were never searched for, find them "
            f"first{flag_hint('the detect command')}."
        )
    images = [image for case in cases for image in case.images]
    if empty := [image.name for image in images if not snapshot.cells_of(image.id)]:
        notes.append(
            f"The cases used for training have {counted(len(empty), 'image')} with no cell ({listed(empty, 3)}). If "
            "those were never searched, a positive case may lack its abnormal cells."
        )
    return cases, notes


def require_enough(cases: Sequence[OutcomeCase], notes: Sequence[str] = ()) -> None:
    positive, negative = _patients_by_outcome(cases)
    if min(positive, negative) < FEWEST_PATIENTS:
        need = (
            f"Training from outcomes needs {FEWEST_PATIENTS} patients with a positive case and {FEWEST_PATIENTS} with "
            f"a negative one, and there are {positive:,} and {negative:,}. Import a patients table with the column "
            '"outcome" or "reported".'
        )
        raise UserError(" ".join([need, *notes]))


def two_classes(snapshot: Snapshot) -> Classes:
    scheme = snapshot.settings.scheme
    names = (NORMAL, ABNORMAL) if scheme.is_paris else tuple(scheme.classes)
    if len(names) != 2:
        raise UserError(
            f"An outcome is positive or negative, but this project has the classes {listed(names, 10)}. Train from "
            "its cell labels, or make a project with the Paris labels."
        )
    return Classes(names, positive_class(names))


def confirmed_cells(snapshot: Snapshot) -> list[Cell]:
    scheme = snapshot.settings.scheme
    return [cell for cell in snapshot.labelled_in_image_order() if cell.is_confirmed and scheme.trains_as(cell.label)]


def plan_outcomes(
    snapshot: Snapshot, cases: Sequence[OutcomeCase], copies: Sequence[Sequence[Image]], seed: int
) -> OutcomePlan:
    """Patients keep the sides that earlier models gave them, and copies of a picture stay together."""
    classes = two_classes(snapshot)
    cells = confirmed_cells(snapshot)
    by_id = {image.id: image for case in cases for image in case.images}
    by_id |= {cell.image_id: snapshot.images[cell.image_id] for cell in cells}
    images = list(by_id.values())
    warnings = warnings_about(snapshot, images)
    if any(case.outcome.is_by_report for case in cases):
        warnings.append(f"{REPORTED_RULE} From those cases, the model also learns their readers' mistakes.")
    settled = settled_sides(snapshot, {image.group for image in images}, warnings)
    for cell in filter(was_steered_by_a_model, cells):
        settled.setdefault(by_id[cell.image_id].group, "train")
    for case in cases:
        if case.screened:
            settled.setdefault(case.group, _lasting_side(case.group))
    ties = tie_copies(images, copies, settled)
    warnings += ties.warnings()
    images = [image for image in images if image.id not in ties.left_out]
    cases = [case for case in cases if not any(image.id in ties.left_out for image in case.images)]

    counts = {ties.unit_of(image.group): [0, 0] for image in images}
    for case in cases:
        counts[ties.unit_of(case.group)][case.outcome.is_positive] += 1
    by_unit = split_patients(counts, ties.settled, seed)
    sides = {group: by_unit[ties.unit_of(group)] for group in sorted({image.group for image in images})}

    cells = [
        each for each in cells if each.image_id not in ties.left_out and sides[by_id[each.image_id].group] != "test"
    ]
    if len(cells) > _MOST_LABELLED:
        warnings.append(
            f"Of {len(cells):,} labelled cells, {_MOST_LABELLED:,} were chosen at random for the model to learn from, "
            "together with the outcomes."
        )
        cells = [cells[row] for row in np.sort(np.random.default_rng(seed).permutation(len(cells))[:_MOST_LABELLED])]
    groups = [by_id[cell.image_id].group for cell in cells]
    labels = [_class_of(snapshot, classes, cell) for cell in cells]
    source = replace(describe_source(snapshot, images), divides_by_white=True)
    return OutcomePlan(cases, TrainingPlan(classes, cells, labels, groups, sides, source, warnings, ties), images)


def require_a_split(plan: OutcomePlan) -> None:
    learnt = [case for case in plan.cases if plan.side_of(case.images[0]) != "test"]
    if len(learnt) == len(plan.cases):
        raise UserError(
            "An earlier model has trained on every patient who has an outcome, so none is left for an honest test. "
            "Add the cases of new patients."
        )
    units = {(case.outcome.is_positive, plan.unit_of(case.images[0])) for case in learnt}
    positive = sum(is_positive for is_positive, _ in units)
    if min(positive, len(units) - positive) < _FEWEST_THAT_TRAIN:
        raise UserError(
            f"Besides the test patients and copies, only {counted(positive, 'patient')} with a positive case and "
            f"{len(units) - positive:,} with a negative one are left to train on. Add the cases of more patients."
        )


def _lasting_side(patient: str) -> Side:
    """The project cannot store the side of a patient whom it does not hold, so that follows from the id."""
    draw = int.from_bytes(hashlib.sha256(patient.encode()).digest()[:4]) / 2**32
    return SIDES[int(np.searchsorted(SHARES.cumsum()[:-1], draw))]


def _class_of(snapshot: Snapshot, classes: Classes, cell: Cell) -> int:
    """A cell that is not urothelial is no sign of cancer either."""
    assert classes.positive is not None
    if snapshot.settings.scheme.trains_as(cell.label) == classes.positive_name:
        return classes.positive
    return 1 - classes.positive


def _patients_by_outcome(cases: Sequence[OutcomeCase]) -> tuple[int, int]:
    positive = {case.group for case in cases if case.outcome.is_positive}
    negative = {case.group for case in cases if not case.outcome.is_positive}
    return len(positive), len(negative)
