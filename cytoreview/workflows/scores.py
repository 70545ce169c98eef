"""A model's stored scores, as the window and the export read them. Needs no torch."""

from statistics import median

import numpy as np

from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Cell, Image, Snapshot, StoredModel
from cytoreview.wording import counted
from cytoreview.workflows.boxes import crop_box
from training.calibration import Floats
from training.card import ModelCard, read_card

_KINDS = {"field": "cells on fields", "cell": "pictures of single cells"}


class Scores:
    def __init__(self, model: StoredModel, prevalence: float | None = None) -> None:
        self.model = model
        self.card = read_card(model.path)
        self.classes = self.card.classes
        self.columns = (*self.classes.names, *self.classes.grades)
        stored = Predictions.load(model.predictions_path)
        self._rows = dict(zip(stored.cells.tolist(), range(len(stored.cells)), strict=True))
        self._boxes = [tuple(box) for box in stored.boxes.tolist()]
        self.prevalence = None if self.card.prevalence is None else prevalence
        self._probabilities = self.card.at_prevalence(stored.probabilities, prevalence)

    def of(self, cell: Cell, image: Image) -> Floats | None:
        """The cell's probabilities, by `columns`. None if it is new, or has moved or been rescaled since."""
        row = self._rows.get(cell.id)
        if row is None or self._boxes[row] != crop_box(cell, image, self.card.source):
            return None
        return np.asarray(self._probabilities[row])

    def most_likely(self, probabilities: Floats) -> int:
        return int(probabilities[: len(self.classes.names)].argmax())


def scores_in_use(snapshot: Snapshot) -> Scores | None:
    return Scores(snapshot.model_in_use, snapshot.settings.prevalence) if snapshot.model_in_use else None


def mismatch_warnings(card: ModelCard, images: list[Image]) -> list[str]:
    """How these images differ in kind or scale from those that the model learnt from."""
    source, warnings = card.source, []
    caution = "Its probabilities may be wrong for them."
    for kind, words in _KINDS.items():
        if kind not in source.kinds and any(image.kind == kind for image in images):
            learnt = " and ".join(_KINDS.get(each, each) for each in source.kinds)
            warnings.append(f"The model learnt from {learnt}, but these are {words}. {caution}")
    scales = [image.mpp for image in images if image.mpp]
    if source.mpp is None and scales:
        warnings.append(f"The model learnt at an unknown scale, so it cannot use these images' pixel size. {caution}")
    elif source.mpp and (unscaled := len(images) - len(scales)):
        warnings.append(
            f"The model learnt at {source.mpp:.3g} µm per pixel, but the scale of {counted(unscaled, 'image')} is "
            f"unknown. {caution} Set their pixel size."
        )
    if source.mpp and (other := [mpp for mpp in scales if not 2 / 3 < mpp / source.mpp < 3 / 2]):
        warnings.append(
            f"The model learnt at a scale of {source.mpp:.3g} µm per pixel, not at about "
            f"{median(other):.3g}. Cells are cropped to the same size, yet their detail differs."
        )
    return warnings
