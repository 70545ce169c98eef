"""The screening view, and what the Model menu does about cascades and screening."""

from pathlib import Path

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene, View
from cytoreview.gui.features.screening.dialogs import ComparisonDialog, ComparisonResults, ScreenDialog, ScreeningResult
from cytoreview.gui.features.screening.view import ScreeningView
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.screening.spec import (
    CASCADE,
    CASCADE_STUDY,
    SCREEN,
    CascadeRequest,
    CascadeStudyOutcome,
    ScreeningOutcome,
    ScreenRequest,
)
from training.cascade.card import MethodResult

SCREENING = View(
    "screening",
    "Screening",
    "Trade speed against misses, and screen slides in bulk",
    lambda host: ScreeningView(host.project),
    tab=82,
    key="Ctrl+7",
)


def fit_cascade(host: Host) -> None:
    host.show_view(SCREENING.name)
    host.project.jobs.start(CASCADE, CascadeRequest(device=host.project.training.device, test=False))


def screen(host: Host) -> None:
    jobs = host.project.jobs

    def review(request: ScreenRequest, summary: str, with_table: bool) -> None:
        options = ImportOptions()
        if with_table and request.patients:
            options = ImportOptions(patients_table=Path(request.patients), encoding=request.encoding)
        host.action("view:case").trigger()  # which does nothing for a blind reader
        host.receive([Path(summary)], options)

    def screened(request: ScreenRequest, run: LastRun[ScreeningOutcome]) -> None:
        outcome = run.outcome
        host.project.unfinished_screening = request if outcome is None or run.failed else None
        if outcome is None:
            jobs.announce(run)
            return
        host.say(run.line)
        result = ScreeningResult(host.widget, run.headline, outcome)
        result.accepted.connect(lambda: review(request, outcome.summary, result.with_table.isChecked()))

    def start(request: ScreenRequest) -> None:
        jobs.start(SCREEN, request, lambda run: screened(request, run))

    ScreenDialog(host.widget, host.project, start)


def compare_cascades(host: Host) -> None:
    jobs = host.project.jobs

    def compared(run: LastRun[CascadeStudyOutcome]) -> None:
        jobs.announce(run)
        if run.outcome:
            ComparisonResults(host.widget, run.outcome)

    ComparisonDialog(host.widget, host.project, lambda request: jobs.start(CASCADE_STUDY, request, compared))


def _sample_results(host: Host) -> None:
    methods = [
        MethodResult("single", None, 0.95, 0.01, 1.0, 0.0, 0.95),
        MethodResult("soft", 10, 0.94, 0.01, 0.31, 0.04, 0.94),
        MethodResult("sequential-adaboost", None, 0.92, 0.02, 0.48, 0.06, 0.93),
    ]
    ComparisonResults(host.widget, CascadeStudyOutcome(methods, [], 400, 120, True, "These figures are a sample."))


def _sample_screening(host: Host) -> None:
    problem = "slide_07.svs: the file is cut short. Copy it again."
    outcome = ScreeningOutcome("results/summary.csv", images=12, failed=1, cells=8400, flagged=31, problems=[problem])
    ScreeningResult(host.widget, outcome.describe().headline, outcome)


FEATURE = Feature(
    views=[SCREENING],
    commands=[
        Command(
            "fit_cascade", Menu.MODEL, 100, "Fit a screening cascade", fit_cascade, needs=[Need.NO_JOB, Need.MODEL]
        ),
        Command("screen", Menu.MODEL, 110, "Screen slides…", screen, needs=[Need.NO_JOB, Need.MODEL]),
        Command("cascade_study", Menu.MODEL, 120, "Compare kinds of cascade…", compare_cascades, needs=[Need.NO_JOB]),
    ],
    scenes={
        "screen-slides": Scene.of_command("screen"),
        "screening-results": Scene([_sample_screening]),
        "compare-cascades": Scene.of_command("cascade_study"),
        "cascade-results": Scene([_sample_results]),
    },
)
