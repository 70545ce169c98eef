"""The cell table and the patients table, from CSV, TSV or an Excel workbook."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from cytoreview.errors import UserError
from cytoreview.exchange import imagej_table, qupath_table
from cytoreview.exchange.columns import Columns, Position, Program, header_score, is_unit, recognise, unit_named
from cytoreview.exchange.delimited import IMAGE_NAME, read_delimited
from cytoreview.exchange.grid import (
    COLUMNS,
    Grid,
    HeaderScore,
    IncompleteTable,
    NotATable,
    column_name,
    find_header,
    likeliest_sheet,
)
from cytoreview.exchange.identifiers import check_identifiers, is_garbled
from cytoreview.exchange.table_rows import BadRow, Body, RowReader, TableRow
from cytoreview.exchange.workbook import read_workbook
from cytoreview.exchange.writing import write_table
from cytoreview.wording import counted, flag_hint, listed

__all__ = ["TABLE_SUFFIXES", "IncompleteTable", "NotATable", "Table", "TableRow", "read_table", "write_table"]

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xls"})  # ImageJ gives text the name .xls

_MAX_BYTES = 1 << 30
_NEEDED = (
    'A cell table needs a header row with the columns "image", "x" and "y" (or "image" and "label", for '
    'pictures of single cells). A patients table needs "image" and "patient", or else "accession" and a detail such '
    'as "outcome".'
)
_VALUES_KEPT = 200  # of a column that is not read
_LARGEST_FRACTION = 1.05  # a box may reach a little over the picture's edge
_COLUMNS_NAMED = 30
_LETTERS_NAMED = 3
_WHOLE_NUMBER = re.compile(r"[0-9]+([.,]0*)?")
_EXCELS_COLUMNS = 16_384
_ZIP_SIGNATURE = b"PK\x03\x04"
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Table:
    kind: Literal["cells", "patients"]
    columns: frozenset[str]  # the known columns that the file has, named as in `TableRow`
    rows: list[TableRow]
    problems: list[str]  # a sentence for each row or sheet that was left out
    warnings: list[str] = field(default_factory=list, compare=False)
    unit: Literal["unstated", "pixels", "micrometres", "fractions"] = "unstated"
    program: Program = ""
    may_give_corners: bool = False  # x and y stand beside a size, so they are a box's centre or its top left
    doubtful_label: str = ""  # the heading of the labels' column, if that may as well hold something else
    unread: Mapping[str, list[str]] = field(default_factory=dict, compare=False)  # some values, by heading
    rows_left_out: list[TableRow] = field(default_factory=list, compare=False)  # as far as their names are readable
    rows_without_image: list[TableRow] = field(default_factory=list)  # they give only details
    detail_headings: Mapping[str, str] = field(default_factory=dict, compare=False)  # by the names in a row's details
    delimiter: str = field(default="", compare=False)  # of a text file

    @property
    def has_records(self) -> bool:
        """Whether it says more of patients and specimens than their ids."""
        return bool(self.detail_headings) or "accession" in self.columns


def read_table(path: Path, encoding: str | None = None) -> Table:
    """Raises `NotATable` for a file of another kind, and `UserError` for an unreadable or ambiguous one."""
    grids = read_grids(path, encoding=encoding)
    grid = likeliest_sheet(grids, header_score)
    table = _read_grid(path, grid)
    for other in grids:
        if other is not grid:
            _name_unread_sheet(path, grid, other, table)
    return table


def read_grids(path: Path, score: HeaderScore = header_score, encoding: str | None = None) -> list[Grid]:
    """The visible sheets come first."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is over the limit of 1 GB for a table. Split it into smaller files.")
        data = path.read_bytes()
    except FileNotFoundError as error:
        raise UserError(f"{path} was not found. Check its name, and that its drive is connected.") from error
    except (OSError, ValueError) as error:
        raise UserError(
            f"{path} could not be opened ({getattr(error, 'strerror', None) or error}). Close it if it is "
            "open in another program, and check that it is a file that you are allowed to read."
        ) from error
    if not data.strip():
        raise NotATable(f"{path} is empty. {_NEEDED}")
    if data.startswith(_ZIP_SIGNATURE):
        return sorted(read_workbook(path, data), key=lambda grid: grid.is_hidden)
    if data.startswith(_OLD_OFFICE_SIGNATURE):
        refusal = NotATable if path.suffix.lower() == ".xls" else UserError  # in a folder, the first is passed over
        raise refusal(f"{path} is an old Excel file (.xls) or has a password. Save it as .xlsx or CSV, without one.")
    return [read_delimited(path, data, score, encoding)]


