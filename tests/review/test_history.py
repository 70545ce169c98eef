"""A patient's specimens over time, and the worklist's order and filters."""

import shutil
import tempfile
from datetime import date
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoreview.project.cases import Notes
from cytoreview.project.copies.merging import merge
from cytoreview.project.store import Project
from cytoreview.review.cases import kept_worklist
from cytoreview.review.cases.arranging import Arrangement, arrange
from cytoreview.review.cases.history import history_of
from cytoreview.review.cases.worklist import case_with_key, worklist
from cytoreview.review.project_view import ProjectView
from tests.support.small_projects import add_field
from training.events import finish

TODAY = date(2026, 3, 20)


def add_case(project, key, **details):
    with project.edit("Import", "Reader A") as edit:
        image_id = add_field(project, edit, "/".join(key) + ".png")
        edit.set_patient(image_id, *key)
        edit.add_cell(image_id, 10, 10)
        edit.set_specimen_details(key, **details)


def sign(project, key, category, reader="Reader A"):
    project.cases.set_role(reader, may_sign=True)
    project.cases.add(key, "sign", reader, Notes(adequacy="adequate", category=category))


def cases_of(project):
    return worklist(project.snapshot(), None, project.cases.records())


def history(project, key):
    cases = cases_of(project)
    return history_of(case_with_key(cases, key), cases, project.details())


@pytest.mark.parametrize(
    ("earlier", "now", "notice"),
    [
        ([{"reported": "nhguc"}], "auc", "risen from NHGUC to Atypical"),
        ([{"reported": "auc"}, {"reported": "nondiagnostic"}], "hguc", "risen from Atypical to HGUC"),
        ([{"reported": "hguc"}], "nhguc", "Negative after a positive"),
        ([{"reported": "auc", "outcome": "positive"}], "nhguc", "follow-up of the last specimen"),
        ([{"reported": "hguc"}, {"reported": "nhguc"}], "nhguc", None),
        ([{"reported": "hguc"}], "shguc", None),
        ([{"reported": "nhguc"}], "nondiagnostic", None),
        ([], "hguc", None),
    ],
)
def test_a_rise_and_a_negative_after_a_positive_are_pointed_out(project, earlier, now, notice):
    add_case(project, ("P1", "now"), collected=TODAY)
    with project.edit("Details", "Reader A") as edit:
        edit.set_specimen_details(("P1", "later"), collected=date(2026, 9, 1), reported="hguc")
        edit.set_specimen_details(("P2", "other"), collected=date(2026, 3, 1), reported="hguc")
        for month, details in enumerate(earlier, start=1):
            edit.set_specimen_details(("P1", f"z{-month}"), collected=date(2025, month, 1), **details)
    found = history(project, ("P1", "now"))
    assert len(found.earlier) == len(earlier) and [visit.key[1] for visit in found.later] == ["later"]
    assert [notice in each for each in found.notices(now)] == ([True] if notice else [])


def test_a_signed_specimen_with_no_date_is_earlier_and_a_draft_is_no_result(project):
    add_case(project, ("P1", ""))
    add_case(project, ("P1", "B"), collected=date(2001, 1, 1))
    add_case(project, ("P1", "C"), collected=date(2002, 1, 1))
    sign(project, ("P1", ""), "auc")
    project.cases.add(("P1", "B"), "note", "Reader A", Notes(category="hguc"))
    results = {visit.key[1]: (visit.category, visit.doubt) for visit in history(project, ("P1", "C")).earlier}
    assert results == {"": ("auc", ""), "B": ("", "Not yet reported")}
    assert not history(project, ("P1", "")).earlier


def test_correcting_a_printed_detail_opens_a_signed_case_and_adding_one_does_not(project):
    add_case(project, ("P1", "A"), accession="A-1")
    sign(project, ("P1", "A"), "nhguc")
    with project.edit("Details", "Reader A") as edit:
        edit.set_patient_details("P1", name="MARKER")
        edit.set_specimen_details(("P1", "A"), outcome="positive")
    assert cases_of(project)[0].state == "signed"
    with project.edit("Details", "Reader A") as edit:
        edit.set_specimen_details(("P1", "A"), accession="A-2")
    assert cases_of(project)[0].change.words == "its report gives another accession number"
    project.reverse("undo", "Reader A")
    assert cases_of(project)[0].state == "signed"


