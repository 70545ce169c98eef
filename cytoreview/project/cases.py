"""What readers record about a case, and who may sign. Nothing here is ever changed or undone."""

import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

import msgspec

from cytoreview.errors import UserError
from cytoreview.project.database import Database, now
from cytoreview.project.faults import decoding
from cytoreview.project.journal import reader_id

CaseKey = tuple[str, str]  # the patient and the specimen. An image with no patient has "" and its pixel hash.
Action = Literal["screen", "note", "pass", "sign", "amend"]
_OWNERS = """SELECT pixel_hash, patients.name, coalesce(specimens.name, '') FROM images
    JOIN patients ON patients.id = images.patient_id LEFT JOIN specimens ON specimens.id = specimen_id """
_EVENTS = "SELECT patient, specimen, uid, action, reader, time, notes FROM case_events "
_IN_ORDER = " ORDER BY time, rowid"


@dataclass(frozen=True)
class Notes:
    """Stored in projects: a new field needs a default. An empty text is not recorded yet."""

    kind: Literal["", "voided", "instrumented"] = ""
    volume_ml: float | None = None
    adequacy: Literal["", "adequate", "limited", "inadequate"] = ""
    category: str = ""
    chosen_by: str = ""
    findings: tuple[str, ...] = ()
    comment: str = ""
    amendment: str = ""  # its reason
    labels_digest: str = ""  # of the cells' labels, when it was signed
    unscreened: tuple[str, ...] = ()  # the images on which screening failed or never ran


@dataclass(frozen=True)
class CaseEvent:
    uid: str
    action: Action
    reader: str
    time: str
    notes: Notes


@dataclass(frozen=True)
class CaseRecord:
    """One case's events, oldest first."""

    events: tuple[CaseEvent, ...] = ()

    @property
    def signings(self) -> list[CaseEvent]:
        return [each for each in self.events if each.action == "sign"]

    @property
    def signed(self) -> CaseEvent | None:
        """The signing that stands, unless an amendment is open."""
        last = next((each for each in reversed(self.events) if each.action in ("sign", "amend")), None)
        return last if last and last.action == "sign" else None

    @property
    def passed(self) -> CaseEvent | None:
        return next((each for each in reversed(self.events) if each.action == "pass"), None)

    @property
    def notes(self) -> Notes:
        last = self.signed or next(reversed(self.events), None)
        return last.notes if last else Notes()


class CaseStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def records(self) -> dict[CaseKey, CaseRecord]:
        with self._database.reading():
            records = self._read(_EVENTS + _IN_ORDER)
            if any(not patient for patient, _ in records):
                # What was noted on an image follows it to a patient who has no notes yet.
                for pixel_hash, patient, specimen in self._database.execute(_OWNERS + "ORDER BY images.id"):
                    if ("", pixel_hash) in records:
                        records.setdefault((patient, specimen), records["", pixel_hash])
        return records

    def record(self, key: CaseKey) -> CaseRecord:
        """As `records` has it."""
        with self._database.reading():
            if own := self._read(_EVENTS + "WHERE patient = ? AND specimen = ?" + _IN_ORDER, *key):
                return own[key]
            images = _OWNERS + "WHERE patients.name = ? AND coalesce(specimens.name, '') = ? ORDER BY images.id"
            noted = f"WHERE patient = '' AND specimen IN (SELECT pixel_hash FROM ({images}))"
            early = self._read(_EVENTS + noted + _IN_ORDER, *key)
            keys = (("", row["pixel_hash"]) for row in self._database.execute(images, *key))
            return next((early[each] for each in keys if each in early), CaseRecord())

    def _read(self, query: str, *values: str) -> dict[CaseKey, CaseRecord]:
        events: dict[CaseKey, list[CaseEvent]] = {}
        with decoding(self._database.path):
            for patient, specimen, uid, action, reader, time, notes in self._database.execute(query, *values):
                event = CaseEvent(uid, action, reader, time, msgspec.json.decode(notes, type=Notes))
                events.setdefault((patient, specimen), []).append(event)
        return {key: CaseRecord(tuple(each)) for key, each in events.items()}

    def holding(self) -> AbstractContextManager[None]:
        """Within it, nobody else can write."""
        return self._database.writing()

    def check(self, key: CaseKey, action: Action, reader: str, notes: Notes) -> None:
        """Raises `UserError` if the step is not allowed."""
        record = self.record(key)
        if record.signed and action != "amend":
            raise UserError(f"{record.signed.reader} has signed this case. To change it, amend it.")
        if action == "amend" and not (record.signed and notes.amendment.strip()):
            raise UserError("Only a signed case can be amended, and that needs a reason.")
        if action in ("sign", "amend") and not self.readers().get(reader):
            raise UserError(f"{reader} may not sign. Pass the case on, or give that role under Project, Readers.")
        if action == "sign" and not (key[0] and notes.category and notes.adequacy):
            raise UserError("A signed report needs a patient id, the adequacy and a category. Record them first.")

    def add(self, key: CaseKey, action: Action, reader: str, notes: Notes, report: bytes | None = None) -> None:
        with self._database.writing():
            record = self.record(key)
            self.check(key, action, reader, notes)
            # A clock that runs behind must not put this before what it follows.
            time = max([now(), *(each.time for each in record.events)])
            values = str(uuid.uuid4()), *key, action, reader, time, msgspec.json.encode(notes).decode(), report
            self._database.execute("INSERT INTO case_events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *values)

    def report(self, signing: CaseEvent) -> bytes:
        with self._database.reading():
            return bytes(
                self._database.execute("SELECT report FROM case_events WHERE uid = ?", signing.uid).fetchone()[0]
            )

    def readers(self) -> dict[str, bool]:
        """Whether each may sign."""
        with self._database.reading():
            return {
                name: bool(may)
                for name, may in self._database.execute("SELECT name, may_sign FROM readers ORDER BY name")
            }

    def set_role(self, name: str, *, may_sign: bool) -> None:
        with self._database.writing():
            self._database.execute(
                "UPDATE readers SET may_sign = ? WHERE id = ?", may_sign, reader_id(self._database, name)
            )
