"""The hard cascade on one batch of crops. A cell that leaves skips all later work."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from training.card import ModelCard
from training.cascade.card import STUDENT
from training.cascade.decisions import early_answer, stage_score
from training.runtime.network import Carry, Step
from training.stats.calibration import Floats, Integers, log_softmax


def run_cascade(
    steps: Sequence[Step], card: ModelCard, carry: Carry, must_stay: NDArray[np.bool_]
) -> tuple[Floats, Integers]:
    """Each cell's probabilities, and the stage at which it left, from 0. Cells that `must_stay` go through all."""
    cascade = card.cascade
    classes = len(card.classes.names)
    positive = card.classes.positive
    assert cascade is not None and positive is not None
    setting = cascade.setting
    cells = np.arange(len(must_stay))
    answers = np.zeros((len(cells), card.classes.outputs))
    stages = np.full(len(cells), len(steps) - 1)
    seen = np.zeros((len(cells), 0, classes))
    for index, (step, stage) in enumerate(zip(steps[:-1], cascade.stages, strict=False)):
        seen = np.hstack([seen, log_softmax(step.run(carry)[:, None, :classes])])
        scores = stage_score(stage, seen, positive)
        is_flagged = np.zeros(len(cells), bool)
        if stage.name == STUDENT and setting.student_flags_from is not None:
            is_flagged = scores > setting.student_flags_from
        leaves = (is_flagged | (scores <= setting.thresholds[index])) & ~must_stay[cells]
        if not leaves.any():
            continue
        early = np.exp(early_answer(stage, seen[leaves], positive, cascade.flagged_from, is_flagged[leaves]))
        grades = early[:, [positive]] * cascade.grade_shares
        answers[cells[leaves]] = np.hstack([early, grades])
        stages[cells[leaves]] = index
        if leaves.all():
            return answers, stages
        staying = np.flatnonzero(~leaves)
        cells = cells[staying]
        seen = seen[staying]
        carry = {key: each[staying] for key, each in carry.items()}
    answers[cells] = card.combined_probabilities(steps[-1].run(carry))
    return answers, stages