def _name_unread_sheet(path: Path, read: Grid, other: Grid, table: Table) -> None:
    if not any(cell.strip() for row in other.rows for cell in row):
        return
    if other.is_hidden:
        table.warnings.append(f'{path}: the sheet "{other.sheet}" is hidden, and was not read.')
        return
    _, columns = _header(other)
    if columns.is_complete:
        messages = table.problems if "image" in columns.places else table.warnings
        messages.append(
            f'{path}: only the sheet "{read.sheet}" was read. To read "{other.sheet}" too, save it as a file of its '
            "own."
        )
    else:
        table.warnings.append(f'{path}: the sheet "{other.sheet}" has no cell or patients table, and was not read.')


def _header(grid: Grid) -> tuple[int, Columns]:
    """The header's row number and columns."""
    index = find_header(grid.rows, header_score).position
    return index + 1, recognise(grid.rows[index] if grid.rows else [])


def _check_header(path: Path, number: int, columns: Columns) -> None:
    names = columns.names
    known = [name for name in names if name in COLUMNS]
    if not columns.is_complete:
        if columns.program == "imagej":
            raise IncompleteTable(
                f'{path} is from ImageJ, but does not say which image was measured. Tick "Display label" in ImageJ\'s '
                'Set Measurements and measure again, or add a column "image" with the name of the image\'s file. If '
                "all rows are of one picture, put the table beside it, under the picture's name."
            )
        if columns.position:
            headings = listed([f'"{columns.headings[place].strip()}"' for place in columns.position.places])
            raise IncompleteTable(
                f'{path} gives positions in {headings}, but does not say on which image. Add a column "image" with '
                "the name of the image's file."
            )
        if not known:
            raise NotATable(f"{path} has none of the columns that CytoReview looks for. {_NEEDED}")
        found = ", ".join(f'"{name}"' for name in known)
        message = f"{path}, row {number}: of the columns needed, there is only {found}. {_NEEDED}"
        if "image" in columns.places and ({"x", "y"} & set(known) or _like_positions(names)):
            raise IncompleteTable(message)
        raise NotATable(message)
    for name in (names[place] for place in sorted(columns.used)):
        if names.count(name) > 1:
            raise UserError(
                f'{path}, row {number}: more than one column is named "{name}". Rename or remove the extra one.'
            )
    positions = _like_positions(names)
    if positions and "label" in columns.places and not columns.position:
        # Taking these rows as single-cell pictures would silently drop their positions.
        raise IncompleteTable(
            f"{path}, row {number}: the columns {listed(positions, 4)} look like positions. Give the centre of each "
            'cell, in pixels, in columns named "x" and "y". Remove them only if each image is a single cell.'
        )


def _like_positions(names: list[str]) -> list[str]:
    def named(pattern: str) -> list[str]:
        return [f'"{name}"' for name in names if re.search(rf"(?<![a-z])({pattern})(?![a-z])", name)]

    across = named("x|xmin|left|col|column")
    down = named("y|ymin|top|row")
    if across and down:
        return across + down
    return named("bbox|box|points|polygon|geometry|coordinates|centroid")


