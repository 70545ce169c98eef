"""Undo and redo. Every edit is a list of single-value changes; rows are flagged as removed, never deleted."""

from typing import Literal

from cytoreview.project.records import EditSummary, Touched
from cytoreview.project.storage.database import Database, Value, now

_EDITABLE = {
    "settings": ("crop_um", "crop_px", "prevalence", "threshold", "report_style"),
    "images": ("mpp", "kind", "patient_id", "specimen_id", "removed", "search"),
    "cells": (
        "x",
        "y",
        "label_id",
        "features",
        "removed",
        "outline_id",
        "is_reference",
        "dismissed",
        "is_disputed",
        "found_type",
        "own_type",
        "typed_at",
    ),
    "details": ("removed",),
    "notebook": ("removed", "changed_at"),
}
# Statements come from this table alone, so a field name read from a file never becomes SQL.
_STATEMENTS = {
    f"{table}.{column}": (
        f"SELECT {column} FROM {table} WHERE id = ?",
        f"UPDATE {table} SET {column} = ? WHERE id = ?",
    )
    for table, columns in _EDITABLE.items()
    for column in columns
}
_NEXT_EDIT = {
    "undo": "SELECT max(id) FROM edits WHERE state = 'done' AND kind IS NOT 'demo'",
    "redo": "SELECT min(id) FROM edits WHERE state = 'undone'",
}

Direction = Literal["undo", "redo"]
# The demo adds its cases while its user works. Undo passes over such an edit, so it must change only rows that it adds.
EditKind = Literal["merge", "demo"]


def reader_id(database: Database, name: str) -> int:
    known = database.number("SELECT id FROM readers WHERE name = ?", name)
    return known or database.insert("INSERT INTO readers (name) VALUES (?)", name)


class JournalEntry:
    """Applies and records the changes of one edit. An edit that changes nothing leaves no entry."""

    def __init__(self, database: Database, description: str, reader: str, kind: EditKind | None = None) -> None:
        self._database = database
        self._description = description
        self.reader = reader
        self._kind = kind
        self.id: int | None = None
        self._changed: list[tuple[str, int]] = []

    def begin(self) -> int:
        """The edit's id. The first call records the edit, and then nothing that was undone can be redone."""
        if self.id is None:
            if self._kind != "demo":
                self._database.execute("UPDATE edits SET state = 'dropped' WHERE state = 'undone'")
            self.id = self._database.insert(
                "INSERT INTO edits (description, reader_id, time, kind, state) VALUES (?, ?, ?, ?, 'done')",
                self._description,
                reader_id(self._database, self.reader),
                now(),
                self._kind,
            )
        return self.id

    @property
    def touched(self) -> Touched:
        return _touched(self._changed)

    def change(self, field: str, row_id: int, new: Value) -> None:
        select, update = _STATEMENTS[field]
        (old,) = self._database.execute(select, row_id).fetchone()
        if old == new:
            return
        self._database.execute(update, new, row_id)
        self._database.execute(
            "INSERT INTO changes (edit_id, field, row_id, old, new) VALUES (?, ?, ?, ?, ?)",
            self.begin(),
            field,
            row_id,
            old,
            new,
        )
        self._changed.append((field, row_id))


def next_edit(database: Database, direction: Direction) -> EditSummary | None:
    """The edit that undo or redo would act on."""
    row = database.execute(
        "SELECT edits.id, description, name, time FROM edits JOIN readers ON readers.id = reader_id WHERE edits.id = ?",
        database.number(_NEXT_EDIT[direction]),
    ).fetchone()
    return EditSummary(*row) if row else None


def reverse(database: Database, direction: Direction, reader: str) -> Touched:
    edit_id = database.number(_NEXT_EDIT[direction])
    if edit_id is None:
        return Touched()
    touched = replay(database, edit_id, direction)
    state = "undone" if direction == "undo" else "done"
    database.execute("UPDATE edits SET state = ? WHERE id = ?", state, edit_id)
    database.execute(
        "INSERT INTO reversals (edit_id, action, reader_id, time) VALUES (?, ?, ?, ?)",
        edit_id,
        direction,
        reader_id(database, reader),
        now(),
    )
    return touched


def replay(database: Database, edit_id: int, direction: Direction) -> Touched:
    """Puts back the values from before an edit, or from after it, and logs nothing."""
    changes = database.execute("SELECT * FROM changes WHERE edit_id = ? ORDER BY id", edit_id).fetchall()
    if direction == "undo":
        changes.reverse()
    column = "old" if direction == "undo" else "new"
    for change in changes:
        _, update = _STATEMENTS[change["field"]]
        database.execute(update, change[column], change["row_id"])
    return _touched([(change["field"], change["row_id"]) for change in changes])


def _touched(changed: list[tuple[str, int]]) -> Touched:
    return Touched(
        cell_ids=frozenset(row_id for field, row_id in changed if field.startswith("cells.")),
        project=any(not field.startswith(("cells.", "notebook.", "details.")) for field, _ in changed),
        details=any(field == "details.removed" for field, _ in changed),
        # A cell's notes and stars come and go with it.
        notebook=any(field in ("notebook.removed", "cells.removed") for field, _ in changed),
    )
