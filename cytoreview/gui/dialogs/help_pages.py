"""The sheet of keys, and the About box."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from cytoreview import DISCLAIMER, __version__
from cytoreview.gui.dialogs.key_sheet import KeySheet
from cytoreview.gui.dialogs.messages import Message

if TYPE_CHECKING:
    from cytoreview.gui.main_window import MainWindow


def show_keys(parent: "MainWindow", actions: Mapping[str, QAction]) -> None:
    sheet = KeySheet(parent, parent.commands.keymap, parent.rebuild_pages)
    for name, item in sheet.rows.items():
        item.setIcon(0, actions[name].icon())  # the labels' badges


def show_about(parent: QWidget) -> None:
    Message(
        parent,
        f"CytoReview {__version__}",
        f"{DISCLAIMER} A pathologist makes the diagnosis.\n\nYour images and labels never leave this computer. The "
        "network follows Lilli et al. (2021), and the labels the Paris System for Reporting Urinary Cytology.",
    )
