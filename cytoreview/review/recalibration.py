"""Which cells a recalibration uses, and which a reader should label for one."""

import zlib

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import StoredModel
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.scores import ScoreTable, classes_of_labels
from training.card import ModelCard
from training.crop_set import Classes
from training.stats.evaluation import HeldOut, Results

WANTED_CELLS = 100
FEWEST_OF_A_CLASS = 2
_ENOUGH_OUT_OF_FOLD = 2 * WANTED_CELLS


def scored_out_of_fold(model: StoredModel, card: ModelCard) -> HeldOut | None:
    """A model that learnt from this project's outcomes has fair scores for cells of its training patients too."""
    if card.outcomes is None or not model.test_results_path.exists():
        return None
    return Results.load(model.test_results_path).validation


def labelled_for_recalibration(
    snapshot: Snapshot, classes: Classes, *, is_from_here: bool, out_of_fold: HeldOut | None = None
) -> tuple[Ids, Ids]:
    """The confirmed cells that the model has not trained on, or has scored out of fold, and the class of each."""
    ids = _unseen(snapshot, is_from_here)
    if out_of_fold:
        ids = np.union1d(ids, snapshot.present(out_of_fold.cells))
    ids = ids[snapshot.columns.are_confirmed(ids)]
    labels = classes_of_labels(snapshot, classes)[snapshot.columns.label[ids]]
    return ids[labels >= 0], labels[labels >= 0]


def cells_to_label(snapshot: Snapshot, table: ScoreTable, count: int) -> Ids:
    """Scored, unlabelled cells, shuffled so that their order gives no score away.

    By chance alone, a lab with few abnormal cells would get hardly any. So a cell's chance rises with the model's
    doubt, and with its score. Since labels have no say in that, it does not bend the fit.
    """
    ids = _unseen(snapshot, is_from_here=table.scores.model.test_results_path.exists())
    out_of_fold = scored_out_of_fold(table.scores.model, table.scores.card)
    if out_of_fold and len(out_of_fold.cells) >= _ENOUGH_OUT_OF_FOLD:  # which leaves the test patients for a validation
        ids = snapshot.present(out_of_fold.cells)
    ids = ids[(snapshot.columns.label[ids] == 0) & table.are_scored(ids) & snapshot.are_epithelial(ids)]
    if not len(ids):
        return NO_IDS
    _, confidence = table.most_likely(ids)
    interest = 1 - confidence if table.scores.classes.positive is None else table.positive(ids)
    chances = interest + interest.mean() + 1e-9  # half of the draw is by interest, and half is even
    return np.random.default_rng(0).choice(ids, min(count, len(ids)), replace=False, p=chances / chances.sum())


def checksums_of(snapshot: Snapshot, ids: Ids) -> tuple[int, ...]:
    """By which a model's card knows the cells that it was recalibrated on."""
    return tuple(zlib.crc32(uid) for uid in snapshot.columns.uid[ids].tolist())


def _unseen(snapshot: Snapshot, is_from_here: bool) -> Ids:
    ids = snapshot.cells.ids
    if not is_from_here:
        return ids
    return ids[~snapshot.are_on(ids, lambda image: image.split in ("train", "validation"))]
