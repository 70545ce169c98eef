"""A model's stored scores, as the window and the export read them."""

import zlib
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from cytoreview.errors import UserError
from cytoreview.project.cell_columns import Ids
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Cell, Image, Settings, StoredModel
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.crop_boxes import crop_box, crop_boxes
from cytoreview.wording import counted, listed
from training.card import ModelCard, Source, read_card
from training.crop_set import Classes
from training.stats.calibration import Floats

_AT_ONCE = 16_000  # cells whose working arrays fit the processor's cache
_TOP_CELLS = 10
_KINDS = {"field": "cells on fields", "cell": "pictures of single cells"}
_MAY_BE_WRONG = "Its scores may be wrong for them."
_SAME_SCALE_WITHIN = 1.5  # times coarser or finer


class Scores:
    """A score holds only while its cell has the crop that it was given for."""

    def __init__(self, model: StoredModel, prevalence: float | None = None, stored: Predictions | None = None) -> None:
        self.model = model
        self.card = read_card(model.path)
        self.classes = self.card.classes
        self.columns = (*self.classes.names, *self.classes.grades)
        stored = stored or Predictions.load(model.predictions_path)
        if stored.probabilities.shape != (len(stored.cells), len(self.columns)):  # none, or another model's
            stored = Predictions()
        self._stages = stored.stages
        self._disagreement = stored.disagreement
        self._unfamiliar = np.append(stored.unfamiliar.astype(bool), False)  # the last is that of row -1
        # By cell id: its row in the stored arrays, or -1. The last entry stands for all later cells.
        self._rows = np.full(stored.cells.max(initial=0) + 2, -1)
        self._rows[stored.cells] = np.arange(len(stored.cells))
        self._boxes = stored.boxes
        self._as_stored = stored.probabilities
        self.prevalence = None if self.card.prevalence is None else prevalence
        probabilities = self.card.with_darkness(stored.probabilities, stored.darkness, stored.slides)
        self._probabilities = self.card.at_prevalence(probabilities, prevalence)
        self.own_threshold = self.card.threshold_at(prevalence)

    def threshold_in(self, settings: Settings) -> float:
        """The one threshold from which a cell is flagged, wherever that is shown."""
        return settings.threshold or self.own_threshold

    def were_unfamiliar(self, ids: Ids) -> NDArray[np.bool_]:
        """When they were scored."""
        return np.asarray(self._unfamiliar[self._rows[np.minimum(ids, len(self._rows) - 1)]])

    def of(self, cell: Cell, image: Image) -> Floats | None:
        """The cell's probabilities, by `columns`. None if it is new, or has moved or been rescaled since."""
        row = self._rows[min(cell.id, len(self._rows) - 1)]
        if row < 0 or tuple(self._boxes[row].tolist()) != crop_box(cell, image, self.card.source):
            return None
        return np.asarray(self._probabilities[row])

    def stage_of(self, cell: Cell) -> int | None:
        """At which a scored cell left the cascade, from 0. None for a model that has none."""
        return int(self._stages[self._rows[cell.id]]) if self.card.cascade else None

    def disagreement(self, ids: Ids) -> Floats:
        """Of the exits, for scored cells."""
        return self._disagreement[self._rows[ids]].astype(float)

    def network_log_odds(self, ids: Ids) -> Floats:
        """Of scored cells, before any calibration."""
        return self.card.network_log_odds(self._as_stored[self._rows[ids]])

    def table(self, snapshot: Snapshot, ids: Ids) -> Floats:
        """`of` for many cells: (columns, cells), with NaN for None."""
        if not len(self._boxes):
            return np.full((len(self.columns), len(ids)), np.nan)
        rows = self._rows[np.minimum(ids, len(self._rows) - 1)]
        has_same_crop = (self._boxes.take(rows, axis=0) == crop_boxes(snapshot, ids, self.card.source)).all(axis=1)
        return np.where((rows >= 0) & has_same_crop, self._probabilities.take(rows, axis=0).T, np.nan)

    def most_likely(self, probabilities: Floats) -> int:
        return int(probabilities[: len(self.classes.names)].argmax())


