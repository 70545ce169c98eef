from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.metrics import log_loss

from tests.training.crops import GRADED, PRESETS, TWO_CLASSES, fitted, make_crops, tiny_recipe
from training.crop_set import UNGRADED
from training.errors import TrainingError
from training.events import finish
from training.fitting import fine_tune as whole_network
from training.stats.calibration import fit_temperature

every_preset = pytest.mark.parametrize("preset", PRESETS)


def assert_same_model(one, other):
    np.testing.assert_equal(one.weights, other.weights)
    for name in ("temperature", "exit_temperatures", "grade_temperature", "prevalence", "curves"):
        assert getattr(one.card, name) == getattr(other.card, name), name


@every_preset
@pytest.mark.parametrize("classes", [TWO_CLASSES, GRADED], ids=["two classes", "three classes with grades"])
def test_every_preset_learns_and_reports_its_test_cells(trained, preset, classes):
    data, result = trained(preset, classes)
    card, test = result.model.card, data.on("test")
    probabilities = finish(result.model.predict(data.crops[test]))[:, : len(classes.names)]
    assert card.test.accuracy >= 0.9
    assert card.test.accuracy == pytest.approx((probabilities.argmax(axis=1) == data.labels[test]).mean())
    assert card.test.nll == pytest.approx(log_loss(data.labels[test], probabilities), rel=1e-3)
    assert card.curves[-1].train_loss < card.curves[0].train_loss
    assert [card.sides[side].patients for side in ("train", "validation", "test")] == [2, 1, 2]
    assert card.sides["test"].cells == tuple(np.bincount(data.labels[test]))


@every_preset
def test_grades_are_learnt_and_add_up_to_the_positive_class(trained, preset):
    data, result = trained(preset)
    probabilities = result.model.card.probabilities(result.logits)
    np.testing.assert_allclose(probabilities[:, :3].sum(axis=1), 1)
    np.testing.assert_allclose(probabilities[:, 3:].sum(axis=1), probabilities[:, 1])
    graded = data.grades >= 0
    assert (probabilities[graded, 3:].argmax(axis=1) == data.grades[graded]).mean() >= 0.8


@every_preset
def test_temperatures_come_from_held_out_logits_and_change_no_answer(trained, preset):
    data, result = trained(preset)
    card, held_out = result.model.card, result.results.validation
    if preset == "paper":
        np.testing.assert_array_equal(held_out.cells, data.on("validation"))
    else:
        np.testing.assert_array_equal(held_out.cells, data.on("train", "validation"))
        assert not np.allclose(held_out.logits, result.logits[held_out.cells], atol=1e-3)
    expected = [fit_temperature(each[:, :3], data.labels[held_out.cells]) for each in held_out.logits.swapaxes(0, 1)]
    assert [*card.exit_temperatures, card.temperature] == pytest.approx(expected)
    np.testing.assert_array_equal(card.class_probabilities(result.logits).argmax(2), result.logits[..., :3].argmax(2))


@every_preset
def test_the_seed_decides_the_model_and_the_test_cells_play_no_part(trained, resnet_weights, preset):
    data, result = trained(preset)
    test = data.sides == 2
    changed = replace(
        data,
        crops=np.where(test[:, None, None, None], 255 - data.crops, data.crops),
        labels=np.where(test, 1, data.labels),
        grades=np.where(test, 0, data.grades),
    )
    again = fitted(changed, tiny_recipe(preset), resnet_weights).model
    assert_same_model(again, result.model)
    assert again.card.test != result.model.card.test


def test_another_seed_gives_another_model():
    one, other = (fitted(make_crops(sides=(0, 1, 2)), tiny_recipe("paper", epochs=1, seed=seed)) for seed in (0, 1))
    assert not np.allclose(one.logits, other.logits, atol=1e-2)


def test_a_large_standard_run_scores_its_calibration_cells_before_it_trains_on_them(resnet_weights, monkeypatch):
    monkeypatch.setattr(whole_network, "CROSS_FIT_BELOW", 0)
    data = make_crops(sides=(0, 1, 2))
    flipped = replace(data, labels=np.where(data.sides == 1, 1 - data.labels, data.labels))
    recipe = tiny_recipe("standard", epochs=2, frozen_layers=0)
    one, other = (fitted(each, recipe, resnet_weights) for each in (data, flipped))
    assert not np.array_equal(
        one.model.weights["backbone.network.conv1.weight"], load_file(resnet_weights)["conv1.weight"]
    )
    np.testing.assert_array_equal(one.results.validation.logits[:, :-1], other.results.validation.logits[:, :-1])
    assert not np.allclose(one.logits, other.logits)
    assert one.model.card.temperature != other.model.card.temperature


