"""How a model that learnt from outcomes did on whole cases."""

from PySide6.QtWidgets import QWidget

from cytoreview.gui.charts.case_reliability import CaseReliabilityChart
from cytoreview.gui.features.calibration.recalibrating import RecalibrationPage
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, ActionButton, Banner, ElidedText, column, frame, row, text
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.review.drift import Drift
from cytoreview.review.model_text import describe_threshold, outcome_figures
from cytoreview.review.outcome_text import describe_sources, why_no_probability
from cytoreview.review.trust import NOT_PROBABILITIES
from cytoreview.wording import counted, local_time
from training.card import ModelCard

_CHART_HEIGHT = 280
_RECALIBRATION_HEIGHT = 440


class OutcomesPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._session = context.session
        actions = context.actions
        self.heading = text(role="title")
        self._subheading = ElidedText(role="small")
        self.figures = FigureTiles()
        self.threshold = ElidedText(keep_end=False)
        self.calibrate = ActionButton(actions["recalibrate"], "Calibrate the scores…", "link")
        self.cells = Banner(self.calibrate, warns=False)
        self.warnings = Banner()
        self.no_probability = text(role="muted", wrap=True)
        self.cross_validation = CaseReliabilityChart("Reliability by case, in cross-validation")
        self.test = CaseReliabilityChart("Reliability by case, in the test")
        self._charts = frame(row(self.cross_validation, self.test))
        self._charts.setMinimumHeight(_CHART_HEIGHT)
        self.recalibration = RecalibrationPage(ActionButton(actions["recalibrate"], "Recalibrate again…"), margin=0)
        self.recalibration.setMinimumHeight(_RECALIBRATION_HEIGHT)
        page = column(
            row(self.heading, STRETCH, self._subheading, ActionButton(actions["glossary"], role="link"), spacing=16),
            self.figures,
            self.threshold,
            self.cells,
            self.warnings,
            self.no_probability,
            self._charts,
            self.recalibration,
            spacing=8,
            margins=(14, 8, 14, 8),
        )
        page.setStretchFactor(self._charts, 100)
        page.addStretch(1)
        self.setLayout(page)

    def show_card(self, card: ModelCard, drift: Drift | None = None) -> None:
        outcomes = card.outcomes
        assert outcomes is not None
        self.heading.setText(f"Learnt from {describe_sources(outcomes)}")
        self._subheading.setText(f"Model of {local_time(card.created)} · ranges are 95% intervals over patients")
        self.figures.show_figures(outcome_figures(outcomes))
        self.no_probability.setText(why_no_probability(card, self._session.snapshot))
        self.no_probability.setVisible(bool(self.no_probability.text()))
        self._charts.setVisible(outcomes.probability is not None)
        if outcomes.probability:
            self.cross_validation.show_reliability(outcomes.probability.cross_validation)
            self.test.show_reliability(outcomes.probability.test)
        self.threshold.setText(describe_threshold(card))
        self.threshold.setVisible(outcomes.has_learnt and card.recalibration is None)
        self.calibrate.setVisible(not card.gives_probabilities)
        self.cells.show_messages(_about_the_cells(card, drift))
        self.recalibration.setVisible(card.recalibration is not None)
        warnings = list(card.warnings)
        if drift and drift.has_drifted:
            warnings.insert(0, drift.words)
        self.warnings.show_messages(warnings)
        if card.recalibration:
            self.recalibration.show_card(card, drift)
            self.recalibration.warnings.hide()  # they stand above


def _about_the_cells(card: ModelCard, drift: Drift | None) -> list[str]:
    assert card.outcomes is not None
    if not card.outcomes.has_learnt:
        return []
    if not card.gives_probabilities:
        return [f"{NOT_PROBABILITIES} About 100 labelled cells would calibrate them."]
    if card.recalibration:
        return ["The cells' scores are now probabilities. Their reliability is drawn below that of the cases."]
    words = f"The cells' scores are probabilities: {counted(card.outcomes.calibrating_cells, 'cell')} calibrated them."
    if drift and not drift.has_drifted:
        words += f" {drift.words}"
    return [words]
