"""The model's probabilities, or its scores, for the selected cell."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, ElidedText, Meter, column, row, section, text, tooltip
from cytoreview.gui.widgets.keys import key_of
from cytoreview.project.records import Cell
from cytoreview.review.model_text import stage_title
from cytoreview.review.scores import Scores
from cytoreview.review.trust import UNFAMILIAR_CELL
from cytoreview.wording import percent
from training.seen import picture_digest
from training.stats.calibration import Floats

_LINES = 3
_ABOUT_THE_HEADING = (
    "A calibrated probability can be taken at face value: of the cells that get 80% for a class, about 80% belong to "
    "it. The prevalence is the share of abnormal cells that you have stated. An uncalibrated score only ranks cells."
)


class ModelOpinion(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.lines = [(ElidedText(), Meter(maximum=100), text(role="strong")) for _ in range(_LINES)]
        grid = QGridLayout()
        grid.setVerticalSpacing(1)
        for number, (name, bar, value) in enumerate(self.lines):
            name.setFixedWidth(104)
            value.setFixedWidth(40)
            value.setAlignment(Qt.AlignmentFlag.AlignRight)
            for position, part in enumerate((name, bar, value)):
                grid.addWidget(part, number, position)
        self.caveat = text(role="small", wrap=True)
        self._heading = section("")
        self._heading.setToolTip(tooltip(_ABOUT_THE_HEADING))
        self._stage = text(role="small")
        self.setLayout(column(row(self._heading, STRETCH, self._stage), grid, self.caveat, spacing=3))

    def refresh(self, cell: Cell | None) -> None:
        """The lines keep their place without a cell, so that the buttons above stay under the mouse."""
        session = self._context.session
        scores = session.model.scores
        self.setVisible(scores is not None and self._context.overlay.visible)
        if scores is None:
            return
        basis = f"at {scores.prevalence * 100:g}% prevalence" if scores.prevalence else "calibrated"
        if not scores.card.gives_probabilities:
            basis = "uncalibrated scores"
        self._heading.setText(f"Model, {basis}".upper())
        probabilities = session.probabilities(cell) if cell else None
        is_unfamiliar = bool(cell and probabilities is not None and scores.were_unfamiliar(np.array([cell.id]))[0])
        shown = None if is_unfamiliar else probabilities  # a high "Normal" would be a false comfort
        self._show_classes(scores, shown)
        self.setToolTip(tooltip(self._describe_grades(scores, shown)))
        self.caveat.setText(UNFAMILIAR_CELL if is_unfamiliar else self._caveat(cell, probabilities is not None))
        cascade = scores.card.cascade
        if cascade and cell and probabilities is not None:
            stage = scores.stage_of(cell) or 0
            self._stage.setText(f"stage {stage + 1} of {len(cascade.stages)}")
            self._stage.setToolTip(
                tooltip(
                    "The model screens in stages (a cascade), and stops early for a clear-cut cell. The last stage "
                    f"that looked at this cell was: {stage_title(cascade.stages[stage].name).lower()}."
                )
            )
        else:
            self._stage.clear()

    def _show_classes(self, scores: Scores, probabilities: Floats | None) -> None:
        """In the model's order. Where they do not all fit, the most likely."""
        classes = list(range(len(scores.classes.names)))
        if probabilities is not None and len(classes) > _LINES:
            classes.sort(key=lambda index: -probabilities[index])
        for number, line in enumerate(self.lines):
            for part in line:
                part.setVisible(number < len(classes))
        for index, (name, bar, value) in zip(classes, self.lines, strict=False):
            probability = None if probabilities is None else float(probabilities[index])
            name.setText(self._context.session.scheme.title(scores.columns[index]))
            bar.setValue(round((probability or 0) * 100))
            value.setText("" if probability is None else percent(probability))

    def _describe_grades(self, scores: Scores, probabilities: Floats | None) -> str:
        if probabilities is None:
            return ""
        scheme = self._context.session.scheme
        grades = zip(scores.classes.grades, probabilities[len(scores.classes.names) :], strict=True)
        return "\n".join(f"{scheme.title(name)}: {percent(probability)}" for name, probability in grades)

    def _caveat(self, cell: Cell | None, scored: bool) -> str:
        session = self._context.session
        if cell is None:
            return "Select one cell."
        if session.hides(cell):
            return "Hidden until you have answered."
        if not scored:
            return f"New, moved or rescaled: press {key_of(self._context.actions['score'])} to score it."
        scores = session.model.scores
        assert scores is not None
        if not scores.card.gives_probabilities:
            return "These rank the cells, and are not probabilities. Calibrating them takes about 100 labels."
        if scores.card.recalibration:
            return "This model was recalibrated, and not trained again."
        image = session.image_of(cell)
        if scores.card.outcomes:
            is_trained_on = picture_digest(image.pixel_hash) in (scores.card.trained_on or ())
        elif session.model.review is None:
            return "This model was trained in another project."
        else:
            is_trained_on = image.split in ("train", "validation")
        if is_trained_on:
            return "It trained on this patient, and may be too sure."
        return "The model has not trained on this patient."
