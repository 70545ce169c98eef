"""A model in another lab: its lamp, its scale, its threshold, and recalibrating."""

import shutil

import cv2
import numpy as np
import pytest

from cytoreview.project.store import Project
from cytoreview.workflows.models.camera_scales import shared_by_objective
from tests.support.altered_labs import write_lab
from tests.support.small_projects import read_rows
from training.card import read_card


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture
def lab(run, trained_project, tmp_path):
    """`lab(name)` makes a project of the same cells as that lab shows them. It is taken for synthetic too."""
    run("export trained own.csv")
    with Project(trained_project) as project:
        shutil.copy(project.snapshot().model_in_use.path, tmp_path / "model")

    def make(name, options="--mpp 0.5", rows=None):
        folder = tmp_path / name.replace(" ", "-")
        write_lab(name, sorted((trained_project / "images").iterdir()), rows or read_rows(tmp_path / "own.csv"), folder)
        Project.create(folder / "project", synthetic=True).close()
        assert run(f"import {folder}/project {folder}/images {folder}/cells.csv {options}").status == 0
        return folder / "project"

    return make


def scored(run, project, options="--model model"):
    assert run(f"predict {project} {options}").status == 0
    run(f"export {project} {project}.csv")
    return read_rows(project.with_suffix(".csv"))


def test_another_lamp_changes_no_score_and_no_warning(run, lab, tmp_path):
    project = lab("blue lamp")
    there = scored(run, project)
    here = read_rows(tmp_path / "own.csv")
    assert np.abs(column(there, "p_abnormal") - column(here, "p_abnormal")).mean() < 0.02
    assert column(there, "unfamiliar").mean() < 0.08
    assert run(f"predict {project} --json").json["warnings"] == run("predict trained --json").json["warnings"]


def test_with_no_pixel_size_crops_follow_the_cameras_estimated_scale_and_it_stands(run, lab, tmp_path):
    project = lab("twice as large", options="")
    scored(run, project)
    with Project(project) as opened:
        (size,) = {image.camera_size for image in opened.images().values()}
    assert size == pytest.approx(32, rel=0.2)  # 8 µm at 0.25 µm per pixel
    first = min((project.parent / "images").iterdir())
    cv2.imwrite(str(first.with_name("later.jpg")), cv2.imread(str(first))[::-1])
    (tmp_path / "later.csv").write_text("image,x,y\nlater.jpg,200,200\n")
    run(f"import {project} {first.with_name('later.jpg')} later.csv")
    scored(run, project)
    with Project(project) as opened:
        assert [image.camera_size for image in opened.images().values()].count(size) >= 16


def test_fields_of_another_objective_keep_their_own_scale():
    assert shared_by_objective({1: 25, 2: 36, 3: 30, 4: 60, 5: 60}) == {1: 30, 2: 30, 3: 30, 4: 60, 5: 60}


def test_one_threshold_flags_in_the_table_the_worklist_and_screening_and_a_users_stays(run, trained_project, tmp_path):
    def flags_everywhere(threshold):
        run("export trained table.csv")
        rows = read_rows(tmp_path / "table.csv")
        flagged = column(rows, "flagged")
        np.testing.assert_array_equal(flagged, column(rows, "p_abnormal") >= threshold)
        listed = run("cases trained --json").json
        assert listed["threshold"] == pytest.approx(threshold)
        assert sum(case["flagged"] or 0 for case in listed["cases"]) == flagged.sum()
        return flagged

    own = run("train trained --sensitivity 1 --use --out model --json").json["threshold"]
    assert own["wanted_sensitivity"] == 1 and own["probability"] < 0.5
    flagged = flags_everywhere(own["probability"])
    run("predict trained --prevalence 0.02")
    moved = run("cases trained --json").json["threshold"]
    assert moved < own["probability"] / 4 and (flags_everywhere(moved) == flagged).all()
    run("predict trained --prevalence 0 --threshold 0.8")
    assert flags_everywhere(0.8).sum() < flagged.sum()
    assert run("cascade trained --out fast --use --json").json["threshold"] == 0.8
    flags_everywhere(0.8)
    assert "fit the cascade again" in run("predict trained --threshold 0.3").err
    for options, threshold in (("", own["probability"]), ("--threshold 0.8", 0.8)):
        run(f"screen trained/images/SYNTH-01_field1.jpg --model model --mpp 0.5 --out r{threshold} {options}")
        (summary,) = read_rows(tmp_path / f"r{threshold}" / "summary.csv")
        cells = read_rows(tmp_path / f"r{threshold}" / summary["table"])
        epithelial = [row for row in cells if row["cell_type"] in ("urothelial", "squamous")]
        assert float(summary["threshold"]) == threshold
        assert int(summary["flagged"] or 0) == (column(epithelial, "p_abnormal") >= threshold).sum()
        assert summary["flagged"] != "0"  # which a model of drawn cells may never say


def test_recalibrating_fits_a_lower_prevalence_and_with_too_few_cells_changes_nothing(run, lab, tmp_path):
    rows = [row for row in read_rows(tmp_path / "own.csv") if row["label"]]
    few = lab("pale stain", rows=rows[:30])
    refused = run(f"recalibrate {few} --model model --out new")
    assert refused.status == 1 and "too few labelled cells" in refused.err
    assert not (tmp_path / "new").exists() and run(f"info {few} --json").json["models"] == 0

    # Two thirds of the abnormal cells count as normal here.
    for number, row in enumerate(rows):
        if number % 3 and row["label"] in ("atypical", "suspicious", "high-grade"):
            row["label"] = "normal"
    project = lab("unaltered", rows=rows)
    done = run(f"recalibrate {project} --model model --out new --json").json
    assert done["after"]["ece"] < done["before"]["ece"] / 2 and not done["in_use"]
    assert sum(each["cells"] for each in done["after"]["bins"]) == done["cells"] >= 100
    before = scored(run, project)
    after = scored(run, project, "--model new")
    share = np.mean([row["label"] in ("atypical", "suspicious", "high-grade") for row in after])
    assert column(after, "p_abnormal").mean() == pytest.approx(share, abs=0.02)
    assert column(before, "p_abnormal").mean() > 2 * share
    assert read_card(tmp_path / "new").prevalence == pytest.approx(share, abs=0.02)
    assert run(f"cases {project} --json").json["drift"]["cells"] == 0
    run(f"predict {project} --threshold 0.3")
    again = run(f"recalibrate {project} --out again --json").json
    assert again["after"]["ece"] == pytest.approx(done["after"]["ece"], abs=0.005)
    assert "flags from 30%, as a user has set" in again["warnings"][-1]
    assert "SYNTH" not in repr(read_card(tmp_path / "new"))


def test_a_model_that_trained_here_is_recalibrated_only_on_cells_that_it_has_not_seen(run, trained_project, tmp_path):
    run("export trained cells.csv")
    unseen = [row for row in read_rows(tmp_path / "cells.csv") if row["split"] == "test"]
    (tmp_path / "more.csv").write_text(
        "image,x,y,label\n" + "".join(f"{row['image']},{float(row['x']) + 9},{row['y']},normal\n" for row in unseen)
    )
    run("import trained more.csv")
    counts = [run(f"recalibrate trained --out new{number} --use --json").json["cells"] for number in range(2)]
    assert len(unseen) < counts[0] == counts[1] <= 2 * len(unseen)
