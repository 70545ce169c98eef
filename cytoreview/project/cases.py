"""What readers record about a case, and who may sign. Nothing here is ever changed or undone."""

import secrets
import uuid
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import msgspec

from cytoreview.errors import UserError
from cytoreview.project import chain
from cytoreview.project.details import CaseKey as CaseKey
from cytoreview.project.fingerprint import Fingerprint, fingerprint_of
from cytoreview.project.reports import SignedReports
from cytoreview.project.signers import SignerStore
from cytoreview.project.signing_policy import NEGATIVE_CATEGORIES
from cytoreview.project.storage.case_cells import read_case
from cytoreview.project.storage.cell_rows import read_scheme
from cytoreview.project.storage.database import Database, moment_after, now
from cytoreview.project.storage.detail_rows import read_details
from cytoreview.project.storage.schema import CHAINED_ACTIONS
from cytoreview.project.storage.sqlite_errors import decoding

MOST_PICTURES = 4  # on a report
# "second" is a second reader's opinion before signing. "draw" picks a signed negative, and "reread" answers that.
Action = Literal["screen", "note", "pass", "sign", "amend", "conflict", "second", "draw", "reread"]
_BY_A_SIGNER = ("sign", "amend", "second", "reread")
_FURTHER_READING = ("second", "draw", "reread")  # their notes are that reader's own, and never the case's
_IMAGE_CASES = """SELECT pixel_hash, patients.name, coalesce(specimens.name, '') FROM images
    JOIN patients ON patients.id = images.patient_id LEFT JOIN specimens ON specimens.id = specimen_id """
_EVENTS = """SELECT patient, specimen, uid, action, reader, time, notes, fingerprint, report_checksum
    FROM case_events LEFT JOIN signatures USING (uid) """
_WITH_OWN_NOTES = "WHERE pixel_hash IN (SELECT specimen FROM case_events WHERE patient = '') ORDER BY images.id"
_IN_ORDER = " ORDER BY time, case_events.rowid"
_EVENT_COLUMNS = "uid, patient, specimen, action, reader, time, notes"
_ADD_EVENT = f"INSERT INTO case_events ({_EVENT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
_ADD_SIGNATURE = "INSERT INTO signatures (uid, fingerprint, report_checksum, report_data) VALUES (?, ?, ?, ?)"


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
    labels_digest: str = ""  # all that a signature of project format 3 recorded of the cells
    unscreened: tuple[str, ...] = ()  # the files on which screening failed or never ran: paths, or else names
    waived_by: str = ""  # who has decided that the unfamiliar cells need no review
    waived_cells: str = ""  # the digest of those cells. The waiver lapses when they are others.
    pictures: tuple[str, ...] = ()  # the uids of the cells that the reader has chosen for the report
    pictured_groups: tuple[str, ...] = ()  # of those, the ones whose picture shows their whole group

    def concludes_as(self, other: "Notes") -> bool:
        """Whether a report would tell the clinician the same."""
        told = ("kind", "volume_ml", "adequacy", "category", "findings", "comment")
        return all(getattr(self, name) == getattr(other, name) for name in told)


@dataclass(frozen=True)
class CaseEvent:
    uid: str
    action: Action
    reader: str
    time: str
    notes: Notes
    fingerprint: Fingerprint | None = None  # of a signing
    report_checksum: str | None = None


