"""The training and models views, and the Model menu."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene, View
from cytoreview.gui.features.training.learning_curve import LearningCurveDialog
from cytoreview.gui.features.training.models_view import ModelsView
from cytoreview.gui.features.training.retraining import Retraining, set_up_retraining
from cytoreview.gui.features.training.view import TrainingView
from cytoreview.gui.state.cell_jobs import score_cells
from cytoreview.gui.state.training_settings import enough_to_train_on
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.gui.widgets.messages import confirm
from cytoreview.gui.widgets.saving import ask_where
from cytoreview.project.store import Project
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.models.library import copy_model
from cytoreview.workflows.models.spec import (
    CURVE,
    TRAIN,
    CurvePoint,
    CurveRequest,
    LearningCurve,
    TrainingOutcome,
)
from training.errors import TrainingError

_MODEL_FILTER = "CytoReview models (*.safetensors);;All files (*)"

TRAINING = View(
    "training",
    "Training",
    "Train a model on your labels, or on the cases' outcomes",
    lambda host: TrainingView(host.project),
    tab=50,
    key="Ctrl+3",
    is_built_early=True,
    shows_failed_jobs=True,
)
MODELS = View(
    "models",
    "Models",
    "Every model of this project, and which is in use",
    lambda host: ModelsView(host.project),
    tab=80,
    key="Ctrl+5",
)


def train(host: Host) -> None:
    jobs = host.project.jobs
    try:
        request = host.project.training.request()
    except TrainingError as error:
        jobs.announce(LastRun("Training could not start", (str(error),), failed=True))
        return

    def trained(run: LastRun[TrainingOutcome]) -> None:
        jobs.announce(run)
        if run.outcome and run.outcome.is_set_aside:
            detail = f"{run.details[-1]} You can still choose it in the list of models."
            confirm(host.widget, run.headline, detail, "Open the list", lambda: host.show_view(MODELS.name))

    jobs.start(TRAIN, request, trained, check=enough_to_train_on(request))


def draw_learning_curve(host: Host) -> None:
    context = host.project

    def drawn(run: LastRun[LearningCurve]) -> None:
        context.jobs.announce(run)
        if run.outcome:
            LearningCurveDialog(host.widget, run.outcome)

    context.jobs.start(CURVE, CurveRequest(context.training.weights_folder), drawn)


def load_model(host: Host) -> None:
    if name := QFileDialog.getOpenFileName(host.widget, "Use a model file", "", _MODEL_FILTER)[0]:
        score_cells(host.project, Path(name))


def save_model(host: Host) -> None:
    session = host.project.session
    model = session.snapshot.model_in_use
    if model is None:
        return
    path = ask_where(host.widget, "Save the model", "model.safetensors", _MODEL_FILTER, (".safetensors",))
    if path is None:
        return

    def save(project: Project) -> None:
        refuse_project_file(project, project.snapshot(), path)
        copy_model(model.path, path)

    session.read(save, lambda _: host.say(f"Saved {path}."), "The model was not saved")


def choose_weights(host: Host) -> None:
    if folder := QFileDialog.getExistingDirectory(host.widget, "The folder of pretrained weights"):
        host.preferences.set("weights_folder", folder)
        host.say("The weights folder is set. Press Train to use it.")
        if host.context:
            host.context.training.changed.emit()


def _opened(host: Host) -> None:
    """Train goes on as the model in use was made, so that it does not drop the outcomes unasked."""
    scores = host.project.session.model.scores
    host.project.training.from_outcomes = bool(scores and scores.card.outcomes)
    Retraining(host)


def _sample_curve(host: Host) -> None:
    points = [CurvePoint(50, 0.74, 0.66, 0.81), CurvePoint(100, 0.83, 0.77, 0.88), CurvePoint(200, 0.88, 0.83, 0.92)]
    LearningCurveDialog(host.widget, LearningCurve(points, 160, is_rising=True))


# fmt: off
FEATURE = Feature(
    views=[TRAINING, MODELS],
    commands=[
        Command("train", Menu.MODEL, 0, "Train", train, "Ctrl+T", [Need.NO_JOB]),
        Command("score", Menu.MODEL, 10, "Score all cells", lambda host: score_cells(host.project), "P",
                [Need.NO_JOB, Need.MODEL]),
        Command("cancel", Menu.MODEL, 20, "Cancel", lambda host: host.project.jobs.runner.cancel(), needs=[Need.JOB]),
        Command("auto_train", Menu.MODEL, 40, "Retrain by itself…", set_up_retraining),
        Command("curve", Menu.MODEL, 50, "Do more labels help?", draw_learning_curve, needs=[Need.NO_JOB]),
        Command("load_model", Menu.MODEL, 200, "Use a model file…", load_model, needs=[Need.NO_JOB]),
        Command("save_model", Menu.MODEL, 210, "Save the model as…", save_model, needs=[Need.MODEL]),
        Command("weights_folder", Menu.MODEL, 220, "Choose a weights folder…", choose_weights, needs=[]),
    ],
    scenes={"retrain": Scene.of_command("auto_train"), "learning-curve": Scene([_sample_curve])},
    on_open=_opened,
)
# fmt: on
