"""Reads dates as people type them, and as lab systems and spreadsheets write them. It never guesses their order."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from cytoreview.errors import UserError

DateOrder = Literal["day-first", "month-first", "year-first"]
ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first", "year-first")
Readings = dict[DateOrder, date]

# In English, German, French, Spanish, Italian, Portuguese and Dutch, without their accents.
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_LETTERS_OF_A_SHORT_MONTH = 3
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_TIME = re.compile(r"(?:(?<=\d)t|[\s,:]+(?:at\s+)?)\d{1,2}:\d\d[\d:.,+\-\s]*([ap]\.?m\.?)?\s*[a-z]{0,4}[\d:+-]*$")
_FILLERS = frozenset({"st", "nd", "rd", "th", "er", "of", "de", "del", "年", "月", "日"})
_SERIAL = re.compile(r"([0-9]{4,5}|[0-9]{1,2}[,.' ][0-9]{3})([.,][0-9]+)?")
_SERIAL_EPOCH = date(1899, 12, 30)
_FIRST_SERIAL = 2200  # a smaller number is more likely a year alone
_COMPACT = re.compile(r"([0-9]{8})(?:t?[0-9]{4}|t?[0-9]{6})?(?:z|[-+][0-9]{4}|[.,]0+)?")  # as in HL7 and DICOM
_YEARS = range(1901, 2100)  # systems write 1899-12-30, 1900-01-01 or 9999-12-31 for a date that they lack
_DAYS_AHEAD = 366


def read_date(text: str, order: DateOrder | None = None, latest: date | None = None) -> date:
    """One typed date. Raises `UserError` if it is none, or could be read two ways and no `order` settles that.

    A year of two digits gets the last century that keeps the date before `latest`: pass today for a date of birth.
    """
    found = readings(text, latest)
    if not found:
        raise UserError(f'"{text.strip()}" is not a date. Write it as 2024-03-25 or 25 March 2024.')
    if order in found:
        return found[order]
    dates = list(dict.fromkeys(found[each] for each in likely_orders(found, [text])))
    if len(dates) > 1:
        choices = " or ".join(map(in_words, dates))
        raise UserError(f'"{text.strip()}" could be {choices}. Write the month as a word, and the year in full.')
    return dates[0]


def in_words(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1].split()[0].title()} {day.year}"


def readings(text: str, latest: date | None = None) -> Readings:
    """The date in each order that can read it. One that states its own order, as ISO does, is the same in all."""
    latest = latest or date.today() + timedelta(_DAYS_AHEAD)
    plain = _plain(text)
    if day := _serial_date(plain):
        return dict.fromkeys(ORDERS, day)
    if compact := _COMPACT.fullmatch(plain):
        digits = compact[1]
        if day := _date(digits[:4], digits[4:6], digits[6:], latest):
            return dict.fromkeys(ORDERS, day)
        return _numeric_readings(digits[:2], digits[2:4], digits[4:], latest)
    parts = _parts(plain)
    if len(parts) != 3:
        return {}
    first, second, third = parts
    if not first.isdigit():
        day = _date(third, _month(first), second, latest)
    elif len(first) == 4:
        day = _date(first, _month(second), third, latest)
    elif not second.isdigit():
        day = _date(third, _month(second), first, latest)
    else:
        return _numeric_readings(first, second, third, latest)
    return dict.fromkeys(ORDERS, day) if day else {}


def likely_orders(possible: Collection[DateOrder], texts: Collection[str]) -> list[DateOrder]:
    """A short year comes first in 24-03-25 often enough to ask. In 24/03/25 it does only if nothing else fits."""
    orders = [order for order in ORDERS if order in possible]
    has_hyphens = any(re.match(r"\d\d-\d\d?-\d\d?(?!\d)", _plain(text)) for text in texts)
    if has_hyphens or orders == ["year-first"]:
        return orders
    return [order for order in orders if order != "year-first"]


def has_short_year(text: str) -> bool:
    parts = _parts(_plain(text))
    return len(parts) == 3 and not any(part.isdigit() and len(part) == 4 for part in parts)


def _plain(text: str) -> str:
    """In small letters, without accents or the time of day."""
    plain = unicodedata.normalize("NFKD", text.strip().removeprefix("'").casefold())
    if not plain.isascii():
        plain = "".join(each for each in plain if unicodedata.category(each) not in ("Mn", "Cf"))
    return _TIME.sub("", _WEEKDAY.sub("", plain)).strip()


def _parts(plain: str) -> list[str]:
    if re.search(r"[^\w\s.,/'\u2010-\u2015-]", plain):  # such as the ? or < of a date that is not certain
        return []
    return [part for part in re.findall(r"[0-9]+|[^\W0-9_]+", plain) if part not in _FILLERS]


def _serial_date(plain: str) -> date | None:
    """A spreadsheet counts days, and shows the count once the cell has lost its format."""
    serial = _SERIAL.fullmatch(plain)
    if serial is None:
        return None
    days = int(re.sub(r"\D", "", serial[1]))
    day = _SERIAL_EPOCH + timedelta(days)
    return day if days >= _FIRST_SERIAL and day.year in _YEARS else None


def _numeric_readings(first: str, second: str, third: str, latest: date) -> Readings:
    days: dict[DateOrder, date | None] = {
        "day-first": _date(third, second, first, latest),
        "month-first": _date(third, first, second, latest),
        "year-first": _date(first, second, third, latest),
    }
    return {order: day for order, day in days.items() if day}


def _month(part: str) -> str:
    """Its number, or "" if it names no month or several."""
    if part.isdigit():
        return part
    if len(part) < _LETTERS_OF_A_SHORT_MONTH:
        return ""
    fitting = [number for number, names in enumerate(_MONTHS, 1) if f" {part}" in f" {names}"]
    return str(fitting[0]) if len(fitting) == 1 else ""


def _date(year: str, month: str, day: str, latest: date) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    with suppress(ValueError):
        number = int(year)
        if len(year) == 2:
            number += 2000
            if (number, int(month), int(day)) > (latest.year, latest.month, latest.day):
                number -= 100
        if number in _YEARS:
            return date(number, int(month), int(day))
    return None
