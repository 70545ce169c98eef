"""The commands that record a case's details, and that find a case by its accession number."""

from PySide6.QtWidgets import QApplication

from cytoreview.gui.feature import Host
from cytoreview.gui.features.cases.barcode import BarcodeListener
from cytoreview.gui.features.cases.details_dialog import DetailsDialog
from cytoreview.gui.features.cases.open_case import CASES, open_case
from cytoreview.gui.widgets.basic import private
from cytoreview.gui.widgets.messages import Message
from cytoreview.review.cases.worklist import Case


def edit_details(host: Host) -> None:
    if case := _case_with_a_patient(host):
        DetailsDialog(host.widget, host.project, case.key, case.specimen)


def add_earlier_specimen(host: Host) -> None:
    if case := _case_with_a_patient(host):
        DetailsDialog(host.widget, host.project, case.key, None)


def _case_with_a_patient(host: Host) -> Case | None:
    case = open_case(host)
    if case and not case.key[0]:
        Message(host.widget, "This image has no patient id", "Give it one first, under Project, Assign patients.")
        return None
    return case


def listen_for_barcodes(host: Host) -> None:
    BarcodeListener(host.widget, host.project).scanned.connect(lambda accession: _open_scanned(host, accession))


def _open_scanned(host: Host, accession: str) -> None:
    if not host.action(f"view:{CASES.name}").isEnabled():
        host.say("A barcode was scanned, but cases cannot be shown now.")
        host.project.selection.unknown_barcode_scanned.emit(accession)  # a camera must not go on with the last case
        return
    keys = host.project.session.snapshot.details.cases_with_accession(accession)
    host.show_view(CASES.name)
    if len(keys) == 1 and host.page(CASES).open_key(keys[0]):
        return
    host.project.selection.unknown_barcode_scanned.emit(accession)
    if QApplication.activeModalWidget():  # the camera asks about the new case
        return
    if not keys:
        reason = f"No specimen has the accession number {accession}."
    elif len(keys) == 1:
        reason = f"The specimen {accession} has no images yet."
    else:
        reason = f"{len(keys)} specimens have the accession number {accession}. Correct their details."
    # A dialog, since the reader would otherwise take the open case for the one on the stage.
    private(
        Message(
            host.widget, "No case was opened", f"{reason} The case that was open before is still on the screen."
        ).message
    )
