"""What a merge does to passwords and the signing policy: it can add to them, and never lifts or replaces any."""

import msgspec

from cytoreview.project import chain
from cytoreview.project.cases import CaseKey
from cytoreview.project.copies.merge_report import MergeReport
from cytoreview.project.signers import Signers
from cytoreview.project.storage import signer_rows
from cytoreview.project.storage.signer_rows import Facts
from cytoreview.project.store import Project
from cytoreview.wording import listed


def merge_signers(project: Project, other: Project, reader: str, report: MergeReport) -> None:
    """The other copy's record comes in as history."""
    ours = project.signers.read()
    theirs = other.signers.read()
    lacking = signer_rows.events_lacking(project.database, other.database)
    signer_rows.add_events(project.database, [event._replace(is_merged=True) for event in lacking])
    new = [event for event in lacking if not event.is_merged]
    for name in sorted({event.subject for event in new if event.action == "password"}):
        _merge_password(project, name, ours, theirs, reader, report)
    if any(event.action == "policy" for event in new):
        _merge_policy(project, ours, theirs, reader, report)
    report.signer_events = len(lacking)


def _merge_password(project: Project, name: str, ours: Signers, theirs: Signers, by: str, report: MergeReport) -> None:
    if _hash(ours, name) == _hash(theirs, name):
        return
    if name in ours.passwords:
        report.warnings.append(
            f"{name} changed or removed their password in the other copy. Their password in this copy was kept."
        )
    elif ours.approvers:  # or whoever holds a copy could give themselves a signer's name here
        report.warnings.append(
            f"{name} has a password in the other copy only. Set it here under Project, Signers and passwords."
        )
    else:
        facts = msgspec.structs.replace(theirs.passwords[name].facts, way="merge", reason="")
        signer_rows.record(project.database, "password", name, by, facts)
        report.warnings.append(f"The password that {name} has in the other copy now applies here too.")


def _hash(signers: Signers, name: str) -> str:
    return signers.passwords[name].facts.password_hash if name in signers.passwords else ""


def _merge_policy(project: Project, ours: Signers, theirs: Signers, by: str, report: MergeReport) -> None:
    policy = ours.policy.stricter(theirs.policy)
    if policy != ours.policy:
        signer_rows.record(project.database, "policy", "", by, Facts(policy=policy, way="merge"))
        report.warnings.append("Some of the other copy's rules for signing are stricter. Those now apply here too.")
    if theirs.policy.stricter(ours.policy) != theirs.policy:
        report.warnings.append(
            "Some of the other copy's rules for signing are less strict. This copy's rules still apply."
        )


def check_incoming_signings(project: Project, other: Project, report: MergeReport) -> None:
    """Before the cases are merged. Names those that are broken, or that this copy's rules would not have allowed."""
    signers = project.signers.read()
    known = {event.uid for record in project.cases.records().values() for event in record.signings}
    without_password: list[CaseKey] = []
    without_second_reader: list[CaseKey] = []
    for key, record in other.cases.records().items():
        signing = record.signed
        if signing is None or signing.uid in known:
            continue
        needs_password = signers.policy.requires_password or signing.reader in signers.passwords
        if needs_password and chain.proof_of(other.database, signing.uid) != "password":
            without_password.append(key)
        if signing.notes.category in signers.policy.second_reader_for and not record.second_reading:
            without_second_reader.append(key)
    for lacking, keys in (("a password", without_password), ("a second reader", without_second_reader)):
        if keys:
            names = listed(["/".join(filter(None, key)) for key in keys], len(keys))
            report.warnings.append(f"Signed in the other copy without {lacking}, which this copy asks for: {names}.")
    faults = chain.verify(other.database).faults
    report.problems += [f"In the other copy, {chain.describe_fault(key, fault)}" for key, fault in faults.items()]
