import random
import uuid
from collections import Counter

import pytest

from cytoreview.errors import UserError
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.workflows.models.plan import MIN_NOT_UROTHELIAL, plan_training
from tests.support.small_projects import add_field

BOTH = ["normal", "abnormal"] * 2


def add(project, patients, labels=BOTH):
    """An image with these labels for each of `patients`, where None is an unknown one. Returns their ids."""
    with project.edit("Import", "Ana") as edit:
        first = len(project.snapshot().images)
        images = [add_field(project, edit, f"{first + number}.png") for number in range(len(patients))]
        for image_id, patient in zip(images, patients, strict=True):
            edit.set_patient(image_id, patient)
            for label in labels:
                edit.set_label(edit.add_cell(image_id, 5, 5), label, "window")
    return images


def people(count, prefix="P"):
    return [f"{prefix}{number}" for number in range(count)]


def assign(project, patients):
    with project.edit("Assign", "Ana") as edit:
        for image_id, patient in patients.items():
            edit.set_patient(image_id, patient)


def settle(project, seed=0):
    """Store the split as a finished run does. Returns the plan, and each image's side."""
    plan = plan_training(project.snapshot(), seed)
    sides = {cell.image_id: plan.sides[group] for cell, group in zip(plan.cells, plan.groups, strict=True)}
    project.add_model(str(uuid.uuid4()), sides)
    return plan, sides


def trains_as(plan):
    return {cell.label: plan.classes.names[index] for cell, index in zip(plan.cells, plan.labels, strict=True)}


def test_cant_tell_and_not_urothelial_never_train_as_normal(project):
    add(project, people(5), [*BOTH, "atypical", "high-grade", None, *["cant-tell"] * 6])
    add(project, ["P0"], ["not-urothelial"] * (MIN_NOT_UROTHELIAL - 5))
    add(project, people(4), ["not-urothelial"])
    expected = {"normal": "normal", "abnormal": "abnormal", "atypical": "abnormal", "high-grade": "abnormal"}
    plan = plan_training(project.snapshot())
    assert trains_as(plan) == expected
    assert any('"not-urothelial" is left out' in warning for warning in plan.warnings)

    add(project, ["P4"], ["not-urothelial"])
    plan = plan_training(project.snapshot())
    assert trains_as(plan) == {**expected, "not-urothelial": "not-urothelial"}
    assert plan.classes.names[plan.classes.positive] == "abnormal"


def test_an_empty_class_shifts_no_other(tmp_path):
    with Project.create(tmp_path, LabelScheme(("basal", "crystal", "abnormal", "squamous"))) as project:
        add(project, people(5), ["squamous", "abnormal", "basal"])
        plan = plan_training(project.snapshot())
    assert trains_as(plan) == {name: name for name in ("basal", "abnormal", "squamous")}
    assert plan.classes.names[plan.classes.positive] == "abnormal"
    assert '"crystal" is left out' in plan.warnings[0]


@pytest.mark.parametrize(
    ("patients", "labels", "message"),
    [
        ([], [], "0 normal and 0 abnormal"),
        (people(6), ["normal", "cant-tell"], "6 normal and 0 abnormal"),
        (people(6), ["normal", *["not-urothelial"] * 5], "two classes"),
        (people(2) * 3, BOTH, "only 2 patients"),
        ([None, None], BOTH * 2, "only 2 images"),
    ],
)
def test_too_little_to_train_on_says_what_to_label(project, patients, labels, message):
    add(project, patients, labels)
    with pytest.raises(UserError, match=f"{message}.*Label"):
        plan_training(project.snapshot())


def test_sides_stay_put_across_seeds_and_added_data(project):
    add(project, people(10) * 2)
    assert plan_training(project.snapshot(), 0).sides != plan_training(project.snapshot(), 1).sides
    sides = settle(project)[0].sides
    assert Counter(sides.values()) == {"train": 6, "validation": 2, "test": 2}
    for seed, newcomers in enumerate([[], people(3), people(5, "Q"), people(5, "R")], 1):
        add(project, newcomers)
        earlier, sides = sides, settle(project, seed)[0].sides
        assert earlier.items() <= sides.items()
    assert Counter(sides.values()) == pytest.approx({"train": 12, "validation": 4, "test": 4}, abs=1)


def test_a_test_patient_stays_so_after_their_images_are_replaced(project):
    images = dict(zip(people(5), add(project, people(5)), strict=True))
    (patient,) = settle(project)[0].groups_on("test")
    add(project, [patient, *people(4, "Q")])
    with project.edit("Remove", "Ana") as edit:
        edit.remove_image(images[patient])
    assert {plan_training(project.snapshot(), seed).sides[patient] for seed in range(5)} == {"test"}


def test_a_test_patient_who_is_given_a_trained_image_leaves_the_test(project):
    add(project, people(10))
    plan, sides = settle(project)
    patient = plan.groups_on("test")[0]
    assign(project, {next(image for image, side in sides.items() if side == "validation"): patient})
    plan = plan_training(project.snapshot())
    assert plan.sides[patient] != "test"
    assert any("no longer used for the test" in warning for warning in plan.warnings)


def test_with_no_untouched_patient_there_is_no_test(project):
    images = add(project, [None] * 15)
    _, sides = settle(project)
    assign(project, {image: f"P{number % 3}" for number, image in enumerate(sorted(images, key=sides.get))})
    with pytest.raises(UserError, match="none is left for an honest test"):
        plan_training(project.snapshot())
    add(project, ["new"])
    assert plan_training(project.snapshot()).groups_on("test") == ["new"]


@pytest.mark.parametrize("seed", range(6))
def test_no_regrouping_puts_a_trained_cell_in_the_test(project, seed):
    chance, trained = random.Random(seed), set()
    images = add(project, [None] * 12)
    for round_number in range(8):
        _, sides = settle(project, round_number)
        tested = {image for image, side in sides.items() if side == "test"}
        assert tested and not tested & trained
        trained |= sides.keys() - tested
        assign(project, {image: chance.choice([None, *people(6)]) for image in chance.sample(images, 6)})
        if chance.random() < 0.3:
            project.reverse("undo", "Ana")
        images += add(project, [f"new {round_number}"])


def test_one_patient_spelt_two_ways_is_warned_of_without_naming_them(project):
    add(project, ["P07", "P70", "P1-11", "P11-1", "Q7"])
    assert not any("spell" in warning for warning in plan_training(project.snapshot()).warnings)
    add(project, ["p-7"])
    (warning,) = (warning for warning in plan_training(project.snapshot()).warnings if "spell" in warning)
    assert warning.startswith("2 patient ids") and "P07" not in warning


def test_a_class_that_only_test_patients_have_cannot_train(project):
    add(project, people(5))
    add(project, settle(project)[0].groups_on("test"), ["not-urothelial"] * MIN_NOT_UROTHELIAL)
    with pytest.raises(UserError, match="Only test patients have cells labelled not-urothelial"):
        plan_training(project.snapshot())
