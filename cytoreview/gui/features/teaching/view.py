"""The teaching view, which leads from the sets to a quiz, to its results, and back."""

import random
from collections.abc import Sequence

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.gui.feature import Host
from cytoreview.gui.features.teaching.quiz_page import QuizPage
from cytoreview.gui.features.teaching.results_page import ResultsPage
from cytoreview.gui.features.teaching.sets_page import SetsPage
from cytoreview.review.teaching.quiz import Quiz
from cytoreview.review.teaching.sets import Example


class TeachingView(QStackedWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self.sets = SetsPage(host.project)
        self.quiz = QuizPage(host.project)
        self.results = ResultsPage(host.project)
        for page in (self.sets, self.quiz, self.results):
            self.addWidget(page)
        self.sets.quiz_wanted.connect(lambda: self._start_quiz(self.sets.examples))
        self.sets.cells_wanted.connect(self._show_in_gallery)
        self.quiz.finished.connect(self._end_quiz)
        self.results.retry_wanted.connect(lambda: self._start_quiz(self.results.browser.examples))
        self.results.closed.connect(lambda: self._turn_to(self.sets))
        for browser in (self.sets.browser, self.results.browser):
            browser.opened.connect(self._show_on_slide)
        self.currentChanged.connect(self._offer_undo)

    @property
    def key_target(self) -> QWidget:
        page = self.currentWidget()
        return page.key_target if isinstance(page, SetsPage | ResultsPage) else self.quiz

    def zoom(self, steps: int) -> None:
        page = self.currentWidget()
        if isinstance(page, SetsPage | ResultsPage):
            page.browser.tiles.zoom(steps)

    def showEvent(self, event: QEvent) -> None:
        self._offer_undo()

    def hideEvent(self, event: QEvent) -> None:
        self._offer_undo()

    def _offer_undo(self) -> None:
        """A trainee must not take back somebody's label, or read it in the menu. A hidden command has no key either."""
        is_in_quiz = self.isVisible() and self.currentWidget() is not self.sets
        for name in ("undo", "redo"):
            self._host.action(name).setVisible(not is_in_quiz)

    def _turn_to(self, page: QWidget) -> None:
        self.setCurrentWidget(page)
        self.key_target.setFocus()

    def _start_quiz(self, examples: Sequence[Example]) -> None:
        self._host.say("")  # the last message may name a label
        self.quiz.start(Quiz(examples, random.Random()))
        self._turn_to(self.quiz)

    def _end_quiz(self) -> None:
        quiz = self.quiz.quiz
        if quiz and quiz.answers:
            self.results.show_results(self.sets.shown_name, quiz)
            self._turn_to(self.results)
        else:
            self._turn_to(self.sets)

    def _show_in_gallery(self, cell_ids: list[int]) -> None:
        self._host.show_cells(cell_ids, "The cells of a teaching set that the quiz leaves out.")

    def _show_on_slide(self, example: Example) -> None:
        selection = self._host.project.selection
        selection.select([example.cell.id])
        if selection.cell:
            self._host.show_selected_cell()
        else:
            self._host.say("That cell has been deleted.")
