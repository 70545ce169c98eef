"""The agreement view: kappas, and the cells on which readers disagree."""

import numpy as np
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QStackedWidget, QTreeWidgetItem, QWidget

from cytoreview.gui.cells.cell_tiles import CellTiles
from cytoreview.gui.cells.grid import CellGrid
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.order import Order
from cytoreview.gui.tasks.latest import withdraw
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    ElidedText,
    EmptyState,
    card,
    column,
    row,
    set_column_widths,
    table,
    text,
    tooltip,
)
from cytoreview.project.records import Answer
from cytoreview.review.agreement import HEADINGS, Agreement, agreement
from cytoreview.wording import counted

_KAPPA = (
    "Kappa is agreement beyond chance: 0 is chance, and 1 is perfect. It is fair only if the readers did not see each "
    "other's labels, because they read blind or on separate copies of the project."
)
_NONE = (
    "When readers label the same cells blind, or on copies that are then merged, the cells on which they differ wait "
    "here."
)


class AgreementView(QWidget):
    listed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        painter = CellTiles(context)
        self.table = table(*HEADINGS)
        self.by_grade = QCheckBox("Tell grades apart")
        self.by_grade.setToolTip(tooltip("Count two different grades of abnormal as a disagreement."))
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setToolTip(tooltip(_KAPPA))
        set_column_widths(self.table, 330, 80, 110, 130)
        self._heading = text(role="title")
        self.answers = ElidedText(keep_end=False)
        self._readers = ElidedText(role="small")
        self.tiles = CellGrid("Disputed cells", context.preferences, painter.paint, painter.describe)
        self._pages = QStackedWidget()
        read_blind = ActionButton(context.actions["blind"], "Read blind")
        merge = ActionButton(context.actions["merge"])
        self._empty = EmptyState("account-multiple-check-outline", "Nothing to settle", _NONE, read_blind, merge)
        self._pages.addWidget(self.tiles)
        self._pages.addWidget(self._empty)
        figures = card(
            row(text("Agreement", "title"), self._readers, STRETCH, self.by_grade, spacing=14),
            self.table,
            text(_KAPPA, "small", wrap=True),
        )
        layout = column(
            figures,
            row(self._heading, self.answers, STRETCH, spacing=14),
            self._pages,
            spacing=10,
            margins=(14, 14, 14, 0),
        )
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.by_grade.toggled.connect(self._read)
        self.tiles.picked.connect(context.selection.select)
        context.session.project_changed.connect(self._read)
        context.session.cells_changed.connect(self._list_disputes)
        context.selection.changed.connect(self._follow_selection)
        context.pictures.crops_ready.connect(self._repaint)
        context.tile_outlines.loaded.connect(self.tiles.repaint_cell)
        self.tiles.hovered.connect(painter.hover)

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.follow(self, lambda: self.tiles.order)
        self._read()

    def hideEvent(self, event: QEvent) -> None:
        self._context.selection.unfollow(self)

    def _repaint(self) -> None:
        self.tiles.viewport().update()

    def _read(self) -> None:
        if self.isVisible():
            by_grade = self.by_grade.isChecked()
            self._list_disputes()
            self._context.session.ask(
                self,
                lambda project: agreement(project, by_grade=by_grade),
                self._show,
                "Agreement cannot be worked out",
            )

    def _show(self, figures: Agreement) -> None:
        rows = figures.rows() or [("No two readers have labelled the same cell yet",)]
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(each) for each in rows])
        self.table.setFixedHeight(38 + self.table.sizeHintForRow(0) * min(len(rows), 8))
        self._readers.setText(
            " · ".join(f"{name}: {counted(count, 'cell')}" for name, count in figures.readers.items())
        )

    def _list_disputes(self) -> None:
        if not self.isVisible():
            return
        selection = self._context.selection
        disputed = np.flatnonzero(self._context.session.snapshot.columns.is_disputed)
        self.tiles.set_order(Order(disputed))
        if len(disputed):
            self._heading.setText(f"{counted(len(disputed), 'cell')} to settle")
            self._pages.setCurrentWidget(self.tiles)
        else:
            self._heading.clear()
            self._pages.setCurrentWidget(self._empty)
            self.answers.clear()
        still_selected = disputed[self.tiles.order.positions(selection.ids)]
        selection.select(still_selected if len(still_selected) else disputed[:1])
        self.listed.emit()

    def _follow_selection(self) -> None:
        withdraw(self, topic="answers")
        if not self.isVisible():
            return
        session = self._context.session
        cell = self._context.selection.cell
        self.tiles.show_selection(self._context.selection.ids)
        self.answers.clear()
        if cell is None:
            return

        def show(answers: list[Answer]) -> None:
            # A label key may have settled it meanwhile.
            if cell == self._context.selection.cell and cell.id in self.tiles.order.ids:
                said = " · ".join(f"{each.reader}: {session.scheme.title(each.label)}" for each in answers)
                self.answers.setText(f"{said}. Press a label's key to settle it. The model learns from that label.")

        session.ask(self, lambda project: project.answers([cell.id]), show, topic="answers")
