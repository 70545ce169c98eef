"""The gallery: cell crops to filter, sort, select and label together."""

from collections.abc import Callable, Collection

import numpy as np
import shiboken6
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.errors import explain
from cytoreview.gui import marks
from cytoreview.gui.context import Context
from cytoreview.gui.gallery.filters import Filters
from cytoreview.gui.gallery.grid import CellGrid
from cytoreview.gui.gallery.query import Query
from cytoreview.gui.gallery.scatter import Points, Scatter, points_of
from cytoreview.gui.order import Order
from cytoreview.gui.overlay_bar import OverlayBar
from cytoreview.gui.slide.image_list import describe_patient
from cytoreview.gui.stamps import Stamps
from cytoreview.gui.theme import colours
from cytoreview.gui.widgets import ActionButton, Banner, EmptyState, button, column, frame
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import MANY_CELLS, NO_IDS
from cytoreview.wording import counted, not_across
from cytoreview.workflows.boxes import crop_box
from cytoreview.workflows.worksheet import QUANTITIES

_TILE = 120


class GalleryView(QWidget):
    cell_opened = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._among: frozenset[int] | None = None
        self._description: list[str] = []
        self._known_cells = np.zeros(0, bool)  # by id
        self._boxed: Ids | None = None
        self._request, self._stamps = 0, Stamps()
        self._query = Query()
        self.filters = Filters(context.session)
        self.scatter: Scatter | None = None
        self.subset = Banner(button("Show all cells", self.show_all, "link"))
        self.unmeasured = Banner(ActionButton(context.actions["measure"], "Measure all cells", "link"))
        self.tiles = CellGrid(_TILE, self._paint_tile, self._describe)
        self.tiles.setAccessibleName("Cells")
        self._empty = EmptyState("filter-off-outline", "", "", button("Show all cells", self.show_all))
        self._pages = QStackedWidget()
        self._pages.addWidget(frame(column(self.tiles, margins=(8, 8, 0, 0))))
        self._pages.addWidget(self._empty)
        self.overlay_bar = OverlayBar(context)
        self._top = column(self.filters, self.unmeasured, self.subset, spacing=6, margins=(12, 7, 12, 7))
        layout = column(frame(self._top, "topBar"), self._pages, self.overlay_bar, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.tiles)

        self.filters.changed.connect(self._filters_changed)
        self.filters.order.activated.connect(self._back_to_top)
        self.filters.entered.connect(self.tiles.setFocus)
        self.tiles.picked.connect(context.selection.select)
        self.tiles.opened.connect(self.cell_opened)
        context.selection.changed.connect(self._follow_selection)
        context.session.project_changed.connect(self._project_changed)
        context.session.cells_changed.connect(self._cells_changed)
        context.overlay.changed.connect(self._overlay_changed)
        context.pictures.crops_ready.connect(self._repaint)

    def show_only(self, cell_ids: Collection[int], description: str) -> None:
        self._limit(frozenset(cell_ids), [description])
        self._run_query(lambda: self._context.selection.select(self.tiles.order.ids[:1]))

    def show_all(self) -> None:
        self._limit(None, [])
        self._run_query()

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.custom_order = lambda: self.tiles.order
        self._drop_deleted()
        self._run_query()

    def hideEvent(self, event: QEvent) -> None:
        selection = self._context.selection
        selection.custom_order = None
        if len(selection.ids) > 1:
            selection.select(selection.ids)

    def _back_to_top(self) -> None:
        self.tiles.verticalScrollBar().setValue(0)

    def _limit(self, among: frozenset[int] | None, description: list[str]) -> None:
        self._among, self._description, self._boxed = among, description, None
        self.filters.reset()

    def _filters_changed(self) -> None:
        self._boxed = None
        self._run_query()

    def _box(self, cell_ids: Ids) -> None:
        self._boxed = cell_ids if len(cell_ids) else None
        self._run_query(lambda: self._context.selection.select(self.tiles.order.ids[::-1] if len(cell_ids) else []))

    def _pick(self, cell_ids: list[int]) -> None:
        """A click on a dot selects its cell, and any click gives up the box."""
        self._boxed = None
        self._run_query(lambda: self._context.selection.select(cell_ids))

    def _project_changed(self) -> None:
        if self.isVisible():
            self._drop_deleted()
            self._run_query()

    def _run_query(self, then: Callable[[], object] = lambda: None) -> None:
        """Many cells are searched in the background. Until that ends, the grid keeps what it shows."""
        if not self.isVisible():
            return
        context, boxed, plotting = self._context, self._boxed, self.filters.plot.isChecked()
        query, snapshot = self.filters.query(self._among), context.session.snapshot
        self._request = request = self._request + 1
        self._known_cells = snapshot.columns.image > 0

        def search() -> tuple[Order, Points | None] | None:
            if request != self._request:
                return None
            ids = query.run(context)
            points = points_of(context, ids, query.quantity) if plotting else None
            return Order(ids if boxed is None else ids[np.isin(ids, boxed)]), points

        def is_latest() -> bool:
            return shiboken6.isValid(self) and request == self._request and self.isVisible()

        def found(result: tuple[Order, Points | None] | None) -> None:
            if result and is_latest():
                self._query = query
                self._plot(result[1])
                self._explain()
                self._show(result[0])
                if len(snapshot.cells) != total:
                    self._drop_deleted()
                then()

        if (total := len(snapshot.cells)) <= MANY_CELLS:
            found(search())
        else:
            self.filters.count.setText("Sorting…")
            context.searches.run(
                search,
                found,
                lambda error: context.session.failed.emit("The search failed", explain(error)) if is_latest() else None,
            )

    def _explain(self) -> None:
        snapshot, query = self._context.session.snapshot, self._query
        measuring = query.uses_quantity or query.outline != "any" or self.filters.plot.isChecked()
        missing = len(snapshot.cells) - int(np.count_nonzero(snapshot.columns.outline_origin)) if measuring else 0
        self.unmeasured.show_messages([f"Not measured yet: {counted(missing, 'cell')}."] if missing else [])
        boxed = [] if self._boxed is None else ["Only the cells in your box are shown."]
        self.subset.show_messages(self._description + boxed)

    def _plot(self, points: Points | None) -> None:
        if points and self.scatter is None:
            self.scatter = Scatter(self._context)
            self.scatter.boxed.connect(self._box)
            self.scatter.picked.connect(self._pick)
            self._top.insertWidget(1, self.scatter)
        if self.scatter:
            self.scatter.setVisible(points is not None)
            self.scatter.show_cells(points or Points(NO_IDS, np.zeros((0, 2)), 0), QUANTITIES[self._query.quantity])

    def _show(self, order: Order) -> None:
        total, selection = len(self._context.session.snapshot.cells), self._context.selection
        self.tiles.set_order(order)
        self.filters.count.setText(
            counted(total, "cell") if len(order) == total else f"{len(order):,} of {total:,} cells"
        )
        if total:
            self._empty.say("No cell matches", "Loosen the filters above.")
        else:
            self._empty.say("No cells yet", "Press Find cells, or click a nucleus in the Slide view.")
        self._pages.setCurrentIndex(0 if len(order) else 1)
        self.overlay_bar.count_among(order.ids)
        # A key must never label a cell that the filter hides.
        if len(shown := order.positions(selection.ids)) < len(selection.ids):
            selection.select(order.ids[shown])
        self._follow_selection()

    def _drop_deleted(self) -> None:
        present = self._context.session.snapshot.present(self.tiles.order.ids)
        if len(present) < len(self.tiles.order):
            self._known_cells = self._context.session.snapshot.columns.image > 0
            self.tiles.set_order(Order(present))

    def _cells_changed(self, cell_ids: Collection[int]) -> None:
        """A relabelled cell keeps its place until the filter is applied again, so that nothing jumps."""
        if not self.isVisible():
            return
        present = self._context.session.snapshot.present(cell_ids)
        is_new = present.max(initial=0) >= len(self._known_cells) or not self._known_cells[present].all()
        if len(present) < len(cell_ids):
            self._drop_deleted()
            self._show(self.tiles.order)
        if is_new:
            self._run_query()
        self._repaint()

    def _overlay_changed(self) -> None:
        if (
            self._query.opinion in ("flagged", "unflagged")
            or self._query.order in ("high", "low")
            or self.filters.plot.isChecked()
        ):
            self._run_query()
        self._repaint()

    def _follow_selection(self) -> None:
        if self.isVisible():
            selected = self._context.selection.ids
            self.tiles.show_selection(selected)
            if self.scatter:
                self.scatter.show_selection(selected)

    def _repaint(self) -> None:
        self.tiles.viewport().update()

    def _describe(self, cell_id: int) -> str:
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        image = session.image_of(cell)
        lines = (session.scheme.title(cell.label), image.name, describe_patient(image))
        doubt = (
            ["? marks an unreliable outline."]
            if self._query.uses_quantity and cell.measurements and cell.measurements.flags
            else []
        )
        return "\n".join([*lines, *doubt, "Double-click to see it on the slide."])

    def _paint_tile(self, painter: QPainter, area: QRectF, cell_id: int, selected: bool) -> None:
        session, overlay = self._context.session, self._context.overlay
        cell = session.snapshot.cells[cell_id]
        image, square = session.image_of(cell), area.adjusted(4, 4, -4, -4)
        pixels = round(square.width() * self.devicePixelRatioF())
        crop = self._context.pictures.crop(image, cell.plane, crop_box(cell, image, session.snapshot.settings), pixels)
        if crop is None or crop.isNull():
            painter.fillRect(square, QColor(colours().canvas))
            painter.setPen(QColor(colours().muted))
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "" if crop is None else "Cannot be read")
        else:
            painter.drawImage(square, crop)
        if selected:
            painter.setPen(QPen(QColor(colours().accent_text), 4, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(area.adjusted(2, 2, -2, -2))
        if score := overlay.score_of(cell_id) if overlay.visible else None:
            x, y = round(square.center().x()), round(square.center().y())
            self._stamps.brackets(painter, int(square.width() / 2 - 4), [[x, y]] * score.flagged, arm=9)
            self._stamps.tag(painter, score, x, round(square.bottom() - marks.TAG_HEIGHT / 2 - 2))
        if cell.label:
            look = marks.label_look(session.scheme, cell.label)
            self._stamps.badge(painter, look, int(square.left()) + 17, int(square.top()) + 17)
        if self._query.uses_quantity and (value := self._query.value(cell, self._context)) is not None:
            shown = not_across(value, QUANTITIES[self._query.quantity].decimals, session.rules.nc_marks)
            marks.draw_value(
                painter,
                square.topRight() + QPointF(-7, 8),
                shown,
                reliable=not (cell.measurements and cell.measurements.flags),
            )
