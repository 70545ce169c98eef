"""Reads what the window shows of a project, and after an edit only what has changed."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from cytoreview.errors import EXPECTED_ERRORS, explain
from cytoreview.project.details import Details
from cytoreview.project.notebook import Notebook
from cytoreview.project.records import Answer, Cell, EditSummary, StoredModel, Touched
from cytoreview.project.snapshot import MANY_CELLS, Snapshot
from cytoreview.project.store import Project
from cytoreview.review.calibration import Review, review_model
from cytoreview.review.scores import Scores, ScoreTable

_FEW_CELLS = 5000  # after a change to more, a whole new snapshot is quicker


@dataclass(frozen=True)
class ModelState:
    """The model in use. A broken one is a `problem` to show, and never keeps the labels from opening."""

    scores: Scores | None = None
    review: Review | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Update:
    """Either a whole new `snapshot`, or the present state of the `touched` cells."""

    touched: Touched
    undo: EditSummary | None
    redo: EditSummary | None
    model: ModelState
    snapshot: Snapshot | None = None
    cells: dict[int, Cell] = field(default_factory=dict)
    score_table: ScoreTable | None = None  # comes with a snapshot
    # These two are None if they have not changed. A snapshot brings its own details.
    notebook: Notebook | None = None
    details: Details | None = None


class ProjectReader:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._revision: int | None = None
        self._model = ModelState()
        self._model_key: object = None
        self.blind_reader: str | None = None  # who sees only their own labels, and scores only beside those

    def changed_elsewhere(self) -> bool:
        return self.project.outside_revision() != self._revision

    def update(self, touched: Touched) -> Update:
        revision = self.project.outside_revision()
        undo = self.project.next_edit("undo")
        redo = self.project.next_edit("redo")
        if not touched.project and revision == self._revision and len(touched.cell_ids) <= _FEW_CELLS:
            notebook = self._notebook() if touched.notebook else None
            details = self.project.details() if touched.details else None
            cells = self._cells(touched.cell_ids)
            return Update(touched, undo, redo, self._model, cells=cells, notebook=notebook, details=details)

        snapshot = self.project.snapshot()
        if self.blind_reader:
            snapshot = self._blinded(snapshot, self.blind_reader)
        self._revision = revision
        self._load_model(snapshot.model_in_use, snapshot.settings.prevalence)
        for image_id in snapshot.images:
            if len(snapshot.cells_of(image_id)) > MANY_CELLS:
                snapshot.map_of(image_id)  # here, where it holds up no frame
        table = None
        if self._model.scores:
            table = ScoreTable(self._model.scores, snapshot, labelled_only=bool(self.blind_reader))
        return Update(touched, undo, redo, self._model, snapshot=snapshot, score_table=table, notebook=self._notebook())

    def _notebook(self) -> Notebook:
        notebook = self.project.notebook()
        return notebook.as_seen_blind_by(self.blind_reader) if self.blind_reader else notebook

    def _cells(self, cell_ids: Collection[int]) -> dict[int, Cell]:
        cells = self.project.cells(cell_ids)
        if not self.blind_reader:
            return cells
        own = {answer.cell_id: answer for answer in self.project.answers(cells, self.blind_reader)}
        return {cell_id: _as_answered(cell, own.get(cell_id)) for cell_id, cell in cells.items()}

    def _blinded(self, snapshot: Snapshot, reader: str) -> Snapshot:
        own = [each for each in self.project.answers(None, reader) if each.cell_id in snapshot.cells]
        answered = [_as_answered(snapshot.cells[each.cell_id], each) for each in own]
        columns = snapshot.columns
        for column in (columns.label, columns.label_origin, columns.reader, columns.features, columns.is_disputed):
            column[:] = 0
        columns.put(answered)
        return Snapshot(
            snapshot.settings,
            snapshot.images,
            columns,
            snapshot.models,
            snapshot.signers,
            snapshot.details,
            snapshot.signing_policy,
        )

    def _load_model(self, model: StoredModel | None, prevalence: float | None) -> None:
        if model is None:
            self._model = ModelState()
            self._model_key = None
            return
        scores = None
        try:
            predictions = model.predictions_path
            scored_at = predictions.stat().st_mtime_ns if predictions.exists() else None
            key = (model, prevalence, scored_at)
            if key != self._model_key:
                scores = Scores(model, prevalence)
                self._model = ModelState(scores, review_model(model, scores.card))
                self._model_key = key
        except EXPECTED_ERRORS as error:
            self._model = ModelState(scores, problem=explain(error))
            self._model_key = None


def _as_answered(cell: Cell, answer: Answer | None) -> Cell:
    if answer is None:
        return replace(cell, label=None, label_origin=None, reader=None, features=frozenset(), is_disputed=False)
    return replace(cell, label=answer.label, label_origin=answer.origin, reader=answer.reader)
