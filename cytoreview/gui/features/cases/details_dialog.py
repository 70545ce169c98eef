"""Records a patient's and a specimen's details, and its follow-up."""

from collections.abc import Mapping, Set
from datetime import date
from functools import partial

import msgspec
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from cytoreview.gui.features.cases.fields import Chooser, DateField, VolumeBox
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, column, described, private, row, section, text, tooltip
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.details import CaseKey, Patient, Specimen
from cytoreview.project.edit import Edit
from cytoreview.review.cases.signed import describe_key, images_by_case
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.terms import OUTCOME_SOURCES, OUTCOMES, SPECIMEN_TYPES, describe_date


def _form(fields: Mapping[str, QWidget]) -> QFormLayout:
    form = QFormLayout()
    form.setVerticalSpacing(5)
    for title, field in fields.items():
        form.addRow(title, field)
    return form


def _changes(before: Patient | Specimen, after: Patient | Specimen) -> dict[str, object]:
    """Only what was changed here is saved, so that a colleague's entry in another field stays."""
    return {name: value for name, value in msgspec.structs.asdict(after).items() if value != getattr(before, name)}


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, key: CaseKey, specimen: Specimen | None) -> None:
        """Without a `specimen`, it adds an earlier one of that patient, which has no images."""
        patient_id, _ = key
        title = f"An earlier specimen of {patient_id}" if specimen is None else f"Details of {describe_key(key)}"
        super().__init__(parent, title, "Save")
        self._context = context
        self._key = key
        self._is_new = specimen is None
        self._patient = context.session.snapshot.details.patient(patient_id)
        self._specimen = specimen or Specimen()
        shown = self._specimen
        self.name = QLineEdit(self._patient.name)
        self.birth_date = DateField(self._patient.birth_date)
        self.accession = QLineEdit(shown.accession)
        self.collected = DateField(shown.collected)
        self.specimen_type = Chooser("Type", "Not recorded", SPECIMEN_TYPES, shown.specimen_type)
        self.volume = VolumeBox()
        self.volume.setValue(shown.volume_ml or 0)
        self.preparation = QLineEdit(shown.preparation, placeholderText="Such as cytospin, or liquid-based")
        self.is_urgent = QCheckBox("Urgent")
        self.is_urgent.setChecked(shown.is_urgent)
        self.history = described(QPlainTextEdit(shown.history, tabChangesFocus=True), "Clinical history")
        self.history.setFixedHeight(96)
        self.reported = Chooser("Reported category", "None", SHORT_CATEGORIES, shown.reported)
        self.reported.setToolTip(
            tooltip(
                "The category that was reported without CytoReview. If the case is signed in CytoReview, the signed "
                "category is used instead."
            )
        )
        self.outcome = Chooser("Outcome", "Not known", OUTCOMES, shown.outcome)
        self.outcome_source = Chooser("Shown by", "Not recorded", OUTCOME_SOURCES, shown.outcome_source)
        self.outcome_date = DateField(shown.outcome_date)
        self.problem = private(text(role="danger", wrap=True))
        specimen_fields = {
            "Accession": self.accession,
            "Collected": self.collected,
            "Type": self.specimen_type,
            "Volume": self.volume,
            "Preparation": self.preparation,
            "": self.is_urgent,
        }
        follow_up = {"Outcome": self.outcome, "Shown by": self.outcome_source, "On": self.outcome_date}
        left = column(
            section("Patient"),
            _form({"Name": self.name, "Date of birth": self.birth_date}),
            6,
            section("Specimen"),
            _form(specimen_fields),
            STRETCH,
        )
        right = column(
            section("Clinical history"),
            self.history,
            6,
            section("Follow-up"),
            _form(follow_up),
            6,
            section("Before CytoReview"),
            _form({"Reported as": self.reported}),
            STRETCH,
        )
        columns = row(left, right, spacing=28)
        columns.setStretch(0, 1)
        columns.setStretch(1, 1)
        self.present(text("Every field is optional.", "muted"), columns, self.problem, width=760)

    def accept(self) -> None:
        self.problem.setText(self._find_problem())
        if self.problem.text():
            return
        key = self._saved_key()
        patient = _changes(self._patient, Patient(self.name.text().strip(), self.birth_date.value))
        specimen = _changes(self._specimen, self._typed_specimen())

        def save(edit: Edit) -> None:
            edit.set_patient_details(key[0], **patient)
            edit.set_specimen_details(key, **specimen)

        super().accept()
        store = partial(self._context.editor.save, "Record a case's details", save)
        if reopened := self._signed_cases_that_give(key, patient.keys(), specimen.keys()):
            self._context.signatures.consent_wanted.emit("Change", reopened, store)
        elif patient or specimen:
            store()

    def _signed_cases_that_give(self, key: CaseKey, of_patient: Set[str], of_specimen: Set[str]) -> list[CaseKey]:
        """Those whose report has one of these details."""
        keys = []
        for other, record in self._context.signatures.all_records.items():
            signed = record.signed.fingerprint if other[0] == key[0] and record.signed else None
            changed = {*of_patient, *of_specimen} if other == key else of_patient
            if signed and signed.details.keys() & changed:
                keys.append(other)
        return keys

    def _typed_specimen(self) -> Specimen:
        return Specimen(
            accession=self.accession.text().strip(),
            collected=self.collected.value,
            specimen_type=self.specimen_type.currentData(),
            volume_ml=self.volume.value() or None,
            preparation=self.preparation.text().strip(),
            history=self.history.toPlainText().strip(),
            is_urgent=self.is_urgent.isChecked(),
            outcome=self.outcome.currentData(),
            outcome_source=self.outcome_source.currentData(),
            outcome_date=self.outcome_date.value,
            reported=self.reported.currentData(),
        )

    def _saved_key(self) -> CaseKey:
        """A new specimen is named by its accession, or else by its date."""
        if not self._is_new:
            return self._key
        return self._key[0], self.accession.text().strip() or describe_date(self.collected.value)

    def _find_problem(self) -> str:
        dates = {"date of birth": self.birth_date, "date of collection": self.collected}
        for title, field in {**dates, "date of the follow-up": self.outcome_date}.items():
            if field.problem:
                field.setFocus()
                return f"The {title} cannot be read. {field.problem}"
            if field.value and field.value > date.today():
                field.setFocus()
                return f"The {title} lies in the future."
        if self.birth_date.value and self.collected.value and self.collected.value < self.birth_date.value:
            return "The specimen was collected before the patient was born. Check both dates."
        snapshot = self._context.session.snapshot
        key = self._saved_key()
        if self._is_new and not key[1]:
            return "Give the specimen an accession number or a date, by which it can be told from the others."
        others = [each for each in snapshot.details.cases_with_accession(self.accession.text()) if each != key]
        if others:
            return f"{describe_key(others[0])} has that accession number already."
        is_known = snapshot.details.specimen(key) != Specimen() or key in images_by_case(snapshot)
        if self._is_new and is_known:
            return "The patient has that specimen already. Choose it on the time line to change its details."
        return ""
