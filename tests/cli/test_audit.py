"""The audit trail, from the command line."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cytoreview.project.store import Project
from tests.support.signing import add_signers, step
from tests.support.small_projects import add_field, read_rows

A = "Reader A"
KEY = ("P1", "")


@pytest.fixture
def lab(run, cheap_hashes):
    with Project.create(Path("lab")) as project:
        with project.edit("Import", "Reader B") as edit:
            for patient in ("P1", "P2"):
                image = add_field(project, edit, f"{patient}.png")
                edit.set_patient(image, patient)
                edit.set_label(edit.add_cell(image, 10, 20), "normal", "table")
                edit.set_specimen_details((patient, ""), history=f"=History of {patient}")
        with project.edit("Label", A) as edit:
            edit.set_label(1, "high-grade", "window")
        project.reverse("undo", A)
        add_signers(project, A, "Reader C")
        for action in ("sign", "amend"):
            step(project, KEY, action, A)
    return run


def test_a_cases_trail_has_all_that_was_done_to_it_and_nothing_of_another(lab):
    entries = lab("audit lab --case P1 --out trail.csv --json").json["entries"]
    assert [each["step"] for each in entries] == [
        *("Images and cells", "Labelled", "Details", "Labelled", "Undid"),
        *("Role", "Password set", "Signed", "Began an amendment"),
    ]
    assert [row["detail"] for row in read_rows(Path("trail.csv"))] == [each["detail"] for each in entries]
    written = Path("trail.csv").read_text()
    for words in ("History of P1", "High-grade: the cell at 10, 20 on P1.png", "With their password", "A second look"):
        assert words in written
    assert "P2" not in written and "Reader C" not in written and "argon2" not in written
    assert "Reader C may sign" in lab("audit lab").out


def test_check_and_the_trail_both_fail_on_an_altered_signing(lab):
    with closing(sqlite3.connect("lab/project.sqlite", isolation_level=None)) as raw:
        raw.execute("UPDATE signatures SET report_data = replace(report_data, 'c', 'k')")
    for command in ("check lab", "audit lab --case P1 --out trail.csv"):
        result = lab(command)
        assert result.status == 1 and "P1: a signing" in result.err
    assert read_rows(Path("trail.csv"))[0]["step"] == "Warning"
    assert lab("audit lab --case P2").status == 0
