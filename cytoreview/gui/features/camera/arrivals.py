"""Hands the camera's pictures to the process that adds them, and keeps account of what became of each."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.job_runner import JobRunner
from cytoreview.workflows.camera import spec
from cytoreview.workflows.camera.spec import Destination, Remark
from cytoreview.workflows.jobs.job import Failure


class Arrivals(QObject):
    """It has a process of its own, so that no picture waits for a training to end."""

    changed = Signal()
    added = Signal(object)  # a FieldAdded, once the session has its image

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.runner = JobRunner(self)
        self.on_their_way: list[Path] = []
        self.waiting: dict[Path, str] = {}  # for a person to name their case, each with the reason
        self.remarks: list[Remark] = []
        self._image_ids: list[int] = []
        self._last_unscored: object = None
        self.runner.answered.connect(self._receive)
        self.runner.ended.connect(self._ended)
        session.project_changed.connect(self._score_what_is_unscored)

    def get_ready(self) -> None:
        """The process takes a few seconds to start, which pass while the user fills in a dialog."""
        self.runner.start(spec.INTAKE, spec.IntakeRequest(), self._session.folder)

    def add(self, picture: Path, destination: Destination) -> None:
        self.waiting.pop(picture, None)
        self.on_their_way.append(picture)
        self.get_ready()
        self.runner.send(spec.AddField(str(picture), destination, self._session.reader))
        self.changed.emit()

    def hold(self, pictures: Sequence[Path], reason: str) -> None:
        self.waiting |= dict.fromkeys(pictures, reason)
        self.changed.emit()

    def release(self, pictures: Sequence[Path]) -> None:
        for picture in pictures:
            self.waiting.pop(picture, None)
        self.changed.emit()

    def remark(self, *remarks: Remark) -> None:
        self.remarks += remarks
        self.changed.emit()

    def _receive(self, answer: spec.Answer) -> None:
        if isinstance(answer, spec.FieldsScored):
            self.remark(*map(Remark, answer.problems))
            self._session.reload()
            return
        picture = Path(answer.file)
        self.on_their_way.remove(picture)
        match answer:
            case spec.FieldAdded():
                self._image_ids.append(answer.image_id)
                self.remarks += map(Remark, answer.warnings)
                self._session.reload(lambda: self.added.emit(answer))
            case spec.FieldRepeated():
                self.remarks.append(Remark(f"Left out: {answer.sentence}", is_warning=not answer.is_in_its_case))
            case spec.FieldRefused():
                self.waiting[picture] = answer.reason
        self.changed.emit()

    def _ended(self, job: object, ending: object) -> None:
        lost = self.on_their_way
        self.on_their_way = []
        self.hold(lost, ending.text if isinstance(ending, Failure) else "The work on it was stopped.")

    def _score_what_is_unscored(self) -> None:
        """A model that was being trained knows nothing of the fields that came meanwhile."""
        snapshot = self._session.snapshot
        table = self._session.score_table
        if table is None or self._session.is_blind:
            return
        present = [each for each in self._image_ids if each in snapshot.images]
        unscored = tuple(each for each in present if not table.are_scored(snapshot.cells_of(each).ids).all())
        # Asking twice for the same would go on for ever, if a picture cannot be read.
        if unscored and (table.scores.card.uid, unscored) != self._last_unscored:
            self.get_ready()
            self.runner.send(spec.ScoreFields(unscored))
        self._last_unscored = (table.scores.card.uid, unscored)
