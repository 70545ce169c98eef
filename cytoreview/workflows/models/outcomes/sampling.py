"""Cuts a bounded sample of cells out of a case's images, and takes their features. Screening does the same."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cytoreview.analysis.background import background_of
from cytoreview.imaging.source import ImageSource
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import box_at
from cytoreview.workflows.common.cropping import cut_boxes, white_for
from training.card import Source
from training.outcomes.samples import MOST_CELLS, Sample, thin
from training.outcomes.sampling import promise_of, take_sample
from training.runtime.network import Features
from training.runtime.pixel_features import Crops
from training.stats.calibration import Floats, Integers

_MOST_CANDIDATES = 4096
_IMAGES_LOOKED_AT = 3
_BAND = 1024  # pixels. A slide is read band by band, so that its tiles are decoded once.

Opener = Callable[[Image, int], ImageSource]  # of an image's plane


class Candidates(NamedTuple):
    """Epithelial cells, with a row for each."""

    cells: Integers  # the numbers that their sample will have for them
    image: Integers  # the position among the case's images
    plane: Integers
    x: Floats
    y: Floats
    sureness: Floats
    stands_for: Floats

    def drawn(self) -> "Candidates":
        """A fair sample of a bounded size, in the order of reading."""
        rows = np.random.default_rng(0).permutation(len(self.cells))[:_MOST_CANDIDATES]
        rows = rows[np.lexsort((self.x[rows], self.y[rows] // _BAND, self.plane[rows], self.image[rows]))]
        drawn = Candidates._make(column[rows] for column in self)
        return drawn._replace(stands_for=drawn.stands_for * len(self.cells) / len(rows))

    def first(self, count: int) -> "Candidates":
        return Candidates._make(column[:count] for column in self)


def cut_candidates(
    images: Sequence[Image], cells: Candidates, source: Source, size: int, open_plane: Opener
) -> tuple[Crops, Floats]:
    """The crops of `drawn` cells, and the look of the case's background and stain. Damage raises `UserError`."""
    crops = np.empty((len(cells.cells), size, size, 3), np.uint8)
    looks: list[list[float]] = []
    for position, plane in np.unique(np.column_stack([cells.image, cells.plane]), axis=0).tolist():
        image = images[position]
        pixels = open_plane(image, plane)
        rows = np.flatnonzero((cells.image == position) & (cells.plane == plane))
        boxes = np.array([box_at(cells.x[row], cells.y[row], image, source) for row in rows])
        _, own_crops, problem = cut_boxes(pixels, boxes, size, white_for(image, pixels, source))
        if problem:
            raise problem
        crops[rows] = own_crops
        if len(looks) < _IMAGES_LOOKED_AT:
            looks.append(_look_of(image, pixels))
    return crops, np.mean(looks, axis=0)


def sample_cells(
    images: Sequence[Image], cells: Candidates, source: Source, features: Features, open_plane: Opener
) -> Sample:
    crops, look = cut_candidates(images, cells, source, features.recipe.input_size, open_plane)
    promise = promise_of(crops, cells.sureness)
    rows, stands_for = thin(promise, cells.stands_for, MOST_CELLS)
    return take_sample(features, crops[rows], cells.cells[rows], stands_for, promise[rows], look)


def _look_of(image: Image, pixels: ImageSource) -> list[float]:
    pixel_size = math.log(image.mpp) if image.mpp else 0.0
    return [*background_of(pixels.tolerant()), pixel_size]
