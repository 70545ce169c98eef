"""Turns the text in a patients table into details, and names every value that it cannot read."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cytoreview.exchange.dates import DateOrder
from cytoreview.exchange.escaping import is_spreadsheet_error, unescape
from cytoreview.exchange.grid import StoredNumber, column_name
from cytoreview.exchange.notation import AmbiguousNumber, Notation
from cytoreview.exchange.record_columns import DETAIL_HEADINGS
from cytoreview.exchange.tables import Table, TableRow
from cytoreview.wording import listed
from cytoreview.workflows.importing.records.date_columns import DateColumn
from cytoreview.workflows.importing.records.vocabulary import VOCABULARIES, stands_for_nothing
from cytoreview.workflows.importing.report import ImportReport
from training.events import Progress, Work

_DATES = ("birth_date", "collected", "outcome_date")
_NAMES = ("name", "family_name", "given_name")
_MILLILITRES = re.compile(r"\s*(ml|cc|cm3|cm³|millilit(re|er)s?)\.?$", re.IGNORECASE)
_LARGEST_VOLUME_ML = 5000
_LETTERS_SHOWN = 40


@dataclass(frozen=True)
class Record:
    """What one row says. `values` go by the fields of `Patient` and `Specimen`, and a blank cell gives none."""

    path: Path
    row: TableRow
    values: Mapping[str, object]

    @property
    def place(self) -> str:
        return f"{self.path}, row {self.row.number}"

    def place_beside(self, other: "Record") -> str:
        """For a sentence that has named the other's place."""
        return f"row {self.row.number}" if self.path == other.path else self.place


def read_records(path: Path, table: Table, order: DateOrder | None, report: ImportReport) -> Work[list[Record]]:
    """In the order of the rows. Raises `DateQuestion`."""
    if not table.has_records:
        return []
    rows = sorted([*table.rows, *table.rows_without_image], key=lambda row: row.number)
    values: dict[int, dict[str, object]] = defaultdict(dict)
    for done, (detail, heading) in enumerate(table.detail_headings.items()):
        yield Progress("Reading the patients' details", done, len(table.detail_headings))
        cells = {row.number: row.details[detail] for row in rows if unescape(row.details[detail])}
        read = _read_column(path, table, detail, cells, order, report)
        _tell_of_unread(path, detail, heading, cells, read, report)
        for number, value in read.items():
            values[number][detail] = value
    records = [Record(path, row, _with_whole_name(values[row.number])) for row in rows]
    report.warnings += _describe_unlikely_dates(path, records)
    return records


def _read_column(
    path: Path, table: Table, detail: str, cells: Mapping[int, str], order: DateOrder | None, report: ImportReport
) -> Mapping[int, object]:
    """The values that can be read, by row number."""
    if detail in _DATES:
        latest = date.today() if detail == "birth_date" else None
        dates = DateColumn(path, table.detail_headings[detail], cells).read(order, latest, report.warnings)
        return {number: day for number, day in dates.items() if latest is None or day <= latest}
    if detail == "volume_ml":
        return _read_volumes(cells, table.delimiter)
    texts = {
        number: unicodedata.normalize("NFC", unescape(cell))
        for number, cell in cells.items()
        if not is_spreadsheet_error(cell.strip())
    }
    if detail == "outcome" and "+" in texts.values():  # only then is a dash more than a blank
        texts = {number: "negative" if text == "-" else text for number, text in texts.items()}
    if detail in VOCABULARIES:
        read, _ = VOCABULARIES[detail]
        meanings = {text: read(text) for text in set(texts.values())}
        return {number: meanings[text] for number, text in texts.items() if meanings[text] is not None}
    if detail == "history":
        return {number: "\n".join(text.splitlines()) for number, text in texts.items()}
    return {number: " ".join(text.split()) for number, text in texts.items()}


def _read_volumes(cells: Mapping[int, str], delimiter: str) -> dict[int, float]:
    numbers = {
        row: cell if isinstance(cell, StoredNumber) else _MILLILITRES.sub("", unescape(cell))
        for row, cell in cells.items()
    }
    notation = Notation(numbers.values(), delimiter)
    volumes = {}
    for row, number in numbers.items():
        try:
            volume = notation.read(number)
        except AmbiguousNumber:
            continue
        if volume is not None and 0 < volume <= _LARGEST_VOLUME_ML:
            volumes[row] = volume
    return volumes


def _tell_of_unread(
    path: Path, detail: str, heading: str, cells: Mapping[int, str], read: Mapping[int, object], report: ImportReport
) -> None:
    blanks = []
    unknown: dict[str, list[str]] = defaultdict(list)
    for number, cell in cells.items():
        if number in read:
            continue
        if stands_for_nothing(unescape(cell)):
            blanks.append(str(number))
        else:
            unknown[unescape(cell)].append(str(number))
    if blanks:
        report.warnings.append(f'{path}: "{heading}" says that nothing is known in row {listed(blanks)}.')
    if not unknown:
        return
    if detail == "birth_date":  # a message is easily passed on, and this would tell who it is about
        values = f"row {listed([row for rows in unknown.values() for row in rows], 10)}"
    else:
        values = listed([f'"{text[:_LETTERS_SHOWN]}" (row {listed(rows, 3)})' for text, rows in unknown.items()], 10)
    message = f'{path}: under "{heading}", {values} could not be read, and was left out. {_remedy(detail)}'
    is_documented = column_name(heading) == DETAIL_HEADINGS[detail].split()[0]
    if read or is_documented:
        report.problems.append(message)
    else:  # the column is likely about something else
        report.warnings.append(message)


def _remedy(detail: str) -> str:
    if detail in VOCABULARIES:
        _, wanted = VOCABULARIES[detail]
    elif detail == "birth_date":
        wanted = "a past date such as 1954-03-25"
    elif detail in _DATES:
        wanted = "a date such as 2024-03-25"
    elif detail == "volume_ml":
        wanted = "a number of millilitres, such as 30 or 12.5"
    else:
        wanted = "text in place of the formula"
    return f"Write {wanted}, and import the table again."


def _with_whole_name(values: Mapping[str, object]) -> dict[str, object]:
    """Beside a column of first names, "name" is the family's, unless it has the first name in it."""
    whole = {detail: value for detail, value in values.items() if detail not in _NAMES}
    name = str(values.get("name") or values.get("family_name") or "")
    given = str(values.get("given_name") or "")
    has_given_name = "name" in values and set(given.split()) <= set(name.replace(",", " ").split())
    if given and not has_given_name:
        name = f"{name}, {given}" if name else given
    if name:
        whole["name"] = name.replace("\u2019", "'")  # a word processor's apostrophe, which no keyboard would find
    return whole


def _describe_unlikely_dates(path: Path, records: list[Record]) -> list[str]:
    rows: dict[str, list[str]] = defaultdict(list)
    today = date.today()
    for record in records:
        days = {detail: day for detail, day in record.values.items() if isinstance(day, date)}
        number = str(record.row.number)
        if any(day > today for day in days.values()):
            rows["a date lies in the future"].append(number)
        if days.get("collected", date.max) < days.get("birth_date", date.min):
            rows["the specimen is older than the patient"].append(number)
        if days.get("outcome_date", date.max) < days.get("collected", date.min):
            rows["the follow-up is older than the specimen"].append(number)
    return [f"{path}: {doubt} in row {listed(numbers)}. Check the dates." for doubt, numbers in rows.items()]
