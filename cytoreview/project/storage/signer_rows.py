"""Reads and writes the record of signers' roles and passwords, of the lab's signing policy, and of its model's lock."""

import uuid
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.storage.database import Database, now
from cytoreview.project.storage.journal import reader_id
from cytoreview.project.storage.sqlite_errors import decoding

SignerAction = Literal["role", "password", "policy", "wrong try", "reset asked", "reset dropped", "lock", "unlock"]
# How a password came to be set.
Way = Literal["", "signer", "code", "waiting", "merge"]

_COLUMNS = "uid, action, subject, reader, time, facts, is_merged"


class Validated(msgspec.Struct, frozen=True):
    """A model as it was validated and locked. Stored in projects: a new field needs a default."""

    model: str  # its uid
    checksum: str  # the SHA-256 of its file
    summary: str  # of its figures
    detector: str | None = None  # these three as the project's settings had them
    threshold: float | None = None
    prevalence: float | None = None


class Facts(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored in projects: a new field needs a default."""

    may_sign: bool = False
    password_hash: str = ""  # empty where a password is removed
    recovery_hash: str = ""
    way: Way = ""
    reason: str = ""
    policy: SigningPolicy = SigningPolicy()
    validated: Validated | None = None


class SignerEvent(NamedTuple):
    uid: str
    action: SignerAction
    subject: str  # whose role or password it is
    reader: str  # who did it
    time: str
    facts: Facts
    is_merged: bool  # it happened in another copy, and has no force in this one


def read_events(database: Database, *, with_wrong_tries: bool = True) -> list[SignerEvent]:
    """In the order in which this copy learnt of them, whatever the clocks said."""
    query = f"SELECT {_COLUMNS} FROM signer_events WHERE ? OR action != 'wrong try' ORDER BY id"
    events = []
    with database.reading(), decoding(database.path):
        for uid, action, subject, reader, time, stored, is_merged in database.execute(query, with_wrong_tries):
            facts = msgspec.json.decode(stored, type=Facts)
            events.append(SignerEvent(uid, action, subject, reader, time, facts, bool(is_merged)))
    return events


def record(database: Database, action: SignerAction, subject: str, reader: str, facts: Facts | None = None) -> None:
    event = SignerEvent(str(uuid.uuid4()), action, subject, reader, now(), facts or Facts(), is_merged=False)
    add_events(database, [event])


def add_events(database: Database, events: Iterable[SignerEvent]) -> None:
    for event in events:
        facts = msgspec.json.encode(event.facts).decode()
        values = (event.uid, event.action, event.subject, event.reader, event.time, facts, event.is_merged)
        database.execute(f"INSERT INTO signer_events ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", *values)


def store_role(database: Database, name: str, *, may_sign: bool) -> None:
    database.execute("UPDATE readers SET may_sign = ? WHERE id = ?", may_sign, reader_id(database, name))


def events_lacking(database: Database, other: Database) -> list[SignerEvent]:
    known = {event.uid for event in read_events(database)}
    return [event for event in read_events(other) if event.uid not in known]


def keep_all(restored: Database, later: Database) -> None:
    """Roles, passwords, the policy, the model's lock and the count of wrong tries are outside a restore."""
    with restored.writing(), later.reading():
        add_events(restored, events_lacking(restored, later))
        restored.execute("UPDATE readers SET may_sign = 0")
        for (name,) in later.execute("SELECT name FROM readers WHERE may_sign").fetchall():
            store_role(restored, name, may_sign=True)
        restored.execute("DELETE FROM wrong_tries")
        tries = later.execute("SELECT reader, count, time FROM wrong_tries").fetchall()
        restored.execute_many("INSERT INTO wrong_tries VALUES (?, ?, ?)", tries)
