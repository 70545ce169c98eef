import csv
import errno
import os
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cytoreview.errors import UserError
from cytoreview.exchange.tables import TableRow, read_table, write_table

TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])) | st.text("'\"=+-@ ,;\t\r\n07a")
NUMBER = st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 999_999).map(lambda n: n / 1000)
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "a;=1+1", "a\n=1+1"]
AWKWARD = [*FORMULAS, "'", "'=1", "'tis", "007", '="7"', "#N/A", "tile_x0010_x005F_x000D_y", "a\r\nb"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@settings(derandomize=True, deadline=None, max_examples=50)
@given(rows=st.lists(st.tuples(NUMBER, NUMBER, TEXT, TEXT), max_size=6))
@example(rows=[(123.456, 0.1 + 0.2, text, text) for text in AWKWARD])
def test_round_trip(
    tmp_path_factory: pytest.TempPathFactory, suffix: str, rows: list[tuple[float, float, str, str]]
) -> None:
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_table(path, ["image", "x", "y", "label", "patient"], (("a.png", *row) for row in rows))
    table = read_table(path)
    assert table.problems == []
    assert table.rows == [TableRow(number, "a.png", *row) for number, row in enumerate(rows, 2)]


def test_plain_output_and_the_byte_order_mark(tmp_path: Path) -> None:
    path = tmp_path / "out.csv"
    write_table(path, list("abcde"), [["a,b", -3, np.float64(-0.5), None, float("nan")]])
    assert path.read_bytes() == b'a,b,c,d,e\r\n"a,b",-3,-0.5,,\r\n'
    write_table(path, ["é"], [])
    assert path.read_bytes() == "é\r\n".encode("utf-8-sig")


def test_no_cell_can_run_as_a_formula(tmp_path: Path) -> None:
    for name in ("out.csv", "out.xlsx"):
        write_table(tmp_path / name, FORMULAS, [FORMULAS])
    for delimiter in ",;":
        with (tmp_path / "out.csv").open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[-=+@]", cell)]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_failed_write_keeps_the_old_file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, name: str) -> None:
    def full_disk(descriptor: int) -> None:
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / name
    path.write_text("old")
    for text in ("\0", "\udc80", "a" * 40_000):
        with pytest.raises(UserError, match="row 2"):
            write_table(path, ["image"], [[text]])
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(UserError, match=rf"{name} could not be written \(No space"):
        write_table(path, ["image"], [["a.png"]])
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
