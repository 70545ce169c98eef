"""Two to four cells, fields or specimens side by side, at one scale."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, QSizeF
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QWidget

from cytoreview.gui.cells.saved_picture import blank_picture
from cytoreview.gui.cells.tools import viewing_tools, zoom_tools
from cytoreview.gui.features.compare.exhibit import Exhibit, ExhibitPanel
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, ActionButton, Banner, EmptyState, button, column, frame, row, text
from cytoreview.gui.widgets.keys import key_of
from cytoreview.gui.widgets.tool_buttons import divider
from cytoreview.review.crop_boxes import tile_box
from cytoreview.review.one_scale import one_scale

MOST_EXHIBITS = 4

_ZOOM_STEP = 1.3
_ZOOM_STEPS = range(-12, 25)
_TILES_ACROSS = 1.6  # that a cell is shown with at first
_GAP = 6


class CompareView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        actions = context.actions
        self.panels: list[ExhibitPanel] = []
        self._zoom_steps = 0  # from the scale at which all fit
        self.banner = Banner()
        self._grid = QGridLayout()
        self._grid.setContentsMargins(_GAP, _GAP, _GAP, _GAP)
        self._grid.setSpacing(_GAP)
        advice = (
            f"Select a cell on the slide, in the gallery or in a case, and press {key_of(actions['compare_cells'])}. "
            "Then add up to three more. A whole field or a specimen can be added too."
        )
        adders = [ActionButton(actions[name]) for name in ("compare_field", "compare_specimen")]
        self._pages = QStackedWidget()
        self._pages.addWidget(EmptyState("compare", "Nothing to compare yet", advice, *adders))
        self._pages.addWidget(frame(self._grid))
        self.hint = text(role="small")
        self.clear = button("Clear", self._clear, "link")
        tools = row(*zoom_tools(context), divider(), *viewing_tools(context), spacing=1)
        heading = row(text("Side by side", "strong"), self.hint, STRETCH, self.clear, tools, margins=(12, 1, 6, 2))
        self._top = frame(heading, "topBar")
        self.setLayout(column(self._top, self.banner, self._pages, spacing=0))
        context.session.project_changed.connect(self._project_changed)
        context.session.reader_changed.connect(self._forget_if_blind)
        context.panels.changed.connect(self._fold)
        self._arrange()

    def add(self, exhibits: Sequence[Exhibit]) -> None:
        """The oldest make room."""
        for exhibit in exhibits:
            if exhibit in [panel.exhibit for panel in self.panels]:
                continue
            panel = ExhibitPanel(self._context, exhibit)
            panel.removed.connect(partial(self._remove, panel))
            panel.moved.connect(self._set_scale)
            panel.pane.zoom_wanted.connect(self.zoom)
            panel.pane.installEventFilter(self)
            panel.show_place()
            self.panels.append(panel)
        for panel in self.panels[:-MOST_EXHIBITS]:
            self._remove(panel)
        self._zoom_steps = 0
        self._arrange()

    def zoom(self, steps: int) -> None:
        if self._zoom_steps + steps in _ZOOM_STEPS:
            self._zoom_steps += steps
            self._set_scale()

    def picture(self, with_marks: bool, then: Callable[[QImage], object]) -> None:
        """The pictures alone, since their headings name patients."""
        if not self.panels:
            self._context.editor.said.emit("Add something to compare first.")
            return
        pitch = QSizeF(self.panels[0].pane.size()) + QSizeF(_GAP, _GAP)
        places = [QPointF(across * pitch.width(), down * pitch.height()) for down, across in self._places()]
        picture = blank_picture(QSizeF(places[-1].x(), places[-1].y()) + pitch - QSizeF(_GAP, _GAP))
        with QPainter(picture) as painter:
            for panel, place in zip(self.panels, places, strict=True):
                painter.save()
                painter.translate(place)
                painter.setClipRect(QRectF(panel.pane.rect()))
                panel.pane.draw(painter, with_marks=with_marks)
                painter.restore()
        then(picture)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._set_scale()
        return False

    def _places(self) -> list[tuple[int, int]]:
        """The row and the column of each panel."""
        across = 2 if len(self.panels) == MOST_EXHIBITS else len(self.panels)
        return [divmod(number, across) for number in range(len(self.panels))]

    def _arrange(self) -> None:
        places = self._places()
        for panel, (down, across) in zip(self.panels, places, strict=True):
            self._grid.removeWidget(panel)
            self._grid.addWidget(panel, down, across)
        columns = {across for _, across in places}
        for across in range(MOST_EXHIBITS):  # of one width, whatever their headings say
            self._grid.setColumnStretch(across, 1 if across in columns else 0)
        self._pages.setCurrentIndex(1 if self.panels else 0)
        self.clear.setVisible(bool(self.panels))
        self.hint.setText("Drag a picture to move it. The wheel zooms them all." if self.panels else "")
        self._set_scale()

    def _set_scale(self) -> None:
        settings = self._context.session.snapshot.settings
        shown = [(panel, image) for panel in self.panels if (image := panel.image)]
        scale = one_scale([image for _, image in shown])
        self.banner.show_messages([scale.doubt] if scale.doubt else [], [self._context.actions["pixel_size"]])
        fitting = []  # for each, the screen pixels for a unit at which it fills its pane
        for (panel, image), pixel_size in zip(shown, scale.pixel_sizes, strict=True):
            size = QSizeF(image.width, image.height)
            if panel.cell:
                side = _TILES_ACROSS * tile_box(panel.cell, image, settings).side
                size = QSizeF(side, side)
            fitting.append(min(panel.pane.width() / size.width(), panel.pane.height() / size.height()) / pixel_size)
        for (panel, _), pixel_size in zip(shown, scale.pixel_sizes, strict=True):
            panel.pane.set_zoom(min(fitting) * _ZOOM_STEP**self._zoom_steps * pixel_size)

    def _remove(self, panel: ExhibitPanel) -> None:
        self.panels.remove(panel)
        self._grid.removeWidget(panel)
        panel.hide()
        panel.deleteLater()
        self._arrange()

    def _clear(self) -> None:
        for panel in list(self.panels):
            self._remove(panel)

    def _forget_if_blind(self) -> None:
        """A specimen's order would tell a blind reader what the model thinks."""
        if self._context.session.is_blind:
            self._clear()

    def _project_changed(self) -> None:
        for panel in list(self.panels):
            if panel.image is None:
                self._remove(panel)
            else:
                panel.show_place()
        self._set_scale()

    def _fold(self) -> None:
        self._top.setVisible(not self._context.panels.is_picture_only)
