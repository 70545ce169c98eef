"""Puts the history of a case, and of the signers, into the lines of an audit trail."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from cytoreview.project.cases import CaseEvent, CaseRecord, Notes
from cytoreview.project.chain import Proof
from cytoreview.project.details import DETAIL_TITLES
from cytoreview.project.labels import LabelScheme
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.storage.audit_rows import CaseJournal, DetailsGiven, FieldChanged, LabelsGiven
from cytoreview.project.storage.signer_rows import SignerEvent
from cytoreview.review.cases.suggestion import ADEQUACIES, FINDINGS, SHORT_CATEGORIES
from cytoreview.wording import counted, listed, local_time

HOW_LABELLED = {
    "window": "Given in the window",
    "table": "Imported from a table",
    "annotation": "Imported from annotations",
    "folder": "Imported by folder name",
    "synthetic": "Generated",
    "queue": "Given in the queue",
    "accepted": "Accepted as the model suggested",
    "blind": "Given blind",
    "settled": "Settled a disagreement",
}
_STEPS = {
    "screen": "Screening",
    "note": "Noted",
    "pass": "Passed on",
    "sign": "Signed",
    "amend": "Began an amendment",
    "conflict": "Signatures conflict",
    "second": "Second reading",
    "draw": "Drawn to be read again",
    "reread": "Read again",
}
_PROOFS = {
    "password": "With their password.",
    "name": "Without a password.",
    "upgrade": "From before this project could have passwords.",
}
_WAYS_BACK = {
    "signer": "by another signer",
    "code": "with the recovery code",
    "waiting": "after the waiting time",
}
_CHANGED = {
    "images.mpp": "pixel size",
    "images.kind": "kind",
    "images.patient_id": "patient",
    "images.specimen_id": "specimen",
    "images.search": "search for cells",
    "cells.x": "place",
    "cells.y": "place",
    "cells.features": "ticked features",
    "cells.outline_id": "outline",
    "cells.is_reference": "use as a reference",
    "cells.is_disputed": "dispute",
    "cells.own_type": "type",
    "cells.found_type": "type",
}


@dataclass(frozen=True)
class Entry:
    time: str
    reader: str
    step: str
    detail: str = ""

    @property
    def shown(self) -> list[str]:
        """As the columns of one line."""
        return [local_time(self.time, seconds=True), self.reader, self.step, " ".join(self.detail.split())]


def case_entries(record: CaseRecord, proofs: Mapping[str, Proof | None]) -> Iterator[Entry]:
    """`proofs` are by the events' uids."""
    before = Notes()
    own = {each.uid for each in record.own_events}
    for event in record.events:
        sentences = [_about(event, before)]
        if event.reader and (proof := proofs.get(event.uid)):
            sentences.append(_PROOFS[proof])
        if event.report_checksum:
            sentences.append(f"The report's SHA-256 is {event.report_checksum}.")
        yield Entry(event.time, event.reader, _STEPS.get(event.action, event.action), " ".join(sentences).strip())
        if event.uid in own:
            before = event.notes


def _about(event: CaseEvent, before: Notes) -> str:
    if event.action == "draw":
        return "By lot, among the negative cases."
    if event.action in ("second", "reread"):
        comment = f" Comment: {_stopped(event.notes.comment)}" if event.notes.comment else ""
        return f"{_category(event.notes.category)}.{comment}"
    if event.action == "amend":
        return f"Reason: {_stopped(event.notes.amendment)}"
    old = _in_words(before)
    new = _in_words(event.notes)
    changed = [title for title in new if new[title] != old[title]]
    if event.action == "sign":
        changed = list(dict.fromkeys(["Category", *changed]))
    return " ".join(f"{title}: {_stopped(new[title] or 'none')}" for title in changed)


def _in_words(notes: Notes) -> dict[str, str]:
    return {
        "Type": notes.kind,
        "Volume": f"{notes.volume_ml:g} mL" if notes.volume_ml else "",
        "Adequacy": ADEQUACIES.get(notes.adequacy, ""),
        "Category": _category(notes.category),
        "Also noted": ", ".join(FINDINGS.get(each, each) for each in notes.findings),
        "Comment": notes.comment,
        "Not screened": ", ".join(notes.unscreened),
        "Unfamiliar cells waived by": notes.waived_by,
        "Pictures for the report": str(len(notes.pictures) or ""),
    }


