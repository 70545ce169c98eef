"""Checked copies of a project's store, in its `backups` folder: when one is due, and which are kept."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple, cast

from cytoreview.errors import UserError
from cytoreview.project.storage.lock_owner import owner_files
from cytoreview.project.storage.sqlite_copy import DATABASE_NAME, GiveUp, checked_copy, connect, format_of
from cytoreview.project.storage.sqlite_errors import explained
from training.io.atomic import replacing

FOLDER_NAME = "backups"

# Only automatic ones are ever deleted. The others hold the store as it was before an upgrade, or a restore.
Kind = Literal["automatic", "before-upgrade", "before-restore"]

_TIME_FORMAT = "%Y-%m-%d_%H%M%S.%fZ"
_NAME = re.compile(r"(.+Z)_(automatic|before-upgrade|before-restore)\.sqlite")
_LATEST_KEPT = 5
_DAYS_KEPT = 7
_MONTHS_KEPT = 6
_KEPT_AT_ANY_SIZE = 3
_MEGABYTE = 1_000_000
_MOST_BYTES = 2_000_000_000
_BYTES_PER_SECOND_OF_REST = 200_000  # an hour between backups of 720 MB
_ROOM_FOR_LABELS = 100_000_000
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Backup:
    path: Path
    time: datetime
    kind: Kind
    size: int
    store_changed_ns: int  # the file carries the store's time of change, which tells if that has changed since


@dataclass(frozen=True)
class Contents:
    """`labels` counts all that were ever given, replaced ones too. A backup with a `problem` cannot be restored."""

    labels: int = 0
    last_edit: str | None = None
    last_reader: str | None = None
    problem: str | None = None


class _Stage(NamedTuple):
    """How far a store has come. Edits, undos and case notes only ever add steps, and a restore takes some away."""

    restores: int
    steps: int


_NOT_COUNTED = -1  # the restores of a store before format 4


def list_backups(folder: Path) -> list[Backup]:
    """Newest first, by the clock of the computer that made each. `latest_first` does not trust that."""
    found = []
    for path in (folder / FOLDER_NAME).glob("*.sqlite"):
        with suppress(ValueError, FileNotFoundError):
            if match := _NAME.fullmatch(path.name):
                made = datetime.strptime(match[1], _TIME_FORMAT).replace(tzinfo=UTC)
                facts = path.stat()
                found.append(Backup(path, made, cast(Kind, match[2]), facts.st_size, facts.st_mtime_ns))
    return sorted(found, key=lambda backup: backup.time, reverse=True)


def latest_first(backups: Sequence[Backup]) -> list[Backup]:
    """In the order that the store went through, whatever the clocks said. Unreadable ones keep their places."""
    may_be_restored = any(each.kind == "before-restore" for each in backups)
    stages = {each: _stage_of(each.path, may_be_restored) for each in backups}
    readable = {backup: stage for backup, stage in stages.items() if stage is not None}
    in_order = iter(sorted(readable, key=lambda backup: readable[backup], reverse=True))
    return [next(in_order) if each in readable else each for each in backups]


def restores_of(path: Path) -> int:
    """How many restores the store in this file has been through, as far as can be read."""
    stage = _stage_of(path, may_be_restored=False)
    return max(stage.restores, 0) if stage else 0


def _stage_of(path: Path, may_be_restored: bool) -> _Stage | None:
    """None if it cannot be read."""
    try:
        with explained(path), closing(connect(path)) as connection:
            version = format_of(connection, path)
            steps = _last_row(connection, "edits") + _last_row(connection, "reversals")
            if version >= 3:
                steps += _last_row(connection, "case_events")
            if version >= 7:
                steps += _last_row(connection, "signer_events")
            if version >= 4:
                (restores,) = connection.execute("SELECT coalesce(max(restores), 0) FROM settings").fetchone()
                return _Stage(restores, steps) if isinstance(restores, int) else None
    except UserError:
        return None
    # If restores were not counted and there may have been one, the steps prove nothing. Then only the clock is left.
    return _Stage(_NOT_COUNTED, 0 if may_be_restored else steps)


def _last_row(
    connection: sqlite3.Connection, table: Literal["edits", "reversals", "case_events", "signer_events"]
) -> int:
    (row_id,) = connection.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
    return int(row_id)


def contents_of(backup: Backup) -> Contents:
    """Quick at any size."""
    try:
        with explained(backup.path), closing(connect(backup.path)) as connection:
            format_of(connection, backup.path)
            (labels,) = connection.execute("SELECT coalesce(max(id), 0) FROM labels").fetchone()
            query = "SELECT time, name FROM edits JOIN readers ON readers.id = reader_id ORDER BY edits.id DESC LIMIT 1"
            last_edit, last_reader = connection.execute(query).fetchone() or (None, None)
            return Contents(labels, last_edit, last_reader)
    except UserError as error:
        return Contents(problem=str(error))


def new_path(folder: Path, kind: Kind | Literal["damaged"]) -> Path:
    return folder / FOLDER_NAME / f"{datetime.now(UTC).strftime(_TIME_FORMAT)}_{kind}.sqlite"


def write_backup(source: sqlite3.Connection, store: Path, kind: Kind, give_up: GiveUp | None = None) -> Path:
    """It is listed only once it is whole and checked. SQLite's errors are left for the caller to explain."""
    path = new_path(store.parent, kind)
    changed_ns = store.stat().st_mtime_ns
    with replacing(path) as draft:
        # As strict as a restore, or backups that cannot be restored would push out those that can.
        checked_copy(source, store, draft, thorough=kind != "before-upgrade", give_up=give_up)
        with suppress(OSError):  # some shares refuse it, which only costs a needless backup
            os.utime(draft, ns=(changed_ns, changed_ns))
    return path


