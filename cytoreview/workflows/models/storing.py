"""The last step of every training: the new model scores the project's cells, and is stored with its split."""

import time
from collections.abc import Mapping

import numpy as np

from cytoreview.project.predictions import Predictions
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.crop_boxes import still_hold
from cytoreview.workflows.models.library import (
    describe_locked_out,
    describe_unscored,
    drop_old_quick_models,
    may_be_put_in_use,
    model_in_project,
)
from cytoreview.workflows.models.predict import score_cells
from cytoreview.workflows.models.spec import ScoringOutcome
from cytoreview.workflows.models.warm import MOST_CELLS, WarmState
from training.events import Notice, Progress, Work
from training.model import Model
from training.stats.evaluation import Results
from training.stats.splits import Side


def score_and_store(
    project: Project,
    model: Model,
    known: Predictions,
    results: Results,
    image_sides: Mapping[int, Side],
    *,
    is_wanted: bool,
    warm: WarmState | None = None,
) -> Work[ScoringOutcome]:
    """`results` name their cells by id. A model that `is_wanted` takes over, if it can score every cell."""
    started = time.perf_counter()
    uid = model.card.uid
    now = project.snapshot()  # with the cells that the reader has added or moved in the meantime
    predictions, problems = yield from _score_the_rest(now, model, known, warm)
    unscored = len(now.cells) - len(predictions.cells)
    in_use = is_wanted and may_be_put_in_use(project, uid, unscored)
    if unscored:
        problems.insert(0, describe_unscored(unscored, in_use))
    locked_out = describe_locked_out(project, uid)
    yield from map(Notice, locked_out)
    scoring = ScoringOutcome(len(predictions.cells), time.perf_counter() - started, locked_out, problems, in_use)

    yield Progress("Saving the model")
    stored = model_in_project(project, uid)
    model.save(stored.path)
    results.save(stored.test_results_path)
    predictions.save(stored.predictions_path)
    project.add_model(uid, image_sides, use=in_use)
    drop_old_quick_models(project)
    return scoring


def _score_the_rest(
    snapshot: Snapshot, model: Model, known: Predictions, warm: WarmState | None
) -> Work[tuple[Predictions, list[str]]]:
    """`known` are the scores from training, which stand for the cells that have not moved since."""
    kept = known.only(still_hold(snapshot, known.cells, known.boxes, model.card.source))
    ids = np.setdiff1d(snapshot.cells.ids, kept.cells)
    rest, problems = yield from score_cells(snapshot, model, ids, warm if len(ids) <= MOST_CELLS else None)
    return Predictions.concatenated([kept, rest]), problems
