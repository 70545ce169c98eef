"""The calibration view's plots, after Figures 4 to 7 of Lilli et al."""

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor

from cytoreview.gui.cells.marks import readable_on
from cytoreview.gui.widgets.plots import PlotCard, dashed, dots, percent_ticks, solid
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.calibration import Answers, Review
from cytoreview.wording import threshold_percent
from training.card import ModelCard
from training.stats import metrics

_RED = "#d62728"
_PALE_RED = "#f09a96"
_BIN = 1 / metrics.BINS
_ABOVE_A_BAR = (0.5, 0.95)  # the anchor of a count


def _bars(x: NDArray[np.floating], heights: NDArray[np.number], width: float, colour: str) -> pg.BarGraphItem:
    return pg.BarGraphItem(x=x, width=width, height=heights, brush=colour, pen=pg.mkPen(None))


def _exit_ticks(card: ModelCard) -> list[tuple[int, str]]:
    """The early exits go by their numbers, and the others by their initials."""
    labels = [name[0].upper() for name in card.exit_names]
    first_early = 1 if card.recipe.partner else 0  # after the ensemble's frozen member
    backbone = len(labels) - 2  # only the combination follows it
    for number, place in enumerate(range(first_early, backbone), start=1):
        labels[place] = str(number)
    return list(enumerate(labels))


def _shortened(title: str, room: int) -> str:
    return title if len(title) <= room else title[: room - 1] + "…"


def _shade(share: float) -> QColor:
    """From the window's colour at 0 to that of the series at 1."""
    empty = np.array(QColor(colours().window).getRgb())
    full = np.array(QColor(colours().series).getRgb())
    mixed = empty + (full - empty) * share
    return QColor(*mixed.astype(int).tolist())


class _BinnedChart(PlotCard):
    cells_chosen = Signal(list, str)

    def __init__(self, title: str, y_label: str, explanation: str, stage: str, *, names_cells: bool = True) -> None:
        super().__init__(
            title,
            "Confidence in the most likely class",
            y_label,
            f"{explanation} Click a bar to see its cells." if names_cells else explanation,
        )
        self._answers: Answers | None = None
        self._stage = stage
        if names_cells:
            self.view.setCursor(Qt.CursorShape.PointingHandCursor)
            self.clicked_at.connect(self._choose_bin)

    def _begin(self, answers: Answers) -> tuple[np.ndarray, float]:
        """The bins that hold cells, and where the axis starts: confidence is never below 1 / classes."""
        self._answers = answers
        low = metrics.BINS // answers.probabilities.shape[1] * 10
        self.plot.clear()
        self.plot.setXRange(low / 100, 1, padding=0.03)
        self.plot.getAxis("bottom").setTicks(percent_ticks(low, 100, 10 if low >= 30 else 20))
        return np.flatnonzero(answers.reliability.counts), low / 100

    def _choose_bin(self, point: QPointF) -> None:
        index = min(int(point.x() / _BIN), metrics.BINS - 1)
        if self._answers and (cells := self._answers.cells_in_bin(index)):
            span = f"{index * _BIN:.0%} to {(index + 1) * _BIN:.0%}"
            self.cells_chosen.emit(cells, f"Test cells with a confidence of {span}, {self._stage} temperature scaling.")