def _read_grid(path: Path, grid: Grid) -> Table:
    header_number, columns = _header(grid)
    warnings = []
    lacks_image = columns.program == "imagej" and columns.position and "image" not in columns.places
    if lacks_image and (picture := imagej_table.picture_beside(path)):
        grid = _with_image_column(grid, header_number, columns, picture)
        columns = recognise(grid.rows[header_number - 1])
        warnings.append(
            f"{path} names no image, so all its rows went to {picture}, which lies beside it. If other pictures were "
            'measured too, undo the import, tick "Display label" in ImageJ\'s Set Measurements and measure again.'
        )
    _check_header(path, header_number, columns)
    body = dict(_body(grid, header_number, columns))
    _refuse_unnamed_image_column(path, columns, body)
    columns = _without_titles_as_names(columns, body)
    columns = _without_titles_as_labels(columns, body)
    columns = _without_object_numbers_as_labels(columns, body)
    columns = _take_out_units(columns, body)
    columns = _with_unit_of_column(path, columns, body)
    columns = _with_imagejs_classes(columns, body)
    warnings += _encoding_warnings(path, grid, columns)
    if columns.position and columns.position.unit_place is not None:
        heading = columns.headings[columns.position.unit_place].strip()
        warnings.append(
            f'{path}: the positions were taken to be in the unit that "{heading}" names. If that is the unit of '
            'something else, undo the import and put theirs in the headings, as in "x (px)".'
        )
    for name in ("image", "patient", "specimen", "accession"):
        if name in columns.places:
            cells = {number: row[columns.places[name]] for number, row in body.items()}
            warnings += check_identifiers(path, name, cells)
    problems = _rows_above_header(path, grid, header_number, columns)
    if not body and not problems:
        warnings.append(f"{path} has a header but no rows.")
    if columns.program == "qupath":
        warnings += _take_out_regions(path, columns, body, problems)

    reader = RowReader(path, columns, body, grid.delimiter)
    rows = []
    left_out = []
    for number, row in body.items():
        try:
            rows.append(reader.read(number, row))
        except BadRow as problem:
            problems.append(f"{path}, row {number} was left out: {problem}")
            left_out.append(reader.names_in(number, row))
    if reader.predictions:
        what = counted(reader.predictions, "row")
        warnings.append(f"{path}: the class of {what} is a model's prediction, so it was not read as a label.")

    unread = _unread_columns(columns, body, reader.used)
    if unread:
        warnings.append(f"{path}: these columns were not read: {listed(list(unread), _COLUMNS_NAMED)}.")
    known = (COLUMNS | {"accession"}).intersection(columns.places)
    if columns.position:
        known |= {"x", "y"}
    table = Table(
        kind="cells" if "x" in known or "label" in known else "patients",
        columns=known,
        rows=[row for row in rows if row.image],
        problems=problems,
        warnings=warnings,
        program=columns.program,
        doubtful_label=columns.headings[columns.places["label"]].strip() if columns.has_doubtful_label else "",
        unread=unread,
        rows_left_out=left_out,
        rows_without_image=[row for row in rows if not row.image],
        detail_headings={name: columns.headings[place].strip() for name, place in columns.details.items()},
        delimiter=grid.delimiter,
    )
    if table.kind == "patients":
        _name_rows_without_patients(path, table)
    return _with_unit(path, table, columns.position) if columns.position else table


def _body(grid: Grid, header_number: int, columns: Columns) -> Iterator[tuple[int, list[str]]]:
    header = {place: columns.names[place] for place in columns.used}
    for number, row in enumerate(grid.rows[header_number:], header_number + 1):
        if not "".join(row).strip():
            continue
        row.extend([""] * (len(columns.headings) - len(row)))
        is_header_again = all(column_name(row[place]) == name for place, name in header.items())  # of a joined table
        if not is_header_again:
            yield number, row


def _with_image_column(grid: Grid, header_number: int, columns: Columns, picture: str) -> Grid:
    """It follows the last heading."""
    end = len(columns.headings)
    rows = [list(row) for row in grid.rows]
    rows[header_number - 1].append("Image")
    for row in rows[header_number:]:
        if "".join(row).strip():
            _insert(row, end, picture)
    return replace(grid, rows=rows)


def _insert(row: list[str], place: int, cell: str) -> None:
    row.extend([""] * (place - len(row)))
    row.insert(place, cell)


def _with_imagejs_classes(columns: Columns, body: Body) -> Columns:
    """In a further column. They are doubtful, since the name after a title may as well be a slice's."""
    if columns.program != "imagej" or "label" in columns.places:
        return columns
    found = imagej_table.classes(columns, list(body.values()))
    if found is None:
        return columns
    heading, names = found
    end = len(columns.headings)
    for row, name in zip(body.values(), names, strict=True):
        _insert(row, end, name)
    places = columns.places | {"label": end}
    return replace(columns, headings=[*columns.headings, heading], places=places, has_doubtful_label=True)