def test_merged_details_keep_each_copys_fields_and_name_a_clash(project, tmp_path):
    add_case(project, ("P1", "A"), accession="A-1")
    with Project(shutil.copytree(project.folder, tmp_path / "laptop")) as other:
        with project.edit("Details", "Reader A") as edit:
            edit.set_specimen_details(("P1", "A"), history="Haematuria", volume_ml=20.0)
            edit.set_specimen_details(("P2", "B"), accession="B-1")
        with other.edit("Details", "Reader B") as edit:
            edit.set_specimen_details(("P1", "A"), outcome="negative", volume_ml=30.0)
            edit.set_specimen_details(("P3", "B"), accession="b-1")
        report = finish(merge(project, other, "Reader A"))
        finish(merge(other, project, "Reader B"))
        assert project.details() == other.details()
    specimen = project.details().specimen(("P1", "A"))
    assert (specimen.history, specimen.outcome, specimen.volume_ml) == ("Haematuria", "negative", 30)
    assert "different details for P1" in report.warnings[0] and "P2 and P3" in report.problems[0]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Arrangement(), "urgent old undated signed"),
        (Arrangement(order="waiting"), "old urgent undated signed"),
        (Arrangement(order="newest"), "urgent signed old undated"),
        (Arrangement(order="oldest"), "old signed urgent undated"),
        (Arrangement(order="state"), "undated urgent old signed"),
        (Arrangement(order="reader"), "signed undated urgent old"),
        (Arrangement(state="open"), "urgent old undated"),
        (Arrangement(state="new"), "urgent old"),
        (Arrangement(reader="Reader B"), "undated"),
        (Arrangement(collected_within=7), "urgent signed"),
        (Arrangement(waiting_from=5), "old"),
        (Arrangement(urgent_only=True), "urgent"),
        (Arrangement(search="a-"), "old signed"),
        (Arrangement(search=" a-1 ", state="open"), "signed"),
    ],
)
def test_the_worklist_is_sorted_and_filtered(project, wanted, expected):
    add_case(project, ("old", ""), collected=date(2026, 3, 1), accession="A-10")
    add_case(project, ("signed", ""), collected=date(2026, 3, 14), accession="A-1")
    add_case(project, ("undated", ""))
    add_case(project, ("urgent", ""), collected=TODAY, is_urgent=True)
    sign(project, ("signed", ""), "nhguc")
    project.cases.add(("undated", ""), "note", "Reader B", Notes(comment="Begun"))
    cases = cases_of(project)
    assert [cases[row].name for row in arrange(cases, wanted, TODAY)] == expected.split()


def test_an_archive_neither_waits_nor_buries_the_new_cases(project):
    long_ago = date(2020, 1, 1)
    add_case(project, ("A", ""), collected=long_ago, reported="hguc")
    add_case(project, ("B", ""), collected=long_ago, outcome="negative")
    add_case(project, ("C", ""), collected=long_ago, outcome="positive")
    add_case(project, ("D", ""), collected=TODAY)
    add_case(project, ("E", ""), reported="nhguc")
    project.cases.add(("C", ""), "note", "Reader B", Notes(comment="Begun"))
    sign(project, ("E", ""), "nhguc")
    cases = cases_of(project)
    assert [case.name for case in cases] == list("CDABE")
    assert [case.status for case in cases] == ["In review", "New", "Archive", "Archive", "Signed"]
    for wanted, expected in (
        (Arrangement(waiting_from=5), "C"),
        (Arrangement(state="new"), "D"),
        (Arrangement(search="archive"), "AB"),
    ):
        assert [cases[row].name for row in arrange(cases, wanted, TODAY)] == list(expected)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["label", "sign", "details", "add"]), st.integers(0, 3)), max_size=8))
def test_a_kept_worklist_equals_one_worked_out_anew(steps):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Project.create(Path(scratch)) as project,
        mock.patch.object(kept_worklist, "_SIGNED_AT_ONCE", 1),
    ):
        keys = [(f"P{number}", "") for number in range(4)]
        for key in keys:
            add_case(project, key, accession=key[0])
        for key in keys[:2]:
            sign(project, key, "nhguc")
        kept = kept_worklist.KeptWorklist()
        view = ProjectView.read(project)
        for turn, (action, which) in enumerate(steps):
            edited = []
            if action == "label":
                with project.edit("Label", "Reader A") as edit:
                    edit.set_label(which + 1, "atypical", "window")
                view.worksheets.update_cells([which + 1], project.cells([which + 1]))
                edited = [which + 1]
            elif action == "sign" and not project.cases.record(keys[which]).signed:
                sign(project, keys[which], "auc")
            elif action == "details":
                with project.edit("Details", "Reader A") as edit:
                    edit.set_specimen_details(keys[which], accession=f"A{turn}", is_urgent=True)
                view.snapshot.details = project.details()
            elif action == "add":
                add_case(project, (f"N{turn}", ""))
                view = ProjectView.read(project)
            kept.update(view, project.cases.records(), None, edited, keep_order=True)
        for _ in range(5):
            cases = kept.update(view, project.cases.records(), None, [], keep_order=False)
        with Project(project.folder) as anew:
            expected = cases_of(anew)
    assert [summary(case) for case in cases] == [summary(case) for case in expected]


def summary(case):
    return case.name, case.status, case.confirmed_abnormal, case.specimen, case.record
