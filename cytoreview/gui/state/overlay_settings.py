"""Which of the model's numbers the views show, and from where on a cell is flagged."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QTimer, Signal

from cytoreview.gui.state.preferences import Preferences, project_key
from cytoreview.gui.state.session import Session
from cytoreview.project.cell_columns import Ids
from cytoreview.wording import percent
from training.stats.calibration import Floats
from training.stats.flagging import EVEN_ODDS

_ALL_NUMBERS = "all_numbers"
_LONGEST_TITLE = 10  # letters
_PAUSE_MS = 500  # after the slider's last move, until the threshold is saved


class ShownScore(NamedTuple):
    probability: float
    flagged: bool
    title: str  # of its class, where that differs from cell to cell
    just_under: bool = False  # it rounds to the threshold, but does not reach it
    unfamiliar: bool = False

    @property
    def text(self) -> str:
        if self.unfamiliar:  # a low number would read as benign
            return "?"
        title = self.title if len(self.title) <= _LONGEST_TITLE else f"{self.title[: _LONGEST_TITLE - 1]}…"
        sign = "<" if self.just_under else ""
        return f"{title} {sign}{percent(self.probability)}".lstrip()


class OverlaySettings(QObject):
    changed = Signal()
    flags_changed = Signal()  # by another threshold or class

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(session)
        self._session = session
        self._preferences = preferences
        self.visible = True
        self.shows_all_numbers = preferences.get(_ALL_NUMBERS) == "yes"  # and labels, on the slide
        self._chosen: str | None = None
        self._tried: float | None = None  # a threshold that is not saved yet
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._save_threshold)
        self._take_over_remembered_threshold(preferences)

    def _take_over_remembered_threshold(self, preferences: Preferences) -> None:
        """Before projects stored their threshold, each user's window remembered it."""
        key = project_key("thresholds", self._session.folder)
        remembered = preferences.get(key)
        if remembered.isdecimal() and self._session.snapshot.settings.threshold is None:
            self._tried = min(max(int(remembered), 1), 99) / 100
            self._save_threshold(then=lambda: preferences.set(key, ""))

    @property
    def threshold(self) -> float:
        scores = self._session.model.scores
        if self._tried is not None:
            return self._tried
        return scores.threshold_in(self._session.snapshot.settings) if scores else EVEN_ODDS

    @property
    def is_threshold_the_users(self) -> bool:
        return self._tried is not None or self._session.snapshot.settings.threshold is not None

    @property
    def target(self) -> int | None:
        """The model's column that is shown, or None for each cell's most likely class."""
        scores = self._session.model.scores
        if scores is None:
            return None
        if self._chosen is None:
            return scores.classes.positive
        return scores.columns.index(self._chosen) if self._chosen in scores.columns else None

    def score_of(self, cell_id: int) -> ShownScore | None:
        return self.scores_of(np.array([cell_id]))[0]

    def scores_of(self, ids: Ids) -> list[ShownScore | None]:
        """Much quicker than asking for each in turn."""
        table = self._session.score_table
        if table is None:
            return [None] * len(ids)
        threshold = self.threshold
        rounded_threshold = f"{threshold:.0%}"
        is_one_class_shown = self.target is not None
        titles = [""] * len(ids)
        if not is_one_class_shown:
            titles = [self._session.scheme.title(table.scores.columns[each]) for each in table.most_likely(ids)[0]]
        facts = self.probabilities(ids).tolist(), self.flagged(ids).tolist(), titles, self.unfamiliar(ids).tolist()
        shown: list[ShownScore | None] = []
        for probability, is_flagged, title, is_unfamiliar in zip(*facts, strict=True):
            if math.isnan(probability):
                shown.append(None)
                continue
            just_under = is_one_class_shown and probability < threshold and percent(probability) == rounded_threshold
            shown.append(ShownScore(probability, is_flagged, title, just_under, is_unfamiliar))
        return shown

    def probabilities(self, ids: Ids) -> Floats:
        """What `score_of` shows for each of many cells, with NaN for none."""
        table = self._session.score_table
        target = self.target
        if table is None:
            return np.full(len(ids), np.nan)
        return table.most_likely(ids)[1] if target is None else table.values[target][ids]

    def flagged(self, ids: Ids) -> NDArray[np.bool_]:
        return self.flag_rule()(ids)

    def flag_rule(self) -> Callable[[Ids], NDArray[np.bool_]]:
        """`flagged` with the scores, class and threshold of this moment, for work on a thread."""
        table = self._session.score_table
        target = self.target
        threshold = self.threshold
        if table is None or target is None:
            return lambda ids: np.zeros(len(ids), bool)
        return lambda ids: table.reach(ids, target, threshold)

    def unfamiliar(self, ids: Ids) -> NDArray[np.bool_]:
        return self.unfamiliar_rule()(ids)

    def unfamiliar_rule(self) -> Callable[[Ids], NDArray[np.bool_]]:
        """`unfamiliar` with the scores of this moment, for work on a thread."""
        table = self._session.score_table
        if table is None:
            return lambda ids: np.zeros(len(ids), bool)
        return table.are_unfamiliar

    def for_the_reader(self, ids: Ids) -> NDArray[np.bool_]:
        """The flagged and the unfamiliar cells, which no type hides."""
        return self.flagged(ids) | self.unfamiliar(ids)

    def set_visible(self, visible: bool) -> None:
        self.visible = visible
        self.changed.emit()

    def toggle_numbers(self) -> None:
        self.shows_all_numbers = not self.shows_all_numbers
        self._preferences.set(_ALL_NUMBERS, "yes" if self.shows_all_numbers else "no")
        self.changed.emit()

    def set_threshold(self, threshold: float) -> None:
        """The views follow at once. It is saved in the project once the slider rests, and then holds everywhere."""
        self._tried = threshold
        self._pause.start()
        self.flags_changed.emit()
        self.changed.emit()

    def use_own_threshold(self) -> None:
        """The model's."""
        self._pause.stop()
        self._tried = None
        self._session.edit("Use the model's threshold", lambda edit: edit.set_threshold(None))

    def save_if_waiting(self) -> None:
        if self._pause.isActive():
            self._save_threshold()

    def _save_threshold(self, then: Callable[[], object] = lambda: None) -> None:
        self._pause.stop()
        threshold = self._tried
        if threshold is None:
            return

        def forget() -> None:
            if self._tried == threshold:
                self._tried = None
                self.changed.emit()

        def saved(_: None) -> None:
            forget()
            then()

        self._session.edit("Set the threshold", lambda edit: edit.set_threshold(threshold), saved, forget)

    def show_class(self, name: str) -> None:
        """A name that the model lacks, such as "", stands for the most likely class."""
        self._chosen = name
        self.flags_changed.emit()
        self.changed.emit()
