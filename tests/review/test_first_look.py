"""Types, groups, priority and the worksheet's abstaining, with no model."""

import itertools
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cytoreview.project.cases import Notes
from cytoreview.project.copies.merging import merge
from cytoreview.project.store import Project
from cytoreview.review.cases.suggestion import findings_of
from cytoreview.review.cases.worklist import worklist
from cytoreview.review.first_look import groups
from cytoreview.review.first_look.touching import chains, touching_pairs
from cytoreview.review.project_view import ProjectView
from cytoreview.workflows.exporting.cell_table import export_table
from tests.support.small_projects import read_rows
from tests.support.typed_cells import BENIGN, MALIGNANT, add_found, add_specimen, urine_project
from training.events import finish


@pytest.fixture
def urine(tmp_path):
    ids = urine_project(tmp_path / "urine")
    with Project(tmp_path / "urine") as project:
        yield project, ids


def cases_of(project):
    view = ProjectView.read(project)
    return worklist(view.snapshot, None, project.cases.records(), None, view.worksheets)


def sheet_of(project, cell_id):
    view = ProjectView.read(project)
    return view.worksheets.of(view.snapshot.cells[cell_id])


@given(st.lists(st.tuples(st.integers(1, 2), st.floats(0, 300), st.floats(0, 300), st.floats(1, 60)), max_size=40))
def test_touching_circles_and_their_chains_are_those_of_trying_every_pair(circles):
    sheet, x, y, radius = np.reshape(circles, (-1, 4)).T
    first, second = touching_pairs(sheet.astype(int), x, y, radius)
    expected = [
        (a, b)
        for a, b in itertools.combinations(range(len(circles)), 2)
        if sheet[a] == sheet[b] and np.hypot(x[a] - x[b], y[a] - y[b]) <= radius[a] + radius[b]
    ]
    assert sorted(map(tuple, np.sort([first, second], axis=0).T.tolist())) == expected
    _, pieces = connected_components(coo_array((np.ones(len(first)), (first, second)), shape=(len(x), len(x))))
    assert chains(len(x), first, second).tolist() == [pieces.tolist().index(each) for each in pieces]


@pytest.mark.parametrize("is_large", [False, True])
def test_a_group_is_measured_as_a_whole(urine, monkeypatch, is_large):
    project, ids = urine
    if is_large:
        monkeypatch.setattr(groups, "_FEW_CELLS", 0)
    view = ProjectView.read(project)
    group = view.worksheets.group_of(view.snapshot.cells[ids["group"][0]])
    assert sorted(group.cell_ids) == ids["group"]
    measures = group.measures
    assert (measures.nuclei, measures.crowding, measures.size_variation) == (4, 1, pytest.approx(0))
    assert (measures.nucleus_diameter, measures.density) == pytest.approx((28, 0.8), abs=0.02)
    assert measures.nuclear_share == pytest.approx(0.75, abs=0.01)
    assert view.worksheets.group_of(view.snapshot.cells[ids["benign"][0]]) is None


def test_the_table_has_types_groups_and_priorities(urine, tmp_path):
    project, ids = urine
    assert export_table(project, tmp_path / "cells.csv")[1] == []
    rows = dict(enumerate(read_rows(tmp_path / "cells.csv"), start=1))

    def column(name, kind):
        return [rows[each][name] for each in ids[kind]]

    assert column("cell_type", "white") + column("cell_type", "squamous") == ["inflammatory", "squamous"]
    assert set(column("cluster_id", "group")) == {column("cell_id", "group")[0]}
    assert set(column("cluster_id", "benign")) == {""}
    priorities = [float(column("priority", kind)[0]) for kind in ("white", "squamous", "benign", "group")]
    assert priorities == sorted(set(priorities)) and priorities[0] >= 0 and priorities[-1] <= 1
    verdicts = [column("paris_suggestion", kind)[0] for kind in ("squamous", "benign", "group")]
    assert verdicts == ["Not urothelial", "Normal", "Cannot be measured"]
    assert column("worksheet_remarks", "group")[0] == "The cell overlaps another. The nucleus is enlarged and dark."


