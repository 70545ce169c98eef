"""Chooses cells for a reader: to label next, to accept, to compare, or to check."""

import math
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.cache_files import read_arrays
from cytoreview.review.crop_boxes import still_hold
from cytoreview.review.scores import ScoreTable
from training.io.atomic import replacing
from training.stats.active_learning import most_alike, most_contradicted, most_instructive
from training.stats.calibration import Floats, Integers
from training.stats.evaluation import Results

CONFIDENT = 0.9
_QUEUE = 50  # cells
_TEST_CELLS_IN_QUEUE = 5  # besides those
_ALIKE = 100
_MOST_DESCRIBED = 50_000
_CACHE_FILE = "looks.npz"


@dataclass(frozen=True)
class CellAppearance:
    """The pixel statistics and morphometry of cells, by rising id, with the squares that they were taken on."""

    ids: Ids
    boxes: Floats
    features: Floats

    @classmethod
    def load(cls, cache_folder: Path, snapshot: Snapshot) -> "CellAppearance":
        """Those that still hold."""
        stored = read_arrays(cache_folder / _CACHE_FILE, ids=("i", 1), boxes=("f", 2), features=("f", 2))
        if stored is not None:
            ids, boxes, features = stored
            if boxes.shape[1] == 3:
                holds = still_hold(snapshot, ids, boxes, snapshot.settings)
                return cls(ids[holds], boxes[holds], features[holds])
        return cls(NO_IDS, np.zeros((0, 3)), np.zeros((0, 0)))

    def save(self, cache_folder: Path) -> None:
        with replacing(cache_folder / _CACHE_FILE, durable=False) as draft:
            np.savez(draft, ids=self.ids, boxes=self.boxes, features=self.features)

    def missing(self, snapshot: Snapshot, also: Collection[int] = ()) -> Ids:
        """A very large project is covered by every n-th of its urothelial cells."""
        ids = snapshot.cells.ids
        if len(ids) > _MOST_DESCRIBED:
            ids = ids[snapshot.are_urothelial(ids)]
        step = len(ids) // _MOST_DESCRIBED + 1
        wanted = np.union1d(ids[ids % step == 0], snapshot.present(also))
        return np.setdiff1d(wanted, self.ids)

    def covers(self, cell_ids: Collection[int]) -> bool:
        """Whether it has some cells, and all of these among them."""
        return len(self.ids) > 0 and set(cell_ids) <= set(self.ids.tolist())

    def standardised(self) -> Floats:
        return np.asarray((self.features - self.features.mean(0)) / (self.features.std(0) + 1e-3))


def is_kept_for_testing(image: Image) -> bool:
    """Test patients, and a fifth of those that have no side yet, so that the test can grow."""
    if image.split:
        return image.split == "test"
    return zlib.crc32(image.group.encode()) % 5 == 0


def queue(snapshot: Snapshot, table: ScoreTable | None, appearance: CellAppearance) -> tuple[Ids, set[int]]:
    """The next urothelial cells to label, and those that were chosen by score. Test patients' come by chance alone."""
    columns = snapshot.columns
    is_tested = snapshot.by_image(is_kept_for_testing)[columns.image] > 0
    ids = snapshot.cells.ids
    is_open = np.zeros(len(columns), bool)
    is_open[ids] = (columns.label[ids] == 0) & snapshot.are_urothelial(ids)
    rows = np.flatnonzero(is_open[appearance.ids] & ~is_tested[appearance.ids])
    chosen, is_by_score = _most_instructive(snapshot, table, appearance, rows)

    random = np.random.default_rng(int(is_open.sum()))
    test_cells = random.permutation(np.flatnonzero(is_open & is_tested))
    test_cells = test_cells[: _TEST_CELLS_IN_QUEUE if len(chosen) else _QUEUE]
    places = random.integers(len(chosen) + 1, size=len(test_cells))
    chosen_by_score = set(chosen.tolist()) if is_by_score else set()
    return np.insert(chosen, places, test_cells), chosen_by_score


