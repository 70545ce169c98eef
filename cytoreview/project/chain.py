"""The hash chain over signings, amendments and further readings.

A link holds the digest of one event's stored bytes, and the hashes of the links that were last before it. The settings
name the last links. Copies that are merged bring a strand each, and the next link ties them together.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from cytoreview.project.details import CaseKey
from cytoreview.project.storage.database import Database
from cytoreview.project.storage.schema import CHAINED_ACTIONS
from cytoreview.project.storage.sqlite_errors import decoding

# What vouches for the reader's name. "upgrade" is for an event of a project format that had no chain.
Proof = Literal["name", "password", "upgrade"]
Fault = Literal["altered", "deleted", "unlinked"]

# Links store digests of these columns, so the list must never change.
_COVERED = ("uid", "patient", "specimen", "action", "reader", "time", "notes", "fingerprint", "report_data")
# As bytes, since a damaged text cannot be read as one.
_AS_STORED = ", ".join(f"CAST({name} AS BLOB) AS {name}" for name in (*_COVERED, "report_checksum", "report"))
_TYPES = " || ".join(f"typeof({name})" for name in _COVERED)
_STORED = f"SELECT {_AS_STORED}, {_TYPES} AS types FROM case_events LEFT JOIN signatures USING (uid) "
_CHAINED = f"action IN {CHAINED_ACTIONS}"


class _Reference(msgspec.Struct, frozen=True):
    """It names the case, which can then be told even if all else of the link is gone."""

    hash: str
    case: CaseKey


class _Link(msgspec.Struct, frozen=True):
    event: str  # its uid
    case: CaseKey
    digest: str
    proof: Proof
    previous: tuple[_Reference, ...]


class _StoredEvent(NamedTuple):
    case: CaseKey
    is_chained: bool
    digest: str


class ChainCheck(NamedTuple):
    sound: int  # events
    faults: dict[CaseKey, Fault]
    has_lost_its_end: bool  # the settings' record of the last links is damaged


def has_begun(database: Database) -> bool:
    """False only between the upgrade of a store that has signings, and `begin`."""
    with database.reading():
        return not database.number("SELECT chain_ends IS NULL FROM settings")


def begin(database: Database) -> None:
    """Takes in what an earlier format holds. Copies with the same signings get the same links."""
    with database.upgrading():
        if has_begun(database):  # another program was quicker
            return
        _set_ends(database, ())
        earlier = database.execute(f"SELECT uid FROM case_events WHERE {_CHAINED} ORDER BY time, uid").fetchall()
        for (uid,) in earlier:
            add_link(database, uid, "upgrade")


def add_link(database: Database, uid: str, proof: Proof) -> None:
    event = _stored_events(database, "WHERE uid = ?", uid)[uid]
    link = msgspec.json.encode(_Link(uid, event.case, event.digest, proof, _ends(database)))
    link_hash = _sha256(link)
    database.execute("INSERT OR IGNORE INTO chain (hash, event, link) VALUES (?, ?, ?)", link_hash, uid, link.decode())
    _set_ends(database, [_Reference(link_hash, event.case)])


def take_links(database: Database, other: Database) -> None:
    """Links are never made anew here, so what was broken in the other copy still shows as broken."""
    rows = other.execute("SELECT hash, event, link FROM chain").fetchall()
    database.execute_many("INSERT OR IGNORE INTO chain (hash, event, link) VALUES (?, ?, ?)", rows)
    followed = {each.hash for link in _sound_links(database).values() for each in link.previous}
    ends = dict.fromkeys(_ends(database) + _ends(other))
    _set_ends(database, [each for each in ends if each.hash not in followed])


def proof_of(database: Database, uid: str) -> Proof | None:
    with database.reading():
        links = _sound_links(database, "WHERE event = ?", uid)
    return next((link.proof for link in links.values()), None)


def verify(database: Database) -> ChainCheck:
    """It reads no value as text or JSON without need, so that it can name the case whatever a byte has become."""
    with database.reading():
        links = _sound_links(database)
        events = _stored_events(database, f"WHERE {_CHAINED} OR uid IN (SELECT event FROM chain)")
        (stored_ends,) = database.execute("SELECT CAST(chain_ends AS BLOB) FROM settings").fetchone()
    # An event has several links if copies were upgraded apart, and each may have spelt its JSON differently.
    links_by_event = defaultdict(list)
    for link in links.values():
        links_by_event[link.event].append(link)
    faults: dict[CaseKey, Fault] = {}
    sound = 0
    for uid, its_links in links_by_event.items():
        if uid not in events:
            faults.setdefault(its_links[0].case, "deleted")
        elif all(link.digest != events[uid].digest for link in its_links):
            faults.setdefault(its_links[0].case, "altered")
        else:
            sound += 1
    for uid, event in events.items():
        if event.is_chained and uid not in links_by_event:
            faults.setdefault(event.case, "unlinked")
    references = [each for link in links.values() for each in link.previous]
    with suppress(msgspec.DecodeError, UnicodeError):
        references += msgspec.json.decode(stored_ends or b"", type=list[_Reference])
    for reference in references:
        if reference.hash not in links:
            faults.setdefault(reference.case, "deleted")
    has_lost_its_end = not links.keys() <= {each.hash for each in references}
    return ChainCheck(sound, faults, has_lost_its_end and not faults)


def _sound_links(database: Database, condition: str = "", *values: str) -> dict[str, _Link]:
    """By their hashes. One that was altered is as good as missing."""
    links = {}
    query = "SELECT CAST(hash AS BLOB), CAST(event AS BLOB), CAST(link AS BLOB) FROM chain " + condition
    for stored_hash, event, stored in database.execute(query, *values):
        link_hash = _sha256(stored or b"")
        if link_hash.encode() != stored_hash:
            continue
        with decoding(database.path):
            link = msgspec.json.decode(stored, type=_Link)
        if link.event.encode() == event:
            links[link_hash] = link
    return links


def _stored_events(database: Database, condition: str, *values: str) -> dict[str, _StoredEvent]:
    events = {}
    for row in database.execute(_STORED + condition, *values):
        # A read-only project of format 3 still holds the PDF itself, where every other copy has its checksum.
        checksum = row["report_checksum"]
        if checksum is None and row["report"] is not None:
            checksum = _sha256(row["report"]).encode()
        covered = [row["types"], checksum, *(row[name] for name in _COVERED)]
        case = (_text(row["patient"]), _text(row["specimen"]))
        is_chained = _text(row["action"]) in CHAINED_ACTIONS
        events[_text(row["uid"])] = _StoredEvent(case, is_chained, _sha256(msgspec.json.encode(covered)))
    return events


def _ends(database: Database) -> tuple[_Reference, ...]:
    (stored,) = database.execute("SELECT chain_ends FROM settings").fetchone()
    with decoding(database.path):
        return msgspec.json.decode(stored or "", type=tuple[_Reference, ...])


def _set_ends(database: Database, ends: Collection[_Reference]) -> None:
    database.execute("UPDATE settings SET chain_ends = ?", msgspec.json.encode(ends).decode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def describe_fault(key: CaseKey, fault: Fault) -> str:
    patient, specimen = key
    case = f"{patient} (specimen {specimen})" if specimen else patient
    what = {
        "altered": "has been altered since it was stored",
        "deleted": "has been deleted, or has lost its link to the signatures before it",
        "unlinked": "is not properly linked to the signatures before it",
    }
    return (
        f"{case}: a signing, amendment or further reading {what[fault]}. Do not rely on this case's record. Compare "
        "it with the report that was sent, and restore a backup from before the change."
    )
