"""The kinds of field in which a case is recorded."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QComboBox, QLineEdit

from cytoreview.errors import UserError
from cytoreview.exchange.dates import read_date
from cytoreview.gui.widgets.basic import DecimalBox
from cytoreview.review.cases.terms import describe_date


class Chooser(QComboBox):
    """With the focus, a letter picks its entry: A for Atypical must not open the previous case."""

    def __init__(self, name: str, blank: str, choices: Mapping[Any, str], chosen: str = "") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, letters are still commands
        for key, title in {"": blank, **choices}.items():
            self.addItem(title, key)
        self.ignored_key = QKeySequence()  # stays a command
        self.choose(chosen)

    def choose(self, key: str) -> None:
        self.setCurrentIndex(max(self.findData(key), 0))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
            if is_plain and event.text().isalpha() and QKeySequence(event.keyCombination()) != self.ignored_key:
                event.accept()
                return True
        return super().event(event)


class VolumeBox(DecimalBox):
    def __init__(self) -> None:
        super().__init__(decimals=1, maximum=5000, suffix=" mL")
        self.setAccessibleName("Volume")
        self.setSpecialValueText("Not recorded")


class DateField(QLineEdit):
    def __init__(self, day: date | None) -> None:
        super().__init__(describe_date(day), placeholderText="Such as 2026-03-24")

    @property
    def value(self) -> date | None:
        """None if it is empty, or has a `problem`."""
        try:
            return self._read()
        except UserError:
            return None

    @property
    def problem(self) -> str:
        try:
            self._read()
        except UserError as error:
            return str(error)
        return ""

    def _read(self) -> date | None:
        return read_date(self.text(), latest=date.today()) if self.text().strip() else None
