"""The reliability diagram of the cases' probability."""

import pyqtgraph as pg

from cytoreview.gui.widgets.plots import PlotCard, dashed, dots, percent_ticks
from cytoreview.gui.widgets.theme import colours
from cytoreview.wording import counted
from training.stats.case_figures import CASE_BINS, CaseReliability

_EXPLANATION = (
    "Cases are grouped by their probability. A bar is the share of them that were positive, and the dot is their mean "
    "probability. The numbers are the positive cases and all cases in the bar: with few, a gap is mostly chance."
)


class CaseReliabilityChart(PlotCard):
    def __init__(self, title: str) -> None:
        super().__init__(title, "Probability of the case", "Positive cases", _EXPLANATION)
        self.plot.getAxis("bottom").setTicks(percent_ticks())
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1.08), padding=0.01)

    def show_reliability(self, reliability: CaseReliability) -> None:
        theme = colours()
        bins = reliability.bins
        centres = [(each.number + 0.5) / CASE_BINS for each in bins]
        shares = [each.positive / each.cases for each in bins]
        self.plot.clear()
        self.plot.addItem(
            pg.BarGraphItem(x=centres, width=0.92 / CASE_BINS, height=shares, brush=theme.series, pen=pg.mkPen(None))
        )
        self.plot.plot([0, 1], [0, 1], pen=dashed(theme.text))
        self.plot.plot(centres, [each.probability for each in bins], pen=None, **dots(theme.second_series, 9))
        for each, centre, share in zip(bins, centres, shares, strict=True):
            top = max(share, each.probability + 0.01)
            self.write(f"{each.positive:,} of {each.cases:,}", centre, top, (0.5, 1), theme.text, 11)
        self.set_caption(
            f"{counted(reliability.cases, 'case')}, mean gap {reliability.gap:.1%}",
            ("Were positive", theme.series),
            ("Mean probability", theme.second_series),
        )
