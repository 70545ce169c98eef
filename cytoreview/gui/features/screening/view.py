"""The screening view: a dial between speed and sensitivity, judged on validation patients."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSlider, QSpinBox, QStackedWidget

from cytoreview.gui.features.screening.charts import CostChart, CurveChart
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    DecimalBox,
    EmptyState,
    button,
    card,
    column,
    described,
    row,
    scrolled,
    section,
    text,
)
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.project.store import Project
from cytoreview.review.model_text import FigureText, describe_outcome, describe_stages, rounded_down
from cytoreview.wording import counted, duration, threshold_percent
from cytoreview.workflows.models.library import draft_cascade_path
from cytoreview.workflows.screening.spec import CASCADE, CascadeRequest
from training.card import ModelCard, read_card
from training.cascade.card import CascadeCard, Outcome
from training.errors import TrainingError

_ABOUT = (
    "Most cells on a slide are plainly benign. A cascade sets those aside after a quick check, and runs the whole "
    "model only on the rest. You choose what share of the abnormal cells it must keep."
)


class _CascadeFile(NamedTuple):
    path: Path
    card: ModelCard
    cascade: CascadeCard


def _cascade_of(project: Project) -> _CascadeFile | None:
    """A draft that was fitted to the model in use, or else that model if it has a cascade."""
    model = next((each for each in project.models() if each.in_use), None)
    if model is None:
        return None
    for path in (draft_cascade_path(project), model.path):
        try:
            model_card = read_card(path)
        except TrainingError:
            continue
        if model_card.cascade and model_card.uid == model.uid:
            return _CascadeFile(path, model_card, model_card.cascade)
    return None


class ScreeningView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        actions = context.actions
        self._shown: _CascadeFile | None = None
        fit = ActionButton(actions["fit_cascade"], "Fit a cascade", "primary")
        self._empty = EmptyState(
            "filter-variant", "Screen faster with a cascade", "", fit, ActionButton(actions["screen"])
        )
        self.dial = described(QSlider(Qt.Orientation.Horizontal), "Sensitivity")
        self.dial.setPageStep(1)
        self._aim = text(role="title")
        self._basis = text(role="small")
        self.stages = text(wrap=True)
        self.tested = text(wrap=True)
        self.cells = described(
            QSpinBox(minimum=100, maximum=10**7, singleStep=1000, suffix=" cells"), "Cells on a slide"
        )
        self.cells.setGroupSeparatorShown(True)
        self.cells.setValue(10_000)
        self.share = described(
            DecimalBox(decimals=1, minimum=0.1, maximum=99, suffix=" % abnormal"), "Share of abnormal cells"
        )
        self.share.setValue(100 * (context.session.snapshot.settings.prevalence or 0.02))
        self.use = button("Test and use this setting", self._use, "primary")
        self.figures = FigureTiles()
        self.warnings = Banner()
        self._charts = CostChart(), CurveChart(per_image=False), CurveChart(per_image=True)
        dial = row(
            text("Faster", "small"),
            self.dial,
            text("Fewer misses", "small"),
            24,
            text("A slide of"),
            self.cells,
            self.share,
        )
        dial.setStretch(1, 1)
        heading = row(
            column(self._aim, self._basis, spacing=2),
            STRETCH,
            ActionButton(actions["fit_cascade"], "Fit again"),
            ActionButton(actions["screen"]),
            self.use,
        )
        page = column(
            card(heading, dial, spacing=12),
            self.figures,
            self.warnings,
            row(*self._charts, spacing=10),
            card(section("What each stage costs and passes on"), self.stages, spacing=4),
            card(section("On the test patients"), self.tested, spacing=4),
            spacing=10,
            margins=14,
        )
        page.setStretch(3, 100)
        page.addStretch(1)
        self.addWidget(self._empty)
        self.addWidget(scrolled(page))
        for signal in (self.dial.valueChanged, self.cells.valueChanged, self.share.valueChanged):
            signal.connect(self._refresh)
        context.jobs.changed.connect(self._enable)
        context.session.project_changed.connect(self._read)

    def showEvent(self, event: QEvent) -> None:
        self._read()

    def resizeEvent(self, event: QResizeEvent) -> None:
        for chart in self._charts:  # one that is taller than wide makes every slope look steep
            chart.setMaximumHeight(max(self.width() // len(self._charts), 480))

    def _read(self) -> None:
        if self.isVisible():
            self._context.session.ask(self, _cascade_of, self._show, "The cascade cannot be read")

    def _show(self, found: _CascadeFile | None) -> None:
        is_new = found != self._shown
        self._shown = found
        advice = _ABOUT
        if not self._context.session.model.scores:
            advice += " Train a model first."
        self._empty.advice.setText(advice)
        self.setCurrentIndex(1 if found else 0)
        if found and is_new:
            cascade = found.cascade
            self.dial.setRange(0, len(cascade.settings) - 1)
            self.dial.setValue(cascade.settings.index(cascade.setting))
            self.warnings.show_messages(found.card.cascade_warnings)
            self._refresh()

    def _refresh(self) -> None:
        if self._shown is None:
            return
        cascade = self._shown.cascade
        setting = cascade.settings[self.dial.value()]
        name = self._shown.card.classes.positive_name
        outcome = setting.validation
        cells = "positive cases' cells" if cascade.has_stand_ins else f"{name} cells"
        self._aim.setText(f"Keep {setting.sensitivity * 100:g}% of the {cells} that the whole network flags")
        self._basis.setText(
            f"Judged on {counted(outcome.positives + outcome.negatives, 'cell')} outside the test, each by a cascade "
            f"fitted without it. Its {len(cascade.stages)} stages were timed when they were fitted."
        )
        self.stages.setText(describe_stages(cascade, outcome))
        self.share.setSuffix(f" % {name}")
        self.figures.show_figures(self._figures(cascade, outcome, name))
        for chart in self._charts:
            chart.show_setting(cascade, outcome)
            chart.setVisible(not cascade.has_stand_ins)  # which the network chose itself, and so always finds
        if cascade.test:
            words = (
                f"Set to keep {cascade.sensitivity * 100:g}%, the cascade in use "
                f"{describe_outcome(cascade, cascade.test, name)}"
            )
        else:
            words = (
                "Not yet. Choose the setting first: trying several on the test patients would make their figures too "
                "good."
            )
        self.tested.setText(words)
        self._enable()

    def _figures(self, cascade: CascadeCard, outcome: Outcome, name: str) -> list[FigureText]:
        cells = self.cells.value()
        share = self.share.value() / 100
        positives = cells * share
        seconds = outcome.seconds(share)
        found = positives * outcome.kept / outcome.positives
        alarms = (cells - positives) * outcome.false_alarms / outcome.negatives
        lost = positives * (outcome.caught - outcome.kept) / outcome.positives
        tiles = [
            FigureText(
                "Time to score the slide",
                duration(cells * seconds),
                f"{cascade.whole_seconds / seconds:.1f} times as fast as the whole network",
                "The time to cut out the cells and score them. Finding and measuring them takes extra time.",
            ),
            FigureText(
                "Cells left to review",
                f"{found + alarms:,.0f}",
                f"{alarms:,.0f} of them false alarms",
                f"The cells that reach a score of {threshold_percent(cascade.flagged_from)}.",
            ),
            FigureText(
                f"{name.capitalize()} cells missed",
                f"{positives - found:,.0f} of {positives:,.0f}",
                f"{lost:,.1f} of them because of the cascade",
                "The whole network misses the others too. Cells that the detector never finds are not counted.",
            ),
            FigureText(
                "Kept in validation",
                f"{outcome.kept:,} of {outcome.caught:,}",
                f"at least {rounded_down(outcome.kept_at_least)} on new patients",
                "Of the cells that the whole network rightly flags, how many the cascade keeps. The lower limit for "
                "new patients has 95% confidence, and counts patients, not cells. To promise 99% would take 299 "
                "patients with no miss.",
            ),
        ]
        if cascade.has_stand_ins:  # with no labelled cell, nothing is known of the cells that the network misses
            return [tiles[0], tiles[-1]]
        return tiles

    def _enable(self) -> None:
        self.use.setEnabled(not self._is_setting_in_use() and not self._context.jobs.runner.running)

    def _is_setting_in_use(self) -> bool:
        if self._shown is None:
            return False
        cascade = self._shown.cascade
        return cascade.test is not None and cascade.settings[self.dial.value()] == cascade.setting

    def _use(self) -> None:
        if self._shown is None:
            return
        request = CascadeRequest(
            model=str(self._shown.path),
            sensitivity=self._shown.cascade.settings[self.dial.value()].sensitivity,
            use=True,
            device=self._context.training.device,
            fit=False,
        )
        self._context.jobs.start(CASCADE, request)
