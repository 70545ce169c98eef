"""One of the things that are compared: a cell, a field, or a specimen, whose cells are stepped through."""

from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QFrame

from cytoreview.gui.cells.picture_pane import PicturePane
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import Aside, ElidedText, column, row
from cytoreview.gui.widgets.tool_buttons import ToolButton
from cytoreview.project.records import Cell, Image
from cytoreview.review.patients import describe_patient


@dataclass(frozen=True)
class Exhibit:
    kind: Literal["cell", "field", "specimen"]
    image_id: int
    cell_ids: tuple[int, ...] = ()  # of a specimen, the worst first


class ExhibitPanel(QFrame):
    moved = Signal()  # to another image, perhaps
    removed = Signal()

    def __init__(self, context: Context, exhibit: Exhibit) -> None:
        super().__init__()
        self._context = context
        self.exhibit = exhibit
        self._position = 0
        self.setObjectName("card")
        self.pane = PicturePane(context, "Compared picture")
        self.pane.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.title = ElidedText(role="strong")
        self.details = Aside()
        self.previous = ToolButton("chevron-left", "The specimen's previous cell")
        self.next = ToolButton("chevron-right", "The specimen's next cell")
        self.remove = ToolButton("close", "Take this out of the comparison")
        heading = row(self.title, self.details, self.previous, self.next, self.remove, margins=(10, 2, 4, 2))
        heading.setStretchFactor(self.details, 1)
        self.setLayout(column(heading, self.pane, spacing=0, margins=1))
        self.previous.setVisible(exhibit.kind == "specimen")
        self.next.setVisible(exhibit.kind == "specimen")
        self.previous.clicked.connect(lambda: self._step(-1))
        self.next.clicked.connect(lambda: self._step(+1))
        self.remove.clicked.connect(self.removed)
        context.session.cells_changed.connect(self._describe)

    @property
    def cell(self) -> Cell | None:
        cell_ids = self.exhibit.cell_ids
        return self._context.session.snapshot.cells.get(cell_ids[self._position]) if cell_ids else None

    @property
    def image(self) -> Image | None:
        """None if it has been removed from the project."""
        cell = self.cell
        return self._context.session.snapshot.images.get(cell.image_id if cell else self.exhibit.image_id)

    def show_place(self) -> None:
        cell = self.cell
        image = self.image
        if image is None:
            return
        if cell:
            self.pane.show_place(image, cell.plane, QPointF(cell.x, cell.y), cell.id)
        else:
            middle_plane = (image.layout.depth or 1) // 2
            self.pane.show_place(image, middle_plane, QPointF(image.width / 2, image.height / 2))
        self._describe()

    def _describe(self) -> None:
        cell = self.cell
        image = self.image
        if image is None:
            return
        parts = [image.name]
        if cell:
            parts.insert(0, self._context.session.scheme.title(cell.label))
        elif self.exhibit.cell_ids:
            parts.insert(0, "The cell was deleted")
        if self.exhibit.kind == "specimen" and self.exhibit.cell_ids:
            parts.insert(0, f"Cell {self._position + 1} of its worst {len(self.exhibit.cell_ids)}")
        self.title.setText(describe_patient(image))
        self.details.setText(" · ".join(parts))
        self.previous.setEnabled(self._position > 0)
        self.next.setEnabled(self._position < len(self.exhibit.cell_ids) - 1)

    def _step(self, step: int) -> None:
        self._position += step
        self.show_place()
        self.moved.emit()
