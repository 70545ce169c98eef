"""The hard cascade on crops. A cell that leaves skips all later work, and the survivors are batched anew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from training.card import ModelCard
from training.cascade.decisions import early_answer, stage_score
from training.cascade.steps import Carry, Step
from training.device import release_memory
from training.events import Progress, Work
from training.memory import halved
from training.networks.inference import in_float32
from training.stats.calibration import Floats, Integers, log_softmax

_UNDECIDED = -1


@dataclass(frozen=True)
class _Batch:
    cells: Integers
    seen: Floats
    carry: Carry

    def part(self, rows: slice | Integers) -> "_Batch":
        return _Batch(self.cells[rows], self.seen[rows], {key: each[rows] for key, each in self.carry.items()})

    @staticmethod
    def joined(batches: Sequence["_Batch"]) -> "_Batch":
        if len(batches) == 1:
            return batches[0]
        carry = {key: torch.cat([each.carry[key] for each in batches]) for key in batches[0].carry}
        cells = np.concatenate([each.cells for each in batches])
        seen = np.vstack([each.seen for each in batches])
        return _Batch(cells, seen, carry)


def batch_size(step: Step, device: torch.device) -> int:
    if device.type == "cuda":
        return 256
    is_pixel_step = step.column is None
    return 64 if is_pixel_step else 16


def _next_step(waiting_cells: list[int], sizes: list[int]) -> int:
    """The deepest full batch goes first, so that few cells' feature maps are held at any time."""
    full = [index for index, count in enumerate(waiting_cells) if count >= sizes[index]]
    if full:
        return max(full)
    return int(np.flatnonzero(waiting_cells)[0])


def run_cascade(
    steps: Sequence[Step], card: ModelCard, crops: NDArray[np.uint8], device: torch.device, must_stay: NDArray[np.bool_]
) -> Work[tuple[Floats, Integers]]:
    """Each cell's probabilities, and the stage at which it left, from 0. Cells that `must_stay` go through all."""
    cascade = card.cascade
    classes = len(card.classes.names)
    positive = card.classes.positive
    assert cascade is not None and positive is not None
    answers = np.zeros((len(crops), card.classes.outputs))
    stages = np.full(len(crops), _UNDECIDED)
    waiting: list[list[_Batch]] = [[] for _ in steps]
    nothing_seen = np.zeros((len(crops), 0, classes))
    waiting[0].append(_Batch(np.arange(len(crops)), nothing_seen, {"crops": torch.from_numpy(crops)}))
    sizes = [batch_size(step, device) for step in steps]
    while (stages == _UNDECIDED).any():
        waiting_cells = [sum(len(batch.cells) for batch in queue) for queue in waiting]
        index = _next_step(waiting_cells, sizes)
        size = sizes[index]
        try:
            queue = _Batch.joined(waiting[index])
            batch = queue.part(slice(size))
            carry = {key: each.to(device) for key, each in batch.carry.items()}
            logits = in_float32(steps[index].run, carry, device).numpy()
        except RuntimeError as error:
            sizes = [halved(size, error)] * len(steps)
            release_memory()
            continue
        waiting[index] = [queue.part(slice(size, None))] if waiting_cells[index] > size else []
        if index == len(steps) - 1:
            answers[batch.cells] = card.combined_probabilities(logits)
            stages[batch.cells] = index
        else:
            seen = np.hstack([batch.seen, log_softmax(logits[:, None, :classes])])
            stage = cascade.stages[index]
            leaves = stage_score(stage, seen, positive) <= cascade.setting.thresholds[index]
            leaves &= ~must_stay[batch.cells]
            early = np.exp(early_answer(stage, seen[leaves], positive, cascade.flagged_from))
            grades = early[:, [positive]] * cascade.grade_shares
            answers[batch.cells[leaves]] = np.hstack([early, grades])
            stages[batch.cells[leaves]] = index
            going_on = _Batch(batch.cells, seen, carry)
            if leaves.any():  # or else the feature maps would be copied for nothing
                going_on = going_on.part(np.flatnonzero(~leaves))
            if len(going_on.cells):
                waiting[index + 1].append(going_on)
        yield Progress("Scoring cells", int((stages != _UNDECIDED).sum()), len(crops))
    return answers, stages
