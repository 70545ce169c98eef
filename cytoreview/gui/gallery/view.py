"""The gallery: cell crops to filter, sort, select and label together."""

from collections.abc import Collection

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QListView, QStackedWidget, QWidget

from cytoreview.gui import marks
from cytoreview.gui.context import Context
from cytoreview.gui.gallery.filters import Filters
from cytoreview.gui.gallery.query import Query
from cytoreview.gui.gallery.scatter import Scatter
from cytoreview.gui.overlay_bar import OverlayBar
from cytoreview.gui.rows import IdList
from cytoreview.gui.slide.image_list import describe_patient
from cytoreview.gui.theme import colours
from cytoreview.gui.widgets import ActionButton, Banner, EmptyState, button, column, frame
from cytoreview.wording import counted, not_across
from cytoreview.workflows.boxes import crop_box
from cytoreview.workflows.worksheet import QUANTITIES

_TILE = 120
_PIXELS = 128


class GalleryView(QWidget):
    cell_opened = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._among: frozenset[int] | None = None
        self._description: list[str] = []
        self._known_cells: set[int] = set()
        self._boxed: frozenset[int] | None = None
        self._query = Query()
        self.filters = Filters(context.session)
        self.scatter: Scatter | None = None
        self.subset = Banner(button("Show all cells", self.show_all, "link"))
        self.unmeasured = Banner(ActionButton(context.actions["measure"], "Measure all cells", "link"))
        self.tiles = IdList(QSize(_TILE, _TILE), self._paint_tile, self._describe)
        self.tiles.setAccessibleName("Cells")
        self.tiles.setFlow(QListView.Flow.LeftToRight)
        self.tiles.setWrapping(True)
        self.tiles.setResizeMode(QListView.ResizeMode.Adjust)
        self.tiles.setSelectionRectVisible(True)
        self.tiles.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.tiles.viewport().installEventFilter(self)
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
        self.filters.order.activated.connect(self.tiles.scrollToTop)
        self.filters.entered.connect(self.tiles.setFocus)
        self.tiles.picked.connect(context.selection.select)
        self.tiles.doubleClicked.connect(self.cell_opened)
        context.selection.changed.connect(self._follow_selection)
        context.session.project_changed.connect(self._run_query)
        context.session.cells_changed.connect(self._cells_changed)
        context.overlay.changed.connect(self._overlay_changed)
        context.pictures.crops_ready.connect(self._repaint)

    def show_only(self, cell_ids: Collection[int], description: str) -> None:
        self._limit(frozenset(cell_ids), [description])
        self._context.selection.select(self.tiles.ids[:1])

    def show_all(self) -> None:
        self._limit(None, [])

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.custom_order = lambda: self.tiles.ids
        self._run_query()

    def hideEvent(self, event: QEvent) -> None:
        selection = self._context.selection
        selection.custom_order = None
        if len(selection.cells) > 1:
            selection.select([cell.id for cell in selection.cells])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:  # tiles grow to fill each row
            width = self.tiles.viewport().width() - 2
            side = width // max(width // _TILE, 1)
            self.tiles.set_row_size(QSize(side, side))
        return False

    def _limit(self, among: frozenset[int] | None, description: list[str]) -> None:
        self._among, self._description = among, description
        self.filters.reset()
        self._filters_changed()

    def _filters_changed(self) -> None:
        self._boxed = None
        self._run_query()

    def _box(self, cell_ids: list[int]) -> None:
        self._boxed = frozenset(cell_ids) or None
        self._run_query()
        self._context.selection.select(self.tiles.ids[::-1] if cell_ids else [])

    def _pick(self, cell_ids: list[int]) -> None:
        """A click on a dot selects its cell, and any click gives up the box."""
        self._filters_changed()
        self._context.selection.select(cell_ids)

    def _run_query(self) -> None:
        if not self.isVisible():
            return
        cells = self._context.session.snapshot.cells
        query = self._query = self.filters.query(self._among)
        ids = query.run(self._context)
        self._known_cells = set(cells)
        self._plot(ids)
        measuring = query.uses_quantity or query.outline != "any" or self.filters.plot.isChecked()
        missing = sum(cell.measurements is None for cell in cells.values()) if measuring else 0
        self.unmeasured.show_messages([f"Not measured yet: {counted(missing, 'cell')}."] if missing else [])
        self.subset.show_messages(
            self._description + (["Only the cells in your box are shown."] if self._boxed else [])
        )
        self._show([each for each in ids if self._boxed is None or each in self._boxed])

    def _plot(self, ids: list[int]) -> None:
        wanted = self.filters.plot.isChecked()
        if wanted and self.scatter is None:
            self.scatter = Scatter(self._context)
            self.scatter.boxed.connect(self._box)
            self.scatter.picked.connect(self._pick)
            self._top.insertWidget(1, self.scatter)
        if self.scatter:
            self.scatter.setVisible(wanted)
            self.scatter.show_cells(ids if wanted else [], QUANTITIES[self._query.quantity])

    def _show(self, ids: list[int]) -> None:
        total, position = len(self._context.session.snapshot.cells), self.tiles.verticalScrollBar().value()
        shrank = total < len(self._known_cells)
        self.tiles.set_ids(ids)
        if shrank:
            self.tiles.doItemsLayout()
            self.tiles.verticalScrollBar().setValue(position)
        self.filters.count.setText(counted(total, "cell") if len(ids) == total else f"{len(ids):,} of {total:,} cells")
        if total:
            self._empty.say("No cell matches", "Loosen the filters above.")
        else:
            self._empty.say("No cells yet", "Press Find cells, or click a nucleus in the Slide view.")
        self._pages.setCurrentIndex(0 if ids else 1)
        self.overlay_bar.count_among(ids)
        # A key must never label a cell that the filter hides.
        shown, selected = set(ids), [cell.id for cell in self._context.selection.cells]
        if not shown.issuperset(selected):
            self._context.selection.select([each for each in selected if each in shown])
        self._follow_selection()

    def _cells_changed(self, cell_ids: Collection[int]) -> None:
        """A relabelled cell keeps its place until the filter is applied again, so that nothing jumps."""
        cells = self._context.session.snapshot.cells
        if not self.isVisible():
            return
        if any(each in cells and each not in self._known_cells for each in cell_ids):
            self._run_query()
        elif any(each not in cells for each in cell_ids):
            self._show([each for each in self.tiles.ids if each in cells])
            self._known_cells = set(cells)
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
            selected = [cell.id for cell in self._context.selection.cells]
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
        crop = self._context.pictures.crop(image, crop_box(cell, image, session.snapshot.settings), _PIXELS)
        if crop is None or crop.isNull():
            painter.fillRect(square, QColor(colours().canvas))
            painter.setPen(QColor(colours().muted))
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "" if crop is None else "Image missing")
        else:
            painter.drawImage(square, crop)
        if selected:
            painter.setPen(QPen(QColor(colours().accent_text), 4, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(area.adjusted(2, 2, -2, -2))
        if score := overlay.score(cell) if overlay.visible else None:
            if score.flagged:
                marks.draw_brackets(painter, square.center(), square.width() / 2 - 4, arm=9)
            top = QPointF(square.center().x(), square.bottom() - marks.TAG_HEIGHT - 2)
            marks.draw_tag(painter, top, score.text, score.probability)
        if cell.label:
            marks.draw_badge(painter, square.topLeft() + QPointF(17, 17), marks.label_look(session.scheme, cell.label))
        if self._query.uses_quantity and (value := self._query.value(cell, self._context)) is not None:
            shown = not_across(value, QUANTITIES[self._query.quantity].decimals, session.rules.nc_marks)
            marks.draw_value(
                painter,
                square.topRight() + QPointF(-7, 8),
                shown,
                reliable=not (cell.measurements and cell.measurements.flags),
            )
