"""The outlines of the open image, ready to draw. Cells that have none yet get one in the background."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QPolygonF

from cytoreview.errors import explain
from cytoreview.gui.outline_shapes import Shape, cluster_hulls, shape_of
from cytoreview.gui.pictures import Pictures
from cytoreview.gui.selection import Selection
from cytoreview.gui.session import Session
from cytoreview.gui.training.control import TrainingControl
from cytoreview.gui.worker import Worker
from cytoreview.outline import Mask, Outline
from cytoreview.project.records import Cell, Image, Touched
from cytoreview.project.store import Project
from cytoreview.workflows import jobs
from cytoreview.workflows.detectors import detector_file
from training.detector.file import DetectorFile
from training.events import finish

if TYPE_CHECKING:
    from cytoreview.analysis.detector import Detector
    from cytoreview.imaging.source import ImageSource

_Result = TypeVar("_Result")
_CELLS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class _Loaded:
    version: object
    mask: Mask
    shape: Shape


def _version(cell: Cell) -> object:
    return cell.x, cell.y, cell.outline_origin, cell.measurements


class Outlines(QObject):
    changed = Signal()

    def __init__(self, session: Session, selection: Selection, pictures: Pictures, training: TrainingControl) -> None:
        super().__init__(session)
        self._session, self._selection, self._pictures, self._runner = session, selection, pictures, training.runner
        self.worker = Worker("analysis", self)
        self.visible = True
        self.problem = ""
        self.clusters: list[QPolygonF] = []
        self._loaded: dict[int, _Loaded] = {}
        self._shown: dict[int, object] = {}
        self._busy = False
        self._given_up_on: Image | None = None
        self._detector: Detector | None = None  # touched by the worker alone
        selection.changed.connect(self._advance)
        session.cells_changed.connect(self._advance)
        session.project_changed.connect(self.retry)
        self._advance()

    def toggle(self) -> None:
        self.visible = not self.visible
        self.changed.emit()

    def shape(self, cell: Cell) -> Shape | None:
        loaded = self._loaded.get(cell.id)
        return loaded.shape if loaded and loaded.version == _version(cell) else None

    def retry(self) -> None:
        self._given_up_on = None
        self._advance()

    def with_detector(
        self,
        image: Image,
        choose: Callable[[Project], DetectorFile],
        call: Callable[["Detector", "ImageSource"], _Result],
        then: Callable[[_Result], object],
        otherwise: Callable[[Exception], object],
    ) -> None:
        """Read a detector and the image, each on its own thread, and run `call` on ours."""

        def run(file: DetectorFile, source: "ImageSource") -> _Result:
            from cytoreview.analysis.detector import Detector

            if self._detector is None or self._detector.file.card != file.card:
                self._detector = Detector(file)
            return call(self._detector, source)

        def with_file(file: DetectorFile) -> None:
            self._pictures.load_source(
                image, lambda source: self.worker.run(lambda: run(file, source), then, otherwise), otherwise
            )

        self._session.read_or(choose, with_file, otherwise)

    def _advance(self) -> None:
        """One step at a time, so that paging through images builds no queue."""
        image = self._selection.image
        if self._busy or image is None or image == self._given_up_on:
            return
        self.problem, self._given_up_on = "", None
        cells = list(self._session.snapshot.cells_of(image.id).values())
        wanted = {cell.id: _version(cell) for cell in cells if cell.measurements}
        job_draws_them = self._runner.running and isinstance(self._runner.job, jobs.DetectJob | jobs.MeasureJob)
        if wanted != self._shown:
            self._load(image, cells, wanted)
        elif len(wanted) < len(cells) and not job_draws_them:
            self._draw(image, [cell for cell in cells if cell.id not in wanted])

    def _load(self, image: Image, cells: list[Cell], wanted: dict[int, object]) -> None:
        before = self._loaded

        def trace(masks: Mapping[int, Mask]) -> tuple[dict[int, _Loaded], list[QPolygonF]]:
            loaded = {
                key: before[key]
                if key in before and before[key].version == version
                else _Loaded(version, masks[key], shape_of(masks[key]))
                for key, version in wanted.items()
                if key in masks
            }
            clustered = [
                cell.id for cell in cells if cell.id in loaded and cell.measurements and cell.measurements.in_cluster
            ]
            return loaded, cluster_hulls({key: masks[key] for key in clustered})

        def traced(result: tuple[dict[int, _Loaded], list[QPolygonF]]) -> None:
            (self._loaded, self.clusters), self._shown = result, wanted
            self._step_ended()

        def failed(error: Exception) -> None:
            self._give_up(image, error)

        self._busy = True
        self._session.read_or(
            lambda project: project.masks(image.id),
            lambda masks: self.worker.run(lambda: trace(masks), traced, failed),
            failed,
        )

    def _draw(self, image: Image, cells: list[Cell]) -> None:
        selected = self._selection.cell or cells[0]
        cells = sorted(cells, key=lambda cell: abs(cell.x - selected.x) + abs(cell.y - selected.y))[:_CELLS_AT_ONCE]
        others = {key: each.mask for key, each in self._loaded.items()}
        size = next((c.found_size for c in self._session.snapshot.cells_of(image.id).values() if c.found_size), None)

        def draw(detector: "Detector", source: "ImageSource") -> tuple[list[tuple[Cell, Outline]], str]:
            from cytoreview.workflows.measure import outline_cells

            return finish(outline_cells(detector, source, image, cells, others, size)), detector.file.card.uid

        def keep(drawn: tuple[list[tuple[Cell, Outline]], str]) -> None:
            def store(project: Project) -> Touched:
                project.store_model_outlines(*drawn)
                return Touched(frozenset(cell.id for cell in cells))

            self._session.write_quietly(store, self._step_ended, failed)

        def failed(error: Exception) -> None:
            self._give_up(image, error)

        self._busy = True
        self.with_detector(image, detector_file, draw, keep, failed)

    def _give_up(self, image: Image, error: Exception) -> None:
        self._given_up_on, self.problem = image, explain(error)
        self._step_ended()

    def _step_ended(self) -> None:
        self._busy = False
        self._advance()
        self.changed.emit()
