"""The cells that a cascade is fitted on, for a model that learnt from outcomes and so has few labels or none."""

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.snapshot import Snapshot
from cytoreview.workflows.models.plan import TrainingPlan
from training.card import ModelCard
from training.stats.evaluation import Results
from training.stats.splits import Side

STAND_INS = (
    "This model learnt from outcomes, so the flagged cells of positive cases stand in for abnormal ones. The cascade's "
    "figures say how closely it follows the whole network, and not how many abnormal cells are found."
)
_MOST_CELLS = 6000  # for fitting, and as many for the test


def plan_of_stand_ins(snapshot: Snapshot, card: ModelCard, results: Results) -> TrainingPlan:
    cells = []
    labels = []
    groups = []
    sides: dict[str, Side] = {}
    for held_out in (results.validation, results.test):
        rows = np.flatnonzero(np.isin(held_out.cells, snapshot.cells.ids))
        for row in np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_CELLS]):
            cell = snapshot.cells[int(held_out.cells[row])]
            image = snapshot.images[cell.image_id]
            if image.split and (image.split == "test") == (held_out is results.test):
                cells.append(cell)
                labels.append(int(held_out.labels[row]))
                groups.append(image.group)
                sides.setdefault(image.group, image.split)
    if len({side == "test" for side in sides.values()}) < 2:
        raise UserError(
            "A cascade needs the cells of cases that trained and tested this model, and the project does not hold "
            "them. Import some screened cases of each outcome, and train again."
        )
    return TrainingPlan(card.classes, cells, labels, groups, sides, card.source, warnings=[])