@dataclass(frozen=True)
class CaseRecord:
    """One case's events, oldest first."""

    events: tuple[CaseEvent, ...] = ()

    @property
    def signings(self) -> list[CaseEvent]:
        return [each for each in self.events if each.action == "sign"]

    @cached_property
    def signed(self) -> CaseEvent | None:
        """The signing that stands, unless an amendment is open or signatures conflict."""
        if self.signings and self.is_frozen and not self.is_in_conflict:
            return self.signings[-1]
        return None

    @property
    def latest_signings(self) -> list[CaseEvent]:
        """Those that no later signer had before them, which the next one amends. Only a merge makes them several."""
        replaced = self._seen_by_a_signer()
        return [each for each in self.signings if each.uid not in replaced]

    @property
    def signings_made_apart(self) -> list[CaseEvent]:
        """The latest of each copy, and all that led to them since the copies parted."""
        seen = [self.seen_by(each) for each in self.latest_signings]
        return [each for each in self.signings if not all(each.uid in uids for uids in seen)]

    @property
    def has_rival_signings(self) -> bool:
        """Copies of the project were signed differently, and nobody has signed with all those signatures at hand."""
        latest = self.latest_signings
        if len(latest) < 2:
            return False
        if any(not each.notes.concludes_as(latest[0].notes) for each in latest):
            return True
        # They agree by now, but no signer has learnt that they once did not.
        seen = self._seen_by_a_signer()
        return any(each.action == "conflict" and each.uid not in seen for each in self.events)

    @property
    def is_in_conflict(self) -> bool:
        """It has rival signings, and no signer has begun to settle that."""
        return self.is_frozen and self.has_rival_signings

    def seen_by(self, signing: CaseEvent) -> tuple[str, ...]:
        """The uids of the signings and conflicts that its signer had before them."""
        if signing.fingerprint and signing.fingerprint.follows is not None:
            return signing.fingerprint.follows
        # It did not record them, so its amendment is taken to have followed all that is older.
        earlier = self.events[: self.events.index(signing)]
        amendments = [place for place, each in enumerate(earlier) if each.action == "amend"]
        if not amendments:
            return ()
        return _signings_and_conflicts(earlier[: amendments[-1]])

    def _seen_by_a_signer(self) -> set[str]:
        return {uid for signing in self.signings for uid in self.seen_by(signing)}

    @cached_property
    def is_frozen(self) -> bool:
        """Only an amendment opens its notes again."""
        steps = self._signing_steps()
        return bool(steps) and steps[-1].action != "amend"

    @property
    def passed(self) -> CaseEvent | None:
        return next((each for each in reversed(self.events) if each.action == "pass"), None)

    @property
    def second_readings(self) -> list[CaseEvent]:
        """Each second reader's last opinion, oldest first. An amendment calls for new ones."""
        latest: dict[str, CaseEvent] = {}
        for event in self.events:
            if event.action == "amend":
                latest.clear()
            elif event.action == "second":
                latest.pop(event.reader, None)
                latest[event.reader] = event
        return list(latest.values())

    @property
    def second_reading(self) -> CaseEvent | None:
        """The one that stands for the present notes: the latest that gives their category."""
        readings = self.second_readings
        if readings and self.is_frozen:  # a merge can bring one that the signer did not have
            signing = self.signings[-1]
            readings = [each for each in readings if each.time < signing.time and each.reader != signing.reader]
        return next((each for each in reversed(readings) if each.notes.category == self.notes.category), None)

    @property
    def awaits_rereading(self) -> bool:
        """It was drawn to be read again. No amendment takes that back."""
        steps = [each.action for each in self.events if each.action in ("draw", "reread")]
        return steps[-1:] == ["draw"]

    @property
    def disputing_rereading(self) -> CaseEvent | None:
        """One that gave another category, unless the case has been signed again since."""
        for event in reversed(self.events):
            if event.action == "sign":
                return None
            if event.action == "reread" and event.notes.category != self.notes.category:
                return event
        return None

    @property
    def further_opinions(self) -> list[CaseEvent]:
        """Those that the next signer must know of."""
        disputing = self.disputing_rereading
        return [disputing, *self.second_readings] if disputing else self.second_readings

    @property
    def own_events(self) -> list[CaseEvent]:
        """Those that hold the case's notes."""
        return [each for each in self.events if each.action not in _FURTHER_READING]

    @cached_property
    def notes(self) -> Notes:
        """Those that were signed, if the case is frozen. Screening can still report a failure after that."""
        if not self.is_frozen:
            own = self.own_events
            return own[-1].notes if own else Notes()
        signing = self.signings[-1]
        since_signing = self.events[self.events.index(signing) :]
        screenings = [each for each in since_signing if each.action == "screen"]
        if screenings:
            return replace(signing.notes, unscreened=screenings[-1].notes.unscreened)
        return signing.notes

    def _signing_steps(self) -> list[CaseEvent]:
        return [each for each in self.events if each.action in ("sign", "amend", "conflict")]


def _signings_and_conflicts(events: Iterable[CaseEvent]) -> tuple[str, ...]:
    return tuple(each.uid for each in events if each.action in ("sign", "conflict"))


