"""The state of an unfinished run after its last whole epoch, so that a killed run can go on."""

import hashlib
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from training.crop_set import CropSet
from training.events import Epoch
from training.io.atomic import replacing
from training.io.checksum import checksum
from training.networks.multi_exit import MultiExitNetwork
from training.networks.state import weights_of
from training.stats.calibration import Integers

_MOST_TIME_SPENT_SAVING = 0.05


@dataclass
class RunState:
    epochs_done: int = 0
    curves: list[Epoch] = field(default_factory=list)
    best_score: float | None = None


class Checkpoint:
    """Named after the recipe, the starting weights and the cells, so it is only ever resumed by the same run.

    It is only a shortcut: one that cannot be written or read costs time, and nothing else.
    """

    def __init__(self, folder: Path, network: MultiExitNetwork, data: CropSet, train: Integers) -> None:
        run = msgspec.json.encode((network.recipe, checksum(weights_of(network)), data.fingerprint, train.tobytes()))
        self._path = folder / f"{hashlib.sha256(run).hexdigest()[:24]}.safetensors"
        self._due = -math.inf

    def save(
        self, state: RunState, network: nn.Module, optimizer: torch.optim.Optimizer, best: dict[str, Tensor]
    ) -> None:
        """Skipped when epochs are so short, as on a GPU, that saving each would slow the run."""
        started = time.monotonic()
        if started < self._due:
            return
        groups = {"network": network.state_dict(), "best": best}
        for parameter_number, moments in optimizer.state_dict()["state"].items():
            groups[str(parameter_number)] = moments
        tensors = {}
        for group, members in groups.items():
            for name, tensor in members.items():
                tensors[f"{group}/{name}"] = tensor.cpu().contiguous()
        with suppress(OSError, SafetensorError), replacing(self._path) as draft:
            metadata = {"state": msgspec.json.encode(state).decode(), "sha256": _run_checksum(state, tensors)}
            save_file(tensors, draft, metadata)
        self._due = started + (time.monotonic() - started) / _MOST_TIME_SPENT_SAVING

    def restore(self, network: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[RunState, dict[str, Tensor]]:
        """Loads the weights and the optimizer. Returns how far the run had come, and its best weights."""
        try:
            with safe_open(self._path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            state = msgspec.json.decode(metadata["state"], type=RunState)
            if metadata["sha256"] != _run_checksum(state, tensors):
                return RunState(), {}
        except (OSError, SafetensorError, KeyError, TypeError, RuntimeError, msgspec.MsgspecError):
            return RunState(), {}
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        network.load_state_dict(groups.pop("network"))
        best = groups.pop("best", {})
        moments_by_number = {int(number): moments for number, moments in groups.items()}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": moments_by_number})
        # The fused optimizer needs each moment laid out as its parameter is, which a file does not keep.
        for parameter, moments in optimizer.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                moments[name] = torch.empty_like(parameter).copy_(moments[name])
        return state, best


def _run_checksum(state: RunState, tensors: dict[str, Tensor]) -> str:
    layout = [(str(tensors[name].dtype), *tensors[name].shape) for name in sorted(tensors)]
    arrays = {name: each.cpu().numpy() for name, each in tensors.items()}
    return hashlib.sha256(msgspec.json.encode((state, layout, checksum(arrays)))).hexdigest()
