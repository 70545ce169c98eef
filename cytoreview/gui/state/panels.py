"""Which of the window's panels are open. A panel that the user has folded or opened stays so in the next sitting."""

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.preferences import Preferences

LIST = "list"  # of images
WORKLIST = "worklist"
INSPECTOR = "inspector"
LEGEND = "legend"
CHARTS = "charts"
IN_PLACE = "in_place"
HISTORY = "history"  # of the patient

_OPEN_AT_FIRST = (WORKLIST, INSPECTOR, HISTORY)
_OPEN_WITH_ROOM = (LIST, LEGEND)
_ROOMY_FROM = 1700  # pixels of the window's width


class Panels(QObject):
    changed = Signal()

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.is_roomy = False
        self.is_picture_only = False  # every panel is out of the way, for now

    def is_open(self, name: str) -> bool:
        if self.is_picture_only:
            return False
        if chosen := self._preferences.get(f"panel/{name}"):
            return chosen == "open"
        return name in _OPEN_AT_FIRST or (name in _OPEN_WITH_ROOM and self.is_roomy)

    def set_open(self, name: str, is_open: bool) -> None:
        self._preferences.set(f"panel/{name}", "open" if is_open else "folded")
        self.is_picture_only = False
        self.changed.emit()

    def toggle(self, name: str) -> None:
        self.set_open(name, not self.is_open(name))

    def show_picture_only(self, is_picture_only: bool) -> None:
        if is_picture_only != self.is_picture_only:
            self.is_picture_only = is_picture_only
            self.changed.emit()

    def follow_width(self, window_width: int) -> None:
        is_roomy = window_width >= _ROOMY_FROM
        if is_roomy != self.is_roomy:
            self.is_roomy = is_roomy
            self.changed.emit()
