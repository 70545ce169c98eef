"""A cell's measurements against the Paris criteria. It suggests, and never labels."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from cytoreview.measurements import MEASUREMENTS, Values
from cytoreview.outline import Flag, Measurements, stored_values
from cytoreview.project.cell_columns import TYPES, Ids
from cytoreview.project.cell_map import Rectangle
from cytoreview.project.labels import FEATURES, NOT_UROTHELIAL
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.first_look.benign import BenignCells
from cytoreview.review.first_look.groups import Group, Groups, describe_group
from cytoreview.review.first_look.priority import Ranking, type_in_words
from cytoreview.review.paris_rules import Grade, ParisRules
from cytoreview.wording import listed
from training.stats.calibration import Floats

# The measurement by which each Paris feature is judged.
MEASURED_BY = {
    "hyperchromasia": "hyperchromasia",
    "coarse-chromatin": "coarseness",
    "irregular-membrane": "irregularity",
}
FLAG_TITLES: dict[Flag, str] = {
    "overlap": "overlap",
    "edge": "cut by the edge",
    "blurred": "out of focus",
    "uncertain": "hard to see",
    "no-nucleus": "no nucleus",
}
_UNRELIABLE: dict[Flag, str] = {
    "overlap": "The cell overlaps another",
    "edge": "The cell is cut by the edge",
    "blurred": "The nucleus is out of focus",
    "uncertain": "The outline is hard to see",
    "no-nucleus": "The outline has no nucleus",
}
CANNOT_BE_MEASURED = "Cannot be measured"
NO_GRADE_FITS = "No grade fits"
_OF_ANOTHER_TYPE = "Not urothelial"


@dataclass(frozen=True)
class Setting:
    """What the worksheet must know of a cell besides its outline."""

    reference_doubt: str = ""
    benign_diameter: float | None = None  # in pixels
    benign_density: float | None = None  # stands in for a doubtful reference's
    is_crowded: bool = False
    other_type: str = ""  # in words, if it is not urothelial
    is_set_aside: bool = False  # for its type, so that it gets no grade at all


@dataclass(frozen=True)
class Worksheet:
    measured: Measurements
    mpp: float | None
    reference: Cell | None
    rules: ParisRules
    setting: Setting = Setting()

    def value(self, name: str) -> float | None:
        """Of one of the `MEASUREMENTS`."""
        value: float = MEASUREMENTS[name].values(_OneCell(self)).item()
        return None if math.isnan(value) else value

    @property
    def hyperchromasia(self) -> float | None:
        return self.feature_values["hyperchromasia"]

    @cached_property
    def feature_values(self) -> dict[str, float | None]:
        return {feature: self.value(MEASURED_BY[feature]) for feature in FEATURES}

    @property
    def features_met(self) -> list[str]:
        return [name for name, value in self.feature_values.items() if self.rules.features[name].is_met_by(value)]

    def is_in_doubt(self, feature: str) -> bool:
        """Whether the feature's value rests on an unreliable outline, or on a doubtful reference cell."""
        if feature == "hyperchromasia" and self._reference_doubt:
            return True
        return bool(self.measured.flags)

    @cached_property
    def cannot_be_measured(self) -> list[str]:
        """The reasons, if there are any."""
        reasons = [_UNRELIABLE[flag] for flag in self.measured.flags]
        if self.measured.density is None:
            return reasons or [_UNRELIABLE["no-nucleus"]]
        if self._reference_doubt and not self._is_abnormal_whatever_the_reference():
            reasons.append(self._reference_doubt)
        return reasons

    @cached_property
    def nucleus_findings(self) -> list[str]:
        """What is amiss with the nucleus, which needs no outline of the cytoplasm: "enlarged", "dark" and so on."""
        findings = []
        benign_diameter = self.setting.benign_diameter
        if benign_diameter and self.measured.nucleus_diameter >= self.rules.normal.enlarged_from * benign_diameter:
            findings.append("enlarged")
        if self.is_dark:
            findings.append("probably dark" if self._reference_doubt else "dark")
        if "irregular-membrane" in self.features_met:
            findings.append("irregular")
        if "coarse-chromatin" in self.features_met:
            findings.append("coarse")
        return findings

    @property
    def suggestion(self) -> Grade | None:
        """None where the worksheet abstains. `verdict` and `remarks` then say why."""
        if self.setting.is_set_aside or self.cannot_be_measured:
            return None
        grade = self._grade_with(len(self.features_met))
        if grade is self.rules.grades[0] and self._against_normal():
            return None
        return grade

    @property
    def verdict(self) -> str:
        """The suggested grade's title, or what stands in its place."""
        if grade := self.suggestion:
            return grade.title
        if self.setting.is_set_aside:
            return _OF_ANOTHER_TYPE
        if self.cannot_be_measured:
            return CANNOT_BE_MEASURED
        return _OF_ANOTHER_TYPE if self.setting.other_type else NO_GRADE_FITS

    @property
    def remarks(self) -> list[str]:
        """Why there is no suggestion, and what the nucleus alone shows. Each is a sentence without its full stop."""
        if self.suggestion:
            return []
        if self.setting.is_set_aside:
            return [f"It is taken for {self.setting.other_type}", *self._describe_enlarged_nucleus()]
        if not self.cannot_be_measured:
            return self._against_normal()
        return [*self.cannot_be_measured, *self._describe_nucleus()]

    @property
    def _reference_doubt(self) -> str:
        if self.reference is None:
            return self.setting.reference_doubt or "There is no reference cell"
        return self.setting.reference_doubt

    def _grade_with(self, features: int) -> Grade:
        return self.rules.grade_of(self.measured.nc_ratio or 0, features)

    def _is_abnormal_whatever_the_reference(self) -> bool:
        others = len(set(self.features_met) - {"hyperchromasia"})
        grade = self._grade_with(others)
        return grade is not self.rules.grades[0] and grade is self._grade_with(others + 1)

    @property
    def is_dark(self) -> bool:
        """With a doubtful reference cell, it is judged against the usual darkness of a benign nucleus."""
        if not self._reference_doubt:
            return "hyperchromasia" in self.features_met
        if self.measured.density is None or self.setting.benign_density is None:
            return False
        return self.rules.features["hyperchromasia"].is_met_by(self.measured.density / self.setting.benign_density)

    def _describe_nucleus(self) -> list[str]:
        if not self.nucleus_findings:
            return []
        return [f"The nucleus is {listed(self.nucleus_findings)}"]

    def _describe_enlarged_nucleus(self) -> list[str]:
        """A small, dark nucleus is the rule in the other types, and is worth no remark."""
        return self._describe_nucleus() if "enlarged" in self.nucleus_findings else []

    def _against_normal(self) -> list[str]:
        """A cell that meets no higher grade is not normal for that alone."""
        reasons = self._describe_nucleus()
        if self.setting.other_type:
            reasons.insert(0, f"It is taken for {self.setting.other_type}")
        if self.setting.is_crowded:
            reasons.append("It lies in a crowded group")
        if (self.measured.nc_ratio or 0) >= max(self.rules.nc_marks, default=math.inf):
            reasons.append("The N:C ratio is high")
        return reasons

    def report_lines(self) -> list[str]:
        """A line for each measurement that has one, and is not blank."""
        lines = []
        for measurement in MEASUREMENTS.values():
            value = self.value(measurement.name)
            if measurement.has_own_line and value is not None:
                lines.append(f"{measurement.short_title or measurement.title} {measurement.text(value)}")
        return lines


