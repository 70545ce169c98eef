"""How the next training will run, and on what."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from cytoreview.errors import UserError
from cytoreview.gui.state.jobs import Jobs, NotReadyError
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.job_runner import JobRunner
from cytoreview.project.store import Project
from cytoreview.review.outcomes import count_outcomes
from cytoreview.workflows.maintenance.spec import HARDWARE, HardwareRequest
from cytoreview.workflows.models.outcomes.plan import FEWEST_PATIENTS, cases_with_outcomes, require_enough
from cytoreview.workflows.models.plan import plan_training
from cytoreview.workflows.models.spec import TrainRequest
from training.events import Hardware
from training.recipe import DeviceChoice, Preset, Recipe, make_recipe

NOT_ENOUGH = "There is not enough to train on yet"
_OR_FROM_OUTCOMES = (
    'Or learn from the outcomes, which need no labels: in the Training view, choose "The cases\' outcomes".'
)


class TrainingSettings(QObject):
    changed = Signal()

    def __init__(self, jobs: Jobs, preferences: Preferences) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._preferences = preferences
        self.preset: Preset = "quick"
        self.changes: dict[str, Any] = {}  # to the preset's recipe
        self.device: DeviceChoice = "auto"
        self.from_outcomes = False
        self.follow_up_only = False
        self.screened: str | None = None  # a results folder, with the table of its cases' outcomes
        self.patients: str | None = None
        self.encoding: str | None = None
        self.probe = JobRunner(self)
        self.probe.changed.connect(self.changed)
        jobs.changed.connect(self.changed)  # a running job says what it runs on

    @property
    def hardware(self) -> Hardware | None:
        return self._jobs.runner.hardware or self.probe.hardware

    @property
    def weights_folder(self) -> str | None:
        return self._preferences.get("weights_folder") or None

    def request(self) -> TrainRequest:
        """Raises `TrainingError` if the settings do not fit together."""
        request = TrainRequest(make_recipe(self.preset, **self.changes), self.device, self.weights_folder)
        if not self.from_outcomes:
            return request
        request = replace(request, from_outcomes=True, follow_up_only=self.follow_up_only)
        if not self.screened:
            return request
        return replace(request, screened=self.screened, patients=self.patients, encoding=self.encoding)

    def find_hardware(self) -> None:
        if self.hardware is None and not self._jobs.runner.running:
            self.probe.start(HARDWARE, HardwareRequest())


def enough_labels_for(recipe: Recipe, *, offers_outcomes: bool = False) -> Callable[[Project], None]:
    """A `check` for a job that trains."""

    def check(project: Project) -> None:
        snapshot = project.snapshot()
        try:
            plan_training(snapshot, recipe.seed)
        except UserError as error:
            message = str(error)
            if offers_outcomes and min(count_outcomes(snapshot)) >= FEWEST_PATIENTS:
                message += f" {_OR_FROM_OUTCOMES}"
            raise NotReadyError(NOT_ENOUGH, message) from error

    return check


def enough_to_train_on(request: TrainRequest) -> Callable[[Project], None]:
    """A `check` for training from labels or from outcomes."""
    if not request.from_outcomes:
        return enough_labels_for(request.recipe, offers_outcomes=True)

    def check(project: Project) -> None:
        if request.screened:  # only the job reads those results
            return
        try:
            require_enough(*cases_with_outcomes(project.snapshot(), follow_up_only=request.follow_up_only))
        except UserError as error:
            raise NotReadyError(NOT_ENOUGH, str(error)) from error

    return check
