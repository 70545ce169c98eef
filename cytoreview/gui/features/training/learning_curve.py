"""Whether more labels still help."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from cytoreview.gui.widgets.basic import text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.gui.widgets.plots import PlotCard, dots, percent_ticks, solid
from cytoreview.gui.widgets.theme import colours
from cytoreview.wording import counted
from cytoreview.workflows.models.spec import LearningCurve


class LearningCurveDialog(Dialog):
    def __init__(self, parent: QWidget, curve: LearningCurve) -> None:
        super().__init__(parent, "Do more labels help?", "Close", can_cancel=False)
        chart = PlotCard(
            "Learning curve",
            "Labels",
            "Accuracy",
            "The accuracy of a Quick model as it is trained on more and more of your labels. If the curve is still "
            "rising, more labels should help.",
        )
        series = colours().series
        labels = np.array([each.labels for each in curve.points], float)
        accuracy = np.array([each.accuracy for each in curve.points])
        low = np.array([each.low for each in curve.points])
        high = np.array([each.high for each in curve.points])
        chart.plot.addItem(
            pg.ErrorBarItem(x=labels, y=accuracy, top=high - accuracy, bottom=accuracy - low, pen=colours().muted)
        )
        chart.plot.plot(labels, accuracy, pen=solid(series, 2), **dots(series, 10))
        floor = int(low.min() * 20) * 5  # in percent, rounded down to a multiple of 5
        chart.plot.getAxis("left").setTicks(percent_ticks(floor, 100, 5 if floor >= 60 else 10))
        chart.plot.setRange(xRange=(0, labels.max()), yRange=(min(floor, 95) / 100, 1), padding=0.04)
        chart.set_caption(f"On {counted(curve.cells, 'validation cell')}, with 95% intervals")
        chart.setMinimumHeight(320)
        self.verdict = text(curve.verdict, wrap=True)
        self.present(chart, self.verdict, width=620)
