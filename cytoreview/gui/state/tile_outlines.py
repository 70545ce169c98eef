"""The stored outline of any one cell, for tiles, which come from many images at once."""

from cachetools import LRUCache
from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.outline_cache import version_of
from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.latest import ignore
from cytoreview.gui.widgets.outline_shapes import Shape, shape_of
from cytoreview.project.records import Cell
from cytoreview.project.store import Project

_KEPT = 1000


def read_shape(project: Project, cell: Cell) -> Shape | None:
    mask = project.masks(cell.image_id, [cell.id]).get(cell.id)
    return shape_of(mask) if mask else None


class TileOutlines(QObject):
    loaded = Signal(int)  # the cell's id

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._shapes: LRUCache[object, Shape | None] = LRUCache(_KEPT)

    def shape(self, cell: Cell) -> Shape | None:
        """None if it has no outline, or until that is `loaded`."""
        if cell.outline_origin is None:
            return None
        key = (cell.id, version_of(cell))

        def keep(shape: Shape | None) -> None:
            self._shapes[key] = shape
            self.loaded.emit(cell.id)

        if key not in self._shapes:
            self._shapes[key] = None
            self._session.read(lambda project: read_shape(project, cell), keep, ignore)
        return self._shapes[key]
