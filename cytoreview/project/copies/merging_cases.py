"""Takes over another copy's case notes and signatures."""

from collections.abc import Mapping
from dataclasses import replace

from cytoreview.project.cases import CaseEvent, CaseKey, CaseRecord, CaseStore, Notes
from cytoreview.project.copies.merge_report import MergeReport
from cytoreview.wording import local_time


def merge_cases(cases: CaseStore, other: CaseStore, reader: str, report: MergeReport) -> None:
    before = cases.records()
    report.case_events = cases.take(other)
    for key, theirs in other.records().items():
        ours = before.get(key, CaseRecord())
        if any(each.report_checksum and not cases.has_report_file(each) for each in theirs.signings):
            report.problems.append(
                f"The signed report of {_name(key).rstrip(',')} is missing from the other copy's reports folder. "
                "Fetch that folder too, and merge again."
            )
        if cases.record(key).has_rival_signings:
            _note_conflict(cases, key, ours, theirs, reader, report)
        elif key in before:
            _compare_signings(cases, key, ours, theirs, reader, report)
        if key in before:
            _keep_failed_screenings(cases, key, ours, theirs, reader)


def cases_signed_last_in(copy: Mapping[CaseKey, CaseRecord], other: Mapping[CaseKey, CaseRecord]) -> set[CaseKey]:
    """Those whose signature stands in `copy`, and for which `other` has none that `copy` lacks."""
    signed = [key for key, record in copy.items() if record.signed]
    return {key for key in signed if not _signings_unknown_to(copy[key], other.get(key, CaseRecord()))}


def _note_conflict(
    cases: CaseStore, key: CaseKey, ours: CaseRecord, theirs: CaseRecord, reader: str, report: MergeReport
) -> None:
    merged = cases.record(key)
    aware = [copy for copy in (ours, theirs) if _latest_uids(copy) == _latest_uids(merged)]
    is_being_settled = not merged.is_frozen and any(not copy.is_frozen for copy in aware)
    if is_being_settled:
        _join_notes(cases, key, ours, theirs, reader, report)
        return
    # The note also closes an amendment that was begun with only some of the signatures at hand.
    if not aware or not merged.is_frozen:
        cases.add(key, "conflict", reader, merged.notes)
    sentence = (
        f"{_name(key)} was signed differently in the two copies: {_describe_signings(merged.signings_made_apart)}. No "
        "signature is in force. A signer must settle that under Cases, by amending the case and signing it again."
    )
    was_known = ours.is_in_conflict and ours in aware
    if was_known:
        report.warnings.append(sentence)
    else:
        report.problems.append(sentence)


def _compare_signings(
    cases: CaseStore, key: CaseKey, ours: CaseRecord, theirs: CaseRecord, reader: str, report: MergeReport
) -> None:
    """Of a case that both copies have notes on, and whose signatures do not conflict."""
    merged = cases.record(key)
    only_ours = _signings_unknown_to(theirs, ours)
    only_theirs = _signings_unknown_to(ours, theirs)
    if only_ours and only_theirs and merged.is_frozen:
        report.warnings.append(f"{_name(key)} was signed in both copies, with the same findings. Both are kept.")
        return
    overlooked = only_ours if ours.is_frozen else only_theirs
    if overlooked and ours.is_frozen != theirs.is_frozen and not merged.is_frozen:
        report.warnings.append(
            f"{_name(key)} is being amended in one copy, and was signed in the other: "
            f"{_describe_signings(overlooked)}. The amendment is still open. Read that report before signing."
        )
    _join_notes(cases, key, ours, theirs, reader, report)


def _signings_unknown_to(copy: CaseRecord, other: CaseRecord) -> list[CaseEvent]:
    """The latest of `other` that `copy` lacks."""
    known = _uids(copy)
    return [each for each in other.latest_signings if each.uid not in known]


def _latest_uids(record: CaseRecord) -> set[str]:
    return {each.uid for each in record.latest_signings}


def _describe_signings(signings: list[CaseEvent]) -> str:
    return ", and ".join(
        f"as {each.notes.category.upper()} by {each.reader} on {local_time(each.time)}" for each in signings
    )


def _join_notes(
    cases: CaseStore, key: CaseKey, ours: CaseRecord, theirs: CaseRecord, reader: str, report: MergeReport
) -> None:
    """An event holds all of a case's notes, so the later copy's would hide what the earlier one recorded."""
    shared = _shared_record(ours, theirs)
    if _only_one_went_on(shared, ours, theirs) or ours.notes == theirs.notes:
        return
    merged = cases.record(key)
    if merged.is_frozen:
        report.warnings.append(
            f"{_name(key)} was signed in one copy and changed in the other. The signed version was kept."
        )
    else:
        later = merged.notes
        earlier = theirs.notes if later == ours.notes else ours.notes
        notes, have_clashed = _joined(shared.notes, earlier, later)
        if notes != later:
            cases.add(key, "note", reader, notes)
        if have_clashed:
            report.warnings.append(
                f"{_name(key)} has different notes in the two copies. The later ones were kept: check them."
            )


def _shared_record(ours: CaseRecord, theirs: CaseRecord) -> CaseRecord:
    """The case as it was before the copies parted."""
    their_uids = _uids(theirs)
    return CaseRecord(tuple(event for event in ours.events if event.uid in their_uids))


def _only_one_went_on(shared: CaseRecord, ours: CaseRecord, theirs: CaseRecord) -> bool:
    return len(shared.own_events) in (len(ours.own_events), len(theirs.own_events))


def _keep_failed_screenings(cases: CaseStore, key: CaseKey, ours: CaseRecord, theirs: CaseRecord, reader: str) -> None:
    """An image that only one copy knows to be unscreened is still unscreened."""
    shared = _shared_record(ours, theirs)
    if _only_one_went_on(shared, ours, theirs):
        return
    known_to_both = shared.notes.unscreened
    new = [name for name in ours.notes.unscreened + theirs.notes.unscreened if name not in known_to_both]
    notes = cases.record(key).notes
    unscreened = tuple(dict.fromkeys([*notes.unscreened, *new]))
    if unscreened != notes.unscreened:
        cases.add(key, "screen", reader, replace(notes, unscreened=unscreened))


def _joined(base: Notes, earlier: Notes, later: Notes) -> tuple[Notes, bool]:
    """Each entry from the copy that changed it, and whether both changed one. Then the later stands."""
    from_earlier = {}
    have_clashed = False
    for name, value in vars(earlier).items():
        if name == "chosen_by" or value == getattr(base, name):
            continue
        if getattr(later, name) == getattr(base, name):
            from_earlier[name] = value
        elif getattr(later, name) != value:
            have_clashed = True
    if "category" in from_earlier:  # whoever chose it goes with it
        from_earlier["chosen_by"] = earlier.chosen_by
    return replace(later, **from_earlier), have_clashed


def _uids(record: CaseRecord) -> set[str]:
    return {each.uid for each in record.events}


def _name(key: CaseKey) -> str:
    patient, specimen = key
    if not patient:
        return "A case with no patient"
    if specimen:
        return f"{patient}, specimen {specimen},"
    return patient
