"""The glossary, and the About box."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from cytoreview import DISCLAIMER, __version__
from cytoreview.gui.widgets.basic import described, scrolled, text
from cytoreview.gui.widgets.messages import Dialog, Message
from cytoreview.review.model_text import glossary


class Glossary(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "What the figures mean", "Close", can_cancel=False)
        grid = QGridLayout()
        grid.setHorizontalSpacing(20)
        grid.setColumnStretch(1, 1)
        for line, (term, meaning) in enumerate(glossary().items()):
            grid.addWidget(text(term, "strong"), line, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(text(meaning, wrap=True), line, 1)
        terms = described(scrolled(grid), "The terms and their meanings")
        terms.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        terms.setMinimumHeight(500)
        self.present(terms, width=820)


def show_about(parent: QWidget) -> None:
    Message(
        parent,
        f"CytoReview {__version__}",
        f"{DISCLAIMER} A pathologist makes the diagnosis.\n\nYour images and labels stay on your lab's computers. The "
        "network follows Lilli et al. (2021), and the labels the Paris System for Reporting Urinary Cytology.",
    )