def _with_unit_of_column(path: Path, columns: Columns, body: Body) -> Columns:
    """A column "unit" says what the headings do not. Without it, µm would pass for pixels."""
    position = columns.position
    place = columns.find("unit", "units")
    if position is None or position.unit.kind != "unstated" or place is None:
        return columns
    units = {unit_named(row[place]) for row in body.values() if is_unit(row[place])}
    if len(units) > 1:
        raise UserError(
            f'{path}: the column "{columns.headings[place].strip()}" names several units. Give all positions in one.'
        )
    if not units:
        return columns
    return replace(columns, position=replace(position, unit=units.pop(), unit_place=place))


def _rows_above_header(path: Path, grid: Grid, header_number: int, columns: Columns) -> list[str]:
    """Titles are expected there. Rows of data get there when a sheet is sorted along with its header."""
    place = columns.places.get("image")
    numbers = []
    for number, row in enumerate(grid.rows[: header_number - 1], 1):
        filled_cells = sum(1 for cell in row if cell.strip())
        if place is None:
            is_data = all(each < len(row) and row[each].strip() for each in columns.places.values())
        else:
            is_data = place < len(row) and bool(IMAGE_NAME.search(row[place]))
        if is_data and filled_cells > 1:
            numbers.append(str(number))
    if not numbers:
        return []
    return [f"{path}: rows above the header were left out: {listed(numbers)}. Move the header to the top."]


def _take_out_units(columns: Columns, body: dict[int, list[str]]) -> Columns:
    """A row of units below the header belongs to it. Without that row, µm would pass for pixels."""
    position = columns.position
    if not body or position is None or position.unit.kind != "unstated":
        return columns
    number, row = next(iter(body.items()))
    if not all(is_unit(row[place]) for place in position.places):
        return columns
    headings = list(columns.headings)
    for place in position.places:
        headings[place] += f" {row[place]}"
    with_units = recognise(headings)
    if with_units.position is None or with_units.position.places != position.places:  # the units differ
        return columns
    del body[number]
    return replace(columns, position=replace(position, unit=with_units.position.unit))


def _refuse_unnamed_image_column(path: Path, columns: Columns, body: Body) -> None:
    """Its rows would pass for specimens that have no images, and the images would get no patients."""
    if "image" in columns.places:
        return
    for place, heading in enumerate(columns.headings):
        if 2 * sum(bool(IMAGE_NAME.search(row[place])) for row in body.values()) > len(body):
            raise NotATable(f'{path} has no column "image". If "{heading.strip()}" names the images, call it "image".')


def _without_titles_as_names(columns: Columns, body: Body) -> Columns:
    """A column "name" may hold the picture's name, or repeat an id. That must not pass for the patient's."""
    place = columns.details.get("name")
    if place is None or columns.names[place] != "name":
        return columns
    rows = [row for row in body.values() if row[place].strip()]
    titles = 0
    for row in rows:
        name = row[place].strip()
        ids = [row[each].strip() for column, each in columns.places.items() if column != "patient"]
        if IMAGE_NAME.search(name) or any(name in (each, Path(each).stem) for each in ids):
            titles += 1
    if 2 * titles <= len(rows):
        return columns
    return replace(columns, details={detail: each for detail, each in columns.details.items() if detail != "name"})


def _without_titles_as_labels(columns: Columns, body: Body) -> Columns:
    """ImageJ's "Label" repeats the image's name, also where someone has added a column for that."""
    place = columns.places.get("label")
    if columns.program != "imagej" or place is None or not any(IMAGE_NAME.search(row[place]) for row in body.values()):
        return columns
    headings = list(columns.headings)
    headings[place] = "ImageJ's Label"
    return recognise(headings)


def _without_object_numbers_as_labels(columns: Columns, body: Body) -> Columns:
    """In scikit-image's regionprops, "label" numbers the objects of each image."""
    place = columns.places.get("label")
    if place is None or columns.names[place] != "label" or "centroid_0" not in columns.names:
        return columns
    objects = [(row[columns.places["image"]], row[place].strip()) for row in body.values()]
    numbered = [(image, label) for image, label in objects if _WHOLE_NUMBER.fullmatch(label)]
    has_repeats = len(set(numbered)) < len(numbered)  # so they are classes
    if has_repeats or 2 * len(numbered) <= len(objects):
        return columns
    headings = list(columns.headings)
    headings[place] = "label (the object's number)"
    return recognise(headings)


