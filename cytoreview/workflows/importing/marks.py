"""Judges each table and annotation file as a whole, since its rows can all be well formed and all be wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from cytoreview.errors import EXPECTED_ERRORS
from cytoreview.exchange.tables import Table, TableRow
from cytoreview.project.edit import Edit
from cytoreview.project.records import Image, LabelOrigin
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.images import load_image, read_ahead
from cytoreview.workflows.importing.labels import LabelImporter
from cytoreview.workflows.importing.mark_fit import UNKNOWN_CAUSE, Fit, Points, are_empty, fit_of
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.report import SKIP, ImportOptions, ImportReport
from cytoreview.workflows.importing.tables.batch import Batch
from cytoreview.workflows.importing.tables.rows import TableImporter
from training.events import Progress, Work

FILES_FOR_EACH_STEP = 5  # of the progress
_SAMPLED_IMAGES = 20  # of one file
_SAMPLED_SHAPES = 24  # of one picture
_SMALLEST_REGION = 64  # pixels
_FEW_MARKS = 3  # fewer say little about a picture
_MANY_MARKS = 8
_MARKS_TO_TELL_CHANCE = 32
_ON_GLASS_BY_CHANCE = 0.15  # of the marks
_CORNER = 1 / 3  # of a picture's width and height


@dataclass(frozen=True)
class Marks:
    """Those of one file on one picture."""

    file: Path
    image: Image
    points: Points

    @property
    def off_picture(self) -> int:
        return sum(not self.image.contains(x, y) for x, y in self.points.tolist())

    @property
    def is_in_corner(self) -> bool:
        """A wrong unit or scale draws marks towards the top left, where positions count from."""
        if self.points.max() <= 1:
            return True
        corner = np.array([self.image.width, self.image.height]) * _CORNER
        return len(self.points) >= _FEW_MARKS and bool((self.points <= corner).all())


class JudgingImporter(TableImporter):
    """Refuses marks that mostly lie off their picture, and keeps a sample of the rest for `judge`."""

    def __init__(
        self,
        project: Project,
        edit: Edit,
        labels: LabelImporter,
        options: ImportOptions,
        report: ImportReport,
        left_out: Iterable[Path] = (),
        batch: Batch | None = None,
    ) -> None:
        super().__init__(project, edit, labels, options, report, left_out, batch)
        self._samples: list[Marks] = []

    def apply(self, path: Path, table: Table, records: Sequence[Record], *, patients_only: bool = False) -> Work[None]:
        yield from super().apply(path, table, records, patients_only=patients_only)
        has_label_column = "label" in table.columns and not table.program and not patients_only
        if has_label_column and table.rows and not any(row.label for row in table.rows):
            self._report.warnings.append(
                f"{path} has a column of labels, but it is blank in every row, so no cell got a label. If the labels "
                "were colours or formulas in a spreadsheet, type them as text."
            )

    def add_cells(
        self, path: Path, rows: list[tuple[TableRow, Image]], origin: LabelOrigin = "table"
    ) -> list[int | None]:
        all_marks = self._marks_of(path, rows)
        refused = {marks.image.id for marks in self._refused(all_marks)}
        self._samples += _sample_of([marks for marks in all_marks if marks.image.id not in refused])
        accepted = {index: (row, image) for index, (row, image) in enumerate(rows) if image.id not in refused}
        if regions := self._empty_regions(accepted):
            entry = "row" if origin == "table" else "object"
            numbers = [str(accepted.pop(index)[0].number) for index in sorted(regions)]
            self._report.warnings.append(
                f"{path}: shapes around empty background were taken for regions, and left out: {entry} "
                f"{listed(numbers)}. If they are cells, check that the marks are on the right picture and in the "
                "right place."
            )
        cell_ids = dict(zip(accepted, super().add_cells(path, list(accepted.values()), origin), strict=True))
        return [cell_ids.get(index) for index in range(len(rows))]

    def judge(self) -> Work[None]:
        """Warns of the files whose marks do not lie on cells. Files with the same fault share a warning."""
        fits: dict[Path, list[tuple[Marks, Fit]]] = defaultdict(list)
        answers = read_ahead(_fit, self._samples)
        for done, (marks, fit) in enumerate(zip(self._samples, answers, strict=True), start=1):
            if isinstance(fit, Fit):
                fits[marks.file].append((marks, fit))
            if done % FILES_FOR_EACH_STEP == 0:
                yield Progress("Checking that the marks lie on cells", done, len(self._samples))
        places: dict[tuple[str, str], list[str]] = defaultdict(list)
        for file, of_file in fits.items():
            if verdict := _verdict(of_file):
                places[verdict].append(str(file))
                continue
            for marks, fit in of_file:
                if fit.marks < _FEW_MARKS:
                    continue
                if verdict := _verdict([(marks, fit)]):
                    places[verdict].append(f"{file} on {marks.image.name}")
        for (symptom, cause), names in places.items():
            self._report.warnings.append(
                f"The marks of {listed(names)} {symptom}. {cause}. Look at them and, if they are wrong, undo the "
                "import and correct that."
            )

    def _empty_regions(self, rows: Mapping[int, tuple[TableRow, Image]]) -> list[int]:
        """The keys of the wide shapes that have nothing in them. The widest are looked at first."""
        wide = [key for key, (row, image) in rows.items() if _is_wide(row) and self._is_judged(row, image)]
        wide.sort(key=lambda key: min(rows[key][0].size or ()), reverse=True)
        by_image: dict[Image, list[int]] = defaultdict(list)
        for key in wide:
            _, image = rows[key]
            by_image[image].append(key)
        marks_on = Counter(image.id for _, image in rows.values())
        regions = []
        pictures_without = 0
        for image, keys in by_image.items():
            widest = keys[:_SAMPLED_SHAPES]
            answers = _are_empty([rows[key][0] for key in widest], image)
            empty = list(compress(widest, answers))
            are_misplaced = len(empty) > 1 and 2 * len(empty) > min(marks_on[image.id], _SAMPLED_SHAPES)
            if empty and not are_misplaced:  # `judge` names the cause of those
                regions += empty
                continue
            pictures_without += 1
            if pictures_without == _SAMPLED_IMAGES:
                break
        return regions

    def _is_judged(self, row: TableRow, image: Image) -> bool:
        """Only a mark that its position places: neither a known cell's, nor on a picture of one cell."""
        is_placed = image.kind == "field" and row.cell_id not in self._by_uid
        return is_placed and self._options.target_of(row.label, self._before.settings.scheme) != SKIP

    def _marks_of(self, path: Path, rows: Sequence[tuple[TableRow, Image]]) -> list[Marks]:
        points: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for row, image in rows:
            if self._is_judged(row, image) and row.x is not None and row.y is not None:
                points[image.id].append((row.x, row.y))
        return [Marks(path, self._before.images[key], np.array(each, float)) for key, each in points.items()]

    def _refused(self, all_marks: Sequence[Marks]) -> list[Marks]:
        """Where most marks miss the picture, the few that happen to fit are in the wrong places too."""
        suspects = list(all_marks)
        if not _are_mostly_off(suspects):
            suspects = [marks for marks in all_marks if marks.off_picture >= _FEW_MARKS and _are_mostly_off([marks])]
        if not suspects:
            return []
        fits = [fit for fit in read_ahead(_fit, _sample_of(suspects)[:_FEW_MARKS]) if isinstance(fit, Fit)]
        off = sum(marks.off_picture for marks in suspects)
        total = sum(len(marks.points) for marks in suspects)
        sizes = [f"{marks.image.name} ({marks.image.width} by {marks.image.height} pixels)" for marks in suspects]
        finding = f"{suspects[0].file}: {off:,} of {counted(total, 'mark')} lie outside {listed(sizes, 3)}"
        do_others_fit = off < total and not any(fit.mistake or fit.on_background for fit in fits)
        if off < _FEW_MARKS and do_others_fit:
            self._report.warnings.append(f"{finding}, so check the others too. {UNKNOWN_CAUSE}.")
            return []
        self._report.problems.append(
            f"{finding}, so all were left out. {_cause(fits)}. Correct that, and import the file again."
        )
        return suspects


