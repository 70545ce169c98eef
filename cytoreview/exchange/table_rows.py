"""Reads one row of a cell table or a patients table."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange import imagej_table, qupath_table
from cytoreview.exchange.columns import Columns, Unit
from cytoreview.exchange.escaping import is_spreadsheet_error, unescape
from cytoreview.exchange.grid import COLUMNS, column_name
from cytoreview.exchange.identifiers import stands_for_nobody
from cytoreview.exchange.notation import AmbiguousNumber, Notation
from cytoreview.exchange.record_columns import RESULTS

SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|mean|average|count|sd|min|max):?|[-=`*]{3,}", re.IGNORECASE)

_NO_DETAILS: Mapping[str, str] = {}  # shared, since a cell table may have a million rows

Body = Mapping[int, list[str]]  # the rows under the header, by their numbers, and at least as long as it


@dataclass(frozen=True, slots=True)
class TableRow:
    """Text is "" where the column is absent or the cell blank. Positions and sizes are in the table's `unit`."""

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
    size: tuple[float, float] | None = None  # of the cell's box
    image_size: tuple[float, float] | None = None  # in pixels, if the row states it
    accession: str = ""
    details: Mapping[str, str] = field(default_factory=lambda: _NO_DETAILS, hash=False)  # the cells, still unread


class BadRow(Exception):
    """The cause and the remedy for one row."""