class ReliabilityChart(_BinnedChart):
    def __init__(self, stage: str, step: str = "temperature scaling", *, names_cells: bool = True) -> None:
        explanation = (
            "Cells are grouped by how sure the model is. A bar shows how often it was right, and the red part is the "
            "gap between that and how sure it was. The number counts the cells in the bar: where they are few, a gap "
            "is mostly chance. Temperature scaling is the correction that calibrates the probabilities."
        )
        super().__init__(f"Reliability {stage} {step}", "Accuracy", explanation, stage, names_cells=names_cells)
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        self.plot.setYRange(0, 1.07, padding=0)

    def show_answers(self, answers: Answers) -> None:
        filled, low = self._begin(answers)
        bins = answers.reliability
        centres = (filled + 0.5) * _BIN
        accuracy = bins.accuracy[filled]
        confidence = bins.confidence[filled]
        bars = _bars(centres, accuracy, _BIN * 0.92, colours().series)
        # Narrower, so that the bar still shows its height where the gap lies over it.
        gaps = pg.BarGraphItem(x=centres, width=_BIN * 0.6, y0=accuracy, y1=confidence, brush=_PALE_RED, pen=_RED)
        for item in (bars, gaps):
            self.plot.addItem(item)
        self.plot.plot([low, 1], [low, 1], pen=dashed(colours().text))
        for x, top, count in zip(centres, np.maximum(accuracy, confidence), bins.counts[filled], strict=True):
            self.write(f"{count:,}", x, top, _ABOVE_A_BAR, colours().text)
        self.set_caption(
            f"ECE {answers.ece:.1%} (noise floor {answers.ece_floor:.1%})",
            ("Accuracy", colours().series),
            ("Gap", _PALE_RED),
        )


class ConfidenceHistogram(_BinnedChart):
    def __init__(self) -> None:
        explanation = "How sure the calibrated model is. When it is well calibrated, the two lines nearly meet."
        super().__init__("Confidence histogram", "Cells", explanation, "after")

    def show_answers(self, answers: Answers) -> None:
        filled, low = self._begin(answers)
        counts = answers.reliability.counts[filled]
        centres = (filled + 0.5) * _BIN
        theme = colours()
        self.plot.addItem(_bars(centres, counts, _BIN * 0.92, theme.series))
        self.plot.setYRange(0, counts.max() * 1.07, padding=0)
        accuracy = answers.exit_accuracy[-1]
        confidence = float(answers.probabilities.max(axis=1).mean())
        self.plot.setXRange(min(low, accuracy), 1, padding=0.03)
        self.plot.plot([accuracy, accuracy], [0, counts.max()], pen=solid(theme.second_series, 3))
        self.plot.plot([confidence, confidence], [0, counts.max()], pen=dashed(theme.text, 1.6))
        for x, count in zip(centres, counts, strict=True):
            self.write(f"{count:,}", x, count, _ABOVE_A_BAR, theme.text)
        self.set_caption(
            (f"Mean accuracy {accuracy:.1%}", theme.second_series),
            (f"Mean confidence {confidence:.1%}", theme.text),
        )


class ExitsChart(PlotCard):
    def __init__(self) -> None:
        explanation = (
            "The network gives an answer after each of its stages, which is called an exit. B is the last exit, that "
            "of the main network (the backbone). C combines all exits, and is the answer that you see. ECE is the "
            "average gap between how sure an exit is and how often it is right. Temperature scaling, which corrects "
            "that gap, never changes accuracy."
        )
        super().__init__("Accuracy and ECE of each exit", "Exit", "Accuracy, %", explanation)
        self.ece_plot = self.add_plot(1, "Exit", "ECE, %")

    def show_review(self, review: Review) -> None:
        theme = colours()
        ticks = _exit_ticks(review.card)
        places = np.arange(len(ticks))
        for plot in (self.plot, self.ece_plot):
            plot.clear()
            plot.getAxis("bottom").setTicks([ticks])
            plot.setXRange(-0.6, len(ticks) - 0.4, padding=0)

        accuracy = np.array(review.after.exit_accuracy) * 100
        self.plot.plot(places, accuracy, pen=solid(theme.series, 1.5), **dots(theme.series, 7))
        self.plot.setYRange(max(accuracy.min() - 4, 0), min(accuracy.max() + 4, 101), padding=0)

        before = np.array(review.before.exit_ece)
        after = np.array(review.after.exit_ece)
        floor = review.after.ece_floor
        self.ece_plot.addItem(_bars(places - 0.2, before * 100, 0.38, theme.second_series))
        self.ece_plot.addItem(_bars(places + 0.2, after * 100, 0.38, theme.series))
        self.ece_plot.addItem(pg.InfiniteLine(floor * 100, angle=0, pen=dashed(theme.text)))
        self.ece_plot.setYRange(0, max(before.max(), after.max(), floor) * 110, padding=0)
        self.set_caption(
            "B: backbone, C: combined", ("Before", theme.second_series), ("After", theme.series), "- - Floor"
        )


