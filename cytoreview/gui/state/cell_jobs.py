"""Finding and scoring cells, which several features start."""

from dataclasses import replace
from pathlib import Path

from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.workflows.detection.spec import DETECT, DetectionOutcome, DetectRequest
from cytoreview.workflows.models.spec import PREDICT, PredictRequest


def score_cells(context: Context, model_file: Path | None = None) -> None:
    context.jobs.start(PREDICT, PredictRequest(str(model_file) if model_file else None))


def find_cells(context: Context, request: DetectRequest) -> None:
    """The new cells are then scored, if there is a model."""
    session = context.session

    def found(run: LastRun[DetectionOutcome]) -> None:
        if run.outcome and run.outcome.added and session.model.scores:
            # The scoring takes this run's place in the training view, and must not bury its problems.
            context.jobs.announce(replace(run, is_news=run.failed))
            context.jobs.start(PREDICT, PredictRequest(only_unscored=True))
        else:
            context.jobs.announce(run)

    def start() -> None:
        context.jobs.start(DETECT, replace(request, reader=session.reader), found)

    image_ids = session.snapshot.images if request.images is None else request.images
    context.signatures.ask_first("Search", image_ids, start)
