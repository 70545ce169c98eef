import copy

import numpy as np
import pytest
import torch

from tests.training.crops import fitted, make_crops, tiny_recipe
from training.events import finish
from training.networks.feature_cache import FeatureCache, View, frozen_features

CROPS = torch.from_numpy(make_crops().crops[:6])


@pytest.fixture
def network(trained):
    return trained("quick")[1].model.network


def look(network, crops, folder):
    """The features through a freshly opened cache, and how many of them had to be computed."""
    events = []
    cache = FeatureCache(folder, network)
    seen = {}
    (features,) = finish(frozen_features(network, crops, [View()], cache, "", seen), events.append)
    cache.replace(seen)
    return features, events[-1].total if events else 0


def test_fitting_from_the_cache_gives_the_same_model(resnet_weights, tmp_path):
    data, recipe = make_crops(sides=(0, 1, 2), cells_each=4), tiny_recipe("quick", epochs=1)
    plain, cold, warm = (fitted(data, recipe, resnet_weights, cache_folder=each) for each in (None, tmp_path, tmp_path))
    np.testing.assert_array_equal(cold.logits, plain.logits)
    np.testing.assert_array_equal(warm.logits, plain.logits)
    assert look(warm.model.network, torch.from_numpy(data.crops), tmp_path)[1] == 0


def test_only_new_crops_are_computed_and_unused_ones_are_dropped(network, tmp_path):
    expected, _ = look(network, CROPS, tmp_path / "other")
    assert look(network, CROPS[:4], tmp_path)[1] == 4
    features, computed = look(network, CROPS[[5, 2, 2, 0]], tmp_path)
    assert computed == 1
    torch.testing.assert_close(features, expected[[5, 2, 2, 0]], atol=1e-3, rtol=1e-4)
    assert len(FeatureCache(tmp_path, network).known) == 3


@pytest.mark.parametrize("tensor", ["conv1.weight", "bn1.running_mean"])
def test_another_backbone_does_not_use_these_features(network, tmp_path, tensor):
    look(network, CROPS, tmp_path)
    other = copy.deepcopy(network)
    other.backbone.network.state_dict()[tensor].add_(0.1)
    assert look(other, CROPS, tmp_path)[1] == len(CROPS)


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "another file": lambda content: b"not a cache" * 50,
    "a block of zeros": lambda content: content[:4096] + bytes(4096) + content[8192:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(network, tmp_path, damage):
    expected, _ = look(network, CROPS, tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    torch.testing.assert_close(look(network, CROPS, tmp_path)[0], expected, atol=1e-3, rtol=1e-4)
    assert look(network, CROPS, tmp_path)[1] == 0


def test_a_cache_that_cannot_be_written_is_done_without(network, tmp_path):
    (tmp_path / "taken").write_text("a file where the folder should be")
    assert [look(network, CROPS, tmp_path / "taken")[1] for _ in range(2)] == [len(CROPS)] * 2
