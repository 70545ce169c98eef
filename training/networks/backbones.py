"""Staged backbones. Each turns images into one (cells, channels, height, width) map per stage."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn
from torchvision.models import vgg

from training.errors import OutOfMemoryError, TrainingError, WeightsUnavailableError
from training.io.checksum import digest
from training.memory import memory_problem
from training.networks.augment import PatchSample
from training.recipe import DINO, DINO_PATCH_PIXELS, VGG, Recipe
from training.runtime.backbones import IMAGENET, dino_stage_ends


class Backbone(nn.Module):
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] = IMAGENET
    is_resumable = True

    def layers(self) -> list[nn.Module]:
        """The parts that hold the weights, from the input onwards."""
        raise NotImplementedError

    def advance(self, stage: int, state: Tensor) -> tuple[Tensor, Tensor]:
        """One stage alone, from the images or from the state before it. Returns the next state, and the map."""
        raise NotImplementedError


class Vgg16(Backbone):
    """torchvision's VGG-16 with batch norm, cut after each max-pooling."""

    def __init__(self, width: float) -> None:
        super().__init__()
        plan = [step if step == "M" else max(2, round(step * width)) for step in vgg.cfgs["D"]]
        layers = list(vgg.make_layers(plan, batch_norm=True))
        ends = [index + 1 for index, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
        for end in ends:  # pooling before the ReLU gives the same numbers for a quarter of its work
            layers[end - 2], layers[end - 1] = layers[end - 1], layers[end - 2]
        self.stages = nn.ModuleList(nn.Sequential(*layers[start:end]) for start, end in pairwise([0, *ends]))
        for layer in layers:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
                layer.bias = None  # batch norm cancels it

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            images = stage(images)
            maps.append(images)
        return maps

    def advance(self, stage: int, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.stages[stage](state)
        return state, state

    def layers(self) -> list[nn.Module]:
        return list(self.stages)


class TimmBackbone(Backbone):
    """Any timm network that reports its stages."""

    def __init__(self, name: str, input_size: int, weights: Path | None, stages: int | None = None) -> None:
        super().__init__()
        config = _timm_config(name)
        options: dict[str, Any] = {"img_size": input_size} if config.fixed_input_size else {}
        if stages:
            options["out_indices"] = tuple(range(stages))
        if weights:
            options.update(pretrained=True, pretrained_cfg_overlay={"file": str(weights)})
        self.network: Any = timm.create_model(name.removeprefix("timm/"), features_only=True, **options)
        if weights:
            _require_loaded(self.network, weights)
        self.normalisation = (config.mean, config.std)
        self._channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        # timm cuts most networks into a plain sequence. Others it runs whole, or under hooks.
        self.is_resumable = type(self.network).__name__ == "FeatureListNet" and not self.network.concat

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self._channels_first(each) for each in self.network(images)]

    def advance(self, stage: int, state: Tensor) -> tuple[Tensor, Tensor]:
        layer_stage = 0
        for name, layer in self.network.items():
            if layer_stage == stage:
                state = layer(state)
            if name in self.network.return_layers:  # which ends a stage
                layer_stage += 1
        return state, self._channels_first(state)

    def _channels_first(self, feature_map: Tensor) -> Tensor:
        return feature_map.permute(0, 3, 1, 2) if self._channels_last else feature_map

    def layers(self) -> list[nn.Module]:
        return [child for child in self.network.children() if list(child.parameters())]


class Dino(Backbone):
    """DINOv2-small in timm's transformer, as four stages of equally many blocks."""

    def __init__(self, depth: int, input_size: int, weights: Path | None, patch_dropout: float = 0.0) -> None:
        super().__init__()
        self.grid = input_size // DINO_PATCH_PIXELS
        self._patch_dropout = patch_dropout
        self.stage_ends = dino_stage_ends(depth)
        self.network: Any = timm.create_model(
            "vit_small_patch14_dinov2",
            img_size=input_size,
            depth=depth,
            weight_init="skip" if weights else "",
        )
        self.network.norm = nn.Identity()
        # With these fixed, frozen early blocks need no backward pass.
        self.network.pos_embed.requires_grad = False
        self.network.cls_token.requires_grad = False
        if weights:
            self.network.load_state_dict(self._from_hub_names(load_file(weights), depth))

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self._embedded(images)
        sample = None
        if self.training and self._patch_dropout:
            sample = PatchSample(len(tokens), self.grid, self._patch_dropout, tokens.device)
            tokens = torch.cat([tokens[:, :1], sample.take(tokens[:, 1:])], 1)
        maps = []
        for number, block in enumerate(self.network.blocks, start=1):
            tokens = block(tokens)
            if number in self.stage_ends:
                maps.append(self._as_map(tokens, sample))
        return maps

    def advance(self, stage: int, state: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self._embedded(state) if stage == 0 else state
        ends = [0, *self.stage_ends]
        for block in self.network.blocks[ends[stage] : ends[stage + 1]]:
            tokens = block(tokens)
        return tokens, self._as_map(tokens, None)

    def _embedded(self, images: Tensor) -> Tensor:
        tokens = self.network.patch_embed(images)
        tokens = torch.cat([self.network.cls_token.expand(len(tokens), -1, -1), tokens], 1)
        return torch.add(tokens, self.network.pos_embed)

    def _as_map(self, tokens: Tensor, sample: PatchSample | None) -> Tensor:
        patches = nn.functional.layer_norm(tokens[:, 1:], tokens.shape[-1:])
        if sample:
            patches = sample.put_back(patches)
        return torch.unflatten(patches.mT, 2, (self.grid, self.grid))

    def layers(self) -> list[nn.Module]:
        return [self.network.patch_embed, *self.network.blocks]

    def _from_hub_names(self, hub: dict[str, Tensor], depth: int) -> dict[str, Tensor]:
        positions = hub["embeddings.position_embeddings"]
        state = {
            "cls_token": hub["embeddings.cls_token"],
            "pos_embed": resample_abs_pos_embed(positions, [self.grid, self.grid], antialias=False),
        }
        renamed = {"attn.proj": "attention.output.dense"}
        renamed |= {same: same for same in ("norm1", "norm2", "mlp.fc1", "mlp.fc2")}
        for part in ("weight", "bias"):
            state[f"patch_embed.proj.{part}"] = hub[f"embeddings.patch_embeddings.projection.{part}"]
            for block in range(depth):
                ours = f"blocks.{block}"
                theirs = f"encoder.layer.{block}"
                state[f"{ours}.attn.qkv.{part}"] = torch.cat(
                    [hub[f"{theirs}.attention.attention.{role}.{part}"] for role in ("query", "key", "value")]
                )
                for our_layer, their_layer in renamed.items():
                    state[f"{ours}.{our_layer}.{part}"] = hub[f"{theirs}.{their_layer}.{part}"]
                for number in (1, 2):
                    state[f"{ours}.ls{number}.gamma"] = hub[f"{theirs}.layer_scale{number}.lambda1"]
        return state


def hub_name(backbone: str) -> str:
    """Where the backbone's pretrained weights are published."""
    if backbone == DINO:
        return DINO
    if name := _timm_config(backbone).hf_hub_id:
        return str(name)
    raise TrainingError(f"No pretrained weights are published for {backbone}. Choose another backbone.")


def build_backbone(recipe: Recipe, weights: Path | None) -> Backbone:
    if recipe.backbone == VGG:
        return Vgg16(recipe.width)
    try:
        if recipe.backbone == DINO:
            backbone: Backbone = Dino(recipe.depth or 12, recipe.input_size, weights, recipe.patch_dropout)
        else:
            backbone = TimmBackbone(recipe.backbone, recipe.input_size, weights, recipe.stages)
        if not all(tensor.isfinite().all() for tensor in backbone.state_dict().values()):
            raise ValueError("some weights are not numbers")
        return backbone
    except TrainingError:
        raise
    except Exception as error:  # timm and safetensors share no base class for a file that does not fit
        if problem := memory_problem(error):
            raise OutOfMemoryError(problem) from error
        if weights is None:
            raise TrainingError(f"{recipe.backbone} has no stages for exits. Choose another backbone.") from error
        build_backbone(recipe, None)  # raises if the backbone is at fault, and not the file
        raise WeightsUnavailableError(
            f"{weights} is damaged, or does not hold the weights of {recipe.backbone}. Download it again, or "
            "train the paper preset, which starts from scratch."
        ) from error


def _require_loaded(network: nn.Module, weights: Path) -> None:
    """timm renames and skips keys without a word, so another network's file would leave the weights random."""
    in_file = {digest(tensor.float().numpy()) for tensor in load_file(weights).values()}
    loaded = [
        digest(parameter.detach().numpy()) in in_file for parameter in network.parameters() if parameter.dim() > 1
    ]
    if sum(loaded) < 0.8 * len(loaded):  # a few, such as position embeddings, are resized on the way in
        raise ValueError("most weights were not loaded")


def _timm_config(backbone: str) -> Any:
    # Only names in timm's own registry: a prefix such as "hf-hub:" would make opening a model go online.
    name = backbone.removeprefix("timm/")
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:
        config = None
    if config is None:
        raise TrainingError(
            f'"{backbone}" is not a known backbone. Give a timm name, such as resnet50.a1_in1k, or {DINO}.'
        )
    return config
