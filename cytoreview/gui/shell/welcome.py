"""What a newcomer sees before a project is open."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QWidget

from cytoreview.gui.widgets.basic import STRETCH, ActionButton, button, card, column, frame, row, text
from cytoreview.gui.widgets.theme import app_icon, colours, icon

_STEPS = (
    (
        "image-multiple-outline",
        "1. Import",
        "Make a project, then drop microscope images or folders on the window.",
    ),
    (
        "cursor-default-click-outline",
        "2. Read",
        "The cells are found for you, and the worst come first. Label each with one key.",
    ),
    (
        "file-sign",
        "3. Sign",
        "Choose the case's Paris category, and sign a report for the clinician.",
    ),
    (
        "school-outline",
        "4. Train",
        "A model learns from your labels, and shows how far it can be trusted.",
    ),
)


def _picture(name: str) -> QLabel:
    label = QLabel()
    label.setPixmap(icon(name, colours().accent_text).pixmap(30, 30))
    return label


class Welcome(QWidget):
    def __init__(self, actions: Mapping[str, QAction], last_project: str, on_open: Callable[[Path], object]) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(60, 60))
        words = column(
            text("Welcome to CytoReview", "display"),
            text("Read urine cytology with the worst cells first, and teach a model as you go.", "muted"),
            spacing=2,
        )
        self.new = ActionButton(actions["new"], "New project…", "primary")
        tutorial = ActionButton(actions["tutorial"], "Read the tutorial")
        start = row(
            self.new, ActionButton(actions["open"]), ActionButton(actions["demo"], "Try the demo"), tutorial, STRETCH
        )
        steps = [
            card(_picture(name), text(title, "title"), text(how, "muted", wrap=True), STRETCH)
            for name, title, how in _STEPS
        ]
        page = column(row(logo, words, STRETCH, spacing=16), row(*steps, spacing=12), start, spacing=26)
        for step in steps:
            step.setFixedSize(205, 168)
        if last_project:
            start.addWidget(
                button(
                    f"Continue with {Path(last_project).name[:40]}",
                    lambda: on_open(Path(last_project)),
                    "link",
                )
            )
        self.setLayout(column(STRETCH, row(STRETCH, frame(page), STRETCH), STRETCH, 60))
