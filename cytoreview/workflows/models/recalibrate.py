"""Fits a model from another lab to this project's labels. Its network is not trained again."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.recalibration import (
    FEWEST_OF_A_CLASS,
    WANTED_CELLS,
    checksums_of,
    labelled_for_recalibration,
    scored_out_of_fold,
)
from cytoreview.review.scores import Scores, ScoreTable, check_classes
from cytoreview.review.seen_cases import as_calibrated_on
from cytoreview.review.trust import DRAWN_MODEL, LEARNT_NOTHING, is_drawn_model_on_real_cells
from cytoreview.wording import counted, flag_hint, listed, threshold_percent
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.library import chosen_model_file, export_model, model_in_project
from cytoreview.workflows.models.predict import predict, score_cells
from cytoreview.workflows.models.spec import RecalibrateRequest, RecalibrationOutcome
from training.card import ModelCard
from training.events import Notice, Progress, Work
from training.model import Model
from training.recalibrated import recalibrated
from training.runtime.pixel_features import ring_statistics
from training.stats.calibration import Integers
from training.stats.evaluation import Results
from training.stats.recalibration import FEWEST_CELLS

_MOST_LABELLED = 2000  # more would only take longer
_SAMPLED = 500  # of all cells, to tell the lab's prevalence
_FROM_TRAINING = "From when it was trained: "
_ONE_PATIENT = "All labelled cells are of one patient, so the figures are too good. Label other patients too."
_FEW_POSITIVE = 10
_LEAST_ROC_AUC = 0.8  # under which the model does not really know this lab's cells


def recalibrate(project: Project, request: RecalibrateRequest) -> Work[RecalibrationOutcome]:
    """With too few labelled cells it raises `UserError`, and writes nothing."""
    snapshot = project.snapshot()
    if request.out:
        refuse_project_file(project, snapshot, Path(request.out))
    path = chosen_model_file(project, snapshot, request.model)
    yield Progress("Loading the model")
    model = Model.load(path)
    card = model.card
    check_classes(card, path, snapshot)
    if is_drawn_model_on_real_cells(card, snapshot):
        raise UserError(f"{DRAWN_MODEL} Recalibrating cannot mend that. Train a model on your own labels.")
    if card.outcomes and not card.outcomes.has_learnt:
        raise UserError(f"{LEARNT_NOTHING}. Recalibrating cannot mend that. Train a model on your labels.")
    stored = model_in_project(project, card.uid)
    is_from_here = stored.test_results_path.exists()
    out_of_fold = scored_out_of_fold(stored, card)
    ids, labels = labelled_for_recalibration(snapshot, card.classes, is_from_here=is_from_here, out_of_fold=out_of_fold)
    _require_enough(labels, card)
    chosen = _fair_sample(np.arange(len(ids)), _MOST_LABELLED)
    ids = ids[chosen]
    labels = labels[chosen]

    model, _ = model.placed(request.device)
    snapshot = yield from with_scales(project, card.source)
    every_cell = snapshot.cells.ids
    sample = _fair_sample(every_cell[snapshot.are_epithelial(every_cell)], _SAMPLED)
    predictions, problems = yield from score_cells(snapshot, model, np.union1d(ids, sample))
    if problems:
        raise UserError(problems[0])
    table = ScoreTable(Scores(replace(stored, path=path), stored=predictions), snapshot)

    yield Progress("Recalibrating")
    typical = table.class_probabilities(sample if len(sample) else ids).T
    patients = _patient_numbers(snapshot, ids)
    warnings = _warnings_about(snapshot, ids, labels, card, is_from_here=is_from_here)
    if len(np.unique(patients)) < 2:
        patients = np.arange(len(ids))
        warnings.append(_ONE_PATIENT)
    probabilities = table.class_probabilities(ids).T
    if out_of_fold:
        _, rows, places = np.intersect1d(ids, out_of_fold.cells, return_indices=True)
        probabilities[rows] = card.probabilities(out_of_fold.logits[places])
    new = recalibrated(card, probabilities, labels, patients, typical, checksums_of(snapshot, ids))
    new = as_calibrated_on(new, snapshot, (snapshot.images[image] for image in snapshot.columns.image[ids].tolist()))
    knows_the_cells = (new.test.roc_auc or 0) >= _LEAST_ROC_AUC
    if not knows_the_cells:
        warnings.append(
            f"The model tells this lab's cells apart poorly (ROC AUC {new.test.roc_auc or 0:.2f}), which recalibrating "
            "cannot mend. Label more cells, and train a model here."
        )
    model = replace(model, card=replace(new, warnings=(*_from_training(card), *warnings)))
    if model.familiarity and knows_the_cells:
        cuts = cut_cells(snapshot, ids, card.source, card.recipe.input_size)
        statistics = [ring_statistics(cut.crops) for cut in cuts]
        model = replace(model, familiarity=model.familiarity.with_examples(np.concatenate(statistics)))
    if threshold := snapshot.settings.threshold:
        warnings.append(
            f"This project flags from {threshold_percent(threshold)}, as a user has set. With the new probabilities, "
            "that flags other cells than before. Check it, or reset it to the model's own"
            f"{flag_hint('predict --threshold 0')}."
        )
    yield from map(Notice, warnings)

    yield Progress("Saving the model")
    saved = model_in_project(project, new.uid)
    model.save(saved.path)
    if is_from_here:  # by these, a retrain and a cascade know which cells its network has not seen
        Results.load(stored.test_results_path).save(saved.test_results_path)
    project.add_model(saved.uid, image_sides={}, use=False)
    file, problems = export_model(saved.path, Path(request.out) if request.out else None)
    outcome = RecalibrationOutcome(model.card, str(file), warnings, problems)
    if not request.use:
        return outcome
    scoring = yield from predict(project, saved.path, request.device)
    return replace(outcome, problems=problems + scoring.problems, in_use=scoring.in_use)


def _require_enough(labels: Integers, card: ModelCard) -> None:
    counts = Counter(labels.tolist())
    usable_classes = [index for index, count in counts.items() if count >= FEWEST_OF_A_CLASS]
    if len(labels) >= FEWEST_CELLS and len(usable_classes) >= 2:
        return
    have = listed([f"{counts[index]:,} {name}" for index, name in enumerate(card.classes.names)], 10)
    raise UserError(
        f"There are too few labelled cells to recalibrate on, so nothing was changed. It needs {FEWEST_CELLS} cells "
        f"that the model has not trained on, with {FEWEST_OF_A_CLASS} or more in each of two classes, and the project "
        f'has {have}. Label about {WANTED_CELLS}: "Recalibrate" in the window\'s Model menu picks them for you.'
    )


def _warnings_about(
    snapshot: Snapshot, ids: Ids, labels: Integers, card: ModelCard, *, is_from_here: bool
) -> list[str]:
    warnings = []
    has_sides = snapshot.are_on(ids, lambda image: image.split in ("train", "validation")).any()
    if has_sides and not is_from_here:
        warnings.append("Some of these patients have trained a model. If it was this one, the result is too good.")
    if card.classes.positive is not None and (count := int((labels == card.classes.positive).sum())) < _FEW_POSITIVE:
        warnings.append(
            f"Only {counted(count, 'cell')} labelled {card.classes.positive_name} took part, so the high probabilities "
            "are rough. Recalibrate again once you have labelled more."
        )
    return warnings


def _from_training(card: ModelCard) -> list[str]:
    """Its warnings, marked so that nobody takes them for this lab's. Those of an earlier recalibration are dropped."""
    if card.recalibration:
        return [each for each in card.warnings if each.startswith(_FROM_TRAINING)]
    return [_FROM_TRAINING + each for each in card.warnings]


def _fair_sample(ids: Ids, most: int) -> Ids:
    if len(ids) <= most:
        return ids
    return np.sort(np.random.default_rng(0).choice(ids, most, replace=False))


def _patient_numbers(snapshot: Snapshot, ids: Ids) -> Integers:
    groups = [snapshot.images[image_id].group for image_id in snapshot.columns.image[ids].tolist()]
    return np.unique(groups, return_inverse=True)[1]
