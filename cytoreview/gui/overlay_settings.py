"""Which of the model's numbers the views show, and from where on a cell is flagged."""

import zlib
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.preferences import Preferences
from cytoreview.gui.session import Session
from cytoreview.project.records import Cell
from cytoreview.wording import percent


class ShownScore(NamedTuple):
    probability: float
    flagged: bool
    title: str  # of its class, where that differs from cell to cell

    @property
    def text(self) -> str:
        title = self.title if len(self.title) <= 10 else f"{self.title[:9]}…"
        return f"{title} {percent(self.probability)}".lstrip()


class OverlaySettings(QObject):
    changed = Signal()

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(session)
        self._session = session
        self.visible = True
        self._preferences, self._key = preferences, f"thresholds/{zlib.crc32(bytes(session.folder))}"
        remembered = preferences.get(self._key)
        self.threshold = min(max(int(remembered), 1), 99) / 100 if remembered.isdecimal() else 0.5
        self._chosen: str | None = None

    @property
    def target(self) -> int | None:
        """The model's column that is shown, or None for each cell's most likely class."""
        scores = self._session.model.scores
        if scores is None:
            return None
        if self._chosen is None:
            return scores.classes.positive
        return scores.columns.index(self._chosen) if self._chosen in scores.columns else None

    def score(self, cell: Cell) -> ShownScore | None:
        scores, probabilities = self._session.model.scores, self._session.probabilities(cell)
        if scores is None or probabilities is None:
            return None
        target, title = self.target, ""
        if target is None:
            target = scores.most_likely(probabilities)
            title = self._session.scheme.title(scores.columns[target])
        probability = float(probabilities[target])
        return ShownScore(probability, not title and probability >= self.threshold, title)

    def set_visible(self, visible: bool) -> None:
        self.visible = visible
        self.changed.emit()

    def set_threshold(self, threshold: float) -> None:
        self.threshold = threshold
        self._preferences.set(self._key, str(round(threshold * 100)))
        self.changed.emit()

    def show_class(self, name: str) -> None:
        """A name that the model lacks, such as "", stands for the most likely class."""
        self._chosen = name
        self.changed.emit()
