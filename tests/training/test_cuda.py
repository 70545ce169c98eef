"""Runs on a bare GPU server too: `pytest --noconftest tests/training/test_cuda.py`."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from tests.training.crops import GRADED, PRESETS, fitted, make_crops, tiny_recipe
from training import device
from training.detector.drawn.scenes import make_scene
from training.detector.fit import Pool, Schedule, fit_outliner
from training.device import find_hardware
from training.events import Epoch, Notice, finish
from training.fitting import cuda_graph, trainer
from training.gpu_check.checks import check_card
from training.model import Model
from training.networks.multi_exit import MultiExitNetwork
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
    assert result.model.processor.device == "cuda"
    assert result.model.card.device.startswith("GPU")
    assert result.model.card.test.accuracy >= 0.9
    result.model.save(folder / "model.safetensors")
    loaded = Model.load(folder / "model.safetensors")
    assert loaded.processor.device == "cpu"
    on_cpu = finish(loaded.predict(data.crops))
    loaded, _ = loaded.placed("cuda")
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


def test_a_card_that_gives_nan_in_float16_trains_in_float32(monkeypatch):
    for module in (device, trainer):
        monkeypatch.setattr(module, "half_precision", lambda device: torch.float16)
    torch.manual_seed(0)
    data = make_crops(cells_each=48)
    network = MultiExitNetwork(tiny_recipe("paper"), 2).cuda()
    first_layer = network.backbone.stages[0][0]
    first_layer.register_forward_hook(lambda _, __, out: out * torch.nan if out.dtype == torch.float16 else out)
    events = []
    finish(trainer.Trainer(network, data, data.on("train")).run(data.on("validation")), events.append)
    assert any("float32" in each.text for each in events if isinstance(each, Notice))
    assert [each for each in events if isinstance(each, Epoch)][-1].validation_accuracy > 0.9


@pytest.mark.parametrize("first_failing_step", [1, 4, 5], ids=["warming up", "recording", "later"])
def test_training_goes_on_after_the_card_really_runs_out_of_memory(first_failing_step, monkeypatch):
    if first_failing_step == 5:  # a replayed step calls no hook
        monkeypatch.setenv(cuda_graph.OFF_VARIABLE, "1")
    torch.manual_seed(0)
    data = make_crops(cells_each=48)
    network = MultiExitNetwork(tiny_recipe("paper"), 2).cuda()
    steps = []

    def ask_too_much(module, inputs):
        steps.append(len(inputs[0]))
        if len(steps) >= first_failing_step and len(inputs[0]) > 4:
            torch.empty(1 << 45, dtype=torch.uint8, device="cuda")

    network.register_forward_pre_hook(ask_too_much)
    run = trainer.Trainer(network, data, data.on("train"))
    events = []
    finish(run.run(data.on("validation")), events.append)
    assert run.batch_size == 4
    assert [each for each in events if isinstance(each, Epoch)][-1].validation_accuracy > 0.9


def test_each_card_can_be_chosen():
    model = fitted(make_crops(), tiny_recipe("paper", epochs=1)).model
    for card in reversed(range(torch.cuda.device_count())):  # which leaves the first as the one in use
        backbone = model.placed("cuda", card)[0].network.features.backbone
        assert next(backbone.module.parameters()).device == torch.device("cuda", card)


def test_the_check_that_labs_run():
    assert not finish(check_card(find_hardware("cuda"))).failures


def test_crops_that_do_not_fit_on_the_card(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (0, 1))
    check_on_both_devices(tiny_recipe("paper"), None, tmp_path)


def test_the_ensemble(weights, tmp_path):
    data = make_crops(GRADED, cells_each=48)
    result = fitted(data, tiny_recipe("standard"), weights, find_hardware("cuda"), member_weights=weights)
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
    cells = make_scene(np.random.default_rng(0)).cells
    weights = finish(fit_outliner([Pool(cells, 1)], Schedule(5, 1e-3, device="cuda")))
    assert all(np.isfinite(each).all() for each in weights.values())
