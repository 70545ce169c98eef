"""What a restore does to signed cases: it opens some again, and takes back the changes that had opened others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.copies.other_stores import open_draft_of
from cytoreview.project.copies.restoring import Restored
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.review.cases.signed import (
    Change,
    changes_since_signing,
    describe_changed_cases,
    describe_key,
    describe_reopening,
    read_changed_cases,
)

_Changes = Mapping[CaseKey, Change]


@dataclass(frozen=True)
class _SignedCases:
    """Those of one store that were ever signed, and how they have changed."""

    records: Mapping[CaseKey, CaseRecord] = field(default_factory=dict)
    changes: _Changes = field(default_factory=dict)
    is_readable: bool = True


def warnings_before_any_restore(folder: Path) -> list[str]:
    """For when the backup is not chosen yet."""
    changes = _read_signed_cases(folder / DATABASE_NAME).changes
    return [
        f"{describe_key(key)} has changed since signing: {change.words}. Restoring a backup from before that takes "
        "the change back, and the case may then be shown as Signed."
        for key, change in changes.items()
    ]


def warnings_before_restore(folder: Path, backup: Path) -> list[str]:
    now = _read_signed_cases(folder / DATABASE_NAME)
    records = now.records
    if not records:
        return []
    try:
        with open_draft_of(backup) as project:
            then = changes_since_signing(project.snapshot(), records)
    except DamagedStoreError:  # the restore refuses it, and says why
        return []
    warnings = []
    reopened = [key for key in then if key not in now.changes and records[key].signed]
    if reopened:
        warnings.append(describe_reopening(reopened))
    for key, change in _taken_back(now.changes, then).items():
        warning = f"{describe_key(key)} has changed since signing: {change.words}."
        if key not in then and records[key].signed:
            warnings.append(f"{warning} The restore takes that back, so the case will be shown as Signed again.")
        else:
            warnings.append(f"{warning} The restore takes back some or all of that.")
    return warnings


def warnings_after_restore(folder: Path, done: Restored) -> list[str]:
    before = _read_signed_cases(done.kept) if done.kept else _SignedCases(is_readable=False)
    with Project(folder) as project:
        records = project.cases.records()
        after = changes_since_signing(project.snapshot(), records) if before.changes else {}
        reopened = read_changed_cases(project)
    warnings = list(done.warnings)
    for key, change in _taken_back(before.changes, after).items():
        warning = f"{describe_key(key)} had changed since signing: {change.words}."
        if key not in after and records.get(key, CaseRecord()).signed:
            warning += " The restore took that back, so the case is shown as Signed again."
        else:
            warning += " The restore took back some or all of that."
        warnings.append(f"{warning} If the change was right, make it again, or merge {done.kept}.")
    if not before.is_readable and any(record.signed for record in records.values()):
        warnings.append(
            "The file that the backup replaced cannot be read. If a signed case had changed after this backup, it is "
            "shown as Signed again. Bring in any later images and labels once more."
        )
    return warnings + describe_changed_cases(reopened)


def _read_signed_cases(store: Path) -> _SignedCases:
    try:
        with open_draft_of(store) as project:
            records = {key: record for key, record in project.cases.records().items() if record.signings}
            if not records:
                return _SignedCases()
            return _SignedCases(records, changes_since_signing(project.snapshot(), records))
    except Exception:  # no kind of damage may stand in a restore's way
        return _SignedCases(is_readable=False)


def _taken_back(before: _Changes, after: _Changes) -> _Changes:
    return {
        key: change
        for key, change in before.items()
        if key not in after or after[key].fingerprint.images != change.fingerprint.images
    }
