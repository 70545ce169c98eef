"""Compares two cell tables cell by cell, which shows what pictures cannot once the window's layout has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cytoreview.errors import UserError
from cytoreview.exchange.escaping import unescape
from cytoreview.exchange.tables import read_grids
from cytoreview.exchange.writing import write_table
from cytoreview.measurements import MEASUREMENTS
from cytoreview.wording import counted, listed

TABLE_NAME = "qa-cells.csv"
SCORE_NOISE = 0.001  # two ways to run one network differ by about a thousandth of this

Topic = Literal["cells", "labels", "scores", "flags", "measurements", "suggestions"]
Row = dict[str, str]

TITLES: dict[Topic, str] = {
    "cells": "Cells, with their places and patients",
    "labels": "Labels",
    "scores": "Scores",
    "flags": "Flags",
    "measurements": "Measurements",
    "suggestions": "Reference cells, hyperchromasia and suggestions",
}
# Any other column says which cell it is, or is a probability.
_COLUMNS: dict[Topic, set[str]] = {
    "labels": {"label", "features", "reader", "label_origin", "disputed"},
    "scores": {"predicted", "model", "prevalence", "cascade_stage", "unfamiliar"},
    "flags": {"flagged"},
    # These are not stored, but worked out by the rules of each release.
    "suggestions": {
        "reference_cell_id",
        "hyperchromasia",
        "criteria_met",
        "paris_suggestion",
        "worksheet_remarks",
        "priority",
        "cluster_id",
    },
    "measurements": {"outline_origin", "outline_flags", "in_cluster", *(each.column for each in MEASUREMENTS.values())},
}
_PRIVATE = ("specimen", "reader")  # a specimen's id may be its accession
_MOST_EXAMPLES = 2


@dataclass(frozen=True)
class CellTable:
    columns: list[str]
    rows: dict[str, Row]  # by cell id


@dataclass(frozen=True)
class Finding:
    topic: Topic
    differing: int | None  # how many cells. None if the earlier table says nothing on this topic.
    details: list[str]


@dataclass(frozen=True)
class CellComparison:
    cells: int  # that both tables have
    findings: list[Finding]

    @property
    def faults(self) -> list[Finding]:
        """The differences that no upgrade should make."""
        return [each for each in self.findings if each.differing and each.topic != "suggestions"]

    @property
    def verdict(self) -> str:
        if self.faults:
            return f"The {listed([each.topic for each in self.faults])} differ. Stop, and ask why."
        if not self.cells:
            return "There are no cells to compare."
        same = [each.topic for each in self.findings if each.differing == 0 and each.topic != "cells"]
        sentences = [f"The stored {listed(same) or 'places'} of {counted(self.cells, 'cell')} are the same."]
        if revised := sum(each.differing or 0 for each in self.findings):
            sentences.append(f"Hyperchromasia or the worksheet's suggestions differ for {counted(revised, 'cell')}.")
        return " ".join(sentences)


def read_cell_table(path: Path) -> CellTable:
    columns, *lines = read_grids(path)[0].rows or [[]]
    if not {"cell_id", "image", "x", "y"}.issubset(columns):
        raise UserError(f"{path} is not a cell table as CytoReview exports it. Export it again, and do not edit it.")
    rows = {}
    for number, line in enumerate(lines, 2):
        if not line:
            continue
        if len(line) != len(columns):
            raise UserError(f"Row {number} of {path} does not fit its headings. Export it again, and do not edit it.")
        row = dict(zip(columns, map(unescape, line), strict=True))
        rows[row["cell_id"]] = row
    return CellTable(columns, rows)


def save_for_next_time(table: CellTable, path: Path) -> None:
    columns = [each for each in table.columns if each not in _PRIVATE]
    write_table(path, columns, ([row[each] for each in columns] for row in table.rows.values()))


def compare_cells(before: CellTable, now: CellTable) -> CellComparison:
    """Every column of `before` counts, so one that `now` has lost is a difference."""
    pairs = [(row, now.rows[uid]) for uid, row in before.rows.items() if uid in now.rows]
    findings = []
    for topic in TITLES:
        columns = [each for each in before.columns if _topic_of(each) == topic]
        differing: set[str] = set()
        details = []
        if topic == "cells":
            for one, other, words in ((before, now, "Gone"), (now, before, "New")):
                if alone := [row for uid, row in one.rows.items() if uid not in other.rows]:
                    differing.update(row["cell_id"] for row in alone)
                    places = "; ".join(map(_place, alone[:_MOST_EXAMPLES]))
                    details.append(f"{words}: {counted(len(alone), 'cell')}, such as {places}.")
        for column in columns:
            if changed := [(old, new) for old, new in pairs if _differ(column, old[column], new.get(column, ""))]:
                differing.update(old["cell_id"] for old, _ in changed)
                details.append(_describe(column, changed))
        # Scores that are blank in both tables prove nothing, so they are not called the same.
        has_values = any(row[column] for row in before.rows.values() for column in columns)
        findings.append(Finding(topic, len(differing) if differing or has_values else None, details))
    return CellComparison(len(pairs), findings)


def _topic_of(column: str) -> Topic:
    for topic, columns in _COLUMNS.items():
        if column in columns:
            return topic
    return "scores" if column.startswith("p_") else "cells"


def _differ(column: str, old: str, new: str) -> bool:
    if old == new:
        return False
    if not column.startswith("p_"):
        return True
    try:
        return not abs(float(old) - float(new)) <= SCORE_NOISE
    except ValueError:  # one of them is blank
        return True


def _place(row: Row) -> str:
    return f"{row['image']} at ({row['x']}, {row['y']})"


def _describe(column: str, changed: Sequence[tuple[Row, Row]]) -> str:
    count = f'"{column}" differs in {counted(len(changed), "cell")}'
    examples = []
    for old, new in changed[:_MOST_EXAMPLES]:
        if column in _PRIVATE or column.endswith("_id"):
            examples.append(_place(old))
        else:
            examples.append(f"{_place(old)}, from {old[column] or 'blank'} to {new.get(column) or 'blank'}")
    return f"{count}, such as {'; '.join(examples)}."
