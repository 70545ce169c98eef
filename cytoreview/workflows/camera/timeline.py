"""Remembers which case the camera's pictures were for at each moment, since a picture is whole only later."""

import math
from bisect import bisect_right
from typing import NamedTuple

from cytoreview.workflows.camera.spec import Destination

# Two looks at a folder are closer than this unless it was out of reach. Nobody changes the slide in that time.
_ONE_MOMENT_SECONDS = 2.0


class Span(NamedTuple):
    """The times between which a picture was taken, by the monotonic clock."""

    earliest: float
    latest: float


class Timeline:
    def __init__(self) -> None:
        self._times = [-math.inf]
        self._destinations: list[Destination | str | None] = [None]

    def set(self, time: float, destination: Destination | str | None) -> None:
        """From this time on. In place of a case, a sentence can say why pictures wait."""
        if destination != self._destinations[-1]:
            self._times.append(time)
            self._destinations.append(destination)

    def destination_during(self, span: Span) -> Destination | str | None:
        """None unless there is no doubt."""
        first = bisect_right(self._times, span.earliest) - 1
        last = bisect_right(self._times, span.latest) - 1
        if first == last or span.latest - span.earliest <= _ONE_MOMENT_SECONDS:
            return self._destinations[last]
        return None
