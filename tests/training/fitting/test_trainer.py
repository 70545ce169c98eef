import copy

import numpy as np
import pytest
import torch

from tests.training.crops import make_crops, tiny_recipe
from training.errors import TrainingError
from training.events import Epoch, Notice, Progress, finish
from training.fitting.trainer import Trainer
from training.networks.inference import network_logits
from training.networks.multi_exit import MultiExitNetwork
from training.runtime.processor import Processor
from training.stats.calibration import fit_temperature, softmax
from training.stats.metrics import nll

DATA = make_crops(sides=(0, 1, 2), cells_each=20)


def new_network(preset, **changes):
    torch.manual_seed(0)
    return MultiExitNetwork(tiny_recipe(preset, **{"epochs": 1, **changes}), 2)


def train(network, on_event=lambda event: None):
    finish(Trainer(network, DATA, DATA.on("train")).run(DATA.on("validation")), on_event)


def limit_memory(network, cells):
    """Larger batches run out of memory. Returns the sizes of the training batches that fitted."""
    sizes = []

    def check(module, inputs):
        if len(inputs[0]) > cells:
            raise torch.OutOfMemoryError("CUDA out of memory")
        if module.training:
            sizes.append(len(inputs[0]))

    network.register_forward_pre_hook(check)
    return sizes


def test_training_goes_on_with_a_smaller_batch_after_running_out_of_memory():
    network, events = new_network("paper", batch_size=16), []
    sizes = limit_memory(network, 5)
    train(network, events.append)
    assert sizes == [4] * 5
    assert "batches now hold 4 cells" in [event.text for event in events if isinstance(event, Notice)][-1]
    assert [event.done for event in events if isinstance(event, Progress)] == [4, 8, 12, 16, 20]
    assert isinstance(events[-1], Epoch)


@pytest.mark.parametrize("batch_size", [8, 6])
def test_training_gives_up_before_a_batch_is_too_small_for_batch_norm(batch_size):
    network = new_network("paper", batch_size=batch_size)
    sizes = limit_memory(network, 1)
    with pytest.raises(TrainingError, match="ran out of memory"):
        train(network)
    assert sizes == []


def test_scoring_goes_on_with_a_smaller_batch_after_running_out_of_memory():
    network, crops = new_network("paper"), torch.from_numpy(DATA.crops[:19])
    expected = finish(network_logits(network, crops, ""))
    limit_memory(network, 3)
    torch.testing.assert_close(finish(network_logits(network, crops, "")), expected)
    limit_memory(network, 0)
    with pytest.raises(TrainingError, match="ran out of memory"):
        finish(network_logits(network, crops, ""))


def test_running_out_of_memory_midway_loses_and_repeats_no_cell():
    def doubled(rows):
        batch = torch.arange(21)[rows]
        if batch[0] >= 8 and len(batch) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return 2 * batch

    assert torch.cat(finish(Processor("cuda").in_batches(doubled, 21, "", 8))).tolist() == list(range(0, 42, 2))


def test_the_paper_preset_keeps_its_best_epoch():
    network, scores, states = new_network("paper", epochs=3), [], []
    crops, labels = torch.from_numpy(DATA.crops[DATA.on("validation")]), DATA.labels[DATA.on("validation")]

    def watch(event):
        if isinstance(event, Epoch):
            logits = finish(network_logits(network, crops, ""))[:, -1].numpy()
            scores.append(nll(softmax(logits / fit_temperature(logits, labels)), labels))
            states.append(copy.deepcopy(network.state_dict()))
            if event.number == 2:
                network.combination.weights.data.neg_()

    train(network, watch)
    assert np.argmin(scores) < 2
    torch.testing.assert_close(network.state_dict(), states[np.argmin(scores)], atol=0, rtol=0)


def test_a_short_standard_run_scores_with_the_feature_scaling_that_it_trained_with():
    network = new_network("standard", epochs=5, batch_size=10)
    train(network)
    crops = torch.from_numpy(DATA.crops[DATA.on("train")])
    scored = finish(network_logits(network, crops, ""))[:, -1].diff()
    for head in network.exits.heads:
        head[0].train()
    with torch.no_grad():
        in_training = network(crops)[:, -1].diff()
    assert (scored - in_training).abs().mean() < 0.25 * in_training.abs().mean()


def test_frozen_layers_keep_their_weights_and_statistics_while_all_else_trains():
    network = new_network("paper", frozen_layers=2)
    before = copy.deepcopy(network.state_dict())
    train(network)
    same = {name for name, tensor in network.state_dict().items() if torch.equal(tensor, before[name])}
    frozen = {name for name in before if name.startswith(("backbone.stages.0.", "backbone.stages.1."))}
    assert same == frozen | {"pixel_mean", "pixel_spread", "combination.offset"}


def test_eight_test_views_make_the_score_independent_of_orientation():
    network, crops = new_network("paper", test_views=8), torch.from_numpy(DATA.crops[:2])
    upright, turned = (finish(network_logits(network, each, "")) for each in (crops, crops.transpose(1, 2)))
    torch.testing.assert_close(upright, turned)
    assert not torch.allclose(upright, finish(network_logits(network, crops, "", views=1)), atol=1e-3)
