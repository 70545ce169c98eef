"""The slide view: the image list beside the open image."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QCheckBox, QMenu, QStackedWidget, QWidget

from cytoreview.gui.context import Context
from cytoreview.gui.overlay_bar import OverlayBar
from cytoreview.gui.pictures import Pyramid
from cytoreview.gui.slide.canvas import Canvas
from cytoreview.gui.slide.image_list import ImageList, describe_patient
from cytoreview.gui.widgets import (
    STRETCH,
    ActionButton,
    Banner,
    ElidedText,
    EmptyState,
    button,
    column,
    frame,
    row,
    tooltip,
)
from cytoreview.project.records import Image
from cytoreview.workflows.scores import mismatch_warnings

_OUTLINES_HINT = (
    "Show the outlines (L): green for a nucleus and blue for its cell, dashed where unreliable. A purple line "
    "surrounds each cluster."
)


class SlideView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._requested: tuple[object, ...] | None = None
        self.images, self.canvas, self.overlay_bar = ImageList(context), Canvas(context), OverlayBar(context)
        self._name, self._details, self.banner = ElidedText(role="strong"), ElidedText(role="small"), Banner()
        self.unreadable = EmptyState("image-broken-variant", "", "", button("Try again", self._try_again))
        self._pages = QStackedWidget()
        self._pages.addWidget(self.canvas)
        self._pages.addWidget(self.unreadable)
        self.outlines = QCheckBox("Outlines")
        self.outlines.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.outlines.setToolTip(tooltip(_OUTLINES_HINT))
        self.outlines.clicked.connect(context.actions["outlines"].trigger)
        title = row(
            self._name,
            self._details,
            STRETCH,
            self.outlines,
            ActionButton(context.actions["fit"], "Fit", "link"),
            spacing=12,
        )
        top = frame(column(title, self.banner, spacing=6, margins=(12, 6, 12, 6)), "topBar")
        middle = column(top, self._pages, self.overlay_bar, spacing=0)
        middle.setStretch(1, 1)
        self.setLayout(row(self.images, middle, spacing=0))
        self.setFocusProxy(self.canvas)

        for signal in (
            context.selection.changed,
            context.session.project_changed,
            context.session.cells_changed,
        ):
            signal.connect(self._refresh)
        context.overlay.changed.connect(self._refresh)
        context.outlines.changed.connect(self._show_outlines)
        self._show_outlines()
        self.canvas.box.menu_wanted.connect(self._show_menu)
        self.images.rows.clicked.connect(self._focus_canvas)
        self.images.search.returnPressed.connect(self._focus_canvas)
        self._refresh()

    def showEvent(self, event: object) -> None:
        self._refresh()

    def _show_outlines(self) -> None:
        self.outlines.setChecked(self._context.outlines.visible)
        self.canvas.markers.update()

    def _focus_canvas(self) -> None:
        self.canvas.setFocus()

    def _refresh(self) -> None:
        session, image = self._context.session, self._context.selection.image
        if image is None or not self.isVisible():
            return
        wanted = (image.pixel_hash, image.path)
        if wanted != self._requested:
            self._requested = wanted
            self.canvas.show_image(None, [])
            self._context.pictures.load_slide(image, self._loaded, self._failed)
        elif self.canvas.markers.image:
            self.canvas.markers.image = image
        if cell := self._context.selection.cell:
            self.canvas.reveal(cell.x, cell.y)
        self.canvas.markers.update()
        cell_ids = list(session.snapshot.cells_of(image.id))
        self._name.setText(image.name)
        self._details.setText(self._describe(image, bool(cell_ids)))
        scores = session.model.scores
        warnings = mismatch_warnings(scores.card, [image]) if scores and self._context.overlay.visible else []
        self.banner.show_messages([*filter(None, [session.model.problem]), *warnings])
        self.overlay_bar.count_among(cell_ids)

    def _describe(self, image: Image, has_cells: bool) -> str:
        scale = f"{image.mpp:.3g} µm per pixel" if image.mpp else "scale unknown"
        cells = self._context.session.snapshot.cells_of(image.id).values()
        if not image.mpp and (sizes := [cell.found_size for cell in cells if cell.found_size]):
            scale += f", searched for nuclei of {sizes[-1]:.0f} px"
        return f"{describe_patient(image)} · {scale}" + ("" if has_cells else " · Press Find cells, or click a nucleus")

    def _loaded(self, levels: Pyramid) -> None:
        image = self._context.selection.image
        if image and (image.pixel_hash, image.path) == self._requested:
            self._pages.setCurrentWidget(self.canvas)
            self.canvas.show_image(image, levels)
        else:
            self._requested = None

    def _failed(self, message: str) -> None:
        self.unreadable.say("This image cannot be shown", message)
        self._pages.setCurrentWidget(self.unreadable)

    def _try_again(self) -> None:
        self._requested = None
        self._context.pictures.retry_unreadable()
        self._context.outlines.retry()
        self._refresh()

    def _show_menu(self, position: QPoint) -> None:
        actions = self._context.actions
        menu = QMenu(self)
        menu.addActions([action for name, action in actions.items() if name.startswith("label:")])
        menu.addSeparator()
        menu.addActions([actions[name] for name in ("clear_label", "brush", "reference", "history", "delete")])
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)