class _OneCell:
    """A worksheet's cell, as a formula wants it. It need not be saved: the brush measures an outline as it is drawn."""

    def __init__(self, sheet: Worksheet) -> None:
        self._sheet = sheet

    def stored(self, name: str) -> Values:
        (value,) = stored_values(name, [self._sheet.measured])
        return _array_of(value)

    def mpp(self) -> Values:
        return _array_of(self._sheet.mpp or None)

    def reference_density(self) -> Values:
        return _array_of(_density_of(self._sheet.reference))


class _ManyCells:
    """Some of a snapshot's cells, as a formula wants them."""

    def __init__(self, snapshot: Snapshot, ids: Ids, reference_on: Callable[[Image], Cell | None]) -> None:
        self._snapshot = snapshot
        self._ids = ids
        self._reference_on = reference_on

    def stored(self, name: str) -> Values:
        return np.asarray(getattr(self._snapshot.columns, name)[self._ids])

    def mpp(self) -> Values:
        return self._from_image(lambda image: image.mpp or None)

    def reference_density(self) -> Values:
        """Choosing a reference takes time, so it is done only for images that have a measured cell."""
        columns = self._snapshot.columns
        measured = self._ids[columns.outline_origin[self._ids] > 0]
        images = set(np.flatnonzero(np.bincount(columns.image[measured])).tolist())
        return self._from_image(lambda image: _density_of(self._reference_on(image)) if image.id in images else None)

    def _from_image(self, value_of: Callable[[Image], float | None]) -> Values:
        return np.take(self._snapshot.by_image(value_of), self._snapshot.columns.image[self._ids])


