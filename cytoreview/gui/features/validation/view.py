"""The validation view: how a model does on whole cases that it has never seen."""

import time
from concurrent.futures import CancelledError
from functools import partial

from PySide6.QtCore import QEvent, Signal
from PySide6.QtWidgets import QComboBox, QPushButton, QSpinBox, QStackedWidget

from cytoreview.errors import explain
from cytoreview.gui.features.validation.document import render_document
from cytoreview.gui.features.validation.locking import as_signer, ask_to_lock
from cytoreview.gui.features.validation.sections import Sections
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import Question, withdraw
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    DecimalBox,
    ElidedText,
    EmptyState,
    button,
    column,
    described,
    row,
    scrolled,
    text,
    tooltip,
)
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.saving import ask_for_table, ask_where
from cytoreview.review.validation.text import describe_cases, describe_enough, figure_texts
from cytoreview.review.validation.validation import USUAL_SENSITIVITY
from cytoreview.workflows.models.spec import PREDICT, PredictRequest
from cytoreview.workflows.validation.document import write_document
from cytoreview.workflows.validation.tables import case_rows, write_rows
from cytoreview.workflows.validation.validate import Request, Stored, ValidationReport, validate
from training.events import Event, Progress, finish

_SECONDS_BETWEEN_PROGRESS = 0.5
_NO_MODEL = (
    "A validation shows how a model does on cases with a known follow-up, of patients that it has never seen. Train "
    "a model first, or load one."
)


