"""The part that the camera's dialogs share: which case the pictures are for, and which objective takes them."""

import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from cytoreview.gui.features.camera.objectives import ObjectiveChooser
from cytoreview.gui.features.camera.open_case import fields_of, is_signed
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import private, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.cases import CaseKey
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.patients import ids_that_look_alike
from cytoreview.wording import counted, listed
from cytoreview.workflows.camera.spec import Destination


def _composed(key: CaseKey) -> CaseKey:
    """The store takes an accent that is typed apart from its letter for the same id."""
    patient, specimen = key
    return unicodedata.normalize("NFC", patient), unicodedata.normalize("NFC", specimen)


class DestinationDialog(Dialog):
    """A subclass adds rows of its own to `form`, and calls `add_destination_rows` where those belong."""

    def __init__(self, parent: QWidget, context: Context, title: str, accept_title: str, key: CaseKey | None) -> None:
        super().__init__(parent, title, accept_title)
        self._context = context
        known = [*images_by_case(context.session.snapshot), *context.signatures.all_records]
        self._known = {_composed(each): each for each in known}
        self.patient = QLineEdit(placeholderText="The patient's id")
        self.specimen = QLineEdit(placeholderText="Optional, such as the accession number")
        if key and key[0] and not is_signed(context, key):
            self.patient.setText(key[0])
            self.specimen.setText(key[1])
        self.about_case = private(text(role="small", wrap=True))
        self.objective = ObjectiveChooser(context.preferences)
        self.about_objective = text(role="small", wrap=True)
        self.form = QFormLayout()
        self.form.setHorizontalSpacing(14)
        self.patient.textEdited.connect(self._drop_the_other_patients_specimen)
        for signal in (self.patient.textChanged, self.specimen.textChanged, self.objective.activated):
            signal.connect(self.check)

    @property
    def destination(self) -> Destination:
        typed = _composed((self.patient.text().strip(), self.specimen.text().strip()))
        patient, specimen = self._known.get(typed, typed)
        return Destination(patient, specimen, self.objective.objective, self.objective.mpp)

    @property
    def is_complete(self) -> bool:
        destination = self.destination
        return bool(destination.patient) and not is_signed(self._context, destination.key)

    def add_destination_rows(self) -> None:
        self.form.addRow("Patient", self.patient)
        self.form.addRow("Specimen", self.specimen)
        self.form.addRow("", self.about_case)
        self.form.addRow("Objective", self.objective.with_add_button())
        self.form.addRow("", self.about_objective)
        # Room for their longest sentences, so that the dialog keeps its size under the user's hands.
        for label in (self.about_case, self.about_objective):
            label.setFixedHeight(2 * label.fontMetrics().lineSpacing())
            label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.check()

    def focus_on_patient(self) -> None:
        self.patient.setFocus()
        self.patient.selectAll()

    def check(self) -> None:
        destination = self.destination
        self.about_case.setText(self._describe_case(destination.key))
        if destination.mpp:
            self.about_objective.setText("Change it whenever you turn to another objective.")
        else:
            self.about_objective.setText("Sizes will be in pixels. Add your objective once, to have them in µm.")
        self.accept_button.setEnabled(self.is_complete)

    def _describe_case(self, key: CaseKey) -> str:
        patient, _ = key
        if not patient:
            return "Name the case that the pictures are for."
        if is_signed(self._context, key):
            return "This case is signed, and takes no more fields. Type a new specimen id, or amend the case first."
        if fields := fields_of(self._context, key):
            return f"The pictures join this case, which has {counted(len(fields), 'image')} already."
        patients = {each for each, _ in self._known.values()}
        if patient in patients:
            return "A new case, of a patient whom the project knows."
        for alike in ids_that_look_alike({patient, *patients}):
            if patient in alike:
                alike.remove(patient)
                return f"A new patient. Check the id, since the project has {listed(alike, 3)}, which looks alike."
        return "A new case, of a new patient."

    def _drop_the_other_patients_specimen(self) -> None:
        if not self.specimen.isModified():
            self.specimen.clear()
