from dataclasses import replace

import pytest

from cytoreview.project.cases import Notes
from cytoreview.project.store import Project
from cytoreview.review.cases.queries import queries_before_signing
from cytoreview.review.cases.suggestion import describe_remaining, findings_of
from cytoreview.review.cases.worklist import worklist
from cytoreview.review.label_choice import suggestions
from cytoreview.review.project_view import ProjectView
from cytoreview.review.trust import are_many, describe_flags
from cytoreview.workflows.cases.report import case_report
from tests.support.foreign_cells import make_unfamiliar

NEGATIVE = Notes(adequacy="adequate", category="nhguc")


@pytest.fixture
def project(trained_project):
    """With no labels, and rules that ask for no top cells."""
    with Project(trained_project) as opened:
        with opened.edit("Clear", "Ana") as edit:
            for cell_id in opened.snapshot().cells:
                edit.set_label(cell_id, None, "window")
        make_unfamiliar(opened, [])
        yield opened


def read(project, notes=NEGATIVE):
    view = ProjectView.read(project)
    (case,) = [each for each in worklist(view.snapshot, view.score_table, {}) if each.name == "SYNTH-02"]
    rules = replace(view.rules, case=replace(view.rules.case, top_cells=0))
    return case, findings_of(view.snapshot, view.score_table, rules, case, notes)


def test_an_unfamiliar_cell_leads_its_case_and_holds_up_a_negative_until_it_is_reviewed(project):
    case, found = read(project)
    assert found.suggestion.category == "nhguc" and case.shown_flagged == 0
    cell_id = int(found.ranked[-1])
    make_unfamiliar(project, [cell_id])
    now, found = read(project)
    assert found.ranked[0] == cell_id and now.unfamiliar == 1 and now.suspicion > case.suspicion
    assert found.suggestion.category is None and "unfamiliar cells (1 left)" in found.suggestion.reasons[0]
    assert found.remaining.unreviewed == len(found.ranked) - 1
    assert "Nor are 1 unfamiliar cell" in describe_remaining(found, "abnormal")
    assert "reviewed or waived 1 unfamiliar cell" in " ".join(queries_before_signing(now, NEGATIVE, found))
    view = ProjectView.read(project)
    assert view.predicted(view.snapshot.cells[cell_id]) == "unfamiliar"
    assert cell_id not in suggestions(view.snapshot, view.score_table, (), 10_000)[0]
    for label, category in (("cant-tell", None), ("normal", "nhguc")):
        with project.edit("Label", "Ana") as edit:
            edit.set_label(cell_id, view.snapshot.settings.scheme.find(label).name, "window")
        assert read(project)[1].suggestion.category == category


def test_a_waiver_holds_for_the_cells_that_were_waived_and_is_reported(project):
    case, found = read(project)
    make_unfamiliar(project, found.ranked[:1])
    waived = replace(NEGATIVE, waived_by="Ana", waived_cells=read(project)[1].unfamiliar.digest)
    case, now = read(project, waived)
    assert now.suggestion.category == "nhguc" and not queries_before_signing(case, waived, now)
    project.cases.add(case.key, "note", "Ana", waived)
    assert "Ana waived their review" in repr(case_report(project, case.key))
    make_unfamiliar(project, found.ranked[:2])
    assert read(project, waived)[1].suggestion.category is None


@pytest.mark.parametrize("cause", ["many unfamiliar cells", "a model of drawn cells"])
def test_a_case_that_the_model_cannot_judge_has_no_count_of_none_and_no_estimate(project, cause):
    if cause == "many unfamiliar cells":
        make_unfamiliar(project, read(project)[0].ids[::2])
    else:
        with project.database.writing():
            project.database.execute("UPDATE settings SET synthetic = 0")
    case, found = read(project)
    assert (case.shown_flagged, found.remaining, found.suggestion.category) == (None, None, None)
    assert "may be" not in describe_remaining(found, "abnormal")
    assert "The model cannot judge this case" in repr(case_report(project, case.key))


def test_many_is_a_share_but_never_one_or_two_among_others():
    counts = [(0, 0), (1, 1), (2, 5), (3, 10), (29, 100), (30, 100)]
    assert [are_many(*each) for each in counts] == [False, True, False, True, False, True]
    assert describe_flags(0, 2, 50, is_drawn_model=False) == "0 of 50 flagged, 2 unfamiliar"
    assert describe_flags(0, 30, 50, is_drawn_model=False) == "30 unfamiliar"
    assert describe_flags(0, 0, 50, is_drawn_model=True) == "The model cannot judge these cells"