class RocChart(PlotCard):
    def __init__(self) -> None:
        explanation = (
            "Each point is one possible threshold. It shows the share of true positives that the threshold catches, "
            "against the share of negatives that it flags by mistake. The nearer the top left corner, the better."
        )
        super().__init__("ROC curve", "False alarms (1 − specificity)", "Sensitivity", explanation)
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.03)
        for side in ("bottom", "left"):
            self.plot.getAxis(side).setTicks(percent_ticks(step=25))

    def show_curve(
        self, answers: Answers, target: int, title: str, flagged: NDArray[np.bool_], threshold: float
    ) -> None:
        self.plot.clear()
        self.plot.plot([0, 1], [0, 1], pen=dashed(colours().faint))
        curve = metrics.roc_curve(answers.probabilities, answers.labels, target)
        if curve is None:
            self.set_caption(f"Needs test cells with and without the label {title}")
            return
        self.plot.plot(*curve, pen=solid(colours().series, 2))
        is_positive = answers.labels == target
        sensitivity = flagged[is_positive].mean()
        false_alarms = flagged[~is_positive].mean()
        self.plot.plot([false_alarms], [sensitivity], **dots(colours().second_series, 9))
        heading = f"Flagging from {threshold_percent(threshold)}:"
        figures = f"{heading}\nsensitivity {sensitivity:.1%}\nspecificity {1 - false_alarms:.1%}"
        self.write(figures, x=1, y=0, anchor=(1, 1), colour=colours().text, size=11)
        area = metrics.roc_auc(answers.probabilities, answers.labels, target)
        self.set_caption(f"{title} against the rest: ROC AUC {area:.3f}", ("Threshold", colours().second_series))


class ConfusionChart(PlotCard):
    cells_chosen = Signal(list, str)

    def __init__(self) -> None:
        super().__init__(
            "Confusion matrix",
            "Model's most likely class",
            "Label",
            "Each square counts cells by their label and by the model's answer. On the diagonal the two agree, and "
            "elsewhere they differ.",
        )
        self._answers: Answers | None = None
        self._titles: list[str] = []
        self.plot.invertY()
        self.view.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked_at.connect(self._choose)
        self.set_caption("Click a square to see its cells")

    def show_answers(self, answers: Answers, titles: list[str]) -> None:
        self._answers = answers
        self._titles = titles
        counts = metrics.confusion(answers.probabilities, answers.labels)
        self.plot.clear()
        self.plot.setRange(xRange=(0, len(titles)), yRange=(0, len(titles)), padding=0)
        for side, room in (("bottom", max(44 // len(titles), 3)), ("left", 14)):
            ticks = [(index + 0.5, _shortened(title, room)) for index, title in enumerate(titles)]
            self.plot.getAxis(side).setTicks([ticks])
        border = solid(colours().panel, 2)
        size = 15 if len(titles) < 5 else 11
        for (label, predicted), count in np.ndenumerate(counts):
            shade = _shade(count / max(counts[label].sum(), 1))
            self.plot.addItem(pg.BarGraphItem(x0=[predicted], y0=[label], width=1, height=1, brush=shade, pen=border))
            self.write(
                f"{count:,}", predicted + 0.5, label + 0.5, anchor=(0.5, 0.5), colour=readable_on(shade), size=size
            )

    def _choose(self, point: QPointF) -> None:
        label = int(point.y())
        predicted = int(point.x())
        if self._answers and (cells := self._answers.cells_in_matrix(label, predicted)):
            self.cells_chosen.emit(
                cells,
                f"Test cells labelled {self._titles[label]} that the model calls {self._titles[predicted]}.",
            )