def test_priority_is_against_the_slides_own_benign_cells(project):
    """A slide that is stained darker all over does not rank higher for that."""
    suspects = []
    for seed, stain in enumerate((0.3, 0.6)):
        image = add_specimen(project, f"P{seed}", seed)
        for x in range(30, 600, 50):
            add_found(project, image, x, 50, **BENIGN | {"density": stain})
        suspects.append(add_found(project, image, 100, 300, **BENIGN | {"density": 0.66}))
    view = ProjectView.read(project)
    on_pale, on_dark = view.worksheets.priorities(np.array(suspects))
    assert on_pale > on_dark + 0.03
    assert view.worksheets.why_it_ranks(view.snapshot.cells[suspects[0]])[0] == "Dark nucleus"


@pytest.mark.parametrize(
    "measured, reasons",
    [
        ({"nc": 0.45}, []),  # which counts for the priority, but is under the first Paris mark
        ({"nc": 0.55}, ["Raised N:C ratio"]),
        ({"density": 0.62}, []),  # darker than most, but not than the reader's reference
        ({"density": 0.9}, ["Dark nucleus"]),
    ],
)
def test_the_reasons_for_a_rank_name_only_what_the_worksheet_finds(project, measured, reasons):
    image = add_specimen(project, "A", 0)
    for x in range(30, 600, 50):
        add_found(project, image, x, 50, **BENIGN)
    reference = add_found(project, image, 300, 300, **BENIGN | {"density": 0.55})
    with project.edit("Reference", "A") as edit:
        edit.set_reference(reference, True)
    cell_id = add_found(project, image, 100, 300, **BENIGN | measured)
    view = ProjectView.read(project)
    assert view.worksheets.why_it_ranks(view.snapshot.cells[cell_id]) == reasons


def test_with_no_model_the_reader_is_not_told_to_score_cells(urine):
    project, _ = urine
    view = ProjectView.read(project)
    found = findings_of(view.snapshot, None, view.rules, cases_of(project)[1], Notes(adequacy="adequate"))
    assert "label the cells that are not reviewed yet (3)" in found.suggestion.reasons[0]


def test_malignant_cells_are_not_their_own_reference(project):
    image = add_specimen(project, "A", 0)
    cells = [add_found(project, image, x, 50, **MALIGNANT | {"nc": 0.45}) for x in (50, 200, 350, 500)]
    sheet = sheet_of(project, cells[0])
    assert sheet.reference is None and sheet.verdict == "Cannot be measured"
    assert sheet.remarks == [
        "No benign cell on this slide to compare with",
        "The nucleus is enlarged and probably dark",
    ]


def test_the_reference_stays_put_while_other_cells_are_labelled(urine):
    project, ids = urine
    reference = sheet_of(project, ids["group"][0]).reference.id
    with project.edit("Label", "A") as edit:
        for cell_id in set(ids["benign"]) - {reference}:
            edit.set_label(cell_id, "normal", "window")
    assert sheet_of(project, ids["group"][0]).reference.id == reference


def test_the_worst_case_comes_first_with_its_counts(urine):
    project, ids = urine
    worst, other = cases_of(project)
    assert (worst.name, worst.suspicion, worst.obscured) == ("B", None, 0.25) and worst.priority > other.priority
    assert worst.counts == {"urothelial": 7, "squamous": 1, "inflammatory": 501, "red": 20, "debris": 0}
    view = ProjectView.read(project)
    found = findings_of(view.snapshot, None, view.rules, worst, Notes())
    assert sorted(found.ranked[:4]) == ids["group"] and sorted(found.set_aside) == ids["squamous"] + ids["white"]


def test_a_case_of_white_cells_alone_is_not_suggested_negative(project):
    add_found(project, add_specimen(project, "A", 0), 50, 50, "inflammatory")
    (case,) = cases_of(project)
    view = ProjectView.read(project)
    assert [each.title for each in case.cautions] == ["No urothelial cell"]
    assert findings_of(view.snapshot, None, view.rules, case, Notes(adequacy="adequate")).suggestion.category is None


