"""A signature covers what was signed, by whatever route a case changes."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from cytoreview.outline import Mask, Measurements, Outline
from cytoreview.project.storage import backups
from cytoreview.project.store import Project
from tests.support.signing import sign
from tests.support.small_projects import picture, table

FIXTURES = Path(__file__).parents[1] / "fixtures"
LAB = Path("lab")
COPY = Path("copy")


@pytest.fixture
def lab(run):
    """P17 is signed as negative, and P18 is open."""
    picture(Path("a.png"), 1, 100, 80)
    picture(Path("b.png"), 2, 100, 80)
    table(Path("cells.csv"), "image,x,y,label,patient", "a.png,20,20,normal,P17", "a.png,60,40,,P17", "b.png,9,9,,P18")
    assert run("import lab a.png b.png cells.csv").status == 0
    sign(LAB, "P17")
    return run


def cases(run, project="lab"):
    return {each["case"]: each for each in run(f"cases {project} --json").json["cases"]}


def edit(folder, step):
    with Project(folder) as project, project.edit("Edit", "Ana") as steps:
        step(steps)


def test_a_repeat_urine_opens_the_signed_case_and_the_old_report_says_so(lab):
    picture(Path("repeat.png"), 3, 100, 80)
    table(Path("patients.csv"), "image,patient", "repeat.png,P17")
    imported = lab("import lab repeat.png --patients patients.csv --json")
    assert any("P17 has changed since signing" in each and "new specimen" in each for each in imported.json["warnings"])
    name, first = next(iter(cases(lab).items()))
    assert (name, first["state"], first["changed_since_signing"]) == ("P17", "in review", True)
    assert "changed since signing" in lab("cases lab").out
    written = lab("report lab --case P17 --out old.pdf --json")
    assert written.json["changed_since_signing"] and "repeat.png" in written.err

    table(Path("patients.csv"), "image,patient,specimen", "repeat.png,P17,second")
    lab("import lab --patients patients.csv")
    assert {name: each["state"] for name, each in cases(lab).items()} == {
        "P17": "signed",
        "P17/second": "new",
        "P18": "new",
    }
    assert "another specimen, which is not signed: P17/second" in lab("report lab --case P17 --out old.pdf").err
    table(Path("patients.csv"), "image,patient,specimen,reported", "repeat.png,P17,second,NHGUC")
    lab("import lab --patients patients.csv")
    assert "another specimen" not in lab("report lab --case P17 --out old.pdf").err  # nobody waits for an archive's


def outline(left):
    return Outline(Mask(left, 15, np.full((10, 10), 2, np.uint8)), Measurements(100, 100))


@pytest.mark.parametrize(
    "step",
    [
        lambda steps: steps.set_label(2, "high-grade", "window"),
        lambda steps: steps.set_label(1, "normal", "accepted"),
        lambda steps: steps.set_features(1, ["hyperchromasia"]),
        lambda steps: steps.set_disputed(1, True),
        lambda steps: steps.set_outline(1, outline(15), "window"),
        lambda steps: steps.move_cell(1, 20, 30),
        lambda steps: steps.add_cell(1, 5, 5),
        lambda steps: steps.delete_cell(2),
        lambda steps: steps.remove_image(1),
        lambda steps: steps.set_patient(2, "P17"),
    ],
    ids=["label", "origin", "feature", "dispute", "outline", "move", "add", "delete", "remove", "assign"],
)
def test_each_edit_opens_the_case_and_its_undo_closes_it(lab, step):
    edit(LAB, step)
    assert cases(lab)["P17"]["state"] != "signed" and cases(lab)["P17"]["changed_since_signing"]
    with Project(LAB) as project:
        project.reverse("undo", "Ana")
    assert cases(lab)["P17"]["state"] == "signed" and not cases(lab)["P17"]["changed_since_signing"]


def test_an_outline_that_moves_with_the_same_measurements_is_a_change(lab):
    edit(LAB, lambda steps: steps.set_outline(1, outline(15), "window"))
    sign(LAB, "P17")
    edit(LAB, lambda steps: steps.set_outline(1, outline(16), "window"))
    assert cases(lab)["P17"]["state"] != "signed"


def test_looking_measuring_and_importing_the_same_again_change_nothing(lab):
    for line in ("measure lab", "import lab a.png cells.csv", "report lab --case P17 --draft --out draft.pdf"):
        assert "since signing" not in lab(line).err
    edit(LAB, lambda steps: steps.set_label(3, "high-grade", "window"))
    assert cases(lab)["P17"]["changed_since_signing"] is False


def test_another_outline_of_an_abnormal_cell_is_a_change_even_by_the_detector(lab):
    def draw(nucleus_area):
        with Project(LAB) as project:
            drawn = Outline(outline(15).mask, Measurements(nucleus_area, 100))
            project.store_model_outlines([(project.cells([1])[1], drawn)], "detector")

    edit(LAB, lambda steps: steps.set_label(1, "abnormal", "window"))
    draw(60)
    sign(LAB, "P17", category="auc")
    draw(61)
    assert cases(lab)["P17"]["state"] == "signed"
    draw(80)
    assert cases(lab)["P17"]["state"] != "signed"


@pytest.mark.parametrize("route", ["import lab more.csv", "merge lab copy"])
def test_high_grade_labels_that_arrive_are_reported_where_they_arrive(lab, route):
    table(Path("more.csv"), "image,x,y,label", "a.png,80,60,high-grade")
    shutil.copytree("lab", "copy")
    lab("import copy more.csv")
    assert "P17 has changed since signing" in lab(route).err
    assert "since signing" not in lab(route).err


def test_a_signature_from_another_copy_holds_after_a_merge(lab):
    shutil.copytree("lab", "copy")
    edit(Path("copy"), lambda steps: steps.set_label(3, "atypical", "window"))
    edit(Path("copy"), lambda steps: steps.set_outline(3, outline(5), "window"))
    sign(Path("copy"), "P18", category="auc")
    assert lab("merge lab copy").status == 0
    shutil.rmtree("copy")
    assert cases(lab)["P18"]["changed_since_signing"] is False
    lab("report lab --case P18 --out signed.pdf")
    assert Path("signed.pdf").read_bytes() == b"%PDF P18 auc"


@pytest.mark.parametrize("x", [50, 52], ids=["same place", "same nucleus"])
@pytest.mark.parametrize("route", ["merge lab copy", "merge copy lab"])
def test_a_signature_holds_where_both_copies_made_the_same_cell(lab, route, x):
    def draw(folder, nucleus_area):
        with Project(folder) as project:
            drawn = Outline(outline(45).mask, Measurements(nucleus_area, 100))
            project.store_model_outlines([(project.cells([4])[4], drawn)], "detector")

    shutil.copytree("lab", "copy")
    edit(COPY, lambda steps: steps.set_label(steps.add_cell(2, 50, 20), "abnormal", "window"))
    draw(COPY, 60)
    sign(COPY, "P18", category="auc")
    table(Path("more.csv"), "image,x,y,label", f"b.png,{x},20,abnormal")
    lab("import lab more.csv")
    merged = Path(route.split()[1])
    for _ in range(2):
        assert "since signing" not in lab(route).err
    assert cases(lab, merged)["P18"]["state"] == "signed"
    draw(merged, 80)
    assert cases(lab, merged)["P18"]["changed_since_signing"]


@pytest.mark.parametrize("patient", ["P18", "P17"], ids=["first signatures", "amendments"])
def test_two_different_signatures_conflict_until_a_signer_settles_it(lab, patient):
    shutil.copytree("lab", "copy")
    sign(Path("copy"), patient, category="hguc", reader="Ben")
    sign(LAB, patient, category="nhguc")
    merged = lab("merge lab copy --json")
    assert merged.status == 1 and "HGUC by Ben" in merged.err and "NHGUC by Sam" in merged.err
    entry = cases(lab)[patient]
    assert (entry["state"], entry["category"], entry["changed_since_signing"]) == ("in review", None, True)
    assert not lab(f"report lab --case {patient} --out draft.pdf --json").json["signed"]
    assert lab("merge copy lab").status == 1

    sign(LAB, patient, category="shguc")
    assert lab("merge copy lab").status == lab("merge lab copy").status == 0
    for project in ("lab", "copy"):
        assert (cases(lab, project)[patient]["state"], cases(lab, project)[patient]["category"]) == ("signed", "shguc")


@pytest.fixture
def conflict(lab):
    """P18 is HGUC in the lab, and negative in a copy that has never heard of that."""
    shutil.copytree("lab", "copy")
    sign(LAB, "P18", category="hguc")
    sign(COPY, "P18", reader="Bob")
    assert lab("merge lab copy").status == 1
    return lab


def note(folder, patient, action, **notes):
    with Project(folder) as project:
        key = (patient, "")
        project.cases.set_role("Sam", may_sign=True)
        project.cases.add(key, action, "Sam", replace(project.cases.record(key).notes, **notes))


def test_a_signer_who_never_saw_the_other_signature_settles_nothing(conflict):
    for category in ("nhguc", "auc", "hguc"):
        sign(COPY, "P18", category=category, reader="Bob")
        merged = conflict("merge lab copy")
        assert merged.status == 1 and "as HGUC by Sam" in merged.err
        assert cases(conflict)["P18"]["signatures_conflict"]
    again = conflict("merge lab copy --json")
    assert again.json["case_events"] == 0 and "as HGUC by Sam" in again.err
    sign(LAB, "P18", category="hguc")
    assert conflict("merge copy lab").status == 0
    assert cases(conflict, "copy")["P18"]["state"] == "signed"


def test_only_an_amendment_begun_with_both_signatures_stays_open(conflict):
    note(COPY, "P18", "amend", amendment="A typo")
    assert "as HGUC by Sam" in conflict("merge lab copy").err
    assert cases(conflict)["P18"]["signatures_conflict"]
    note(LAB, "P18", "amend", amendment="To settle it")
    assert conflict("merge lab copy").status == 0
    assert cases(conflict)["P18"]["status"] == "Being amended"


def test_an_open_amendment_is_told_of_a_signature_that_it_would_replace(lab):
    shutil.copytree("lab", "copy")
    sign(COPY, "P17", category="hguc", reader="Bob")
    note(LAB, "P17", "amend", amendment="A typo")
    assert "as HGUC by Bob" in lab("merge lab copy").err


def test_signing_in_both_copies_forgets_no_failed_screening(lab):
    shutil.copytree("lab", "copy")
    sign(LAB, "P18")
    note(LAB, "P18", "screen", unscreened=("c.png",))
    sign(COPY, "P18", reader="Bob")
    lab("merge lab copy")
    assert cases(lab)["P18"]["status"] == "Changed since signing"


def test_a_restore_keeps_later_signatures_and_says_which_no_longer_hold(lab):
    backup = backups.list_backups(LAB)[0].path
    edit(LAB, lambda steps: steps.set_label(3, "high-grade", "window"))
    sign(LAB, "P18", category="shguc")
    restored = lab(f"restore lab --backup {backup.name}")
    assert "P18 has changed since signing" in restored.err and "P17" not in restored.err
    assert (cases(lab)["P17"]["state"], cases(lab)["P18"]["changed_since_signing"]) == ("signed", True)


def test_a_restore_names_the_changed_case_that_it_turns_back_to_signed(lab):
    backup = backups.list_backups(LAB)[0].path
    picture(Path("late.png"), 3, 100, 80)
    table(Path("late.csv"), "image,x,y,label,patient", "late.png,20,20,high-grade,P17")
    lab("import lab late.png late.csv")
    assert "P17 has changed since signing" in lab("restore lab").err
    restored = lab(f"restore lab --backup {backup.name} --json")
    assert restored.err.index("P17 has changed since signing") < restored.err.index("Restoring\n")
    (warning,) = restored.json["warnings"]
    assert "P17" in warning and "late.png" in warning and "is shown as Signed again" in warning
    lab(f"merge lab lab/backups/{Path(restored.json['kept']).name}")
    assert cases(lab)["P17"]["status"] == "Changed since signing"


def test_a_signature_that_went_with_a_damaged_store_is_named(lab):
    (LAB / "project.sqlite").write_bytes(b"damaged" * 999)
    restored = lab("restore lab --backup latest")
    assert "1 signature was lost" in restored.err
    (report,) = (LAB / "reports").iterdir()
    assert report.name in restored.err and report.read_bytes() == b"%PDF P17 nhguc"


def test_the_latest_backup_is_the_last_one_made_whatever_the_clock_said(lab, monkeypatch):
    class SetBack(datetime):
        @classmethod
        def now(cls, zone=UTC):
            return datetime.now(zone).replace(year=2004)

    def label_and_back_up(name):
        edit(LAB, lambda steps: steps.set_label(3, name, "window"))
        return backups.back_up_if_due(LAB)

    def latest():
        lab("restore lab --backup latest")
        with Project(LAB) as project:
            return project.cells([3])[3].label

    monkeypatch.setattr(backups, "_BYTES_PER_SECOND_OF_REST", 10**12)
    first = label_and_back_up("normal")
    monkeypatch.setattr(backups, "datetime", SetBack)
    for name in ("atypical", "suspicious", "high-grade"):
        label_and_back_up(name)
    assert latest() == "high-grade"
    lab(f"restore lab --backup {first.name}")
    label_and_back_up("cant-tell")
    assert latest() == "cant-tell"


@pytest.mark.parametrize(
    "name", ["project (Ana's conflicted copy).sqlite", "project-PATH07.sqlite", "project 2.sqlite"]
)
def test_a_cloud_folders_conflicted_copy_is_found_and_merged(lab, name):
    shutil.copytree("lab", "copy")
    edit(Path("copy"), lambda steps: steps.set_label(3, "high-grade", "window"))
    stored = Path(shutil.copy("copy/project.sqlite", LAB / name)).read_bytes()
    checked = lab("check lab --json")
    assert checked.status == 1 and name in checked.err and "1 label" in checked.err
    assert "are intact" not in lab("check lab").out and name in lab("cases lab").err
    os.link(LAB / name, LAB / "project-conflict.sqlite")  # a name without spaces, for the command line
    assert lab("merge lab lab/project-conflict.sqlite --json").json["labels"] == 1
    assert lab("check lab").status == 0 and (LAB / name).read_bytes() == stored


def test_signed_reports_stay_out_of_the_store_and_each_is_backed_up_once(lab):
    reports = [np.random.default_rng(seed).bytes(300_000) for seed in range(4)]
    for report in reports:
        sign(LAB, "P17", report=report)
    backup = backups.back_up_if_due(LAB) or backups.list_backups(LAB)[0].path
    assert (LAB / "project.sqlite").stat().st_size < 300_000 and backup.stat().st_size < 300_000
    lab("pack lab packed")
    shutil.rmtree(LAB / "reports")
    for project in ("lab", "packed"):
        lab(f"report {project} --case P17 --out signed.pdf")
        assert Path("signed.pdf").read_bytes() == reports[-1]
    assert "signed a later one" in lab("report lab --case P17 --signed 1 --out first.pdf").err
    for path in (LAB / "backups" / "reports").iterdir():
        path.write_bytes(b"%PDF forged")
    assert lab("check lab").status == lab("report lab --case P17 --out signed.pdf").status == 1


def test_cases_whose_names_would_be_the_same_are_told_apart(run):
    for number in range(3):
        picture(Path(f"{number}.png"), number)
    table(Path("patients.csv"), "image,patient,specimen", "0.png,12,3", "1.png,12,4", "2.png,12/3,")
    run("import lab . --patients patients.csv")
    sign(LAB, "12", "3")
    assert len(cases(run)) == 3
    assert run("report lab --case 12/3 --out a.pdf").status == 1
    assert run("report lab --case 12 --specimen 3 --out a.pdf --json").json["signed"]


def test_ids_that_look_alike_are_pointed_out_by_import_cases_and_report(run):
    for number in range(3):
        picture(Path(f"{number}.png"), number)
    table(Path("patients.csv"), "image,patient", "0.png,P01", "1.png,p01", "2.png,P10")
    for line in ("import lab . --patients patients.csv", "cases lab", "report lab --case P01 --out a.pdf"):
        assert '"P01" and "p01" look alike' in run(line).err
    assert "look alike" not in run("report lab --case P10 --out a.pdf").err


def test_signatures_of_format_3_get_the_same_protection(run):
    shutil.copytree(FIXTURES / "signatures-v3", "lab")
    assert {name: each["state"] == "signed" for name, each in cases(run).items()} == {
        "untouched": True,
        "undone": True,
        "merged-in": True,
        "new-image": False,
        "features": False,
        "relabelled": False,
        "new-cell": False,
        "two-signatures": False,
    }
    with Project(LAB) as project:
        project.reverse("redo", "Ana")
        assert project.cases.report(project.cases.record(("untouched", "")).signed) == b"%PDF untouched nhguc"
    assert cases(run)["undone"]["changed_since_signing"]
    with closing(sqlite3.connect(LAB / "project.sqlite")) as store:
        assert store.execute("SELECT count(report) FROM case_events").fetchone() == (0,)


@pytest.mark.parametrize("version", [3, 4])
def test_an_untouched_signature_of_a_released_format_stands(run, version):
    shutil.copytree(FIXTURES / f"project-v{version}", "lab")
    signed = [each for each in cases(run).values() if each["category"]]
    assert signed and all(each["state"] == "signed" and not each["changed_since_signing"] for each in signed)
