"""The slide view: the open image, with the list of images beside it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QMenu, QStackedWidget, QWidget

from cytoreview.gui.cells.image_tiles import Pyramid
from cytoreview.gui.cells.overlay_bar import OverlayBar
from cytoreview.gui.cells.saved_picture import blank_picture
from cytoreview.gui.cells.tools import PICTURE_COMMANDS
from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.features.slide.image_list import ImageList
from cytoreview.gui.features.slide.layers.drawings import polygon_of
from cytoreview.gui.features.slide.layers.markers import Markers
from cytoreview.gui.features.slide.mouse import Tool
from cytoreview.gui.features.slide.notes import NoteDialog, remove_entry
from cytoreview.gui.features.slide.sweep import Sweep
from cytoreview.gui.features.slide.top_bar import TopBar
from cytoreview.gui.features.slide.warning_line import WarningLine
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import Banner, EmptyState, button, column, row
from cytoreview.project.cell_columns import Ids
from cytoreview.project.notebook import Entry, Note, Region
from cytoreview.project.records import Image

_HOW_TO_USE: dict[Tool, str] = {
    "scale bar": "Drag from one end of the scale bar to the other. Esc cancels.",
    "ruler": "Drag across what you want to measure. Hold Space to pan. Esc puts the ruler away.",
    "search": "Drag a line around the part to search. Hold Space to pan. Esc cancels.",
    "leave out": "Drag a line around the part to leave out. Hold Space to pan. Esc cancels.",
}
_CELL_COMMANDS = ("clear_label", "note", "compare_cells", "brush", "reference", "history", "delete")


class _Request(NamedTuple):
    """A plane of an image's file."""

    pixel_hash: str
    path: Path
    plane: int

    def is_for(self, image: Image) -> bool:
        return self.pixel_hash == image.pixel_hash and self.path == image.path


