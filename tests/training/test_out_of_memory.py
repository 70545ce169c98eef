"""Every path that runs on a graphics card, with its lack of memory injected."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cytoreview.errors import explain
from tests.training.crops import GRADED, fitted, make_crops, tiny_recipe
from tests.training.memory_errors import FORMS, run_out
from training import device
from training.cascade.timing import time_steps
from training.detector.drawn.scenes import make_scene
from training.detector.fit import Pool, Schedule, fit_outliner
from training.detector.network import TrainableUNet
from training.errors import TrainingError
from training.events import Notice, Progress, finish
from training.fitting import trainer
from training.model import Model
from training.networks.multi_exit import MultiExitNetwork
from training.runtime import network as runtime
from training.runtime.network import Features
from training.runtime.processor import Processor

DATA = make_crops(sides=(0, 1, 2), cells_each=8)


def new_trainer():
    torch.manual_seed(0)
    return trainer.Trainer(MultiExitNetwork(tiny_recipe("paper", epochs=1), 2), DATA, DATA.on("train"))


def events_of(run):
    events = []
    finish(run.run(DATA.on("validation")), events.append)
    return events


def limit(module, cells, form="cublas", when=lambda: True):
    module.register_forward_pre_hook(lambda _, inputs: run_out(form) if len(inputs[0]) > cells and when() else None)


def first_layer(network):
    return network.backbone.stages[0][0]


@pytest.mark.parametrize("form", FORMS)
def test_training_and_scoring_go_on_in_smaller_batches(form):
    run = new_trainer()
    limit(run.network, 2, form)
    events = events_of(run)
    assert [each.done for each in events if isinstance(each, Progress)] == [2, 4, 6, 8]
    assert "batches now hold 2 cells" in [each.text for each in events if isinstance(each, Notice)][-1]


@pytest.mark.parametrize("form", FORMS)
def test_where_nothing_catches_it_the_user_is_told_of_memory_and_not_of_a_fault(form):
    kind, words = FORMS[form]
    assert explain(kind(words)).startswith("The graphics card ran out of memory.")


def test_a_lack_of_main_memory_is_not_blamed_on_the_card_or_the_model_file(small_cascade, monkeypatch):
    monkeypatch.setattr("training.model._read_state", lambda path: np.empty(1 << 60, np.uint8))
    with pytest.raises(TrainingError, match="The computer ran out of memory"):
        Model.load(small_cascade[1])


def test_another_fault_of_the_card_is_not_taken_for_a_lack_of_memory():
    sizes = []

    def faulty(rows):
        sizes.append(rows.stop - rows.start)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with pytest.raises(RuntimeError, match="illegal"):
        finish(Processor("cuda").in_batches(faulty, 8, ""))
    assert sizes == [8]


@pytest.mark.parametrize("float16", [False, True])
@pytest.mark.parametrize("failing_call", [1, 2, 7])
def test_running_out_while_the_optimizer_builds_its_state(monkeypatch, failing_call, float16):
    if float16:
        for module in (device, trainer):
            monkeypatch.setattr(module, "half_precision", lambda device: torch.float16)
    run = new_trainer()
    zeros_like = torch.zeros_like
    calls = []
    scales = []

    def moment(tensor, **options):
        calls.append(tensor)
        if len(calls) == failing_call:
            run_out("allocator")
        return zeros_like(tensor, **options)

    monkeypatch.setattr(torch, "zeros_like", moment)
    run._optimizer.register_step_pre_hook(lambda self, *_: scales.append(float(getattr(self, "grad_scale", 1))))
    assert any(isinstance(each, Notice) for each in events_of(run))
    assert len({float(moments["step"]) for moments in run._optimizer.state.values()}) == 1
    assert max(scales) == scales[0]


def test_running_out_while_batch_norm_settles():
    run = new_trainer()
    limit(run.network, 4, "allocator", when=lambda: not torch.is_grad_enabled())
    events_of(run)
    norms = [each for each in run.network.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    assert {(int(each.num_batches_tracked), each.momentum) for each in norms} == {(2, 0.1)}


def test_crops_stay_behind_when_the_card_has_no_room_for_them(monkeypatch):
    crops = torch.zeros(4)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1 << 30, 1 << 30))
    monkeypatch.setattr(torch.Tensor, "to", lambda *_: run_out("runtime"))
    assert trainer._on_device_if_it_fits(crops, torch.device("cuda")) is crops


def test_the_quick_presets_features_get_a_message(resnet_weights, monkeypatch):
    monkeypatch.setattr(Features, "of", lambda *_: run_out())
    with pytest.raises(TrainingError, match="ran out of memory"):
        fitted(make_crops(sides=(0, 1, 2), cells_each=2), tiny_recipe("quick"), resnet_weights)


def test_a_cascade_is_timed_and_run_in_smaller_batches(small_cascade, monkeypatch):
    crops = make_crops(GRADED).crops
    on_the_cpu = Model.load(small_cascade[1])
    expected = finish(on_the_cpu.predict(crops))
    monkeypatch.setattr(runtime, "uses_onnx", lambda recipe, device: False)
    model = replace(on_the_cpu, processor=Processor(threads=1))
    layer = model.network.features.backbone.module.stages[2]
    limit(layer, 2, "cudnn 9")
    np.testing.assert_allclose(finish(model.predict(crops)), expected, atol=1e-4)
    assert min(time_steps(model.steps, crops, model.processor).values()) > 0
    limit(layer, 0)
    with pytest.raises(TrainingError, match="ran out of memory"):
        finish(model.predict(crops))


def test_the_detector_trains_in_smaller_batches(monkeypatch):
    forward = TrainableUNet.forward
    monkeypatch.setattr(TrainableUNet, "forward", lambda self, x: run_out() if len(x) > 2 else forward(self, x))
    cells = make_scene(np.random.default_rng(0)).cells
    events = []
    weights = finish(fit_outliner([Pool(cells, 1)], Schedule(2, 1e-3)), events.append)
    assert all(np.isfinite(each).all() for each in weights.values())
    assert [each.done for each in events if isinstance(each, Progress)] == [1, 2]
    assert "hold 2 pictures" in [each.text for each in events if isinstance(each, Notice)][-1]


def test_a_full_card_is_not_blamed_on_its_driver(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "nvidia_card", lambda: "NVIDIA T400")
    monkeypatch.setattr(torch, "ones", lambda *_, **__: run_out("runtime"))
    hardware = device.find_hardware()
    assert hardware.device == "cpu"
    assert "too little free memory" in hardware.advice
