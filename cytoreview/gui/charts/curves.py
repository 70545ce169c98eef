"""Loss and accuracy by epoch."""

import math
from collections.abc import Sequence
from typing import Literal

from cytoreview.gui.widgets.plots import PlotCard, dashed, dots, solid
from cytoreview.gui.widgets.theme import colours
from training.events import Epoch

_MOST_TICKS = 12
_AXES = {"loss": "Loss", "accuracy": "Accuracy, %"}
_EXPLANATIONS = {
    "loss": "Loss is how wrong the model is, after each pass through the cells (an epoch). If only the training line "
    "falls, the model is memorising its cells.",
    "accuracy": "How often the most likely class is the label. The validation line is the one that counts, since the "
    "model is not learning from those patients.",
}


class Curves(PlotCard):
    def __init__(self, figure: Literal["loss", "accuracy"], title: str = "") -> None:
        super().__init__(title or figure.title(), "Epoch", _AXES[figure], _EXPLANATIONS[figure])
        self._figure = figure
        self._shown: tuple[Epoch, ...] | None = None
        theme = colours()
        self.train = self.plot.plot(pen=dashed(theme.second_series, 1.8), **dots(theme.second_series, 6, "s"))
        self.validation = self.plot.plot(pen=solid(theme.series, 1.8), **dots(theme.series, 6))
        self.set_caption(("Training", theme.second_series), ("Validation (patients held out)", theme.series))

    def show_epochs(self, epochs: Sequence[Epoch]) -> None:
        if tuple(epochs) == self._shown:
            return
        self._shown = tuple(epochs)
        numbers = [each.number for each in epochs]
        if self._figure == "loss":
            self.train.setData(numbers, [each.train_loss for each in epochs])
            self.validation.setData(numbers, [each.validation_loss for each in epochs])
        else:
            self.train.setData(numbers, [each.train_accuracy * 100 for each in epochs])
            self.validation.setData(numbers, [each.validation_accuracy * 100 for each in epochs])
        total = epochs[0].total if epochs else 10
        ticks = range(1, total + 1, math.ceil(total / _MOST_TICKS))
        self.plot.setXRange(0.7, total + 0.3, padding=0)
        self.plot.getAxis("bottom").setTicks([[(number, str(number)) for number in ticks]])
        if epochs:
            self.plot.enableAutoRange(axis="y")
        else:
            self.plot.setYRange(0, 1 if self._figure == "loss" else 100, padding=0.02)
