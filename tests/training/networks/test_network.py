import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from torchvision.models.vgg import cfgs, make_layers

from tests.training.crops import make_crops, tiny_recipe
from training.errors import TrainingError
from training.fitting.losses import multi_exit_loss
from training.networks.backbones import Dino, Vgg16, build_backbone
from training.networks.exits import pool_around_centre
from training.networks.multi_exit import MultiExitNetwork
from training.recipe import make_recipe

CROPS = torch.from_numpy(make_crops().crops[:4])


def test_vgg16_at_full_width_computes_what_torchvisions_does():
    ours, theirs = Vgg16(1).eval(), make_layers(cfgs["D"], batch_norm=True).eval()
    with torch.no_grad():
        for mine, other in zip(
            *([m for m in each.modules() if isinstance(m, nn.Conv2d)] for each in (ours, theirs)), strict=True
        ):
            other.weight.copy_(mine.weight)
            other.bias.zero_()
        images = torch.randn(1, 3, 32, 32)
        torch.testing.assert_close(ours(images)[-1], theirs(images))


def test_width_scales_the_channels():
    shapes = [tuple(each.shape[1:]) for each in Vgg16(0.125).eval()(torch.zeros(1, 3, 32, 32))]
    assert shapes == [(8, 16, 16), (16, 8, 8), (32, 4, 4), (64, 2, 2), (64, 1, 1)]


def test_the_papers_network_has_six_exits_and_combines_their_logits():
    network = MultiExitNetwork(tiny_recipe("paper"), 3)
    network.combination.weights.data = torch.tensor([0.5, 0, -1, 2, 0.25, 3])
    logits = network(CROPS)
    assert logits.shape == (4, 5 + 1 + 1, 3)
    torch.testing.assert_close(logits[:, -1], logits[:, :-1].mT @ network.combination.weights)


@pytest.mark.parametrize("combiner", ["weights", "conv"])
def test_the_combinations_loss_alone_reaches_every_weight(combiner):
    torch.manual_seed(0)
    network = MultiExitNetwork(tiny_recipe("paper", combiner=combiner), 2).train()
    multi_exit_loss(network(CROPS), torch.tensor([0, 1, 1, 1]), 2, alpha=1, beta=0).backward()
    assert list(network.combination.parameters())
    assert [name for name, each in network.named_parameters() if each.grad is None or not each.grad.any()] == []


def test_a_lone_exit_is_its_own_combination():
    own, combined = MultiExitNetwork(tiny_recipe("paper", multi_exit=False), 2)(CROPS).unbind(1)
    torch.testing.assert_close(own, combined)


def test_pooling_goes_from_the_centre_to_the_plain_average():
    feature_map = torch.zeros(1, 2, 9, 9)
    feature_map[0, 0, 4, 4] = feature_map[0, 1, 0, 8] = 81
    centre, edge = pool_around_centre(feature_map).view(3, 2).T.tolist()
    assert centre[0] > centre[1] > centre[2] == pytest.approx(1, abs=1e-3)
    assert edge[0] < edge[1] < edge[2] == pytest.approx(1, abs=1e-3)


def test_resnet_stages_and_pixel_scaling_match_torchvision(resnet_weights):
    reference = torchvision.models.resnet18().eval()
    reference.load_state_dict(load_file(resnet_weights))
    reference.avgpool = reference.fc = nn.Identity()
    images = torchvision.models.ResNet18_Weights.DEFAULT.transforms(crop_size=32, resize_size=32)(
        CROPS.permute(0, 3, 1, 2)
    )
    maps = MultiExitNetwork(tiny_recipe("quick", stages=5, pixel_features=False), 2, resnet_weights).stage_maps(CROPS)
    kept = MultiExitNetwork(tiny_recipe("quick"), 2, resnet_weights).stage_maps(CROPS)
    torch.testing.assert_close(kept[2:], maps[:4])  # after the two pixel groups
    assert [each.shape[1] for each in maps] == [64, 64, 128, 256, 512]
    torch.testing.assert_close(maps[-1].flatten(1), reference(images), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["no_such_network", "resnet18.no_such_tag", "hf-hub:timm/resnet18.a1_in1k"])
def test_an_unknown_backbone_is_refused(name):
    with pytest.raises(TrainingError, match="not a known backbone"):
        build_backbone(make_recipe("quick", backbone=name), None)


def hub_dino_weights(blocks):
    shapes = {
        "embeddings.cls_token": (1, 1, 384),
        "embeddings.mask_token": (1, 384),
        "embeddings.position_embeddings": (1, 1 + 37 * 37, 384),
    }
    layers = {"embeddings.patch_embeddings.projection": (384, 3, 14, 14), "layernorm": (384,)}
    for block in (f"encoder.layer.{number}" for number in range(blocks)):
        for role in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{role}"] = (384, 384)
        layers |= {f"{block}.mlp.fc1": (1536, 384), f"{block}.mlp.fc2": (384, 1536)}
        layers |= {f"{block}.norm{i}": (384,) for i in (1, 2)}
        shapes |= {f"{block}.layer_scale{i}.lambda1": (384,) for i in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    torch.manual_seed(0)
    return {name: torch.randn(shape) * (0.05 if len(shape) > 1 else 0.5) for name, shape in shapes.items()}


def dino_by_hand(hub, images, blocks):
    """DINOv2's patch tokens after each block, for a 2 by 2 grid, straight from the published names."""

    def pair(name):
        return hub[f"{name}.weight"], hub[f"{name}.bias"]

    positions = hub["embeddings.position_embeddings"]
    grid = functional.interpolate(positions[:, 1:].mT.unflatten(2, (37, 37)), 2, mode="bicubic")
    patches = functional.conv2d(images, *pair("embeddings.patch_embeddings.projection"), stride=14) + grid
    tokens = torch.cat([hub["embeddings.cls_token"] + positions[:, :1], patches.flatten(2).mT], dim=1)
    for block in (f"encoder.layer.{number}" for number in range(blocks)):
        normed = functional.layer_norm(tokens, (384,), *pair(f"{block}.norm1"), eps=1e-6)
        query, key, value = (
            functional.linear(normed, *pair(f"{block}.attention.attention.{role}")).view(5, 6, 64).transpose(0, 1)
            for role in ("query", "key", "value")
        )
        heard = ((query @ key.mT / 8).softmax(-1) @ value).transpose(0, 1).flatten(1)
        heard = functional.linear(heard, *pair(f"{block}.attention.output.dense"))
        tokens = tokens + heard * hub[f"{block}.layer_scale1.lambda1"]
        normed = functional.layer_norm(tokens, (384,), *pair(f"{block}.norm2"), eps=1e-6)
        hidden = functional.gelu(functional.linear(normed, *pair(f"{block}.mlp.fc1")))
        tokens = tokens + functional.linear(hidden, *pair(f"{block}.mlp.fc2")) * hub[f"{block}.layer_scale2.lambda1"]
        yield functional.layer_norm(tokens[:, 1:], (384,)).mT.unflatten(2, (2, 2))


def test_dino_computes_what_the_hubs_weights_say(tmp_path):
    hub = hub_dino_weights(blocks=4)
    save_file(hub, tmp_path / "model.safetensors")
    images = torch.randn(1, 3, 28, 28)
    maps = Dino(4, 28, tmp_path / "model.safetensors").eval()(images)
    torch.testing.assert_close(maps, list(dino_by_hand(hub, images, 4)), atol=1e-4, rtol=1e-4)
