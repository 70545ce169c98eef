"""The quality view: the lab's own figures, by month and by reader."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QSizePolicy, QStackedWidget

from cytoreview.errors import explain
from cytoreview.gui.features.quality.charts import AmendmentsChart, RiskChart, SharesChart, TimeChart
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ElidedText,
    EmptyState,
    button,
    column,
    described,
    row,
    scrolled,
    table,
    text,
)
from cytoreview.gui.widgets.fields import choices
from cytoreview.gui.widgets.saving import ask_for_table
from cytoreview.gui.widgets.text_table import explain_headings, fill_table
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.review.validation.quality import Figures, Quality, quality_of
from cytoreview.review.validation.quality_text import NOTHING_REPORTED, SOURCES, quality_table
from cytoreview.workflows.validation.tables import quality_rows, write_rows

_ADVICE = f"{NOTHING_REPORTED} Sign cases, or import a patients table with the columns reported, collected and outcome."
_MEANINGS = {
    "Followed up": "The number of cases that have a follow-up result.",
    "Median days": "Half of the cases were first signed within this many days of collection.",
    "90% within": "Nine in ten cases were first signed within this many days of collection.",
    "Amended": "The number of cases that were amended and signed again.",
    "New category": "The number of cases whose latest signed category differs from the first.",
}


class QualityView(QStackedWidget):
    said = Signal(str)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._quality = Quality([], [])
        self._shown: list[Figures] = []
        self.empty = EmptyState("chart-timeline-variant", "Counting the cases…")
        self.source = described(QComboBox(), "Which categories")
        self.grouping = described(choices({"By month": "month", "By reader": "reader"}), "Grouping")
        self.reader = described(QComboBox(), "Reader")
        for box in (self.source, self.reader):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.notes = ElidedText(role="small", keep_end=False)
        self.export = button("Export the table…", self._export)
        self.shares = SharesChart()
        self.risk = RiskChart()
        self.time = TimeChart()
        self.amendments = AmendmentsChart()
        self.table = described(table(), "Quality figures")
        self.table.setMinimumHeight(116)
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        grid = QGridLayout()
        grid.setSpacing(8)
        for position, chart in enumerate((self.shares, self.risk, self.time, self.amendments)):
            grid.addWidget(chart, position // 2, position % 2)
            grid.setColumnStretch(position % 2, 1)
        top = row(
            text("Quality", "title"), 8, self.source, self.grouping, self.reader, self.notes, STRETCH, self.export
        )
        page = column(top, grid, self.table, margins=(14, 8, 14, 8))
        page.setStretchFactor(grid, 3)
        page.setStretchFactor(self.table, 1)
        self.addWidget(self.empty)
        self.addWidget(scrolled(page))
        for box in (self.source, self.grouping, self.reader):
            box.activated.connect(self._draw)
        self.table.currentItemChanged.connect(self._draw_risk)
        for change in (context.session.project_changed, context.session.cells_changed):
            change.connect(self._refresh)

    def showEvent(self, event: QEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        session = self._context.session

        def count(records: Mapping[CaseKey, CaseRecord]) -> None:
            snapshot = session.snapshot
            latest(self, self._context.searches, lambda: quality_of(snapshot, records), self._show, self._fail)

        session.ask(self, lambda project: project.cases.records(), count, self._fail)

    def _fail(self, error: Exception) -> None:
        self.empty.say("The figures cannot be worked out", explain(error))
        self.setCurrentWidget(self.empty)

    def _show(self, quality: Quality) -> None:
        self._quality = quality
        if not quality.figures:
            self.empty.say("No figures yet", " ".join([*quality.notes, _ADVICE]))
            self.setCurrentWidget(self.empty)
            return
        _offer(self.source, {each.source: SOURCES[each.source] for each in quality.figures})
        _offer(self.reader, {"": "All readers"} | {name: name for name in quality.readers})
        self.setCurrentIndex(1)
        self._draw()

    def _draw(self) -> None:
        source = self.source.currentData()
        is_signed = source == "signed"  # of the others, neither the reader nor the day of signing is known
        by_month = not is_signed or self.grouping.currentData() == "month"
        for part in (self.grouping, self.notes, self.time, self.amendments):
            part.setVisible(is_signed)
        self.reader.setVisible(is_signed and by_month)
        self.notes.setText(" ".join(self._quality.notes))
        reader = self.reader.currentData() if is_signed else ""
        self._shown = self._quality.chosen(source, by_month=by_month, reader=reader)
        groups = self._shown[1:]
        self.shares.show_groups(groups)
        self.time.show_groups(groups)
        self.amendments.show_groups(groups)
        with QSignalBlocker(self.table):
            fill_table(self.table, *quality_table(self._shown))
            explain_headings(self.table, _MEANINGS)
            self.table.setCurrentIndex(self.table.model().index(0, 0))
        self._draw_risk()

    def _draw_risk(self) -> None:
        self.risk.show_figures(self._shown[max(self.table.currentIndex().row(), 0)])

    def _export(self) -> None:
        quality = self._quality
        if path := ask_for_table(self, "Export the quality figures", "quality.csv"):
            self._context.session.read(
                lambda project: write_rows(project, quality_rows(quality), path),
                lambda _: self.said.emit(f"Saved the quality figures as {path}."),
                "The table was not saved",
            )


def _offer(box: QComboBox, titles: Mapping[str, str]) -> None:
    """By their values. What was chosen stays so."""
    chosen = box.currentData()
    box.clear()
    for value, title in titles.items():
        box.addItem(title, value)
    box.setCurrentIndex(max(box.findData(chosen), 0))
