"""Pinning notes to cells and places, and the list of an image's notes and regions."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QTreeWidgetItem, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    Banner,
    button,
    described,
    private,
    row,
    set_column_widths,
    table,
    text,
)
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.edit import Edit
from cytoreview.project.notebook import Entry, Note, Region
from cytoreview.project.records import Cell, Image
from cytoreview.wording import local_time

_REGION_TITLES = {"search": "Region to search", "leave out": "Region to leave out"}
_ABOUT_NOTES = "Other readers of this project see it. It goes into no report, saved picture or export."


def describe_notes(notes: Sequence[Entry[Note]]) -> list[str]:
    return [f"{note.content.text} ({note.author})" for note in notes]


def remove_entry(context: Context, entry: Entry[Note] | Entry[Region]) -> None:
    description = "Remove a note" if isinstance(entry.content, Note) else "Remove a region"
    context.editor.save(description, lambda edit: edit.remove_entry(entry.uid))


class NoteDialog(Dialog):
    """A reader's own note on the cell is offered for changing. An edit's description never holds a note's text."""

    def __init__(self, parent: QWidget, context: Context, image: Image, place: Cell | QPointF) -> None:
        cell = place if isinstance(place, Cell) else None
        super().__init__(parent, "Pin a note to this cell" if cell else "Pin a note to this place", "Pin")
        self._context = context
        self._image = image
        self._cell_id = cell.id if cell else None
        self._place = QPointF(place.x, place.y) if isinstance(place, Cell) else place
        notes = context.session.notebook.notes
        own = [each for each in notes if cell and each.cell_id == cell.id and each.author == context.session.reader]
        self._earlier = own[-1] if own else None
        self.line = described(QLineEdit(self._earlier.content.text if self._earlier else ""), "Note")
        self.accepted.connect(self._save)
        self.present(self.line, text(_ABOUT_NOTES, "muted", wrap=True))

    def _save(self) -> None:
        typed = self.line.text().strip()
        earlier = self._earlier
        if typed == (earlier.content.text if earlier else ""):
            return
        note = Note(typed, round(self._place.x(), 1), round(self._place.y(), 1))
        image_id = self._image.id
        cell_id = self._cell_id

        def pin(edit: Edit) -> None:
            if earlier:
                edit.remove_entry(earlier.uid)
            if typed:
                edit.add_entry(image_id, note, cell_id)

        self._context.editor.save("Pin a note" if typed else "Remove a note", pin)


class CellNotes(Banner):
    """The notes on the selected cell, for the inspector."""

    def __init__(self, context: Context) -> None:
        super().__init__(warns=False)
        self._context = context
        private(self)
        context.selection.changed.connect(self._refresh)
        context.session.notebook_changed.connect(self._refresh)

    def _refresh(self) -> None:
        selected = self._context.selection.ids[-1:].tolist()
        notes = [each for each in self._context.session.notebook.notes if each.cell_id in selected]
        if notes or not self.isHidden():
            self.show_messages(describe_notes(notes))


class NotebookDialog(Dialog):
    """Those of the open image's specimen, so that a note on another field is not overlooked."""

    entry_wanted = Signal(object)

    def __init__(self, parent: QWidget, context: Context, image: Image) -> None:
        super().__init__(parent, "Notes and regions of this specimen", "Close", can_cancel=False)
        self._context = context
        self._slide = image.slide
        self._entries: list[Entry[Note] | Entry[Region]] = []
        self.table = private(table("Note or region", "Image", "Reader", "Time"))
        set_column_widths(self.table, 300, 150, 110)
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.go_there = button("Go there", self._go_there)
        self.remove = button("Remove", self._remove)
        self._none = text("There are none yet. The Edit menu pins a note, and the Cells menu draws a region.", "muted")
        self.table.itemActivated.connect(self._go_there)
        context.session.notebook_changed.connect(self._fill)
        self.present(self.table, self._none, row(self.go_there, self.remove, STRETCH), width=760)
        self._fill()

    def _fill(self) -> None:
        session = self._context.session
        images = session.snapshot.images
        entries: list[Entry[Note] | Entry[Region]] = [*session.notebook.notes, *session.notebook.regions]
        self._entries = [each for each in entries if images[each.image_id].slide == self._slide]
        self.table.clear()
        for entry in self._entries:
            content = entry.content
            title = content.text if isinstance(content, Note) else _REGION_TITLES[content.purpose]
            texts = [title, images[entry.image_id].name, entry.author, local_time(entry.time)]
            self.table.addTopLevelItem(QTreeWidgetItem(texts))
        self.table.setCurrentIndex(self.table.model().index(0, 0))
        self._none.setVisible(not self._entries)
        self.go_there.setEnabled(bool(self._entries))
        self.remove.setEnabled(bool(self._entries))

    def _go_there(self) -> None:
        self.entry_wanted.emit(self._entries[self.table.currentIndex().row()])
        self.accept()

    def _remove(self) -> None:
        remove_entry(self._context, self._entries[self.table.currentIndex().row()])
