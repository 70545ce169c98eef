"""Compares a retrained model with the one in use, on patients that neither trained on and never the test's."""

import numpy as np

from cytoreview.project.records import Cell, StoredModel
from cytoreview.project.snapshot import Snapshot
from cytoreview.workflows.models.copy_ties import was_trained_on
from cytoreview.workflows.models.plan import TrainingPlan
from cytoreview.workflows.models.predict import score_cells
from training.card import ModelCard, read_card
from training.errors import TrainingError
from training.events import Notice, Work
from training.model import Model
from training.stats.calibration import Floats
from training.stats.comparison import Comparison, compare
from training.stats.evaluation import HeldOut, Results

_FEWEST_CELLS = 5


def compare_with_model_in_use(
    snapshot: Snapshot, plan: TrainingPlan, card: ModelCard, held_out: HeldOut, device: str
) -> Work[Comparison | None]:
    """`held_out` is the new model's validation, by position in the plan. None if there is no fair comparison."""
    old = snapshot.model_in_use
    if old is None:
        return None
    cells = [plan.cells[position] for position in held_out.cells]
    try:
        old_card = read_card(old.path)
        if old_card.classes.names != card.classes.names:
            yield _not_compared("They tell apart different classes.")
            return None
        old_answers = yield from _answers_on_unseen_cells(snapshot, plan, old, old_card, cells, device)
    except TrainingError as error:  # a model that cannot be used is no reason to hold a new one back
        yield _not_compared(str(error))
        return None
    shared = [row for row, cell in enumerate(cells) if cell.id in old_answers]
    if len(shared) < _FEWEST_CELLS:
        yield _not_compared(
            "Apart from the test cells, there are too few labelled cells that neither model has learnt from."
        )
        return None
    classes = len(card.classes.names)
    old_probabilities = np.array([old_answers[cells[row].id][:classes] for row in shared])
    new_probabilities = card.class_probabilities(held_out.logits[shared])[:, -1]  # of the exits combined
    return compare(old_probabilities, new_probabilities, held_out.labels[shared], held_out.patients[shared])


def _not_compared(reason: str) -> Notice:
    return Notice(f"The new model was not compared with the last one. {reason}")


def _answers_on_unseen_cells(
    snapshot: Snapshot,
    plan: TrainingPlan,
    old: StoredModel,
    old_card: ModelCard,
    cells: list[Cell],
    device: str,
) -> Work[dict[int, Floats]]:
    """By cell id: what the old model said of the cells that it held out, and says of those that came later."""
    answers: dict[int, Floats] = {}
    unseen = cells
    if old.test_results_path.exists():  # it was trained here
        earlier = Results.load(old.test_results_path).validation
        leaked = _seen_through_a_copy(snapshot, plan, earlier)
        fair = {cell.id for cell in cells if cell.image_id not in leaked}
        for cell_id, answer in zip(earlier.cells.tolist(), old_card.probabilities(earlier.logits), strict=True):
            if cell_id in fair:
                answers[cell_id] = answer
        # An image without a side has been in no training run.
        unseen = [cell for cell in cells if cell.id in fair and snapshot.images[cell.image_id].split is None]
    if unseen:
        model, _ = Model.load(old.path).placed("cpu" if device == "cpu" else "auto")
        scored, _ = yield from score_cells(snapshot, model, np.array([cell.id for cell in unseen]))
        probabilities = old_card.with_darkness(scored.probabilities, scored.darkness, scored.slides)
        answers.update(zip(scored.cells.tolist(), probabilities, strict=True))
    return answers


def _seen_through_a_copy(snapshot: Snapshot, plan: TrainingPlan, earlier: HeldOut) -> set[int]:
    """The ids of images with a copy that the old model may have learnt from. It would look too good on them."""
    held_out_in = {}  # by image id, the patient (or patients tied by copies) that it was held out with
    for cell_id, unit in zip(earlier.cells.tolist(), earlier.patients.tolist(), strict=True):
        if cell_id in snapshot.cells:
            held_out_in[snapshot.cells[cell_id].image_id] = unit
    leaked = set()
    for copies in plan.copies.sets:
        # None stands for a copy that was never held out.
        units_trained_on = {held_out_in.get(image.id) for image in copies if was_trained_on(image)}
        if not units_trained_on:
            continue
        for image in copies:
            were_held_out_together = image.id in held_out_in and units_trained_on == {held_out_in[image.id]}
            if not were_held_out_together:
                leaked.add(image.id)
    return leaked