def back_up_before_upgrade(source: sqlite3.Connection, store: Path) -> None:
    changed_ns = store.stat().st_mtime_ns
    earlier = [each for each in list_backups(store.parent) if each.kind == "before-upgrade"]
    if not any(each.store_changed_ns == changed_ns for each in earlier):
        write_backup(source, store, "before-upgrade")


def back_up_if_due(folder: Path, rest_seconds: float = 0, give_up: GiveUp | None = None) -> Path | None:
    """One is due if the store has changed and the last is `rest_seconds` old, or older for a large store.

    A damaged store raises `DamagedStoreError`, and pushes no sound backup out.
    """
    store = folder / DATABASE_NAME
    now = datetime.now(UTC)
    facts = store.stat()
    whole_megabytes = facts.st_size // _MEGABYTE  # so that a small store never rests for its size
    rest = max(rest_seconds, whole_megabytes * _MEGABYTE // _BYTES_PER_SECOND_OF_REST)
    for each in list_backups(folder):
        is_recent = 0 <= (now - each.time).total_seconds() < rest  # another computer's clock may be ahead
        if each.kind == "automatic" and (is_recent or each.store_changed_ns == facts.st_mtime_ns):
            return None
    _drop_abandoned_drafts(folder)
    owner_files(store)  # which removes those that killed processes left
    if shutil.disk_usage(folder).free < facts.st_size + _ROOM_FOR_LABELS:
        raise UserError(f"The disk of {folder} is nearly full. Free some space.")
    with explained(store), closing(connect(store)) as source:
        path = write_backup(source, store, "automatic", give_up)
    for each in surplus(latest_first(list_backups(folder))):
        if each.path != path:
            with suppress(OSError):  # another program may have it open, and then it goes next time
                each.path.unlink()
    return path


def surplus(backups: Sequence[Backup]) -> list[Backup]:
    """Of backups listed newest first. Days and months without one don't count, so a pause costs none."""
    automatic = [each for each in backups if each.kind == "automatic"]
    daily = _last_of_each_period(automatic, "%Y%m%d")[:_DAYS_KEPT]
    monthly = _last_of_each_period(automatic, "%Y%m")[:_MONTHS_KEPT]
    most_wanted_first = dict.fromkeys([*daily, *automatic[:_LATEST_KEPT], *monthly])
    kept: list[Backup] = []
    kept_bytes = 0
    for backup in most_wanted_first:
        if len(kept) < _KEPT_AT_ANY_SIZE or kept_bytes + backup.size <= _MOST_BYTES:
            kept.append(backup)
            kept_bytes += backup.size
    return [each for each in automatic if each not in kept]


def _last_of_each_period(backups: Sequence[Backup], period_format: str) -> list[Backup]:
    """Given and returned newest first."""
    last = {}
    for backup in reversed(backups):
        last[backup.time.strftime(period_format)] = backup
    return list(reversed(last.values()))


def _drop_abandoned_drafts(folder: Path) -> None:
    for draft in (folder / FOLDER_NAME).glob(".*.draft.sqlite*"):
        with suppress(OSError):
            facts = draft.stat()
            if time.time() - max(facts.st_mtime, facts.st_ctime) > _ABANDONED_SECONDS:
                draft.unlink()
