"""A case's report as JSON, for the lab's own system. Scripts rely on these keys."""

import msgspec

from cytoreview import DISCLAIMER, __version__
from cytoreview.project.cases import CaseEvent
from cytoreview.review.cases.history import Visit
from cytoreview.review.cases.terms import PARIS_CATEGORIES
from cytoreview.workflows.cases.report import CaseReport, Signature

_FORMAT = 1


def report_json(report: CaseReport, signature: Signature | None, pdf_checksum: str | None = None) -> str:
    """Without a signature it is a draft. What is not recorded is null."""
    patient_id, specimen_id = report.case.key
    patient = report.case.patient
    specimen = report.case.specimen
    notes = report.notes
    document = {
        "format": _FORMAT,
        "status": _status(report, signature),
        "lab": report.style.lab_name or None,
        "patient": {"id": patient_id or None, "name": patient.name or None, "birth_date": patient.birth_date},
        "specimen": {
            "id": specimen_id if patient_id and specimen_id else None,
            "accession": specimen.accession or None,
            "collected": specimen.collected,
            "type": specimen.specimen_type or None,
            "volume_ml": specimen.volume_ml,
            "preparation": specimen.preparation or None,
            "history": specimen.history or None,
        },
        "adequacy": notes.adequacy or None,
        "category": _category(notes.category),
        "findings": notes.findings,
        "comment": notes.comment,
        "earlier": [_earlier_result(visit) for visit in report.history.earlier],
        "screened": _step(report.record.passed),
        "second_reading": _step(report.record.second_reading),
        "signed": signature._asdict() if signature else None,
        "amends": [_step(signing) for signing in report.amends],
        "amendment_reason": notes.amendment if report.amends else None,
        "warnings": report.warnings,
        "pdf_sha256": pdf_checksum,
        "software": f"CytoReview {__version__}",
        "note": f"This report is decision support. {DISCLAIMER}",
    }
    return msgspec.json.format(msgspec.json.encode(document).decode())


def _status(report: CaseReport, signature: Signature | None) -> str:
    if signature is None:
        return "draft"
    return "amended" if report.amends else "final"


def _category(code: str) -> dict[str, str] | None:
    if code not in PARIS_CATEGORIES:
        return None
    words, abbreviation = PARIS_CATEGORIES[code]
    return {"code": code, "text": words, "abbreviation": abbreviation}


def _step(event: CaseEvent | None) -> dict[str, str] | None:
    return {"reader": event.reader, "time": event.time} if event else None


def _earlier_result(visit: Visit) -> dict[str, object]:
    return {
        "accession": visit.specimen.accession or None,
        "specimen": visit.key[1] or None,
        "collected": visit.specimen.collected,
        "category": _category(visit.category),
        "remark": visit.doubt or None,
        "outcome": visit.specimen.outcome or None,
    }
