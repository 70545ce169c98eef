"""Puts a backup in the store's place. What it replaces is kept, damaged or not."""

import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.project import backups
from cytoreview.project.copying import DATABASE_NAME, checked_copy, connect, copy_pages, format_of
from cytoreview.project.database import Database
from cytoreview.project.faults import DamagedStoreError, explained
from cytoreview.project.holders import holding
from cytoreview.project.store import model_path
from training.files import flush, move_over


class DamagedBackupError(UserError):
    pass


@dataclass(frozen=True)
class Restored:
    backup: Path
    kept: Path | None  # the store that was replaced, if there was one
    was_damaged: bool

    @property
    def whereabouts(self) -> str:
        what = "The damaged file" if self.was_damaged else "What it replaced"
        return f"{what} is kept as {self.kept}." if self.kept else ""


def restore(folder: Path, backup: Path) -> Restored:
    """Interrupted at any point, it leaves the project as it was, or restored, or asking to be restored."""
    store = folder / DATABASE_NAME
    draft = folder / backups.FOLDER_NAME / f".{uuid.uuid4().hex[:12]}.draft.sqlite"
    try:
        _prepare(backup, draft, folder)
        try:
            return Restored(backup, _restore_in_place(draft, store), was_damaged=False)
        except DamagedStoreError:
            kept = _set_aside(store)
            flush(draft)
            move_over(draft, store)
            return Restored(backup, kept, was_damaged=True)
    finally:
        with suppress(OSError):
            draft.unlink()


def restore_latest(folder: Path) -> Restored:
    """The newest backup that is sound, but never what an earlier restore replaced."""
    for backup in backups.list_backups(folder):
        if backup.kind != "before-restore":
            with suppress(DamagedBackupError):
                return restore(folder, backup.path)
    raise UserError(f"{folder} has no sound backup. Ask whoever looks after its drive for an earlier copy.")


def _prepare(backup: Path, draft: Path, folder: Path) -> None:
    try:
        with explained(backup), closing(connect(backup)) as source:
            checked_copy(source, backup, draft, thorough=True)
    except DamagedStoreError as error:
        raise DamagedBackupError(f"{backup} is damaged. Nothing was changed: choose another backup.") from error
    with closing(Database(draft, back_up=False)) as database, database.writing():
        for model_id, uid in database.execute("SELECT id, uid FROM models").fetchall():
            if not model_path(folder, uid).exists():  # deleted since
                database.execute("UPDATE settings SET model_id = NULL WHERE model_id = ?", model_id)
                database.execute("DELETE FROM models WHERE id = ?", model_id)


def _restore_in_place(draft: Path, store: Path) -> Path:
    """One transaction, which other open windows see like any edit."""
    with explained(store), closing(connect(store)) as live, closing(connect(draft)) as source:
        format_of(live, store)
        # The lock lasts until the connection closes, so no label can fall between the two copies.
        live.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT"
        )
        with holding(store):
            kept = backups.write_backup(live, store, "before-restore")
            copy_pages(source, live, store)
    return kept


def _set_aside(store: Path) -> Path | None:
    """Its journal goes with it: left behind, that would be played into the restored store."""
    kept = backups.new_path(store.parent, "damaged")
    try:
        for ending in ("", "-journal"):
            with suppress(FileNotFoundError):
                move_over(Path(f"{store}{ending}"), Path(f"{kept}{ending}"))
    except PermissionError as error:
        raise UserError(
            f"Cannot move the damaged {store} aside. Close every other window and command that has the project open, "
            "check that you may write to its folder, and restore again."
        ) from error
    return kept if kept.exists() else None
