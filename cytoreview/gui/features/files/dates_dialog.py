"""Asks in which order a table writes its dates."""

from collections.abc import Callable

from PySide6.QtWidgets import QRadioButton, QWidget

from cytoreview.exchange.dates import DateOrder, in_words
from cytoreview.gui.widgets.basic import column, private, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.workflows.importing.report import DateQuestion

_TITLES = {
    "day-first": "The day comes first",
    "month-first": "The month comes first",
    "year-first": "The year comes first",
}


class DatesDialog(Dialog):
    """No answer is chosen beforehand, so that a habitual Enter cannot swap days and months."""

    def __init__(self, parent: QWidget, question: DateQuestion, on_accept: Callable[[DateOrder], object]) -> None:
        super().__init__(parent, "Which way are the dates written?", "Import")
        self.accept_button.setEnabled(False)
        self.answers: dict[DateOrder, QRadioButton] = {}
        for order, day in question.readings.items():
            answer = private(QRadioButton(f"{_TITLES[order]}: it is {in_words(day)}"))
            answer.clicked.connect(lambda: self.accept_button.setEnabled(True))
            self.answers[order] = answer
        self.accepted.connect(lambda: on_accept(self._order()))
        example = private(text(f"{question.example} No other date in that column settles how to read it.", wrap=True))
        scope = "Your answer applies to every date of this import that could be read two ways. Nothing is imported yet."
        self.present(example, column(*self.answers.values(), spacing=6), text(scope, "muted", wrap=True))

    def _order(self) -> DateOrder:
        return next(order for order, answer in self.answers.items() if answer.isChecked())
