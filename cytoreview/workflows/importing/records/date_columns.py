"""Reads a column of dates. One that could be read two ways is settled by the others, or asked about."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.dates import ORDERS, DateOrder, Readings, has_short_year, in_words, likely_orders
from cytoreview.exchange.dates import readings as readings_of
from cytoreview.exchange.escaping import unescape
from cytoreview.exchange.grid import StoredDate
from cytoreview.exchange.record_columns import order_in_heading
from cytoreview.wording import flag_hint
from cytoreview.workflows.importing.report import DateQuestion

_MONTHS_IN_A_YEAR = 12


@dataclass(frozen=True)
class DateColumn:
    path: Path
    heading: str
    cells: Mapping[int, str]  # by row number

    def read(self, order: DateOrder | None, latest: date | None, warnings: list[str]) -> dict[int, date]:
        """Those that are dates. `order` counts where the column leaves it open."""
        found = {number: readings_of(unescape(cell), latest) for number, cell in self.cells.items()}
        found = {number: readings for number, readings in found.items() if readings}
        possible = set(ORDERS).intersection(*found.values())
        if not possible:
            return self._read_mixed(found)
        chosen = self._choose(found, possible, order)
        dates = {number: readings[chosen] for number, readings in found.items()}
        if order and order not in possible and any(_differ(each, (order, chosen)) for each in found.values()):
            proof = next(number for number, readings in found.items() if order not in readings)
            warnings.append(f'{self.path}: "{self.heading}" was read {chosen}, since row {proof} cannot be {order}.')
        warnings += self._describe_short_years(dates)
        warnings += self._describe_half_converted(found, dates)
        return dates

    def _text(self, number: int) -> str:
        return unescape(self.cells[number])

    def _choose(self, found: Mapping[int, Readings], possible: set[DateOrder], order: DateOrder | None) -> DateOrder:
        for stated in (order, order_in_heading(self.heading)):
            if stated in possible:
                return stated
        orders = likely_orders(possible, [self._text(number) for number in found])
        for number, readings in found.items():
            if _differ(readings, orders):
                raise self._question(number, {each: readings[each] for each in orders})
        return orders[0]

    def _question(self, number: int, readings: Readings) -> DateQuestion:
        choices = " or ".join(map(in_words, dict.fromkeys(readings.values())))
        flags = " or ".join(f"--dates {order}" for order in readings)
        return DateQuestion(
            f'{self.path}, row {number}: "{self._text(number)}" under "{self.heading}" could be {choices}, and no '
            f"other date in that column settles it. Nothing was imported. Say which way the dates are written"
            f"{flag_hint(flags)}, or write them as 2024-03-25.",
            f'Row {number} of {self.path.name} has "{self._text(number)}" under "{self.heading}".',
            readings,
        )

    def _read_mixed(self, found: Mapping[int, Readings]) -> dict[int, date]:
        """No one order fits every row, so each date must speak for itself."""
        likely = {number: likely_orders(readings, [self._text(number)]) for number, readings in found.items()}
        for number, orders in likely.items():
            if _differ(found[number], orders):
                first_rows = {each[0]: row for row, each in reversed(likely.items()) if len(each) == 1}
                proofs = "".join(f" Row {row} is {order}." for order, row in first_rows.items())
                raise UserError(
                    f'{self.path}, row {number}: "{self._text(number)}" under "{self.heading}" could be read two '
                    f"ways, and that column is not written in one order.{proofs} Nothing was imported. Write all its "
                    "dates in one way, best as 2024-03-25."
                )
        return {number: found[number][orders[0]] for number, orders in likely.items()}

    def _describe_short_years(self, dates: Mapping[int, date]) -> list[str]:
        years = sorted({day.year for number, day in dates.items() if has_short_year(self._text(number))})
        if not years:
            return []
        span = str(years[0]) if len(years) == 1 else f"{years[0]} to {years[-1]}"
        return [
            f'{self.path}: "{self.heading}" has years of two digits, which were read as {span}. If that is wrong, '
            "undo the import and write the years in full."
        ]

    def _describe_half_converted(self, found: Mapping[int, Readings], dates: Mapping[int, date]) -> list[str]:
        """A spreadsheet that expects the other order swaps what it can, and leaves the rest as text."""
        stored = [number for number in dates if isinstance(self.cells[number], StoredDate)]
        as_text = [number for number in dates if len(found[number]) < len(ORDERS)]
        could_be_swapped = all(dates[number].day <= _MONTHS_IN_A_YEAR for number in stored)
        could_not_be = all(dates[number].day > _MONTHS_IN_A_YEAR for number in as_text)
        if not (stored and as_text and could_be_swapped and could_not_be):
            return []
        return [
            f'{self.path}: under "{self.heading}" the spreadsheet made a date of row {stored[0]}, but left row '
            f"{as_text[0]} as text. It does that when it expects the other order, and has then swapped the day and "
            "the month in the rest. Check those dates against their source."
        ]


def _differ(found: Readings, orders: Collection[DateOrder]) -> bool:
    return len({found[order] for order in orders if order in found}) > 1
