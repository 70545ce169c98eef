"""Fetches heat maps for the selected cell from a child process, which lives only while they are shown."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from cytoreview.gui.state.overlay_settings import OverlaySettings
from cytoreview.gui.state.selection import Selection
from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.job_runner import JobRunner
from cytoreview.review.crop_boxes import Box, crop_box
from cytoreview.workflows.jobs.job import Failure
from cytoreview.workflows.models.spec import HEAT_MAPS, HeatMapRequest, HeatMaps, HeatMapsRequest

_OPACITY = 135  # the whole crop is tinted, so that no spot passes for stain


class HeatMapSource(QObject):
    changed = Signal()

    def __init__(self, session: Session, selection: Selection, overlay: OverlaySettings) -> None:
        super().__init__(session)
        self._session = session
        self._selection = selection
        self._overlay = overlay
        self.runner = JobRunner(self)
        self.shown = False
        self._steps = 0  # from the combination, through the exits in order
        self._answer: HeatMaps | None = None
        self._waiting = False
        self.runner.answered.connect(self._receive)
        self.runner.ended.connect(self._ended)
        session.model_changed.connect(self._restart)
        for signal in (selection.changed, session.cells_changed, overlay.changed):
            signal.connect(self._ask)

    def toggle(self) -> None:
        self.shown = not self.shown
        self._restart()

    def next_exit(self) -> None:
        if not self.shown:
            self.toggle()
        self._steps += 1
        self.changed.emit()

    @property
    def caption(self) -> str:
        scores = self._session.model.scores
        request = self._wanted()
        if scores is None or request is None:
            return ""
        if self._answer is None or self._answer.request != request:
            return "Making the heat map…"
        title = self._session.scheme.title(scores.columns[request.target])
        exits = scores.card.exit_names
        return f"Yellow areas suggest {title} ({exits[self._steps % len(exits) - 1]})"

    def picture(self) -> tuple[Box, QImage] | None:
        """The heat map of the selected cell, and the square of the image that it covers."""
        answer = self._answer
        if answer is None or answer.request != self._wanted() or not answer.maps:
            return None
        heat = np.frombuffer(answer.maps[self._steps % len(answer.maps) - 1], np.uint8)
        colours = pg.colormap.get("viridis").getLookupTable(nPts=256, alpha=False)
        pixels = np.column_stack([colours[heat], np.full(len(heat), _OPACITY)]).astype(np.uint8)
        image = QImage(pixels.data, answer.size, answer.size, QImage.Format.Format_RGBA8888).copy()
        return Box(*answer.request.box), image

    def _wanted(self) -> HeatMapRequest | None:
        """For the class that the overlay shows, or else the cell's most likely one."""
        cell = self._selection.cell
        scores = self._session.model.scores
        target = self._overlay.target
        if not self.shown or cell is None or scores is None or self._session.hides(cell):
            return None
        if target is None:
            probabilities = self._session.probabilities(cell)
            target = 0 if probabilities is None else scores.most_likely(probabilities)
        elif target >= len(scores.classes.names):  # a grade
            target = scores.classes.positive or 0
        x, y, side = crop_box(cell, self._session.image_of(cell), scores.card.source)
        return HeatMapRequest(cell.image_id, (x, y, side), target, cell.plane)

    def _restart(self) -> None:
        self.runner.close()
        self._answer = None
        self._waiting = False
        self._steps = 0
        scores = self._session.model.scores
        if self.shown and scores:
            self.runner.start(HEAT_MAPS, HeatMapsRequest(str(scores.model.path)), self._session.folder)
        self._ask()

    def _ask(self) -> None:
        """One request at a time, so that stepping quickly through cells builds no queue."""
        wanted = self._wanted()
        if wanted and not self._waiting and (self._answer is None or self._answer.request != wanted):
            self._waiting = True
            self.runner.send(wanted)
        self.changed.emit()

    def _receive(self, answer: HeatMaps) -> None:
        self._answer = answer
        self._waiting = False
        self._ask()

    def _ended(self, job: object, ending: object) -> None:
        self.shown = False
        self.changed.emit()
        if isinstance(ending, Failure):
            self._session.failed.emit("There is no heat map", ending.text)
