"""The strip under a case's tiles: how far the review has come. It opens into the case's counts and charts."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QFrame, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import CHARTS
from cytoreview.gui.widgets.basic import STRETCH, ElidedText, FoldButton, Meter, column, frame, row, text
from cytoreview.gui.widgets.plots import PlotCard, dashed, percent_ticks
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.cases.contents import describe_contents
from cytoreview.review.cases.suggestion import CaseFindings, describe_counts, describe_remaining
from cytoreview.review.cases.worklist import Case
from cytoreview.review.trust import score_word
from cytoreview.wording import counted
from training.stats.calibration import Floats

_BINS = 20


class _Spread(PlotCard):
    """On a logarithmic scale, or the few cells that matter would not show beside the thousands that do not."""

    def __init__(self, title: str, marks_at: list[float]) -> None:
        super().__init__(
            title,
            "",
            "",
            f"How many of the case's cells have each {title}. The scale is logarithmic: each mark is ten times the "
            "one below it.",
        )
        self.marks_at = marks_at
        self.setFixedHeight(176)
        self.view.setMinimumHeight(150)

    def show_values(self, values: Floats, noun: str) -> None:
        counts = np.histogram(values, _BINS, (0, 1))[0]
        heights = np.where(counts > 0, np.log10(np.maximum(counts, 1)) + 0.3, 0)
        decades = len(str(counts.max()))
        self.plot.clear()
        self.plot.addItem(
            pg.BarGraphItem(
                x0=np.arange(_BINS) / _BINS, width=0.9 / _BINS, height=heights, brush=colours().series, pen=None
            )
        )
        for mark in self.marks_at:
            self.plot.addItem(pg.InfiniteLine(mark, pen=dashed(colours().muted)))
        self.plot.getAxis("left").setTicks([[(power + 0.3, f"{10**power:,}") for power in range(decades + 1)]])
        self.plot.setRange(xRange=(0, 1), yRange=(0, decades + 0.3), padding=0.02)
        self.set_caption(counted(len(values), noun))


def _describe_progress(found: CaseFindings) -> str:
    cells = len(found.ranked)
    parts = [f"{cells - found.unreviewed:,} of {counted(cells, 'cell')} reviewed"]
    if found.in_doubt:
        parts.append(f"{found.in_doubt:,} left that may be abnormal")
    if found.unfamiliar.undecided:
        parts.append(f"{found.unfamiliar.undecided:,} unfamiliar left")
    return " · ".join(parts)


class CaseSummary(QFrame):
    def __init__(self, context: Context, link: QWidget) -> None:
        super().__init__()
        self._context = context
        self.setObjectName("bottomBar")
        self.meter = Meter()
        self.meter.setFixedWidth(110)
        self.progress = ElidedText(role="strong", keep_end=False)
        self.counts = text(wrap=True)
        self.why = ElidedText(role="small", keep_end=False)
        self.fold = FoldButton("Counts and charts", lambda: context.panels.toggle(CHARTS))
        self.contents = text(role="muted", wrap=True)
        self.remaining = text(role="muted", wrap=True)
        self._ratios = _Spread("N:C ratio", context.session.rules.nc_marks)
        self._scores = _Spread("Score", [])
        self._scores.plot.getAxis("bottom").setTicks(percent_ticks(step=25))
        charts = row(self._ratios, self._scores)
        self._details = frame(column(self.counts, self.contents, self.remaining, charts, 4, spacing=4))
        self._shown: tuple[Case, CaseFindings] | None = None
        first_line = row(self.meter, self.progress, STRETCH, link, spacing=10)
        second_line = row(self.why, STRETCH, self.fold)
        self.setLayout(column(first_line, second_line, self._details, spacing=1, margins=(12, 6, 8, 2)))
        context.panels.changed.connect(self._show_details)
        self._show_details()

    def show_case(self, case: Case, found: CaseFindings) -> None:
        self._shown = (case, found)
        self.meter.setRange(0, max(len(found.ranked), 1))
        self.meter.setValue(len(found.ranked) - found.unreviewed)
        self.progress.setText(_describe_progress(found))
        confirmed = describe_counts(found, self._context.session.scheme, " · ")
        self.counts.setText(f"Confirmed: {confirmed}" if confirmed else "No cell is confirmed yet.")
        scores = self._context.session.model.scores
        self.contents.setText(describe_contents(case.counts, case.untyped, case.obscured, case.out_of_focus))
        self.remaining.setText(describe_remaining(found, scores.classes.positive_name if scores else ""))
        self._show_details()

    def _show_details(self) -> None:
        """The charts are drawn only while they are open, since that is most of what a label costs here."""
        is_open = self._context.panels.is_open(CHARTS)
        self._details.setVisible(is_open)
        self.fold.show_open(is_open)
        if not is_open or self._shown is None:
            return
        case, found = self._shown
        self.contents.setVisible(bool(self.contents.text()))
        self._ratios.show_values(found.nc_ratios, "reliable outline")
        scores = self._context.session.model.scores
        self._scores.title = score_word(scores.card if scores else None).capitalize()
        self._scores.marks_at = [self._context.overlay.threshold]
        self._scores.show_values(found.probabilities, "scored cell")
        self._scores.setVisible(scores is not None and case.can_be_judged)
