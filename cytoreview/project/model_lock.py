"""The lock that keeps a validated model in use. Only a signer sets or lifts it, and both go into their record."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.project.signers import SignerStore
from cytoreview.project.storage import signer_rows
from cytoreview.project.storage.database import Database, now
from cytoreview.project.storage.signer_rows import Facts, Validated
from cytoreview.wording import local_time


@dataclass(frozen=True)
class ModelLock:
    signer: str
    time: str
    validated: Validated

    @property
    def sentence(self) -> str:
        return (
            f"{self.signer} locked the validated model on {local_time(self.time)}, so no other takes its place until "
            "a signer unlocks it, in the window's Model menu."
        )


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_lock(database: Database) -> ModelLock | None:
    """What happened in another copy has no force in this one."""
    for event in reversed(signer_rows.read_events(database, with_wrong_tries=False)):
        if event.action in ("lock", "unlock") and not event.is_merged:
            validated = event.facts.validated
            return ModelLock(event.reader, event.time, validated) if validated else None
    return None


def lock_model(database: Database, validated: Validated, *, by: str, password: str | None = None) -> None:
    SignerStore(database).check_password(by, password)
    with database.writing():
        if lock := read_lock(database):
            raise UserError(lock.sentence)
        in_use = database.execute("SELECT models.uid FROM models JOIN settings ON model_id = models.id").fetchone()
        if in_use is None or in_use[0] != validated.model:
            raise UserError("Only the model in use can be locked. Put this one in use first, in the Models view.")
        # Chosen, so that it is not cleared away with old quick models once it is unlocked.
        database.execute("UPDATE models SET chosen = 1 WHERE uid = ?", validated.model)
        signer_rows.record(database, "lock", "", by, Facts(validated=validated))


def unlock_model(database: Database, reason: str, *, by: str, password: str | None = None) -> None:
    if not reason.strip():
        raise UserError("Unlocking the model needs a reason, which is recorded.")
    SignerStore(database).check_password(by, password)
    with database.writing():
        if read_lock(database) is None:
            raise UserError("No model is locked.")
        signer_rows.record(database, "unlock", "", by, Facts(reason=reason.strip()))


def keep_locked_model_in_use(database: Database) -> None:
    """In a restored store, whose backup may be older than the locked model."""
    with database.writing():
        if lock := read_lock(database):
            uid = lock.validated.model
            database.execute(
                "INSERT INTO models (uid, time, chosen) SELECT ?1, ?2, 1 WHERE ?1 NOT IN (SELECT uid FROM models)",
                uid,
                now(),
            )
            database.execute("UPDATE settings SET model_id = (SELECT id FROM models WHERE uid = ?)", uid)
