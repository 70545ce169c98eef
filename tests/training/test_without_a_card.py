"""The code for CUDA, as far as a CPU can show it. test_cuda.py has the real thing."""

import gc
import weakref
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from tests.training.crops import CPU, GRADED, fitted, make_crops, tiny_recipe
from tests.training.memory_errors import run_out
from tests.training.pretend_card import CARD, PretendCard
from training import device
from training.card import Source
from training.cascade.fitting import fit_cascade
from training.events import Epoch, Hardware, finish
from training.fitting import cuda_graph, trainer
from training.fitting.run import fit
from training.gpu_check import checks
from training.gpu_check.checks import Workload, check_card
from training.model import Model
from training.networks.inference import full_precision
from training.networks.multi_exit import MultiExitNetwork
from training.networks.scoring import TorchBackbone
from training.recipe import DINO, PRESETS
from training.runtime.processor import Processor

RECIPES = {
    "paper": tiny_recipe("paper", four_crop=True, combiner="conv", stain_jitter=0.04),
    "standard": tiny_recipe("standard", backbone=DINO, depth=4, input_size=28, frozen_layers=3),
}


@pytest.fixture
def card(monkeypatch):
    """Neither autocast nor the fused optimizer knows the pretended device."""
    autocast, optimizer = torch.autocast, torch.optim.AdamW
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: autocast("cpu", enabled=False))
    monkeypatch.setattr(torch.optim, "AdamW", lambda *given, fused=None, **options: optimizer(*given, **options))
    with PretendCard():
        yield Hardware(CARD.type, "a pretended card")


def test_training_an_ensemble_keeps_the_devices_apart(card, resnet_weights, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", replace(PRESETS["quick"], epochs=1))
    data = make_crops(GRADED, sides=(0, 0, 2), cells_each=9)
    recipe = tiny_recipe("standard", epochs=1)
    result = fitted(data, recipe, resnet_weights, card, member_weights=resnet_weights, cache_folder=tmp_path)
    assert result.model.network.frozen.features.backbone.module.network.conv1.weight.device == CARD
    assert result.model.card.classes.grades
    expected = result.model.card.probabilities(result.logits[:4])
    np.testing.assert_allclose(finish(result.model.predict(data.crops[:4])), expected, atol=1e-4)


def test_a_run_that_began_on_the_cpu_goes_on_with_a_card(card, tmp_path):
    data, recipe, events = make_crops(sides=(0, 1, 2)), replace(RECIPES["paper"], epochs=2), []
    with closing(fit(data, recipe, CPU, Source(), cache_folder=tmp_path)) as work:
        next(event for event in work if isinstance(event, Epoch))
    result = finish(fit(data, recipe, card, Source(), cache_folder=tmp_path), events.append)
    assert "after epoch 1" in events[0].step and result.model.processor.device == CARD.type


def test_a_cascade_is_fitted_and_run_on_a_card(small_cascade, card):
    whole, path = small_cascade
    data, validation = make_crops(GRADED, sides=(0, 0, 0, 1, 1, 1, 1, 2), cells_each=18), whole.results.validation
    model = replace(Model.load(path), processor=Processor(CARD.type))
    model = finish(fit_cascade(model, data, validation, validation.patients, 0.0))
    on_cpu = replace(model, processor=Processor())
    np.testing.assert_allclose(finish(model.predict(data.crops)), finish(on_cpu.predict(data.crops)), atol=1e-4)


def test_the_check_of_a_card_runs_whole_and_keeps_the_devices_apart(card):
    recipes = {name: tiny_recipe(name, epochs=2) for name in ("quick", "paper")}
    report = finish(check_card(card, Workload(recipes, cells=80, timed_cells=16)))
    assert not report.failures and len(report.results) == 4
    assert "batches of 4 cells in place of 8" in report.results[2].found


def test_a_card_that_scores_otherwise_than_the_cpu_fails_its_check_and_the_rest_is_still_tried(card, monkeypatch):
    advance = TorchBackbone.advance

    def faulty(backbone, stage, state):
        state, features = advance(backbone, stage, state)
        return state, features / 2

    monkeypatch.setattr(TorchBackbone, "advance", faulty)
    monkeypatch.setattr(checks, "crops_per_second", lambda *_: run_out())
    report = finish(check_card(card, Workload({"paper": tiny_recipe("paper", epochs=2)}, cells=80)))
    assert [each.passed for each in report.results] == [False, True, False]
    assert "of the CPU's" in report.failures[0] and "RuntimeError" in report.failures[1]


@pytest.mark.parametrize("name", RECIPES)
def test_a_training_step_stays_on_its_device_and_reads_no_number_back(name, monkeypatch):
    """Either would keep it from being recorded as a graph."""
    monkeypatch.setattr(trainer, "mixed_precision", lambda device: nullcontext())
    monkeypatch.setattr(torch, "bincount", lambda labels, minlength: labels.new_zeros(minlength))
    data, network = make_crops(GRADED, size=RECIPES[name].input_size), MultiExitNetwork(RECIPES[name], GRADED.outputs)
    run, batch = trainer.Trainer(network.to("meta").train(), data, data.on("train")), torch.arange(4, device="meta")
    assert run._gradients(batch).is_meta
    assert all(each.grad.is_meta for each in network.parameters() if each.requires_grad)


def test_float16_with_loss_scaling_learns(monkeypatch):
    for module in (device, trainer):
        monkeypatch.setattr(module, "half_precision", lambda device: torch.float16)
    torch.manual_seed(0)
    data, events = make_crops(), []
    run = trainer.Trainer(MultiExitNetwork(tiny_recipe("paper"), 2), data, data.on("train"))
    finish(run.run(data.on("validation")), events.append)
    assert [each for each in events if isinstance(each, Epoch)][-1].validation_accuracy > 0.9


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_run_frees_its_graph_and_gradients_without_the_garbage_collector(cancelled, monkeypatch):
    """The collector could come too late for the next fold's memory, or in the middle of its recording."""
    monkeypatch.setattr(trainer, "graphs_are_allowed", lambda device: True)
    monkeypatch.setattr(cuda_graph, "torch", MagicMock())
    data, network = make_crops(), MultiExitNetwork(tiny_recipe("paper", epochs=2), 2)
    gc.disable()
    try:
        run = trainer.Trainer(network, data, data.on("train"))
        work = run.run(data.on("validation"))
        next(work)
        graph = weakref.ref(run.graph)
        work.close() if cancelled else finish(work)
        del run, work
        assert graph() is None
    finally:
        gc.enable()
    assert all(each.grad is None for each in network.parameters())


def test_a_thread_that_ends_its_batch_leaves_the_others_in_full_precision():
    with ExitStack() as first, ExitStack() as second:
        first.enter_context(full_precision)
        second.enter_context(full_precision)
        first.close()
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
