"""Scores every cell of a project with a model."""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.project.cell_columns import Ids
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import StoredModel
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.project.store import Project
from cytoreview.review.crop_boxes import crop_boxes, still_hold
from cytoreview.review.scores import check_classes, mismatch_warnings, slides_of
from cytoreview.review.trust import DRAWN_MODEL, about_scores, is_drawn_model_on_real_cells
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.common.images import decoding_once
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.domain_shift import unfamiliar_images
from cytoreview.workflows.models.library import (
    chosen_model_file,
    copy_model,
    describe_locked_out,
    describe_unscored,
    may_be_put_in_use,
    model_in_project,
    refuse_namesake_of_locked_model,
    unscored_cells,
)
from cytoreview.workflows.models.spec import PredictRequest, ScoringOutcome
from cytoreview.workflows.models.warm import WarmState
from training.card import ModelCard
from training.events import Notice, Progress, Work, as_part_of
from training.model import Model, Opinions
from training.recipe import DeviceChoice

_CELLS_AT_ONCE = 512


def predict_job(project: Project, request: PredictRequest) -> Work[ScoringOutcome]:
    model_file = Path(request.model_file) if request.model_file else None
    return predict(
        project, model_file, request.device, only_unscored=request.only_unscored, put_in_use=request.put_in_use
    )


@decoding_once
def predict(
    project: Project,
    model_file: Path | None = None,
    device: DeviceChoice = "auto",
    *,
    only_unscored: bool = False,
    put_in_use: bool = True,
) -> Work[ScoringOutcome]:
    """A model from a file is copied into the project, and becomes the one in use if it can score every cell.

    Its models and scores change only in the last step, so a failed or cancelled run leaves them as they were.
    """
    snapshot = project.snapshot()
    is_chosen = model_file is not None
    model_file = chosen_model_file(project, snapshot, model_file)
    yield Progress("Loading the model")
    model, hardware = Model.load(model_file).placed(device)
    refuse_namesake_of_locked_model(project, model.card.uid, model_file)
    warnings = _warnings_for(model.card, model_file, snapshot)
    snapshot = yield from with_scales(project, model.card.source)
    if hardware.advice:
        warnings.append(f"The CPU did the work, which is slower. {hardware.advice}")
    yield from map(Notice, warnings)

    started = time.perf_counter()
    stored = model_in_project(project, model.card.uid)
    ids = unscored_cells(snapshot, stored) if only_unscored else snapshot.cells.ids
    scored, problems = yield from score_cells(snapshot, model, ids)
    if problems and len(scored.cells) == 0:
        raise UserError(problems[0])
    predictions = scored
    if problems or only_unscored:
        predictions = _with_earlier_scores(scored, stored, snapshot, model.card)
    seconds = time.perf_counter() - started
    unlike = yield from unfamiliar_images(project.cache_folder, model.card, snapshot, predictions)
    yield from map(Notice, unlike)

    started = time.perf_counter()
    unscored = len(snapshot.cells) - len(predictions.cells)
    in_use = put_in_use and may_be_put_in_use(project, stored.uid, unscored)
    if unscored and not in_use:
        problems.insert(0, describe_unscored(unscored, in_use))
    if put_in_use:
        problems += describe_locked_out(project, stored.uid)
    if stored.path != model_file.resolve():
        copy_model(model_file, stored.path)
    predictions.save(stored.predictions_path)
    project.add_model(stored.uid, image_sides={}, use=False)
    if is_chosen and in_use:
        project.use_model(stored.uid, chosen=True)
    seconds += time.perf_counter() - started
    return ScoringOutcome(len(scored.cells), seconds, warnings + unlike, problems, in_use)


def add_missing_scores(project: Project, snapshot: Snapshot, model: Model, ids: Ids) -> Work[list[str]]:
    """Scores those of these cells that the project's `model` has not, and keeps its other scores. Returns problems."""
    stored = model_in_project(project, model.card.uid)
    missing = np.intersect1d(ids, unscored_cells(snapshot, stored))
    scored, problems = yield from score_cells(snapshot, model, missing)
    if len(scored.cells):
        _with_earlier_scores(scored, stored, snapshot, model.card).save(stored.predictions_path)
    return problems


def _warnings_for(card: ModelCard, model_file: Path, snapshot: Snapshot) -> list[str]:
    warnings = check_classes(card, model_file, snapshot)
    images_with_cells = [image for image in snapshot.images.values() if snapshot.cells_of(image.id)]
    warnings += mismatch_warnings(card, images_with_cells)
    if is_drawn_model_on_real_cells(card, snapshot):
        warnings.append(DRAWN_MODEL)
    return warnings + about_scores(card)


def _with_earlier_scores(scored: Predictions, model: StoredModel, snapshot: Snapshot, card: ModelCard) -> Predictions:
    """A drive that is away for an hour must not wipe out the scores that this model gave its cells before."""
    earlier = Predictions.load(model.predictions_path)
    if earlier.probabilities.shape != (len(earlier.cells), card.classes.outputs):
        return scored
    still_holds = still_hold(snapshot, earlier.cells, earlier.boxes, card.source)
    is_scored_anew = np.isin(earlier.cells, scored.cells)
    return Predictions.concatenated([scored, earlier.only(still_holds & ~is_scored_anew)])


def score_cells(
    snapshot: Snapshot, model: Model, ids: Ids, warm: WarmState | None = None
) -> Work[tuple[Predictions, list[str]]]:
    """Scores for the cells that can be read, and a sentence for each image that has others."""
    card = model.card
    problems: dict[int, str] = {}  # by image id
    scored = [NO_IDS]
    answers: list[Opinions] = []
    batch: list[NDArray[np.uint8]] = []
    done = 0
    for cut in cut_cells(snapshot, ids, card.source, card.recipe.input_size, warm.crops if warm else None):
        if cut.problem:
            problems.setdefault(cut.part.image.id, str(cut.problem))
        scored.append(cut.ids)
        batch.append(cut.crops)
        done += len(cut.part.ids)
        batch_size = sum(map(len, batch))
        is_last = done == len(ids)
        if batch_size >= _CELLS_AT_ONCE or (is_last and batch_size):
            crops = np.concatenate(batch)
            work = warm.examine(model, crops) if warm else model.examine(crops)
            opinions = yield from as_part_of(work, "Scoring cells", done - batch_size, batch_size, len(ids))
            answers.append(opinions)
            batch = []
    if not answers:
        return Predictions(probabilities=np.zeros((0, card.classes.outputs))), list(problems.values())
    return as_predictions(snapshot, card, np.concatenate(scored), Opinions.joined(answers)), list(problems.values())


def as_predictions(snapshot: Snapshot, card: ModelCard, ids: Ids, opinions: Opinions) -> Predictions:
    return Predictions(
        cells=ids,
        boxes=crop_boxes(snapshot, ids, card.source),
        probabilities=opinions.probabilities,
        stages=opinions.stages.astype(np.int8),
        disagreement=opinions.disagreement.astype(np.float16),
        unfamiliar=opinions.unfamiliar,
        darkness=np.where(snapshot.are_epithelial(ids), opinions.darkness, np.nan).astype(np.float32),
        slides=slides_of(snapshot, ids),
    )
