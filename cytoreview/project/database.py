"""One connection to a project's SQLite file: opening, migrating, transactions, and errors in plain words."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.project.schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

Value = str | int | float | bytes | None

_WAIT_FOR_LOCK_SECONDS = 20
_DAMAGED = "it is damaged, or is not a CytoReview project. Restore it from a backup"
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "it is read-only. Ask for write access, or work on a copy of the project",
    sqlite3.SQLITE_BUSY: "another program is writing to it. Try again when that has finished",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check that its drive is connected and can be written to",
    sqlite3.SQLITE_IOERR: "its drive does not answer, or is full. Check the drive and try again",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Database:
    """Use from one thread only. A write is on disk when its `writing()` block ends."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=_WAIT_FOR_LOCK_SECONDS, isolation_level=None)
        try:
            with self._explained():
                self._connection.row_factory = sqlite3.Row
                # The rollback journal stays: WAL is unsafe on network shares. EXTRA also flushes the
                # journal's removal, without which a power cut could roll an acknowledged label back.
                self._connection.executescript(
                    "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
                    "PRAGMA cache_size = -64000"
                )
                self._migrate(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, *values: Value) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[Value]]) -> None:
        self._connection.executemany(sql, rows)

    def insert(self, sql: str, *values: Value) -> int:
        row_id = self.execute(sql, *values).lastrowid
        assert row_id is not None
        return row_id

    def number(self, sql: str, *values: Value) -> int | None:
        row = self.execute(sql, *values).fetchone()
        return None if row is None or row[0] is None else int(row[0])

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self, *, patient: bool = True) -> Iterator[None]:
        """Unless `patient`, it fails at once when another program holds the file."""
        if not patient:
            self.execute("PRAGMA busy_timeout = 0")
        try:
            with self._transaction("BEGIN IMMEDIATE"):
                yield
        finally:
            if not patient:
                self.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_LOCK_SECONDS * 1000}")

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with self._explained():
            self.execute(begin)
            try:
                yield
                self.execute("COMMIT")
            finally:
                self._connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise UserError(f"Cannot use {self.path}: {_CAUSES.get(primary_code, error)}.") from error

    def _migrate(self, create: bool) -> None:
        if not create and self.number("PRAGMA application_id") != APPLICATION_ID:
            raise UserError(f"Cannot use {self.path}: {_DAMAGED}.")
        version = self.number("PRAGMA user_version") or 0
        if version > FORMAT_VERSION:
            raise UserError(f"{self.path} was saved by a newer CytoReview. Update CytoReview to open it.")
        if version == FORMAT_VERSION:
            return
        script = (
            f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
        try:
            self._connection.executescript(script)
        except sqlite3.OperationalError as error:
            self._connection.rollback()
            if self.number("PRAGMA user_version") == FORMAT_VERSION:  # another program was quicker
                return
            if create or error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
            # An archived, read-only project still opens: as a copy in memory, which refuses edits as the file would.
            stored, self._connection = self._connection, sqlite3.connect(":memory:", isolation_level=None)
            with closing(stored):
                stored.backup(self._connection)
            self._connection.row_factory = sqlite3.Row
            self._connection.executescript(f"{script} PRAGMA query_only = ON")
