"""Assigns patients to images, by folder, by a part of the file name, or by typing."""

from collections.abc import Callable, Collection, Sequence

from PySide6.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QLineEdit,
    QRadioButton,
    QSpinBox,
    QTreeWidgetItem,
    QWidget,
)

from cytoreview.gui.features.slide.sizes import ImageScope
from cytoreview.gui.widgets.basic import STRETCH, Banner, private, row, table, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.cases import CaseKey
from cytoreview.project.records import Image
from cytoreview.review import patients
from cytoreview.review.patients import Assignments
from cytoreview.wording import counted

_PREVIEWED = 200


def _cautious_scope(images: Sequence[Image], selected: Sequence[Image]) -> ImageScope:
    """It starts on all images only while none has a patient."""
    scope = ImageScope(images, selected)
    unassigned = [image for image in images if image.patient is None]
    if len(unassigned) < len(images):
        scope.offer("Without a patient", unassigned)
        if len(selected) <= 1:
            scope.choose_last()
    return scope


class PatientsDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        images: Sequence[Image],
        selected: Sequence[Image],
        signed: Collection[CaseKey],
        on_accept: Callable[[Assignments], object],
    ) -> None:
        super().__init__(parent, "Assign patients", "Assign")
        self._images = images
        self._signed = signed
        self.scope = _cautious_scope(images, selected)
        self.risks = Banner(folds=False)
        private(self.risks.label)
        self.by_folder = QRadioButton("By folder")
        self.by_name = QRadioButton("By file name")
        self.typed = QRadioButton("Type it")
        self.levels = QSpinBox(minimum=1, maximum=20)
        self.first = QSpinBox(minimum=1, maximum=20)
        self.last = QSpinBox(minimum=1, maximum=20)
        self.hyphens = QCheckBox("Hyphens separate parts too")
        self.patient = QLineEdit(placeholderText="Patient id")
        self.specimen = QLineEdit(placeholderText="Specimen (optional)")
        self.preview = private(table("Image", "Patient"))
        self.summary = text(role="strong", wrap=True)
        self.levels.setAccessibleName("Folder levels")
        self.first.setAccessibleName("First part of the name")
        self.last.setAccessibleName("Last part of the name")
        self.patient.setAccessibleName("Patient id")
        self.specimen.setAccessibleName("Specimen")
        self.scope.setAccessibleName("Which images")
        self.preview.setColumnWidth(0, 360)
        self.preview.setMinimumHeight(210)
        lines = [
            (text("Images"), row(self.scope, STRETCH)),
            (self.by_folder, row(self.levels, text("level up from the file"), STRETCH)),
            (self.by_name, row(text("parts"), self.first, text("to"), self.last, self.hyphens, STRETCH)),
            (self.typed, row(self.patient, self.specimen)),
        ]
        grid = QGridLayout()
        for line, (heading, details) in enumerate(lines):
            grid.addWidget(heading, line, 0)
            grid.addLayout(details, line, 1)
        folders = {image.path.parent for image in self.scope.images}
        if len(folders) > 1:
            self.by_folder.setChecked(True)
        else:
            self.by_name.setChecked(True)

        for choice, signals in (
            (self.by_folder, [self.levels.valueChanged]),
            (self.by_name, [self.first.valueChanged, self.last.valueChanged, self.hyphens.toggled]),
            (self.typed, [self.patient.textChanged, self.specimen.textChanged]),
        ):
            choice.toggled.connect(self._show_preview)
            for signal in signals:
                signal.connect(choice.click)
                signal.connect(self._show_preview)
        self.first.valueChanged.connect(self.last.setMinimum)
        self.scope.currentIndexChanged.connect(self._show_preview)
        self.accepted.connect(lambda: on_accept(self._assignments()))
        self.typed.toggled.connect(self._start_typing)
        about = "The images of one specimen make one case. If these are all of one specimen, type its patient's id."
        self.present(text(about, "muted", wrap=True), grid, self.preview, self.summary, self.risks, width=640)
        self._show_preview()

    def _start_typing(self, is_chosen: bool) -> None:
        if is_chosen and not self.specimen.hasFocus():
            self.patient.setFocus()

    def _patient_of(self, image: Image) -> str | None:
        if self.by_folder.isChecked():
            return patients.from_folder(image.path, self.levels.value())
        if self.typed.isChecked():
            return self.patient.text().strip() or None
        separators = patients.SEPARATORS_WITH_HYPHEN if self.hyphens.isChecked() else patients.SEPARATORS
        return patients.from_name_parts(image.path, self.first.value(), self.last.value(), separators)

    def _specimen_of(self, image: Image, patient: str) -> str | None:
        """An image keeps its specimen only while it keeps its patient."""
        typed = self.specimen.text().strip()
        if self.typed.isChecked() and typed:
            return typed
        return image.specimen if patient == image.patient else None

    def _assignments(self) -> Assignments:
        assignments = {}
        for image in self.scope.images:
            if patient := self._patient_of(image):
                assignments[image.id] = (patient, self._specimen_of(image, patient))
        return assignments

    def _show_preview(self) -> None:
        assignments = self._assignments()
        new_patients = {image_id: patient for image_id, (patient, _) in assignments.items()}
        self.preview.clear()
        for image in self.scope.images[:_PREVIEWED]:
            patient = new_patients.get(image.id, "(left as it is)")
            self.preview.addTopLevelItem(QTreeWidgetItem([f"{image.path.parent.name}/{image.path.name}", patient]))
        self.summary.setText(_summary(self.scope.images, new_patients))
        risks = patients.describe_risks(self._images, assignments, self._signed)
        self.risks.show_messages(risks)
        self.accept_button.setText("Assign anyway" if risks else "Assign")
        self.accept_button.setEnabled(bool(assignments))
        self.set_risky(bool(risks))


def _summary(images: Sequence[Image], new_patients: dict[int, str]) -> str:
    people = counted(len(set(new_patients.values())), "patient")
    summary = f"{people} for {counted(len(new_patients), 'image')}."
    if len(set(new_patients.values())) == len(new_patients) > 1:
        summary += " Each image goes to a different patient."
    reassigned = [image for image in images if image.patient is not None and image.id in new_patients]
    replaced = sum(image.patient != new_patients[image.id] for image in reassigned)
    if replaced:
        summary += f" This replaces the present patient id of {counted(replaced, 'image')}."
    return summary