class ScoreTable:
    """The scores of a snapshot's cells: `values` is (columns, cell ids), with NaN where there is none."""

    def __init__(self, scores: Scores, snapshot: Snapshot, *, labelled_only: bool = False) -> None:
        self.scores = scores
        self._snapshot = snapshot
        self._labelled_only = labelled_only
        self.values = np.zeros((len(scores.columns), 0))
        self.refresh(snapshot.cells.ids)

    def refresh(self, ids: Ids) -> None:
        if missing := len(self._snapshot.columns) - self.values.shape[1]:
            self.values = np.pad(self.values, ((0, 0), (0, missing)), constant_values=np.nan)
        for start in range(0, len(ids), _AT_ONCE):
            some = ids[start : start + _AT_ONCE]
            self.values[:, some] = self.scores.table(self._snapshot, some)
            if self._labelled_only:
                unlabelled = some[self._snapshot.columns.label[some] == 0]
                self.values[:, unlabelled] = np.nan

    def are_scored(self, ids: Ids) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.values[0][ids]))

    def class_probabilities(self, ids: Ids) -> Floats:
        """(classes, cells), without the grades."""
        return self.values[: len(self.scores.classes.names), ids]

    def positive(self, ids: Ids) -> Floats:
        """All NaN for a model with no positive class."""
        column = self.scores.classes.positive
        return np.full(len(ids), np.nan) if column is None else self.values[column][ids]

    @property
    def threshold(self) -> float:
        return self.scores.threshold_in(self._snapshot.settings)

    def are_flagged(self, ids: Ids) -> NDArray[np.bool_]:
        """White cells, red cells and debris never are: a model that has not seen such cells may give them any score."""
        return self._only_epithelial(ids, self.positive(ids) >= self.threshold)

    def reach(self, ids: Ids, column: int, threshold: float) -> NDArray[np.bool_]:
        """`are_flagged`, for any of the model's columns and any threshold."""
        return self._only_epithelial(ids, self.values[column][ids] >= threshold)

    def are_unfamiliar(self, ids: Ids) -> NDArray[np.bool_]:
        """Of the cells that could be flagged."""
        return self._only_epithelial(ids, self.scores.were_unfamiliar(ids) & self.are_scored(ids))

    def _only_epithelial(self, ids: Ids, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        chosen[chosen] = self._snapshot.are_epithelial(ids[chosen])
        return chosen

    def concern(self, ids: Ids) -> Floats:
        """What cells are ranked by: `positive`, but an unfamiliar cell is at the model's threshold at least."""
        positive = self.positive(ids)
        return np.where(self.are_unfamiliar(ids), np.maximum(positive, self.scores.own_threshold), positive)

    def classes_of_labels(self) -> Ids:
        return classes_of_labels(self._snapshot, self.scores.classes)

    def labels_of_classes(self) -> list[str]:
        return _labels_of_classes(self._snapshot, self.scores.classes)

    def are_labelled_positive(self, ids: Ids) -> NDArray[np.bool_]:
        """Where the model looks for one grade, such as high-grade, every label of that grade's class counts."""
        label = self._snapshot.settings.scheme.find(self.scores.classes.positive_name)
        if label is None or not label.trains_as:
            return np.zeros(len(ids), bool)
        return self._snapshot.are_of_class(ids, label.trains_as)

    def most_likely(self, ids: Ids) -> tuple[Ids, Floats]:
        """Each cell's class, and its probability."""
        probabilities = self.class_probabilities(ids)
        return probabilities.argmax(axis=0), probabilities.max(axis=0)


def classes_of_labels(snapshot: Snapshot, classes: Classes) -> Ids:
    """The model's class for each of the snapshot's label codes, or -1."""
    scheme = snapshot.settings.scheme
    by_label: dict[str | None, int] = {name: index for index, name in enumerate(_labels_of_classes(snapshot, classes))}

    def class_of(label: str | None) -> int:
        if label in by_label:
            return by_label[label]
        return by_label.get(scheme.trains_as(label), -1)  # a grade counts as its class

    return np.array([class_of(label) for label in snapshot.columns.labels])


def _labels_of_classes(snapshot: Snapshot, classes: Classes) -> list[str]:
    """A model from another project may spell a class in another way. One that is no label keeps its name."""
    names = []
    for name in classes.names:
        label = snapshot.settings.scheme.find(name)
        names.append(label.name if label else name)
    return names


def slides_of(snapshot: Snapshot, ids: Ids) -> Ids:
    """For each cell, a number that those share which were stained together."""
    numbers = snapshot.by_image(lambda image: zlib.crc32(repr(image.slide).encode()))
    return np.asarray(numbers[snapshot.columns.image[ids]], np.int64)


def suspicion(probabilities: Floats) -> float:
    """How many of the ten highest-scoring cells are expected to be positive. Many low scores add nothing."""
    known = probabilities[~np.isnan(probabilities)]
    return float(np.sort(known)[-_TOP_CELLS:].sum())


def scores_in_use(snapshot: Snapshot) -> Scores | None:
    return Scores(snapshot.model_in_use, snapshot.settings.prevalence) if snapshot.model_in_use else None


def mismatch_warnings(card: ModelCard, images: list[Image]) -> list[str]:
    """How these images differ in kind or scale from those that the model learnt from."""
    return _kind_warnings(card.source, images) + _scale_warnings(card.source, images)


def _kind_warnings(source: Source, images: list[Image]) -> list[str]:
    if not source.kinds:
        return []
    learnt = " and ".join(_KINDS.get(each, each) for each in source.kinds)
    warnings = []
    for kind, words in _KINDS.items():
        if kind not in source.kinds and any(image.kind == kind for image in images):
            warnings.append(f"The model learnt from {learnt}, but these are {words}. {_MAY_BE_WRONG}")
    return warnings


def _scale_warnings(source: Source, images: list[Image]) -> list[str]:
    scales = [image.mpp for image in images if image.mpp]
    if source.crop_um is None and scales:
        return [f"The model learnt at an unknown scale, so it cannot use these images' pixel size. {_MAY_BE_WRONG}"]
    if not source.mpp:
        return []
    warnings = []
    if unscaled := len(images) - len(scales):
        warnings.append(
            f"The model learnt at {source.mpp:.3g} µm per pixel, but the scale of {counted(unscaled, 'image')} is "
            f"unknown. {_MAY_BE_WRONG} Set their pixel size."
        )
    other_scales = [mpp for mpp in scales if not 1 / _SAME_SCALE_WITHIN < mpp / source.mpp < _SAME_SCALE_WITHIN]
    if other_scales:
        warnings.append(
            f"The model learnt at a scale of {source.mpp:.3g} µm per pixel, not at about "
            f"{median(other_scales):.3g}. Cells are cropped to the same size, yet their detail differs."
        )
    return warnings


def check_classes(card: ModelCard, path: Path, snapshot: Snapshot) -> list[str]:
    scheme = snapshot.settings.scheme
    foreign = [name for name in card.classes.names if scheme.find(name) is None]
    if not foreign:
        return []
    difference = (
        f"{path} tells apart {listed(card.classes.names, 10)}, "
        f"but this project's classes are {listed(scheme.classes, 10)}."
    )
    # A project that nobody has labelled is only a place for scores, so there is nothing to contradict.
    if not snapshot.label_counts() and scheme.is_paris:
        return [f"{difference} To label with the model's classes, make a project that has them."]
    raise UserError(f"{difference} Choose another model, or make a project with the model's classes.")
