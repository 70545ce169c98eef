"""Runs on a bare GPU server too: `pytest --noconftest tests/training/test_cuda.py`."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from tests.training.crops import GRADED, PRESETS, fitted, make_crops, tiny_recipe
from training import cuda_graph, device, trainer
from training.detector.fit import Pool, Schedule, fit_outliner
from training.detector.scenes import make_scene
from training.device import find_hardware
from training.events import Epoch, finish
from training.model import Model
from training.network import MultiExitNetwork
from training.recipe import DINO

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    torch.manual_seed(0)
    save_file(timm.create_model("resnet18", zero_init_last=False).state_dict(), path)
    return path


def check_on_both_devices(recipe, weights, folder):
    data = make_crops(GRADED, cells_each=48, size=recipe.input_size)
    result = fitted(data, recipe, weights, find_hardware("cuda"), cache_folder=folder)
    assert result.model.network.device.type == "cuda"
    assert result.model.card.device.startswith("GPU")
    assert result.model.card.test.accuracy >= 0.9
    result.model.save(folder / "model.safetensors")
    loaded = Model.load(folder / "model.safetensors")
    assert loaded.network.device.type == "cpu"
    on_cpu = finish(loaded.predict(data.crops))
    loaded.network.to("cuda")
    np.testing.assert_allclose(finish(loaded.predict(data.crops)), on_cpu, atol=2e-3)
    np.testing.assert_allclose(result.model.card.probabilities(result.logits), on_cpu, atol=2e-3)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_learns_on_the_gpu_and_scores_alike_on_the_cpu(weights, tmp_path, preset):
    check_on_both_devices(tiny_recipe(preset, frozen_layers=0), weights, tmp_path)


def test_the_transformer_backbone(tmp_path):
    check_on_both_devices(
        tiny_recipe("standard", backbone=DINO, depth=4, input_size=28, frozen_layers=3), None, tmp_path
    )


def test_the_papers_design_options(tmp_path):
    recipe = tiny_recipe("paper", four_crop=True, combiner="conv", decreasing_exit_weights=True, epochs=4)
    check_on_both_devices(recipe, None, tmp_path)


def test_float16_with_loss_scaling_as_on_older_cards(tmp_path, monkeypatch):
    for module in (device, trainer):
        monkeypatch.setattr(module, "half_precision", lambda device: torch.float16)
    check_on_both_devices(tiny_recipe("paper"), None, tmp_path)


def test_crops_that_do_not_fit_on_the_card(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (0, 1))
    check_on_both_devices(tiny_recipe("paper"), None, tmp_path)


def test_the_partner(weights, tmp_path):
    data = make_crops(GRADED, cells_each=48)
    result = fitted(data, tiny_recipe("standard"), weights, find_hardware("cuda"), partner=weights)
    result.model.save(tmp_path / "model")
    on_cpu = finish(Model.load(tmp_path / "model").predict(data.crops))
    np.testing.assert_allclose(result.model.card.probabilities(result.logits), on_cpu, atol=2e-3)


def test_a_cascade_is_fitted_on_the_gpu_and_scores_alike_on_the_cpu(tmp_path):
    pytest.importorskip("sklearn")  # which a bare server lacks
    from training.cascade.fitting import fit_cascade

    data = make_crops(GRADED, sides=(0, 0, 0, 1, 1, 1, 1, 2), cells_each=18)
    result = fitted(data, tiny_recipe("paper"), hardware=find_hardware("cuda"))
    validation = result.results.validation
    model = finish(fit_cascade(result.model, data, validation, validation.patients, 0.0))
    model.save(tmp_path / "model")
    on_gpu, on_cpu = (finish(each.examine(data.crops)) for each in (model, Model.load(tmp_path / "model")))
    same = on_gpu.stages == on_cpu.stages  # rounding may move a cell that lies on a threshold
    assert same.mean() > 0.95
    np.testing.assert_allclose(on_gpu.probabilities[same], on_cpu.probabilities[same], atol=2e-3)


@pytest.mark.parametrize(
    "recipe", [tiny_recipe("paper"), tiny_recipe("standard", backbone=DINO, depth=4, input_size=56)]
)
def test_a_replayed_step_learns_as_a_plain_one_does(recipe, monkeypatch):
    data, losses = make_crops(cells_each=96, size=recipe.input_size), []
    for graphs in (True, False):
        monkeypatch.setenv(cuda_graph.OFF_VARIABLE, "" if graphs else "1")
        torch.manual_seed(0)
        run, events = trainer.Trainer(MultiExitNetwork(recipe, 2).cuda(), data, data.on("train")), []
        for event in run.run(data.on("validation")):
            events.append(event)
            replaying = run.graph is not None and run.graph.is_replaying
        assert replaying == graphs
        losses.append([event.validation_loss for event in events if isinstance(event, Epoch)])
    assert min(losses[0]) < min(losses[1]) + 0.05


def test_the_detector_trains_on_the_gpu():
    _, cells = make_scene(np.random.default_rng(0))
    weights = finish(fit_outliner([Pool(cells, 1)], Schedule(5, 1e-3, device="cuda")))
    assert all(np.isfinite(each).all() for each in weights.values())
