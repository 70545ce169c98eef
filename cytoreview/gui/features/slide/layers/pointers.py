"""The arrowheads that point at flagged and unfamiliar cells, as in a textbook's figures, from where no nucleus lies."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, QTimer, Signal
from PySide6.QtGui import QPainter

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.image_tiles import Pyramid
from cytoreview.gui.cells.mark_cache import MarkCache
from cytoreview.gui.features.slide.layers.dots import corners
from cytoreview.gui.features.slide.layers.free_places import POINT, Nuclei, Places, find_places
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import nucleus_radii, typical_nucleus

_MARGIN = 0.25  # of the view, on each side, to pan into
_ZOOM_TOLERANCE = 0.02  # in the zoom's logarithm
_REST_MS = 80
_SPACING = 20  # screen pixels, the side of a square that holds one pointer of each sign at most
_SMALL_NUCLEI = 9  # screen pixels across, under which pointers are small too


class _Placing(NamedTuple):
    image_id: int
    area: QRectF
    zoom: float
    size: int
    places: Places


class Pointers(QObject):
    """The places are found in the background, for every cell around the view. Until then, the last ones stand in."""

    changed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._marks = MarkCache()
        self._placing: _Placing | None = None
        self._placed_nuclei = np.zeros((0, 3))
        self._is_busy = False
        self._is_stale = False
        self._last_zoom = 1.0
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self.changed)
        context.session.cells_changed.connect(self._expire_if_moved)
        context.session.project_changed.connect(self._expire)
        context.outlines.changed.connect(self._expire)

    def look_at(self, image: Image, pyramid: Pyramid, view: QRectF, zoom: float) -> None:
        if self._placing and self._placing.image_id != image.id:
            self._placing = None
        is_zooming = not math.isclose(zoom, self._last_zoom, rel_tol=1e-3)
        self._last_zoom = zoom
        if is_zooming and self._placing:  # places for a zoom that is passing by would only slow its frames
            self._rest.start()
            return
        if self._is_busy or self._is_placed_for(view & pyramid.whole, zoom):
            return
        x = view.width() * _MARGIN
        y = view.height() * _MARGIN
        area = QRectF((view.adjusted(-x, -y, x, y) & pyramid.whole).toAlignedRect())
        if area.isEmpty():
            return
        are_small = typical_nucleus(self._context.session.snapshot, image) * zoom < _SMALL_NUCLEI
        size = marks.SMALL_POINTER if are_small else marks.POINTER
        nuclei = self._nuclei_in(image, area)

        def placed(places: Places) -> None:
            self._placing = _Placing(image.id, area, zoom, size, places)
            self._placed_nuclei = np.column_stack([nuclei.centres, nuclei.radii])
            self._is_busy = False
            self.changed.emit()

        def failed(error: Exception) -> None:
            """The tiles say why the picture cannot be read."""
            nowhere = np.full_like(nuclei.centres, np.nan)
            placed(Places(nuclei.ids, nowhere, np.zeros_like(nuclei.ids), nowhere))

        self._is_busy = True
        self._is_stale = False
        latest(self, self._context.searches, _placer(nuclei, pyramid, area, zoom, size), placed, failed)

    def draw(self, painter: QPainter, sign: marks.Sign, ids: Ids, view: QRectF, zoom: float) -> None:
        """Where several pointers would lie on one another, one stands for them all."""
        placing = self._placing
        if placing is None or not len(ids):
            return
        rows = np.flatnonzero(np.isin(placing.places.ids, ids) & ~np.isnan(placing.places.pointers[:, 0]))
        places = placing.places.pointers[rows]
        squares = (places * placing.zoom // _SPACING).astype(np.int64)
        _, apart = np.unique(squares[:, 0] << 32 | squares[:, 1], return_index=True)
        centres = np.rint((places[apart] - (view.left(), view.top())) * zoom).astype(int)
        directions = placing.places.directions[rows[apart]]
        for direction in np.unique(directions).tolist():
            self._marks.pointer(painter, sign, direction, placing.size, centres[directions == direction].tolist())

    def caption_place(self, cell_id: int) -> QPointF | None:
        """In the image's pixels. None where there is no room near the cell."""
        if self._placing is None:
            return None
        places = self._placing.places
        rows = np.flatnonzero(places.ids == cell_id)
        if not len(rows):
            return None
        x, y = places.captions[rows[0]].tolist()
        return None if math.isnan(x) else QPointF(x, y)

    def _is_placed_for(self, shown: QRectF, zoom: float) -> bool:
        placing = self._placing
        if placing is None or self._is_stale:
            return False
        return placing.area.contains(shown) and abs(math.log(zoom / placing.zoom)) < _ZOOM_TOLERANCE

    def _nuclei_in(self, image: Image, area: QRectF) -> Nuclei:
        snapshot = self._context.session.snapshot
        ids = np.sort(snapshot.map_of(image.id).within(corners(area)))
        centres = np.column_stack([snapshot.columns.x[ids], snapshot.columns.y[ids]])
        return Nuclei(ids, centres, nucleus_radii(snapshot, image, ids), self._context.outlines.masks())

    def _expire_if_moved(self) -> None:
        """A label changes no place, and must not cost a new search for them."""
        placing = self._placing
        image = self._context.session.snapshot.images.get(placing.image_id) if placing else None
        if placing is None or image is None:
            return
        nuclei = self._nuclei_in(image, placing.area)
        if not np.array_equal(np.column_stack([nuclei.centres, nuclei.radii]), self._placed_nuclei):
            self._expire()

    def _expire(self) -> None:
        self._is_stale = True
        self.changed.emit()


def _placer(nuclei: Nuclei, pyramid: Pyramid, area: QRectF, zoom: float, size: int) -> Callable[[], Places]:
    def place() -> Places:
        from cytoreview.imaging.source import Region

        region = Region(round(area.left()), round(area.top()), round(area.width()), round(area.height()))
        width = max(round(region.width * zoom / POINT), 1)
        height = max(round(region.height * zoom / POINT), 1)
        green = pyramid.source.read_scaled(region, width, height)[..., 1]  # in which haematoxylin is darkest
        return find_places(nuclei, region, green, zoom, size + 2)

    return place
