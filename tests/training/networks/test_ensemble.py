from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.crops import GRADED, fitted, make_crops, tiny_recipe
from training.events import finish
from training.fitting import fine_tune as whole_network
from training.fitting.run import frozen_member_weights
from training.model import Model
from training.networks.augment import PatchSample, shifted
from training.networks.heat_maps import heat_maps
from training.networks.state import torch_network
from training.recipe import make_recipe
from training.stats.calibration import fit_temperature


@pytest.fixture(scope="module")
def paired(resnet_weights):
    data = make_crops(GRADED)
    return data, fitted(data, tiny_recipe("standard", epochs=2), resnet_weights, member_weights=resnet_weights)


def test_the_answer_is_the_mean_of_two_calibrated_networks(paired):
    data, result = paired
    network, held_out, crops = (
        torch_network(result.model.card.recipe, 5, result.model.weights),
        result.results.validation,
        torch.from_numpy(data.crops),
    )
    with torch.no_grad():
        frozen, tuned = network.frozen.scores(crops)[:, -1], network.tuned.scores(crops)[:, -1]
        weights = network.combination.weights.numpy()
    np.testing.assert_allclose(result.logits[:, -1], weights[0] * frozen + weights[1] * tuned, atol=2e-3)
    assert weights[0] == pytest.approx(0.5 / fit_temperature(held_out.logits[:, 0, :3], held_out.labels))
    assert result.model.card.exit_names[:2] == ["partner", "exit 1"]
    assert len(result.model.card.exit_names) == result.logits.shape[1]
    assert len(result.model.card.curves) == 2


def test_it_is_saved_whole_and_has_a_heat_map_for_each_exit(paired, tmp_path):
    data, result = paired
    result.model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    np.testing.assert_allclose(finish(loaded.logits(data.crops)), result.logits, atol=2e-3)
    maps = heat_maps(torch_network(loaded.card.recipe, 5, loaded.weights), data.crops[0], 1, 3)
    assert len(maps) == result.logits.shape[1] and maps[0].max() == maps[-1].max() == 1


def test_held_out_logits_of_both_ignore_those_patients_labels(resnet_weights, monkeypatch):
    monkeypatch.setattr(whole_network, "CROSS_FIT_BELOW", 0)
    data = make_crops(sides=(0, 0, 1, 2), cells_each=8)
    one = fitted(data, tiny_recipe("standard", epochs=1), resnet_weights, member_weights=resnet_weights)
    np.testing.assert_array_equal(one.results.validation.cells, data.on("validation"))
    flipped = replace(data, labels=np.where(data.sides == 1, 1 - data.labels, data.labels))
    other = fitted(flipped, tiny_recipe("standard", epochs=1), resnet_weights, member_weights=resnet_weights)
    answers = [each.results.validation.logits[:, 0].argmax(1) for each in (one, other)]
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("name", ["dinov2-small.safetensors", "model.safetensors"])
def test_a_folder_with_only_the_main_weights_trains_without_the_frozen_member(tmp_path, name):
    (tmp_path / name).touch()
    events = []
    assert finish(frozen_member_weights(make_recipe("standard"), str(tmp_path)), events.append) is None
    assert "resnet18" in events[0].text


def test_a_shifted_crop_is_a_window_of_the_mirrored_one():
    crops = torch.from_numpy(make_crops(sides=(0,)).crops)
    mirrored, seen = np.pad(crops, [(0, 0), (3, 3), (3, 3), (0, 0)], "reflect"), set()
    for moved, padded in zip(shifted(crops, 0.1).numpy(), mirrored, strict=True):
        (offset,) = [(y, x) for y, x in np.ndindex(7, 7) if np.array_equal(padded[y : y + 32, x : x + 32], moved)]
        seen.add(offset)
    assert len(seen) > 3


def test_patch_dropout_keeps_the_middle_in_place_and_the_mean_unbiased():
    torch.manual_seed(0)
    patches = torch.arange(64.0).square().expand(4000, 64)[..., None]
    sample = PatchSample(len(patches), 8, 0.67, patches.device)
    kept = sample.take(patches)
    back = sample.put_back(kept)
    assert kept.shape[1] == 32
    assert torch.equal(back.view(-1, 8, 8)[:, 2:6, 2:6], patches.view(-1, 8, 8)[:, 2:6, 2:6])
    assert back.mean().item() == pytest.approx(patches.mean().item(), rel=0.01)
