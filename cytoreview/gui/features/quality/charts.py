"""The quality view's plots."""

import math
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QResizeEvent

from cytoreview.gui.widgets.plots import PlotCard, dots, percent_ticks, solid
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.validation.quality import Figures
from cytoreview.review.validation.quality_text import CATEGORY_TITLES, title_of

# From Okabe and Ito's colours, which colour-blind readers can tell apart. The gravest lie at the bottom of a bar.
_COLOURS = {
    "other": "#cc79a7",
    "hguc": "#a63d00",
    "shguc": "#e69f00",
    "auc": "#f0e442",
    "lgun": "#0072b2",
    "nhguc": "#8cc8ec",
    "nondiagnostic": "#8d99a5",
}
_BAR = 0.8  # of a group's width
_TICK_ROOM = 70  # pixels
_LONGEST_TICK = 11


class _GroupChart(PlotCard):
    """It has a place for each month, or for each reader."""

    def __init__(self, title: str, y_label: str, explanation: str) -> None:
        super().__init__(title, "", y_label, explanation)
        self._titles: list[str] = []

    def _begin(self, groups: Sequence[Figures]) -> np.ndarray:
        self.plot.clear()
        self.plot.setXRange(-0.6, len(groups) - 0.4, padding=0)
        self._titles = [title_of(each) for each in groups]
        self._name_groups()
        return np.arange(len(groups))

    def _name_groups(self) -> None:
        """As many as there is room for."""
        room = max((self.width() - 60) // _TICK_ROOM, 1)
        step = max(math.ceil(len(self._titles) / room), 1)
        ticks = [(place, _shortened(title)) for place, title in enumerate(self._titles)]
        self.plot.getAxis("bottom").setTicks([ticks[::step]])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._name_groups()

    def _add_bars(self, places: np.ndarray, low: object, high: object, colour: str) -> None:
        self.plot.addItem(pg.BarGraphItem(x=places, width=_BAR, y0=low, y1=high, brush=colour, pen=pg.mkPen(None)))


def _shortened(title: str) -> str:
    return title if len(title) <= _LONGEST_TICK else title[: _LONGEST_TICK - 1] + "…"


class SharesChart(_GroupChart):
    def __init__(self) -> None:
        super().__init__("Paris categories", "Share of the cases", "Each bar is all of a month's or a reader's cases.")
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        self.plot.setYRange(0, 1, padding=0.02)

    def show_groups(self, groups: Sequence[Figures]) -> None:
        places = self._begin(groups)
        below = np.zeros(len(groups))
        legend = []
        for category, colour in _COLOURS.items():
            shares = np.array([each.categories[category] / each.cases for each in groups])
            if shares.any():
                self._add_bars(places, below, below + shares, colour)
                legend.append((CATEGORY_TITLES[category], colour))
            below = below + shares
        self.set_caption(*reversed(legend))


class RiskChart(PlotCard):
    def __init__(self) -> None:
        explanation = (
            "Of a category's cases that have a follow-up, the positive ones, with a 95% interval over patients. Few "
            "negative cases are followed up, and mostly the worrying ones, so their risk comes out too high."
        )
        super().__init__("Risk of malignancy", "", "Positive follow-up", explanation)
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        self.plot.getAxis("bottom").setTicks([list(enumerate(CATEGORY_TITLES.values()))])
        self.plot.setRange(xRange=(-0.6, len(CATEGORY_TITLES) - 0.4), yRange=(0, 1.12), padding=0)

    def show_figures(self, figures: Figures) -> None:
        theme = colours()
        self.plot.clear()
        for place, category in enumerate(CATEGORY_TITLES):
            risk = figures.risks[category]
            if risk.interval is None:
                self.write("No case", place, 0, (0.5, 1))
                continue
            bar = pg.BarGraphItem(x=[place], width=0.6, height=risk.share, brush=_COLOURS[category], pen=pg.mkPen(None))
            self.plot.addItem(bar)
            self.plot.plot([place, place], list(risk.interval), pen=solid(theme.text, 1.4))
            self.write(f"{risk.count:,} of {risk.total:,}", place, risk.interval[1], (0.5, 0.95), theme.text)
        whose = ", ".join(filter(None, [figures.reader, figures.month])) or "All cases"
        self.set_caption(f"{whose}, with 95% intervals. Choose a row below for its own.")


class TimeChart(_GroupChart):
    def __init__(self) -> None:
        super().__init__("Time to signing", "Days", "Calendar days from a specimen's collection to its first signing.")

    def show_groups(self, groups: Sequence[Figures]) -> None:
        theme = colours()
        places = self._begin(groups)[[each.timed > 0 for each in groups]]
        timed = [each for each in groups if each.timed]
        if not timed:
            self.set_caption("It needs the specimens' dates of collection")
            return
        slowest = [each.days_for_90_percent or 0 for each in timed]
        self._add_bars(places, 0, [each.median_days for each in timed], theme.series)
        self.plot.plot(places, slowest, pen=None, **dots(theme.second_series, 7))
        self.plot.setYRange(0, max(*slowest, 1) * 1.1, padding=0)
        self.set_caption(("Median", theme.series), ("90% are signed within", theme.second_series))


class AmendmentsChart(_GroupChart):
    def __init__(self) -> None:
        explanation = "The share of cases that were amended, under the month and the reader of their first signing."
        super().__init__("Amendments", "Cases, %", explanation)

    def show_groups(self, groups: Sequence[Figures]) -> None:
        theme = colours()
        places = self._begin(groups)
        amended = [100 * each.amended / each.cases for each in groups]
        self._add_bars(places, 0, amended, theme.series)
        self._add_bars(places, 0, [100 * each.changed / each.cases for each in groups], theme.second_series)
        self.plot.setYRange(0, max(*amended, 1) * 1.1, padding=0)
        self.set_caption(("To another category", theme.second_series), ("In other ways", theme.series))
