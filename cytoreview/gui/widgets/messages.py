"""Errors and questions, and the frame that other dialogs share."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QPlainTextEdit, QWidget

from cytoreview.gui.widgets.basic import Part, column, described, text


class Dialog(QDialog):
    """Opens over its parent without blocking, and deletes itself when it closes."""

    def __init__(self, parent: QWidget, title: str, accept_title: str = "OK", *, can_cancel: bool = True) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("CytoReview")
        self.addActions(parent.window().actions())
        self.heading = text(title, "title", wrap=True)
        self.buttons = QDialogButtonBox()
        self.accept_button = self.buttons.addButton(accept_title, QDialogButtonBox.ButtonRole.AcceptRole)
        if can_cancel:
            self.cancel_button = self.buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
            self.cancel_button.setAutoDefault(False)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

    def present(self, *parts: Part, width: int = 520) -> None:
        layout = column(self.heading, *parts, 4, self.buttons, spacing=10, margins=20)
        self.setLayout(layout)
        self.accept_button.setDefault(True)
        self.setMinimumWidth(width)
        if layout.hasHeightForWidth():  # it holds wrapped text, for which Qt's own hint assumes another width
            height = max(layout.totalHeightForWidth(width), layout.totalMinimumSize().height())
        else:
            height = self.sizeHint().height()
        self.resize(width, height)
        self.open()

    def set_risky(self, is_risky: bool) -> None:
        """Enter then cancels, so that a habit cannot do the harm."""
        self.accept_button.setAutoDefault(not is_risky)
        self.accept_button.setDefault(not is_risky)
        self.cancel_button.setDefault(is_risky)


class Message(Dialog):
    def __init__(self, parent: QWidget, title: str, message: str, action: str = "", *parts: Part) -> None:
        super().__init__(parent, title, action or "OK", can_cancel=bool(action))
        self.message = text(message, wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.present(self.message, *parts)


def is_shown(parent: QWidget, message: str) -> bool:
    return any(each.isVisible() and each.message.text() == message for each in parent.window().findChildren(Message))


def show_error(parent: QWidget, title: str, message: str) -> None:
    """One failure often refuses several queued edits. They share one dialog."""
    if not is_shown(parent, message):
        Message(parent, title, message)


def confirm(parent: QWidget, question: str, detail: str, action: str, on_yes: Callable[[], object]) -> None:
    Message(parent, question, detail, action).accepted.connect(on_yes)


def confirm_risk(parent: QWidget, question: str, detail: str, action: str, on_yes: Callable[[], object]) -> None:
    """Like `confirm`, but Cancel is the default."""
    message = Message(parent, question, detail, action)
    message.set_risky(True)
    message.cancel_button.setFocus()
    message.accepted.connect(on_yes)


class FindingsDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, summary: str, findings: Sequence[str]) -> None:
        super().__init__(parent, title, "Close", can_cancel=False)
        self.summary = text(summary, wrap=True)
        self.details = described(QPlainTextEdit("\n\n".join(findings), self, readOnly=True), "Findings")
        self.details.setTabChangesFocus(True)
        self.details.setVisible(bool(findings))
        self.present(self.summary, self.details, width=640 if findings else 520)
