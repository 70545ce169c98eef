"""The gallery: cell crops to filter, sort, select and label together."""

from collections.abc import Callable, Collection

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells import marks
from cytoreview.gui.cells.cell_tiles import CellTiles, picture_area
from cytoreview.gui.cells.grid import CellGrid
from cytoreview.gui.cells.in_place import InPlace
from cytoreview.gui.cells.overlay_bar import OverlayBar
from cytoreview.gui.cells.saved_picture import picture_of_selected
from cytoreview.gui.features.gallery.filters import Filters
from cytoreview.gui.features.gallery.query import Query
from cytoreview.gui.features.gallery.scatter import Points, Scatter, points_of
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.order import Order
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import ActionButton, Banner, EmptyState, button, column, frame
from cytoreview.measurements import MEASUREMENTS
from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import MANY_CELLS, NO_IDS
from cytoreview.wording import counted, not_across


class GalleryView(QWidget):
    cell_opened = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.listed: tuple[int, ...] | None = None
        self._description: list[str] = []
        self._known_cells = np.zeros(0, bool)  # by id
        self._boxed: Ids | None = None
        self._painter = CellTiles(context)
        self.struck: set[int] = set()
        self._query = Query()
        self.filters = Filters(context)
        self.scatter: Scatter | None = None
        self.subset = Banner(button("Show all cells", self.show_all, "link"), warns=False)
        self.unmeasured = Banner(ActionButton(context.actions["measure"], "Measure all cells", "link"))
        self.tiles = CellGrid("Cells", context.preferences, self._paint_tile, self._describe)
        self._empty = EmptyState("filter-off-outline", "", "", button("Show all cells", self.show_all))
        self._pages = QStackedWidget()
        self._pages.addWidget(frame(column(self.tiles, margins=(6, 6, 0, 0))))
        self._pages.addWidget(self._empty)
        self.overlay_bar = OverlayBar(context, self.filters.other_types.button)
        self._top = column(self.filters, spacing=6, margins=(12, 6, 6, 6))
        self._top_bar = frame(self._top, "topBar")
        self.in_place = InPlace(context)
        pictures = self.in_place.beside(self._pages)
        layout = column(self._top_bar, self.unmeasured, self.subset, pictures, self.overlay_bar, spacing=0)
        layout.setStretchFactor(pictures, 1)
        self.setLayout(layout)

        self.filters.changed.connect(self._filters_changed)
        for chooser in self.filters.findChildren(QComboBox):
            chooser.activated.connect(self._back_to_top)
        self.filters.entered.connect(self.tiles.setFocus)
        self.tiles.picked.connect(context.selection.select)
        self.tiles.opened.connect(self.cell_opened)
        context.selection.changed.connect(self._follow_selection)
        context.selection.types_shown_changed.connect(self._filters_changed)
        context.session.project_changed.connect(self._project_changed)
        context.session.cells_changed.connect(self._cells_changed)
        context.overlay.changed.connect(self._overlay_changed)
        for signal in (context.pictures.crops_ready, context.outlines.toggled):
            signal.connect(self._repaint)
        context.tile_outlines.loaded.connect(self.tiles.repaint_cell)
        context.panels.changed.connect(self._fold)
        self.tiles.hovered.connect(self._painter.hover)
        context.session.reader_changed.connect(self._forget_choices_by_the_model)

    def show_only(self, cell_ids: Collection[int], description: str) -> None:
        self._limit(tuple(cell_ids), [description])
        self._back_to_top()
        self._run_query(lambda: self._context.selection.select(self.tiles.order.ids[:1]))

    def picture(self, with_marks: bool, then: Callable[[QImage], object]) -> None:
        picture_of_selected(self._context, with_marks, then)

    def _fold(self) -> None:
        self._top_bar.setVisible(not self._context.panels.is_picture_only)
        self.overlay_bar.setVisible(not self._context.panels.is_picture_only)

    def _forget_choices_by_the_model(self) -> None:
        """A list that an aid has chosen would tell a blind reader what the model thinks."""
        if self._context.session.is_blind:
            self.show_all()

    def show_all(self) -> None:
        self._limit(None, [])
        self._run_query()

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.follow(self, lambda: self.tiles.order)
        self._fold()
        self._drop_deleted()
        self._run_query(self._start_at_the_worst)

    def _start_at_the_worst(self) -> None:
        selection = self._context.selection
        if self._query.order == "priority" and selection.is_arbitrary:
            selection.select([])
            selection.next_unlabelled()

    def hideEvent(self, event: QEvent) -> None:
        self._context.selection.unfollow(self)

    def _back_to_top(self) -> None:
        self.tiles.verticalScrollBar().setValue(0)

    def _limit(self, among: tuple[int, ...] | None, description: list[str]) -> None:
        self.listed = among
        self._description = description
        self._boxed = None
        self.filters.reset()
        self.struck.clear()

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
            self._repaint()
            if not self._context.jobs.is_quiet:  # cells must not jump because a retrain ended
                self._run_query()

    def _run_query(self, then: Callable[[], object] = lambda: None) -> None:
        """Many cells are searched in the background. Until that ends, the grid keeps what it shows."""
        if not self.isVisible():
            return
        context = self._context
        boxed = self._boxed
        shows_all_types = context.selection.shows_all_types
        plotting = self.filters.plot.isChecked()
        query = self.filters.query(self.listed)
        view = context.session.view()
        total = len(view.snapshot.cells)
        self._known_cells = view.snapshot.columns.image > 0

        def search() -> tuple[Order, Points | None, int]:
            ids = query.run(view, context.overlay)
            set_aside = 0
            if query.among is None and query.cell_type is None:
                is_usual = view.snapshot.are_usually_shown(ids) | context.overlay.for_the_reader(ids)
                set_aside = int((~is_usual).sum())
                ids = ids if shows_all_types else ids[is_usual]
            points = points_of(view, context.overlay, ids, query.quantity) if plotting else None
            if boxed is not None:
                ids = ids[np.isin(ids, boxed)]
            return Order(ids), points, set_aside

        def found(result: tuple[Order, Points | None, int]) -> None:
            if not self.isVisible():
                return
            order, points, set_aside = result
            self.filters.other_types.show_count(set_aside)
            self._query = query
            self._plot(points)
            self._explain()
            self._show(order)
            if len(view.snapshot.cells) != total:  # it was edited during the search
                self._drop_deleted()
            then()

        def failed(error: Exception) -> None:
            if self.isVisible():
                context.session.failed.emit("The search failed", explain(error))

        if total <= MANY_CELLS:
            withdraw(self)
            found(search())
        else:
            self.filters.count.setText("Sorting…")
            latest(self, context.searches, search, found, failed)

    def _explain(self) -> None:
        snapshot = self._context.session.snapshot
        query = self._query
        measuring = query.uses_quantity or query.outline != "any" or self.filters.plot.isChecked()
        missing = 0
        if measuring or query.order == "priority":
            bare = snapshot.cells.ids[snapshot.columns.outline_origin[snapshot.cells.ids] == 0]
            missing = int(snapshot.are_epithelial(bare).sum())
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
            self.scatter.show_cells(points or Points(NO_IDS, np.zeros((0, 2)), 0), MEASUREMENTS[self._query.quantity])

    def _show(self, order: Order) -> None:
        total = len(self._context.session.snapshot.cells)
        selection = self._context.selection
        self.tiles.set_order(order)
        self.filters.count.setText(
            counted(total, "cell") if len(order) == total else f"{len(order):,} of {total:,} cells"
        )
        if total:
            advice = ", or show the other cell types" if self.filters.other_types.button.isVisibleTo(self) else ""
            self._empty.say("No cell matches", f"Loosen the filters above{advice}.")
        else:
            self._empty.say("No cells yet", "Press Find cells, or click a nucleus in the Slide view.")
        self._pages.setCurrentIndex(0 if len(order) else 1)
        self.overlay_bar.count_among(order.ids)
        # A key must never label a cell that the filter hides.
        shown = order.positions(selection.ids)
        if len(shown) < len(selection.ids):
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
        if self._query.uses_quantity and self._query.quantity == "hyperchromasia":  # the reference may have changed
            self._repaint()
        else:
            self.tiles.repaint_cells(present)

    def _overlay_changed(self) -> None:
        uses_overlay = self._query.opinion in ("flagged", "unflagged") or self._query.order in ("high", "low")
        if uses_overlay or self.filters.plot.isChecked():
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
        if self._query.uses_quantity and self._context.session.snapshot.columns.flags[cell_id]:
            return self._painter.describe(cell_id, "? marks an unreliable outline.")
        return self._painter.describe(cell_id)

    def _paint_tile(self, painter: QPainter, area: QRectF, cell_id: int, selected: bool) -> None:
        self._painter.paint(painter, area, cell_id, selected, remark=self._sorted_value(cell_id))
        if cell_id in self.struck:
            square = picture_area(area)
            painter.fillRect(square, QColor(255, 255, 255, 120))
            painter.setPen(QPen(marks.INK, 3))
            painter.drawLines([square.topLeft(), square.bottomRight(), square.topRight(), square.bottomLeft()])

    def _sorted_value(self, cell_id: int) -> str:
        """The measurement that the reader sorts or filters by."""
        if not self._query.uses_quantity:
            return ""
        session = self._context.session
        cell = session.snapshot.columns.cell(cell_id)
        value = session.worksheets.value_of(cell, self._query.quantity) if cell.measurements else None
        if cell.measurements is None or value is None:
            return ""
        doubt = "?" if cell.measurements.flags else ""
        return not_across(value, MEASUREMENTS[self._query.quantity].decimals, session.rules.nc_marks) + doubt