def _encoding_warnings(path: Path, grid: Grid, columns: Columns) -> list[str]:
    encoding = grid.guessed_encoding
    if not encoding:
        return []
    lines = {number: " ".join(row) for number, row in enumerate(grid.rows, 1)}
    accented = {number: line for number, line in lines.items() if not line.isascii()}
    _refuse_mixed_encodings(path, accented, encoding)
    places = [columns.places[name] for name in ("patient", "specimen", "image", "label") if name in columns.places]
    private = [
        place for place in sorted(columns.used) if place in (*columns.details.values(), columns.places.get("accession"))
    ]
    examples = {}
    for place in places + private:
        for number in accented:
            row = grid.rows[number - 1]
            cell = row[place].strip() if place < len(row) else ""
            if place in private:  # its letters show the encoding, and name nobody
                cell = " ".join(sorted({letter for letter in cell if not letter.isascii()})[:_LETTERS_NAMED])
            if not cell.isascii():
                examples[cell] = number
    if not examples:
        return []  # all that is read is the same in every encoding
    shown = listed([f'"{text}" (row {number})' for text, number in islice(examples.items(), 3)])
    return [
        f"{path} does not state its text encoding, and was read as {encoding}, which gives {shown}. If that is "
        'garbled, save the file as "CSV UTF-8" or name its encoding'
        f"{flag_hint('--encoding windows-1250, windows-1251, windows-1252 or another')}, and start again."
    ]


def _refuse_mixed_encodings(path: Path, accented_lines: Mapping[int, str], encoding: str) -> None:
    in_utf8 = []
    others = []
    for number, line in accented_lines.items():
        if is_garbled(line, encoding):
            in_utf8.append(number)
        else:
            others.append(number)
    if in_utf8 and others:
        raise UserError(
            f"{path}, row {others[0]} is damaged, or in another text encoding than row {in_utf8[0]}. Check both rows, "
            'then save the file as "CSV UTF-8".'
        )


def _take_out_regions(path: Path, columns: Columns, body: dict[int, list[str]], problems: list[str]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for number, kind in qupath_table.objects_that_are_no_cells(columns, body).items():
        by_kind.setdefault(kind, []).append(str(number))
        del body[number]
    if by_kind and not body:
        problems.append(f"{path} lists no cell. In QuPath's Export measurements, choose Cells or Detections.")
    return [f"{path}: left out, because it is {kind}: row {listed(numbers)}." for kind, numbers in by_kind.items()]


def _unread_columns(columns: Columns, body: Body, used: set[int]) -> dict[str, list[str]]:
    """A column that is empty, or only numbers the rows, loses nothing."""
    from openpyxl.utils import get_column_letter

    unread = {}
    for place in range(max(map(len, body.values()), default=0)):
        if place in used or columns.is_ours(place):
            continue
        cells = (row[place].strip() for row in body.values() if place < len(row))
        values = list(islice(filter(None, cells), _VALUES_KEPT))
        heading = columns.headings[place].strip() if place < len(columns.headings) else ""
        numbers_rows = place == 0 and not heading and all(map(str.isdigit, values))
        if values and not numbers_rows:
            letter = get_column_letter(min(place + 1, _EXCELS_COLUMNS))
            name = f'"{heading}"' if heading else f"column {letter} (no heading)"
            unread[name] = values
    return unread


def _name_rows_without_patients(path: Path, table: Table) -> None:
    numbers = [str(row.number) for row in table.rows if not row.patient and not row.accession]
    if numbers and len(numbers) == len(table.rows):
        table.problems.append(f"{path} gives no patient in any row. Fill in the patients' column.")
    elif numbers:
        table.warnings.append(f"{path} gives no patient in row {listed(numbers)}.")


def _with_unit(path: Path, table: Table, position: Position) -> Table:
    unit = position.unit.kind
    if unit == "unstated" and not table.program and _are_fractions(table.rows):
        unit = "fractions"
        table.warnings.append(f"{path}: no position is above 1, so they were taken as fractions of the picture's size.")
    return replace(table, unit=unit, may_give_corners=position.shape == "point and size")


def _are_fractions(rows: list[TableRow]) -> bool:
    values = [value for row in rows for value in (row.x, row.y) if value is not None]
    return all(value <= _LARGEST_FRACTION for value in values) and any(0 < value < 1 for value in values)
