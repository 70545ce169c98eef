"""Retrains a quick model in the background after every so many labels."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QSpinBox

from cytoreview.gui.feature import Host
from cytoreview.gui.state.preferences import project_key
from cytoreview.gui.state.training_settings import enough_labels_for
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.gui.widgets.basic import described, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.workflows.models.spec import TRAIN, TrainingOutcome, TrainRequest
from training.card import ModelCard
from training.recipe import Recipe, make_recipe


def set_up_retraining(host: Host) -> None:
    dialog = Dialog(host.widget, "Retrain by itself", "Set")
    every = QSpinBox(maximum=5000, singleStep=25, prefix="After every ", suffix=" labels")
    described(every, "Labels between retrains")
    every.setSpecialValueText("Never")
    every.setValue(_labels_between_retrains(host))
    dialog.accepted.connect(lambda: host.preferences.set(_preference(host), str(every.value())))
    about = (
        "A quick model trains in the background, and is put in use unless it is worse than the present one. Only a "
        "quick model is ever replaced in this way."
    )
    dialog.present(text(about, "muted", wrap=True), every)
    every.selectAll()


def _preference(host: Host) -> str:
    return project_key("retrain_after", host.project.session.folder)


def _labels_between_retrains(host: Host) -> int:
    """0 for never."""
    stored = host.preferences.get(_preference(host))
    return int(stored) if stored.isdecimal() else 0


def _may_be_replaced(model: ModelCard) -> bool:
    """Any other model took long to make, or was chosen with care."""
    return model.recipe.preset == "quick" and not (model.cascade or model.outcomes)


def _as_of_today(recipe: Recipe) -> Recipe:
    """An earlier release's `quick` is several times slower, so only the user's own choices are kept of it."""
    if recipe.pixel_features:
        return recipe
    return make_recipe(
        "quick", backbone=recipe.backbone, loss=recipe.loss, seed=recipe.seed, sensitivity=recipe.sensitivity
    )


class Retraining(QObject):
    def __init__(self, host: Host) -> None:
        super().__init__(host.project.session)
        self._host = host
        self._new_labels = 0
        host.project.editor.labelled.connect(self._labelled)

    def _labelled(self, count: int) -> None:
        context = self._host.project
        self._new_labels += count
        interval = _labels_between_retrains(self._host)
        if not interval or self._new_labels < interval:
            return
        if context.jobs.is_busy or context.jobs.is_quiet:
            return
        scores = context.session.model.scores
        if scores and (scores.model.is_locked or not _may_be_replaced(scores.card)):
            return
        recipe = _as_of_today(scores.card.recipe) if scores else make_recipe("quick")
        request = TrainRequest(recipe, context.training.device, context.training.weights_folder)
        self._new_labels = 0
        context.jobs.start(TRAIN, request, self._retrained, check=enough_labels_for(recipe), is_quiet=True)

    def _retrained(self, run: LastRun[TrainingOutcome]) -> None:
        sentence = f"Retraining by itself: {run.headline[0].lower()}{run.headline[1:]}."
        if run.failed and run.details:
            sentence += f" {run.details[0]}"
        self._host.say(sentence)
