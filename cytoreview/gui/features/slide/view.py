"""The slide view: the image list beside the open image."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QMenu, QStackedWidget, QWidget

from cytoreview.gui.cells.overlay_bar import OverlayBar
from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.features.slide.image_list import ImageList
from cytoreview.gui.features.slide.lens_bar import LensBar
from cytoreview.gui.features.slide.tiles import Pyramid
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import (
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
from cytoreview.gui.widgets.keys import with_key
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.project.snapshot import MANY_CELLS
from cytoreview.review.patients import describe_patient
from cytoreview.review.scores import mismatch_warnings
from cytoreview.review.trust import DRAWN_MODEL, are_many, is_drawn_model_on_real_cells
from training.card import ModelCard

_OUTLINES_HINT = (
    "{show}: green for a nucleus and blue for its cell, dashed where unreliable. A purple line surrounds each cluster."
)


class _Request(NamedTuple):
    """A plane of an image's file."""

    pixel_hash: str
    path: Path
    plane: int

    def is_for(self, image: Image) -> bool:
        return self.pixel_hash == image.pixel_hash and self.path == image.path


class SlideView(QWidget):
    measured = Signal(float)  # along a scale bar, in pixels

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._requested: _Request | None = None
        self._revealed: Ids | None = None  # the selection that the view last went to
        self._wants_close_up = False
        self._compared: tuple[object, ...] = ()  # all that the domain shift warnings depend on
        self._shift_warnings: list[str] = []
        self.images = ImageList(context)
        self.canvas = Canvas(context)
        self.overlay_bar = OverlayBar(context)
        self._name = ElidedText(role="strong")
        self._details = ElidedText(role="small")
        self.banner = Banner()
        self.unreadable = EmptyState("image-broken-variant", "", "", button("Try again", self._try_again))
        self._pages = QStackedWidget()
        self._pages.addWidget(self.canvas)
        self._pages.addWidget(self.unreadable)
        self.lenses = LensBar(context, self.canvas)
        self.outlines = QCheckBox("Outlines")
        self.outlines.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        show_outlines = with_key("Show the outlines", context.actions["outlines"])
        self.outlines.setToolTip(tooltip(_OUTLINES_HINT.format(show=show_outlines)))
        self.outlines.clicked.connect(context.actions["outlines"].trigger)
        title = row(
            self._name,
            self._details,
            STRETCH,
            self.lenses,
            self.outlines,
            ActionButton(context.actions["fit"], "Fit", "link"),
            spacing=12,
        )
        top = frame(column(title, self.banner, spacing=6, margins=(12, 6, 12, 6)), "topBar")
        middle = column(top, self._pages, self.overlay_bar, spacing=0)
        middle.setStretch(1, 1)
        self.setLayout(row(self.images, middle, spacing=0))

        for signal in (
            context.selection.outdated,
            context.selection.plane_changed,
            context.session.project_changed,
        ):
            signal.connect(self._refresh)
        context.overlay.changed.connect(self._refresh)
        context.outlines.changed.connect(self._show_outlines)
        self._show_outlines()
        self.canvas.markers.tiles.failed.connect(self._failed)
        self.canvas.markers.tiles.changed.connect(self._show_warnings)
        self.canvas.box.measured.connect(self._measured)
        self.canvas.ruler_dropped.connect(self._drop_ruler)
        self.canvas.box.menu_wanted.connect(self._show_menu)
        self.images.rows.clicked.connect(self._focus_canvas)
        self.images.search.returnPressed.connect(self._focus_canvas)
        self._refresh()

    def showEvent(self, event: object) -> None:
        self._refresh()

    def take_ruler(self) -> None:
        """The next drag is `measured`."""
        self.canvas.box.measuring = True
        self.canvas.setFocus()
        self._show_warnings()

    def go_to_selected(self) -> None:
        """On a slide, from near enough to see it."""
        self._wants_close_up = True
        self._revealed = None
        self._refresh()

    def _measured(self, pixels: float) -> None:
        self._drop_ruler()
        self.measured.emit(pixels)

    def _drop_ruler(self) -> None:
        self.canvas.box.measuring = False
        self.canvas.markers.ruler = None
        self._refresh()

    def _show_outlines(self) -> None:
        self.outlines.setChecked(self._context.outlines.visible)
        self.canvas.markers.update()

    def _focus_canvas(self) -> None:
        self.canvas.setFocus()

    def _refresh(self) -> None:
        image = self._context.selection.image
        if image is None or not self.isVisible():
            return
        self._load(image, self._context.selection.plane)
        if self.canvas.markers.image:
            self.canvas.markers.image = image
            self._reveal_new_selection()
        self.canvas.markers.update()
        cells = self._context.session.snapshot.cells_of(image.id)
        self._name.setText(image.name)
        self._details.setText(self._describe(image, has_cells=bool(cells)))
        self._check_domain_shift(image)
        self._show_warnings()
        self.lenses.refresh()
        self.overlay_bar.count_among(cells.ids)

    def _load(self, image: Image, plane: int) -> None:
        request = _Request(image.pixel_hash, image.path, plane)
        if request == self._requested:
            return
        if not self._has_requested(image):  # whereas another plane of it stays up until the new one is ready
            self.canvas.show_image(None, None)
        self._requested = request
        self._context.pictures.load_latest(image, plane, partial(Pyramid, plane=plane), self._loaded, self._failed)

    def _has_requested(self, image: Image) -> bool:
        return self._requested is not None and self._requested.is_for(image)

    def _reveal_new_selection(self) -> None:
        """Only a newly selected cell draws the view to it, and not whatever else changes while the reader roams."""
        selection = self._context.selection
        cell = selection.cell
        if cell is None or self._revealed is selection.ids:
            return
        if self._wants_close_up or not self.canvas.is_under_pointer(cell.x, cell.y):
            self.canvas.reveal(cell.x, cell.y, closely=self._wants_close_up)
        self._revealed = selection.ids
        self._wants_close_up = False

    def _check_domain_shift(self, image: Image) -> None:
        """Compares the image with the model's training images, once the picture is up."""
        session = self._context.session
        card = session.model.scores.card if session.model.scores else None
        is_up = self.canvas.markers.image is not None
        compared = (image.id, image.mpp, image.estimated_size, card and card.uid, is_up)
        if compared == self._compared:
            return
        self._compared = compared
        self._shift_warnings = []
        if card and card.familiar and is_up:
            check = partial(_domain_shift_warnings, session.folder, card, image)
            latest(self, self._context.outlines.worker, check, self._show_domain_shift)
        else:
            withdraw(self)

    def _show_domain_shift(self, warnings: list[str]) -> None:
        if warnings:
            self._shift_warnings = warnings
            self._show_warnings()

    def _show_warnings(self) -> None:
        messages = []
        if problem := self._context.session.model.problem:
            messages.append(problem)
        if self.canvas.box.measuring:
            messages.append("Drag from one end of the scale bar to the other. Esc cancels.")
        else:
            messages += self._score_warnings()
            pyramid = self.canvas.markers.tiles.pyramid
            if pyramid and pyramid.source.damaged:
                messages.append("The hatched parts of this slide cannot be read. Copy it again, or scan it again.")
        self.banner.show_messages(messages)

    def _score_warnings(self) -> list[str]:
        """Why the scores that are shown may be wrong for this image."""
        scores = self._context.session.model.scores
        image = self._context.selection.image
        if scores is None or image is None or not self._context.overlay.visible:
            return []
        session = self._context.session
        if is_drawn_model_on_real_cells(scores.card, session.snapshot):
            return [DRAWN_MODEL]
        warnings = mismatch_warnings(scores.card, [image]) + self._shift_warnings
        ids = session.snapshot.cells_of(image.id).ids[:MANY_CELLS]  # enough to tell, and quick after each label
        unfamiliar = int(self._context.overlay.unfamiliar(ids).sum())
        if not session.is_blind and are_many(unfamiliar, int(session.snapshot.are_epithelial(ids).sum())):
            warnings.append("Many of this image's cells are unlike any that the model learnt from. Read them yourself.")
        return warnings

    def _describe(self, image: Image, *, has_cells: bool) -> str:
        parts = [describe_patient(image)]
        if image.mpp:
            parts.append(f"{image.mpp:.3g} µm per pixel")
        elif size := self._context.session.snapshot.found_size(image.id):
            parts.append(f"scale unknown, searched for nuclei of {size:.0f} px")
        else:
            parts.append("scale unknown")
        if not has_cells:
            parts.append("Press Find cells, or click a nucleus")
        return " · ".join(parts)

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

    def _show_menu(self, position: QPoint) -> None:
        actions = self._context.actions
        menu = QMenu(self)
        menu.addActions([action for name, action in actions.items() if name.startswith("label:")])
        menu.addSeparator()
        menu.addActions([actions[name] for name in ("clear_label", "brush", "reference", "history", "delete")])
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)


def _domain_shift_warnings(project_folder: Path, card: ModelCard, image: Image) -> list[str]:
    """Runs on a worker, which also pays for the imports."""
    from cytoreview.analysis.appearance import unlike
    from cytoreview.workflows.models.domain_shift import appearance, describe_unlike

    aspects = unlike(appearance(project_folder / "cache", card.source, image), card.familiar)
    return [describe_unlike(aspects)] if aspects else []
