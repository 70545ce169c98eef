"""What every way of fitting a network hands back."""

from collections.abc import Sequence
from typing import NamedTuple

from training.events import Epoch, Event, Progress
from training.runtime.exits import Weights
from training.runtime.graph import Array
from training.stats.calibration import Integers


class FittedLogits(NamedTuple):
    """Logits are (cells, exits + 1, outputs)."""

    held_out_cells: Integers  # positions in the crop set
    held_out: Array  # for those cells, from weights that had not trained on them. Calibration uses these.
    final: Array  # the finished network's, for every cell


class FittedNetwork(NamedTuple):
    """A fit that has taken the pixel statistics on its way hands them on too."""

    weights: Weights
    logits: FittedLogits
    statistics: Array | None = None  # of every cell
    varied_statistics: Sequence[Array] = ()  # of each varied view of the training and validation cells


def without_curves(event: Event) -> Event:
    """For a fit beside the one whose learning curves, and whose training phase, are shown."""
    is_training = isinstance(event, Progress) and event.phase == "training"
    if is_training or isinstance(event, Epoch):
        return Progress("Preparing the exits")
    return event