def test_cross_fitting_scores_each_patient_with_weights_that_never_saw_their_labels(resnet_weights):
    data = make_crops(sides=(0, 1, 2), cells_each=6)
    flipped = replace(data, labels=np.where(data.sides == 0, 1 - data.labels, data.labels))
    recipe = tiny_recipe("standard", epochs=1)
    one, other = (fitted(each, recipe, resnet_weights).results.validation for each in (data, flipped))
    own = data.sides[one.cells] == 0
    np.testing.assert_array_equal(one.logits[own, :-1], other.logits[own, :-1])  # the last may add darkness
    assert not np.allclose(one.logits[~own], other.logits[~own])


@pytest.mark.parametrize(("preset", "expected"), [("quick", 0.375), ("paper", 0.5)])
def test_prevalence_is_that_of_the_cells_that_the_weights_trained_on(resnet_weights, preset, expected):
    data = make_crops(sides=(0, 1, 2), cells_each=4)
    data.labels[data.on("validation")] = [0, 0, 0, 1]
    assert fitted(data, tiny_recipe(preset, epochs=1), resnet_weights).model.card.prevalence == expected


def test_separable_calibration_cells_bring_a_warning(trained):
    assert any("too easy" in warning for warning in trained("quick", TWO_CLASSES)[1].model.card.warnings)


@every_preset
def test_with_each_class_in_one_patient_the_model_says_it_is_not_calibrated(resnet_weights, preset):
    data = make_crops(sides=(0, 2), cells_each=6)
    alone = (data.sides == 0) & (data.labels == 1)
    data.patients[alone], data.sides[alone] = 1, 1
    card = fitted(data, tiny_recipe(preset, epochs=1), resnet_weights, warnings=("Few cells.",)).model.card
    assert card.temperature == 1
    assert card.warnings[0] == "Few cells."
    assert "not calibrated" in card.warnings[1]


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("graded_sides", [[2], [0, 2]], ids=["only in the test", "in one training patient"])
def test_grades_in_few_patients_still_give_a_model(resnet_weights, preset, graded_sides):
    data = make_crops(GRADED, sides=(0, 1, 2), cells_each=9)
    data.grades[~np.isin(data.sides, graded_sides)] = UNGRADED
    result = fitted(data, tiny_recipe(preset, epochs=1), resnet_weights)
    assert np.isfinite(result.model.card.probabilities(result.logits)).all()
    assert result.model.card.grade_temperature == 1, "no grade was scored by weights that had learnt grades"


@pytest.mark.parametrize(
    "option", [{"four_crop": True}, {"combiner": "conv"}, {"multi_exit": False}, {"decreasing_exit_weights": True}]
)
def test_the_papers_design_options_train(option):
    result = fitted(make_crops(sides=(0, 1, 2), cells_each=8), tiny_recipe("paper", epochs=3, **option))
    card = result.model.card
    assert card.curves[-1].train_loss < card.curves[0].train_loss
    assert len(card.exit_names) == result.logits.shape[1]


def test_a_diverging_run_says_so():
    with pytest.raises(TrainingError, match="loss is no longer a number"):
        fitted(make_crops(), tiny_recipe("paper", learning_rate=float("inf")))


@pytest.mark.parametrize("preset", ["quick", "standard"])
def test_pretrained_weights_that_hold_nan_get_a_message(resnet_weights, tmp_path, preset):
    state = load_file(resnet_weights)
    save_file({**state, "bn1.bias": state["bn1.bias"] * torch.nan}, tmp_path / "nan.safetensors")
    with pytest.raises(TrainingError, match=r"no longer a number|damaged"):
        fitted(make_crops(sides=(0, 1, 2), cells_each=4), tiny_recipe(preset), tmp_path / "nan.safetensors")


def test_standard_learns_that_a_class_is_rare(resnet_weights):
    data = make_crops(sides=(0, 0, 1, 2), cells_each=20)
    data.crops[:] = np.random.default_rng(0).integers(256, size=data.crops.shape)
    data.labels[:] = [np.sum(data.patients[:cell] == patient) < 2 for cell, patient in enumerate(data.patients)]
    logits = fitted(data, tiny_recipe("standard", epochs=1), resnet_weights).logits[:, -1]
    assert (logits[:, 1] - logits[:, 0]).mean() < -1.5, "a tenth is log-odds of -2.2"
