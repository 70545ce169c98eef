"""Recalibrating the model in use: the cells to label for it, and its reliability before and after."""

from PySide6.QtWidgets import QWidget

from cytoreview.errors import explain
from cytoreview.gui.charts.calibration import ReliabilityChart
from cytoreview.gui.feature import Host
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import STRETCH, Banner, button, column, row, text
from cytoreview.gui.widgets.messages import Dialog, show_error
from cytoreview.project.cell_columns import Ids
from cytoreview.review.calibration import review_recalibration
from cytoreview.review.drift import Drift
from cytoreview.review.model_text import describe_recalibration, describe_threshold
from cytoreview.review.recalibration import WANTED_CELLS, cells_to_label, labelled_for_recalibration, scored_out_of_fold
from cytoreview.review.trust import NOT_PROBABILITIES
from cytoreview.wording import counted
from cytoreview.workflows.models.spec import RECALIBRATE, RecalibrateRequest, RecalibrationOutcome
from training.card import ModelCard
from training.stats.recalibration import FEWEST_CELLS

_MORE_CELLS = 30  # that are picked once there are enough
_ABOUT = (
    "A model from another lab is often too sure or too timid here, since your stain differs, and so does your share of "
    f"abnormal cells. About {WANTED_CELLS} labelled cells correct its probabilities. The network is not trained again, "
    "and the present model stays in the list of models."
)
_ABOUT_SCORES = (
    f"{NOT_PROBABILITIES} About {WANTED_CELLS} labelled cells turn them into probabilities. The network is not "
    "trained again, and the cases' own probabilities stay as they are."
)
_PICKED = 'Picked for recalibrating. Label them all, and then choose "Recalibrate" in the Model menu again.'


class RecalibrationPage(QWidget):
    def __init__(self, again: QWidget, margin: int = 14) -> None:
        super().__init__()
        self.heading = text(role="title")
        self.words = text(wrap=True)
        self.warnings = Banner(folds=False)
        self.before = ReliabilityChart("before", "recalibrating", names_cells=False)
        self.after = ReliabilityChart("after", "recalibrating", names_cells=False)
        page = column(
            row(self.heading, STRETCH, again),
            self.words,
            self.warnings,
            row(self.before, self.after),
            margins=(margin, 8, margin, 8),
        )
        page.setStretch(3, 1)
        self.setLayout(page)

    def show_card(self, card: ModelCard, drift: Drift | None = None) -> None:
        review = review_recalibration(card)
        assert review is not None
        self.heading.setText(f"Recalibrated on {counted(len(review.after.labels), 'cell')}")
        sentences = [describe_recalibration(review), describe_threshold(card)]
        if drift and not drift.has_drifted:
            sentences.append(drift.words)
        self.words.setText("\n".join(filter(None, sentences)))
        warnings = list(card.warnings)
        if drift and drift.has_drifted:
            warnings.insert(0, drift.words)
        self.warnings.show_messages(warnings)
        self.before.view.show()
        self.after.view.show()
        self.before.show_answers(review.before)
        self.after.show_answers(review.after)


class RecalibrateDialog(Dialog):
    def __init__(self, host: Host, labelled: int, picked: Ids) -> None:
        super().__init__(host.widget, "Recalibrate the model for this lab", "Recalibrate")
        self._host = host
        self._picked = picked
        self.pick = button(f"Show {counted(len(picked), 'cell')} to label", self._show_cells)
        if len(picked):
            self.buttons.addButton(self.pick, self.buttons.ButtonRole.ActionRole)
        self.accept_button.setEnabled(labelled >= FEWEST_CELLS)
        progress = f"So far you have labelled {counted(labelled, 'cell')} that the model has not trained on."
        if labelled < FEWEST_CELLS:
            progress += f" It needs {FEWEST_CELLS} at least."
        self.progress = text(progress, "strong", wrap=True)
        self.accepted.connect(lambda: _start(host))
        scores = host.project.session.model.scores
        about = _ABOUT_SCORES if scores and not scores.card.gives_probabilities else _ABOUT
        self.present(text(about, "muted", wrap=True), self.progress)
        if labelled < FEWEST_CELLS:
            self.pick.setDefault(True)

    def _show_cells(self) -> None:
        self.reject()
        self._host.show_cells(self._picked.tolist(), _PICKED)


def recalibrate(host: Host) -> None:
    view = host.project.session.view()
    table = view.score_table
    if table is None:
        return

    def choose() -> tuple[int, Ids]:
        is_from_here = table.scores.model.test_results_path.exists()
        out_of_fold = scored_out_of_fold(table.scores.model, table.scores.card)
        labelled, _ = labelled_for_recalibration(
            view.snapshot, table.scores.classes, is_from_here=is_from_here, out_of_fold=out_of_fold
        )
        return len(labelled), cells_to_label(view.snapshot, table, max(WANTED_CELLS - len(labelled), _MORE_CELLS))

    latest(
        host.project.session,
        host.project.searches,
        choose,
        lambda found: RecalibrateDialog(host, *found),
        lambda error: show_error(host.widget, "No cells can be chosen", explain(error)),
        topic="recalibrating",
    )


def _start(host: Host) -> None:
    jobs = host.project.jobs

    def ended(run: LastRun[RecalibrationOutcome]) -> None:
        jobs.announce(run)
        if run.outcome and run.outcome.in_use:
            host.show_view("calibration")

    jobs.start(RECALIBRATE, RecalibrateRequest(use=True, device=host.project.training.device), ended)
