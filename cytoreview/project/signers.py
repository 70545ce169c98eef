"""Who may sign, their passwords, and the lab's signing policy. Every change is recorded, and none can be undone.

Once one signer has a password, each change needs the password of a signer, who is named in `by`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cytoreview.errors import UserError
from cytoreview.project import passwords
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.storage import signer_rows
from cytoreview.project.storage.database import Database, now
from cytoreview.project.storage.signer_rows import Facts, SignerEvent, Way
from cytoreview.project.storage.sqlite_errors import decoding
from cytoreview.wording import duration, listed, local_time

RESET_WAIT = timedelta(days=7)

_COUNT_WRONG_TRY = """
    INSERT INTO wrong_tries VALUES (?1, 1, ?2) ON CONFLICT (reader) DO UPDATE SET count = count + 1, time = ?2
"""


class PasswordError(UserError):
    """A password is missing or wrong, or was tried too soon."""


@dataclass(frozen=True)
class Signers:
    """As they stand."""

    roles: dict[str, bool]  # whether each reader may sign
    passwords: dict[str, SignerEvent]  # the event that set it, for each reader who has one
    policy: SigningPolicy
    resets_asked: dict[str, SignerEvent]

    @property
    def approvers(self) -> list[str]:
        """The signers who have a password."""
        return [name for name, may_sign in self.roles.items() if may_sign and name in self.passwords]


class SignerStore:
    """A method that takes a password is best called outside a transaction, whose rollback would forget a wrong try."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def roles(self) -> dict[str, bool]:
        with self._database.reading():
            rows = self._database.execute("SELECT name, may_sign FROM readers ORDER BY name")
            return {name: bool(may_sign) for name, may_sign in rows}

    def events(self) -> list[SignerEvent]:
        return signer_rows.read_events(self._database)

    def read(self) -> Signers:
        with self._database.reading():
            roles = self.roles()
            events = signer_rows.read_events(self._database, with_wrong_tries=False)
        policy = SigningPolicy()
        set_by = {}
        resets_asked = {}
        for event in events:
            if event.is_merged:
                continue
            if event.action == "policy":
                policy = event.facts.policy
            elif event.action == "reset asked":
                resets_asked[event.subject] = event
            elif event.action == "reset dropped":
                resets_asked.pop(event.subject, None)
            elif event.action == "password":
                set_by[event.subject] = event
                resets_asked.pop(event.subject, None)
        standing = {name: event for name, event in set_by.items() if event.facts.password_hash}
        return Signers(roles, standing, policy, resets_asked)

    def check_signer(self, name: str) -> bool:
        """Raises `UserError` unless this reader could sign, given their password. Returns whether they have one."""
        signers = self.read()
        if not signers.roles.get(name):
            raise UserError(f"{name} may not sign. Leave this to a signer, or give that role under Project, Readers.")
        if signers.policy.requires_password and name not in signers.passwords:
            raise PasswordError(
                f"This lab requires a password for signing, and {name} has none. "
                "Set one under Project, Signers and passwords."
            )
        return name in signers.passwords

    def check_password(self, name: str, password: str | None) -> bool:
        """Raises `UserError` unless this is a signer, with their password if they have one. Returns whether they do."""
        if not self.check_signer(name):
            return False
        self._try(name, password)
        return True

    def set_role(self, name: str, *, may_sign: bool, by: str = "", password: str | None = None) -> None:
        if self.roles().get(name) == may_sign:
            return
        with self._approved(by, password) as signers:
            if not may_sign and signers.policy.requires_password and signers.approvers == [name]:
                raise UserError(
                    f"This lab requires passwords, and {name} is the only signer who has one. Let another signer set "
                    "a password first."
                )
            signer_rows.store_role(self._database, name, may_sign=may_sign)
            signer_rows.record(self._database, "role", name, by, Facts(may_sign=may_sign))

    def set_policy(self, policy: SigningPolicy, *, by: str, password: str | None = None) -> None:
        if not 0 <= policy.reread_percent <= 100:
            raise UserError("The share of negatives to read again must be from 0 to 100%.")
        with self._approved(by, password) as signers:
            if policy.requires_password and not signers.approvers:
                raise UserError("No signer has a password yet. Set your own first, and then require them.")
            if policy != signers.policy:
                signer_rows.record(self._database, "policy", "", by, Facts(policy=policy))

    def set_password(self, name: str, new: str, *, by: str, password: str | None = None, reason: str = "") -> str:
        """Returns the new recovery code. To replace another reader's password takes a reason."""
        passwords.check_new(new)
        replaces_anothers = by != name and name in self.read().passwords
        if replaces_anothers:
            _check_reason(reason)
        if by == name and name in self.read().passwords:
            self._try(name, password)
            return self._store_password(name, new, by)
        with self._approved(by, password) as signers:
            if name in signers.passwords and not signers.approvers:
                raise PasswordError(
                    f"Replacing the password of {name} needs a signer's password, and no signer has one."
                )
            return self._store_password(name, new, by, "signer" if replaces_anothers else "", reason)

    def remove_password(self, name: str, password: str) -> None:
        self._try(name, password)
        with self._database.writing():
            if self.read().policy.requires_password:
                raise UserError("This lab requires passwords, so one can be changed but not removed.")
            signer_rows.record(self._database, "password", name, name)

    def recover_with_code(self, name: str, code: str, new: str, reason: str) -> str:
        """Returns the new recovery code. The old one is spent."""
        passwords.check_new(new)
        _check_reason(reason)
        self._try(name, passwords.plain_code(code), is_code=True)
        return self._store_password(name, new, name, "code", reason)

    def ask_for_reset(self, name: str, reason: str, *, by: str) -> None:
        """The last way back, when no signer knows their password. Any signer's password drops the request."""
        _check_reason(reason)
        with self._database.writing():
            signers = self.read()
            if name not in signers.passwords:
                raise UserError(f"{name} has no password.")
            if name not in signers.resets_asked:
                signer_rows.record(self._database, "reset asked", name, by, Facts(reason=reason.strip()))

    def recover_after_waiting(self, name: str, new: str, *, by: str) -> str:
        """Returns the new recovery code."""
        passwords.check_new(new)
        with self._database.writing():
            asked = self.read().resets_asked.get(name)
            if asked is None:
                raise UserError(f"There is no open request to reset the password of {name}.")
            if not is_reset_due(asked):
                raise UserError(describe_reset(asked))
            return self._store_password(name, new, by, "waiting", asked.facts.reason)

    @contextmanager
    def _approved(self, by: str, password: str | None) -> Iterator[Signers]:
        """A transaction for a change. The password is tried before it, so that a wrong try stays on record."""
        approvers = self.read().approvers
        if approvers:
            if by not in approvers:
                raise PasswordError(f"That needs the password of one of these signers: {listed(approvers)}.")
            self._try(by, password)
        with self._database.writing():
            signers = self.read()
            if signers.approvers != approvers:
                raise UserError("Someone changed the signers a moment ago. Try again.")
            yield signers

    def _store_password(self, name: str, new: str, by: str, way: Way = "", reason: str = "") -> str:
        code = passwords.new_recovery_code()
        facts = Facts(
            password_hash=passwords.hash_of(new),
            recovery_hash=passwords.hash_of(passwords.plain_code(code)),
            way=way,
            reason=reason.strip(),
        )
        with self._database.writing():
            signer_rows.record(self._database, "password", name, by, facts)
            self._database.execute("DELETE FROM wrong_tries WHERE reader = ?", name)
        return code

    def _try(self, name: str, secret: str | None, *, is_code: bool = False) -> None:
        """Under the lock, so that several programs cannot guess at once."""
        what = "recovery code" if is_code else "password"
        if not secret:
            raise PasswordError(f"That needs the {what} of {name}.")
        with self._database.writing():
            signers = self.read()
            if name not in signers.passwords:
                raise UserError(f"{name} has no password.")
            if seconds := self._seconds_to_wait(name):
                raise PasswordError(f"There were too many wrong tries for {name}. Try again in {duration(seconds)}.")
            facts = signers.passwords[name].facts
            if passwords.matches(facts.recovery_hash if is_code else facts.password_hash, secret):
                self._note_right_try(name, signers)
                return
            self._database.execute(_COUNT_WRONG_TRY, name, now())
            signer_rows.record(self._database, "wrong try", name, "")
            seconds = self._seconds_to_wait(name)
        wait = f" Try again in {duration(seconds)}." if seconds else ""
        raise PasswordError(f"That is not the {what} of {name}.{wait}")

    def _note_right_try(self, name: str, signers: Signers) -> None:
        self._database.execute("DELETE FROM wrong_tries WHERE reader = ?", name)
        for subject in signers.resets_asked:
            if name == subject or name in signers.approvers:
                signer_rows.record(self._database, "reset dropped", subject, name)

    def _seconds_to_wait(self, name: str) -> int:
        row = self._database.execute("SELECT count, time FROM wrong_tries WHERE reader = ?", name).fetchone()
        if row is None:
            return 0
        with decoding(self._database.path):
            # Either way round, so that a computer whose clock is far ahead cannot shut a signer out until then.
            passed = abs(datetime.now(UTC) - datetime.fromisoformat(row["time"]))
        return max(math.ceil((passwords.wait_after(row["count"]) - passed).total_seconds()), 0)


def _check_reason(reason: str) -> None:
    if not reason.strip():
        raise UserError("Replacing a lost password needs a reason, which is recorded.")


def _due_time(asked: SignerEvent) -> datetime:
    return datetime.fromisoformat(asked.time) + RESET_WAIT


def is_reset_due(asked: SignerEvent) -> bool:
    return datetime.now(UTC) >= _due_time(asked)


def describe_reset(asked: SignerEvent) -> str:
    return (
        f"On {local_time(asked.time)}, {asked.reader} asked to reset the password of {asked.subject}. From "
        f"{local_time(_due_time(asked).isoformat())} anyone can set a new one, unless a signer gives their password "
        "before that."
    )
