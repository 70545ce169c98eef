"""Examples as tiles, with the chosen one large beside them: those of a set, or the mistakes of a quiz."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from cytoreview.gui.cells.grid import CellGrid
from cytoreview.gui.features.teaching.drawing import LINE_HEIGHT, draw_label, draw_picture, draw_words
from cytoreview.gui.features.teaching.large_picture import MARGIN, LargePicture
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.order import Order
from cytoreview.gui.widgets.basic import ElidedText, button, column, frame, private, row, text
from cytoreview.gui.widgets.theme import colours
from cytoreview.review.crop_boxes import describe_shrinking
from cytoreview.review.patients import describe_patient
from cytoreview.review.teaching.sets import Example, Unconfirmed
from cytoreview.wording import local_time

_SURROUNDINGS = 0.5
_LEAST_PANEL_WIDTH = 324
_SECOND_LINE = 16


class ExampleBrowser(QWidget):
    """A tile's id is its example's position, since one cell can stand both for itself and for its group."""

    opened = Signal(object)  # an example

    def __init__(self, context: Context, name: str, *actions: QWidget) -> None:
        super().__init__()
        self._context = context
        self.examples: Sequence[Example] = ()
        self.answers: Sequence[str] = ()
        self.tiles = CellGrid(name, context.preferences, self._paint_tile, self._describe_tile)
        self.picture = LargePicture(context.pictures, _SURROUNDINGS)
        self.title = ElidedText(role="title", keep_end=False)
        self.details = text(wrap=True)
        self._place = private(ElidedText(role="small"))
        self._starred_by = ElidedText(role="small", keep_end=False)
        words = column(
            self.title,
            self.details,
            self._place,
            self._starred_by,
            8,
            row(button("Show on the slide", self._open), *actions),
            spacing=4,
            margins=(MARGIN, 0, MARGIN, MARGIN),
        )
        panel = frame(column(self.picture, words, margins=4), "rightPanel")
        panel.setMinimumWidth(_LEAST_PANEL_WIDTH)
        layout = row(column(self.tiles, margins=(8, 8, 0, 4)), panel, spacing=0)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        self.tiles.picked.connect(self._show_chosen)
        self.tiles.opened.connect(self._open)
        context.pictures.crops_ready.connect(self._repaint)

    @property
    def selected(self) -> list[Example]:
        return [self.examples[position] for position in self.tiles.selected_ids.tolist()]

    def show_examples(self, examples: Sequence[Example], answers: Sequence[str] = (), *, position: int = 0) -> None:
        """`answers` has a trainee's for each example, or is empty. The example at `position` is selected."""
        self.examples = examples
        self.answers = answers
        self.tiles.set_order(Order(np.arange(len(examples))))
        self.tiles.show_selection(self.tiles.order.ids[: position + 1][-1:])
        self._show_chosen()

    @property
    def position(self) -> int:
        """Of the example that is shown large."""
        return int(self.tiles.selected_ids[-1]) if len(self.tiles.selected_ids) else 0

    def _open(self) -> None:
        if self.examples:
            self.opened.emit(self.examples[self.position])

    def _repaint(self) -> None:
        self.tiles.viewport().update()

    def _show_chosen(self) -> None:
        """A click beside the tiles selects the first, so that the buttons always act on what the panel shows."""
        if not self.examples:
            self.picture.show_example(None)
            return
        if not len(self.tiles.selected_ids):
            self.tiles.show_selection(self.tiles.order.ids[:1])
        example = self.examples[self.position]
        star = example.stars[0]
        title, *details = self._lines_about(self.position)
        self.picture.show_example(example)
        self.title.setText(title)
        self.details.setText("\n".join(details))
        self._place.setText(f"{describe_patient(example.image)} · {example.image.name}")
        self._starred_by.setText(f"Starred by {star.author}, {local_time(star.time)}")

    def _lines_about(self, position: int) -> list[str]:
        scheme = self._context.session.scheme
        example = self.examples[position]
        what = f"A group of {len(example.cell_ids):,} nuclei" if example.is_group else "One cell"
        if isinstance(example.label, Unconfirmed):
            return [example.label.value, f"{what}. The quiz leaves it out."]
        if self.answers:
            answer = scheme.title(self.answers[position])
            return [f"Confirmed: {scheme.title(example.label)}", f"{what}, answered as {answer}."]
        return [scheme.title(example.label), f"{what}, confirmed by {example.cell.reader}."]

    def _describe_tile(self, position: int) -> str:
        return "\n".join([*self._lines_about(position), "Double-click, or press Enter, to see it on the slide."])

    def _second_line(self, position: int) -> str:
        """Size is diagnostic, so a tile says when it is drawn smaller than the others."""
        example = self.examples[position]
        if self.answers:
            return f"Answer: {self._context.session.scheme.title(self.answers[position])}"
        parts = []
        if example.is_group:
            parts.append(f"Group of {len(example.cell_ids):,}")
        if shrinking := describe_shrinking(example.crop_side, example.box.side):
            parts.append(shrinking)
        return " · ".join(parts)

    def _paint_tile(self, painter: QPainter, area: QRectF, position: int, selected: bool) -> None:
        theme = colours()
        example = self.examples[position]
        card = area.adjusted(3, 3, -3, -3)
        picture = card.adjusted(3, 3, -3, -LINE_HEIGHT - _SECOND_LINE - 3)
        first_line = QRectF(picture.left() + 1, picture.bottom() + 2, picture.width() - 1, LINE_HEIGHT)
        second_line = QRectF(first_line.left() + 1, first_line.bottom(), first_line.width(), _SECOND_LINE - 2)
        painter.setPen(QPen(QColor(theme.accent_text), 3) if selected else QPen(QColor(theme.border)))
        painter.setBrush(QColor(theme.panel))
        painter.drawRoundedRect(card, 4, 4)
        draw_picture(painter, picture, self._context.pictures, example.image, example.cell.plane, example.box)
        if isinstance(example.label, Unconfirmed):
            draw_words(painter, first_line.adjusted(1, 0, 0, 0), example.label.value, theme.warning)
        else:
            draw_label(painter, first_line, self._context.session.scheme, example.label)
        colour = theme.danger if self.answers else theme.muted
        draw_words(painter, second_line, self._second_line(position), colour, size=11)