def _array_of(value: float | None) -> Values:
    return np.array([math.nan if value is None else value])


def _density_of(cell: Cell | None) -> float | None:
    return cell.measurements.density if cell and cell.measurements else None


def _signs_not_found(sheet: Worksheet) -> set[str]:
    """A priority counts slighter signs than the worksheet does. Named beside it, they would contradict it."""
    is_found = {
        "darkness": sheet.is_dark,
        "nc_ratio": (sheet.measured.nc_ratio or 0) >= min(sheet.rules.nc_marks, default=0),
        "irregularity": "irregular-membrane" in sheet.features_met,
        "coarseness": "coarse-chromatin" in sheet.features_met,
    }
    return {sign for sign, found in is_found.items() if not found}


_FEW_CELLS = 50
_measured_by = attrgetter("image_id", "x", "y", "plane", "found_size", "cell_type", "outline_origin", "measurements")


class Worksheets:
    """The worksheets, groups and priorities of a snapshot's cells."""

    def __init__(self, snapshot: Snapshot, rules: ParisRules) -> None:
        self._snapshot = snapshot
        self._rules = rules
        self._benign = BenignCells(snapshot)
        self._groups = Groups(snapshot)

    def update_cells(self, changed: Collection[int], cells: Mapping[int, Cell]) -> None:
        """Updates the snapshot, as its own `update_cells` does. Most changes are labels, which outdate little."""
        are_labels = len(cells) == len(changed) <= _FEW_CELLS and all(map(self._is_only_relabelled, cells.values()))
        self._snapshot.update_cells(changed, cells)
        if are_labels:
            self._benign.forget_labels(changed)
        else:
            self._benign.forget(changed)
            self._groups.forget(changed)

    def _is_only_relabelled(self, cell: Cell) -> bool:
        """A label can make a cell of another type urothelial, and so one of a group."""
        before = self._snapshot.cells.get(cell.id)
        if before is None or cell.cell_type not in (None, "urothelial"):
            return False
        return _measured_by(before) == _measured_by(cell)

    def values(self, name: str, ids: Ids) -> Floats:
        """One of the `MEASUREMENTS` for many cells, with NaN where it is blank."""
        values = MEASUREMENTS[name].values(_ManyCells(self._snapshot, ids, self.reference_on))
        return np.where(self._snapshot.columns.outline_origin[ids] > 0, values, np.nan)

    def value_of(self, cell: Cell, name: str) -> float | None:
        """One of the `MEASUREMENTS`, without the survey of the cell's surroundings that a whole worksheet needs."""
        if cell.measurements is None:
            return None
        return self._sheet(cell, cell.measurements, Setting()).value(name)

    def of(self, cell: Cell) -> Worksheet | None:
        return next(self.of_each([cell]))

    def of_each(self, cells: Sequence[Cell]) -> Iterator[Worksheet | None]:
        """Much quicker than asking for each in turn. A cell that is not measured has none."""
        settings = self._settings(np.array([cell.id for cell in cells], np.int64))
        for cell, setting in zip(cells, settings, strict=True):
            yield self._sheet(cell, cell.measurements, setting) if cell.measurements else None

    def with_outline(self, cell: Cell, measured: Measurements) -> Worksheet:
        """For an outline that is being drawn, and is not saved yet."""
        sheet = self._sheet(cell, measured, next(self._settings(np.array([cell.id]))))
        if sheet.reference and sheet.reference.id == cell.id:
            return replace(sheet, reference=replace(sheet.reference, measurements=measured))
        return sheet

    def priorities(self, ids: Ids) -> Floats:
        """From 0 to 1. A white cell, red cell or debris that has no outline gets 0, and any other such cell NaN."""
        is_measured = self._snapshot.columns.outline_origin[ids] > 0
        priorities = np.where(self._snapshot.are_epithelial(ids), np.nan, 0.0)
        priorities[is_measured] = self._ranking(ids[is_measured]).priorities()
        return priorities

    def why_it_ranks(self, cell: Cell) -> list[str]:
        """The weightiest reason first. There is none if nothing stands out."""
        sheet = self.of(cell) if cell.id in self._snapshot.cells else None
        if sheet is None:
            return []
        return self._ranking(np.array([cell.id])).reasons(leave_out=_signs_not_found(sheet))

    def cluster_ids(self, ids: Ids) -> Ids:
        """The id of each cell's group, or 0 for a single cell."""
        return self._groups.company(ids).group

    def box_around(self, members: Ids) -> Rectangle:
        return self._groups.box(members)

    def group_of(self, cell: Cell) -> Group | None:
        members = self._groups.members(cell.id)
        if not len(members):
            return None
        worst_first = members[np.argsort(-self.priorities(members), kind="stable")]
        measures = self._groups.measures(members)
        standard = self._benign.standard(members[:1])
        mpp = self._snapshot.images[cell.image_id].mpp
        findings = describe_group(measures, mpp, standard.diameter.item(), standard.density.item())
        return Group(tuple(worst_first.tolist()), measures, findings)

    def chosen_references(self, image: Image) -> Ids:
        return self._benign.chosen(image)

    def may_be_reference(self, cell: Cell) -> bool:
        return self._benign.may_be_reference(cell)

    def reference_on(self, image: Image) -> Cell | None:
        return self._benign.reference(image).cell

    def _ranking(self, measured: Ids) -> Ranking:
        return Ranking(self._snapshot, measured, self._benign.standard(measured), self._groups.company(measured))

    def _sheet(self, cell: Cell, measured: Measurements, setting: Setting) -> Worksheet:
        image = self._snapshot.images[cell.image_id]
        return Worksheet(measured, image.mpp, self.reference_on(image), self._rules, setting)

    def _settings(self, ids: Ids) -> Iterator[Setting]:
        """A cell that has been deleted meanwhile gets the defaults."""
        snapshot = self._snapshot
        columns = snapshot.columns
        present = snapshot.present(ids)
        standard = self._benign.standard(present)
        is_crowded = self._groups.company(present).crowding >= self._rules.normal.crowded_from
        is_labelled_other = snapshot.are_of_class(present, NOT_UROTHELIAL)
        is_set_aside = ~snapshot.are_urothelial(present) | is_labelled_other
        positions = {cell_id: position for position, cell_id in enumerate(present.tolist())}
        for cell_id in ids.tolist():
            position = positions.get(cell_id)
            if position is None:
                yield Setting()
                continue
            cell_type = TYPES[columns.cell_type[cell_id]]
            other_type = "another kind of cell" if is_labelled_other[position] else ""
            if cell_type not in (None, "urothelial"):
                other_type = type_in_words(cell_type)
            diameter = standard.diameter.item(position)
            yield Setting(
                reference_doubt=self._benign.reference(snapshot.images[columns.image[cell_id]]).doubt,
                benign_diameter=None if math.isnan(diameter) else diameter,
                benign_density=standard.density.item(position),
                is_crowded=bool(is_crowded[position]),
                other_type=other_type,
                is_set_aside=bool(is_set_aside[position]),
            )
