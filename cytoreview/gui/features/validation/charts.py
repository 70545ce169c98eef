"""The validation view's plots."""

import pyqtgraph as pg

from cytoreview.gui.charts.calibration import RocChart
from cytoreview.gui.widgets.plots import PlotCard, dashed, dots, percent_ticks, solid
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.validation.text import describe_reliability
from cytoreview.review.validation.validation import SUSPICION, Validation
from training.stats.case_figures import CASE_BINS


class CaseRocChart(RocChart):
    def show_validation(self, validation: Validation) -> None:
        theme = colours()
        self.plot.clear()
        self.plot.plot([0, 1], [0, 1], pen=dashed(theme.faint))
        if validation.roc_curve is None:
            self.set_caption("It needs positive and negative cases")
            return
        performance = validation.performance
        false_alarms = 1 - (performance.specificity.share or 0)
        self.plot.plot(*validation.roc_curve, pen=solid(theme.series, 2))
        self.plot.plot([false_alarms], [performance.sensitivity.share], **dots(theme.second_series, 9))
        self.set_caption("By case", ("The sensitivity and specificity above", theme.second_series))


class SuspicionChart(PlotCard):
    """In place of the reliability diagram, for a model that gives no probability for a case."""

    def __init__(self) -> None:
        explanation = (
            "Cases are grouped by their suspicion, which is the sum of their ten highest cell scores. A bar is the "
            "share of them that were positive."
        )
        super().__init__("Reliability", "Suspicion of the case", "Positive cases", explanation)
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        self.plot.setRange(xRange=(0, SUSPICION.top), yRange=(0, 1.08), padding=0.01)

    def show_validation(self, validation: Validation) -> None:
        theme = colours()
        width = SUSPICION.top / CASE_BINS
        self.plot.clear()
        for each in validation.reliability.bins:
            centre = (each.number + 0.5) * width
            share = each.positive / each.cases
            bar = pg.BarGraphItem(x=[centre], width=0.92 * width, height=share, brush=theme.series, pen=pg.mkPen(None))
            self.plot.addItem(bar)
            self.write(f"{each.positive:,} of {each.cases:,}", centre, share, (0.5, 1), theme.text, 11)
        self.set_caption(describe_reliability(validation))
