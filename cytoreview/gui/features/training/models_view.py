"""The models view: every model of the project, with its card."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QTreeWidgetItem

from cytoreview.gui.state.cell_jobs import score_cells
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    EmptyState,
    button,
    card,
    clear_layout,
    column,
    frame,
    row,
    scrolled,
    set_column_widths,
    table,
    text,
)
from cytoreview.gui.widgets.figure_tiles import FigureTiles
from cytoreview.gui.widgets.messages import confirm
from cytoreview.project.records import Touched
from cytoreview.project.store import Project
from cytoreview.review.model_text import describe_settings, test_size
from cytoreview.wording import local_time
from cytoreview.workflows.models.library import QUICK_MODELS_KEPT, ListedModel, delete_model, list_models, restore_model


def _list_row(model: ListedModel) -> list[str]:
    number = str(model.stored.id)
    state = "In use" if model.stored.in_use else ""
    if model.stored.is_locked:
        state = "Locked"
    if model.card is None:
        return [number, "Damaged", "", state]
    kind = "Cascade" if model.card.cascade else model.card.recipe.preset.title()
    if model.card.outcomes and not model.card.cascade:
        kind = "Outcomes"
    if model.card.recalibration:
        kind = "Recalibrated"
    return [number, kind, local_time(model.card.created), state]


class ModelsView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._session = context.session
        self._context = context
        self._models: list[ListedModel] = []
        self.list = table("No.", "Kind", "Trained", "")
        set_column_widths(self.list, 44, 80, 124, 50)
        kept = (
            f"Only the newest {QUICK_MODELS_KEPT} Quick models are kept. An older one is deleted, unless it is in use "
            "or you have ever chosen it here."
        )
        load = ActionButton(context.actions["load_model"])
        panel = frame(column(self.list, text(kept, "small", wrap=True), load, margins=14), "leftPanel")
        panel.setFixedWidth(330)
        self.heading = text(role="title")
        self._tested = text(role="muted", wrap=True)
        self._figures = FigureTiles()
        self.use = button("Use this model", self._use, "primary")
        self.delete = button("Delete…", self._ask_to_delete)
        self._warnings = Banner()
        self._facts = QGridLayout()
        self._facts.setColumnStretch(1, 1)
        self._facts.setHorizontalSpacing(24)
        self._details = card(self._facts)
        top = row(column(self.heading, self._tested, spacing=2), self.delete, self.use)
        top.setStretch(0, 1)
        page = column(top, self._figures, self._warnings, self._details, STRETCH, spacing=10, margins=14)
        actions = (ActionButton(context.actions["train"], role="primary"), ActionButton(context.actions["load_model"]))
        self.addWidget(
            EmptyState("layers-outline", "No models yet", "Each model that you train is listed here.", *actions)
        )
        self.addWidget(frame(row(panel, scrolled(page), spacing=0)))
        self.list.currentItemChanged.connect(self._show_card)
        self._session.project_changed.connect(self._read)

    def showEvent(self, event: QEvent) -> None:
        self._read()

    @property
    def _current(self) -> ListedModel | None:
        position = self.list.currentIndex().row()
        return self._models[position] if 0 <= position < len(self._models) else None

    def _read(self) -> None:
        if self.isVisible():
            self._session.ask(self, list_models, self._show_list, "The models cannot be listed")

    def _show_list(self, models: list[ListedModel]) -> None:
        if models == self._models:
            return
        position = self.list.currentIndex().row() if len(models) == len(self._models) else 0
        self.list.clear()
        self._models = models
        self.setCurrentIndex(1 if models else 0)
        for model in models:
            self.list.addTopLevelItem(QTreeWidgetItem(_list_row(model)))
        if item := self.list.topLevelItem(position):
            self.list.setCurrentItem(item)

    def _show_card(self) -> None:
        model = self._current
        if model is None:
            return
        self.heading.setText(f"Model {model.stored.id}" + (", in use" if model.stored.in_use else ""))
        self.use.setVisible(not model.stored.in_use and model.card is not None)
        self.delete.setVisible(not model.stored.in_use)
        self._warnings.show_messages(model.card.warnings if model.card else [model.problem])
        for part in (self._tested, self._figures, self._details):
            part.setVisible(model.card is not None)
        if model.card is None:
            return
        truth = "outcomes" if model.card.is_tested_by_case else "labels"
        self._tested.setText(
            f"Tested on {test_size(model.card)}. Each model was tested on the {truth} as they were when it was trained."
        )
        self._figures.show_card(model.card)
        clear_layout(self._facts)
        for line, (heading, fact) in enumerate(describe_settings(model.card).items()):
            self._facts.addWidget(text(heading, "muted"), line, 0, Qt.AlignmentFlag.AlignTop)
            self._facts.addWidget(text(fact, wrap=True), line, 1)

    def _use(self) -> None:
        """A model that has no score for some cells scores them first."""
        if self._current is None:
            return
        model = self._current.stored
        context = self._context

        def restored(is_in_use: bool) -> None:
            if is_in_use:
                return
            if context.jobs.runner.running:
                context.session.failed.emit(
                    f"Model {model.id} is not in use yet",
                    "It has no score for some cells, and cannot score them while other work is running. Choose it "
                    "again when that has ended.",
                )
            else:
                score_cells(context, model.path)

        context.session.write(lambda project: (Touched(project=True), restore_model(project, model)), restored)

    def _ask_to_delete(self) -> None:
        if self._current is None:
            return
        model = self._current.stored

        def delete(project: Project) -> tuple[Touched, None]:
            delete_model(project, model)
            return Touched(project=True), None

        detail = "Its file and its scores are deleted for good. Your labels are not touched."
        confirm(self, f"Delete model {model.id}?", detail, "Delete", lambda: self._session.write(delete))
