"""Gathers the audit trail of a case, or of the signers, and writes it as a table."""

from dataclasses import astuple, dataclass
from pathlib import Path

from cytoreview.exchange.writing import write_table
from cytoreview.project import chain
from cytoreview.project.cases import CaseKey
from cytoreview.project.storage.audit_rows import read_journal
from cytoreview.project.store import Project
from cytoreview.review.cases.audit import Entry, case_entries, journal_entries, signer_entries
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from training.events import Progress, Work

_COLUMNS = ("patient", "specimen", "time", "reader", "step", "detail")


@dataclass(frozen=True)
class AuditTrail:
    key: CaseKey | None  # None for that of the signers
    entries: list[Entry]  # oldest first
    problems: list[str]


def audit_trail(project: Project, key: CaseKey | None = None) -> Work[AuditTrail]:
    yield Progress("Reading the history")
    signer_events = project.signers.events()
    if key is None:
        return AuditTrail(None, _by_time(list(signer_entries(signer_events))), [])
    record = project.cases.record(key)
    signed_images = {image for each in record.signings if each.fingerprint for image in each.fingerprint.images}
    journal = read_journal(project.database, key, signed_images)
    proofs = {each.uid: chain.proof_of(project.database, each.uid) for each in record.events}
    entries = [*journal_entries(journal, project.settings().scheme), *case_entries(record, proofs)]
    readers = {each.reader for each in entries}
    entries += signer_entries(each for each in signer_events if each.action == "policy" or each.subject in readers)
    yield Progress("Checking the signatures")
    fault = chain.verify(project.database).faults.get(key)
    return AuditTrail(key, _by_time(entries), [chain.describe_fault(key, fault)] if fault else [])


def _by_time(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda each: each.time)


def write_audit_trail(project: Project, trail: AuditTrail, path: Path) -> None:
    """A problem with the chain comes first, so that the table cannot pass for a sound record."""
    refuse_project_file(project, project.snapshot(), path)
    patient, specimen = trail.key or ("", "")
    entries = [Entry("", "", "Warning", each) for each in trail.problems] + trail.entries
    write_table(path, _COLUMNS, [(patient, specimen, *astuple(each)) for each in entries])
