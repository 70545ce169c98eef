"""The study view: the paper's eight variants on this project's cells."""

from pathlib import Path

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QSpinBox,
    QStackedWidget,
    QTreeWidgetItem,
    QWidget,
)

from cytoreview.gui.features.study.figures import FIGURES, StudyResults, draw_figure, read_study
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.training_settings import enough_labels_for
from cytoreview.gui.widgets.basic import (
    STRETCH,
    DecimalBox,
    ElidedText,
    EmptyState,
    button,
    clear_layout,
    column,
    described,
    frame,
    row,
    scrolled,
    section,
    table,
    text,
    tooltip,
)
from cytoreview.gui.widgets.fields import ABOUT_GAMMA, ABOUT_WIDTH, DesignOptions
from cytoreview.gui.widgets.text_table import explain_headings
from cytoreview.review.model_text import STUDY_HEADINGS, study_row
from cytoreview.workflows.models.spec import STUDY, StudyRequest
from training.recipe import make_recipe

_MEANINGS = {
    "Architecture": "A standard network answers once. A multi-exit one answers after each stage, and combines those.",
    "Loss": "How mistakes were counted in training. Focal gives more weight to difficult cells.",
    "Scaled": "Whether the probabilities were calibrated afterwards, by temperature scaling.",
    "ECE": "Expected calibration error: the average gap between how sure the network is and how often it is right.",
}
_ABOUT = (
    "Trains VGG-16 with and without exits, with cross-entropy and focal loss, and tests each with and without "
    "temperature scaling, as Lilli et al. did. It takes hours on a CPU, and never changes the model in use. "
    "Run it again with the same settings, and it goes on where it stopped."
)


class StudyView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._folder = context.session.folder / "study"
        self._results = StudyResults([], {})
        self._was_running = False
        self.vgg_width = DecimalBox(decimals=3, minimum=0.03, maximum=2, singleStep=0.125, value=0.125)
        self.runs = QSpinBox(minimum=1, maximum=20, value=3)
        self.epochs = QSpinBox(minimum=1, maximum=1000, value=8)
        self.design = DesignOptions()
        self.input_size = QSpinBox(minimum=32, maximum=512, singleStep=32, value=128, suffix=" pixels")
        self.gamma = DecimalBox(decimals=1, maximum=10, singleStep=0.5)
        self.gamma.setSpecialValueText("The best of 1, 2 and 3")
        self.test_folder = QLineEdit(placeholderText="Optional: a folder's name")
        form = QFormLayout()
        for title, field, hint in (
            ("Width", self.vgg_width, ABOUT_WIDTH),
            ("Runs", self.runs, "How often each network is trained, with another seed each time."),
            ("Epochs", self.epochs, "How many times training goes through the cells."),
            ("Input size", self.input_size, "The picture of each cell is resized to this width."),
            ("Gamma", self.gamma, ABOUT_GAMMA),
            ("Test folder", self.test_folder, "Test on the images under this folder, in place of the test patients."),
        ):
            field.setToolTip(tooltip(hint))
            form.addRow(title, field)
        self._place = ElidedText(role="small")
        self.start = button("Run the study", self._run, "primary")
        settings = column(
            section("The paper's study"),
            text(_ABOUT, "small", wrap=True),
            form,
            self.design,
            button("Results folder…", self._choose_folder, "link"),
            self._place,
            self.start,
            STRETCH,
            margins=14,
        )
        panel = frame(settings, "leftPanel")
        panel.setFixedWidth(330)

        self.table = table(*STUDY_HEADINGS)
        explain_headings(self.table, _MEANINGS)
        self.figure = described(QComboBox(), "Figure")
        self.charts = QGridLayout()
        self.table.header().setSectionResizeMode(self.table.header().ResizeMode.Stretch)
        for number, title in FIGURES.items():
            self.figure.addItem(f"Figure {number}: {title}", number)
        heading = row(
            text("Test results", "title"), STRETCH, text("Means and standard deviations over the runs", "small")
        )
        page = column(
            heading, self.table, row(self.figure, text("First run", "small"), STRETCH), self.charts, margins=14
        )
        page.setStretch(3, 1)
        self._pages = QStackedWidget()
        self._pages.addWidget(EmptyState("flask-outline", "No study yet", "Its table and figures will appear here."))
        self._pages.addWidget(scrolled(page))
        self.setLayout(row(panel, self._pages, spacing=0))
        self.figure.currentIndexChanged.connect(self._show_figure)
        context.jobs.changed.connect(self._show_state)

    def showEvent(self, event: QEvent) -> None:
        self._show_state()
        self._read()

    def _run(self) -> None:
        recipe = make_recipe(
            "paper",
            width=self.vgg_width.value(),
            epochs=self.epochs.value(),
            input_size=self.input_size.value(),
            **self.design.changes,
        )
        gamma = self.gamma.value()  # 0 leaves the choice to the study
        request = StudyRequest(
            folder=str(self._folder),
            recipe=recipe,
            runs=self.runs.value(),
            gammas=(gamma,) if gamma else StudyRequest.gammas,
            device=self._context.training.device,
            test_folder=self.test_folder.text().strip() or None,
        )
        self._context.jobs.start(STUDY, request, check=enough_labels_for(recipe))

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder for the study", str(self._folder.parent)):
            self._folder = Path(folder)
            self._read()

    def _show_state(self) -> None:
        running = self._context.jobs.runner.running
        self.start.setEnabled(not running)
        if self._was_running and not running and self.isVisible():
            self._read()
        self._was_running = running

    def _read(self) -> None:
        folder = self._folder
        self._place.setText(str(folder))
        self._context.session.ask(self, lambda _: read_study(folder), self._show_results, "The study cannot be read")

    def _show_results(self, results: StudyResults) -> None:
        if results.variants == self._results.variants:
            return
        self._results = results
        self._pages.setCurrentIndex(1 if results.variants else 0)
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(study_row(each)) for each in results.variants])
        rows = self.table.sizeHintForRow(0) * len(results.variants)
        self.table.setFixedHeight(self.table.header().sizeHint().height() + rows + 4)
        self._show_figure()

    def _show_figure(self) -> None:
        clear_layout(self.charts)
        for position, chart in enumerate(draw_figure(self.figure.currentData(), self._results)):
            self.charts.addWidget(chart, *divmod(position, 2))
