"""The selected cell: its picture, the Paris criteria, the reader's label and the model's opinion."""

from collections.abc import Sequence

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QWidget

from cytoreview.gui.cells.inspector.close_up import CloseUp
from cytoreview.gui.cells.inspector.first_look import FirstLook
from cytoreview.gui.cells.inspector.label_buttons import LabelButtons
from cytoreview.gui.cells.inspector.opinion import ModelOpinion
from cytoreview.gui.cells.inspector.paris_panel import ParisPanel
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, ActionButton, ElidedText, column, row, scrolled, section, text
from cytoreview.project.records import Cell
from cytoreview.wording import counted

_ROOM_FOR_CRITERIA = 790


def _remark_on(cell: Cell) -> str:
    if cell.is_disputed:
        return ", disputed"
    if cell.label_origin == "accepted":
        return ", as suggested"
    if cell.label_origin == "blind":
        return ", read blind"
    return ""


class Inspector(QFrame):
    def __init__(self, context: Context, beside_cell: Sequence[QWidget] = ()) -> None:
        super().__init__()
        self._context = context
        self.setObjectName("rightPanel")
        self.title = text(role="strong")
        self._place = ElidedText(role="small")
        self._close_up = CloseUp(context)
        self.labels = LabelButtons(context)
        self.paris = ParisPanel(context)
        self.first_look = FirstLook(context)
        self._who = ElidedText(role="small")
        self.opinion = ModelOpinion(context)
        history = ActionButton(context.actions["history"], "History", "link")
        correct = ActionButton(context.actions["brush"], "Correct the outline", "link")
        self.reference = ActionButton(context.actions["reference"], role="link")
        layout = column(
            row(self.title, STRETCH, self._place),
            column(self._close_up, row(correct, STRETCH, self.reference), spacing=1),
            *beside_cell,
            self.paris,
            self.opinion,
            self.first_look,
            spacing=6,
            margins=(12, 8, 12, 6),
        )
        layout.setStretch(1, 100)
        layout.addStretch(1)
        # What is said of a cell varies in length. The buttons stay put, or a second click would give another label.
        labels = column(
            row(section("Label"), self._who, STRETCH, history), self.labels, spacing=2, margins=(12, 2, 12, 8)
        )
        whole = column(scrolled(layout), labels, spacing=0, margins=(1, 0, 0, 0))
        whole.setStretch(0, 1)
        self.setLayout(whole)
        session = context.session
        for signal in (
            context.selection.outdated,
            session.project_changed,
            context.overlay.changed,
        ):
            signal.connect(self._refresh)
        context.outlines.changed.connect(self._show_outline)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.paris.show_criteria(self.height() >= _ROOM_FOR_CRITERIA)

    def _show_outline(self) -> None:
        """A cell's measurements change with the cells. Only the reason why it has none changes with the outlines."""
        cell = self._context.selection.cell
        if cell and cell.measurements is None:
            self._refresh()
        self._close_up.update()

    def _refresh(self) -> None:
        session = self._context.session
        cells = self._context.selection.ids
        cell = self._context.selection.cell if len(cells) == 1 else None
        nuclei = len(self._context.selection.cells_to_edit)
        if cell and nuclei > 1:
            self.title.setText(f"Group: a key labels all {nuclei:,}")
        elif cell:
            on_image = session.snapshot.cells_of(cell.image_id)
            self.title.setText(f"Cell {on_image.position(cell.id) + 1:,}")
        elif len(cells):
            self.title.setText(f"{counted(len(cells), 'cell')} selected")
        else:
            self.title.setText("No cell selected")
        self._place.setText(session.image_of(cell).name if cell else "")
        self._who.setText(f"by {cell.reader}{_remark_on(cell)}" if cell and cell.label else "")
        self._close_up.update()
        self.labels.refresh()
        self.reference.setText("Let the app choose" if cell and cell.is_reference else "Use as reference")
        self.paris.refresh(cell)
        self.opinion.refresh(cell)
        has_first_look = session.scheme.is_paris and not session.is_blind
        self.first_look.setVisible(has_first_look)
        if has_first_look:
            self.first_look.refresh(cell)
