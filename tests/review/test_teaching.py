"""Teaching sets, the marking of a quiz, and the atlas."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.metrics import cohen_kappa_score

from cytoreview.project.labels import LabelScheme
from cytoreview.project.notebook import Star
from cytoreview.project.store import Project
from cytoreview.review.project_view import ProjectView
from cytoreview.review.teaching import sets
from cytoreview.review.teaching.atlas import similar_cells
from cytoreview.review.teaching.quiz import Answered, Quiz, describe_left_out, figures, mistakes
from cytoreview.review.teaching.sets import Unconfirmed
from tests.support.small_projects import bring_in, picture
from tests.support.typed_cells import BENIGN, MALIGNANT, add_found, add_specimen, urine_project

PARIS = LabelScheme()


@pytest.fixture
def urine(tmp_path):
    ids = urine_project(tmp_path / "urine")
    with Project(tmp_path / "urine") as project:
        yield project, ids


def label(project, cell_ids, name, origin="window"):
    with project.edit("Label", "A") as edit:
        for cell_id in cell_ids:
            edit.set_label(cell_id, name, origin)


def star(project, cell_ids, name="Set", is_group=False):
    with project.edit("Star", "A") as edit:
        for cell in project.cells(cell_ids).values():
            edit.add_entry(cell.image_id, Star(name, is_group), cell.id)


def read(project):
    return sets.read_sets(ProjectView.read(project), project.notebook().stars)


def test_a_cell_or_a_group_that_was_starred_twice_is_one_example(urine):
    project, ids = urine
    star(project, ids["benign"][:1])
    star(project, ids["benign"][:1])
    star(project, ids["group"][1:3], is_group=True)
    star(project, ids["group"][:1])
    examples = read(project)["Set"]
    assert [sorted(each.cell_ids) for each in examples] == [ids["benign"][:1], ids["group"], ids["group"][:1]]
    assert [len(each.stars) for each in examples] == [2, 2, 1]
    assert sets.describe_count(examples) == "2 cells and 1 group"


def test_a_star_whose_group_has_come_apart_stands_for_its_cell(urine):
    project, ids = urine
    star(project, ids["group"][:1], is_group=True)
    with project.edit("Delete", "A") as edit:
        edit.delete_cell(ids["group"][1])
    assert [each.cell_ids for each in read(project)["Set"]] == [(ids["group"][0],)]


def test_only_confirmed_labels_are_asked_and_the_rest_are_counted(urine):
    project, ids = urine
    label(project, ids["of A"][:1], "normal")
    label(project, ids["of A"][1:2], "normal", "accepted")
    label(project, ids["of A"][2:], "normal", "blind")
    label(project, ids["benign"][:1], "cant-tell")
    label(project, ids["group"][:3], "high-grade")
    star(project, ids["of A"] + ids["benign"][:2])
    star(project, ids["group"][:1], is_group=True)
    examples = read(project)["Set"]
    assert examples[-1].label is Unconfirmed.MIXED
    assert [each.example.cell.id for each in Quiz(examples, random.Random(0)).questions] == ids["of A"][:1]
    assert describe_left_out(examples) == [
        "The quiz leaves out 5 of these 6: 1 with no label, 2 whose label is not confirmed, 1 whose nuclei do not all "
        "have one label and 1 labelled “Can't tell”."
    ]
    label(project, ids["group"], "high-grade")
    assert read(project)["Set"][-1].label == "high-grade"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("  decoy   CELLS ", "Decoy cells"), ("BCG", "BCG"), ("bcg", "bcg"), (" New ", "New"), (" ", "")],
)
def test_a_typed_name_finds_its_set(typed, meant):
    assert sets.name_for(typed, ["Decoy cells", "BCG", "bcg"]) == meant


@pytest.fixture
def answers_of(urine):
    project, ids = urine
    star(project, ids["benign"][:1])
    (example,) = read(project)["Set"]
    return lambda pairs: [Answered(example, confirmed, answer) for confirmed, answer in pairs]


def shown(scheme, answers):
    return {each.title: (each.value, each.interval) for each in figures(scheme, answers)}


def test_the_figures_of_a_quiz(answers_of):
    pairs = [("high-grade", "atypical")] * 2 + [("high-grade", "abnormal")] + [("high-grade", "normal")] * 3
    pairs += [("normal", "normal")] * 9 + [("normal", "suspicious"), ("normal", "cant-tell")]
    pairs += [("abnormal", "high-grade")] * 2 + [("high-grade", "high-grade")] * 4
    pairs += [("not-urothelial", "not-urothelial"), ("not-urothelial", "normal")]
    found = shown(PARIS, answers_of(pairs))
    assert found["Same label"] == ("64%", "16 of 25")
    assert found["Normal or abnormal"] == ("78%", "18 of 23")
    assert found["Abnormal called normal"] == ("3", "of 12 abnormal")
    assert found["Normal called abnormal"] == ("1", "of 11 normal")
    grades = ("atypical", "suspicious", "high-grade")
    classes = [["abnormal" if name in grades else name for name in side] for side in zip(*pairs, strict=True)]
    assert found["Kappa"][0] == f"{cohen_kappa_score(*classes):.2f}"
    wrong = [(each.label, each.answer) for each in mistakes(PARIS, answers_of(pairs))]
    assert len(wrong) == 9
    assert wrong[-3:] == pairs[:3]  # only the grade is wrong


def test_kappa_is_left_out_where_it_would_mean_nothing(answers_of):
    few = [("normal", "normal"), ("abnormal", "abnormal")] * 9
    assert shown(PARIS, answers_of(few))["Kappa"] == ("–", "needs 20 answers")
    one_sided = [("abnormal", "abnormal")] * 299 + [("normal", "abnormal")]
    found = shown(PARIS, answers_of(one_sided))
    assert found["Kappa"] == ("–", "needs 5 each of two classes")
    assert found["Same label"] == ("99%", "299 of 300")


def test_a_project_with_its_own_classes_has_no_normal_or_abnormal(answers_of):
    found = shown(LabelScheme(("round", "long")), answers_of([("round", "round"), ("long", "round")]))
    assert list(found) == ["Same label", "Kappa"]
    assert found["Same label"] == ("50%", "1 of 2")


def confirmed(project, image_id, x, diameter, name="normal", origin="window"):
    cell_id = add_found(project, image_id, x, 100, **(BENIGN | {"diameter": diameter}))
    label(project, [cell_id], name, origin)
    return cell_id


def search(project, cell_id, *, use_model=False):
    view = ProjectView.read(project)
    return similar_cells(view, view.snapshot.cells[cell_id], 4, use_model=use_model)


def test_the_atlas_holds_only_confirmed_cells_of_other_patients(project):
    own, own_again, misspelt, other = (add_specimen(project, name, seed) for seed, name in enumerate("WXYZ"))
    with project.edit("Assign", "A") as edit:
        for image_id, patient in ((own, "P07"), (own_again, "P07"), (misspelt, "p-7")):
            edit.set_patient(image_id, patient)
    cell_id = add_found(project, own, 50, 50, **BENIGN)
    for image_id in (own, own_again, misspelt):
        confirmed(project, image_id, 100, 16)
    confirmed(project, other, 100, 16, origin="accepted")
    confirmed(project, other, 150, 16, origin="blind")
    confirmed(project, other, 200, 16, "cant-tell")
    add_found(project, other, 250, 100, **BENIGN)
    assert search(project, cell_id).absence == "No other patient has a confirmed cell yet."

    by_size = {size: confirmed(project, other, 250 + 10 * size, size) for size in (30, 12, 17, 24, 14)}
    label(project, [add_found(project, other, 20, 300)], "normal")
    found = search(project, cell_id)
    assert [match.cell.id for match in found.matches] == [by_size[size] for size in (17, 14, 12, 24)]
    assert (found.compared, found.not_compared) == (5, 1)
    assert not found.may_be_same_patient
    assert not found.uses_model


def test_the_atlas_compares_and_shows_cells_at_their_true_size(project):
    own, fine, coarse = (add_specimen(project, name, seed) for seed, name in enumerate("ABC"))
    with project.edit("Scale", "A") as edit:
        for image_id, mpp in ((own, 0.5), (fine, 0.25), (coarse, 1.0)):
            edit.set_mpp(image_id, mpp)
    cell_id = add_found(project, own, 50, 50, **BENIGN)  # 8 µm
    same_pixels = confirmed(project, coarse, 100, 16)  # 16 µm
    same_size = confirmed(project, fine, 100, 32)
    found = search(project, cell_id)
    assert [(match.cell.id, match.box.side) for match in found.matches] == [(same_size, 160), (same_pixels, 40)]
    assert found.side == "40 µm"


def test_the_atlas_owns_up_to_a_missing_patient_id(project):
    cell_id = add_found(project, add_specimen(project, "A", 0), 50, 50, **MALIGNANT)
    bring_in(project, picture(project.folder.parent / "nameless.png", 1, 600, 400))
    nameless = confirmed(project, max(project.images()), 100, 16)
    assert search(project, cell_id).may_be_same_patient
    assert search(project, nameless).matches == ()  # never its own image's cells
    unmeasured = add_found(project, min(project.images()), 300, 300)
    assert search(project, unmeasured).absence == "This cell is not measured, so it cannot be compared."


def test_the_atlas_bears_labels_that_are_saved_while_it_searches(urine):
    project, ids = urine
    label(project, ids["group"], "high-grade")
    view = ProjectView.read(project)
    columns = view.snapshot.columns
    columns.reserve(200_000)  # so that a pass over the labels takes long enough to be interrupted
    cell = view.snapshot.cells[ids["of A"][0]]
    with ThreadPoolExecutor(1) as thread:
        searches = [thread.submit(similar_cells, view, cell, 4, use_model=False) for _ in range(10)]
        while not searches[-1].done():
            columns.label[ids["benign"][0]] ^= 1
    assert {len(each.result().matches) for each in searches} == {4}
