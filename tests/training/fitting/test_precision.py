"""Half precision may overflow, and some cards give NaN in it. No such number may reach a model or a score."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.crops import GRADED, make_crops, tiny_recipe
from training import device
from training.errors import TrainingError
from training.events import Epoch, Notice, Progress, finish
from training.fitting import trainer
from training.model import Model
from training.networks.inference import network_logits
from training.networks.multi_exit import MultiExitNetwork
from training.networks.scoring import TorchBackbone
from training.runtime import network as runtime


def spoil_answer(value):
    return lambda module, inputs, output: output * value if output.dtype == torch.float16 else output


def spoil_gradient(module, inputs, output):
    if output.dtype == torch.float16:
        output.register_hook(lambda gradient: gradient * torch.nan)


@pytest.mark.parametrize(
    "spoil", [spoil_answer(torch.nan), spoil_answer(torch.inf), spoil_gradient], ids=["nan", "inf", "gradient"]
)
def test_a_card_that_fails_in_float16_trains_in_float32(monkeypatch, spoil):
    for module in (device, trainer):
        monkeypatch.setattr(module, "half_precision", lambda device: torch.float16)
    torch.manual_seed(0)
    data = make_crops()
    network = MultiExitNetwork(tiny_recipe("paper"), 2)
    network.backbone.stages[0][0].register_forward_hook(spoil)
    events = []
    finish(trainer.Trainer(network, data, data.on("train")).run(data.on("validation")), events.append)
    assert ["float32" in each.text for each in events if isinstance(each, Notice)] == [True]
    assert [each.done for each in events if isinstance(each, Progress)] == list(range(8, 193, 8))
    assert [each for each in events if isinstance(each, Epoch)][-1].validation_accuracy > 0.9
    assert all(each.isfinite().all() for each in network.state_dict().values())


@pytest.mark.parametrize("cascade", [False, True])
def test_an_answer_that_is_not_a_number_is_never_a_score(small_cascade, cascade, monkeypatch):
    model = Model.load(small_cascade[1])
    if not cascade:
        model = replace(model, card=replace(model.card, cascade=None))
    model = replace(model, weights={**model.weights, "pixel_mean": model.weights["pixel_mean"] * np.nan})
    monkeypatch.setattr(runtime, "uses_onnx", lambda recipe, device: False)  # whose ReLU turns NaN into 0
    with pytest.raises(TrainingError, match="not a number"), np.errstate(all="ignore"):
        finish(model.predict(make_crops(GRADED).crops))


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_crop_still_gets_a_score(small_cascade, level):
    crops = np.full((2, 32, 32, 3), level, np.uint8)
    assert np.isfinite(finish(Model.load(small_cascade[1]).predict(crops))).all()


def test_scoring_switches_tf32_off_for_products_too_and_then_back(small_cascade):
    model = small_cascade[0].model
    in_training = MultiExitNetwork(model.card.recipe, 2)
    trained = TorchBackbone(model.card.recipe, model.weights, "cpu")
    switches = []
    for backbone in (in_training.backbone, trained.module):
        backbone.stages[0].register_forward_hook(
            lambda *_: switches.append(torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
        )
    crops = make_crops().crops[:2]
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        finish(network_logits(in_training, torch.from_numpy(crops), ""))
        trained.features(crops)
        assert switches == [False, False] and torch.backends.cuda.matmul.allow_tf32
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
