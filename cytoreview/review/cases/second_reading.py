"""Tells whether a case waits for another reader."""

from cytoreview.project.cases import CaseRecord
from cytoreview.project.signing_policy import SigningPolicy


def reading_status(policy: SigningPolicy, record: CaseRecord) -> str:
    """A few words for the worklist, or "" if it waits for nobody."""
    if record.is_frozen:
        if record.awaits_rereading:
            return "To be read again"
        return "Re-reading differs" if record.disputing_rereading else ""
    if record.second_reading:
        return ""
    if record.second_readings:
        return "Readers differ"
    return "Needs 2nd reader" if record.notes.category in policy.second_reader_for else ""
