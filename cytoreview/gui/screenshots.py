"""Renders the real window to picture files."""

import time
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtWidgets import QApplication

from cytoreview.errors import UserError
from cytoreview.gui.application import dispose, make_application
from cytoreview.gui.dialogs.messages import Message
from cytoreview.gui.main_window import MainWindow
from cytoreview.gui.preferences import Preferences
from training.files import replacing

_PATIENCE_SECONDS = 180


def save_screenshots(
    project: Path,
    files: Mapping[str, Path],
    size: tuple[int, int] = (1440, 900),
    theme: str = "light",
    image: str | None = None,
) -> None:
    """`files` maps each view's name to the picture to write."""
    make_application()
    preferences = Preferences(stored=False)
    preferences.set("theme", theme)
    window = MainWindow(preferences)
    window.setFixedSize(*size)
    try:
        window.show()
        window.open_project(project)
        _settle(window)
        if window.context is None:
            raise UserError(window.findChildren(Message)[0].message.text())
        if image is not None:
            ids = {each.name: each.id for each in window.open.session.snapshot.images.values()}
            if image not in ids:
                raise UserError(f'{project} has no image called "{image}". Use its name in the exported cell table.')
            window.open.selection.open_image(ids[image])
        for view, path in files.items():
            window.show_view(view)
            _settle(window)
            with replacing(path) as draft:
                if not window.grab().save(str(draft), None if path.suffix else "PNG"):
                    raise UserError(
                        f"Cannot write {path}. Give it the extension .png, in a folder that you can write to."
                    )
    finally:
        dispose(window)


def _settle(window: MainWindow) -> None:
    """Wait until a repaint asks for nothing more from the background."""
    deadline, calm = time.monotonic() + _PATIENCE_SECONDS, 0
    while calm < 4:
        if time.monotonic() > deadline:
            raise UserError("The window did not finish loading. Check that the images' drive is connected.")
        QApplication.processEvents()
        if window.opening or (window.context and not window.context.is_idle):
            calm = 0
            time.sleep(0.01)
        else:
            calm += 1
            window.grab()
