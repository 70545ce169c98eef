"""Signs a case, and writes its report. The caller brings the renderer, since only drawing the PDF needs Qt."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cytoreview.errors import UserError, explain
from cytoreview.project.cases import CaseEvent, CaseKey, Notes
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.project.reports import checksum_of
from cytoreview.project.storage.database import now
from cytoreview.project.store import Project
from cytoreview.review.cases.worklist import Case, case_with_key, worklist
from cytoreview.review.patients import describe_ids_like
from cytoreview.wording import listed, local_time
from cytoreview.workflows.cases.report import CaseReport, Signature, case_report
from cytoreview.workflows.cases.report_data import report_json
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from training.io.atomic import replacing


@dataclass(frozen=True)
class Pdf:
    content: bytes
    font_warning: str | None = None  # if some letter prints as a box
    length_warning: str | None = None  # if the clinician's part takes more than one page

    @property
    def warnings(self) -> list[str]:
        return [each for each in (self.font_warning, self.length_warning) if each]


Renderer = Callable[[CaseReport, Signature | None], Pdf]


@dataclass(frozen=True)
class WrittenReport:
    is_signed: bool
    changed_since_signing: bool
    warnings: list[str]


def sign_case(
    project: Project,
    key: CaseKey,
    reader: str,
    agreed: Notes,
    seen: Fingerprint,
    render: Renderer,
    *,
    password: str | None = None,
) -> None:
    """`agreed` and `seen` are the notes and the case that the signer saw."""
    project.signers.check_password(reader, password)  # before the lock, so that a wrong try stays on record
    second_reading = project.cases.record(key).second_reading
    # Rendering takes a while, so it is done before the project is locked.
    report = case_report(project, key)
    signature = Signature(reader, now())
    pdf = render(report, signature)
    if pdf.font_warning:
        raise UserError(pdf.font_warning)
    checksum = checksum_of(pdf.content)
    data = report_json(report, signature, checksum)
    with project.cases.locked():
        record = project.cases.record(key)
        stored_notes = record.notes
        stored = project.cases.fingerprint(key)
        signer_saw_it = agreed == stored_notes and seen.images == stored.images and not seen.has_other_ratios(stored)
        details = project.details(key[0]).printed(key)
        report_shows_it = (report.notes, report.fingerprint, report.details) == (stored_notes, stored, details)
        if not (signer_saw_it and report_shows_it and second_reading == record.second_reading):
            raise UserError("Someone changed this case a moment ago. Read it again, and then sign.")
        project.cases.add(key, "sign", reader, agreed, pdf.content, data, password=password)
    try:  # only now, since the lab's system must never find a report that was not signed after all
        project.reports.add_data(checksum, data)
    except OSError as error:
        raise UserError(f"The case is signed, but its JSON file was not written. {explain(error)}") from error


def write_report(
    project: Project, key: CaseKey, path: Path, render: Renderer, *, draft: bool = False, version: int | None = None
) -> WrittenReport:
    """A signed case's is the very file that was signed, with a warning if that may no longer hold.

    A path that ends in .json gets the report as JSON.
    """
    snapshot = project.snapshot()
    refuse_project_file(project, snapshot, path)
    cases = worklist(snapshot, None, project.cases.records())
    case = case_with_key(cases, key)
    signing = None if draft else _chosen_signing(case, version)
    warnings = []
    if case.record.is_in_conflict:
        warnings.append(f"{case.name} was signed differently in two copies, and no signer has settled that yet.")
    as_json = path.suffix.lower() == ".json"
    if signing:
        content = _signed_json(project, case, signing) if as_json else project.cases.report(signing)
        warnings += _why_out_of_date(case, signing)
    else:
        report = case_report(project, key)
        warnings += report.warnings
        if as_json:
            content = report_json(report, None).encode()
        else:
            pdf = render(report, None)
            content = pdf.content
            warnings += pdf.warnings
    with replacing(path) as file:
        file.write_bytes(content)
    warnings += _other_cases_of_the_patient(case, cases)
    return WrittenReport(signing is not None, case.has_changed_since_signing, warnings)


def _signed_json(project: Project, case: Case, signing: CaseEvent) -> bytes:
    data = project.cases.report_data(signing)
    if data is None:
        raise UserError(f"{case.name} was signed before reports were also kept as JSON. Save its PDF instead.")
    return data.encode()


def _chosen_signing(case: Case, version: int | None) -> CaseEvent | None:
    signings = case.record.signings
    if version is None:
        return case.record.signed
    if version > len(signings):
        raise UserError(f"{case.name} has no signed report number {version}. It has {len(signings)}.")
    return signings[version - 1]


def _why_out_of_date(case: Case, signing: CaseEvent) -> list[str]:
    old = f"This is the report that {signing.reader} signed on {local_time(signing.time)}."
    last = case.record.signings[-1]
    if signing.uid != last.uid:
        return [f"{old} {last.reader} signed a later one on {local_time(last.time)}."]
    if case.change:
        return [
            f"{old} {case.name} has changed since signing: {case.change.words}. "
            "Do not send it before a signer has looked at the case again."
        ]
    if not case.record.is_frozen:
        return [f"{old} {case.name} is being amended."]
    return []


def _other_cases_of_the_patient(case: Case, cases: list[Case]) -> list[str]:
    """Whoever asks for a patient's report may not know that a later specimen is waiting."""
    patient = case.key[0]
    if not patient:
        return []
    warnings = []
    others = [each for each in cases if each is not case and each.key[0] == patient]
    waiting = [each.name for each in others if each.state != "signed" and not each.is_from_archive]
    if waiting:
        warnings.append(f"This patient has another specimen, which is not signed: {listed(waiting)}.")
    return warnings + describe_ids_like(patient, (each.key[0] for each in cases))
