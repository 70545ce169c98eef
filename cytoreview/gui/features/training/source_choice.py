"""What the next model learns from: the cells' labels, or the cases' outcomes."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QFileDialog, QRadioButton, QWidget

from cytoreview.gui.state.training_settings import TrainingSettings
from cytoreview.gui.widgets.basic import PathField, column, frame, row, section, text, tooltip
from cytoreview.gui.widgets.fields import TABLE_FILTER, encoding_box
from cytoreview.review.outcomes import REPORTED_RULE

_INDENT = 22


class SourceChoice(QWidget):
    changed = Signal()

    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__()
        self._settings = settings
        self.labels = QRadioButton("Labelled cells")
        self.outcomes = QRadioButton("The cases' outcomes")
        choices = QButtonGroup(self)
        choices.addButton(self.labels)
        choices.addButton(self.outcomes)
        self.labels.setChecked(not settings.from_outcomes)
        self.outcomes.setChecked(settings.from_outcomes)
        self.reported = QCheckBox("Reported categories count too")
        self.reported.setChecked(True)
        self.reported.setToolTip(tooltip(REPORTED_RULE))
        self.screened = PathField(
            "Screening results", "A folder of results", lambda: QFileDialog.getExistingDirectory(self, "Results")
        )
        self.patients = PathField(
            "Patients table",
            "The table of their outcomes",
            lambda: QFileDialog.getOpenFileName(self, "Patients table", "", TABLE_FILTER)[0],
        )
        self.encoding = encoding_box()
        self._options = frame(
            column(
                row(_INDENT, self.reported, spacing=0),
                8,
                section("Screened cases too (optional)"),
                text(
                    "Screened slides need not be imported, if you ticked Keep under Screen slides.", "small", wrap=True
                ),
                self.screened,
                self.patients,
                self.encoding,
                spacing=4,
            )
        )
        about = text("No cell needs a label. Those that have one help.", "small", wrap=True)
        self.setLayout(
            column(
                section("Learn from"),
                4,
                self.labels,
                self.outcomes,
                row(_INDENT, about, spacing=0),
                self._options,
                spacing=2,
            )
        )
        for switch in (self.outcomes, self.reported):
            switch.toggled.connect(self._store)
        for field in (self.screened, self.patients):
            field.line.textChanged.connect(self._store)
        self.encoding.currentIndexChanged.connect(self._store)
        self._store()

    def _store(self) -> None:
        settings = self._settings
        settings.from_outcomes = self.outcomes.isChecked()
        settings.follow_up_only = not self.reported.isChecked()
        settings.screened = self.screened.path or None
        settings.patients = self.patients.path or None
        settings.encoding = self.encoding.currentData()
        self._options.setVisible(settings.from_outcomes)
        self.patients.setEnabled(bool(settings.screened))
        self.encoding.setVisible(bool(settings.screened and settings.patients))
        self.changed.emit()
        settings.changed.emit()
