"""The commands that record a case's details, and that find a case by its accession number."""

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication

from cytoreview.gui.feature import Host, child_of
from cytoreview.gui.features.cases.barcode import BarcodeListener
from cytoreview.gui.features.cases.details_dialog import DetailsDialog
from cytoreview.gui.features.cases.open_case import CASES, open_case
from cytoreview.gui.widgets.messages import Message
from cytoreview.review.cases.worklist import Case

_LISTENS = "barcode_reader"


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


def toggle_barcode_reader(host: Host) -> None:
    is_wanted = host.preferences.get(_LISTENS) != "yes"
    host.preferences.set(_LISTENS, "yes" if is_wanted else "no")
    listen_for_barcodes(host)
    host.say("A scanned barcode now opens its case, from any view." if is_wanted else "Barcodes are not listened for.")


def listen_for_barcodes(host: Host) -> None:
    """If this user has asked for that."""
    application = QApplication.instance()
    assert application is not None
    if listener := child_of(host.widget, BarcodeListener):
        application.removeEventFilter(listener)
        listener.setParent(None)
    if host.preferences.get(_LISTENS) != "yes":
        return

    def action_for(key: QKeySequence) -> QAction | None:
        actions = host.context.actions.values() if host.context else []
        return next((each for each in actions if each.isEnabled() and key in each.shortcuts()), None)

    listener = BarcodeListener(host.widget, action_for)
    listener.scanned.connect(lambda accession: _open_scanned(host, accession))
    application.installEventFilter(listener)


def _open_scanned(host: Host, accession: str) -> None:
    if host.context is None or not host.action(f"view:{CASES.name}").isEnabled():
        host.say("A barcode was scanned, but cases cannot be shown now.")
        return
    keys = host.context.session.snapshot.details.cases_with_accession(accession)
    host.show_view(CASES.name)
    if len(keys) != 1 or not host.page(CASES).open_key(keys[0]):
        # A dialog, since the reader would otherwise take the open case for the one on the stage.
        Message(host.widget, "No case was opened", "No case with images, or more than one, has that accession number.")
