"""Notices ids that a spreadsheet has changed. It takes them for numbers or dates, and two patients become one."""

import re
from collections.abc import Mapping
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.escaping import unescape
from cytoreview.exchange.grid import StoredDate, StoredNumber
from cytoreview.wording import listed

_DIGITS_THAT_EXCEL_KEEPS = 15
_DIGITS_THAT_EXCEL_SHORTENS = 12  # from this many on, it shows a number in scientific notation
# True ids such as 12E3 and 24E1234 have neither a decimal mark nor a sign.
_SCIENTIFIC = re.compile(r"\d[.,]\d+E[-+]?\d{1,3}|\dE\+\d{2,3}", re.IGNORECASE)
_SCIENTIFIC_WRITTEN_OUT = re.compile(r"[1-9]\d{5}0{6,}")
_MONTH = (
    "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Sept|Oct|Nov|Dec|Mrz|Mär|Mai|Okt|Dez"
    "|janv|févr|mars|avr|mai|juin|juil|août|sept|oct|nov|déc|ene|feb|mar|abr|may|jun|jul|ago|sep|dic)"
)
# A spreadsheet shows 3-12 as 03-Dec, and 3-24 as Mar-24. It never writes the month in capitals, as in the id MAR-24.
_SHORT_DATE = re.compile(rf"\d{{1,2}}(?:-|\. ){_MONTH}\.?|{_MONTH}[- ]\d\d")
_FULL_DATE = re.compile(
    rf"\d{{1,2}}([/.])\d{{1,2}}\1(?:19|20)\d\d|\d{{1,2}}-{_MONTH}-\d\d(?:\d\d)?|(?:19|20)\d\d-[01]\d-[0-3]\d"
)
_STANDS_FOR_NOBODY = frozenset({"na", "n/a", "nan", "null", "none", "unknown", "-", "?"})
_TITLES = {"image": "image name", "accession": "accession number"}
_REMEDY = (
    "Export the table again from its source, and do not save it from a spreadsheet unless that column is "
    "formatted as Text."
)


def check_identifiers(path: Path, column: str, cells: Mapping[int, str]) -> list[str]:
    """Refuses a column whose ids are destroyed, and returns warnings where they may be. `cells` go by row number."""
    what = _TITLES.get(column, f"{column} id")
    first_rows: dict[str, int] = {}
    doubts: dict[str, list[str]] = {}
    for number, cell in cells.items():
        text = unescape(cell)
        if not text or text in first_rows:
            continue
        first_rows[text] = number
        if cause := _destruction(column, cell, text):
            raise UserError(f'{path}, row {number}: the {what} "{text}" {cause}. {_REMEDY}')
        if doubt := _doubt(column, cell, text):
            doubts.setdefault(doubt, []).append(f'"{text}" (row {number})')
    if rounded := _ending_in_zeros(list(first_rows)):
        doubt = "end in zeros, as they do once a spreadsheet has rounded them, which can join different ones"
        doubts[doubt] = [f'"{text}" (row {first_rows[text]})' for text in rounded]
    return [f"{path}: some {what}s {doubt}: {listed(ids, 3)}. Check them." for doubt, ids in doubts.items()]


def stands_for_nobody(text: str) -> bool:
    return text.casefold() in _STANDS_FOR_NOBODY


def _destruction(column: str, cell: str, text: str) -> str:
    if _SCIENTIFIC.fullmatch(text):
        return (
            "is in scientific notation: a spreadsheet such as Excel took it for a number and rounded it, so different "
            "ones may now be the same"
        )
    if isinstance(cell, StoredNumber) and _is_cut_to_fifteen_digits(f"{cell.value:.0f}", text):
        return "was rounded by the spreadsheet: Excel keeps 15 digits of a number, and turns the rest into zeros"
    is_date = isinstance(cell, StoredDate) or _SHORT_DATE.fullmatch(text)
    if is_date and column != "specimen":
        return "is a date or a time: a spreadsheet such as Excel turns an id like 3-12 into one"
    return ""


def _is_cut_to_fifteen_digits(*spellings: str) -> bool:
    for digits in spellings:
        beyond = digits[_DIGITS_THAT_EXCEL_KEEPS:]
        if digits.isdigit() and not digits.startswith("0") and beyond and not beyond.strip("0"):
            return True
    return False


def _doubt(column: str, cell: str, text: str) -> str:
    # A specimen may well be named after its day, but not after a day without a year.
    is_short_date = _SHORT_DATE.fullmatch(text) or (isinstance(cell, StoredDate) and not cell.shows_whole_date)
    if is_short_date or (column == "patient" and _FULL_DATE.fullmatch(text)):
        return "look like dates, which is what a spreadsheet such as Excel makes of an id like 3-12"
    if isinstance(cell, StoredNumber) and not cell.value.is_integer():
        return "are stored as decimal numbers, in which a spreadsheet cannot tell 24.1 from 24.10"
    if column == "accession" and stands_for_nobody(text):
        return "seem to stand for none, and were taken as blank"
    if column == "patient" and stands_for_nobody(text):
        return "seem to stand for no patient, yet all images with one of them become one patient's"
    if is_garbled(text, "windows-1252"):
        return "are garbled, as when a UTF-8 file is opened in another encoding and saved"
    return ""


def _ending_in_zeros(ids: list[str]) -> list[str]:
    """The long numbers, if all look rounded. A few true ones end in zeros by chance."""
    long_numbers = [text for text in ids if len(text) >= _DIGITS_THAT_EXCEL_SHORTENS and text.isdigit()]
    if all(_SCIENTIFIC_WRITTEN_OUT.fullmatch(text) or _is_cut_to_fifteen_digits(text) for text in long_numbers):
        return long_numbers
    return []


def is_garbled(text: str, encoding: str) -> bool:
    """Whether it is UTF-8 that was read in this encoding, as "MÃ¼ller" is."""
    try:
        return text.encode(encoding).decode("utf-8") != text
    except UnicodeError:
        return False
