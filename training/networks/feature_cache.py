"""Features of a frozen backbone, cached by the content of each crop."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from training.events import Work, as_part_of, finish
from training.io.atomic import replacing
from training.io.checksum import checksum, digest
from training.networks.augment import oriented
from training.networks.exits import KernelExits
from training.networks.inference import in_batches
from training.networks.multi_exit import MultiExitNetwork
from training.networks.variation import DRAWS, varied
from training.recipe import Recipe

_LAYOUT = {"keys": (torch.uint8, 2), "features": (torch.float32, 2), "checksum": (torch.uint8, 1)}


class FeatureCache:
    """One file per backbone and input size. It is only a shortcut, so a missing or damaged file counts as empty."""

    def __init__(self, folder: Path, network: MultiExitNetwork) -> None:
        backbone = checksum(network.backbone.state_dict())[:16]
        size = network.recipe.input_size
        self._path = folder / f"features-{backbone}-{size}.safetensors"
        self.known: dict[bytes, Tensor] = {}
        with suppress(OSError, SafetensorError, KeyError, ValueError):
            self.known = _read_features(self._path)

    def replace(self, features: dict[bytes, Tensor]) -> None:
        """Keep these features and no others, so that the cache never outgrows the labelled cells."""
        if features.keys() == self.known.keys():
            return
        self.known = features
        stored = {
            "keys": _as_tensor(b"".join(features)).view(len(features), -1),
            "features": torch.stack([*features.values()]),
        }
        with suppress(OSError, SafetensorError), replacing(self._path) as draft:
            save_file({**stored, "checksum": _as_tensor(bytes.fromhex(checksum(stored)))}, draft)


def _read_features(path: Path) -> dict[bytes, Tensor]:
    stored = load_file(path)
    layout = {name: (each.dtype, each.dim()) for name, each in stored.items()}
    if layout != _LAYOUT:
        return {}
    expected = bytes(stored.pop("checksum").numpy()).hex()
    if checksum(stored) != expected:
        return {}
    keys = [bytes(key) for key in stored["keys"].numpy()]
    return dict(zip(keys, stored["features"].clone(), strict=True))


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


class View(NamedTuple):
    """One way to show a crop: one of its eight orientations, or one of its variations."""

    number: int = 0
    is_varied: bool = False

    def key(self, crop_digest: bytes) -> bytes:
        return hashlib.sha256(crop_digest + repr(tuple(self)).encode()).digest()

    def of(self, crops: Tensor, keys: Sequence[bytes]) -> Tensor:
        """A variation follows from its key, so that a cell looks the same in every run."""
        if not self.is_varied:
            return oriented(crops, self.number)
        draws = np.array([np.random.default_rng(list(key)).random(DRAWS, np.float32) for key in keys])
        return varied(crops, torch.from_numpy(draws).to(crops.device))


def scoring_views(recipe: Recipe) -> list[View]:
    """Those whose answers are averaged when a cell is scored."""
    return [View(number) for number in range(recipe.test_views)]


def frozen_features(
    network: MultiExitNetwork,
    crops: Tensor,
    views: Sequence[View],
    cache: FeatureCache | None,
    step: str,
    seen: dict[bytes, Tensor] | None = None,
) -> Work[Tensor]:
    """(views, cells, features). They are also put in `seen`, by their keys in the cache."""
    digests = [digest(crop) for crop in crops]
    known = cache.known if cache else {}
    keys = {view: [view.key(each) for each in digests] for view in views}
    found = {key: known[key] for view in views for key in keys[view] if key in known}
    missing = {view: [row for row, key in enumerate(keys[view]) if key not in found] for view in views}
    total = sum(map(len, missing.values()))
    done = 0

    def look(view: View, rows: Tensor) -> Tensor:
        positions = rows.tolist()
        shown = view.of(crops[positions].to(network.device), [keys[view][row] for row in positions])
        return KernelExits.features(network.stage_maps(shown))

    for view, rows in missing.items():
        if rows:
            work = in_batches(partial(look, view), torch.tensor(rows), network.device, step)
            computed = yield from as_part_of(work, step, done, len(rows), total)
            found.update(zip((keys[view][row] for row in rows), computed, strict=True))
            done += len(rows)
    if seen is not None:
        seen.update(found)
    return torch.stack([torch.stack([found[key] for key in keys[view]]) for view in views])


def logits_from_features(network: MultiExitNetwork, features: Tensor) -> Tensor:
    """For (views, cells, features): the mean over the views."""
    exits = network.exits
    assert isinstance(exits, KernelExits)

    def logits_of(rows: Tensor) -> Tensor:
        return network.with_combination(exits.from_features(rows))

    by_view = [finish(in_batches(logits_of, each, network.device, step="", size=256)) for each in features]
    return torch.stack(by_view).mean(0)


def frozen_logits(network: MultiExitNetwork, crops: Tensor, cache: FeatureCache | None, step: str) -> Work[Tensor]:
    features = yield from frozen_features(network, crops, scoring_views(network.recipe), cache, step)
    return logits_from_features(network, features)
