"""An open project as the views see it. All access to its store goes through one background thread."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from cytoreview.errors import UserError, explain
from cytoreview.gui.tasks.latest import ignore, latest
from cytoreview.gui.tasks.worker import Worker, tell
from cytoreview.project.edit import Edit
from cytoreview.project.labels import LabelScheme
from cytoreview.project.notebook import Notebook
from cytoreview.project.records import Cell, EditSummary, Image, Touched
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.paris_rules import ParisRules, load_rules
from cytoreview.review.project_view import ProjectView
from cytoreview.review.scores import ScoreTable
from cytoreview.review.state import ModelState, ProjectReader, Update
from cytoreview.review.worksheet import Worksheets
from training.stats.calibration import Floats

_Result = TypeVar("_Result")
_LOOK_FOR_CHANGES_MS = 3000


class Session(QObject):
    """The snapshot changes only after a write has reached the disk, so what is shown is what is saved."""

    opened = Signal()
    project_changed = Signal()
    cells_changed = Signal(object)  # their ids
    model_changed = Signal()
    notebook_changed = Signal()
    saving_changed = Signal()
    reader_changed = Signal()  # who reads, or whether blind
    failed = Signal(str, str)  # what could not be done, and why

    folder: Path
    snapshot: Snapshot
    rules: ParisRules
    worksheets: Worksheets

    def __init__(self, reader: str, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.reader = reader
        self.is_blind = False
        self.is_closing = False
        self.model = ModelState()
        self.notebook = Notebook()
        self.score_table: ScoreTable | None = None
        self.next_undo: EditSummary | None = None
        self.next_redo: EditSummary | None = None
        self.own_edits: set[int | None] = set()  # touched by the store's thread alone
        self.last_edited_images: set[int] = set()  # of the cells that `cells_changed` last named
        self.unsaved = 0
        self.last_save_failed = False
        self.last_error: Exception | None = None  # the store's, while `failed` reports it
        self.worker = Worker("store", self)
        self._store: ProjectReader | None = None
        self._watch = QTimer(self, interval=_LOOK_FOR_CHANGES_MS)
        self._watch.timeout.connect(self._look_for_changes)

    def open(self, connect: Callable[[], Project]) -> None:
        """Emits `opened` or `failed`."""

        def load() -> tuple[Update, str]:
            self._store = ProjectReader(connect())
            self.folder = self._store.project.folder
            problem = ""
            try:
                self.rules = load_rules(self.folder)
            except UserError as error:
                self.rules = load_rules()
                problem = str(error)
            return self._store.update(Touched(project=True)), problem

        def loaded(result: tuple[Update, str]) -> None:
            update, problem = result
            self._apply(update)
            self._watch.start()
            self.opened.emit()
            if problem:
                self.failed.emit("The standard Paris rules are shown", problem)

        # The readers load beside the cells, on the other core, instead of after them.
        threading.Thread(target=_load_image_readers, daemon=True).start()
        self.worker.run(load, loaded, lambda error: self.fail("The project cannot be opened", error))

    def close(self) -> None:
        self._watch.stop()
        self.worker.close(lambda: self._store.project.close() if self._store else None)

    @property
    def scheme(self) -> LabelScheme:
        return self.snapshot.settings.scheme

    def view(self) -> ProjectView:
        """For work on another thread, which must not read the parts one by one while a reload replaces them."""
        return ProjectView(self.snapshot, self.rules, self.worksheets, self.model.scores, ready_table=self.score_table)

    def image_of(self, cell: Cell) -> Image:
        return self.snapshot.images[cell.image_id]

    def probabilities(self, cell: Cell) -> Floats | None:
        if self.model.scores is None or self.hides(cell):
            return None
        return self.model.scores.of(cell, self.image_of(cell))

    def hides(self, cell: Cell) -> bool:
        """Whether the reader must answer before seeing what others think of it."""
        return self.is_blind and cell.label is None

    def unless_hidden(self, edit: EditSummary | None) -> EditSummary | None:
        """An edit's description can give another reader's label away."""
        return None if edit and self.is_blind and edit.reader != self.reader else edit

    def set_reader(self, name: str) -> None:
        self.reader = name
        if self.is_blind:
            self.set_blind(True)
        self.reader_changed.emit()

    def set_blind(self, is_blind: bool, then: Callable[[], object] = lambda: None) -> None:
        self.is_blind = is_blind
        reader = self.reader if is_blind else None
        self.reader_changed.emit()

        def tell_the_store() -> None:
            self._opened.blind_reader = reader

        self.worker.run(tell_the_store, ignore, ignore)
        self.reload(then)

    def read(
        self,
        query: Callable[[Project], _Result],
        then: Callable[[_Result], object],
        on_error: str | Callable[[Exception], object],
    ) -> None:
        """A text for `on_error` is the title under which the user is told."""
        self.worker.run(lambda: query(self._opened.project), then, self._error_handler(on_error))

    def ask(
        self,
        owner: QObject,
        query: Callable[[Project], _Result],
        then: Callable[[_Result], object],
        on_error: str | Callable[[Exception], object] = ignore,
        *,
        topic: str = "",
    ) -> None:
        """`read` for a view: the answer is dropped if it comes late, as `latest` explains."""
        latest(
            owner, self.worker, lambda: query(self._opened.project), then, self._error_handler(on_error), topic=topic
        )

    def _error_handler(self, on_error: str | Callable[[Exception], object]) -> Callable[[Exception], object]:
        return partial(self.fail, on_error) if isinstance(on_error, str) else on_error

    def write_quietly(
        self, change: Callable[[Project], Touched], then: Callable[[], object], otherwise: Callable[[Exception], object]
    ) -> None:
        """For what the app works out by itself, and can work out again. It is no edit of the reader's."""

        def saved(update: Update) -> None:
            self._apply(update)
            then()

        self.read(lambda project: self._opened.update(change(project)), saved, otherwise)

    def edit(
        self,
        description: str,
        steps: Callable[[Edit], _Result],
        then: Callable[[_Result], object] = lambda result: None,
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """Save one undoable edit."""
        reader = self.reader

        def change(project: Project) -> tuple[Touched, _Result]:
            with project.edit(description, reader) as edit:
                result = steps(edit)
            self.own_edits.add(edit.id)
            return edit.touched, result

        self.write(change, then, otherwise)

    def write(
        self,
        change: Callable[[Project], tuple[Touched, _Result]],
        then: Callable[[_Result], object] = lambda result: None,
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        def save() -> tuple[Update, _Result]:
            touched, result = change(self._opened.project)
            return self._opened.update(touched), result

        def saved(answer: tuple[Update, _Result]) -> None:
            try:
                self._apply(answer[0])
                tell(then, answer[1])
            finally:  # or a fault in a view would leave the window "saving", and unable to close
                self._count_write(-1, failed=False)

        def refused(error: Exception) -> None:
            try:
                tell(otherwise)
            finally:
                self._count_write(-1, failed=True)
                self.fail("That change was not saved", error)

        self._count_write(+1, failed=self.last_save_failed)
        self.worker.run(save, saved, refused)

    def record(self, change: Callable[[Project], object], then: Callable[[], object] = lambda: None) -> None:
        """Save what touches no cell and cannot be undone. `then` follows a failure too, to show what stands."""
        self.write(lambda project: (Touched(), change(project)), lambda _: tell(then), then)

    def reload(self, then: Callable[[], object] = lambda: None) -> None:
        def reloaded(update: Update) -> None:
            self._apply(update)
            then()

        self.read(lambda _: self._opened.update(Touched(project=True)), reloaded, "The project cannot be read")

    @property
    def _opened(self) -> ProjectReader:
        assert self._store is not None
        return self._store

    def _look_for_changes(self) -> None:
        """Another window, or a command, may be working on the same project."""

        def reload_if(has_changed: bool) -> None:
            if has_changed:
                self.reload()

        if not self.worker.pending:
            self.worker.run(self._opened.changed_elsewhere, reload_if, ignore)

    def fail(self, title: str, error: Exception) -> None:
        self.last_error = error
        self.failed.emit(title, explain(error))
        self.last_error = None

    def _count_write(self, change: int, *, failed: bool) -> None:
        self.unsaved += change
        self.last_save_failed = failed
        self.saving_changed.emit()

    def _apply(self, update: Update) -> None:
        self.next_undo = update.undo
        self.next_redo = update.redo
        new_model = update.model is not self.model
        self.model = update.model
        notebook_before = self.notebook
        self.notebook = update.notebook or notebook_before
        if update.snapshot is None:
            self.snapshot.details = update.details or self.snapshot.details
            before = self.snapshot.columns.image[self.snapshot.present(update.touched.cell_ids)].tolist()
            self.last_edited_images = {*before, *(cell.image_id for cell in update.cells.values())}
            self.worksheets.update_cells(update.touched.cell_ids, update.cells)
            if self.score_table:
                self.score_table.refresh(self.snapshot.present(update.cells))
            self.cells_changed.emit(update.touched.cell_ids)
        else:
            self.snapshot = update.snapshot
            self.worksheets = Worksheets(update.snapshot, self.rules)
            self.score_table = update.score_table
            self.project_changed.emit()
            if new_model:
                self.model_changed.emit()
        if self.notebook != notebook_before:
            self.notebook_changed.emit()


def _load_image_readers() -> None:
    with suppress(ImportError):  # opening an image reports it
        import cytoreview.workflows.common.images  # noqa: F401
