"""Asks for a new project's name, place and labels."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QRadioButton, QWidget

from cytoreview.errors import UserError
from cytoreview.gui.widgets.basic import PathField, column, described, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.labels import LabelScheme


class NewProjectDialog(Dialog):
    def __init__(
        self, parent: QWidget, location: str, reader: str, on_accept: Callable[[Path, LabelScheme], object]
    ) -> None:
        super().__init__(parent, "New project", "Create")
        self._on_accept = on_accept
        self.name = QLineEdit("Urine cytology")
        self.location = PathField(
            "Inside the folder",
            "",
            lambda: QFileDialog.getExistingDirectory(self, "Keep the project in", self.location.path),
        )
        self.location.line.setText(location)
        self.paris = QRadioButton("The Paris System: normal, abnormal and its grades")
        self.own = QRadioButton("My own classes")
        self.classes = QLineEdit(placeholderText="Names with commas between them")
        self.classes.setAccessibleName("Class names")
        self.reader = described(QLineEdit(reader), "Your name", "It is saved with each label that you give.")
        self.reader.setPlaceholderText("As it should stand on your reports")
        self._problem = text(role="danger", wrap=True)
        self.paris.setChecked(True)
        self.classes.textEdited.connect(self.own.click)
        form = QFormLayout()
        form.addRow("Name", self.name)
        form.addRow("Inside", self.location)
        form.addRow("Labels", column(self.paris, self.own, self.classes, spacing=6))
        form.addRow("Your name", self.reader)
        about = "A project is a folder that keeps your labels and models. Your images stay where they are."
        self.present(text(about, "muted", wrap=True), form, self._problem, width=560)
        self.name.selectAll()

    def accept(self) -> None:
        try:
            if not self.name.text().strip() or not self.location.path:
                raise UserError("Give the project a name and a place.")
            if not self.reader.text().strip():
                raise UserError("Type your name. It is saved with each label and report.")
            scheme = LabelScheme.with_classes(self.classes.text().split(",")) if self.own.isChecked() else LabelScheme()
        except UserError as error:
            self._problem.setText(str(error))
            return
        super().accept()
        self._on_accept(Path(self.location.path).expanduser() / self.name.text().strip(), scheme)
