"""Applies a cell table or a patients table to a project."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cytoreview.errors import EXPECTED_ERRORS
from cytoreview.exchange.tables import Table, TableRow
from cytoreview.project.edit import Edit
from cytoreview.project.labels import FEATURES
from cytoreview.project.records import Cell, Image, LabelOrigin
from cytoreview.project.store import Project
from cytoreview.spatial_index import SAME_AS_MARKED, CircleIndex
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.image_lookup import ImageLookup
from cytoreview.workflows.common.images import describe_file, holds_picture
from cytoreview.workflows.importing.labels import LabelImporter
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.records.storing import RecordImporter
from cytoreview.workflows.importing.report import SKIP, ImportOptions, ImportReport, label_names
from cytoreview.workflows.importing.tables.batch import Batch
from cytoreview.workflows.importing.tables.patients import PatientImporter
from cytoreview.workflows.importing.tables.positions import in_pixels
from training.events import Work

_NO_IMAGE = 0
_FEW_NAMESAKES = 8
_SAME_CELL_PIXELS = 1.0  # forgives a spreadsheet that rounded the coordinates
_YES = re.compile(r"1([.,]0*)?|true|yes")


class _CellIndex:
    """Finds the cell at a point, so that importing a table twice doubles nothing."""

    def __init__(self) -> None:
        self._squares: dict[tuple[int, int, int], list[tuple[float, float, int]]] = defaultdict(list)

    def add(self, image_id: int, x: float, y: float, cell_id: int) -> None:
        self._squares[image_id, int(x), int(y)].append((x, y, cell_id))

    def find(self, image_id: int, x: float, y: float) -> int | None:
        near = [
            (math.hypot(x - other_x, y - other_y), cell_id)
            for column in range(int(x) - 1, int(x) + 2)
            for row in range(int(y) - 1, int(y) + 2)
            for other_x, other_y, cell_id in self._squares.get((image_id, column, row), ())
        ]
        if not near:
            return None
        distance, nearest = min(near)
        return nearest if distance < _SAME_CELL_PIXELS else None


class TableImporter:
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
        """`left_out` are pictures that this import refused. Their rows must not fall to a namesake."""
        self._project = project
        self._edit = edit
        self._labels = labels
        self._options = options
        self._report = report
        self._batch = batch
        before = project.snapshot()
        self._before = before
        self._paths = {
            **project.image_copies(),
            **{image.imported_path: image.id for image in before.images.values()},
            **{image.path: image.id for image in before.images.values()},
            **dict.fromkeys(left_out, _NO_IMAGE),
        }
        self._lookup = ImageLookup(self._paths)
        self._by_hash = {
            each: key for key, image in before.images.items() for each in (image.file_hash, image.pixel_hash)
        }
        self._patients = PatientImporter(edit, before.images.values(), report)
        self._cell_tables: set[Path] = set()
        self._with_features: set[int] = set()
        self._unknown_features: dict[str, None] = {}
        self._by_uid = {cell.uid: cell for cell in before.cells.values()}
        self._index = _CellIndex()
        self._untouched: dict[int, CircleIndex[int]] = defaultdict(lambda: CircleIndex(32))
        self._named: set[int] = set()
        self._unknown: dict[str, list[str]] = defaultdict(list)
        first_positions = project.first_positions()
        for cell in before.cells.values():
            if cell.is_untouched:
                self._untouched[cell.image_id].add(cell.x, cell.y, SAME_AS_MARKED * (cell.found_size or 0), cell.id)
                continue
            self._index.add(cell.image_id, cell.x, cell.y, cell.id)
            if cell.id in first_positions:
                self._index.add(cell.image_id, *first_positions[cell.id], cell.id)

    def apply(self, path: Path, table: Table, records: Sequence[Record], *, patients_only: bool = False) -> Work[None]:
        """One importer serves all of an import's tables, since making it takes as long as the project is large."""
        self._report.problems += table.problems
        has_cells = table.kind == "cells" and not patients_only
        rows = list(self._rows_with_images(path, table, has_cells))
        if records:
            importer = RecordImporter(self._project, self._edit, self._patients, path, self._report)
            yield from importer.add(records, rows)
        else:
            self._patients.assign(path, rows, {})
        self._report.warnings += table.warnings
        if has_cells:
            self._apply_cells(path, table, rows)
        elif table.kind == "cells":
            if path not in self._cell_tables and table.program != "cytoreview":
                self._report.warnings.append(
                    f"{path} was given as the patients table, so its labels and positions were not read. To bring "
                    "them in, import it as a file too."
                )
        elif any(image.kind == "cell" for _, image in rows):
            self._name_columns_with_labels(path, table)

    def _apply_cells(self, path: Path, table: Table, rows: list[tuple[TableRow, Image]]) -> None:
        self._cell_tables.add(path)
        labels = list(dict.fromkeys(row.label for row in table.rows if row.label))
        has_known_label = any(map(self._is_label, labels))
        if not has_known_label:
            self._name_columns_with_labels(path, table)
        if table.doubtful_label and has_known_label:
            self._report.warnings.append(
                f'{path} has no "label" column, so the cells\' labels were read from "{table.doubtful_label}".'
            )
        elif table.doubtful_label:
            self._name_doubtful_labels(path, table.doubtful_label, labels)
            rows = [(replace(row, label=""), image) for row, image in rows if row.x is not None]
        if "x" in table.columns:
            rows = in_pixels(path, table, rows, self._options.frame, self._report)
        else:
            rows = self._of_single_cells(path, rows)
        self.add_cells(path, rows)
        self.report_unknown_labels()

    def _is_label(self, text: str) -> bool:
        return bool(self._options.find_label(text, self._before.settings.scheme) or self._options.mapped(text))

    def _name_columns_with_labels(self, path: Path, table: Table) -> None:
        for heading, values in table.unread.items():
            if sum(map(self._is_label, values)) * 2 >= len(values):
                self._report.warnings.append(
                    f"{path} gave no cell a label, but {heading} holds labels' names. If they are the cells' labels, "
                    'name that column "label" and import the table again.'
                )

    def _name_doubtful_labels(self, path: Path, heading: str, texts: list[str]) -> None:
        if texts:
            self._report.unknown_labels += texts
            values = listed([f'"{text}"' for text in texts])
            self._report.warnings.append(
                f'{path} has no "label" column, and "{heading}" holds none of this project\'s labels, so it was not '
                f"read. If {values} are the cells' labels, map each to one of ours"
                f"{flag_hint('--map OLD=NEW')} and import again."
            )

    def _of_single_cells(self, path: Path, rows: list[tuple[TableRow, Image]]) -> list[tuple[TableRow, Image]]:
        """A row without a position needs a picture of one cell, or else the id of a cell."""
        kept = []
        fields: dict[str, None] = {}
        for row, image in rows:
            if self._cell_with_id(row, image) or self._only_cell(image):
                kept.append((row, image))
            else:
                fields[image.name] = None
        if fields:
            self._report.problems.append(
                f"{path} gives no positions, but the cells of a field need x and y, so the rows of "
                f"{listed(list(fields))} were left out. Add those columns. Only if each picture shows one cell, "
                f"import the pictures as single cells{flag_hint('--cells')}."
            )
        return kept

    @property
    def images(self) -> Iterable[Image]:
        return self._before.images.values()

    def find_images(self, path: Path, names: Iterable[str]) -> dict[str, list[Image]]:
        """Those that fit each name in the file at `path`. Of very many, only some."""
        return {
            name: [self._before.images[key] for key in islice(keys, _FEW_NAMESAKES) if key != _NO_IMAGE]
            for name, keys in self._find(path, names)[0].items()
        }

    def _find(self, path: Path, names: Iterable[str]) -> tuple[dict[str, frozenset[int]], list[str]]:
        found, loose = self._lookup.find_all(names, path.parent)
        for name, images in found.items():
            beside_table = Path(os.path.normpath(path.parent / name))
            if beside_table not in self._paths and os.path.isfile(beside_table):  # noqa: PTH113
                # The table means that file, which may be a copy of one of ours or only share its name.
                found[name] = self._showing_the_same(beside_table, images)
            elif images == {_NO_IMAGE}:
                found[name] = frozenset()
        return found, [name for name in loose if found[name]]

    def _showing_the_same(self, file: Path, namesakes: frozenset[int]) -> frozenset[int]:
        if len(namesakes) > _FEW_NAMESAKES:  # comparing with each would read the file once for each
            try:
                described = describe_file(file)
            except EXPECTED_ERRORS:
                return frozenset()
            namesakes &= {self._by_hash.get(each, _NO_IMAGE) for each in (described.file_hash, described.pixel_hash)}
        return frozenset(key for key in namesakes - {_NO_IMAGE} if holds_picture(file, self._before.images[key]))

    def _rows_with_images(self, path: Path, table: Table, has_cells: bool) -> Iterator[tuple[TableRow, Image]]:
        found, loose = self._find(path, dict.fromkeys(row.image for row in table.rows))
        batch = None if has_cells else self._batch
        if batch:
            for name, images in found.items():
                if images & batch.images and _NO_IMAGE not in images:
                    found[name] = images & batch.images
        if missing := [name for name, images in found.items() if not images]:
            # A lab's list of patients may well cover more images than this project does.
            is_harmless = not has_cells and (len(missing) < len(found) or bool(table.rows_without_image))
            messages = self._report.warnings if is_harmless else self._report.problems
            messages.append(
                f"{path} names {counted(len(missing), 'image')} that the project lacks: {listed(missing)}. "
                "Those rows were skipped. Import the images, then the table again."
            )
        if ambiguous := [name for name, images in found.items() if len(images) > 1]:
            self._report.problems.append(
                f"{path}: several images are called {listed(ambiguous)}, so those rows were skipped. Put the "
                "folder before the name, as in folder/name.jpg."
            )
        if loose:
            self._report.warnings.append(
                f"{path}: matched by file name, although the folders differ: {listed(loose, 3)}. Check that "
                "these are the right pictures."
            )
        of_other_cases: dict[str, None] = {}
        for row in table.rows:
            if len(found[row.image]) != 1:
                continue
            (image_id,) = found[row.image]
            image = self._before.images[image_id]
            if batch and not batch.admits(row, image):
                of_other_cases[row.image] = None
            else:
                yield row, image
        if of_other_cases:
            self._report.warnings.append(
                f"{path}: the rows of {listed(list(of_other_cases))} were skipped, because they fit pictures that "
                "already belong to a case. If they really are about those pictures, import the table by itself."
            )

    def add_cells(
        self, path: Path, rows: list[tuple[TableRow, Image]], origin: LabelOrigin = "table"
    ) -> list[int | None]:
        """Returns each row's cell. Positions are upright pixels."""
        entry = "row" if origin == "table" else "object"
        scheme = self._before.settings.scheme
        cell_ids = []
        disputed = 0
        self._named = {self._by_uid[row.cell_id].id for row, _ in rows if row.cell_id in self._by_uid}
        for row, image in rows:
            target = self._options.target_of(row.label, scheme)
            place = f"{path}, {entry} {row.number}"
            cell_id = None if target == SKIP else self._cell_of(place, row, image)
            cell_ids.append(cell_id)
            if cell_id is None:
                continue
            before = self._before.cells.get(cell_id)
            self._add_features(row, cell_id, before)
            if row.label and _YES.fullmatch(row.disputed.lower()):
                # It is left out, since as one reader's label it would train and test.
                if before is None or not before.is_disputed:
                    disputed += 1
            elif label := self._options.find_label(row.label, scheme):
                # A model's suggestion stays marked as one, to keep it out of every test.
                its_origin: LabelOrigin = "accepted" if row.label_origin == "accepted" else origin
                self._labels.give(cell_id, before, label.name, its_origin, f"{path.name} {entry} {row.number}")
            elif row.label and not target:
                self._unknown[row.label].append(place)
        if disputed:
            self._report.warnings.append(
                f"{path}: readers disagree on {counted(disputed, 'cell')}, so those labels were left out. Settle them "
                "in their own project, or label them here."
            )
        if self._unknown_features:
            words = listed([f'"{word}"' for word in self._unknown_features])
            self._report.warnings.append(
                f"{path}: of the features, {words} could not be read. They are spelt {listed(FEATURES)}."
            )
            self._unknown_features.clear()
        return cell_ids

    def _add_features(self, row: TableRow, cell_id: int, before: Cell | None) -> None:
        words = [word for word in re.split(r"[\s,;]+", row.features.lower()) if word]
        self._unknown_features.update(dict.fromkeys(word for word in words if word not in FEATURES))
        features = set(words).intersection(FEATURES)
        has_features = cell_id in self._with_features or bool(before and before.features)
        may_replace = self._options.replace_labels or not has_features
        if features and may_replace:
            self._edit.set_features(cell_id, features)
            self._with_features.add(cell_id)

    def report_unknown_labels(self) -> None:
        for text, places in self._unknown.items():
            self._report.unknown_labels.append(text)
            self._report.problems.append(
                f'{places[0]}: "{text}" is not a label of this project, so {counted(len(places), "cell")} came in '
                f"without it. Change it to one of {label_names(self._before.settings.scheme)}, or map it to one"
                + flag_hint(f'--map "{text}=LABEL"')
                + ", and import again."
            )
        self._unknown.clear()

    def _cell_with_id(self, row: TableRow, image: Image) -> int | None:
        same = self._by_uid.get(row.cell_id)
        return same.id if same and same.image_id == image.id else None

    def _only_cell(self, image: Image) -> int | None:
        return next(iter(self._before.cells_of(image.id)), None) if image.kind == "cell" else None

    def _cell_of(self, place: str, row: TableRow, image: Image) -> int | None:
        if same := self._cell_with_id(row, image):
            return same
        only_cell = self._only_cell(image)
        if row.x is None or row.y is None:
            return only_cell
        if not image.contains(row.x, row.y):
            self._report.problems.append(
                f"{place}: the point ({row.x:g}, {row.y:g}) lies outside {image.name}, which is "
                f"{image.width} by {image.height} pixels. Correct it: x and y are pixels from the top left."
            )
            return None
        plane = re.fullmatch(r"([0-9]{1,4})([.,]0*)?", row.focal_plane or "0")
        if not plane or int(plane[1]) >= (image.layout.depth or math.inf):
            self._report.problems.append(
                f'{place}: {image.name} has no focal plane "{row.focal_plane}". Correct it: planes count from 0.'
            )
            return None
        cell_id = only_cell or self._index.find(image.id, row.x, row.y)
        if cell_id is None:
            detection = self._untouched[image.id].nearest(row.x, row.y)
            if detection and detection not in self._named:
                self._edit.withdraw_cell(detection)  # a person's mark takes its place
            cell_id = self._edit.add_cell(image.id, row.x, row.y, plane=int(plane[1]))
            self._index.add(image.id, row.x, row.y, cell_id)
            self._report.cells += 1
        return cell_id
