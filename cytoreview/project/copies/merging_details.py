"""Takes over another copy's details of patients and specimens, and its letterhead."""

from collections import defaultdict

import msgspec

from cytoreview.project.copies.merge_report import MergeReport
from cytoreview.project.details import Details, plain_accession
from cytoreview.project.edit import Edit
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.storage.detail_rows import DetailChange, read_changes
from cytoreview.project.store import Project
from cytoreview.wording import listed


def merge_details(project: Project, other: Project, edit: Edit, report: MergeReport) -> None:
    """For each field the later change stands. The report names the patients by their ids alone."""
    ours = set(read_changes(project.database))
    theirs = set(read_changes(other.database))
    for change in sorted(theirs - ours):
        edit.copy_details(change)
    report.details = len(theirs - ours)
    if patients := _changed_in_both(ours - theirs, theirs - ours):
        report.warnings.append(
            f"The two copies record different details for {listed(patients)}. The later ones were kept: check them."
        )
    if report.details:
        report.problems += _describe_shared_accessions(project.details())
    if project.report_style() == ReportStyle() != other.report_style():
        edit.set_report_style(other.report_style())


def _changed_in_both(only_ours: set[DetailChange], only_theirs: set[DetailChange]) -> list[str]:
    """The patients for whom each copy has given one field another value."""
    ours = _latest_values(only_ours)
    theirs = _latest_values(only_theirs)
    return sorted({key[0] for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]})


def _latest_values(changes: set[DetailChange]) -> dict[tuple[str, str | None, str], object]:
    values = {}
    for change in sorted(changes, key=lambda each: each.time):
        for name, value in msgspec.json.decode(change.fields, type=dict).items():
            values[change.patient, change.specimen, name] = value
    return values


def _describe_shared_accessions(details: Details) -> list[str]:
    patients = defaultdict(set)
    for (patient, _), specimen in details.specimens.items():
        if specimen.accession:
            patients[plain_accession(specimen.accession)].add(patient)
    shared = [sorted(each) for each in patients.values() if len(each) > 1]
    return [f"{listed(each)} now have one accession number. Correct it under Case, Details." for each in shared]