class RowReader:
    def __init__(self, path: Path, columns: Columns, body: Body, delimiter: str) -> None:
        self._path = path
        self._columns = columns
        self._is_text_file = bool(delimiter)
        position = columns.position
        self._numbers = position.places if position else ()
        self._factor = (position.unit if position else Unit()).factor
        self._image_size: tuple[int, ...] = ()
        width = columns.find("image_width", "img_width")
        height = columns.find("image_height", "img_height")
        if position and position.shape == "corners" and width is None:
            width = columns.find("width")
            height = columns.find("height")
        if position and width is not None and height is not None:
            self._image_size = (width, height)
        numbers = [row[place] for row in body.values() for place in self._numbers]
        if columns.program == "imagej" and not any("," in cell for cell in numbers):
            delimiter = ","  # ImageJ writes three decimals after a point, whatever separator the file has by now
        self._notation = Notation(numbers, delimiter)
        self._file_names: dict[str, str] = {}
        if columns.program in ("qupath", "imagej"):  # both take their titles from Bio-Formats
            titles = (self._title(row[columns.places["image"]].strip()) for row in body.values())
            self._file_names = qupath_table.file_names(titles)
        self.used = columns.used.union(self._image_size)
        self.predictions = 0

    def read(self, number: int, row: list[str]) -> TableRow:
        if self._is_text_file and "".join(row[len(self._columns.headings) :]).strip():
            raise BadRow(
                "it has more values than the header has columns. Put quotation marks around any "
                "value that contains the separator, and write decimals with a point."
            )
        for place in (*self._columns.places.values(), *self._numbers):
            self._check_for_error(row, place)
        text = {name: unescape(row[place]) for name, place in self._columns.places.items()}
        if stands_for_nobody(text.get("accession", "")):
            del text["accession"]
        details = {name: row[place] for name, place in self._columns.details.items()} or _NO_DETAILS
        if not text.get("image") and self._needs_no_image(details):
            return _row_without_image(number, text, details)
        image = self._image_name(text.pop("image"))
        if SUMMARY_ROW.fullmatch(image) and not (text.get("label") or text.get("cell_id")):
            raise BadRow(f'"{image}" looks like a summary or a note, not the name of an image. Remove the row.')
        if imagej_slice := text.pop("slice", ""):
            text.setdefault("focal_plane", _plane_of_slice(imagej_slice))
        x, y, size = self._place(number, row)
        values = [x or 0, y or 0]
        if size:
            values += size
        if not all(map(math.isfinite, values)):
            raise BadRow("its position is too large a number. Correct it.")
        has_score = bool(text.pop("score", ""))
        if text.get("label") and (has_score or text["label"].casefold().startswith("predicted:")):
            self.predictions += 1
            text["label"] = ""
        return TableRow(
            number, image, x, y, **text, size=size, image_size=self._stated_size(row, size), details=details
        )

    def _needs_no_image(self, details: Mapping[str, str]) -> bool:
        """Where other rows have one, a blank is an oversight unless the row gives an earlier result."""
        has_result = any(cell.strip() for name, cell in details.items() if name in RESULTS)
        return has_result or "image" not in self._columns.places

    def names_in(self, number: int, row: list[str]) -> TableRow:
        """Whose row it is, for one that cannot be read whole."""

        def text(name: str) -> str:
            cell = row[self._columns.places[name]] if name in self._columns.places else ""
            return "" if is_spreadsheet_error(cell.strip()) else unescape(cell)

        image = "" if SUMMARY_ROW.fullmatch(text("image")) else text("image").replace("\\", "/")
        return TableRow(number, image, patient=text("patient"), specimen=text("specimen"), accession=text("accession"))

    def _heading(self, place: int) -> str:
        heading = self._columns.headings[place].strip()
        return column_name(heading) if column_name(heading) in COLUMNS else f'"{heading}"'

    def _check_for_error(self, row: list[str], place: int) -> None:
        cell = row[place].strip()
        if not is_spreadsheet_error(cell):
            return
        if not cell.strip("#"):
            raise BadRow(
                f"{self._heading(place)} is {cell[:8]}, which a spreadsheet writes for a value that it cannot show. "
                "Format that column as Text, fill it in again and save the file."
            )
        raise BadRow(
            f"{self._heading(place)} is a formula with no result ({cell}). Correct it in a spreadsheet program "
            "and save the file."
        )

    def _title(self, text: str) -> str:
        return imagej_table.parts_of_label(text)[0] if self._columns.program == "imagej" else text

    def _image_name(self, text: str) -> str:
        title = self._title(text)
        name = self._file_names.get(title, title).replace("\\", "/")
        if not name:
            raise BadRow("it has no image name. Fill in the name of the image's file.")
        return name

    def _place(self, number: int, row: list[str]) -> tuple[float | None, float | None, tuple[float, float] | None]:
        """The centre, and the size of the box."""
        position = self._columns.position
        if position is None:
            return None, None, None
        x, y = (self._number(number, row, place) for place in position.places[:2])
        further = position.places[2:]
        is_box = position.shape in ("corners", "corner and size")
        if not is_box:
            has_size = further and all(self._holds_number(row[place]) for place in further)
            if not has_size:
                return x, y, None
        across, down = (self._number(number, row, place) for place in further)
        if position.shape == "corners":
            across -= x
            down -= y
        if not is_box:
            return x, y, (across, down)
        if across < 0 or down < 0:
            raise BadRow(
                f"its box ends before it begins. If {self._heading(further[0])} and {self._heading(further[1])} are a "
                'width and a height, name them "width" and "height". Otherwise correct the row.'
            )
        return x + across / 2, y + down / 2, (across, down)

    def _stated_size(self, row: list[str], box: tuple[float, float] | None) -> tuple[float, float] | None:
        """Beside two corners, a width and a height are the picture's, unless they only repeat the box's."""
        cells = [row[place].strip() for place in self._image_size]
        if not cells or not all(re.fullmatch(r"[0-9]{1,7}", cell) for cell in cells):
            return None
        width, height = map(float, cells)
        is_of_box = box is not None and abs(width - box[0]) <= 1 and abs(height - box[1]) <= 1
        if is_of_box or width == 0 or height == 0:
            return None
        return width, height

    def _holds_number(self, cell: str) -> bool:
        try:
            return self._notation.read(cell) is not None
        except AmbiguousNumber:
            return False

    def _number(self, number: int, row: list[str], place: int) -> float:
        shown = row[place].strip()
        try:
            value = self._notation.read(row[place])
        except AmbiguousNumber:
            decimal = shown.replace(",", ".")
            raise UserError(
                f'{self._path}, row {number}: {self._heading(place)} is "{shown}", which could mean '
                f"{decimal.replace('.', '')} or {decimal}0. Write positions without a thousands separator and with "
                "one or two decimals, or save the table as .xlsx with the positions as numbers."
            ) from None
        if value is None:
            cause = f'is "{shown[:40]}", which is not a number' if shown else "is blank"
            raise BadRow(f"{self._heading(place)} {cause}. Fill in the cell's position.")
        return value * self._factor


def _row_without_image(number: int, text: Mapping[str, str], details: Mapping[str, str]) -> TableRow:
    patient = text.get("patient", "")
    accession = text.get("accession", "")
    if any(SUMMARY_ROW.fullmatch(each) for each in (patient, accession)) and not (patient and accession):
        raise BadRow("it looks like a summary or a note. Remove the row.")
    return TableRow(
        number, "", patient=patient, specimen=text.get("specimen", ""), accession=accession, details=details
    )


def _plane_of_slice(text: str) -> str:
    """ImageJ counts slices from 1."""
    found = re.fullmatch(r"([0-9]{1,5})([.,]0*)?", text)
    return str(max(int(found[1]) - 1, 0)) if found else text
