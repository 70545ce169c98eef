"""Adds the evidence of nuclear darkness to a network's held-out logits, as scoring will add it to each cell's."""

from dataclasses import dataclass, replace

from training.crop_set import CropSet
from training.stats.calibration import Floats, softmax
from training.stats.evaluation import HeldOut
from training.stats.hyperchromasia import Hyperchromasia, fit_hyperchromasia


@dataclass(frozen=True)
class DarknessEvidence:
    data: CropSet
    darkness: Floats  # of each of its cells
    temperature: float

    def positive(self, cells: HeldOut) -> Floats:
        """Each one's calibrated probability of the positive class."""
        classes = self.data.classes
        return softmax(cells.logits[:, -1, : len(classes.names)] / self.temperature)[:, classes.positive]

    def fit(self, cells: HeldOut) -> Hyperchromasia | None:
        is_positive = cells.labels == self.data.classes.positive
        slides = self.data.slide_of_cell[cells.cells]
        return fit_hyperchromasia(self.darkness[cells.cells], self.positive(cells), slides, is_positive)

    def added_to(self, cells: HeldOut, hyperchromasia: Hyperchromasia) -> HeldOut:
        slides = self.data.slide_of_cell[cells.cells]
        evidence = hyperchromasia.evidence(self.darkness[cells.cells], self.positive(cells), slides)
        logits = cells.logits.copy()
        logits[:, -1, self.data.classes.positive] += evidence * self.temperature
        return replace(cells, logits=logits)
