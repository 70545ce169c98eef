"""Fills in `resources/report.html` with what a case's report says."""

import re

from cytoreview.project.cases import CaseEvent
from cytoreview.review.cases.history import Visit
from cytoreview.review.cases.suggestion import ADEQUACIES, FINDINGS
from cytoreview.review.cases.terms import describe_date, describe_follow_up, describe_specimen, full_category
from cytoreview.system.templates import render_template
from cytoreview.wording import counted, listed, local_time
from cytoreview.workflows.cases.report import CaseReport, Signature, describe_category

DRAFT = "DRAFT, not signed"
MUTED_COLOUR = "#56616c"
PICTURE_SIDE = 160  # in the page's pixels
LOGO_URL = "logo:"

_NOT_RECORDED = "Not recorded"
_MOST_EARLIER = 4


def picture_url(number: int) -> str:
    """Where the page looks for the picture of `report.cells[number]`."""
    return f"cell:{number}"


def report_html(report: CaseReport, signature: Signature | None, logo_size: tuple[int, int] = (0, 0)) -> str:
    """Without a signature it is a draft."""
    category, chooser = describe_category(report.notes)
    cells = [{"url": picture_url(number), "cell": cell} for number, cell in enumerate(report.cells)]
    earlier = report.history.earlier[::-1]
    page = render_template(
        "report.html",
        style=report.style,
        logo_url=LOGO_URL,
        logo_size=logo_size,
        is_signed=signature is not None,
        state="Final report" if signature else DRAFT,
        amendment=_amendment(report),
        patient=_patient_facts(report),
        specimen=_specimen_facts(report),
        history=report.case.specimen.history,
        findings=_findings(report),
        category=category,
        comment=report.notes.comment,
        earlier=[_earlier_result(visit) for visit in earlier[:_MOST_EARLIER]],
        unlisted=counted(len(earlier) - _MOST_EARLIER, "older specimen") if len(earlier) > _MOST_EARLIER else "",
        pictures=[each for each, cell in zip(cells, report.cells, strict=True) if cell.is_chosen],
        readers=_readers(report, signature),
        warnings=report.warnings,
        cells=cells,
        counts={**report.facts, **report.counts, "Suggested category": report.suggestion},
        chooser=chooser,
        model=report.model,
        muted=MUTED_COLOUR,
        picture_side=PICTURE_SIDE,
    )
    # Qt would print the template's own line breaks and indentation. Those that a user typed are <br> by now.
    return re.sub(r"\n *", "", page)


def _patient_facts(report: CaseReport) -> dict[str, str]:
    patient_id, _ = report.case.key
    patient = report.case.patient
    return {
        "Name": patient.name or _NOT_RECORDED,
        "Patient id": patient_id or "No patient id",
        "Date of birth": describe_date(patient.birth_date) or _NOT_RECORDED,
    }


def _specimen_facts(report: CaseReport) -> dict[str, str]:
    patient_id, specimen_id = report.case.key
    specimen = report.case.specimen
    facts = {"Accession": specimen.accession or _NOT_RECORDED}
    if patient_id and specimen_id not in ("", specimen.accession):  # without a patient, the key holds an image's hash
        facts["Specimen id"] = specimen_id
    facts["Collected"] = describe_date(specimen.collected) or _NOT_RECORDED
    facts["Specimen"] = describe_specimen(specimen) or _NOT_RECORDED
    return facts


def _findings(report: CaseReport) -> dict[str, str]:
    notes = report.notes
    findings = {"Adequacy": ADEQUACIES.get(notes.adequacy, _NOT_RECORDED)}
    if notes.findings:
        findings["Also noted"] = listed([FINDINGS.get(each, each) for each in notes.findings])
    return findings


def _amendment(report: CaseReport) -> dict[str, str]:
    if not report.amends:
        return {}
    return {"Amends": "\n".join(map(_describe_signing, report.amends)), "Reason": report.notes.amendment}


def _describe_signing(signing: CaseEvent) -> str:
    category, _ = describe_category(signing.notes)
    return f"The report that {signing.reader} signed on {local_time(signing.time)}: {category}"


def _earlier_result(visit: Visit) -> tuple[str, str, str, str]:
    result = ". ".join(filter(None, [full_category(visit.category), visit.doubt]))
    return visit.when, visit.name or _NOT_RECORDED, result, describe_follow_up(visit.specimen)


def _readers(report: CaseReport, signature: Signature | None) -> list[str]:
    lines = []
    if screened := report.record.passed:
        lines.append(f"Screened by {screened.reader} on {local_time(screened.time)}")
    if second := report.record.second_reading:
        lines.append(f"Second reading by {second.reader} on {local_time(second.time)}")
    if signature:
        lines.append(f"Signed by {signature.reader} on {local_time(signature.time)}")
    else:
        lines.append("Not signed. This draft is no diagnosis.")
    return lines
