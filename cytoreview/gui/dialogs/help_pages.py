"""The sheet of keys, and the About box."""

from collections.abc import Mapping

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QGridLayout, QWidget

from cytoreview import DISCLAIMER, __version__
from cytoreview.gui.dialogs.messages import Dialog, Message
from cytoreview.gui.widgets import text

_GESTURES = (
    ("Add a cell, or select one", "Click"),
    ("Move the selected cell", "Drag it"),
    ("Resize the crop box", "Drag a corner"),
    ("Pan", "Drag, or Space and drag"),
    ("Zoom", "Wheel"),
    ("Focus", "Ctrl+wheel"),
    ("Hide every mark", "Hold H"),
)


def show_keys(parent: QWidget, actions: Mapping[str, QAction]) -> None:
    entries = list(_GESTURES)
    for action in actions.values():
        if keys := [key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts()]:
            entries.append((action.iconText().partition(":")[0].rstrip("…"), " or ".join(keys)))
    grid, lines = QGridLayout(), (len(entries) + 1) // 2
    grid.setHorizontalSpacing(24)
    grid.setVerticalSpacing(5)
    for position, (title, keys_text) in enumerate(entries):
        side, line = divmod(position, lines)
        grid.addWidget(text(keys_text, "strong"), line, 2 * side)
        grid.addWidget(text(title, "muted"), line, 2 * side + 1)
    Dialog(parent, "Keys and mouse", "Close", can_cancel=False).present(grid, width=740)


def show_about(parent: QWidget) -> None:
    Message(
        parent,
        f"CytoReview {__version__}",
        f"{DISCLAIMER} A pathologist makes the diagnosis.\n\nYour images and labels never leave this computer. The "
        "network follows Lilli et al. (2021), and the labels the Paris System for Reporting Urinary Cytology.",
    )
