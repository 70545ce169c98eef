from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.crops import GRADED, make_crops, tiny_recipe
from training.cascade.pixel_features import GROUPS
from training.cascade.running import run_cascade
from training.cascade.steps import network_steps, pixel_step
from training.cascade.timing import time_steps
from training.errors import TrainingError
from training.events import finish
from training.model import Model
from training.networks.ensemble import build_network
from training.recipe import DINO

RECIPES = {
    "quick": tiny_recipe("quick"),
    "paper, four crops and convolutions": tiny_recipe("paper", four_crop=True, combiner="conv"),
    "one exit": tiny_recipe("paper", multi_exit=False),
    "standard": tiny_recipe("standard", backbone=DINO, depth=4, input_size=28),
}


@pytest.mark.parametrize("name", RECIPES)
def test_resuming_step_by_step_gives_the_whole_networks_logits(name):
    torch.manual_seed(0)
    network = build_network(RECIPES[name], 3, landmarks=5)
    for key, parameter in network.named_parameters():
        if "backbone" not in key:
            parameter.data.normal_(0, 0.1)
    for key, buffer in network.named_buffers():
        buffer *= 300 if key.endswith("exits.spread") else 1
    crops = torch.from_numpy(make_crops(size=RECIPES[name].input_size).crops[:5])
    with torch.no_grad():
        whole, carry = network.scores(crops), {"crops": crops}
        for step in network_steps(network):
            torch.testing.assert_close(step.run(carry), whole[:, step.column], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("level", [0, 255])
def test_pixel_features_of_a_blank_crop_are_numbers(level):
    assert all(take(torch.full((1, 40, 40, 3), level, dtype=torch.uint8)).isfinite().all() for take in GROUPS.values())


def test_morphometry_reads_a_discs_radius():
    discs = np.hypot(*np.ogrid[-63.5:64, -63.5:64]) < np.array([12, 20, 30])[:, None, None]
    crops = torch.from_numpy(np.where(discs[..., None], 70, 220).repeat(3, -1).astype(np.uint8))
    np.testing.assert_allclose(2 * GROUPS["morphometry"](crops)[:, 1].exp(), [12, 20, 30], atol=1)


def test_a_cascade_goes_on_with_smaller_batches_after_running_out_of_memory(small_cascade):
    model, crops, room = Model.load(small_cascade[1]), make_crops(GRADED, seed=5).crops, 3
    expected = finish(model.predict(crops))

    def check(module, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.backbone.stages[2].register_forward_pre_hook(check)
    np.testing.assert_allclose(finish(model.predict(crops)), expected, atol=1e-5)
    assert len(time_steps(network_steps(model.network), crops, torch.device("cpu"))) == 5
    room = 0
    with pytest.raises(TrainingError, match="ran out of memory"):
        finish(model.predict(crops))


def test_a_cell_that_leaves_skips_the_later_work_and_the_others_get_the_whole_networks_answer(small_cascade):
    trained, path = small_cascade
    model, crops = Model.load(path), make_crops(GRADED, cells_each=30, seed=5).crops
    cascade, sizes = model.card.cascade, {}

    def counted(step):
        return replace(
            step,
            run=lambda carry: (
                sizes.setdefault(step.name, []).append(len(next(iter(carry.values())))) or step.run(carry)
            ),
        )

    steps = [
        *(pixel_step(each.name, model.shortcuts[each.name]) for each in cascade.stages if each.name in GROUPS),
        *network_steps(model.network),
    ]
    answers, stages = finish(
        run_cascade(list(map(counted, steps)), model.card, crops, torch.device("cpu"), np.zeros(150, bool))
    )
    whole, last = finish(trained.model.predict(crops)), len(steps) - 1
    assert [sum(sizes[step.name]) for step in steps] == [(stages >= index).sum() for index in range(last + 1)]
    assert set(sizes[steps[-1].name][:-1]) == {16} and 0.2 < (stages == last).mean() < 0.7
    np.testing.assert_allclose(answers[stages == last], whole[stages == last], atol=1e-5)
    assert answers[stages < last, 1].max() < 0.5 and (answers[:, :3].argmax(1) == whole[:, :3].argmax(1)).mean() > 0.95
    np.testing.assert_allclose([answers[:, :3].sum(1), answers[:, 3:].sum(1)], [np.ones(150), answers[:, 1]], atol=1e-5)
    everything = replace(model, card=replace(model.card, cascade=replace(cascade, sensitivity=1)))
    np.testing.assert_allclose(finish(everything.predict(crops)), whole, atol=1e-5)
