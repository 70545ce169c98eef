"""The forms for screening in bulk and for comparing cascades, and that comparison's table."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QTreeWidgetItem,
    QWidget,
)

from cytoreview.gui.state.cameras import CameraChooser
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import PathField, private, set_column_widths, table, text, tooltip
from cytoreview.gui.widgets.fields import TABLE_FILTER, PixelSizeBox, details_box, encoding_box, patients_field
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.store import detector_path
from cytoreview.review.model_text import METHOD_HEADINGS, method_row
from cytoreview.wording import counted
from cytoreview.workflows.screening.spec import (
    CascadeStudyOutcome,
    CascadeStudyRequest,
    ScreeningOutcome,
    ScreenRequest,
    parse_groups,
)

_ABOUT_THE_CLUSTER = (
    "To share the work among several computers, give the address of your lab's Dask scheduler. Leave it empty to "
    "screen on this computer."
)
_ABOUT_FEATURES = (
    "Features are the numbers by which the network describes a cell. If some are kept for each slide, a model can "
    "later learn from these cases' outcomes without the slides being imported."
)
_METHODS = {
    "single": "One stage, with every group",
    "soft": "Stages trained jointly",
    "sequential-lr": "In sequence: logistic",
    "sequential-adaboost": "In sequence: AdaBoost",
    "sequential-lda": "In sequence: discriminant",
}


class ScreenDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, on_accept: Callable[[ScreenRequest], object]) -> None:
        super().__init__(parent, "Screen slides", "Screen")
        self._on_accept = on_accept
        self._context = context
        self.slides = PathField(
            "Slides", "A folder, or one file", lambda: QFileDialog.getExistingDirectory(self, "Slides")
        )
        self.out = PathField(
            "Results", "A folder for the tables", lambda: QFileDialog.getExistingDirectory(self, "Results")
        )
        self.patients = patients_field(self)
        self.encoding = encoding_box()
        self.mpp = PixelSizeBox("From the files, if they say")
        self.workers = QSpinBox(maximum=4 * (os.cpu_count() or 1), suffix=" workers")
        self.workers.setSpecialValueText("Automatic")
        self.scheduler = QLineEdit(placeholderText="Optional: such as tcp://server:8786")
        self.scheduler.textChanged.connect(lambda typed: self.workers.setEnabled(not typed.strip()))
        self.measure_all = QCheckBox("Every epithelial cell of a slide, not only the suspicious ones (slower)")
        self.keep_features = QCheckBox("A sample of features, so that a model can learn from these cases' outcomes")
        self.workers.setToolTip(tooltip("How many parts of the work run at the same time on this computer."))
        self.scheduler.setToolTip(tooltip(_ABOUT_THE_CLUSTER))
        self.keep_features.setToolTip(tooltip(_ABOUT_FEATURES))
        form = QFormLayout()
        form.addRow("Slides", self.slides)
        form.addRow("Results", self.out)
        form.addRow("Patients table", self.patients)
        form.addRow("Its encoding", self.encoding)
        self.camera = CameraChooser(context.preferences, self.mpp)
        self.camera.add_to(form)
        form.addRow("Pixel size", self.mpp)
        form.addRow("Measure", self.measure_all)
        form.addRow("Keep", self.keep_features)
        form.addRow("On this computer", self.workers)
        form.addRow("Or on the lab's cluster", self.scheduler)
        for field in (self.slides, self.out):
            field.line.textChanged.connect(self._check)
        self._check()
        self.accepted.connect(self._start)
        scores = context.session.model.scores
        speed = "" if scores and scores.card.cascade else " That model has no cascade, so scoring is slower."
        resuming = "To continue a run that was stopped, choose the same results folder."
        if context.unfinished_screening:
            self._fill_in(context.unfinished_screening)
            resuming = "The last run did not finish, and is filled in to go on. For a new batch, check every field."
        about = f"Cells are found, measured and scored with the model in use.{speed} {resuming}"
        self.present(text(about, "muted", wrap=True), form, width=680)

    def _fill_in(self, request: ScreenRequest) -> None:
        self.slides.line.setText(request.paths[0])
        self.out.line.setText(request.out)
        self.patients.line.setText(request.patients or "")
        self.encoding.setCurrentIndex(max(self.encoding.findData(request.encoding), 0))
        self.mpp.setValue(request.mpp or 0)
        self.measure_all.setChecked(request.measure_all)
        self.keep_features.setChecked(request.keep_features)
        self.workers.setValue(request.workers or 0)
        self.scheduler.setText(request.scheduler or "")

    def _check(self) -> None:
        self.accept_button.setEnabled(bool(self.slides.path and self.out.path))

    def _start(self) -> None:
        session = self._context.session
        model = session.snapshot.model_in_use
        assert model is not None
        detector = session.snapshot.settings.detector
        scheduler = self.scheduler.text().strip()
        workers = None
        if not scheduler and self.workers.value():
            workers = self.workers.value()
        settings = session.snapshot.settings
        threshold = settings.threshold
        if threshold and session.model.scores:  # screening knows of no stated prevalence
            threshold = session.model.scores.card.as_trained(threshold, settings.prevalence)
        request = ScreenRequest(
            paths=(self.slides.path,),
            model=str(model.path),
            out=self.out.path,
            patients=self.patients.path or None,
            mpp=self.mpp.mpp,
            workers=workers,
            scheduler=scheduler or None,
            detector=str(detector_path(session.folder, detector)) if detector else None,
            device=self._context.training.device,
            encoding=self.encoding.currentData(),
            threshold=threshold,
            measure_all=self.measure_all.isChecked(),
            keep_features=self.keep_features.isChecked(),
        )
        self._on_accept(request)


class ScreeningResult(Dialog):
    """Lists all that was not screened, and offers to import the results."""

    def __init__(self, parent: QWidget, headline: str, outcome: ScreeningOutcome) -> None:
        super().__init__(parent, headline, "Import")
        blocks = {"Not screened": outcome.problems, "Good to know": outcome.warnings}
        self.details = private(details_box("Details of the screening", blocks))
        question = text(
            f"The results are in {Path(outcome.summary).parent}. Import them, to review the cases here?", wrap=True
        )
        self.with_table = QCheckBox("Import the patients table too, for its names, dates and other details")
        self.with_table.setChecked(outcome.table_has_details)
        questions = [question, self.with_table] if outcome.table_has_details else [question]
        if outcome.problems or outcome.warnings:
            self.present(self.details, *questions, width=640)
        else:
            self.present(*questions)


class ComparisonDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, on_accept: Callable[[CascadeStudyRequest], object]) -> None:
        super().__init__(parent, "Compare kinds of cascade", "Compare")
        self._on_accept = on_accept
        self._context = context
        self.source = QComboBox()
        self.label = QLineEdit()
        self._problem = text(role="danger", wrap=True)
        self.source.addItems(["This project's labelled cells", "A table"])
        self.table = PathField("Table", "", lambda: QFileDialog.getOpenFileName(self, "Table", "", TABLE_FILTER)[0])
        self.groups = QPlainTextEdit(
            placeholderText="One stage on each line, as name:cost:column,column", tabChangesFocus=True
        )
        self.groups.setFixedHeight(90)
        form = QFormLayout()
        form.addRow("On", self.source)
        for title, field in (("Table", self.table), ("Column of 0 and 1", self.label), ("Groups", self.groups)):
            form.addRow(title, field)
            field.setEnabled(False)
            self.source.currentIndexChanged.connect(field.setEnabled)
        about = (
            "This is for research. It compares three designs: a single stage, stages that are trained together, and "
            "stages that are trained one after another. It changes no model."
        )
        self.present(text(about, "muted", wrap=True), form, self._problem, width=600)

    def accept(self) -> None:
        try:
            request = self._table_request() if self.source.currentIndex() else self._project_request()
        except ValueError as error:
            self._problem.setText(str(error))
            return
        self._on_accept(request)
        super().accept()

    def _project_request(self) -> CascadeStudyRequest:
        folder = self._context.session.folder
        return CascadeStudyRequest(source=str(folder), weights_folder=self._context.training.weights_folder)

    def _table_request(self) -> CascadeStudyRequest:
        """Raises ValueError, which says what is wrong with the form."""
        label = self.label.text()
        lines = [line for line in self.groups.toPlainText().splitlines() if line.strip()]
        groups = parse_groups(lines, label)
        if not (groups and self.table.path and label.strip()):
            raise ValueError("Give the table, its column of 0 and 1, and at least one group.")
        return CascadeStudyRequest(source=self.table.path, label=label, groups=groups)


class ComparisonResults(Dialog):
    def __init__(self, parent: QWidget, outcome: CascadeStudyOutcome) -> None:
        super().__init__(parent, f"Cascades on {counted(outcome.cases, 'case')}", "Close", can_cancel=False)
        self.table = table(*METHOD_HEADINGS)
        for method in outcome.methods:
            _, *figures = method_row(method)
            self.table.addTopLevelItem(QTreeWidgetItem([_METHODS[method.name], *figures]))
        self.table.setMinimumHeight(270)
        set_column_widths(self.table, 210, 60, 120, 110)
        about = (
            "A cost of 1 means that every group of measurements is taken for every case. The cost is given at 95% "
            f"sensitivity in training. The larger beta is, the more the training favours a low cost. {outcome.verdict}"
        )
        self.present(self.table, text(about, "muted", wrap=True), width=680)
