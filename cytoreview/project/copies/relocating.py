"""Copies a store for another folder."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from cytoreview.project.storage import backups
from cytoreview.project.storage.database import Database
from cytoreview.project.storage.sqlite_copy import DATABASE_NAME, checked_copy, connect
from cytoreview.project.storage.sqlite_errors import explained
from cytoreview.project.store import Project


def copy_store(folder: Path, draft: Path) -> None:
    store = folder / DATABASE_NAME
    with explained(store), closing(connect(store)) as source:
        checked_copy(source, store, draft)


def upgrade_copy(folder: Path, draft: Path) -> None:
    """Wholly, with its signatures, since a copy on a read-only drive could not finish that when it is opened."""
    Project(folder, draft).close()
    shutil.rmtree(folder / backups.FOLDER_NAME, ignore_errors=True)  # of the reports that left an early store


def set_image_paths(draft: Path, paths: Mapping[int, Path]) -> None:
    """`paths` are relative to the copy's folder."""
    with closing(Database(draft, back_up=False)) as database, database.writing():
        rows = [(path.as_posix(), image_id) for image_id, path in paths.items()]
        database.execute_many("UPDATE images SET path = ? WHERE id = ?", rows)
