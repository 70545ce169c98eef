"""The part of an image that is searched for cells, going by the regions that were drawn on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cytoreview.project.notebook import Entry, Notebook, Purpose, Region
from cytoreview.project.records import Image

if TYPE_CHECKING:
    from shapely import Geometry

_LEAST_LEFT_OUT = 0.001  # so that a small region never rounds to nothing


class SearchArea:
    """The regions to search, or else the whole image, less the regions to leave out."""

    def __init__(self, image: Image, notebook: Notebook) -> None:
        import shapely

        regions = notebook.regions_on(image.id)
        self.region_uids = region_uids(notebook, image)
        whole = shapely.box(image.layout.left, image.layout.top, image.width, image.height)
        wanted = _union(regions, "search")
        self._shape = (whole if wanted.is_empty else whole & wanted) - _union(regions, "leave out")
        shapely.prepare(self._shape)
        self.left_out: float = 1 - self._shape.area / whole.area
        if self.left_out > 0:
            self.left_out = max(round(self.left_out, 3), _LEAST_LEFT_OUT)

    def holds(self, x: float, y: float) -> bool:
        import shapely

        return not self.region_uids or bool(shapely.intersects_xy(self._shape, x, y))

    def meets(self, left: float, top: float, right: float, bottom: float) -> bool:
        import shapely

        return bool(self._shape.intersects(shapely.box(left, top, right, bottom)))


def region_uids(notebook: Notebook, image: Image) -> tuple[str, ...]:
    return tuple(sorted(each.uid for each in notebook.regions_on(image.id)))


def has_other_regions_than_searched(notebook: Notebook, image: Image) -> bool:
    searched = image.search.regions if image.search else ()
    return region_uids(notebook, image) != searched


def _union(regions: Sequence[Entry[Region]], purpose: Purpose) -> "Geometry":
    import shapely

    # A line drawn by hand often crosses itself.
    polygons = [shapely.Polygon(each.content.corners) for each in regions if each.content.purpose == purpose]
    return shapely.union_all([shapely.make_valid(polygon).buffer(0) for polygon in polygons])