class SlideView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._requested: _Request | None = None
        self._revealed: Ids | None = None  # the selection that the view last went to
        self._wants_close_up = False
        self.images = ImageList(context)
        self.canvas = Canvas(context)
        self.sweep = Sweep(context, self.canvas)
        self.overlay_bar = OverlayBar(context, self.sweep)
        self.top_bar = TopBar(context, self.canvas)
        self.banner = WarningLine(context, self.canvas)
        self.tool_hint = Banner(button("Put away", lambda: self.canvas.box.take(None), "link"), warns=False)
        self.unreadable = EmptyState("image-broken-variant", "", "", button("Try again", self._try_again))
        self._pages = QStackedWidget()
        self._pages.addWidget(self.canvas)
        self._pages.addWidget(self.unreadable)
        middle = column(self.top_bar, self.banner, self.tool_hint, self._pages, self.overlay_bar, spacing=0)
        middle.setStretchFactor(self._pages, 1)
        self.setLayout(row(self.images, middle, spacing=0))

        for signal in (
            context.selection.outdated,
            context.selection.plane_changed,
            context.session.project_changed,
            context.overlay.changed,
            self.images.search.textChanged,
        ):
            signal.connect(self._refresh)
        context.panels.changed.connect(self._fold)
        self.canvas.markers.tiles.failed.connect(self._failed)
        self.canvas.box.tool_changed.connect(self._explain_tool)
        self.canvas.box.menu_wanted.connect(self._show_menu)
        self.images.rows.clicked.connect(self._focus_canvas)
        self.images.search.returnPressed.connect(self._focus_canvas)
        self._fold()
        self._refresh()

    @property
    def _markers(self) -> Markers:
        return self.canvas.markers

    def showEvent(self, event: object) -> None:
        self._refresh()

    def take_tool(self, tool: Tool) -> None:
        """Or put it away, if it is in hand."""
        self.canvas.box.take(None if self.canvas.box.tool == tool else tool)
        self.canvas.setFocus()

    def go_to_selected(self) -> None:
        """On a slide, from near enough to see it."""
        self._wants_close_up = True
        self._revealed = None
        self._refresh()

    def go_to_entry(self, entry: Entry[Note] | Entry[Region]) -> None:
        selection = self._context.selection
        if entry.cell_id is not None:
            selection.select([entry.cell_id])
            self.go_to_selected()
            return
        selection.open_image(entry.image_id)
        if isinstance(entry.content, Region):
            self.canvas.show_area(polygon_of(entry.content).boundingRect())
        else:
            self.canvas.show_place(QPointF(entry.content.x, entry.content.y))

    def picture(self, with_marks: bool, then: Callable[[QImage], object]) -> None:
        """Of the part of the image that is in view, without the margin around it."""
        if self._markers.image is None:
            return
        shown = self.canvas.picture_area()
        picture = blank_picture(shown.size())
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.translate(-shown.topLeft())
            self._markers.draw(painter, with_marks=with_marks, scale_bar_in=shown)
        then(picture)

    def _fold(self) -> None:
        panels = self._context.panels
        self.images.setVisible(panels.is_open(self.images.panel))
        self.top_bar.setVisible(not panels.is_picture_only)
        self.overlay_bar.setVisible(not panels.is_picture_only)

    def _explain_tool(self) -> None:
        tool = self.canvas.box.tool
        self.tool_hint.show_messages([_HOW_TO_USE[tool]] if tool else [])

    def _focus_canvas(self) -> None:
        self.canvas.setFocus()

    def _refresh(self) -> None:
        image = self._context.selection.image
        if image is None or not self.isVisible():
            return
        self._load(image, self._context.selection.plane)
        if self._markers.image:
            self._markers.image = image
            self._reveal_new_selection()
        self._markers.update()
        self.top_bar.show_image(image, self.images.rows.ids)
        self.banner.refresh(image)
        self.overlay_bar.count_among(self._context.session.snapshot.cells_of(image.id).ids)

    def _load(self, image: Image, plane: int) -> None:
        request = _Request(image.pixel_hash, image.path, plane)
        if request == self._requested:
            return
        if not self._has_requested(image):  # whereas another plane of it stays up until the new one is ready
            self.canvas.show_image(None, None)
        self._requested = request
        prepare = partial(Pyramid, plane=plane)
        self._context.pictures.load_latest(self, image, plane, prepare, self._loaded, self._failed)

    def _has_requested(self, image: Image) -> bool:
        return self._requested is not None and self._requested.is_for(image)

    def _reveal_new_selection(self) -> None:
        """Only a newly selected cell draws the view to it, and not whatever else changes while the reader roams."""
        selection = self._context.selection
        cell = selection.cell
        if cell is None or self._revealed is selection.ids:
            return
        if self._wants_close_up or not (selection.is_arbitrary or self.canvas.is_under_pointer(cell.x, cell.y)):
            self.canvas.reveal(cell.x, cell.y, closely=self._wants_close_up)
        self._revealed = selection.ids
        self._wants_close_up = False

    def _loaded(self, pyramid: Pyramid) -> None:
        image = self._context.selection.image
        if image and self._has_requested(image):
            self._pages.setCurrentWidget(self.canvas)
            self.canvas.show_image(image, pyramid)
            self._refresh()
        else:
            self._requested = None

    def _failed(self, message: str) -> None:
        self.unreadable.say("This image cannot be shown", message)
        self._pages.setCurrentWidget(self.unreadable)

    def _try_again(self) -> None:
        self._requested = None
        self.canvas.show_image(None, None)
        self._context.pictures.retry_unreadable()
        self._context.outlines.retry()
        self._refresh()

    def _show_menu(self, position: QPoint, point: QPointF, is_on_a_cell: bool) -> None:
        """`position` is on the screen, and `point` on the image."""
        context = self._context
        image = self._markers.image
        if image is None:
            return
        menu = QMenu(self)
        if is_on_a_cell:
            menu.addActions([action for name, action in context.actions.items() if name.startswith("label:")])
            menu.addSeparator()
            menu.addActions([context.actions[name] for name in _CELL_COMMANDS])
        else:
            menu.addAction("Pin a note here…", lambda: NoteDialog(self, context, image, point))
            menu.addActions([context.actions[name] for name in PICTURE_COMMANDS])
        for note in self._markers.notes_at(point)[-1:]:
            menu.addAction("Remove the note", partial(remove_entry, context, note))
        for region in context.session.notebook.regions_on(image.id):
            if polygon_of(region.content).containsPoint(point, Qt.FillRule.WindingFill):
                menu.addAction(f"Remove the region to {region.content.purpose}", partial(remove_entry, context, region))
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)
