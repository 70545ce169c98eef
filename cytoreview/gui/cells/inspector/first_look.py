"""What the selected cell is taken for, why it ranks where it does, and what its group shows."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, column, described, row, section, text, tooltip
from cytoreview.project.records import Cell
from cytoreview.review.first_look.priority import describe_rank
from training.detector.cell_types import TYPE_TITLES

_MANY_CELLS = 5000
_PAUSE_MS = 60


class FirstLook(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.cell_type = described(
            QComboBox(), "Cell type", "The type of the selected cell. If it is wrong, choose the right one."
        )
        self.cell_type.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.cell_type.setPlaceholderText("Not known")
        for name, title in TYPE_TITLES.items():
            self.cell_type.addItem(title, name)
        self.cell_type.activated.connect(self._correct)
        self._cell: Cell | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._explain)
        self._origin = text(role="small")
        self.why = text(role="small", wrap=True)
        self.setLayout(column(row(section("Type"), self._origin, STRETCH, self.cell_type), self.why, spacing=2))

    def refresh(self, cell: Cell | None) -> None:
        self.cell_type.setEnabled(len(self._context.selection.ids) > 0)
        self.cell_type.setCurrentIndex(self.cell_type.findData(cell.cell_type) if cell else -1)
        self._origin.setText("corrected" if cell and cell.is_typed_by_person else "")
        self._cell = cell
        if len(self._context.session.snapshot.cells) < _MANY_CELLS:
            self._explain()
        else:  # the words can wait for a moment, and a label key cannot
            self._pause.start()

    def _explain(self) -> None:
        cell = self._cell
        worksheets = self._context.session.worksheets
        lines = []
        details = ""
        if cell and cell.measurements and cell.id in self._context.session.snapshot.cells:
            lines.append(describe_rank(worksheets.why_it_ranks(cell)))
            if group := worksheets.group_of(cell):
                lines.append(f"In a group of {group.findings[0]}.")
                details = "\n".join(group.findings)
        self.why.setText(" ".join(lines))
        self.why.setToolTip(tooltip(details) if details else "")

    def _correct(self) -> None:
        self._context.actions[f"type:{self.cell_type.currentData()}"].trigger()
