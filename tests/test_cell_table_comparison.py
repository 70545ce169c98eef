"""What QA is told about two cell tables."""

import copy
from pathlib import Path

import pytest

from cytoreview.errors import UserError
from cytoreview.qa.cell_tables import compare_cells, read_cell_table, save_for_next_time

EXPORTED = Path(__file__).parent / "fixtures" / "project-v7" / "expected.csv"
BY_THE_RULES = {
    "reference_cell_id",
    "hyperchromasia",
    "criteria_met",
    "paris_suggestion",
    "worksheet_remarks",
    "priority",
    "cluster_id",
}


@pytest.fixture
def table():
    return read_cell_table(EXPORTED)


def with_value(table, column, value):
    changed = copy.deepcopy(table)
    next(iter(changed.rows.values()))[column] = value
    return changed


def differences(comparison):
    return {each.topic: each.differing for each in comparison.findings if each.differing}


def test_one_changed_value_is_found_in_any_column(table):
    assert not differences(compare_cells(table, table))
    for column in table.columns:
        comparison = compare_cells(table, with_value(table, column, "7"))
        assert list(differences(comparison).values()) == [1], column
        assert bool(comparison.faults) == (column not in BY_THE_RULES), column
        assert "differ" in comparison.verdict


@pytest.mark.parametrize(("now", "differs"), [("0.500001", False), ("0.502", True), ("", True), ("nan", True)])
def test_only_rounding_noise_in_a_score_passes(table, now, differs):
    comparison = compare_cells(with_value(table, "p_abnormal", "0.5"), with_value(table, "p_abnormal", now))
    assert differences(comparison) == ({"scores": 1} if differs else {})


def test_a_lost_cell_a_new_cell_and_a_lost_column_are_faults(table):
    fewer = copy.deepcopy(table)
    fewer.rows.popitem()
    assert differences(compare_cells(table, fewer)) == differences(compare_cells(fewer, table)) == {"cells": 1}
    narrower = copy.deepcopy(table)
    for row in narrower.rows.values():
        del row["label"]
    assert [each.topic for each in compare_cells(table, narrower).faults] == ["labels"]


def test_what_the_earlier_table_lacks_is_not_called_the_same(table):
    earlier = copy.deepcopy(table)
    earlier.columns.remove("flagged")
    assert "flags" in compare_cells(table, table).verdict and "flags" not in compare_cells(earlier, table).verdict


def test_a_saved_table_reads_back_with_its_text_as_it_was(table, tmp_path):
    table = with_value(table, "patient", "=Ä, 007")
    save_for_next_time(table, tmp_path / "saved.csv")
    assert not differences(compare_cells(read_cell_table(tmp_path / "saved.csv"), table))


@pytest.mark.parametrize(
    "content", [b"", b"image,patient\na.jpg,P1\n", EXPORTED.read_bytes()[:-60], b"\x89PNG\0\0"], ids=len
)
def test_a_file_that_is_no_whole_cell_table_is_refused_by_name(content, tmp_path):
    (tmp_path / "earlier.csv").write_bytes(content)
    with pytest.raises(UserError, match=r"earlier\.csv"):
        read_cell_table(tmp_path / "earlier.csv")
