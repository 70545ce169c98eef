"""The selected cell in its place on the slide, beside a grid of tiles."""

from PySide6.QtCore import QEvent, QPointF
from PySide6.QtWidgets import QFrame, QHBoxLayout, QWidget

from cytoreview.gui.cells.picture_pane import PicturePane
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import IN_PLACE
from cytoreview.gui.widgets.basic import STRETCH, ActionButton, ElidedText, column, row, section
from cytoreview.review.crop_boxes import crop_box

_CROPS_ACROSS = 5.0  # at first
_NEAREST = 1.0
_FARTHEST = 200.0
_ZOOM_STEP = 1.3


class InPlace(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._crops_across = _CROPS_ACROSS
        self.setObjectName("rightPanel")
        self.pane = PicturePane(context, "The selected cell in its place")
        self._name = ElidedText(role="small")
        close = ActionButton(context.actions["in_place"], "Close", "link")
        heading = row(section("In its place"), self._name, STRETCH, close, margins=(10, 3, 10, 3))
        self.setLayout(column(heading, self.pane, spacing=0, margins=(1, 0, 0, 0)))
        self.pane.zoom_wanted.connect(self._zoom)
        context.selection.changed.connect(self._follow_selection)
        context.panels.changed.connect(self._fold)
        self.hide()

    def showEvent(self, event: QEvent) -> None:
        self._follow_selection()

    def resizeEvent(self, event: QEvent) -> None:
        self._set_scale()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ParentChange:  # shown any sooner, it would be a window of its own
            self._fold()
        return super().event(event)

    def _fold(self) -> None:
        if self.parentWidget():
            self.setVisible(self._context.panels.is_open(IN_PLACE))

    def _follow_selection(self) -> None:
        if not self.isVisible():
            return
        cell = self._context.selection.cell
        if cell is None:
            self._name.setText("")
            self.pane.show_words("Select a cell to see what lies around it.")
            return
        image = self._context.session.image_of(cell)
        self._name.setText(image.name)
        self.pane.show_place(image, cell.plane, QPointF(cell.x, cell.y), cell.id)
        self._set_scale()

    def _zoom(self, notches: int) -> None:
        self._crops_across = min(max(self._crops_across / _ZOOM_STEP**notches, _NEAREST), _FARTHEST)
        self._set_scale()

    def _set_scale(self) -> None:
        session = self._context.session
        if cell := self._context.selection.cell:
            image = session.image_of(cell)
            across = self._crops_across * crop_box(cell, image, session.snapshot.settings).side
            self.pane.set_zoom(self.width() / min(across, max(image.width, image.height)))

    def beside(self, tiles: QWidget) -> QHBoxLayout:
        """While it is open, it takes half of the room."""
        halves = row(tiles, self, spacing=0)
        halves.setStretch(0, 1)
        halves.setStretch(1, 1)
        return halves
