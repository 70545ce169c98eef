"""A measurement against the model's probability, for picking out cells."""

from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor

from cytoreview.gui.cells import marks
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.overlay_settings import OverlaySettings
from cytoreview.gui.widgets.plots import PlotCard, dashed, percent_ticks
from cytoreview.gui.widgets.theme import colours
from cytoreview.measurements import MEASUREMENTS, Measurement
from cytoreview.project.cell_columns import Ids
from cytoreview.review.project_view import ProjectView
from cytoreview.review.trust import score_word
from cytoreview.wording import counted
from training.stats.calibration import Floats

_CLICK_REACH = 9  # screen pixels
_MOST_DOTS = 6000
_MOST_RINGS = 2000  # around selected dots
_WITHOUT_A_MODEL = MEASUREMENTS["hyperchromasia"]  # the upright axis


class Points(NamedTuple):
    ids: Ids
    places: Floats
    left_out: int


def points_of(view: ProjectView, overlay: OverlaySettings, ids: Ids, quantity: str) -> Points:
    """On any thread."""
    upright = overlay.probabilities(ids) if view.scores else view.worksheets.values(_WITHOUT_A_MODEL.name, ids)
    places = np.column_stack([view.worksheets.values(quantity, ids), upright])
    known = ~np.isnan(places).any(1)
    return Points(ids[known], places[known], len(ids) - int(known.sum()))


class Scatter(PlotCard):
    """Without a model, the upright axis shows hyperchromasia."""

    boxed = Signal(object)  # cell ids
    picked = Signal(list)

    def __init__(self, context: Context) -> None:
        super().__init__("Scatter plot", "", "", "Drag a box to select its cells, or click one.")
        self._context = context
        self.ids = np.zeros(0, int)
        self.points = np.zeros((0, 2))
        self._chosen = pg.ScatterPlotItem(size=10, brush=None, pen=pg.mkPen(colours().text, width=1.3))
        self.plot.vb.mouseDragEvent = self._drag
        self.plot.vb.rbScaleBox.setPen(pg.mkPen(colours().accent_text))
        self.plot.vb.rbScaleBox.setBrush(QColor(128, 128, 128, 40))
        self.clicked_at.connect(self._click)
        self.setFixedHeight(250)

    def show_cells(self, points: Points, across: Measurement) -> None:
        scores = self._context.session.model.scores
        has_model = scores is not None
        self.ids = points.ids
        self.points = points.places
        self.plot.clear()
        legend = self._add_dots()
        self.plot.addItem(self._chosen, ignoreBounds=True)
        remarks = []
        if points.left_out:
            lacking = "measured or scored" if has_model else "measured"
            remarks.append(f"({counted(points.left_out, 'cell')} not {lacking})")
        self.title = f"{across.heading} against {score_word(scores.card) if scores else 'hyperchromasia'}"
        self.set_caption(*legend, *remarks, "· Drag a box to select cells.")
        self._draw_axes(across, self._upright_title(), is_probability=has_model)

    def _add_dots(self) -> list[tuple[str, str]]:
        """The commonest label first, so that it hides no other. Returns each one's title and colour."""
        session = self._context.session
        columns = session.snapshot.columns
        codes = columns.label[self.ids]
        counts = np.bincount(codes, minlength=1)
        commonest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        legend = []
        for code in commonest_first.tolist():
            label = columns.labels[code]
            colour = QColor(marks.label_style(session.scheme, label).colour if label else colours().text)
            legend.append((session.scheme.title(label), colour.name()))
            colour.setAlpha(220)
            step = 1 + counts[code] * len(counts) // (2 * _MOST_DOTS)
            x, y = self.points[np.flatnonzero(codes == code)[::step]].T
            self.plot.addItem(pg.ScatterPlotItem(x, y, size=6, pen=pg.mkPen(colours().muted, width=0.4), brush=colour))
        return legend

    def _upright_title(self) -> str:
        session = self._context.session
        target = self._context.overlay.target
        if session.model.scores is None:
            return _WITHOUT_A_MODEL.heading
        if target is None:
            return "Most likely class"
        return session.scheme.title(session.model.scores.columns[target])

    def show_selection(self, cell_ids: Ids) -> None:
        self._chosen.setData(pos=self.points[np.isin(self.ids, cell_ids)][:_MOST_RINGS])

    def _draw_axes(self, across: Measurement, upright: str, *, is_probability: bool) -> None:
        for side, title in (("bottom", across.heading), ("left", upright)):
            self.name_axis(self.plot, side, title)
        self.plot.getAxis("left").setTicks(percent_ticks(step=25) if is_probability else None)
        is_ratio = across.name == "nc_ratio"
        highest_x, highest_y = self.points.max(axis=0, initial=1e-3)
        right = 1 if is_ratio else highest_x
        top = 1 if is_probability else highest_y
        self.plot.setRange(xRange=(0, right), yRange=(0, top), padding=0.03)
        if is_ratio:
            for mark in self._context.session.rules.nc_marks:
                self.plot.addItem(pg.InfiniteLine(mark, pen=dashed(colours().muted)))

    def _drag(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        view = self.plot.vb
        if event.button() != Qt.MouseButton.LeftButton:
            return
        view.updateScaleBox(event.buttonDownPos(), event.pos())
        if event.isFinish():
            view.rbScaleBox.hide()
            box = QRectF(view.mapToView(event.buttonDownPos()), view.mapToView(event.pos())).normalized()
            inside = ((self.points >= (box.left(), box.top())) & (self.points <= (box.right(), box.bottom()))).all(1)
            self.boxed.emit(self.ids[inside])

    def _click(self, point: QPointF) -> None:
        offsets = (self.points - (point.x(), point.y())) / self.plot.vb.viewPixelSize()  # in screen pixels
        distances = np.hypot(offsets[:, 0], offsets[:, 1])
        is_near = len(distances) and distances.min() <= _CLICK_REACH
        self.picked.emit([int(self.ids[distances.argmin()])] if is_near else [])
