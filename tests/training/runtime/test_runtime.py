"""The networks in ONNX Runtime and numpy, against the same weights in torch."""

import numpy as np
import onnx
import pytest
import torch

from tests.training.crops import make_crops, tiny_recipe
from training.events import finish
from training.networks.ensemble import build_network
from training.networks.exits import KernelExits
from training.networks.state import weights_of
from training.recipe import DINO, RESNET
from training.runtime import layers, network
from training.runtime.exits import Landmarks
from training.runtime.graph import Graph
from training.runtime.layers import Int8Layers, Kernel, Layers, measure_ranges
from training.runtime.network import Features, network_of
from training.runtime.processor import Processor
from training.runtime.session import Session

RECIPES = {
    "quick": tiny_recipe("quick"),
    "quick in two views, of an odd size": tiny_recipe("quick", test_views=2, input_size=37),
    "ResNet-50": tiny_recipe("quick", backbone="timm/resnet50.a1_in1k", stages=3),
    "a backbone that only torch has": tiny_recipe("quick", backbone="timm/resnet10t.c3_in1k", pixel_features=False),
    "paper, four crops and convolutions": tiny_recipe("paper", four_crop=True, combiner="conv"),
    "one exit": tiny_recipe("paper", multi_exit=False),
    "standard": tiny_recipe("standard", backbone=DINO, depth=4, input_size=42),
}


def with_random_weights(recipe, crops):
    torch.manual_seed(0)
    module = build_network(recipe, 3, landmarks=len(crops))
    for key, parameter in module.named_parameters():
        if "backbone" not in key:
            parameter.data.normal_(0, 0.1)
        elif parameter.dim() == 1:
            parameter.data.normal_(0 if key.endswith("bias") else 1, 0.1)
    for key, buffer in module.named_buffers():
        if key.endswith("running_mean"):
            buffer.normal_(0, 0.02)
    for member in module.modules():
        if isinstance(getattr(member, "exits", None), KernelExits):
            features = Features(member.recipe, weights_of(member))
            taken = features.of(crops)
            landmarks = Landmarks.chosen(taken, taken, features.widths, len(features.groups))
            member.exits.mean = torch.from_numpy(landmarks.mean)
            member.exits.spread = torch.from_numpy(landmarks.spread)
            member.exits.landmarks = torch.from_numpy(landmarks.cells)
    return module


def in_torch(module, recipe, crops):
    if recipe.partner is None:
        return module.scores(crops)
    frozen, tuned = module.frozen.scores(crops), module.tuned.scores(crops)
    answer = module.combination(torch.stack([frozen[:, -1], tuned[:, -1]], 1))
    return torch.cat([frozen[:, -1:], tuned[:, :-1], answer[:, None]], 1)


@pytest.mark.parametrize("in_onnx", [True, False], ids=["ONNX Runtime", "torch, as on a card"])
@pytest.mark.parametrize("name", RECIPES)
def test_whole_and_step_by_step_it_gives_the_torch_networks_logits(name, in_onnx, monkeypatch):
    if not in_onnx:
        monkeypatch.setattr(network, "uses_onnx", lambda recipe, device: False)
    recipe = RECIPES[name]
    crops, landmarks = np.split(make_crops(size=recipe.input_size).crops[:15], [5])
    module = with_random_weights(recipe, landmarks)
    with torch.no_grad():
        expected = in_torch(module, recipe, torch.from_numpy(crops)).numpy()
    assert expected.std(0).min() > 2e-4, "each exit must depend on the crop"
    ours = network_of(recipe, weights_of(module))
    np.testing.assert_allclose(ours.logits({"crops": crops}), expected, atol=1e-4, rtol=1e-3)
    carry = {"crops": crops}
    for step in ours.steps():
        np.testing.assert_allclose(step.run(carry), expected[:, step.column], atol=1e-4, rtol=1e-3)


def test_the_onnx_package_reads_a_graph_as_it_was_meant():
    graph = Graph()
    taken = graph.input(np.float32, [None, 300])
    values = np.arange(600, dtype=np.int64).reshape(2, 300) - 5
    given = graph.add("Made up", taken, values, domain="ours", axis=-1, gain=0.25, mode="edge", pads=[0, 129])
    read = onnx.load_model_from_string(graph.encoded([given])).graph
    (node,) = read.node
    assert (node.op_type, node.domain, node.input[0], read.output[0].name) == ("Made up", "ours", taken, given)
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    assert attributes == {"axis": -1, "gain": 0.25, "mode": b"edge", "pads": [0, 129]}
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(read.initializer[0]), values)
    assert [each.dim_value for each in read.input[0].type.tensor_type.shape.dim] == [0, 300]


@pytest.mark.parametrize("strongest", [False, True], ids=["random", "every input and weight at its largest"])
def test_int8_is_close_to_float32_and_does_not_overflow(strongest):
    random = np.random.default_rng(0)
    inputs = np.ones((2, 32, 12, 12), np.float32) if strongest else random.random((2, 32, 12, 12), np.float32)
    weight = np.ones((32, 32, 3, 3)) if strongest else random.normal(size=(32, 32, 3, 3))
    kernel = Kernel(weight.astype(np.float32), random.normal(size=32).astype(np.float32))

    def answer(built):
        taken = built.take("input", built.graph.input(np.float32, [None, 32, None, None]))
        added = built.add("sum", built.convolve("convolved", taken, kernel, relu=False), taken)
        return Session(built.graph, [built.floats(added)]).run(inputs)[0]

    in_float32 = Layers()
    exact = answer(in_float32)
    rounded = answer(Int8Layers(measure_ranges(in_float32, inputs)))
    assert 0 < np.abs(rounded - exact).max() < 0.03 * exact.max()


def test_a_square_of_weights_keeps_its_sum_when_it_is_rounded():
    weight = np.random.default_rng(0).uniform(-63, 63, (8, 8, 3, 3))
    rounded = layers._rounded_in_balance(weight)
    assert np.abs(rounded - weight).max() < 1 and np.abs(rounded).max() <= 63
    np.testing.assert_array_equal(rounded.sum((2, 3)), np.rint(weight.sum((2, 3))))


@pytest.mark.parametrize("fault", ["slow", "wrong"])
def test_a_computer_on_which_int8_is_slow_or_wrong_scores_in_float32(trained, fault, monkeypatch):
    data, result = trained("quick")
    assert result.model.network.features.is_int8 and result.model.card.recipe.backbone == RESNET
    if fault == "slow":
        times = iter([1.0, 2.0])
        monkeypatch.setattr(layers, "shortest_time", lambda work, tries: next(times))
    else:
        rounded = layers._rounded_in_balance
        monkeypatch.setattr(layers, "_rounded_in_balance", lambda weight: rounded(weight) // 2)
    monkeypatch.setattr(network, "int8_suits_this_computer", layers.int8_suits_this_computer.__wrapped__)
    there = network_of(result.model.card.recipe, result.model.weights)
    assert not there.features.is_int8
    card = result.model.card
    np.testing.assert_allclose(
        card.probabilities(there.logits({"crops": data.crops})), card.probabilities(result.logits), atol=0.03
    )


def test_batches_are_the_same_and_in_order_on_any_number_of_threads():
    def work(threads):
        return Processor(threads=threads).in_batches(lambda rows: list(range(100))[rows], 100, "")

    assert finish(work(1)) == finish(work(3))
    assert [len(each) for each in finish(work(3))] == [32, 32, 32, 4]


def test_cancelling_starts_no_further_batches():
    started = []
    work = Processor(threads=2).in_batches(started.append, 3200, "")
    next(work)
    work.close()
    assert len(started) <= 5
