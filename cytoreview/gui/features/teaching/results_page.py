"""After a quiz: how far the answers agree with the confirmed labels, and each mistake."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.gui.features.teaching.browser import ExampleBrowser
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import STRETCH, ElidedText, EmptyState, button, column, frame, private, row, text
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.review.teaching.quiz import Quiz, figures, mistakes
from cytoreview.wording import counted


class ResultsPage(QWidget):
    closed = Signal()
    retry_wanted = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._set_name = private(ElidedText(role="muted", keep_end=False))
        self.figures = FigureTiles()
        self.summary = text(wrap=True)
        self.browser = ExampleBrowser(context, "Mistakes")
        self.retry_button = button("Ask the mistakes again", self.retry_wanted.emit)
        self.close_button = button("Back to the sets", self.closed.emit, "primary")
        self._no_mistakes = EmptyState("check-circle-outline", "No mistakes", "Every answer agrees with its label.")
        self._below = QStackedWidget()
        self._below.addWidget(self.browser)
        self._below.addWidget(self._no_mistakes)
        bar = row(text("Results", "title"), 4, self._set_name, STRETCH, self.retry_button, self.close_button)
        top = frame(column(bar, self.figures, self.summary, margins=(12, 6, 12, 10)), "topBar")
        layout = column(top, self._below, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    @property
    def key_target(self) -> QWidget:
        return self.browser.tiles if self.browser.examples else self.close_button

    def show_results(self, set_name: str, quiz: Quiz) -> None:
        scheme = self._context.session.scheme
        answers = quiz.answered()
        wrong = mistakes(scheme, answers)
        count = f"{counted(len(wrong), 'mistake')} in {counted(len(answers), 'answer')}."
        self._set_name.setText(set_name)
        self.summary.setText(" ".join([count, *quiz.describe_omissions(), "These results are not saved."]))
        self.browser.show_examples([each.example for each in wrong], [each.answer for each in wrong])
        self._below.setCurrentWidget(self.browser if wrong else self._no_mistakes)
        self.retry_button.setVisible(bool(wrong))
        self.figures.show_figures([])
        latest(self, self._context.searches, lambda: figures(scheme, answers), self.figures.show_figures)
