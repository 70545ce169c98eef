"""The picture of an image, as tiles that load in the background from the level that suits the zoom."""

import itertools
import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cachetools import LRUCache
from PySide6.QtCore import QObject, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QPainter

from cytoreview.errors import explain
from cytoreview.gui.state.display import Display
from cytoreview.gui.state.image_cache import to_qimage
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.tasks.worker import Worker

if TYPE_CHECKING:
    from cytoreview.imaging.source import ImageSource

_SIDE = 512
_MOST_READ = 4096  # stored pixels a side, for one tile
_SLIDE_TOP_SIDE = 1024  # pixels at the coarsest level
_CAMERA_TOP_SIDE = 2048  # a camera image is shown only once that level is ready, as one tile
_DAMAGED = "#c0392b"
_CACHED_BYTES = 150_000_000
_LOADING_AT_ONCE = 2


class Key(NamedTuple):
    """Each level is half as wide as the one before."""

    plane: int
    level: int
    column: int
    row: int


class Pyramid:
    """How one plane divides into tiles. Make it, and call `read`, off the GUI thread."""

    def __init__(self, source: "ImageSource", plane: int) -> None:
        self.source = source.tolerant()
        self.plane = plane
        self.whole = QRectF(0, 0, source.width, source.height)
        top_side = _SLIDE_TOP_SIDE if source.is_slide else _CAMERA_TOP_SIDE
        self.top = max(math.ceil(math.log2(max(source.width, source.height) / top_side)), 0)  # the coarsest level
        self.spans = [_tile_span(source, level) for level in range(self.top + 1)]
        self.ready: dict[Key, QImage] = {}
        if not source.is_slide:
            self.spans[self.top] = top_side << self.top
            self.ready = {key: self.read(key) for key in self.keys(self.top, self.whole)}

    def level_for(self, zoom: float) -> int:
        """`zoom` is the screen's own pixels for each of the image's. A tile may be enlarged a little."""
        level = math.floor(-math.log2(zoom) + 0.3)
        return min(max(level, 0), self.top)

    def keys(self, level: int, area: QRectF) -> list[Key]:
        area = area & self.whole
        span = self.spans[level]
        rows = range(int(area.top() // span), math.ceil(area.bottom() / span))
        columns = range(int(area.left() // span), math.ceil(area.right() / span))
        return [Key(self.plane, level, column, row) for row, column in itertools.product(rows, columns)]

    def area(self, key: Key) -> QRectF:
        span = self.spans[key.level]
        return QRectF(key.column * span, key.row * span, span, span) & self.whole

    def coarser(self, key: Key) -> list[Key]:
        x = key.column * self.spans[key.level]
        y = key.row * self.spans[key.level]
        levels = range(key.level + 1, self.top + 1)
        return [Key(self.plane, level, x // self.spans[level], y // self.spans[level]) for level in levels]

    def read(self, key: Key) -> QImage:
        from cytoreview.imaging.source import Region

        area = self.area(key)
        region = Region(round(area.left()), round(area.top()), round(area.width()), round(area.height()))
        width = max(round(region.width / 2**key.level), 1)
        height = max(round(region.height / 2**key.level), 1)
        return to_qimage(self.source.read_scaled(region, width, height))


def _tile_span(source: "ImageSource", level: int) -> int:
    """The side of a tile, in the image's pixels.

    Where the file has no level nearby, tiles cover less, so that each is quick and the picture builds up.
    """
    downsample = max(each for each in source.downsamples if each <= 2**level * 1.02)
    return min(_SIDE << level, _MOST_READ << round(math.log2(downsample)))


class Tiles(QObject):
    changed = Signal()
    overview_changed = Signal()
    failed = Signal(str)

    def __init__(self, worker: Worker, display: Display, parent: QObject) -> None:
        super().__init__(parent)
        self._display = display
        display.changed.connect(self.changed)
        display.changed.connect(self.overview_changed)
        self._worker = worker
        self.pyramid: Pyramid | None = None
        self.is_sharp = False  # the last frame had every tile that it wanted
        self._plane_before = 0
        self._tiles: LRUCache[Key, QImage] = LRUCache(_CACHED_BYTES, getsizeof=QImage.sizeInBytes)
        # The coarsest level is kept apart from the cache, since the overview needs all of it. None until loaded.
        self._overview: dict[Key, QImage | None] = {}
        self._wanted: list[Key] = []
        self._loading: set[Key] = set()

    def show(self, pyramid: Pyramid | None, *, same_image: bool = False) -> None:
        """The tiles of the same image's other planes are kept, to stand in and for the way back."""
        if same_image:
            self._tiles.update({key: tile for key, tile in self._overview.items() if tile is not None})
        else:
            self._tiles.clear()
        for key in self._loading:
            withdraw(self, topic=str(key))
        self._loading = set()
        self._wanted = []
        self._plane_before = self.pyramid.plane if self.pyramid else 0
        self.pyramid = pyramid
        self.is_sharp = False
        self._overview = {}
        if pyramid:
            self._overview = {key: self._tiles.pop(key, None) for key in pyramid.keys(pyramid.top, pyramid.whole)}
            self._overview.update(pyramid.ready)
        self.overview_changed.emit()

    def paint(self, painter: QPainter, view: QRectF, zoom: float) -> None:
        """`view` is in the image's pixels, and fills the painter from its origin. Asks for what is missing."""
        pyramid = self.pyramid
        if pyramid is None:
            return
        level = pyramid.level_for(zoom * painter.device().devicePixelRatioF())
        missing = self._paint_level(painter, pyramid, level, view, zoom)
        _hatch_damage(painter, pyramid, view, zoom)
        self._wanted = sorted(missing, key=lambda key: (pyramid.area(key).center() - view.center()).manhattanLength())
        self.is_sharp = not missing
        self._load_next()

    def paint_overview(self, painter: QPainter, view: QRectF, zoom: float) -> None:
        if self.pyramid:
            self._paint_level(painter, self.pyramid, self.pyramid.top, view, zoom)

    def _tile(self, key: Key) -> QImage | None:
        if key in self._overview:
            return self._overview[key]
        return self._tiles.get(key)

    def _paint_level(self, painter: QPainter, pyramid: Pyramid, level: int, view: QRectF, zoom: float) -> list[Key]:
        """Returns the tiles that are missing. The plane that was shown before, or a coarser level, stands in."""
        missing = []
        for key in pyramid.keys(level, view):
            candidates = [key]
            if self._tile(key) is None:
                missing.append(key)
                candidates = [key._replace(plane=self._plane_before), *pyramid.coarser(key)]
            area = pyramid.area(key)
            for candidate in candidates:
                tile = self._tile(candidate)
                if tile is not None:
                    part = _part_of(tile, pyramid.area(candidate), area)
                    painter.drawImage(QRectF(_on_screen(area, view, zoom)), self._display.shown(tile), part)
                    break
        return missing

    def _load_next(self) -> None:
        for key in itertools.chain(self._wanted, self._overview):
            if self.pyramid is None or len(self._loading) >= _LOADING_AT_ONCE:
                return
            if self._tile(key) is None and key not in self._loading:
                self._loading.add(key)
                read = partial(self.pyramid.read, key)
                latest(self, self._worker, read, partial(self._loaded, key), self._failed, topic=str(key))

    def _loaded(self, key: Key, tile: QImage) -> None:
        withdraw(self, topic=str(key))  # or a topic would be remembered for every tile of the slide
        self._loading.discard(key)
        if key in self._overview:
            self._overview[key] = tile
            self.overview_changed.emit()
        else:
            self._tiles[key] = tile
        self._load_next()
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        self.failed.emit(explain(error))


def _hatch_damage(painter: QPainter, pyramid: Pyramid, view: QRectF, zoom: float) -> None:
    for region in pyramid.source.damaged.copy():  # the loading thread adds to it
        area = QRectF(*region) & pyramid.whole
        if view.intersects(area):
            painter.fillRect(_on_screen(area, view, zoom), QBrush(QColor(_DAMAGED), Qt.BrushStyle.DiagCrossPattern))


def _part_of(tile: QImage, tile_area: QRectF, area: QRectF) -> QRectF:
    """Where an area of the image lies in the pixels of a tile that covers it."""
    across = tile.width() / tile_area.width()
    down = tile.height() / tile_area.height()
    corner = area.topLeft() - tile_area.topLeft()
    return QRectF(corner.x() * across, corner.y() * down, area.width() * across, area.height() * down)


def _on_screen(area: QRectF, view: QRectF, zoom: float) -> QRect:
    """In whole pixels, so that no seam shows between two tiles."""
    first = ((area.topLeft() - view.topLeft()) * zoom).toPoint()
    last = ((area.bottomRight() - view.topLeft()) * zoom).toPoint()
    return QRect(first.x(), first.y(), last.x() - first.x(), last.y() - first.y())