def _most_instructive(
    snapshot: Snapshot, table: ScoreTable | None, appearance: CellAppearance, rows: Ids
) -> tuple[Ids, bool]:
    """Of these rows of `appearance`, and whether scores had a say. Once any has a score, only such cells are chosen."""
    if not len(rows):
        return NO_IDS, False
    probabilities = None
    disagreement = np.zeros(len(rows))
    if table and table.are_scored(appearance.ids[rows]).any():
        rows = rows[table.are_scored(appearance.ids[rows])]
        probabilities = table.class_probabilities(appearance.ids[rows]).T
        disagreement = table.scores.disagreement(appearance.ids[rows])
    ids = appearance.ids[rows]
    patients = _patient_numbers(snapshot, ids)
    picks = most_instructive(probabilities, disagreement, appearance.standardised()[rows], patients, _QUEUE)
    return ids[picks], probabilities is not None


def _patient_numbers(snapshot: Snapshot, ids: Ids) -> Integers:
    groups = dict.fromkeys(image.group for image in snapshot.images.values())
    numbers = {group: number for number, group in enumerate(groups)}
    by_image = snapshot.by_image(lambda image: numbers[image.group])
    return np.take(by_image, snapshot.columns.image[ids]).astype(np.int64)


def suggestions(snapshot: Snapshot, table: ScoreTable, skipped: Collection[int], count: int) -> tuple[Ids, str]:
    """A page of unlabelled cells that the model is surest of, all of one class: the one with the fewest labels."""
    scheme = snapshot.settings.scheme
    ids = snapshot.cells.ids
    ids = ids[snapshot.are_urothelial(ids)]
    is_unlabelled = snapshot.columns.label[ids] == 0
    ids = ids[is_unlabelled & ~snapshot.are_on(ids, is_kept_for_testing) & ~np.isin(ids, list(skipped))]
    ids = ids[~table.are_unfamiliar(ids)]
    label_counts = snapshot.label_counts()

    def labelled_as(name: str) -> int:
        return sum(cells for label, cells in label_counts.items() if scheme.trains_as(label) == name)

    names = [name for name in table.scores.classes.names if name in scheme.classes]
    for name in sorted(names, key=labelled_as):
        scores = table.values[table.scores.columns.index(name)][ids]
        is_sure = scores >= CONFIDENT
        if is_sure.any():
            surest_first = ids[is_sure][np.argsort(-scores[is_sure], kind="stable")]
            return surest_first[:count], name
    return NO_IDS, ""


def alike(appearance: CellAppearance, cell_id: int) -> Ids:
    if cell_id not in appearance.ids:
        raise UserError("This cell's picture cannot be read, so nothing can be compared with it.")
    standard = appearance.standardised()
    example = standard[appearance.ids.searchsorted(cell_id)]
    return appearance.ids[most_alike(standard, example, _ALIKE)]


def labels_to_check(snapshot: Snapshot, table: ScoreTable) -> Ids:
    """The tenth that is most in doubt. Mending test patients' labels by the model would flatter it."""
    scores = table.scores
    columns = snapshot.columns
    if not scores.model.test_results_path.exists():
        raise UserError("The model in use was trained elsewhere. Train one here, to check this project's labels.")
    held_out = Results.load(scores.model.test_results_path).validation
    classes = table.classes_of_labels()
    rows = np.flatnonzero(np.isin(held_out.cells, snapshot.cells.ids))
    rows = rows[classes[columns.label[held_out.cells[rows]]] >= 0]
    ids = held_out.cells[rows]
    probabilities = scores.card.class_probabilities(held_out.logits[rows])[:, -1]
    worst_first = ids[most_contradicted(probabilities, classes[columns.label[ids]])]
    return np.asarray(worst_first[: math.ceil(len(ids) / 10)])
