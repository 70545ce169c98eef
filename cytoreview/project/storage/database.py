"""One connection to a project's SQLite file: opening, migrating and transactions."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from weakref import WeakSet

from cytoreview.project.storage.backups import back_up_before_upgrade
from cytoreview.project.storage.lock_owner import as_lock_owner
from cytoreview.project.storage.schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS
from cytoreview.project.storage.sqlite_copy import WAIT_FOR_LOCK_SECONDS, connect_or_create, copy_pages, format_of
from cytoreview.project.storage.sqlite_errors import explained, is_read_only

Value = str | int | float | bytes | None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def moment_after(time: str) -> str:
    return (datetime.fromisoformat(time) + timedelta(microseconds=1)).isoformat(timespec="microseconds")


class Database:
    """Use from one thread only. A write is on disk when its `writing()` block ends."""

    def __init__(self, path: Path, *, create: bool = False, back_up: bool = True, upgrade: bool = True) -> None:
        """A store of an earlier format is upgraded. Only a draft may do without the backup before that.

        Without `upgrade` its file is left as it is, and it can only be read.
        """
        self.path = path
        self.is_in_memory = False
        self._queries = WeakSet[sqlite3.Cursor]()
        with explained(self.path):
            self._connection = connect_or_create(path)
        try:
            with explained(self.path):
                self._connection.row_factory = sqlite3.Row
                # The rollback journal stays: WAL is unsafe on network shares. EXTRA also flushes the
                # journal's removal, without which a power cut could roll an acknowledged label back.
                self._connection.executescript(
                    "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
                    "PRAGMA cache_size = -64000"
                )
                self._migrate(create, back_up, upgrade)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, *values: Value) -> sqlite3.Cursor:
        cursor = self._connection.execute(sql, values)
        if cursor.description:
            self._queries.add(cursor)
        return cursor

    def execute_many(self, sql: str, rows: Sequence[Sequence[Value]]) -> None:
        self._connection.executemany(sql, rows)

    def insert(self, sql: str, *values: Value) -> int:
        row_id = self.execute(sql, *values).lastrowid
        assert row_id is not None
        return row_id

    def number(self, sql: str, *values: Value) -> int | None:
        """The query's first value, or None if it finds no row."""
        row = self.execute(sql, *values).fetchone()
        return None if row is None or row[0] is None else int(row[0])

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction(writes=False):
            yield

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator[None]:
        """Without `wait`, it fails at once when another program holds the file."""
        if not wait:
            self.execute("PRAGMA busy_timeout = 0")
        try:
            with self._transaction(writes=True):
                format_of(self._connection, self.path)  # a newer CytoReview may have upgraded it meanwhile
                yield
        finally:
            if not wait:
                self.execute(f"PRAGMA busy_timeout = {WAIT_FOR_LOCK_SECONDS * 1000}")

    @contextmanager
    def upgrading(self) -> Iterator[None]:
        """A write that even the copy in memory of a read-only project takes."""
        self.execute("PRAGMA query_only = OFF")
        try:
            with self.writing():
                yield
        finally:
            if self.is_in_memory:
                self.execute("PRAGMA query_only = ON")

    def shrink(self) -> None:
        """Give free pages back, which every backup would copy. On a full or busy drive they stay, and are reused."""
        with suppress(sqlite3.OperationalError):
            self.execute("VACUUM")

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with explained(self.path):
            # A read that turns into a write would fail at once on a busy store, without waiting.
            self.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            try:
                with as_lock_owner(self.path) if writes else nullcontext():
                    yield
                    self.execute("COMMIT")
            finally:
                # A half-read query keeps its lock past the rollback, for as long as a traceback refers to it.
                while self._queries:
                    self._queries.pop().close()
                self._connection.rollback()

    def _migrate(self, create: bool, back_up: bool, upgrade: bool) -> None:
        version = 0 if create else format_of(self._connection, self.path)
        if version == FORMAT_VERSION:
            return
        script = (
            f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
        if not upgrade:
            self._upgrade_in_memory(script)
            return
        try:
            if back_up and not create:
                back_up_before_upgrade(self._connection, self.path)
            self._connection.executescript(script)
        except (sqlite3.OperationalError, OSError) as error:
            self._connection.rollback()
            if self.number("PRAGMA user_version") == FORMAT_VERSION:  # another program was quicker
                return
            if create or not is_read_only(error):
                raise
            self._upgrade_in_memory(script)

    def _upgrade_in_memory(self, script: str) -> None:
        """An archived, read-only project still opens: as a copy in memory, which refuses edits as the file would."""
        stored = self._connection
        self._connection = sqlite3.connect(":memory:", isolation_level=None)
        self.is_in_memory = True
        with closing(stored):
            copy_pages(stored, self._connection, self.path)
        self._connection.row_factory = sqlite3.Row
        self._connection.executescript(f"{script} PRAGMA query_only = ON")
