from dataclasses import replace

import numpy as np
import pytest

from tests.training.crops import CPU, fitted, make_crops, tiny_recipe
from training.card import Source
from training.events import finish
from training.fitting import kernel_exits, quick
from training.fitting.feature_cache import View
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.quick import LastFit
from training.fitting.run import fit
from training.runtime.processor import Processor

CROPS = make_crops().crops[:6]
RECIPE = tiny_recipe("quick", epochs=1)


@pytest.fixture
def weights(resnet_weights):
    return frozen_weights(RECIPE, resnet_weights)


def look(weights, crops, folder):
    """The features through a freshly opened cache, and how many of them had to be computed."""
    events = []
    frozen = FrozenBackbone(RECIPE, weights, Processor(), folder, CROPS)
    (features,) = finish(frozen.look(crops, [View()], ""), events.append)
    frozen.cache.save()
    return features, events[-1].total if events else 0


def test_fitting_from_the_cache_gives_the_same_model(resnet_weights, weights, tmp_path):
    data = make_crops(sides=(0, 1, 2), cells_each=4)
    plain, cold, warm = (fitted(data, RECIPE, resnet_weights, cache_folder=each) for each in (None, tmp_path, tmp_path))
    np.testing.assert_array_equal(cold.logits, plain.logits)
    np.testing.assert_array_equal(warm.logits, plain.logits)
    assert look(weights, data.crops, tmp_path)[1] == 0


def test_only_new_crops_are_computed_and_unused_ones_are_dropped(weights, tmp_path):
    expected, _ = look(weights, CROPS, tmp_path / "other")
    assert look(weights, CROPS[:4], tmp_path)[1] == 4
    features, computed = look(weights, CROPS[[5, 2, 2, 0]], tmp_path)
    assert computed == 1
    np.testing.assert_allclose(features, expected[[5, 2, 2, 0]], atol=1e-3, rtol=1e-4)
    assert len(FrozenBackbone(RECIPE, weights, Processor(), tmp_path, CROPS).cache.known) == 3


@pytest.mark.parametrize("tensor", ["conv1.weight", "bn1.running_mean"])
def test_another_backbone_does_not_use_these_features(weights, tmp_path, tensor):
    look(weights, CROPS, tmp_path)
    name = f"backbone.network.{tensor}"
    assert look({**weights, name: weights[name] + 0.1}, CROPS, tmp_path)[1] == len(CROPS)


def test_where_int8_moves_the_answers_the_model_is_fitted_and_run_in_float32(resnet_weights, monkeypatch):
    data = make_crops()
    assert fitted(data, RECIPE, resnet_weights).model.network.features.is_int8
    monkeypatch.setattr(quick, "INT8_TOLERANCE", 0)
    result = fitted(data, RECIPE, resnet_weights)
    assert not result.model.network.features.is_int8
    np.testing.assert_allclose(finish(result.model.logits(data.crops)), result.logits, atol=1e-3)


def test_a_fit_starts_from_the_last_unless_a_landmark_has_left(resnet_weights, monkeypatch):
    monkeypatch.setattr(kernel_exits, "_WORTH_A_WARM_START", 0)
    recipe = tiny_recipe("quick")
    data = make_crops(sides=(0, 0, 0, 1, 1, 2), cells_each=20)
    fewer = replace(data, sides=np.where(np.arange(120) < 10, 2, data.sides))
    last = LastFit()

    def run(cells):
        events = []
        result = finish(fit(cells, recipe, CPU, Source(), resnet_weights, last=last), events.append)
        looked_at = max([each.total for each in events if getattr(each, "step", "") == "Looking at the cells"] or [0])
        return result, looked_at

    first, _ = run(fewer)
    relabelled = replace(data, labels=np.where(np.arange(120) % 7, data.labels, 1 - data.labels))
    warm, looked_at = run(relabelled)
    assert np.array_equal(warm.model.weights["exits.landmarks"], first.model.weights["exits.landmarks"])
    assert 0 < looked_at <= 50
    cold = fitted(relabelled, recipe, resnet_weights)
    assert np.abs(warm.opinions.probabilities - cold.opinions.probabilities).mean() < 0.03
    assert np.abs(warm.opinions.probabilities - first.opinions.probabilities).mean() > 0.06

    without_a_landmark = replace(data, sides=np.where(np.arange(120) >= 115, 2, data.sides))
    assert len(run(without_a_landmark)[0].model.weights["exits.landmarks"]) == (without_a_landmark.sides < 2).sum()


def test_patients_keep_their_folds_from_one_fit_to_the_next_and_a_new_one_joins_the_smallest(monkeypatch):
    monkeypatch.setattr(quick, "_FOLDS_KEPT_FROM", 0)
    data = make_crops(sides=(0,) * 12, cells_each=10)
    is_new = (data.patients == data.patients.max()) | (np.arange(120) % 20 == 0)
    last = LastFit()
    before = quick._folds(replace(data, sides=np.where(is_new, 2, 0)), 0, last)
    after = quick._folds(data, 1, last)
    np.testing.assert_array_equal(after[~is_new], before)
    assert all(len(set(after[data.patients == each])) == 1 for each in data.patients)
    others = data.patients != data.patients.max()
    assert after[~others][0] == np.bincount(after[others]).argmin()
    assert not np.array_equal(quick._folds(data, 1, LastFit()), after)


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "another file": lambda content: b"not a cache" * 50,
    "a block of zeros": lambda content: content[:4096] + bytes(4096) + content[8192:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(weights, tmp_path, damage):
    expected, _ = look(weights, CROPS, tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    np.testing.assert_allclose(look(weights, CROPS, tmp_path)[0], expected, atol=1e-3, rtol=1e-4)
    assert look(weights, CROPS, tmp_path)[1] == 0


def test_a_cache_that_cannot_be_written_is_done_without(weights, tmp_path):
    (tmp_path / "taken").write_text("a file where the folder should be")
    assert [look(weights, CROPS, tmp_path / "taken")[1] for _ in range(2)] == [len(CROPS)] * 2
