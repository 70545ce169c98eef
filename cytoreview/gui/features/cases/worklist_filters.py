"""The controls above the worklist, which together make an arrangement."""

from collections.abc import Collection, Mapping
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from cytoreview.gui.widgets.basic import FoldButton, button, column, described, frame, row
from cytoreview.review.cases.arranging import ORDERS, STATES, Arrangement

_COLLECTED = {0: "Any date", 1: "Collected today", 7: "In the last 7 days", 30: "In the last 30 days"}
_WAITING = {0: "Any waiting time", 2: "Waiting 2 days or more", 5: "Waiting 5 days or more", 10: "Waiting 10 or more"}


def _chooser(name: str, choices: Mapping[Any, str]) -> QComboBox:
    chooser = described(QComboBox(), name)
    chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    for key, title in choices.items():
        chooser.addItem(title, key)
    return chooser


class WorklistFilters(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.search = described(QLineEdit(placeholderText="Name, accession or state"), "Find a case")
        self.search.setClearButtonEnabled(True)
        self.order = _chooser("Order", ORDERS)
        self.state = _chooser("State", STATES)
        self.reader = _chooser("Reader", {"": "Any reader"})
        self.collected = _chooser("Date of collection", _COLLECTED)
        self.waiting = _chooser("Waiting time", _WAITING)
        self.urgent = QCheckBox("Urgent only")
        self.urgent.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._filters = (self.state, self.reader, self.collected, self.waiting)
        last_line = row(self.urgent, button("Show all", self.clear, "link"))
        last_line.setStretch(0, 1)
        self._folded = frame(column(*self._filters, last_line, spacing=4))
        self._folded.hide()
        self.fold = FoldButton("Filter", self._toggle)
        self.setLayout(column(self.search, self.order, self._folded, spacing=4))
        self.search.textChanged.connect(self.changed)
        self.urgent.clicked.connect(self._announce)
        for chooser in (self.order, *self._filters):
            chooser.activated.connect(self._announce)

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(
            order=self.order.currentData(),
            state=self.state.currentData(),
            reader=self.reader.currentData(),
            collected_within=self.collected.currentData(),
            waiting_from=self.waiting.currentData(),
            urgent_only=self.urgent.isChecked(),
            search=self.search.text(),
        )

    def offer_readers(self, readers: Collection[str]) -> None:
        for name in sorted(readers):
            if self.reader.findData(name) < 0:
                self.reader.addItem(name, name)

    def clear(self) -> None:
        for chooser in self._filters:
            chooser.setCurrentIndex(0)
        self.urgent.setChecked(False)
        self.search.clear()
        self._announce()

    def _toggle(self) -> None:
        self._folded.setVisible(self._folded.isHidden())
        self.fold.show_open(not self._folded.isHidden())

    def _announce(self) -> None:
        """Folded filters must not hide cases unnoticed."""
        count = self.arrangement.filters
        self.fold.setText(f"Filters: {count}" if count else "Filter")
        self.changed.emit()
