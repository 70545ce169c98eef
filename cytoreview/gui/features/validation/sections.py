"""The lower part of the validation view: its plots and its tables, one at a time."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QStackedWidget, QTreeWidgetItem, QWidget

from cytoreview.gui.charts.case_reliability import CaseReliabilityChart
from cytoreview.gui.features.validation.charts import CaseRocChart, SuspicionChart
from cytoreview.gui.widgets.basic import STRETCH, button, card, column, described, frame, private, row, table, text
from cytoreview.gui.widgets.text_table import explain_headings, fill_table
from cytoreview.review.validation import text as words
from cytoreview.review.validation.cases import Entry
from cytoreview.review.validation.validation import PROBABILITY, Validation
from cytoreview.workflows.validation.validate import ValidationReport

_CLICK = "Click a case to see its cells."
_MOST_ROWS = 2000  # more would stall the window
_MEANINGS = {
    "Pos.": "The number of cases whose follow-up was positive.",
    "Neg.": "The number of cases whose follow-up was negative.",
    "ROC AUC": "How often a positive case scores higher than a negative one. 0.5 is chance, and 1 is perfect.",
    "PPV": "Positive predictive value: of the cases that the model sends to a reader, the share that are positive.",
    "NPV": "Negative predictive value: of the cases that the model calls negative, the share that are negative.",
    "Suspicion": "The sum of the case's ten highest cell scores, from 0 to 10.",
    "Suspicion under": "The cut-off. A case with a lower suspicion would be read last.",
    "Probability under": "The cut-off. A case with a lower probability would be read last.",
    "Sensitivity, held out": "The sensitivity when each patient is judged by a cut-off that was chosen on the other "
    "patients. It is the fairer guide to new cases.",
    "Concordance": "The share of the cases in which the two agree.",
    "Kappa": "Agreement beyond chance: 0 is chance, and 1 is perfect.",
}


class TableSection(QWidget):
    case_chosen = Signal(object)  # its key

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.table = described(table(), title)
        self.note = text(role="small", wrap=True)
        self._entries: Sequence[Entry] = ()
        self.setLayout(column(self.note, self.table))
        self.table.itemClicked.connect(self._choose)
        self.table.itemActivated.connect(self._choose)

    def show_table(self, content: words.Table, note: str, entries: Sequence[Entry] = ()) -> None:
        """`entries` are the rows' cases, if they are cases."""
        self._entries = entries
        fill_table(self.table, content.headings, content.rows[:_MOST_ROWS])
        explain_headings(self.table, _MEANINGS)
        if len(content.rows) > _MOST_ROWS:
            note += f" These are the first {_MOST_ROWS:,}. The exported table has all."
        self.note.setText(note)
        if entries:
            private(self.table).viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def _choose(self, item: QTreeWidgetItem) -> None:
        if self._entries:
            self.case_chosen.emit(self._entries[self.table.indexOfTopLevelItem(item)].key)


class Overview(QWidget):
    title = "Overview"

    def __init__(self) -> None:
        super().__init__()
        self.roc = CaseRocChart()
        self.reliability = CaseReliabilityChart("Reliability")
        self.suspicion = SuspicionChart()
        self.results = described(table(), "The model's results")
        self.results.setFixedHeight(116)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._threshold = text(role="small", wrap=True)
        self._read_last = text(wrap=True)
        summary = card(text("Results", "strong"), self.results, self._threshold, self._read_last, STRETCH)
        summary.setFixedWidth(450)
        layout = row(self.roc, self.reliability, self.suspicion, summary)
        for chart in (self.roc, self.reliability, self.suspicion):
            layout.setStretchFactor(chart, 1)
        self.setLayout(layout)

    def show_validation(self, validation: Validation) -> None:
        by_probability = validation.scale is PROBABILITY
        self.reliability.setVisible(by_probability and bool(validation.counted))
        self.suspicion.setVisible(not by_probability)
        if not by_probability:
            self.suspicion.show_validation(validation)
        elif validation.counted:
            self.reliability.show_reliability(validation.reliability)
        self.roc.show_validation(validation)
        fill_table(self.results, *words.results_table(validation))
        self._threshold.setText(words.describe_threshold(validation))
        self._read_last.setText(words.describe_read_last(validation))


class Sections(QWidget):
    case_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.overview = Overview()
        self.missed = TableSection("Missed")
        self.not_judged = TableSection("Not judged")
        self.read_last = TableSection("Read last")
        self.groups = TableSection("By type and period")
        self.readers = TableSection("Readers")
        self.left_out = TableSection("Left out")
        self.tested = TableSection("What was tested")
        tables = (self.missed, self.not_judged, self.read_last, self.groups, self.readers, self.left_out, self.tested)
        self._pages = QStackedWidget()
        self.tabs: dict[QWidget, QPushButton] = {}
        sections: Sequence[Overview | TableSection] = (self.overview, *tables)
        for section in sections:
            self._pages.addWidget(section)
            self.tabs[section] = button(section.title, partial(self.show_section, section))
            self.tabs[section].setCheckable(True)
        for each in tables:
            each.case_chosen.connect(self.case_chosen)
        tab_row = frame(row(*self.tabs.values(), STRETCH, spacing=0, margins=(0, 0, 0, 1)), "sectionTabs")
        self.setLayout(column(tab_row, self._pages))
        self.show_section(self.overview)

    def show_section(self, section: QWidget) -> None:
        self._pages.setCurrentWidget(section)
        for each, tab in self.tabs.items():
            tab.setChecked(each is section)

    def show_report(self, report: ValidationReport) -> None:
        validation = report.validation
        self.overview.show_validation(validation)
        missed = "The positive cases that the model calls negative, or that would be read last."
        self._list(self.missed, words.missed_table(validation), missed, validation.missed)
        not_judged = (
            "The model cannot judge these cases. They count in the figures, go to a reader whatever their score, and "
            "are never read last."
        )
        self._list(self.not_judged, words.not_judged_table(validation), not_judged, validation.not_judged)
        left_out = words.left_out_in_order(validation)
        self._list(
            self.left_out,
            words.left_out_table(validation),
            "These cases count in none of the model's figures.",
            left_out,
        )
        self.read_last.show_table(words.read_last_table(validation), words.describe_read_last(validation))
        self.groups.show_table(words.groups_table(validation), words.describe_groups(validation))
        self.readers.show_table(words.readers_table(validation), words.describe_readers(validation))
        tested = words.Table(["Part", "As tested"], list(report.tested.items()))
        self.tested.show_table(tested, words.describe_scale(validation))
        if not validation.counted:
            self.show_section(self.left_out)

    def _list(self, section: TableSection, content: words.Table, note: str, entries: Sequence[Entry]) -> None:
        section.show_table(content, f"{note} {_CLICK}", entries)
        self.tabs[section].setText(f"{section.title} ({len(entries):,})")
