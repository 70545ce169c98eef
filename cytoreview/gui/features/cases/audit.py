"""The audit trail of the open case."""

from cytoreview.gui.feature import Host
from cytoreview.gui.features.cases.open_case import open_case
from cytoreview.gui.state.audit_trail import AuditDialog, show_audit_trail
from cytoreview.review.cases.audit import Entry

# A real trail can name the patient, which no contact sheet may.
_SAMPLE = (
    ("08:12:40", "Reader B", "Images and cells", "Added 6 images. Set the patient of 6 images. Added 412 cells."),
    ("09:03:11", "Reader B", "Labelled", "High-grade: 7 cells on field-03.jpg. Given in the window."),
    ("09:05:52", "Reader B", "Noted", "Adequacy: Adequate. Category: HGUC."),
    ("09:06:03", "Reader B", "Passed on", ""),
    ("11:20:27", "Reader C", "Second reading", "HGUC. With their password."),
    ("13:41:09", "Reader A", "Signed", "Category: HGUC. With their password."),
)


def show_case_audit(host: Host) -> None:
    if case := open_case(host):
        show_audit_trail(host.widget, host.project.session, case.key, case.name)


def sample_audit(host: Host) -> None:
    from cytoreview.workflows.cases.audit import AuditTrail

    entries = [Entry(f"2025-03-04T{time}+00:00", reader, step, detail) for time, reader, step, detail in _SAMPLE]
    AuditDialog(host.widget, host.project.session, "Audit trail of P017", AuditTrail(("P017", ""), entries, []))
