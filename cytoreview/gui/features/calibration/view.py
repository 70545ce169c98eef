"""The calibration view: how the model in use did on the test patients."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

from PySide6.QtCore import QEvent, Signal
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QWidget

from cytoreview.gui.charts.calibration import (
    ConfidenceHistogram,
    ConfusionChart,
    ExitsChart,
    ReliabilityChart,
    RocChart,
)
from cytoreview.gui.features.calibration.outcomes_page import OutcomesPage
from cytoreview.gui.features.calibration.recalibrating import RecalibrationPage
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    ElidedText,
    EmptyState,
    column,
    row,
    scrolled,
    text,
)
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.gui.widgets.plots import PlotCard
from cytoreview.review.calibration import Review
from cytoreview.review.drift import Drift, drift_of
from cytoreview.review.model_text import (
    describe_temperature,
    describe_threshold,
    figure_texts,
    in_plain_words,
    test_size,
)
from cytoreview.wording import local_time
from training.card import ModelCard

_Chart = TypeVar("_Chart", bound=PlotCard)
_COLUMNS = 3
_ROWS = 2


class CalibrationView(QStackedWidget):
    cells_chosen = Signal(list, str)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._shown: Review | None = None
        self._recalibrate = ActionButton(context.actions["recalibrate"])
        train = ActionButton(context.actions["train"], "Train", "primary")
        self._empty = EmptyState("chart-bar", "", "", self._recalibrate, train)
        self.heading = text(role="title")
        self._subheading = ElidedText(role="small")
        self.remedy = ActionButton(context.actions["recalibrate"])
        self.warnings = Banner(self.remedy)
        self._figures = FigureTiles()
        self._grid = QGridLayout()
        self._grid.setSpacing(8)
        for position in range(_COLUMNS):
            self._grid.setColumnStretch(position, 1)
        for position in range(_ROWS):
            self._grid.setRowStretch(position, 1)
        heading = row(
            self.heading, STRETCH, self._subheading, ActionButton(context.actions["glossary"], role="link"), spacing=16
        )
        self.verdict = ElidedText(role="strong", keep_end=False)
        self.drift = ElidedText(role="small", keep_end=False)
        words = row(self.verdict, STRETCH, self.drift, spacing=16)
        self.threshold = ElidedText(keep_end=False)
        page = column(
            heading, self._figures, words, self.threshold, self.warnings, self._grid, spacing=8, margins=(14, 8, 14, 8)
        )
        page.setStretchFactor(self._grid, 1)
        self.addWidget(self._empty)
        self.addWidget(scrolled(page))
        context.session.model_changed.connect(self._refresh)

    # Each chart is built when it is first drawn, one per idle step: all six at once would stall the window.

    @cached_property
    def before(self) -> ReliabilityChart:
        return self._place(ReliabilityChart("before"), 0)

    @cached_property
    def after(self) -> ReliabilityChart:
        return self._place(ReliabilityChart("after"), 1)

    @cached_property
    def histogram(self) -> ConfidenceHistogram:
        return self._place(ConfidenceHistogram(), 2)

    @cached_property
    def exits(self) -> ExitsChart:
        return self._place(ExitsChart(), 3)

    @cached_property
    def roc(self) -> RocChart:
        return self._place(RocChart(), 4)

    @cached_property
    def confusion(self) -> ConfusionChart:
        return self._place(ConfusionChart(), 5)

    @cached_property
    def recalibration(self) -> RecalibrationPage:
        page = RecalibrationPage(ActionButton(self._context.actions["recalibrate"], "Recalibrate again…"))
        self.addWidget(page)
        return page

    @cached_property
    def outcomes(self) -> OutcomesPage:
        return OutcomesPage(self._context)

    @cached_property
    def _outcomes_area(self) -> QWidget:
        area = scrolled(column(self.outcomes))
        self.addWidget(area)
        return area

    def showEvent(self, event: QEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QEvent) -> None:
        """So that they are also painted one per step on the way back."""
        for chart in self.findChildren(PlotCard):
            chart.view.hide()

    def _place(self, chart: _Chart, position: int) -> _Chart:
        chart.setMinimumHeight(chart.minimumSizeHint().height())
        self._grid.addWidget(chart, position // _COLUMNS, position % _COLUMNS)
        if chosen := getattr(chart, "cells_chosen", None):
            chosen.connect(self.cells_chosen)
        return chart

    def _check_drift(self, review: Review | None, show: Callable[[Drift], object]) -> None:
        view = self._context.session.view()
        table = view.score_table
        if table is None:
            withdraw(self)
            return

        latest(self, self._context.searches, partial(drift_of, view.snapshot, table, review), show)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        model = self._context.session.model
        review = model.review
        if model.scores and model.scores.card.outcomes:
            self._show_outcomes(model.scores.card)
            return
        if model.scores and model.scores.card.recalibration:
            self._show_recalibration(model.scores.card)
            return
        if review is None:
            self.setCurrentIndex(0)
            self._explain_absence()
            return
        self.setCurrentIndex(1)
        titles = [self._context.session.scheme.title(name) for name in review.card.classes.names]
        prevalence = model.scores.prevalence if model.scores else None
        warnings = list(review.card.warnings)
        if prevalence:
            warnings.append(
                f"The scores on cells, and the ROC curve's dot, are corrected to a prevalence of {prevalence:.1%}. "
                "All else here is at the test's own prevalence."
            )
        self.warnings.show_messages(warnings)
        self.remedy.hide()
        self._check_drift(review, partial(self._show_drift, warnings))
        if review is not self._shown:
            self._shown = review
            self._draw_charts(review, titles)
        self._context.later.add(self, *(chart.view.show for chart in self.findChildren(PlotCard)))
        self._draw_roc(review, titles, prevalence)

    def _show_drift(self, warnings: list[str], drift: Drift) -> None:
        self.drift.setText(drift.words)
        self.drift.setVisible(not drift.has_drifted)
        self.remedy.setVisible(drift.has_drifted)
        if drift.has_drifted:
            self.warnings.show_messages([drift.words, *warnings])

    def _show_outcomes(self, card: ModelCard) -> None:
        self.setCurrentWidget(self._outcomes_area)
        for chart in self.outcomes.findChildren(PlotCard):
            chart.view.show()
        self.outcomes.show_card(card)
        self._check_drift(None, partial(self.outcomes.show_card, card))

    def _show_recalibration(self, card: ModelCard) -> None:
        page = self.recalibration
        self.setCurrentWidget(page)
        page.show_card(card)
        self._check_drift(None, lambda drift: page.show_card(card, drift))

    def _draw_charts(self, review: Review, titles: list[str]) -> None:
        self._context.later.add(
            self,
            lambda: self._show_figures(review),
            lambda: self.before.show_answers(review.before),
            lambda: self.after.show_answers(review.after),
            lambda: self.histogram.show_answers(review.after),
            lambda: self.exits.show_review(review),
            lambda: self.confusion.show_answers(review.after, titles),
        )

    def _draw_roc(self, review: Review, titles: list[str], prevalence: float | None) -> None:
        """For the class and the threshold that flag cells in the other views."""
        threshold = self._context.overlay.threshold
        target = self._context.overlay.target
        if target is None or target >= len(titles):  # the most likely class, or a grade, has no curve
            target = review.card.classes.positive or 0
        as_shown = review.card.at_prevalence(review.after.probabilities, prevalence)[:, target]
        flagged = as_shown >= threshold
        self._context.later.add(
            self, lambda: self.roc.show_curve(review.after, target, titles[target], flagged, threshold)
        )

    def _explain_absence(self) -> None:
        model = self._context.session.model
        self._recalibrate.setVisible(model.scores is not None)
        if model.problem:
            self._empty.say("The model cannot be read", model.problem)
        elif model.scores:
            title = "This model was trained in another project"
            advice = (
                "Its test cells are not here, so its calibration cannot be drawn. Recalibrate it on about a hundred of "
                "your own cells, or train a model on this project's labels."
            )
            advice += f" {describe_threshold(model.scores.card)}"
            self._empty.say(title, advice)
            self._check_drift(None, lambda drift: self._empty.say(title, f"{advice} {drift.words}"))
        else:
            self._empty.say(
                "No model yet", "Label some cells and train. This view then shows how far to trust the model."
            )

    def _show_figures(self, review: Review) -> None:
        card = review.card
        self.heading.setText(f"Tested on {test_size(card)}")
        if card.test_intervals:
            intervals = f"ranges are 95% intervals over {card.source.grouped_by}s"
        else:
            intervals = "intervals need two test patients"
        self._subheading.setText(f"{card.recipe.preset.title()} model of {local_time(card.created)} · {intervals}")
        self.verdict.setText(in_plain_words(card))
        self.threshold.setText(describe_threshold(card))
        self.threshold.setVisible(bool(self.threshold.text()))
        self._figures.show_figures([*figure_texts(card), describe_temperature(card.temperature)])
