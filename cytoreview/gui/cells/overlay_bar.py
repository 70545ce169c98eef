"""The line under the slide and the gallery that counts the flags. It opens into the legend and the threshold."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFrame, QSlider, QWidget

from cytoreview.gui.cells import marks
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import LEGEND
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    ElidedText,
    FoldButton,
    button,
    column,
    described,
    frame,
    row,
    text,
    tooltip,
)
from cytoreview.gui.widgets.keys import with_key
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import MANY_CELLS, NO_IDS
from cytoreview.review.model_text import describe_threshold
from cytoreview.review.trust import describe_flags, is_drawn_model_on_real_cells
from cytoreview.wording import threshold_percent

_PAUSE_MS = 400
_BADGE_ROOM = 21  # pixels, with the space after it
_MOST_LIKELY = ""  # in place of a class's name


class _LabelLegend(QWidget):
    """Each label's badge and name. Where space is short, the names are left to the tooltip."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._scheme = context.session.scheme
        self.setFixedHeight(22)
        self.setFont(font(12))
        lines = [f"{marks.label_style(self._scheme, each.name).letters}: {each.title}" for each in self._scheme.labels]
        self.setToolTip(tooltip("\n".join(lines)))

    def paintEvent(self, event: QPaintEvent) -> None:
        entries = [(label.name, label.title) for label in self._scheme.labels]
        widths = [self.fontMetrics().horizontalAdvance(title) for _, title in entries]
        gap = min((self.width() - sum(widths)) / len(entries) - _BADGE_ROOM, 14)
        has_room_for_names = gap >= 3
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            x = 1.0
            for (name, title), width in zip(entries, widths, strict=True):
                marks.draw_badge(painter, QPointF(x + 9, 11), marks.label_style(self._scheme, name))
                x += _BADGE_ROOM
                if has_room_for_names:
                    painter.setFont(self.font())
                    painter.setPen(QColor(colours().muted))
                    painter.drawText(QRectF(x, 0, width + 2, 22), Qt.AlignmentFlag.AlignVCenter, title)
                    x += width + gap


