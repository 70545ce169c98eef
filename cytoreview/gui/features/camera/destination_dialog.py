"""The part that the camera's dialogs share: which case the pictures are for, and which objective takes them."""

import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from cytoreview.gui.features.camera.objectives import ObjectiveChooser
from cytoreview.gui.features.camera.open_case import fields_of, is_signed
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import ElidedText, private, restyle, row, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.gui.widgets.theme import colours
from cytoreview.project.details import CaseKey, plain_accession
from cytoreview.review.cases.signed import describe_key, images_by_case
from cytoreview.review.cases.terms import describe_date
from cytoreview.review.patients import ids_that_look_alike
from cytoreview.wording import counted, listed
from cytoreview.workflows.camera.spec import Destination


def _composed(typed: str) -> str:
    """The store takes an accent that is typed apart from its letter for the same id."""
    return unicodedata.normalize("NFC", typed)


class DestinationDialog(Dialog):
    """Its user adds any rows of its own to `form`, and calls `add_destination_rows` where those belong."""

    def __init__(self, parent: QWidget, context: Context, title: str, accept_title: str, key: CaseKey | None) -> None:
        super().__init__(parent, title, accept_title)
        self._context = context
        self._details = context.session.snapshot.details
        known = [*images_by_case(context.session.snapshot), *context.signatures.all_records, *self._details.specimens]
        self._known = {(_composed(patient), _composed(specimen)): (patient, specimen) for patient, specimen in known}
        self._patients = {_composed(each): each for each in [*self._details.patients, *(each for each, _ in known)]}
        self._is_patient_found = False  # by the accession, and not typed
        self.patient = private(QLineEdit(placeholderText="The patient's id"))
        self.patient.setAccessibleName("Patient")
        self.specimen = private(QLineEdit(placeholderText="Its accession number, if it has one"))
        if key and key[0] and not is_signed(context, key):
            self.patient.setText(key[0])
            self.specimen.setText(key[1])
        self.identity = private(ElidedText(role="strong", keep_end=False))
        self.about_case = private(text(role="small", wrap=True))
        self.objective = ObjectiveChooser(context.preferences)
        self.about_objective = text(role="small", wrap=True)
        self.form = QFormLayout()
        self.form.setHorizontalSpacing(14)
        self.patient.textEdited.connect(self._drop_the_other_patients_specimen)
        self.specimen.textChanged.connect(self._find_patient)
        for signal in (self.patient.textChanged, self.specimen.textChanged, self.objective.activated):
            signal.connect(self.check)

    @property
    def destination(self) -> Destination:
        patient = _composed(self.patient.text().strip())
        specimen = _composed(self.specimen.text().strip())
        key = self._known.get((patient, specimen))
        patient = self._patients.get(patient, patient)
        key = key or next((each for each in self._details.cases_with_accession(specimen) if each[0] == patient), None)
        if key:
            return Destination(*key, self.objective.objective, self.objective.mpp)
        return Destination(patient, specimen, self.objective.objective, self.objective.mpp, accession=specimen)

    @property
    def is_patient_known(self) -> bool:
        return _composed(self.destination.patient) in self._patients

    @property
    def is_complete(self) -> bool:
        destination = self.destination
        return bool(destination.patient) and not self._objection(destination.key)

    def add_destination_rows(self) -> None:
        patient = row(self.patient, self.identity, spacing=12)
        patient.setStretch(0, 1)
        patient.setStretch(1, 2)
        self.form.addRow("Patient", patient)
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
        self.identity.setText(self._describe_patient(destination.patient))
        objection = self._objection(destination.key)
        self.about_case.setText(objection or self._describe_case(destination.key))
        restyle(self.about_case, f"color: {colours().danger}" if objection else "")
        if destination.mpp:
            self.about_objective.setText("Change it whenever you turn to another objective.")
        else:
            self.about_objective.setText("Sizes will be in pixels. Add your objective once, to have them in µm.")
        self.accept_button.setEnabled(self.is_complete)

    def _objection(self, key: CaseKey) -> str:
        patient, specimen = key
        if not patient:
            return ""
        if is_signed(self._context, key):
            return "This case is signed, and takes no more fields. Type a new specimen id, or amend the case first."
        if holders := self._details.cases_with_accession(self.destination.accession):
            return f"That accession number belongs to {describe_key(holders[0])}. Check the slide and the patient."
        is_typed_twice = plain_accession(specimen) == plain_accession(patient)
        is_accession = is_typed_twice or self._details.cases_with_accession(patient)
        if is_accession and not self.is_patient_known:  # a barcode reader types wherever the cursor is
            return "That is an accession number, and no patient's id. It goes under Specimen."
        return ""

    def _describe_patient(self, patient_id: str) -> str:
        patient = self._details.patient(patient_id)
        born = f"born {describe_date(patient.birth_date)}" if patient.birth_date else ""
        return ", ".join(filter(None, [patient.name, born]))

    def _describe_case(self, key: CaseKey) -> str:
        patient, _ = key
        if not patient:
            return "Name the case that the pictures are for."
        if fields := fields_of(self._context, key):
            return f"The pictures join this case, which has {counted(len(fields), 'image')} already."
        if key in self._details.specimens:
            return "The project knows this specimen, which has no images yet."
        if self.is_patient_known:
            return "A new case, of a patient whom the project knows."
        for alike in ids_that_look_alike({patient, *self._patients.values()}):
            if patient in alike:
                alike.remove(patient)
                return f"A new patient. Check the id, since the project has {listed(alike, 3)}, which looks alike."
        return "A new case, of a new patient."

    def _find_patient(self) -> None:
        """A patient who was found goes again with the accession, which may be only the start of a longer one."""
        if self.patient.text() and not self._is_patient_found:
            return
        holders = self._details.cases_with_accession(self.specimen.text())
        self._is_patient_found = len(holders) == 1
        self.patient.setText(holders[0][0] if self._is_patient_found else "")

    def _drop_the_other_patients_specimen(self) -> None:
        self._is_patient_found = False
        if not self.specimen.isModified():
            self.specimen.clear()
