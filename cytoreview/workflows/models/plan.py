"""Decides what a project can train: its classes, its cells and their split."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import median

from cytoreview import __version__
from cytoreview.errors import UserError
from cytoreview.project.file_names import folded
from cytoreview.project.labels import ABNORMAL, NORMAL, NOT_UROTHELIAL, LabelScheme, plain_spelling
from cytoreview.project.records import Cell, Image, Settings
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.crop_boxes import box_at
from cytoreview.review.pixel_sizes import describe_scale_spread
from cytoreview.wording import counted, listed
from cytoreview.workflows.models.copy_ties import CopyTies, tie_copies
from training.card import Source
from training.crop_set import Classes
from training.recipe import Recipe
from training.stats.splits import SIDES, Side, split_patients

MIN_CELLS_PER_CLASS = 5
MIN_NOT_UROTHELIAL = 20
MIN_CELLS_PER_GRADE = 10
_FEW_TEST_CELLS = 100
_FEW_TEST_PATIENTS = 5
_ONE_IN = 4  # of the patients whose images were on several sides validates


@dataclass(frozen=True)
class TrainingPlan:
    classes: Classes
    cells: list[Cell]
    labels: list[int]
    groups: list[str]  # each cell's patient, or its image when it has none
    sides: dict[str, Side]
    source: Source
    warnings: list[str]
    copies: CopyTies = field(default_factory=CopyTies)

    @property
    def image_sides(self) -> dict[int, Side]:
        return {cell.image_id: self.sides[group] for cell, group in zip(self.cells, self.groups, strict=True)}

    @property
    def units(self) -> list[str]:
        """What each cell is held out and resampled with: its group, and the groups that share a picture with it."""
        return [self.copies.unit_of(group) for group in self.groups]

    def only(self, chosen: Sequence[bool]) -> "TrainingPlan":
        return replace(
            self,
            cells=list(compress(self.cells, chosen)),
            labels=list(compress(self.labels, chosen)),
            groups=list(compress(self.groups, chosen)),
        )

    def prepared_for(self, recipe: Recipe) -> "TrainingPlan":
        return replace(self, source=replace(self.source, divides_by_white=recipe.varied))

    def confirmed(self) -> "TrainingPlan":
        return self.only([cell.is_confirmed for cell in self.cells])

    def groups_on(self, side: Side) -> list[str]:
        return [group for group, place in self.sides.items() if place == side]

    def require_separate_sides(self) -> None:
        """For the presets that may learn from the training patients alone."""
        remedy = "Label cells of more patients, or use the quick preset, which needs fewer."
        if unlearnable := self.classes_missing_from("train"):
            raise UserError(f"No training patient has cells labelled {listed(unlearnable)}. {remedy}")
        if not self.groups_on("validation"):
            raise UserError(f"No patient is left to calibrate on. {remedy}")

    def classes_missing_from(self, *sides: Side) -> list[str]:
        present = {label for label, group in zip(self.labels, self.groups, strict=True) if self.sides[group] in sides}
        return [name for index, name in enumerate(self.classes.names) if index not in present]


def plan_training(snapshot: Snapshot, seed: int = 0, copies: Sequence[Sequence[Image]] = ()) -> TrainingPlan:
    """Raises `UserError`, saying what to label, if the project cannot train yet.

    `copies` are the sets of images that show one picture. A plan that is trained on needs them: see `plan_with_copies`.
    """
    scheme = snapshot.settings.scheme
    warnings: list[str] = []
    classes = _choose_classes(snapshot, warnings)
    cells = _choose_cells(snapshot, classes, warnings)
    labels = [classes.names.index(scheme.trains_as(cell.label)) for cell in cells]
    groups = [snapshot.images[cell.image_id].group for cell in cells]
    image_ids = dict.fromkeys(cell.image_id for cell in cells)
    images = [snapshot.images[image_id] for image_id in image_ids]
    source = describe_source(snapshot, images)
    warnings += warnings_about(snapshot, images)
    if len(set(groups)) < len(SIDES):
        raise UserError(
            f"The labelled cells come from only {counted(len(set(groups)), source.grouped_by)}. Label cells of at "
            "least 3 patients: training, calibration and the test each need their own."
        )

    settled = settled_sides(snapshot, set(groups), warnings)
    for cell, group in zip(cells, groups, strict=True):
        if was_steered_by_a_model(cell):  # then its patient is no fair sample for a test
            settled.setdefault(group, "train")
    ties = tie_copies(images, copies, settled)
    warnings += ties.warnings()
    plan = TrainingPlan(classes, cells, labels, groups, sides={}, source=source, warnings=warnings, copies=ties)
    plan = plan.only([cell.image_id not in ties.left_out for cell in cells])
    plan = _with_sides(plan, seed)
    _require_a_test(plan)
    _warn_of_a_weak_test(plan)
    return plan


def was_steered_by_a_model(cell: Cell) -> bool:
    """A model chose it for labelling, or suggested its label."""
    return cell.label_origin in ("queue", "accepted")


def _choose_cells(snapshot: Snapshot, classes: Classes, warnings: list[str]) -> list[Cell]:
    scheme = snapshot.settings.scheme
    cells = [cell for cell in snapshot.labelled_in_image_order() if scheme.trains_as(cell.label) in classes.names]
    if disputed := sum(cell.is_disputed for cell in cells):
        warnings.append(
            f"Readers disagree on {counted(disputed, 'cell')}. Such cells are left out until that is settled."
        )
    return [cell for cell in cells if not cell.is_disputed]


def _with_sides(plan: TrainingPlan, seed: int) -> TrainingPlan:
    """Labels that a model suggested stay on the training side alone."""
    units = plan.units
    counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(plan.classes.names))
    for unit, label in zip(units, plan.labels, strict=True):
        counts[unit][label] += 1
    if len(counts) < len(SIDES):
        raise UserError(
            f"The labelled images are copies of each other, and make only {counted(len(counts), 'separate group')}. "
            "Label cells on other pictures, of at least 3 patients: training, calibration and the test each need "
            "their own."
        )
    by_unit = split_patients(counts, plan.copies.settled, seed)
    is_usable = [cell.is_confirmed or by_unit[unit] == "train" for cell, unit in zip(plan.cells, units, strict=True)]
    plan = plan.only(is_usable)
    by_group = {group: by_unit[plan.copies.unit_of(group)] for group in sorted(set(plan.groups))}
    return replace(plan, sides=by_group)


def _require_a_test(plan: TrainingPlan) -> None:
    if not plan.groups_on("test"):
        or_copies = ", or copies of them" if plan.copies.sets else ""
        raise UserError(
            f"Every patient has cells that an earlier model trained on{or_copies}, so none is left for an honest "
            "test. Label cells of a new patient. Or, to choose the test patients afresh, export the cell table and "
            "import it into a new project."
        )
    if unlearnable := plan.classes_missing_from("train", "validation"):
        raise UserError(
            f"Only test patients have cells labelled {listed(unlearnable)}, and they are never trained on. Label "
            "such cells in other patients."
        )


def _choose_classes(snapshot: Snapshot, warnings: list[str]) -> Classes:
    scheme = snapshot.settings.scheme
    by_label = snapshot.label_counts()
    counts: Counter[str | None] = Counter()
    for label, count in by_label.items():
        counts[scheme.trains_as(label)] += count
    names = tuple(name for name in scheme.classes if counts[name] >= _cells_needed(scheme, name))
    required = (NORMAL, ABNORMAL) if scheme.is_paris else scheme.classes
    if len(set(names) & set(required)) < 2:
        have = listed([f"{counts[name]:,} {name}" for name in required])
        raise UserError(
            f"Training needs two classes with at least {MIN_CELLS_PER_CLASS} labelled cells each, and the project "
            f"has {have}. Label more cells."
        )
    for name in scheme.classes:
        is_unused_option = scheme.is_paris and not counts[name]
        if name not in names and not is_unused_option:
            warnings.append(
                f'"{name}" is left out: it has {counted(counts[name], "cell")} and needs '
                f"{_cells_needed(scheme, name)}. Until then, such cells are scored as one of the other classes."
            )
    grades = tuple(label.name for label in scheme.labels if label.is_grade)
    if any(by_label.get(grade, 0) < MIN_CELLS_PER_GRADE for grade in grades):
        grades = ()
    return Classes(names, positive_class(names), grades)


def _cells_needed(scheme: LabelScheme, class_name: str) -> int:
    if scheme.is_paris and class_name == NOT_UROTHELIAL:
        return MIN_NOT_UROTHELIAL
    return MIN_CELLS_PER_CLASS


def positive_class(names: Sequence[str]) -> int | None:
    """The class that screening looks for: the abnormal one, or else the second of two."""
    spellings = [plain_spelling(name) for name in names]
    if ABNORMAL in spellings:
        return spellings.index(ABNORMAL)
    if len(names) == 2:
        return 1
    return None


def describe_source(snapshot: Snapshot, images: list[Image]) -> Source:
    settings = snapshot.settings
    scales = [image.mpp for image in images if image.mpp]
    scaled = [image for image in images if _has_a_scale(image, settings)]
    crop_px = settings.crop_px
    if len(scaled) == len(images):
        crop_px = round(median(box_at(0, 0, image, settings).side for image in images))
    has_patients = any(image.patient is not None for image in images)
    return Source(
        crop_um=settings.crop_um if scaled else None,
        crop_px=crop_px,
        crop_nuclei=settings.crop_nuclei if scaled else None,
        mpp=median(scales) if scales else None,
        kinds=tuple(sorted({image.kind for image in images})),
        grouped_by="patient" if has_patients else "image",
        synthetic=settings.synthetic,
        software=f"CytoReview {__version__}",
    )


def _has_a_scale(image: Image, settings: Settings) -> bool:
    """Known or estimated, so that its crops have a physical size."""
    is_estimated = image.kind == "field" and image.estimated_size and settings.crop_nuclei
    return bool(image.mpp or is_estimated)


def warnings_about(snapshot: Snapshot, images: list[Image]) -> list[str]:
    warnings = _warnings_about_patients(images) + _warnings_about_pictures(images, snapshot.settings)
    if snapshot.settings.synthetic:
        warnings.append("These cells are synthetic. The figures say nothing about real specimens.")
    return warnings


def _warnings_about_patients(images: list[Image]) -> list[str]:
    warnings = []
    if anonymous := sum(image.patient is None for image in images):
        warnings.append(
            f"There is no patient id for {counted(anonymous, 'image')}, so each counts as a patient of its own. If "
            "some share a patient, the test figures are too good."
        )
    patients = {image.patient for image in images if image.patient}
    if alike := _count_ids_that_look_alike(patients):
        warnings.append(
            f"{counted(alike, 'patient id')} differ only in letter case, separators or leading zeros, and count "
            "as different patients. If they are not, the test figures are too good: spell each patient one way."
        )
    return warnings


def _warnings_about_pictures(images: list[Image], settings: Settings) -> list[str]:
    warnings = []
    scales = [image.mpp for image in images if image.mpp]
    if not scales and all(_has_a_scale(image, settings) for image in images):
        warnings.append("The pixel size is unknown, so cells are cropped at an estimated scale. Setting it is safer.")
    elif not scales:
        warnings.append("The pixel size is unknown, so the model suits only images taken at this magnification.")
    elif len(scales) < len(images):
        warnings.append(
            f"The pixel size of {counted(len(images) - len(scales), 'image')} is unknown, so their cells may be "
            "cropped at another scale than the rest. Set their pixel size."
        )
    warnings += describe_scale_spread(scales)
    if len({image.kind for image in images}) > 1:
        warnings.append(
            "Fields and single-cell pictures are mixed. The model may learn to tell those two kinds of picture apart, "
            "instead of the cells."
        )
    return warnings


def _count_ids_that_look_alike(patients: set[str]) -> int:
    """Such as P07 and p-7. Warnings go into the model file, so they may count these but not name them."""
    uses = Counter(_words_and_numbers(patient) for patient in patients)
    return sum(count for count in uses.values() if count > 1)


def _words_and_numbers(patient: str) -> tuple[str, ...]:
    parts = re.findall(r"\d+|[^\W\d_]+", folded(patient))
    return tuple(part.lstrip("0") for part in parts)


def settled_sides(snapshot: Snapshot, groups: set[str], warnings: list[str]) -> dict[str, Side]:
    """Sides from earlier runs. An image carries its past to a new patient, so no trained cell is ever tested."""
    settled: dict[str, Side] = {}
    sides_of_images: dict[str, set[Side]] = defaultdict(set)
    for image in snapshot.images.values():
        if image.group not in groups:
            continue
        if image.patient_side:
            settled[image.group] = image.patient_side
        if image.side:
            sides_of_images[image.group].add(image.side)

    has_lost_a_test_patient = False
    mixed = 0  # new patients, whose images have been on several sides
    for group, sides in sorted(sides_of_images.items()):
        if group in settled:
            if settled[group] == "test" and sides != {"test"}:
                settled[group] = "train"
                has_lost_a_test_patient = True
        elif len(sides) == 1:
            (settled[group],) = sides
        else:
            settled[group] = "validation" if mixed % _ONE_IN == 1 else "train"
            mixed += 1
    if has_lost_a_test_patient:
        warnings.append(
            "A test patient was given images that a model had trained on, so that patient is no longer used for the "
            "test."
        )
    return settled


def _warn_of_a_weak_test(plan: TrainingPlan) -> None:
    patients = {plan.copies.unit_of(group) for group in plan.groups_on("test")}
    cells = sum(plan.sides[group] == "test" for group in plan.groups)
    if cells < _FEW_TEST_CELLS or len(patients) < _FEW_TEST_PATIENTS:
        plan.warnings.append(
            f"The test has only {counted(cells, 'cell')} from {counted(len(patients), plan.source.grouped_by)}, so "
            "its figures and their intervals are rough. Label more cells, from more patients, before relying on them."
        )
    if untested := plan.classes_missing_from("test"):
        plan.warnings.append(
            f"No test patient has cells labelled {listed(untested)}, so the test says nothing about them. Label such "
            "cells in more patients."
        )
