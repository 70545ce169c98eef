"""Starts the long work on a project, and keeps how the last run ended."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from cytoreview.errors import UserError
from cytoreview.gui.job_runner import JobRunner
from cytoreview.gui.preferences import Preferences
from cytoreview.gui.session import Session
from cytoreview.project.store import Project
from cytoreview.wording import counted, without_flags
from cytoreview.workflows import jobs
from cytoreview.workflows.analysis_text import (
    describe_adaptation,
    describe_detection,
    describe_measuring,
    describe_screening,
)
from cytoreview.workflows.model_text import describe_comparison
from cytoreview.workflows.outcomes import (
    AdaptationOutcome,
    CascadeOutcome,
    CascadeStudyOutcome,
    CascadeStudyRequest,
    DetectionOutcome,
    LearningCurve,
    MeasuringOutcome,
    ScoringOutcome,
    ScreeningOutcome,
    ScreenRequest,
    StudyOutcome,
    TrainingOutcome,
    TrainRequest,
)
from cytoreview.workflows.training_plan import plan_training
from training.errors import TrainingError
from training.events import Hardware
from training.recipe import DeviceChoice, Preset, make_recipe

_UNCHANGED = "Your labels and the last model are as they were."
_TITLES = {
    jobs.TrainJob: "Training",
    jobs.StudyJob: "The study",
    jobs.DetectJob: "Finding cells",
    jobs.MeasureJob: "Measuring",
    jobs.AdaptJob: "Adapting the detector",
    jobs.CascadeJob: "Fitting the cascade",
    CascadeStudyRequest: "The comparison",
    ScreenRequest: "Screening",
    jobs.LooksJob: "Looking at the cells",
    jobs.CurveJob: "The learning curve",
}


@dataclass(frozen=True)
class LastRun:
    headline: str
    details: tuple[str, ...] = ()
    failed: bool = False
    needs_weights: bool = False
    set_aside: bool = False  # the new model was worse, and is not in use
    is_news: bool = False  # the details are shown nowhere else
    outcome: object = None
    job: jobs.Job | None = None


class TrainingControl(QObject):
    changed = Signal()
    ended = Signal(object)  # a LastRun

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(session)
        self._session, self._preferences = session, preferences
        self.runner, self.probe = JobRunner(self), JobRunner(self)
        self.preset: Preset = "quick"
        self.changes: dict[str, Any] = {}
        self.device: DeviceChoice = "auto"
        self.last_run: LastRun | None = None
        self._model_before: object = None
        self.quiet_job: jobs.Job | None = None  # one that nobody asked for, and that must disturb nobody
        self.runner.changed.connect(self.changed)
        self.probe.changed.connect(self.changed)
        self.runner.ended.connect(self._job_ended)

    @property
    def hardware(self) -> Hardware | None:
        return self.runner.hardware or self.probe.hardware

    @property
    def weights_folder(self) -> str | None:
        return self._preferences.get("weights_folder") or None

    @property
    def is_training(self) -> bool:
        return self.runner.running and isinstance(self.runner.job, jobs.TrainJob)

    def find_hardware(self) -> None:
        if self.hardware is None and not self.runner.running:
            self.probe.start(jobs.HardwareJob())

    def train(self) -> None:
        try:
            recipe = make_recipe(self.preset, **self.changes)
        except TrainingError as error:
            self._report(LastRun("Training could not start", (str(error),), failed=True))
            return
        request = TrainRequest(recipe, self.device, self.weights_folder)
        self.start(jobs.TrainJob(str(self._session.folder), request))

    def score(self, model_file: Path | None = None) -> None:
        self.start(jobs.PredictJob(str(self._session.folder), str(model_file) if model_file else None))

    def close(self) -> None:
        self.runner.close()
        self.probe.close()

    def start(self, job: jobs.Job) -> None:
        if not self.runner.running:
            self.last_run, self._model_before = None, self._session.snapshot.models
            # Queued behind the labels that are still being saved, so that the run includes them.
            self._session.read(
                lambda project: _obstacle(project, job),
                lambda found: self._launch(job, found),
                "The project cannot be read",
            )

    def _launch(self, job: jobs.Job, obstacle: str | None) -> None:
        if obstacle:
            self._report(LastRun("There is not enough to train on yet", (obstacle,), failed=True, job=job))
        else:
            self.runner.start(job)

    def _job_ended(self, job: jobs.Job, ending: jobs.Ending | None) -> None:
        def reloaded() -> None:
            self._report(replace(self._describe(job, ending), job=job))
            if isinstance(ending, DetectionOutcome) and ending.added and self._session.model.scores:
                self.score()

        self._session.reload(reloaded)

    def _describe(self, job: jobs.Job, ending: jobs.Ending | None) -> LastRun:
        work = _TITLES.get(type(job), "Scoring")
        match ending:
            case TrainingOutcome():
                problems = ending.scoring.problems
                verdict = [describe_comparison(ending.comparison, ending.in_use)] if ending.comparison else []
                headline = "Training finished" if ending.in_use else "Training finished, but the last model stays"
                return LastRun(headline, (*problems, *verdict), failed=bool(problems), set_aside=not ending.in_use)
            case StudyOutcome():
                return LastRun("The study finished")
            case DetectionOutcome():
                details = (*ending.problems, *map(without_flags, ending.warnings))
                return LastRun(describe_detection(ending), details, failed=bool(ending.problems))
            case MeasuringOutcome():
                return LastRun(describe_measuring(ending), tuple(ending.problems), failed=bool(ending.problems))
            case AdaptationOutcome():
                next_step = (
                    "Find cells, or measure all cells, to apply it. Find cells also offers the standard detector."
                )
                details = (*describe_adaptation(ending), *self.runner.notices, *ending.problems[:3], next_step)
                return LastRun("The adapted detector is in use", details, is_news=True)
            case CascadeOutcome():
                is_draft = ending.card.cascade is None or ending.card.cascade.test is None
                headline = (
                    "The cascade is fitted: choose its setting" if is_draft else "The cascade is tested, and in use"
                )
                return LastRun(headline, tuple(ending.problems), failed=bool(ending.problems))
            case CascadeStudyOutcome():
                return LastRun("The comparison finished", outcome=ending)
            case LearningCurve():
                return LastRun("The learning curve is ready", outcome=ending)
            case jobs.Done():
                return LastRun(f"{work} finished", outcome=ending)
            case ScreeningOutcome():
                details = (*ending.problems[:5], *map(without_flags, ending.warnings))
                return LastRun(describe_screening(ending), details, outcome=ending)
            case ScoringOutcome():
                details = (*ending.problems, *ending.warnings)
                return LastRun(f"Scored {counted(ending.cells, 'cell')}", details, failed=bool(ending.problems))
        if self._session.snapshot.models != self._model_before:  # stopped just after its last step
            return LastRun(f"{work} finished")
        if isinstance(ending, jobs.Failure):
            return LastRun(f"{work} failed", (without_flags(ending.text), _UNCHANGED), True, ending.needs_weights)
        if isinstance(job, jobs.DetectJob | jobs.MeasureJob | ScreenRequest):
            return LastRun(f"{work} was stopped. What it had saved stays")
        return LastRun(f"{work} was cancelled. {_UNCHANGED}")

    def _report(self, last_run: LastRun) -> None:
        self.last_run = last_run
        self.ended.emit(last_run)
        self.changed.emit()


def _obstacle(project: Project, job: jobs.Job) -> str | None:
    """What the child would say too, but only after the seconds that it takes to start."""
    if isinstance(job, jobs.TrainJob | jobs.StudyJob):
        snapshot = project.snapshot()
        try:
            plan_training(snapshot, job.request.recipe.seed)
        except UserError as error:
            return str(error)
    return None
