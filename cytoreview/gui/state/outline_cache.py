"""The outlines of the open image, ready to draw. Cells that have none yet get one in the background.

On a slide, that holds only for the cells in view and around the selected one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QPolygonF

from cytoreview.errors import explain
from cytoreview.gui.state.image_cache import Pictures
from cytoreview.gui.state.jobs import Jobs
from cytoreview.gui.state.selection import Selection
from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.worker import Worker
from cytoreview.gui.widgets.outline_shapes import Shape, outline_of_group, shape_of
from cytoreview.outline import Mask, Outline
from cytoreview.project.cell_columns import Ids
from cytoreview.project.cell_map import Rectangle
from cytoreview.project.records import Cell, Image, Touched
from cytoreview.project.snapshot import MANY_CELLS, NO_IDS
from cytoreview.project.store import Project
from cytoreview.workflows.detection.detectors import detector_file
from cytoreview.workflows.detection.spec import DETECT, MEASURE
from training.detector.file import DetectorFile
from training.events import finish

if TYPE_CHECKING:
    from cytoreview.analysis.detector import Detector
    from cytoreview.imaging.source import ImageSource

_Result = TypeVar("_Result")
_CELLS_AT_ONCE = 64
_ALL_UP_TO = 4000  # cells on an image
_MOST_IN_VIEW = 400
_AROUND_SELECTED = 16
_REACH = 600
_UNREADABLE = "This part of the slide cannot be read."


@dataclass(frozen=True, eq=False)
class _Loaded:
    version: object
    mask: Mask
    shape: Shape


def version_of(cell: Cell) -> object:
    """It changes whenever the cell's outline does."""
    return cell.x, cell.y, cell.outline_origin, cell.measurements


