"""Whether a model is still as well calibrated on newly reviewed cases as it was in its test."""

from dataclasses import dataclass

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.calibration import Review
from cytoreview.review.recalibration import checksums_of
from cytoreview.review.scores import ScoreTable
from cytoreview.review.trust import ONLY_SCORES
from cytoreview.wording import counted
from training.stats import metrics
from training.stats.evaluation import patient_resamples

_DRIFTED = "Calibration has drifted: recalibrate the model, or retrain it."
_FEWEST_CELLS = 50
_FEWEST_PATIENTS = 3
_MOST_CELLS = 20_000
_TOLERATED = 0.03  # of ECE, above the test's
_RESAMPLES = 200
_ONE_SIDED_95 = 1.645  # standard deviations


@dataclass(frozen=True)
class Drift:
    cells: int
    patients: int
    ece: float | None = None
    ece_floor: float | None = None
    has_drifted: bool = False
    is_calibrated: bool = True

    @property
    def words(self) -> str:
        if not self.is_calibrated:
            return ONLY_SCORES
        basis = f"{counted(self.cells, 'newly reviewed cell')} of {counted(self.patients, 'patient')}"
        if self.ece is None:
            return (
                f"A drift check needs {_FEWEST_CELLS} newly reviewed cells of {_FEWEST_PATIENTS} patients. So far: "
                f"{basis}."
            )
        verdict = _DRIFTED if self.has_drifted else "No drift shows."
        return f"On {basis}, ECE is {self.ece:.1%} (noise floor {self.ece_floor:.1%}). {verdict}"


def drift_of(snapshot: Snapshot, table: ScoreTable, review: Review | None) -> Drift:
    """On confirmed cells with no part in training, testing or recalibrating, by the probabilities that are shown."""
    card = table.scores.card
    if not card.gives_probabilities:
        return Drift(cells=0, patients=0, is_calibrated=False)
    ids = _newly_reviewed(snapshot, table, review)
    groups = [snapshot.images[image_id].group for image_id in snapshot.columns.image[ids].tolist()]
    names, patients = np.unique(groups, return_inverse=True)
    if len(ids) < _FEWEST_CELLS or len(names) < _FEWEST_PATIENTS:
        return Drift(cells=len(ids), patients=len(names))

    probabilities = table.class_probabilities(ids).T
    labels = table.classes_of_labels()[snapshot.columns.label[ids]]
    ece = metrics.ece(probabilities, labels)
    floor = metrics.ece_noise_floor(probabilities)
    resampled = [metrics.ece(probabilities[rows], labels[rows]) for rows in patient_resamples(patients, _RESAMPLES)]
    ece_at_least = ece - _ONE_SIDED_95 * np.std(resampled)
    ece_in_test = 0 if card.is_tested_by_case else card.test.ece
    ece_allowed = max(floor, ece_in_test) + _TOLERATED
    has_drifted = bool(ece_at_least > ece_allowed)
    return Drift(cells=len(ids), patients=len(names), ece=ece, ece_floor=floor, has_drifted=has_drifted)


def _newly_reviewed(snapshot: Snapshot, table: ScoreTable, review: Review | None) -> Ids:
    columns = snapshot.columns
    ids = snapshot.cells.ids
    ids = ids[columns.are_confirmed(ids)]
    # Also for a model that came as a file, since a server may have trained it on this project's crop set.
    is_trained_on = snapshot.are_on(ids, lambda image: image.split in ("train", "validation"))
    has_a_class = table.classes_of_labels()[columns.label[ids]] >= 0
    ids = ids[~is_trained_on & has_a_class & table.are_scored(ids)]
    tested = review.after.cells if review else NO_IDS
    ids = np.setdiff1d(ids, tested)[-_MOST_CELLS:].astype(np.int64)
    if recalibration := table.scores.card.recalibration:
        ids = ids[~np.isin(checksums_of(snapshot, ids), recalibration.cells)]
    return ids
