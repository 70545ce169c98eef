"""Which cases a validation counts, and that nothing flatters the model in silence."""

import shutil
from datetime import date

import pytest
from PIL import Image

from cytoreview.project.store import Project
from cytoreview.review.validation import text
from cytoreview.review.validation.text import left_out_in_order
from cytoreview.workflows.models.predict import predict
from tests.support.followed_cases import add_cases, change_card, followed, validated
from tests.support.signing import sign
from tests.support.small_projects import bring_in, image_named
from training.events import finish

CASES = {("N", ""): followed(0.3, "negative"), ("Y", ""): followed(2.4, "positive")}


@pytest.fixture
def trained(trained_project):
    with Project(trained_project) as project:
        yield project


def reasons(report):
    return {each.key: each.left_out for each in report.validation.entries}


def training_image(project):
    return next(image for image in project.images().values() if image.side == "train")


def test_no_specimen_of_a_training_patient_is_counted_even_once_the_trained_images_are_removed(trained):
    patient = training_image(trained).patient
    alike = patient.lower().replace("0", "00")
    add_cases(trained, CASES | {(name, "later"): followed(2, "positive") for name in (patient, alike)})
    expected = {(patient, "later"): "seen", (alike, "later"): "look-alike", ("Y", ""): None}
    assert expected.items() <= reasons(validated(trained)).items()
    with trained.edit("Remove", "Reader A") as edit:
        for image in trained.images().values():
            if image.patient == patient and image.specimen != "later":
                edit.remove_image(image.id)
    assert expected.items() <= reasons(validated(trained)).items()


def test_the_cases_to_look_into_are_listed_before_the_models_own(trained):
    add_cases(trained, CASES)
    listed = [each.left_out for each in left_out_in_order(validated(trained).validation)]
    assert (listed[0], listed[-1]) == ("no outcome", "seen")


def test_a_copy_of_a_training_picture_under_another_patient_is_not_counted(trained, tmp_path):
    with Image.open(training_image(trained).path) as picture:
        picture.convert("RGB").save(tmp_path / "again.jpg", quality=90)
    bring_in(trained, tmp_path / "again.jpg")
    with trained.edit("Assign", "Reader A") as edit:
        edit.set_patient(image_named(trained, "again.jpg").id, "Other")
        edit.set_specimen_details(("Other", ""), outcome="positive")
    assert reasons(validated(trained))["Other", ""] == "copy"


def test_a_model_from_another_copy_knows_its_patients_and_an_earlier_one_admits_that_it_cannot(
    trained, labelled_project, tmp_path
):
    sides = {image.patient: image.split for image in trained.images().values()}
    model = shutil.copy(trained.snapshot().model_in_use.path, tmp_path / "model.safetensors")
    with Project(labelled_project) as other:
        finish(predict(other, model))
        add_cases(other, {(patient, "later"): followed(2, "positive") for patient in sides})
        report = validated(other)
        counted = {each.patient for each in report.validation.counted}
        assert counted == {patient for patient, side in sides.items() if side not in ("train", "validation")} != set()
        assert not any("cannot be known" in each for each in report.limits)

        change_card(report.model.path, trained_on=("0" * 16,), calibrated_on=())
        assert any("1 image that this project does not hold" in each for each in validated(other).limits)
        change_card(report.model.path, trained_on=None)
        assert any("cannot be known whether this model trained" in each for each in validated(other).limits)


def test_a_readers_label_does_not_help_the_model(trained):
    cells = add_cases(trained, CASES | {("Missed", ""): followed(0.15, "positive")})
    with trained.edit("Label", "Reader A") as edit:
        for cell_id in cells["Missed", ""]:
            edit.set_label(cell_id, "abnormal", "window")
    validation = validated(trained).validation
    assert [(each.name, each.score) for each in validation.missed] == [("Missed", pytest.approx(0.15))]
    assert validation.performance.roc_auc == 0.5


def test_a_case_that_is_unscored_or_scored_in_part_is_never_negative(trained):
    unscored = {("None", ""): ([None], {"outcome": "positive"}), ("Part", ""): ([0.01, None], {"outcome": "negative"})}
    add_cases(trained, CASES | unscored)
    with trained.edit("Details", "Reader A") as edit:
        edit.set_specimen_details(("Lost", ""), outcome="positive")
    report = validated(trained)
    validation = report.validation
    assert {("None", ""): "no score", ("Lost", ""): "no image"}.items() <= reasons(report).items()
    assert [each.result(1) for each in validation.counted] == ["negative", "not judged", "positive"]
    assert validation.performance.specificity.share == 0.5
    assert validation.read_last.cases.count == 1
    assert any("no score to 1 case (1 positive" in each for each in report.limits)
    assert any("cannot judge 1 case" in each for each in report.limits)


def test_the_threshold_owes_nothing_to_the_cases_unless_that_is_said(trained):
    add_cases(trained, CASES)
    standard = validated(trained)
    assert "not chosen on these cases" in text.describe_threshold(standard.validation)
    assert "chosen on these same cases" in text.describe_read_last(standard.validation)
    own = validated(trained, threshold=2.5)
    assert own.validation.performance.sensitivity.share == 0
    assert (
        len([each for each in own.limits if each not in standard.limits and "look better than they are" in each]) == 1
    )


def test_readers_are_compared_on_unseen_cases_only_and_a_nondiagnostic_one_is_no_negative(trained):
    seen = training_image(trained).patient
    signed = {"A": "hguc", "B": "auc", "C": "nondiagnostic", "D": "lgun", seen: "nhguc"}
    details = {"reported": "nhguc", "collected": date(2025, 2, 1)}
    add_cases(
        trained, {(name, "s"): followed(2, "negative" if name == "D" else "positive", **details) for name in signed}
    )
    for name, category in signed.items():
        sign(trained.folder, name, "s", category)
    validation = validated(trained).validation
    counts = [(each.agreeing.count, each.agreeing.total) for each in validation.readings.concordances]
    assert counts == [(2, 3), (3, 3), (1, 4)]
    assert [(each.name, each.performance) for each in validation.groups] == [("2025, quarter 1", None)]