class Outlines(QObject):
    changed = Signal()
    toggled = Signal()

    def __init__(self, session: Session, selection: Selection, pictures: Pictures, jobs: Jobs) -> None:
        super().__init__(session)
        self._session = session
        self._selection = selection
        self._pictures = pictures
        self._jobs = jobs
        self.worker = Worker("analysis", self)
        self.visible = False  # for every cell. The selected one always shows its own.
        self.problem = ""
        self.clusters: list[QPolygonF] = []
        self._loaded: dict[int, _Loaded] = {}
        self._shown: set[int] | None = set()  # what was asked for last
        self._view: Rectangle | None = None
        self._unreadable: set[int] = set()
        self._busy = False
        self._given_up_on: Image | None = None
        self._detector: Detector | None = None  # touched by the worker alone
        selection.changed.connect(self._advance)
        session.cells_changed.connect(self._forget_changed)
        session.project_changed.connect(self.retry)
        self._advance()

    def toggle(self) -> None:
        self.visible = not self.visible
        self.toggled.emit()
        self.changed.emit()

    def shape(self, cell_id: int) -> Shape | None:
        loaded = self._loaded.get(cell_id)
        return loaded.shape if loaded else None

    def masks(self) -> dict[int, Mask]:
        return {cell_id: loaded.mask for cell_id, loaded in self._loaded.items()}

    def absence(self, cell_id: int) -> str:
        """Why a cell has no outline."""
        return _UNREADABLE if cell_id in self._unreadable else self.problem or "Outlining…"

    def look_at(self, view: Rectangle | None) -> None:
        self._view = view
        self._advance()

    def retry(self) -> None:
        self._given_up_on = None
        self._unreadable.clear()
        self._forget_changed(list(self._loaded))

    def with_detector(
        self,
        image: Image,
        plane: int,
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
                image, plane, lambda source: self.worker.run(lambda: run(file, source), then, otherwise), otherwise
            )

        self._session.read(choose, with_file, otherwise)

    def _forget_changed(self, cell_ids: Collection[int]) -> None:
        self._drop_stale(cell_ids)
        self._advance()

    def _drop_stale(self, cell_ids: Collection[int]) -> None:
        snapshot = self._session.snapshot
        known = [each for each in cell_ids if each in self._loaded]
        current = {cell.id: version_of(cell) for cell in snapshot.cells.records(snapshot.present(known))}
        for key in known:
            if current.get(key) != self._loaded[key].version:
                del self._loaded[key]
                self._shown = None

    def _wanted(self, image: Image) -> Ids:
        snapshot = self._session.snapshot
        selected = self._selection.cell
        ids = snapshot.cells_of(image.id).ids
        if len(ids) <= _ALL_UP_TO and not image.layout.is_slide:
            return ids
        cells = snapshot.map_of(image.id)
        near = cells.nearest(selected.x, selected.y, _REACH, _AROUND_SELECTED) if selected else NO_IDS
        shown = cells.within(self._view) if self._view and cells.most_within(self._view) < MANY_CELLS else NO_IDS
        return np.union1d(near, shown) if len(shown) <= _MOST_IN_VIEW else near

    def _advance(self) -> None:
        """One step at a time, so that paging through images builds no queue."""
        image = self._selection.image
        if self._busy or image is None or image == self._given_up_on:
            return
        self.problem = ""
        self._given_up_on = None
        ids = self._wanted(image)
        is_outlined = self._session.snapshot.columns.outline_origin[ids] > 0
        outlined = set(ids[is_outlined].tolist())
        bare = set(ids[~is_outlined & self._are_worth_outlining(ids)].tolist()) - self._unreadable
        job_draws_them = self._jobs.is_running(DETECT, MEASURE)
        if self._shown is None or not outlined <= self._shown:
            self._load(image, outlined)
        elif bare and not job_draws_them:
            self._draw(image, np.array(sorted(bare)))

    def _are_worth_outlining(self, ids: Ids) -> NDArray[np.bool_]:
        """White cells, red cells and debris get an outline only when the reader looks at one."""
        return self._session.snapshot.are_epithelial(ids) | np.isin(ids, self._selection.ids[-1:])

    def _load(self, image: Image, wanted: set[int]) -> None:
        snapshot = self._session.snapshot
        kept = {key: each for key, each in self._loaded.items() if key in wanted}
        new = {cell.id: version_of(cell) for cell in snapshot.cells.records(snapshot.present(wanted - kept.keys()))}
        ids = snapshot.present(wanted)
        worksheets = self._session.worksheets

        def trace(masks: Mapping[int, Mask]) -> tuple[dict[int, _Loaded], list[QPolygonF]]:
            loaded = kept | {key: _Loaded(new[key], mask, shape_of(mask)) for key, mask in masks.items()}
            groups = defaultdict(list)
            for cell_id, group in zip(ids.tolist(), worksheets.cluster_ids(ids).tolist(), strict=True):
                if group and cell_id in loaded:
                    groups[group].append(loaded[cell_id].mask)
            return loaded, [outline_of_group(members) for members in groups.values()]

        def traced(result: tuple[dict[int, _Loaded], list[QPolygonF]]) -> None:
            changed_meanwhile = [key for key in result[0] if key not in self._loaded]
            (self._loaded, self.clusters) = result
            self._shown = wanted
            self._drop_stale(changed_meanwhile)
            self._step_ended()

        def failed(error: Exception) -> None:
            self._give_up(image, error)

        self._busy = True
        self._session.read(
            lambda project: project.masks(image.id, new),
            lambda masks: self.worker.run(lambda: trace(masks), traced, failed),
            failed,
        )

    def _draw(self, image: Image, ids: Ids) -> None:
        snapshot = self._session.snapshot
        columns = self._session.snapshot.columns
        selected = self._selection.cell or snapshot.cells[ids[0]]
        ids = ids[np.argsort(abs(columns.x[ids] - selected.x) + abs(columns.y[ids] - selected.y), kind="stable")]
        plane = int(columns.plane[ids[0]])
        cells = columns.cells(ids[columns.plane[ids] == plane][:_CELLS_AT_ONCE])
        others = {key: each.mask for key, each in self._loaded.items() if columns.plane[key] == plane}
        size = snapshot.found_size(image.id)
        is_paris = snapshot.settings.scheme.is_paris

        def draw(detector: "Detector", source: "ImageSource") -> tuple[list[tuple[Cell, Outline]], str]:
            from cytoreview.workflows.detection.measure import outline_cells

            work = outline_cells(detector, source.tolerant(), image, cells, others, size, typed=is_paris)
            return finish(work), detector.file.card.uid

        def keep(drawn: tuple[list[tuple[Cell, Outline]], str]) -> None:
            def store(project: Project) -> Touched:
                project.store_model_outlines(*drawn)
                return Touched(frozenset(cell.id for cell in cells))

            self._unreadable |= {cell.id for cell in cells} - {cell.id for cell, _ in drawn[0]}
            self._session.write_quietly(store, self._step_ended, failed)

        def failed(error: Exception) -> None:
            self._give_up(image, error)

        self._busy = True
        self.with_detector(image, plane, detector_file, draw, keep, failed)

    def _give_up(self, image: Image, error: Exception) -> None:
        self._given_up_on = image
        self.problem = explain(error)
        self._step_ended()

    def _step_ended(self) -> None:
        self._busy = False
        self._advance()
        self.changed.emit()
