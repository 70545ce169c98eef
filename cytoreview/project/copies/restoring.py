"""Puts a backup in the store's place. What it replaces is kept, damaged or not."""

import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from cytoreview.errors import EXPECTED_ERRORS, UserError
from cytoreview.project.copies.other_stores import open_copy
from cytoreview.project.model_lock import keep_locked_model_in_use
from cytoreview.project.storage import backups, detail_rows, signer_rows
from cytoreview.project.storage.lock_owner import as_lock_owner
from cytoreview.project.storage.sqlite_copy import DATABASE_NAME, checked_copy, connect, copy_pages, format_of
from cytoreview.project.storage.sqlite_errors import DamagedStoreError, explained
from cytoreview.project.store import Project, model_path
from cytoreview.wording import counted, listed
from training.io.atomic import flush, move_over


class DamagedBackupError(UserError):
    pass


@dataclass(frozen=True)
class Restored:
    backup: Path
    kept: Path | None  # the store that was replaced, if there was one
    was_damaged: bool
    warnings: tuple[str, ...] = ()

    @property
    def whereabouts(self) -> str:
        what = "The damaged file" if self.was_damaged else "What it replaced"
        return f"{what} is kept as {self.kept}." if self.kept else ""


def restore(folder: Path, backup: Path) -> Restored:
    """Interrupted at any point, it leaves the project as it was, or restored, or asking to be restored.

    Signing cannot be undone, so signatures that are newer than the backup stay. So do signers and their passwords.
    """
    store = folder / DATABASE_NAME
    draft = folder / backups.FOLDER_NAME / f".{uuid.uuid4().hex[:12]}.draft.sqlite"
    try:
        _prepare(backup, draft, folder)
        try:
            replaced = _restore_in_place(draft, store)
            return Restored(backup, replaced, was_damaged=False)
        except DamagedStoreError:
            kept = _set_aside(store)
            warnings = _rescue(draft, folder, kept)
            flush(draft)
            move_over(draft, store)
            return Restored(backup, kept, was_damaged=True, warnings=warnings)
    finally:
        with suppress(OSError):
            draft.unlink()


def restore_latest(folder: Path) -> Restored:
    """The newest backup that is sound, but never what an earlier restore replaced."""
    for backup in backups.latest_first(backups.list_backups(folder)):
        if backup.kind != "before-restore":
            with suppress(DamagedBackupError):
                return restore(folder, backup.path)
    raise UserError(f"{folder} has no sound backup. Ask whoever looks after its drive for an earlier copy.")


def _prepare(backup: Path, draft: Path, folder: Path) -> None:
    try:
        with explained(backup), closing(connect(backup)) as source:
            checked_copy(source, backup, draft, thorough=True)
        with Project(folder, draft) as project, project.database.writing():
            _forget_deleted_models(project)
            earlier = [backups.restores_of(each.path) for each in backups.list_backups(folder)]
            project.database.execute("UPDATE settings SET restores = ?", max(earlier, default=0) + 1)
    except DamagedStoreError as error:
        raise DamagedBackupError(f"{backup} is damaged. Nothing was changed: choose another backup.") from error


def _forget_deleted_models(project: Project) -> None:
    database = project.database
    for model_id, uid in database.execute("SELECT id, uid FROM models").fetchall():
        if not model_path(project.folder, uid).exists():
            database.execute("UPDATE settings SET model_id = NULL WHERE model_id = ?", model_id)
            database.execute("DELETE FROM models WHERE id = ?", model_id)


def _keep_signatures(restored: Project, later: Project) -> None:
    """With all notes of the signed cases, since those hold the reasons for amendments, and with their details."""
    known = {each.uid for record in restored.cases.records().values() for each in record.signings}
    signed = {key: record for key, record in later.cases.records().items() if record.signings}
    signed_since = {key for key, record in signed.items() if any(each.uid not in known for each in record.signings)}
    restored.cases.take(later.cases, signed)
    with restored.database.writing():
        detail_rows.copy_cases(restored.database, later.database, signed_since)


def _keep_signers(restored: Project, later: Project) -> None:
    signer_rows.keep_all(restored.database, later.database)
    keep_locked_model_in_use(restored.database)


def _rescue_from(path: Path, restored: Project) -> bool:
    """Each part by itself, so that damage to a signature lifts no password. Returns whether the signers were read."""
    with suppress(*EXPECTED_ERRORS), open_copy(path) as later:
        with suppress(*EXPECTED_ERRORS):
            _keep_signatures(restored, later)
        _keep_signers(restored, later)
        return True
    return False


def _rescue(draft: Path, folder: Path, damaged: Path | None) -> tuple[str, ...]:
    """Signatures and signers, from whatever can still be read. Returns warnings of what is, or may be, lost."""
    with Project(folder, draft) as restored:
        for backup in backups.latest_first(backups.list_backups(folder))[:1]:
            _rescue_from(backup.path, restored)
        has_latest_signers = damaged is not None and _rescue_from(damaged, restored)
        has_signers = any(restored.cases.readers().values())
        known = {each.report_checksum for record in restored.cases.records().values() for each in record.signings}
        lost = sorted(str(restored.reports.path(each)) for each in restored.reports.checksums() - known)
    warnings = []
    if lost:
        warnings.append(
            f"The record of {counted(len(lost), 'signature')} was lost with the damaged file, so those cases are open "
            f"again. Their signed reports are still there: {listed(lost, len(lost))}. Read them, and sign the cases "
            "again."
        )
    if (has_signers or lost) and not has_latest_signers:
        warnings.append(
            "Signers, passwords and the rules for signing are as the latest backup has them. Any later change to them "
            "was lost with the damaged file: check them under Project, Signers and passwords."
        )
    return tuple(warnings)


def _restore_in_place(draft: Path, store: Path) -> Path:
    """One transaction, which other open windows see like any edit."""
    with explained(store), closing(connect(store)) as live, closing(connect(draft)) as source:
        format_of(live, store)
        # The lock lasts until the connection closes, so no label can fall between the two copies.
        live.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT"
        )
        with as_lock_owner(store):
            kept = backups.write_backup(live, store, "before-restore")
            with Project(store.parent, draft) as restored, open_copy(kept) as later:
                _keep_signatures(restored, later)
                _keep_signers(restored, later)
            restores = max(backups.restores_of(kept) + 1, backups.restores_of(draft))
            source.execute("UPDATE settings SET restores = ?", [restores])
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
