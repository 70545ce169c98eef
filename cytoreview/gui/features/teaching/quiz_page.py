"""Asks for the label of one example after another. It shows no label, score, patient or file name."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QWidget

from cytoreview.gui.features.teaching.large_picture import MARGIN, LargePicture
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, Meter, button, column, frame, row, scrolled, section, text, tooltip
from cytoreview.gui.widgets.keys import with_key
from cytoreview.project.labels import Label
from cytoreview.review.teaching.quiz import Quiz

_CLOSE_VIEW = 0.75  # the surroundings that each picture shows
_WIDE_VIEW = 5
_PANEL_WIDTH = 380


class QuizPage(QWidget):
    """The commands that label and delete are off in this view, so the labels' keys are free to answer."""

    finished = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.quiz: Quiz | None = None
        self.picture = LargePicture(context.pictures, _CLOSE_VIEW)
        self._surroundings = LargePicture(context.pictures, _WIDE_VIEW)
        self.heading = text(role="title")
        self.prompt = text(role="strong", wrap=True)
        self._progress = Meter(textVisible=False)
        self._progress.setFixedWidth(200)
        self.buttons = {label.name: self._answer_button(label) for label in context.session.scheme.labels}
        self.back_button = button("Back", self.go_back)
        self.skip_button = button("Skip", self._skip)
        self.finish_button = button("End the quiz", self.finished.emit)
        self.back_button.setToolTip(tooltip("Back to the last question, to answer it again (Left)"))
        self.skip_button.setToolTip(tooltip("On to the next question (Right)"))
        self._add_keys([QKeySequence(Qt.Key.Key_Left), *context.actions["undo"].shortcuts()], self.go_back)
        self._add_keys([QKeySequence(Qt.Key.Key_Right)], self._skip)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAccessibleName("Quiz")
        self._lay_out()

    def _lay_out(self) -> None:
        answers = QGridLayout()
        answers.setSpacing(6)
        for position, each in enumerate(self.buttons.values()):
            answers.addWidget(each, position // 2, position % 2)
        below = column(self.prompt, answers, 4, row(self.back_button, self.skip_button), margins=MARGIN)
        caption = row(section("Surroundings"), margins=(MARGIN, 8, 0, 0))
        side = column(caption, self._surroundings, below, spacing=0, margins=4)
        panel = frame(column(scrolled(side), margins=(1, 0, 0, 0)), "rightPanel")  # a project may have many classes
        panel.setFixedWidth(_PANEL_WIDTH)
        reassurance = text("Your answers change no label.", "small")
        bar = row(self.heading, self._progress, STRETCH, reassurance, self.finish_button, spacing=14)
        top = frame(column(bar, margins=(12, 6, 12, 6)), "topBar")
        layout = column(top, row(column(self.picture, margins=4), panel, spacing=0), spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _answer_button(self, label: Label) -> QPushButton:
        action = self._context.actions[f"label:{label.name}"]
        made = button(with_key(label.title, action), partial(self._answer, label.name), "label")
        made.setToolTip(tooltip(label.title))
        made.setIcon(action.icon())
        made.setIconSize(QSize(20, 20))
        made.setCheckable(True)
        made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._add_keys(action.shortcuts(), partial(self._answer, label.name))
        return made

    def _add_keys(self, keys: Sequence[QKeySequence], run: Callable[[], object]) -> None:
        """They work wherever the focus is, but only while this page is in view."""
        shortcut = QShortcut(self)
        shortcut.setAutoRepeat(False)
        shortcut.setKeys(list(keys))
        shortcut.activated.connect(run)

    def start(self, quiz: Quiz) -> None:
        self.quiz = quiz
        self._progress.setMaximum(len(quiz.questions))
        self._show_question(quiz)

    def _answer(self, label: str) -> None:
        if self.quiz is None or self.picture.example is None:
            return
        if self.picture.example.image.id in self._context.pictures.unreadable:
            self._context.editor.said.emit("Not answered: its image cannot be read. Connect its drive, or skip it.")
            self._context.pictures.retry_unreadable()
        else:
            self.quiz.answer(label)
        self._show_question(self.quiz)

    def _skip(self) -> None:
        if self.quiz:
            self.quiz.skip()
            self._show_question(self.quiz)

    def go_back(self) -> None:
        if self.quiz:
            self.quiz.go_back()
            self._show_question(self.quiz)

    def _show_question(self, quiz: Quiz) -> None:
        if quiz.is_over:
            self.finished.emit()
            return
        example = quiz.questions[quiz.position].example
        self.heading.setText(f"Question {quiz.position + 1:,} of {len(quiz.questions):,}")
        self.prompt.setText(f"Which label fits the {'group' if example.is_group else 'cell'} at the arrows?")
        self._progress.setValue(quiz.position)
        self.picture.show_example(example)
        self._surroundings.show_example(example)
        self.back_button.setEnabled(quiz.position > 0)
        for name, each in self.buttons.items():
            each.setChecked(name == quiz.answers.get(quiz.position))
