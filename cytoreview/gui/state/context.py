"""The state that all views of one open project share."""

from collections.abc import Mapping

from PySide6.QtGui import QAction

from cytoreview.gui.state.display import Display
from cytoreview.gui.state.editor import Editor
from cytoreview.gui.state.heat_maps import HeatMapSource
from cytoreview.gui.state.image_cache import Pictures
from cytoreview.gui.state.jobs import Jobs
from cytoreview.gui.state.outline_cache import Outlines
from cytoreview.gui.state.overlay_settings import OverlaySettings
from cytoreview.gui.state.panels import Panels
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.state.selection import Selection
from cytoreview.gui.state.session import Session
from cytoreview.gui.state.signatures import Signatures
from cytoreview.gui.state.tile_outlines import TileOutlines
from cytoreview.gui.state.training_settings import TrainingSettings
from cytoreview.gui.tasks.idle_steps import IdleSteps
from cytoreview.gui.tasks.worker import Worker
from cytoreview.workflows.screening.spec import ScreenRequest


class Context:
    def __init__(self, session: Session, preferences: Preferences, actions: Mapping[str, QAction]) -> None:
        self.session = session
        self.preferences = preferences
        self.actions = actions
        self.panels = Panels(preferences, session)
        self.selection = Selection(session)
        self.overlay = OverlaySettings(session, preferences)
        self.display = Display(session)
        self.pictures = Pictures(self.display, session)
        self.jobs = Jobs(session)
        self.training = TrainingSettings(self.jobs, preferences)
        self.unfinished_screening: ScreenRequest | None = None  # the last one, if it stopped or partly failed
        self.searches = Worker("searches", session)  # for whatever goes through all cells
        self.tile_loader = Worker("tiles", session)
        self.signatures = Signatures(session)
        self.editor = Editor(session, self.selection, self.pictures, self.signatures)
        self.heat_maps = HeatMapSource(session, self.selection, self.overlay)
        self.outlines = Outlines(session, self.selection, self.pictures, self.jobs)
        self.tile_outlines = TileOutlines(session)
        self.later = IdleSteps(session)

    @property
    def is_idle(self) -> bool:
        """Nothing is being read, saved or drawn."""
        workers = self.session.worker, self.pictures.worker, self.outlines.worker, self.tile_loader, self.searches
        return not (
            any(each.pending for each in (*workers, self.signatures.worker))
            or self.later.waiting
            or self.training.probe.running
        )

    def close(self) -> None:
        self.overlay.save_if_waiting()
        self.session.is_closing = True
        self.later.waiting.clear()
        for runner in (self.jobs.runner, self.training.probe, self.heat_maps.runner):
            runner.close()
        for worker in (self.outlines.worker, self.tile_loader, self.searches, self.signatures.worker):
            worker.close()
        self.pictures.close()
        self.session.close()
        self.session.deleteLater()
