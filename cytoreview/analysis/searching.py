"""Searches every plane of an image for nuclei."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.finding import Nucleus, Tile, distinct, find_nuclei
from cytoreview.analysis.focus import in_focus
from cytoreview.imaging.source import ImageSource, Region
from training.events import Work, as_part_of

COARSEST_MPP = 1.2
_BAND = 8  # typical diameters


class Found(NamedTuple):
    typical: float
    nuclei: list[Nucleus]
    damaged: set[Region]
    carpets: list[Nucleus]  # white and red cells that are counted, and are not among the `nuclei`


def search(
    detector: Detector,
    first: ImageSource,
    open_plane: Callable[[int], ImageSource],
    typical: float,
    threshold: float,
    tiles: Sequence[Tile] | None = None,
    *,
    typed: bool = True,
) -> Work[Found]:
    """`typical` is an ordinary nucleus's diameter. With `tiles`, only those are searched.

    Unless `typed`, as for a project with classes of its own, every epithelial nucleus is listed, with no type.
    """
    depth = first.depth
    damaged = set[Region]()

    def plane(number: int) -> ImageSource:
        source = open_plane(number) if number else first
        source = source.tolerant()
        source.damaged = damaged
        return source

    nuclei = []
    for number in range(depth):
        work = find_nuclei(detector, plane(number), typical, threshold, tiles, typed=typed)
        nuclei += yield from as_part_of(work, "Finding cells", start=100 * number, share=100, total=100 * depth)
    if depth > 1:
        nuclei = distinct(nuclei, first.width, first.height, typical)
    listed = [each for each in nuclei if not each.is_in_carpet]
    carpets = [each for each in nuclei if each.is_in_carpet]
    if depth > 1:
        listed = in_focus(listed, map(plane, range(depth)), typical)
    return Found(typical, listed, damaged, carpets)


def middle_plane(first: ImageSource, open_plane: Callable[[int], ImageSource]) -> ImageSource:
    """The best guess at focus, which judging the scale or the picture's quality needs."""
    return open_plane(first.depth // 2) if first.depth > 1 else first


def in_reading_order(nuclei: Iterable[Nucleus], typical: float) -> list[Nucleus]:
    """To and fro, in bands from the top. A reader steps through cells in the order in which they were added."""

    def position(nucleus: Nucleus) -> tuple[float, float]:
        band = nucleus.y // (_BAND * typical)
        runs_leftwards = band % 2 == 1
        return band, -nucleus.x if runs_leftwards else nucleus.x

    return sorted(nuclei, key=position)