class CaseStore:
    def __init__(self, database: Database, reports: SignedReports) -> None:
        self._database = database
        self._reports = reports
        self._signers = SignerStore(database)
        self._kept: dict[CaseKey, CaseRecord] = {}
        self._kept_revision: int | None = None
        self._last_kept = 0  # the rowid of an event

    def records(self) -> dict[CaseKey, CaseRecord]:
        may_keep = not self._database.in_transaction  # which may yet be rolled back
        with self._database.reading():
            records = dict(self._kept_records()) if may_keep else self._read(_EVENTS + _IN_ORDER)
            # What was noted on an image follows it to a patient who has no notes yet.
            for pixel_hash, patient, specimen in self._database.execute(_IMAGE_CASES + _WITH_OWN_NOTES):
                records.setdefault((patient, specimen), records["", pixel_hash])
        return records

    def _kept_records(self) -> dict[CaseKey, CaseRecord]:
        """Events are only ever added, so only the cases that have new ones are read again."""
        revision = self._database.number("PRAGMA data_version")
        if revision != self._kept_revision:  # another program has written, and may have restored a backup
            self._kept = self._read(_EVENTS + _IN_ORDER)
        else:
            new = "SELECT patient, specimen FROM case_events WHERE rowid > ?"
            self._kept |= self._read(f"{_EVENTS} WHERE (patient, specimen) IN ({new}) {_IN_ORDER}", self._last_kept)
        self._kept_revision = revision
        self._last_kept = self._database.number("SELECT max(rowid) FROM case_events") or 0
        return self._kept

    def record(self, key: CaseKey) -> CaseRecord:
        """As `records` has it."""
        with self._database.reading():
            if own := self._read(_EVENTS + "WHERE patient = ? AND specimen = ?" + _IN_ORDER, *key):
                return own[key]
            return self._record_from_its_images(key)

    def _record_from_its_images(self, key: CaseKey) -> CaseRecord:
        """What was noted on the first of the case's images to have notes, before that had a patient."""
        images = _IMAGE_CASES + "WHERE patients.name = ? AND coalesce(specimens.name, '') = ? ORDER BY images.id"
        on_those_images = f"WHERE patient = '' AND specimen IN (SELECT pixel_hash FROM ({images}))"
        records = self._read(_EVENTS + on_those_images + _IN_ORDER, *key)
        for image in self._database.execute(images, *key):
            image_key = ("", image["pixel_hash"])
            if image_key in records:
                return records[image_key]
        return CaseRecord()

    def _read(self, query: str, *values: str | int) -> dict[CaseKey, CaseRecord]:
        events: dict[CaseKey, list[CaseEvent]] = {}
        with decoding(self._database.path):
            for row in self._database.execute(query, *values):
                notes = msgspec.json.decode(row["notes"], type=Notes)
                event = CaseEvent(row["uid"], row["action"], row["reader"], row["time"], notes)
                if row["fingerprint"] is not None:
                    fingerprint = msgspec.json.decode(row["fingerprint"], type=Fingerprint)
                    event = replace(event, fingerprint=fingerprint, report_checksum=row["report_checksum"])
                events.setdefault((row["patient"], row["specimen"]), []).append(event)
        return {key: CaseRecord(tuple(each)) for key, each in events.items()}

    def locked(self) -> AbstractContextManager[None]:
        """Within it, nobody else can write."""
        return self._database.writing()

    def check(self, key: CaseKey, action: Action, reader: str, notes: Notes) -> None:
        """Raises `UserError` if the step is not allowed."""
        record = self.record(key)
        if action in ("note", "pass", "sign", "second"):
            if record.signed:
                raise UserError(f"{record.signed.reader} has signed this case. To change it, amend it.")
            if record.is_in_conflict:
                raise UserError("This case was signed differently in two copies. To settle that, amend it.")
        if action == "amend" and not (record.is_frozen and notes.amendment.strip()):
            raise UserError("Only a signed case can be amended, and that needs a reason.")
        if action in _BY_A_SIGNER:
            self._signers.check_signer(reader)
        patient, _ = key
        if action == "sign" and not (patient and notes.category and notes.adequacy):
            raise UserError("A signed report needs a patient id, the adequacy and a category. Record them first.")
        if action == "sign":
            self._check_second_reader(record, reader, notes.category)
        if action in ("second", "reread") and not (patient and notes.category):
            raise UserError("A further reading needs a patient id and a category. Record them first.")
        if action == "second" and sum(self.readers().values()) < 2:
            raise UserError("A second reading takes two signers. Give another that role under Project, Readers.")
        if action == "reread":
            if not record.signed:
                raise UserError("Only a signed case can be read again.")
            if any(reader in (each.reader, each.notes.chosen_by) for each in record.signings):
                raise UserError(f"{reader} has reported this case. Another signer must read it again.")

    def _check_second_reader(self, record: CaseRecord, signer: str, category: str) -> None:
        agreeing = [each for each in record.second_readings if each.notes.category == category]
        if agreeing and agreeing[-1].reader == signer:
            raise UserError(f"{signer} is this case's second reader, so another signer must sign it.")
        if not agreeing and category in self._signers.read().policy.second_reader_for:
            raise UserError(
                "In this lab, a second reader must agree with this category before it is signed. Another signer "
                "records that under Case, Second reading."
            )

    def add(
        self,
        key: CaseKey,
        action: Action,
        reader: str,
        notes: Notes,
        report: bytes | None = None,
        report_data: str | None = None,
        *,
        password: str | None = None,
    ) -> None:
        """A signing covers the case as the store has it at this moment. `report_data` is its report as JSON."""
        proof: chain.Proof = "name"
        if action in _BY_A_SIGNER:
            self.check(key, action, reader, notes)  # so that no password is tried in vain
            if self._signers.check_password(reader, password):
                proof = "password"
        with self._database.writing():
            record = self.record(key)
            self.check(key, action, reader, notes)
            # A clock that runs behind must not put this before what it follows, in any copy of the project.
            time = now()
            if record.events:
                time = max(time, moment_after(record.events[-1].time))
            fingerprint = None
            if action == "sign":
                details = read_details(self._database, key[0]).printed(key)
                follows = _signings_and_conflicts(record.events)
                fingerprint = replace(self.fingerprint(key), follows=follows, details=details)
            event = CaseEvent(str(uuid.uuid4()), action, reader, time, notes, fingerprint)
            self._insert(key, event, report, report_data)
            if action in CHAINED_ACTIONS:
                chain.add_link(self._database, event.uid, proof)
            if action == "sign" and self._is_drawn(record, notes):
                self.add(key, "draw", "", Notes())

    def _is_drawn(self, before: CaseRecord, signed: Notes) -> bool:
        """Once for each case, as it is signed, so that no signer can know the outcome or try for another."""
        was_negative = any(each.notes.category in NEGATIVE_CATEGORIES for each in before.signings)
        if was_negative or signed.category not in NEGATIVE_CATEGORIES:
            return False
        return secrets.randbelow(100) < self._signers.read().policy.reread_percent

    def take(self, other: "CaseStore", keys: Collection[CaseKey] | None = None) -> int:
        """Adds the events of another copy that this one lacks, of these cases or of all. Returns how many."""
        with self._database.writing(), other._database.reading():
            known = {uid for (uid,) in self._database.execute("SELECT uid FROM case_events")}
            count = 0
            for key, record in other._read(_EVENTS + _IN_ORDER).items():
                if keys is not None and key not in keys:
                    continue
                for event in record.events:
                    report = self._lacking_report(other, event)
                    checksum = event.report_checksum if report is None else self._reports.add(report)
                    if event.uid not in known:
                        self._copy(other, event.uid, checksum)
                        count += 1
            chain.take_links(self._database, other._database)
        return count

    def _copy(self, other: "CaseStore", uid: str, report_checksum: str | None) -> None:
        """Byte for byte, as its link in the chain has it."""
        event = other._database.execute(f"SELECT {_EVENT_COLUMNS} FROM case_events WHERE uid = ?", uid).fetchone()
        self._database.execute(_ADD_EVENT, *event)
        signed = other._database.execute("SELECT fingerprint, report_data FROM signatures WHERE uid = ?", uid)
        if row := signed.fetchone():
            self._database.execute(_ADD_SIGNATURE, uid, row["fingerprint"], report_checksum, row["report_data"])

    def _lacking_report(self, other: "CaseStore", event: CaseEvent) -> bytes | None:
        """A signature still counts if its file was lost on the way. Whoever asks for the file is told."""
        if event.action != "sign" or self.has_report_file(event):
            return None
        try:
            content = other.report(event)
        except UserError:
            return None
        return content if content or event.report_checksum else None

    def has_report_file(self, signing: CaseEvent) -> bool:
        return bool(signing.report_checksum and self._reports.path(signing.report_checksum).is_file())

    def _insert(self, key: CaseKey, event: CaseEvent, report: bytes | None, report_data: str | None) -> None:
        notes = msgspec.json.encode(event.notes).decode()
        self._database.execute(_ADD_EVENT, event.uid, *key, event.action, event.reader, event.time, notes)
        if event.fingerprint:
            fingerprint = msgspec.json.encode(event.fingerprint).decode()
            checksum = None if report is None else self._reports.add(report)
            self._database.execute(_ADD_SIGNATURE, event.uid, fingerprint, checksum, report_data)

    def fingerprint(self, key: CaseKey) -> Fingerprint:
        with self._database.reading():
            scheme = read_scheme(self._database)
            columns, cells = read_case(self._database, scheme, key)
        return fingerprint_of(columns, scheme, cells)

    def report(self, signing: CaseEvent) -> bytes:
        if signing.report_checksum:
            return self._reports.read(signing.report_checksum)
        with self._database.reading():  # a read-only project of format 3
            (content,) = self._database.execute("SELECT report FROM case_events WHERE uid = ?", signing.uid).fetchone()
        return bytes(content or b"")

    def report_data(self, signing: CaseEvent) -> str | None:
        """None for a report that was signed before project format 7."""
        with self._database.reading():
            row = self._database.execute("SELECT report_data FROM signatures WHERE uid = ?", signing.uid).fetchone()
        return row[0] if row else None

    def readers(self) -> dict[str, bool]:
        """Whether each may sign."""
        return self._signers.roles()

    def set_role(self, name: str, *, may_sign: bool, by: str = "", password: str | None = None) -> None:
        self._signers.set_role(name, may_sign=may_sign, by=by, password=password)