def _category(name: str) -> str:
    return SHORT_CATEGORIES.get(name, name)


def _stopped(typed: str) -> str:
    return typed if typed.endswith((".", "?", "!")) else f"{typed}."


def journal_entries(journal: CaseJournal, scheme: LabelScheme) -> Iterator[Entry]:
    by_edit = defaultdict(list)
    for change in journal.changes:
        by_edit[change.edit_id].append(change)
    for changes in by_edit.values():
        if sentences := list(dict.fromkeys(filter(None, map(_describe_change, changes)))):
            yield Entry(changes[0].time, changes[0].reader, "Images and cells", " ".join(sentences))
    for given in journal.labels:
        yield Entry(given.time, given.reader, "Labelled", _describe_labels(given, scheme))
    for details in journal.details:
        yield Entry(details.time, details.reader, "Details", _describe_details(details))
    for each in journal.reversals:
        step = "Undid" if each.direction == "undo" else "Redid"
        yield Entry(each.time, each.reader, step, f"The step of {local_time(each.edit_time, seconds=True)}.")


def _describe_change(change: FieldChanged) -> str:
    """Empty for what has a line of its own, or only goes along with another change."""
    rows = counted(change.rows, "image" if change.field.startswith("images.") else "cell")
    if change.field in ("images.removed", "cells.removed"):
        return f"Removed {rows}." if change.is_removal else f"Added {rows}."
    if change.field in _CHANGED:
        return f"Set the {_CHANGED[change.field]} of {rows}."
    return ""


def _describe_labels(given: LabelsGiven, scheme: LabelScheme) -> str:
    label = scheme.title(given.label) if given.label else "Label cleared"
    cells = f"the cell at {given.x:.0f}, {given.y:.0f}" if given.cells == 1 else counted(given.cells, "cell")
    return f"{label}: {cells} on {PurePosixPath(given.path).name}. {HOW_LABELLED.get(given.origin, given.origin)}."


def _describe_details(given: DetailsGiven) -> str:
    sentences = []
    for name, value in json.loads(given.fields).items():
        shown = "urgent" if value is True else str(value or "none")
        sentences.append(f"{DETAIL_TITLES.get(name, name).capitalize()}: {_stopped(shown)}")
    if given.is_undone:
        sentences.append("This was undone.")
    return " ".join(sentences)


def signer_entries(events: Iterable[SignerEvent]) -> Iterator[Entry]:
    for event in events:
        step, detail = _describe_signer_event(event)
        if event.facts.reason:
            detail += f" Reason: {_stopped(event.facts.reason)}"
        if event.facts.way == "merge":
            detail += " Taken over from another copy."
        if event.is_merged:
            detail += " That was in another copy."
        yield Entry(event.time, event.reader, step, detail)


def _describe_signer_event(event: SignerEvent) -> tuple[str, str]:
    name = event.subject
    facts = event.facts
    match event.action:
        case "role":
            return "Role", f"{name} may sign." if facts.may_sign else f"{name} may not sign."
        case "policy":
            return "Rules for signing", describe_policy(facts.policy)
        case "lock" if facts.validated:
            return "Model locked", f"Model {facts.validated.model}. {facts.validated.summary}"
        case "unlock":
            return "Model unlocked", "Another may take its place."
        case "wrong try":
            return "Wrong try", f"A wrong password or recovery code was given for {name}."
        case "reset asked":
            return "Reset asked for", f"Of the password of {name}."
        case "reset dropped":
            return "Reset dropped", f"Of the password of {name}, since a password was given."
    if facts.way in _WAYS_BACK:
        return "Password reset", f"For {name}, {_WAYS_BACK[facts.way]}."
    return "Password set" if facts.password_hash else "Password removed", f"For {name}."


def describe_policy(policy: SigningPolicy) -> str:
    sentences = ["Every signer needs a password." if policy.requires_password else "Passwords are optional."]
    if categories := [_category(each) for each in policy.second_reader_for]:
        sentences.append(f"A second reader must agree with {listed(categories, len(categories))}.")
    else:
        sentences.append("No category needs a second reader.")
    if policy.reread_percent:
        sentences.append(f"{policy.reread_percent}% of negatives are read again.")
    else:
        sentences.append("No negatives are read again.")
    return " ".join(sentences)