def test_a_case_whose_cells_are_all_labelled_not_urothelial_is_not_suggested_negative(project):
    cell_id = add_found(project, add_specimen(project, "A", 0), 50, 50, **BENIGN)
    with project.edit("Label", "A") as edit:
        edit.set_label(cell_id, "not-urothelial", "window")
    (case,) = cases_of(project)
    view = ProjectView.read(project)
    assert [each.title for each in case.cautions] == ["No urothelial cell"]
    assert findings_of(view.snapshot, None, view.rules, case, Notes(adequacy="adequate")).suggestion.category is None


def test_a_large_nucleus_that_is_taken_for_squamous_is_shown_until_a_reader_agrees(urine):
    project, ids = urine
    large = add_found(project, 2, 500, 100, "squamous", **MALIGNANT | {"nc": 0.2})

    def are_shown():
        return project.snapshot().are_usually_shown(np.array([*ids["squamous"], large])).tolist()

    assert are_shown() == [False, True]
    assert sheet_of(project, large).remarks == ["It is taken for a squamous cell", "The nucleus is enlarged and dark"]
    with project.edit("Type", "A") as edit:
        edit.set_cell_type(large, "squamous")
    assert are_shown() == [False, False]


def test_a_feature_is_not_ruled_out_by_a_doubtful_measurement(urine):
    project, ids = urine
    hard_to_see = add_found(project, 2, 500, 100, **BENIGN, flags=("uncertain",))
    without_reference = add_found(project, add_specimen(project, "C", 2), 50, 50, **BENIGN)
    features = ("hyperchromasia", "irregular-membrane")
    answers = [
        [sheet_of(project, cell_id).is_in_doubt(feature) for feature in features]
        for cell_id in (ids["benign"][0], hard_to_see, without_reference)
    ]
    assert answers == [[False, False], [True, True], [True, False]]


def test_the_spread_of_nc_ratios_leaves_out_unreliable_outlines(urine):
    project, _ = urine
    view = ProjectView.read(project)
    found = findings_of(view.snapshot, None, view.rules, cases_of(project)[0], Notes())
    assert found.nc_ratios == pytest.approx([BENIGN["nc"]] * 3, abs=0.01)


def test_no_type_hides_a_cell_that_a_person_has_labelled(urine):
    project, ids = urine
    with project.edit("Label", "A") as edit:
        edit.set_label(ids["white"][0], "high-grade", "window")
        edit.set_cell_type(ids["white"][0], "debris")
    case = cases_of(project)[0]
    view = ProjectView.read(project)
    found = findings_of(view.snapshot, None, view.rules, case, Notes())
    assert case.confirmed_abnormal == 1 and ids["white"][0] in found.ranked and found.suggestion.category == "shguc"


def test_a_corrected_type_changes_the_fingerprint_and_comes_with_a_merge(urine, tmp_path):
    project, ids = urine
    (cell_id,) = ids["white"]
    before = project.snapshot().fingerprint(project.images().values())
    with Project(shutil.copytree(project.folder, tmp_path / "copy")) as copy:
        with copy.edit("Type", "B") as edit:
            edit.set_cell_type(cell_id, "urothelial")
        added = add_found(copy, 2, 550, 50, "red")
        finish(merge(project, copy, "A"))
    cells = project.snapshot().cells
    assert (cells[cell_id].cell_type, cells[cell_id].is_typed_by_person) == ("urothelial", True)
    assert (cells[added].cell_type, cells[added].is_typed_by_person) == ("red", False)
    with project.edit("Delete", "A") as edit:
        edit.delete_cell(added)
    assert project.snapshot().fingerprint(project.images().values()) != before
    with project.edit("Restore", "A") as edit:
        edit.set_cell_type(cell_id, None)
    assert project.snapshot().fingerprint(project.images().values()) == before
