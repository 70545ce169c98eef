import shutil

import pytest

from cytoreview.project.cases import Notes
from cytoreview.project.store import Project
from cytoreview.workflows.models.spec import TrainRequest
from tests.support.small_projects import read_rows
from training.events import finish
from training.recipe import make_recipe


def test_cases_lists_the_most_suspicious_first(run, trained_project, labelled_project):
    listed = run("cases trained --json").json
    suspicions = [case["suspicion"] for case in listed["cases"]]
    assert len(suspicions) == 8 and suspicions == sorted(suspicions, reverse=True) and suspicions[0] > suspicions[-1]
    with Project(trained_project) as project:
        assert sum(case["cells"] for case in listed["cases"]) == len(project.snapshot().cells)
    assert listed["drift"] == {
        "cells": 0,
        "patients": 0,
        "ece": None,
        "ece_floor": None,
        "has_drifted": False,
        "is_calibrated": True,
    }
    lines = run("cases trained").out.splitlines()
    assert lines[1].startswith(listed["cases"][0]["case"]) and "A drift check needs 50" in lines[-1]
    unscored = run("cases labelled --json").json
    assert unscored["drift"] is None
    assert {(case["state"], case["flagged"]) for case in unscored["cases"]} == {("in review", None)}


def test_cases_warns_of_a_case_that_is_only_partly_scored(run, trained_project):
    assert "too few may be flagged" not in run("cases trained --json").out
    with Project(trained_project) as project, project.edit("Mark", "Ana") as edit:
        image = project.images()[1]
        edit.add_cell(image.id, 5, 5)
    assert f"too few may be flagged: {image.patient}." in " ".join(run("cases trained --json").json["warnings"])


def test_a_damaged_model_does_not_hide_the_cases_or_the_readers(run, trained_project):
    with Project(trained_project) as project:
        project.models()[0].path.write_bytes(b"damaged")
    for command in ("cases", "agreement"):
        result = run(f"{command} trained --json")
        assert result.status == 0 and "Warning" in result.err and "export" not in result.err


def test_a_second_readers_copy_is_merged_compared_and_shared(run, labelled_project, tmp_path):
    with Project(shutil.copytree(labelled_project, tmp_path / "laptop")) as copy, copy.edit("Read", "Ben") as edit:
        cells = list(copy.snapshot().labelled_in_image_order())
        for number, cell in enumerate(cells[:20]):
            edit.set_label(cell.id, "cant-tell" if number < 2 else cell.label, "blind")
    merged = run("merge labelled laptop --json").json
    assert [merged[name] for name in ("images", "cells", "labels", "disputed", "warnings")] == [0, 0, 20, 2, []]
    assert run("merge labelled laptop").out == "The other copy has nothing new.\n"
    figures = run("agreement labelled --grades --json").json
    (pair,) = figures["pairs"]
    assert (pair["figures"]["cells"], pair["figures"]["agreement"], figures["disputed"]) == (20, 0.9, 2)
    text = run("agreement labelled").out
    assert "Ben and synthetic generator" in text and "90.0%" in text and text.endswith("2 cells to settle.\n")
    shared = run("share labelled out --json")
    assert shared.json["cells"] == len(read_rows(tmp_path / "out" / "cells.csv")) == len(cells) - 2
    assert "camera's caption" in shared.err


def test_an_empty_project_has_nothing_to_list(run):
    run("new empty")
    assert run("cases empty").out == "No cases yet.\n"
    listed = run("cases empty --json").json
    assert "needs 40 more" in listed.pop("no_p_positive")
    assert listed == {"cases": [], "drift": None, "warnings": []}
    assert run("agreement empty").out.startswith("No two readers")
    assert run("agreement empty --json").json == {
        "readers": {},
        "pairs": [],
        "fleiss": None,
        "model": [],
        "disputed": 0,
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("cases nowhere", 1, "nowhere is not a CytoReview project"),
        ("agreement nowhere", 1, "nowhere is not a CytoReview project"),
        ("merge labelled nowhere", 1, "nowhere is not a CytoReview project"),
        ("merge labelled labelled/project.sqlite", 1, "is this project"),
        ("merge labelled empty", 1, "is no copy of this project"),
        ("merge labelled damaged", 1, "it is damaged"),
        ("merge labelled", 2, "OTHER"),
        ("share empty out", 1, "no labelled cells"),
        ("share labelled empty", 1, "not an empty folder"),
        ("share labelled damaged/project.sqlite/out", 1, "project.sqlite"),
    ],
)
def test_bad_input_gets_a_plain_message(run, labelled_project, tmp_path, line, status, message):
    run("new empty")
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "project.sqlite").write_text("not a database")
    result = run(f"{line} --json")
    assert result.status == status and message in result.json["error"]


def test_a_signed_report_is_the_same_file_after_relabelling_and_retraining(run, qapp, trained_project, tmp_path):
    from cytoreview.gui.features.cases.report_layout import render_report
    from cytoreview.workflows.cases.signing import sign_case
    from cytoreview.workflows.models.train import train

    def written(options=""):
        result = run(f"report trained --case {name} --out report.pdf --json {options}").json
        return result["signed"], (tmp_path / "report.pdf").read_bytes()

    name = run("cases trained --json").json["cases"][0]["case"]
    key, notes = (name, "voided"), Notes(adequacy="adequate", category="shguc", chosen_by="Sam")
    assert not written()[0]
    with Project(trained_project) as project:
        project.cases.set_role("Sam", may_sign=True)
        project.cases.add(key, "note", "Sam", notes)
        sign_case(project, key, "Sam", notes, project.cases.fingerprint(key), render_report)
        signed, record, snapshot = written(), project.cases.record(key), project.snapshot()
        with project.edit("Relabel", "Ana") as edit:
            cell = next(c for c in snapshot.cells.values() if snapshot.images[c.image_id].patient == name)
            edit.set_label(cell.id, "cant-tell", "window")
        finish(train(project, TrainRequest(make_recipe("quick", input_size=64), use_even_if_worse=True)))
        assert signed[0] and written() == signed and project.cases.record(key) == record
        first = run("cases trained --json").json["cases"][0]
        assert (first["case"], first["changed_since_signing"], first["category"]) == (name, True, "shguc")
        project.cases.add(key, "amend", "Sam", Notes(amendment="A second look"))
    assert not written()[0] and written("--signed 1") == signed
