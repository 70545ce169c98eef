"""The list of teaching sets. F12 covers its rows, as it does those of every `IdList`."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QLineEdit, QListView

from cytoreview.gui.widgets.basic import described, private
from cytoreview.gui.widgets.id_list import IdList
from cytoreview.gui.widgets.theme import colours, font

_LONGEST_NAME = 80
_TWO_LINES = 48
_ONE_LINE = 30


def name_field(name: str) -> QLineEdit:
    field = QLineEdit(name, maxLength=_LONGEST_NAME, placeholderText="A name, such as Decoy cells")
    field.selectAll()
    return private(described(field, "Name of the set"))


class SetList(IdList):
    name_picked = Signal(str)

    def __init__(self, *, is_compact: bool = False) -> None:
        height = _ONE_LINE if is_compact else _TWO_LINES
        super().__init__(QSize(100, height), self._paint_set, lambda row: self.names[row])
        self._is_compact = is_compact
        self._remarks: list[str] = []
        self.names: list[str] = []
        self.setAccessibleName("Teaching sets")
        self.setSelectionMode(QListView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.picked.connect(self._announce_name)

    def show_sets(self, remarks: Mapping[str, str]) -> None:
        """A few words for each set, by its name."""
        self.names = list(remarks)
        self._remarks = list(remarks.values())
        self.set_rows(dict(enumerate(self.names)))

    def show_chosen(self, name: str) -> None:
        self.show_selection([self.names.index(name)] if name in self.names else [])

    def _announce_name(self, rows: list[int]) -> None:
        if rows:
            self.name_picked.emit(self.names[rows[-1]])

    def _paint_set(self, painter: QPainter, area: QRectF, row: int, selected: bool) -> None:
        align = Qt.AlignmentFlag
        inner = area.adjusted(12, 7, -10, -7)
        room = int(inner.width())
        painter.setFont(font(11))
        painter.setPen(QColor(colours().muted))
        if self._is_compact:
            painter.drawText(inner, align.AlignVCenter | align.AlignRight, self._remarks[row])
            room -= painter.fontMetrics().horizontalAdvance(self._remarks[row]) + 8
        else:
            painter.drawText(inner, align.AlignBottom, self._remarks[row])
        painter.setFont(font(13, QFont.Weight.Medium if selected else QFont.Weight.Normal))
        painter.setPen(QColor(colours().text))
        name = painter.fontMetrics().elidedText(self.names[row], Qt.TextElideMode.ElideRight, room)
        painter.drawText(inner, align.AlignTop | Qt.TextFlag.TextDontClip, name)