def _are_mostly_off(all_marks: Sequence[Marks]) -> bool:
    off = sum(marks.off_picture for marks in all_marks)
    return off >= 2 and 2 * off > sum(len(marks.points) for marks in all_marks)


def _sample_of(all_marks: Sequence[Marks]) -> Sequence[Marks]:
    step = len(all_marks) // (_SAMPLED_IMAGES + 1) + 1
    return all_marks[::step]


def _fit(marks: Marks) -> Fit | None:
    middle_plane = (marks.image.layout.depth or 1) // 2
    return fit_of(marks.points, marks.image, load_image(marks.image, middle_plane))


def _is_wide(row: TableRow) -> bool:
    return row.size is not None and min(row.size) >= _SMALLEST_REGION


def _are_empty(rows: Sequence[TableRow], image: Image) -> list[bool]:
    """A cell may show in one plane of a stack alone, so nothing is told there."""
    if (image.layout.depth or 1) > 1:
        return []
    boxes = np.array([(row.x, row.y, *(row.size or ())) for row in rows], float)
    try:
        return are_empty(boxes, load_image(image))
    except EXPECTED_ERRORS:
        return []  # a picture that is missing has no say


def _verdict(fits: Sequence[tuple[Marks, Fit]]) -> tuple[str, str] | None:
    """What is wrong with the marks, and its likely cause."""
    total = sum(fit.marks for _, fit in fits)
    cause = _cause([fit for _, fit in fits])
    if 2 * sum(fit.on_something_dark for _, fit in fits) > total:
        return None
    is_in_corner = all(marks.is_in_corner for marks, _ in fits)
    on_background = sum(fit.on_background for _, fit in fits) / total
    if on_background > 0.5:
        corner = ", in the top left corner" if is_in_corner else ""
        return f"mostly lie on empty background{corner}", cause
    if is_in_corner and (total >= _MANY_MARKS or cause != UNKNOWN_CAUSE):
        return "huddle in the top left corner", cause
    # On a crowded picture even random points mostly land on some cell, but true marks hardly ever land on glass.
    is_like_chance = total >= _MARKS_TO_TELL_CHANCE and on_background > _ON_GLASS_BY_CHANCE
    if is_like_chance or (total >= _MANY_MARKS and cause != UNKNOWN_CAUSE):
        return "mostly miss the nuclei", cause
    return None


def _cause(fits: Sequence[Fit]) -> str:
    """A mistake counts if it explains half of the marks."""
    explained: dict[str, int] = defaultdict(int)
    for fit in fits:
        if fit.mistake:
            explained[fit.mistake] += fit.marks
    for mistake, marks in explained.items():
        if 2 * marks >= sum(fit.marks for fit in fits):
            return f"The likely cause is that {mistake}"
    return UNKNOWN_CAUSE