class ValidationView(QStackedWidget):
    case_chosen = Signal(object)  # its key
    said = Signal(str)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._session = context.session
        self.report: ValidationReport | None = None
        self._number: int | None = None  # of the model that the user has chosen, in place of the one in use
        self._train = ActionButton(context.actions["train"], "Train", "primary")
        self.cancel = button("Cancel", self._cancel)
        self.again = button("Validate the model in use", self._start_again, "primary")
        self.empty = EmptyState("clipboard-check-outline", "", "", self._train, self.cancel, self.again)
        self.model = described(QComboBox(), "Model", "A new model can be validated while the locked one stays in use.")
        self.model.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.sensitivity = QSpinBox(minimum=50, maximum=100, prefix="Read last at ", suffix="%")
        self.sensitivity.setValue(round(USUAL_SENSITIVITY * 100))
        described(
            self.sensitivity,
            "Sensitivity",
            "The cases with the lowest scores could be read last. This is the share of positive cases that must not "
            "be among them.",
        )
        self.threshold = DecimalBox(decimals=2, singleStep=0.05, prefix="Positive from ")
        self.threshold.setSpecialValueText("Standard threshold")
        described(
            self.threshold,
            "Threshold for a case",
            "A case with this score or more counts as positive. Set it only to a value that your lab fixed beforehand.",
        )
        for box in (self.sensitivity, self.threshold):
            box.setKeyboardTracking(False)
        self.export = button("Export the cases…", self._export)
        self.save = button("Save the document…", self._save, "primary")
        self.lock = button("Lock…", self._lock)
        self.unlock = ActionButton(context.actions["unlock_model"], "Unlock…")
        self.score = button("Score the new cells with this model", self._score, "link")
        self.score.setToolTip(tooltip("Only the model in use scores new cells by itself. That one stays in use."))
        self.cases = ElidedText(keep_end=False)
        self.status = ElidedText(role="small")
        self.figures = FigureTiles()
        self.limits = Banner()
        self.sections = Sections()
        controls = (self.model, self.sensitivity, self.threshold)
        top = row(text("Validation", "title"), 8, *controls, STRETCH, self.export, self.lock, self.unlock, self.save)
        about = row(self.cases, STRETCH, self.score, self.status, spacing=16)
        page = column(top, about, self.figures, self.limits, self.sections, margins=(14, 8, 14, 8))
        page.setStretchFactor(self.sections, 1)
        self.addWidget(self.empty)
        self.addWidget(scrolled(page))
        self.sections.case_chosen.connect(self.case_chosen)
        self.model.activated.connect(self._choose_model)
        for signal in (self.sensitivity.valueChanged, self.threshold.valueChanged):
            signal.connect(self._refresh)
        for change in (self._session.project_changed, self._session.cells_changed):
            change.connect(self._refresh)

    def showEvent(self, event: QEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QEvent) -> None:
        withdraw(self)  # which frees the thread for the view that follows

    def _choose_model(self) -> None:
        self._number = self.model.currentData()
        self._start_with_standard_threshold()

    def _start_again(self) -> None:
        self._number = None
        self._start_with_standard_threshold()

    def _start_with_standard_threshold(self) -> None:
        """Another model may have another scale."""
        self.threshold.setValue(0)
        self.report = None
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        question = Question(self)
        snapshot = self._session.snapshot
        chosen = next((each for each in snapshot.models if each.id == self._number), snapshot.model_in_use)
        if chosen is None:
            self._show_empty("No model to validate", _NO_MODEL, self._train)
            return
        if self.report is None or self.report.model.uid != chosen.uid:
            self._show_empty("Validating…", "", self.cancel)
        for each in (self.export, self.save, self.lock):  # what they would keep is about to be replaced
            each.setEnabled(False)
        request = Request(chosen.id, self.threshold.value() or None, self.sensitivity.value() / 100)
        failed = question.guard(self._fail)

        def work_out(stored: Stored) -> None:
            self._context.searches.run(
                lambda: self._work(question, stored, request), question.guard(self._show), failed
            )

        self._session.read(lambda project: Stored.read(project, request), question.guard(work_out), failed)

    def _work(self, question: Question, stored: Stored, request: Request) -> ValidationReport | None:
        """On the searches' thread. None if nobody waits for it any more."""
        show_progress = question.guard(self._show_progress)
        shown_at = time.monotonic()

        def watch(event: Event) -> None:
            nonlocal shown_at
            if not question.is_last or self._session.is_closing:
                raise CancelledError
            if isinstance(event, Progress) and time.monotonic() - shown_at > _SECONDS_BETWEEN_PROGRESS:
                shown_at = time.monotonic()
                self._context.searches.post(partial(show_progress, event))

        try:
            return finish(validate(stored, request), watch)
        except CancelledError:
            return None

    def _show_progress(self, progress: Progress) -> None:
        words = f"{progress.step}: {progress.done / progress.total:.0%}" if progress.total else progress.step
        self._show_empty("Validating…", words, self.cancel)

    def _cancel(self) -> None:
        withdraw(self)
        self._show_empty(
            "The validation was cancelled", "The work done so far is kept for the next validation.", self.again
        )

    def _fail(self, error: Exception) -> None:
        self._show_empty("The model cannot be validated", explain(error), self.again)

    def _show_empty(self, title: str, advice: str, remedy: QPushButton) -> None:
        self.report = None
        self.empty.say(title, advice)
        for each in (self._train, self.cancel, self.again):
            each.setVisible(each is remedy)
        self.setCurrentWidget(self.empty)

    def _show(self, report: ValidationReport | None) -> None:
        if report is None:
            return
        self.report = report
        validation = report.validation
        self._list_models(report)
        self.threshold.setMaximum(validation.scale.top)
        self.cases.setText(describe_cases(validation))
        self.status.setText(describe_enough(validation) if validation.has_enough_cases else "")
        self.figures.show_figures(figure_texts(validation.performance))
        self.sections.show_report(report)
        self._offer_lock(report)
        self.score.setVisible(not report.model.in_use)
        self.export.setEnabled(True)
        self.save.setEnabled(True)
        self.setCurrentIndex(1)
        self.limits.show_messages(report.limits)

    def _list_models(self, report: ValidationReport) -> None:
        self.model.clear()
        for each in reversed(self._session.snapshot.models):
            state = ", in use" if each.in_use else ""
            if each.is_locked:
                state += ", locked"
            self.model.addItem(f"Model {each.id}{state}", each.id)
        self.model.setCurrentIndex(self.model.findData(report.model.id))

    def _offer_lock(self, report: ValidationReport) -> None:
        self.unlock.setVisible(report.lock is not None)
        self.unlock.setToolTip(tooltip(report.lock.sentence if report.lock else ""))
        self.lock.setVisible(report.lock is None)
        obstacle = ""
        if not report.model.in_use:
            obstacle = "Only the model in use can be locked. Put this one in use in the Models view."
        elif report.validation.performance.separation is None:
            obstacle = "A model can be locked once it is validated on positive and negative cases."
        self.lock.setEnabled(not obstacle)
        self.lock.setToolTip(tooltip(obstacle or "Keep this model in use until a signer unlocks it."))

    def _score(self) -> None:
        if self.report:
            request = PredictRequest(str(self.report.model.path), only_unscored=True, put_in_use=False)
            self._context.jobs.start(PREDICT, request)

    def _lock(self) -> None:
        if report := self.report:
            ask = partial(ask_to_lock, self, self._session, report.validated, report.limits)
            as_signer(self._session, lambda has_password: ask(has_password=has_password))

    def _save(self) -> None:
        report = self.report
        if report and (path := ask_where(self, "Save the validation", "validation.pdf", "PDF (*.pdf)", (".pdf",))):

            def saved(warnings: list[str]) -> None:
                self.said.emit(f"Saved the validation as {path}.")
                if warnings:
                    Message(self, "The validation is saved, with warnings", "\n\n".join(warnings))

            self._session.read(
                lambda project: write_document(project, report, path, render_document),
                saved,
                "The validation was not saved",
            )

    def _export(self) -> None:
        report = self.report
        if report and (path := ask_for_table(self, "Export the validated cases", "validated-cases.csv")):
            self._session.read(
                lambda project: write_rows(project, case_rows(report.validation), path),
                lambda _: self.said.emit(f"Saved the cases as {path}."),
                "The cases were not saved",
            )
