"""The training view: settings, progress, learning curves, and the cells that a model rests on."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from cytoreview.gui.charts.curves import Curves
from cytoreview.gui.features.training.setup_panel import SetupPanel
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.training_settings import NOT_ENOUGH
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    ElidedText,
    button,
    card,
    clear_layout,
    column,
    frame,
    row,
    scrolled,
    section,
    text,
    tooltip,
)
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.review.model_text import outcome_figures
from cytoreview.review.outcome_text import advice_on, describe_sources, why_no_probability
from cytoreview.review.outcomes import REPORTED_RULE, count_outcomes
from cytoreview.wording import counted, duration, listed, local_time
from cytoreview.workflows.models.spec import TRAIN
from training.card import ModelCard
from training.events import Epoch
from training.outcomes.card import OutcomeCard
from training.stats.splits import SIDES

_ABOUT_THE_SPLIT = (
    "The patients are divided into three groups. The model learns from the training patients, its settings are chosen "
    "on the validation patients, and its figures are measured on the test patients."
)


def _case_lines(outcomes: OutcomeCard) -> list[list[str]]:
    lines = [["", "Negative", "Positive", "From"]]
    for side in SIDES:
        counts = outcomes.sides[side]
        lines.append(
            [side.title(), f"{counts.negative:,}", f"{counts.positive:,}", counted(counts.patients, "patient")]
        )
    return lines


class TrainingView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._model_in_table: ModelCard | None = None
        self.setup = SetupPanel(context)
        self.headline = text(role="title", wrap=True)
        self.details = text(role="muted", wrap=True)
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar = QProgressBar()
        self.warnings = Banner()
        self.cancel = ActionButton(context.actions["cancel"], "Cancel")
        self._results = ActionButton(context.actions["view:calibration"], "See the test results")
        self.from_scratch = button("Train from scratch instead", self._train_from_scratch)
        self._remedies = frame(
            row(
                ActionButton(context.actions["weights_folder"], "Choose a weights folder…"),
                self.from_scratch,
                STRETCH,
            )
        )
        status = row(column(self.headline, self.details, spacing=3), self.cancel, self._results, spacing=16)
        status.setStretch(0, 1)
        self.loss = Curves("loss")
        self.accuracy = Curves("accuracy")
        self._labelled = text(wrap=True)
        self._split = QGridLayout()
        self._split.setVerticalSpacing(3)
        self._split_heading = section("")
        self._split_heading.setToolTip(tooltip(_ABOUT_THE_SPLIT))
        self._curves = frame(row(self.loss, self.accuracy, spacing=10))
        self.figures = FigureTiles()
        self.cases = text(wrap=True)
        self._rule = text(REPORTED_RULE, "small", wrap=True)
        self._cases_card = card(section("Cases with an outcome"), self.cases, self._rule, spacing=6)
        page = column(
            card(status, self._bar, self._remedies),
            self.warnings,
            self._curves,
            self.figures,
            self._cases_card,
            card(section("Labelled now"), self._labelled, 4, self._split_heading, self._split, spacing=6),
            spacing=10,
            margins=14,
        )
        page.setStretch(2, 100)
        page.addStretch(1)
        self.setLayout(row(self.setup, scrolled(page), spacing=0))
        context.jobs.changed.connect(self._refresh)
        context.session.project_changed.connect(self._refresh_all)
        self.setup.source.changed.connect(self._source_changed)

    def showEvent(self, event: QEvent) -> None:
        self._context.training.find_hardware()
        self._refresh_all()

    def _train_from_scratch(self) -> None:
        self.setup.source.labels.setChecked(True)
        self.setup.presets["paper"].setChecked(True)
        self._context.actions["train"].trigger()

    def _source_changed(self) -> None:
        jobs = self._context.jobs
        if jobs.last_run and jobs.last_run.headline == NOT_ENOUGH:  # that was said of the other source
            jobs.last_run = None
        self._refresh_all()

    def _refresh_all(self) -> None:
        session = self._context.session
        counts = [f"{count:,} {session.scheme.title(name)}" for name, count in session.snapshot.label_counts().items()]
        self._labelled.setText("  ·  ".join(counts) or "No cells are labelled yet.")
        self._show_split(self._model_in_use)
        self._show_cases()
        self._refresh()

    def _show_cases(self) -> None:
        settings = self._context.training
        model = self._model_in_use
        outcomes = model.outcomes if model else None
        self.figures.setVisible(outcomes is not None)
        if outcomes:
            self.figures.show_figures(outcome_figures(outcomes))
        self._cases_card.setVisible(settings.from_outcomes or outcomes is not None)
        if self._cases_card.isHidden():
            return
        snapshot = self._context.session.snapshot
        positive, negative = count_outcomes(snapshot, follow_up_only=settings.follow_up_only)
        lines = [f"{positive:,} positive  ·  {negative:,} negative", why_no_probability(model, snapshot)]
        self._rule.setVisible(not settings.follow_up_only)
        self.cases.setText("\n".join(filter(None, lines)))

    @property
    def _model_in_use(self) -> ModelCard | None:
        scores = self._context.session.model.scores
        return scores.card if scores else None

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        jobs = self._context.jobs
        runner = jobs.runner
        last = jobs.last_run
        model = self._model_in_use
        headline, details = self._status()
        self.headline.setText(headline)
        self.details.setText(details)
        self._bar.setVisible(runner.running)
        self._bar.setRange(0, runner.progress.total)
        self._bar.setValue(runner.progress.done)
        self.cancel.setVisible(runner.running)
        has_failed = last is not None and last.failed
        self._results.setVisible(model is not None and not runner.running and not has_failed)
        self._remedies.setVisible(last is not None and last.needs_weights)
        if jobs.is_running(TRAIN):
            self._show_run(runner.notices, runner.epochs)
        elif model:
            advice = [each for each in advice_on(model) if each not in details]
            self._show_run([*model.warnings, *advice], model.curves)
        else:
            self._show_run([], [])

    def _status(self) -> tuple[str, str]:
        """A headline, and its details."""
        runner = self._context.jobs.runner
        last = self._context.jobs.last_run
        model = self._model_in_use
        if runner.running:
            return runner.status, "You can go on labelling. New labels count from the next training."
        if last and (last.details or not model):
            return last.headline, " ".join(last.details)
        if model:
            headline = last.headline if last else "Model in use"
            return headline, self._describe(model)
        if self._context.training.from_outcomes:
            return (
                "No model yet",
                "Once the cases have outcomes, and their cells are found, press Train.",
            )
        return "No model yet", "Label cells of two classes or more, from at least 3 patients. Then press Train."

    def _show_run(self, warnings: Sequence[str], epochs: Sequence[Epoch]) -> None:
        self.warnings.show_messages(warnings)
        # Training from outcomes has no epochs.
        model = self._model_in_use
        is_from_outcomes = self._context.training.from_outcomes or bool(model and model.outcomes)
        self._curves.setVisible(bool(epochs) or not is_from_outcomes)
        self.loss.show_epochs(epochs)
        self.accuracy.show_epochs(epochs)

    def _describe(self, model: ModelCard) -> str:
        if model.outcomes:
            return (
                f"The model of {local_time(model.created)} learnt from {describe_sources(model.outcomes)}. It trained "
                f"in {duration(model.seconds)} ({model.device})."
            )
        classes = listed([self._context.session.scheme.title(name) for name in model.classes.names], 8)
        return (
            f"The {model.recipe.preset} model of {local_time(model.created)} tells apart {classes}. It trained in "
            f"{duration(model.seconds)} ({model.device})."
        )

    def _cell_lines(self, model: ModelCard) -> list[list[str]]:
        titles = [self._context.session.scheme.title(name) for name in model.classes.names]
        lines = [["", *titles, "From"]]
        for side in SIDES:
            counts = model.sides[side]
            cells = [f"{count:,}" for count in counts.cells]
            lines.append([side.title(), *cells, counted(counts.patients, model.source.grouped_by)])
        return lines

    def _show_split(self, model: ModelCard | None) -> None:
        self._split_heading.setVisible(model is not None)
        if model is self._model_in_table:
            return
        self._model_in_table = model
        clear_layout(self._split)
        if model is None:
            return
        unit = "Cases" if model.outcomes else "Cells"
        self._split_heading.setText(f"{unit} that trained and tested the model in use".upper())
        lines = _case_lines(model.outcomes) if model.outcomes else self._cell_lines(model)
        for line, entries in enumerate(lines):
            for position, entry in enumerate(entries):
                is_heading = line == 0 or position == 0
                self._split.addWidget(ElidedText(entry, "muted" if is_heading else ""), line, position)
