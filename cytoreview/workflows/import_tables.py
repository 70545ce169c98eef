"""Applies a cell table or a patients table to a project."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from cytoreview.exchange.tables import Table, TableRow
from cytoreview.places import SAME_AS_MARKED, Places
from cytoreview.project.edit import Edit
from cytoreview.project.labels import FEATURES
from cytoreview.project.records import Image, LabelOrigin
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.image_lookup import ImageLookup
from cytoreview.workflows.images import holds_picture
from cytoreview.workflows.import_labels import LabelImporter
from cytoreview.workflows.import_report import SKIP, ImportOptions, ImportReport, label_names

_NO_IMAGE = 0
_SAME_CELL_PIXELS = 1.0  # forgives a spreadsheet that rounded the coordinates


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
        return min(near)[1] if near and min(near)[0] < _SAME_CELL_PIXELS else None


class TableImporter:
    def __init__(
        self,
        project: Project,
        edit: Edit,
        labels: LabelImporter,
        options: ImportOptions,
        report: ImportReport,
        left_out: Iterable[Path] = (),
    ) -> None:
        """`left_out` are pictures that this import refused. Their rows must not fall to a namesake."""
        self._edit, self._labels, self._options, self._report = edit, labels, options, report
        self._before = before = project.snapshot()
        self._paths = {
            **project.image_copies(),
            **{image.imported_path: image.id for image in before.images.values()},
            **{image.path: image.id for image in before.images.values()},
            **dict.fromkeys(left_out, _NO_IMAGE),
        }
        self._lookup = ImageLookup(self._paths)
        self._by_uid = {cell.uid: cell for cell in before.cells.values()}
        self._index = _CellIndex()
        self._untouched: dict[int, Places[int]] = defaultdict(lambda: Places(32))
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

    def apply(self, path: Path, table: Table, *, patients_only: bool = False) -> None:
        self._report.problems += table.problems
        if not table.rows and not table.problems:
            self._report.warnings.append(f"{path} has a header but no rows.")
        has_cells = table.kind == "cells" and not patients_only
        rows = list(self._rows_with_images(path, table, has_cells))
        self._assign_patients(path, rows)
        if has_cells:
            self.add_cells(path, rows)
            self.report_unknown_labels()

    def find_images(self, path: Path, names: Iterable[str]) -> dict[str, list[Image]]:
        """All that fit each name in the file at `path`."""
        return {
            name: [self._before.images[key] for key in keys - {_NO_IMAGE}]
            for name, keys in self._find(path, names)[0].items()
        }

    def _find(self, path: Path, names: Iterable[str]) -> tuple[dict[str, set[int]], list[str]]:
        found, loose = self._lookup.find_all(names, path.parent)
        for name, images in found.items():
            beside_table = Path(os.path.normpath(path.parent / name))
            if beside_table not in self._paths and os.path.isfile(beside_table):  # noqa: PTH113
                # The table means that file, which may be a copy of one of ours or only share its name.
                images -= {_NO_IMAGE}
                images -= {each for each in images if not holds_picture(beside_table, self._before.images[each])}
            elif images == {_NO_IMAGE}:
                images.clear()
        return found, [name for name in loose if found[name]]

    def _rows_with_images(self, path: Path, table: Table, has_cells: bool) -> Iterator[tuple[TableRow, Image]]:
        found, loose = self._find(path, dict.fromkeys(row.image for row in table.rows))
        if missing := [name for name, images in found.items() if not images]:
            # A lab's list of patients may well cover more images than this project does.
            harmless = not has_cells and len(missing) < len(found)
            (self._report.warnings if harmless else self._report.problems).append(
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
        for row in table.rows:
            if len(found[row.image]) == 1:
                yield row, self._before.images[next(iter(found[row.image]))]

    def _assign_patients(self, path: Path, rows: list[tuple[TableRow, Image]]) -> None:
        first: dict[int, TableRow] = {}
        reported, changed = set(), []
        for row, image in rows:
            if not row.patient and not row.specimen:
                continue
            earlier = first.setdefault(image.id, row)
            patient = row.patient or image.patient
            if earlier is row and patient:
                specimen = row.specimen or (image.specimen if patient == image.patient else None)
                self._edit.set_patient(image.id, patient, specimen)
                self._report.patients += (patient, specimen) != (image.patient, image.specimen)
                changed += [image.name] if image.patient not in (None, patient) else []
            elif earlier is not row and row.patient not in ("", earlier.patient) and image.id not in reported:
                reported.add(image.id)
                is_copy = row.image != earlier.image
                (self._report.warnings if is_copy else self._report.problems).append(
                    f'{path}, row {row.number}: the picture {row.image} is given to patient "{row.patient}", '
                    f'but row {earlier.number} gave it to "{earlier.patient}", which stands. Correct one of them.'
                )
        if changed:
            self._report.warnings.append(f"{path} changed the patient of {listed(changed)}.")
        if any(not row.patient and not self._before.images[key].patient for key, row in first.items()):
            self._report.warnings.append(f"{path}: specimens without a patient were left out. Add the patients.")

    def add_cells(self, path: Path, rows: list[tuple[TableRow, Image]], unit: str = "row") -> list[int | None]:
        """Returns each row's cell. `unit` is what the file's entries are called."""
        scheme, cell_ids, disputed = self._before.settings.scheme, [], 0
        self._named = {self._by_uid[row.cell_id].id for row, _ in rows if row.cell_id in self._by_uid}
        for row, image in rows:
            target, place = self._options.target_of(row.label, scheme), f"{path}, {unit} {row.number}"
            cell_id = None if target == SKIP else self._cell_of(place, row, image)
            cell_ids.append(cell_id)
            if cell_id is None:
                continue
            before = self._before.cells.get(cell_id)
            features = set(re.split(r"[\s,;]+", row.features.lower())).intersection(FEATURES)
            if features and (before is None or not before.features or self._options.replace_labels):
                self._edit.set_features(cell_id, features)
            if row.label and re.fullmatch(r"1([.,]0*)?|true|yes", row.disputed.lower()):
                disputed += not (before and before.is_disputed)  # as one reader's label, it would train and test
            elif label := self._options.find_label(row.label, scheme):
                origin: LabelOrigin = "table" if unit == "row" else "annotation"
                origin = "accepted" if row.label_origin == "accepted" else origin  # it must stay out of every test
                self._labels.give(cell_id, before, label.name, origin, f"{path.name} {unit} {row.number}")
            elif row.label and not target:
                self._unknown[row.label].append(place)
        if disputed:
            self._report.warnings.append(
                f"{path}: readers disagree on {counted(disputed, 'cell')}, so those labels were left out. Settle them "
                "in "
                "their own project, or label them here."
            )
        return cell_ids

    def report_unknown_labels(self) -> None:
        for text, places in self._unknown.items():
            self._report.unknown_labels.append(text)
            self._report.problems.append(
                f'{places[0]}: "{text}" is not a label of this project, so {counted(len(places), "cell")} came in '
                f"without it. Change it to one of {label_names(self._before.settings.scheme)}, or map it to one "
                f'(--map "{text}=LABEL"), and import again.'
            )
        self._unknown.clear()

    def _cell_of(self, place: str, row: TableRow, image: Image) -> int | None:
        same = self._by_uid.get(row.cell_id)
        if same and same.image_id == image.id:
            return same.id
        only_cell = next(iter(self._before.cells_of(image.id)), None) if image.kind == "cell" else None
        if row.x is None or row.y is None:
            if only_cell is None:
                self._report.problems.append(
                    f"{place}: {image.name} is a field, so its cells need x and y. Add them, or "
                    "import the picture as a single cell (--cells)."
                )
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
            if (found := self._untouched[image.id].nearest(row.x, row.y)) and found not in self._named:
                self._edit.withdraw_cell(found)  # a person's mark takes the place of a detection of the same nucleus
            cell_id = self._edit.add_cell(image.id, row.x, row.y, plane=int(plane[1]))
            self._index.add(image.id, row.x, row.y, cell_id)
            self._report.cells += 1
        return cell_id
