"""Compares a retrained model with the one in use, on patients that neither trained on and never the test's."""

import numpy as np

from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.workflows.predict import score_cells
from cytoreview.workflows.training_plan import TrainingPlan
from training.calibration import Floats
from training.card import ModelCard, read_card
from training.comparison import Comparison, compare
from training.errors import TrainingError
from training.evaluation import HeldOut, Results
from training.events import Work
from training.model import Model

_FEWEST_CELLS = 5


def compare_with_model_in_use(
    project: Project, snapshot: Snapshot, plan: TrainingPlan, card: ModelCard, held_out: HeldOut, device: str
) -> Work[Comparison | None]:
    """`held_out` is the new model's validation, by position in the plan. None if there is no fair comparison."""
    old = snapshot.model_in_use
    if old is None:
        return None
    cells = [plan.cells[position] for position in held_out.cells]
    old_answers: dict[int, Floats] = {}
    try:
        old_card = read_card(old.path)
        if old_card.classes.names != card.classes.names:
            return None
        trained_here = old.test_results_path.exists()
        if trained_here:
            earlier = Results.load(old.test_results_path).validation
            old_answers.update(zip(earlier.cells.tolist(), old_card.probabilities(earlier.logits), strict=True))
        unseen = [cell.id for cell in cells if not trained_here or snapshot.images[cell.image_id].split is None]
        if unseen:
            model = Model.load(old.path)
            model.network.to(device)
            scored, _ = yield from score_cells(project, snapshot, model, np.array(unseen))
            old_answers.update(zip(scored.cells.tolist(), scored.probabilities, strict=True))
    except TrainingError:  # a model that cannot be read is no reason to hold a new one back
        return None
    shared = [row for row, cell in enumerate(cells) if cell.id in old_answers]
    if len(shared) < _FEWEST_CELLS:
        return None
    classes = len(card.classes.names)
    return compare(
        np.array([old_answers[cells[row].id][:classes] for row in shared]),
        card.class_probabilities(held_out.logits[shared])[:, -1],
        held_out.labels[shared],
        held_out.patients[shared],
    )
