"""Which cells a recalibration uses, and which a reader should label for one."""

import zlib

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.scores import ScoreTable, classes_of_labels
from training.crop_set import Classes

WANTED_CELLS = 100
FEWEST_OF_A_CLASS = 2


def labelled_for_recalibration(snapshot: Snapshot, classes: Classes, *, is_from_here: bool) -> tuple[Ids, Ids]:
    """The confirmed cells that the model has not trained on, and the class of each."""
    ids = _unseen(snapshot, is_from_here)
    ids = ids[snapshot.columns.are_confirmed(ids)]
    labels = classes_of_labels(snapshot, classes)[snapshot.columns.label[ids]]
    return ids[labels >= 0], labels[labels >= 0]


def cells_to_label(snapshot: Snapshot, table: ScoreTable, count: int) -> Ids:
    """Scored, unlabelled cells, shuffled so that their order gives no score away.

    By chance alone, a lab with few abnormal cells would get hardly any. So a cell's chance rises with the model's
    doubt, and with its score. Since labels have no say in that, it does not bend the fit.
    """
    ids = _unseen(snapshot, is_from_here=table.scores.model.test_results_path.exists())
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
