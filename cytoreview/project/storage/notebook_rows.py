"""Reads and writes the rows of the notebook."""

from sqlite3 import Row
from typing import Any, NamedTuple

import msgspec

from cytoreview.project.notebook import Content, Entry, Note, Notebook, Region, Star
from cytoreview.project.storage.database import Database
from cytoreview.project.storage.sqlite_errors import decoding

_STANDING = """
    SELECT notebook.uid, notebook.image_id, cells.id AS cell_id, content, author, time
    FROM notebook JOIN images ON images.id = notebook.image_id
    LEFT JOIN cells ON cells.id = cell_id AND NOT cells.removed
    WHERE NOT notebook.removed AND NOT images.removed ORDER BY time, notebook.id
"""


class StoredEntry(NamedTuple):
    entry: Entry[Content]
    is_removed: bool
    changed_at: str  # when it was last added or removed, in whichever copy. Blank if its adding was undone.


def read_notebook(database: Database) -> Notebook:
    entries = [_entry_of(database, row) for row in database.execute(_STANDING)]
    return Notebook(
        regions=tuple(each for each in entries if isinstance(each.content, Region)),
        notes=tuple(each for each in entries if isinstance(each.content, Note)),
        stars=tuple(each for each in entries if isinstance(each.content, Star) and each.cell_id is not None),
    )


def stored_entries(database: Database) -> dict[str, StoredEntry]:
    """By uid, with the removed ones."""
    rows = database.execute("SELECT * FROM notebook").fetchall()
    return {row["uid"]: StoredEntry(_entry_of(database, row), bool(row["removed"]), row["changed_at"]) for row in rows}


def add_row(database: Database, entry: Entry[Content]) -> None:
    """It starts as removed, so that adding it is a change that can be undone."""
    database.execute(
        "INSERT INTO notebook (uid, image_id, cell_id, content, author, time, changed_at, removed)"
        " VALUES (?, ?, ?, ?, ?, ?, '', 1)",
        entry.uid,
        entry.image_id,
        entry.cell_id,
        msgspec.json.encode(entry.content).decode(),
        entry.author,
        entry.time,
    )


def _entry_of(database: Database, row: Row) -> Entry[Any]:
    with decoding(database.path):
        content = msgspec.json.decode(row["content"], type=Content)
    return Entry(row["uid"], row["image_id"], row["cell_id"], content, row["author"], row["time"])
