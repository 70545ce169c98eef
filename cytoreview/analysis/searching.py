"""Searches every plane of an image for nuclei, at a scale that is known or guessed."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.finding import Nucleus, Tile, distinct, find_nuclei
from cytoreview.analysis.focus import in_focus
from cytoreview.analysis.scale import own_typical
from cytoreview.imaging.source import ImageSource, Region
from training.events import Work, as_part_of

COARSEST_MPP = 1.2
_BAND = 8  # typical diameters


class Found(NamedTuple):
    typical: float
    nuclei: list[Nucleus]
    damaged: set[Region]


def search(
    detector: Detector,
    first: ImageSource,
    open_plane: Callable[[int], ImageSource],
    known: float | None,
    guessed: float | None,
    threshold: float,
    tiles: Sequence[Tile] | None = None,
) -> Work[Found]:
    """`known` or `guessed` is a typical nucleus's diameter. With `tiles`, only those are searched."""
    depth, damaged, typical = first.depth, set[Region](), known or guessed
    assert typical is not None

    def plane(number: int) -> ImageSource:
        source = (open_plane(number) if number else first).tolerant()
        source.damaged = damaged
        return source

    def on(source: ImageSource, size: float, done: int) -> Work[list[Nucleus]]:
        work = find_nuclei(detector, source, size, threshold, tiles)
        return as_part_of(work, "Finding cells", 100 * done, 100, 100 * depth)

    # The middle of a stack is its best guess at focus, which judging the scale needs.
    middle = plane(depth // 2)
    nuclei = yield from on(middle, typical, 0)
    if not known and (own := own_typical(detector, middle, nuclei, typical)):  # one camera can have several lenses
        typical, nuclei = own, (yield from on(middle, own, 0))
    for done, number in enumerate(sorted(set(range(depth)) - {depth // 2}), start=1):
        nuclei += yield from on(plane(number), typical, done)
    if depth > 1:
        nuclei = in_focus(distinct(nuclei, first.width, first.height, typical), map(plane, range(depth)), typical)
    return Found(typical, nuclei, damaged)


def in_reading_order(nuclei: Iterable[Nucleus], typical: float) -> list[Nucleus]:
    """To and fro, in bands from the top. A reader steps through cells in the order in which they were added."""
    return sorted(nuclei, key=lambda each: (band := each.y // (_BAND * typical), each.x * (-1) ** band))
