"""The cell table and the patients table, from CSV, TSV or an Excel workbook."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cytoreview.errors import UserError
from cytoreview.exchange.delimited import read_delimited
from cytoreview.exchange.escaping import SPREADSHEET_ERRORS, unescape
from cytoreview.exchange.grid import (
    COLUMNS,
    Grid,
    HeaderScore,
    NotATable,
    column_name,
    find_header,
    header_score,
    is_complete,
)
from cytoreview.exchange.notation import AmbiguousNumber, Notation
from cytoreview.exchange.workbook import read_workbook
from cytoreview.exchange.writing import write_table

__all__ = ["TABLE_SUFFIXES", "NotATable", "Table", "TableRow", "read_table", "write_table"]

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx"})

_MAX_BYTES = 1 << 30
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|count):?|[-=`*]{3,}", re.IGNORECASE)
_NEEDED = (
    'A cell table needs a header row with the columns "image", "x" and "y" (or "image" and "label", for '
    'pictures of single cells). A patients table needs "image" and "patient".'
)


@dataclass(frozen=True, slots=True)
class TableRow:
    """Text is "" where the column is absent or the cell blank."""

    number: int  # as a spreadsheet shows it
    image: str  # with forward slashes
    x: float | None = None
    y: float | None = None
    label: str = ""
    patient: str = ""
    specimen: str = ""
    cell_id: str = ""
    features: str = ""
    focal_plane: str = ""
    label_origin: str = ""
    disputed: str = ""


@dataclass(frozen=True)
class Table:
    kind: Literal["cells", "patients"]
    columns: frozenset[str]  # the known columns that the file has, named as in `TableRow`
    rows: list[TableRow]
    problems: list[str]  # a sentence for each row or sheet that was left out


class _BadRow(Exception):
    """The cause and the remedy for one row."""


def read_table(path: Path) -> Table:
    """Raises `NotATable` for a file of another kind, and `UserError` for an unreadable or ambiguous one."""
    grids = read_grids(path) or [Grid([])]
    grid = max(grids, key=lambda sheet: find_header(sheet.rows)[0])
    table = _read_grid(path, grid)
    skipped = [
        f'{path}: only the sheet "{grid.sheet}" was read. To read "{other.sheet}" too, save it as a file of its own.'
        for other in grids
        if other is not grid and is_complete(_header(other)[1])
    ]
    return replace(table, problems=table.problems + skipped)


def read_grids(path: Path, score: HeaderScore = header_score) -> list[Grid]:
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
    if data.startswith(b"PK\x03\x04"):
        return read_workbook(path, data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is an old Excel file (.xls) or has a password. Save it as .xlsx or CSV, without one.")
    return [read_delimited(path, data, score)]


def _header(grid: Grid) -> tuple[int, list[str]]:
    """The header's row number and column names."""
    index = find_header(grid.rows)[1]
    return index + 1, [column_name(cell) for cell in grid.rows[index]] if grid.rows else []


def _find_columns(path: Path, number: int, names: list[str]) -> dict[str, int]:
    known = [name for name in names if name in COLUMNS]
    if not known:
        raise NotATable(f"{path} has none of the columns that CytoReview looks for. {_NEEDED}")
    if not is_complete(known):
        found = ", ".join(f'"{name}"' for name in known)
        raise NotATable(f"{path}, row {number}: of the columns needed, there is only {found}. {_NEEDED}")
    for name in known:
        if known.count(name) > 1:
            raise UserError(
                f'{path}, row {number}: more than one column is named "{name}". Rename or remove the extra one.'
            )
    if "label" in known and "x" not in known:
        # Taking these rows as single-cell pictures would silently drop their positions.
        x, y = ([name for name in names if axis in name.replace("(", "_").split("_")] for axis in "xy")
        if x and y:
            raise NotATable(
                f'{path}, row {number}: the columns "{x[0]}" and "{y[0]}" look like positions. Name them '
                '"x" and "y" if they are in pixels, or remove them if each image is a single cell.'
            )
    return {name: names.index(name) for name in known}


def _read_grid(path: Path, grid: Grid) -> Table:
    header_number, names = _header(grid)
    columns = _find_columns(path, header_number, names)
    body = grid.rows[header_number:]
    axes = [columns[axis] for axis in "xy" if axis in columns]
    notation = Notation((row[i] for row in body for i in axes if i < len(row)), grid.delimiter)
    rows, problems = [], []
    for number, row in enumerate(body, header_number + 1):
        if not "".join(row).strip():
            continue
        cells = {name: row[i] if i < len(row) else "" for name, i in columns.items()}
        if all(column_name(cell) == name for name, cell in cells.items()):
            continue  # the header again, where two tables were joined
        try:
            if grid.delimiter and "".join(row[len(names) :]).strip():
                raise _BadRow(
                    "it has more values than the header has columns. Put quotation marks around any "
                    "value that contains the separator, and write decimals with a point."
                )
            rows.append(_read_row(path, number, cells, notation))
        except _BadRow as problem:
            problems.append(f"{path}, row {number} was left out: {problem}")
    kind: Literal["cells", "patients"] = "cells" if axes or "label" in columns else "patients"
    return Table(kind, frozenset(columns), rows, problems)


def _read_row(path: Path, number: int, cells: dict[str, str], notation: Notation) -> TableRow:
    for name, cell in cells.items():
        if cell.strip() in SPREADSHEET_ERRORS:
            raise _BadRow(
                f"{name} is a formula with no result ({cell.strip()}). Correct it in a spreadsheet program "
                "and save the file."
            )
    text = {name: unescape(cell) for name, cell in cells.items() if name not in ("x", "y")}
    image = text.pop("image").replace("\\", "/")
    if not image:
        raise _BadRow("it has no image name. Fill in the name of the image's file.")
    if _SUMMARY.fullmatch(image) and not (text.get("label") or text.get("cell_id")):
        raise _BadRow(f'"{image}" looks like a summary or a note, not the name of an image. Remove the row.')
    x, y = (_coordinate(path, number, axis, cells[axis], notation) if axis in cells else None for axis in "xy")
    return TableRow(number, image, x, y, **text)


def _coordinate(path: Path, number: int, axis: str, cell: str, notation: Notation) -> float:
    try:
        value = notation.read(cell)
    except AmbiguousNumber:
        shown = cell.strip()
        decimal = shown.replace(",", ".")
        raise UserError(
            f'{path}, row {number}: {axis} is "{shown}", which could mean {decimal.replace(".", "")} or '
            f"{decimal}0. Write positions without a thousands separator and with one or two decimals, or "
            "save the table as .xlsx with the positions as numbers."
        ) from None
    if value is None:
        cause = f'is "{cell.strip()[:40]}", which is not a number' if cell.strip() else "is blank"
        raise _BadRow(f"{axis} {cause}. Fill in the cell's position in pixels.")
    return value