class _ScoreLegend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(QSize(144, 22))
        self.setToolTip(
            tooltip("Yellow arrowhead: flagged\nLight blue kite: unlike any cell that the model learnt from")
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        ramp = QRectF(0, 3, 92, 16)
        align = Qt.AlignmentFlag
        gradient = QLinearGradient(ramp.topLeft(), ramp.topRight())
        gradient.setStops([(step / 10, marks.score_colour(step / 10)) for step in range(11)])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(ramp, gradient)
            painter.setFont(font(10))
            for caption, end, side in (("0%", 0, align.AlignLeft), ("100%", 1, align.AlignRight)):
                painter.setPen(marks.readable_on(marks.score_colour(end)))
                painter.drawText(ramp.adjusted(3, 0, -3, 0), side | align.AlignVCenter, caption)
            marks.draw_pointer(painter, QPointF(112, 11), "flagged", marks.UPWARDS, marks.POINTER)
            marks.draw_pointer(painter, QPointF(132, 11), "unfamiliar", marks.UPWARDS, marks.POINTER)


class OverlayBar(QFrame):
    def __init__(self, context: Context, beside_count: QWidget) -> None:
        super().__init__()
        self._session = context.session
        self._overlay = context.overlay
        self._later = context.later
        self._panels = context.panels
        self.setObjectName("bottomBar")
        self.switch = QCheckBox("Model")
        shows = with_key("Show the model's scores", context.actions["overlay"])
        self.switch.setToolTip(f"{shows}. Hold H to hide every mark.")
        self.target = described(QComboBox(), "Class", "Which score is shown")
        hint = "Cells at or above this score are flagged: here, in the worklist, in exports and in reports"
        self.threshold = described(QSlider(Qt.Orientation.Horizontal), "Threshold", hint)
        self.threshold.setRange(1, 99)
        self.threshold.setFixedWidth(110)
        self._flag_from = text(role="small")
        self.flagged = ElidedText(role="small")
        self._flag_from.setFixedWidth(88)
        self.own_threshold = button("Reset", self._overlay.use_own_threshold, "link")
        for control in (self.switch, self.target, self.threshold, self.own_threshold):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._score_rest = ActionButton(context.actions["score"], "Score", "link")
        self._score_rest.hide()
        self._controls = frame(
            row(
                self.target,
                _ScoreLegend(),
                self._flag_from,
                self.threshold,
                self.own_threshold,
                spacing=6,
            )
        )
        reader = text("Reader")
        for heading in (reader, self.switch):
            heading.setFixedWidth(62)
        labels = row(reader, _LabelLegend(context))
        labels.setStretch(1, 1)
        self._legend = frame(column(labels, row(self.switch, self._controls, STRETCH), 4, spacing=4))
        self.fold = FoldButton("Legend and threshold", context.actions["legend_panel"].trigger)
        line = row(self.flagged, self._score_rest, beside_count, STRETCH, self.fold, spacing=12)
        self.setLayout(column(line, self._legend, spacing=2, margins=(12, 1, 8, 0)))
        self._panels.changed.connect(self._fold)
        self._fold()

        self.switch.clicked.connect(context.actions["overlay"].trigger)
        self.threshold.valueChanged.connect(self._set_threshold)
        self.target.activated.connect(self._set_target)
        self._overlay.changed.connect(self._refresh)
        self._session.project_changed.connect(self._refresh)
        self._session.cells_changed.connect(self._count_soon)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._count)
        self._cell_ids = NO_IDS
        self._refresh()

    def count_among(self, cell_ids: Ids) -> None:
        self._cell_ids = cell_ids
        self._count_soon()

    def _fold(self) -> None:
        self._legend.setVisible(self._panels.is_open(LEGEND))
        self.fold.show_open(self._panels.is_open(LEGEND))

    def _set_threshold(self, value: int) -> None:
        self._overlay.set_threshold(value / 100)

    def _set_target(self) -> None:
        self._overlay.show_class(self.target.currentData())

    def _refresh(self) -> None:
        scores = self._session.model.scores
        overlay = self._overlay
        self.switch.setEnabled(scores is not None)
        self.switch.setChecked(scores is not None and overlay.visible)
        self._controls.setVisible(scores is not None)
        self._controls.setEnabled(overlay.visible)
        if scores is None:
            self.flagged.setText("No model has scored these cells yet. Label some, then press Train.")
            self._score_rest.hide()
            return
        self._offer_classes(scores.columns)
        self.target.setCurrentIndex(self.target.count() - 1 if overlay.target is None else overlay.target)
        for control in (self.threshold, self._flag_from):  # every cell has a most likely class
            control.setVisible(overlay.target is not None)
        with QSignalBlocker(self.threshold):
            self.threshold.setValue(round(overlay.threshold * 100))
        self._flag_from.setText(f"Flag from {threshold_percent(overlay.threshold)}")
        self._flag_from.setToolTip(tooltip(describe_threshold(scores.card)))
        self.own_threshold.setVisible(overlay.target is not None and overlay.is_threshold_the_users)
        self.own_threshold.setToolTip(
            f"Go back to the model's own threshold, {threshold_percent(scores.own_threshold)}"
        )
        self._count_soon()

    def _offer_classes(self, names: Sequence[str]) -> None:
        offered = [self.target.itemData(index) for index in range(self.target.count())]
        if offered == [*names, _MOST_LIKELY]:
            return
        self.target.clear()
        for name in names:
            self.target.addItem(self._session.scheme.title(name), name)
        self.target.addItem("Most likely", _MOST_LIKELY)

    def _count_soon(self) -> None:
        if len(self._cell_ids) > MANY_CELLS and self.flagged.text():  # not between two label keys
            self._pause.start()
        else:
            self._later.add(self, self._count)

    def _count(self) -> None:
        scores = self._session.model.scores
        overlay = self._overlay
        if scores is None or not self.isVisible():
            return
        snapshot = self._session.snapshot
        ids = snapshot.present(self._cell_ids)
        probabilities = overlay.probabilities(ids)
        shows_flags = overlay.visible and overlay.target is not None and not self._session.is_blind
        caption = ""
        if shows_flags and len(ids):
            caption = describe_flags(
                flagged=int(overlay.flagged(ids).sum()),
                unfamiliar=int(overlay.unfamiliar(ids).sum()),
                cells=int(snapshot.are_epithelial(ids).sum()),
                is_drawn_model=is_drawn_model_on_real_cells(scores.card, snapshot),
            )
            if not scores.card.gives_probabilities:
                caption += ", by uncalibrated scores"
            if scores.prevalence:
                caption += f", at {scores.prevalence * 100:g}% prevalence"
        elif not overlay.visible:
            caption = "The model's flags and scores are hidden."
        self.flagged.setText(caption)
        unscored = int(np.isnan(probabilities).sum())
        self._score_rest.setText(f"Score {unscored:,} new")
        self._score_rest.setVisible(unscored > 0 and not self._session.is_blind)
