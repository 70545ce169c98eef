"""What the window remembers between sittings, for this user."""

import zlib
from pathlib import Path

from PySide6.QtCore import QSettings


class Preferences:
    """With `stored` off nothing is read or written, so that screenshots don't depend on who takes them."""

    def __init__(self, *, stored: bool = True) -> None:
        self._settings = QSettings("CytoReview", "CytoReview") if stored else None
        self._values: dict[str, str] = {}

    def get(self, key: str, default: str = "") -> str:
        stored = self._settings.value(key, "") if self._settings else ""
        return self._values.get(key, str(stored)) or default

    def set(self, key: str, value: str) -> None:
        self._values[key] = value
        if self._settings:
            self._settings.setValue(key, value)


def project_key(name: str, folder: Path) -> str:
    """For what is remembered about one project."""
    return f"{name}/{zlib.crc32(bytes(folder))}"
