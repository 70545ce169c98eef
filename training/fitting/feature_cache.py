"""Features of a frozen backbone, cached by the content of each crop."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from training.events import Work, as_part_of
from training.io.atomic import replacing
from training.io.checksum import checksum, digest
from training.runtime.exits import Weights, under
from training.runtime.graph import Array
from training.runtime.network import INT8
from training.runtime.pixel_features import Crops
from training.runtime.processor import Processor
from training.runtime.views import oriented

_WORTH_WRITING = 0.05  # the share of new features, under which computing them again is quicker than writing all


class View(NamedTuple):
    """One way to show a crop: one of its eight orientations, or one of its variations."""

    number: int = 0
    is_varied: bool = False

    def key(self, crop_digest: bytes) -> bytes:
        return crop_digest + bytes(self)

    def of(self, crops: Crops, keys: Sequence[bytes]) -> Crops:
        """A variation follows from its key, so that a cell looks the same in every run."""
        if not self.is_varied:
            return oriented(crops, self.number)
        from training.networks.variation import varied_by_seeds  # which needs torch

        return varied_by_seeds(crops, [hashlib.sha256(key).digest() for key in keys])


class FeatureCache:
    """It is only a shortcut, so a missing or damaged file counts as empty. With no `path`, it is in memory alone.

    `ranges` are those of the int8 network that gave the features, named as among a model's weights.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.known: dict[bytes, Array] = {}
        self.ranges: Weights = {}
        if path:
            with suppress(OSError, SafetensorError, KeyError, ValueError, TypeError):
                self._read(path)
        self._on_disk = set(self.known)
        self._used: set[bytes] = set()
        self._forgets = True

    def features(
        self, take: Callable[[Crops], Array], crops: Crops, views: Sequence[View], processor: Processor, step: str
    ) -> Work[Array]:
        """(views, cells, features). `take` gives them for the crops that are not known yet."""
        digests = [digest(crop) for crop in crops]
        keys = {view: [view.key(each) for each in digests] for view in views}
        missing = {view: [row for row, key in enumerate(keys[view]) if key not in self.known] for view in views}
        total = sum(map(len, missing.values()))
        done = 0

        def look(view: View, batch: slice) -> None:
            rows = missing[view][batch]
            own_keys = [keys[view][row] for row in rows]
            self.known.update(zip(own_keys, take(view.of(crops[rows], own_keys)), strict=True))

        for view, rows in missing.items():
            self._used.update(keys[view])
            if rows:
                work = processor.in_batches(partial(look, view), len(rows), step)
                yield from as_part_of(work, step, done, len(rows), total)
                done += len(rows)
        return np.array([[self.known[key] for key in keys[view]] for view in views])

    def begin_run(self) -> None:
        """Forgets what the last run did not use, so that the cache never outgrows the project."""
        if self._used and self._forgets:
            self.known = {key: self.known[key] for key in self._used if key in self.known}
        self._used = set()

    def keep_everything_in_memory(self) -> None:
        """For trial runs, which must leave the file as it is."""
        self._path = None
        self._forgets = False

    def save(self) -> None:
        """What this run has used so far."""
        if self._path is None or len(self._used ^ self._on_disk) <= _WORTH_WRITING * len(self._used):
            return
        keys = sorted(self._used)
        stored = {
            "keys": np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1),
            "features": np.array([self.known[key] for key in keys]),
            **self.ranges,
        }
        with suppress(OSError, SafetensorError), replacing(self._path, durable=False) as draft:
            save_file({**stored, "checksum": np.frombuffer(bytes.fromhex(checksum(stored)), np.uint8)}, draft)
        self._on_disk = set(keys)

    def _read(self, path: Path) -> None:
        stored = load_file(path)
        if stored.pop("checksum").tobytes().hex() != checksum(stored):
            return
        keys = stored.pop("keys")
        features = stored.pop("features")
        are_ranges = all(each.shape == (2,) and each.dtype == np.float32 for each in stored.values())
        is_table = keys.ndim == features.ndim == 2 and keys.dtype == np.uint8 and features.dtype == np.float32
        if is_table and are_ranges and len(under(INT8, stored)) == len(stored):
            self.known = dict(zip((key.tobytes() for key in keys), features, strict=True))
            self.ranges = stored
