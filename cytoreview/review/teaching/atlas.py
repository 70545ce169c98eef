"""The confirmed cells of other patients that are most like a given cell."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cytoreview.measurements import diameters_of
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.crop_boxes import Box
from cytoreview.review.patients import ids_that_look_alike
from cytoreview.review.project_view import ProjectView
from cytoreview.review.scores import ScoreTable
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.stats.active_learning import most_alike
from training.stats.calibration import Floats

# Differences that count the same. Each is about one standard deviation among the cells of a slide, but less for size,
# which a reader weighs most, and more for texture and shape, which are noisy. All but N:C are of logarithms. They are
# fixed, and not taken from the confirmed cells, of which there may be only a handful.
_STEPS = {"diameter": 0.2, "nc_ratio": 0.15, "density": 0.3, "coarseness": 0.5, "irregularity": 0.6}
_SCORE_STEP = 0.7
_FLOOR = 0.01  # under a logarithm

_NUCLEI_ACROSS = 2.5  # of the largest nucleus, in each picture
_LEAST_SIDE = 24
_SIDE_STEP = 8


class Match(NamedTuple):
    cell: Cell
    image: Image
    box: Box


@dataclass(frozen=True)
class SimilarCells:
    matches: tuple[Match, ...] = ()  # the most similar first
    absence: str = ""  # why there are none
    side: str = ""  # of every match's box, in words
    uses_model: bool = False
    may_be_same_patient: bool = False
    compared: int = 0
    not_compared: int = 0  # confirmed cells of other patients that lack a measurement, a like scale or a score


def similar_cells(view: ProjectView, cell: Cell, count: int, *, use_model: bool) -> SimilarCells:
    """By their measurements, and with `use_model` by their scores too, where those exist."""
    snapshot = view.snapshot
    image = snapshot.images[cell.image_id]
    own_id = np.array([cell.id])
    confirmed = _confirmed_of_other_patients(snapshot, image)
    if not len(confirmed):
        return SimilarCells(absence="No other patient has a confirmed cell yet.")
    if not len(_measured(snapshot, own_id)):
        return SimilarCells(absence="This cell is not measured, so it cannot be compared.")
    ids = _measured(snapshot, confirmed)
    if not len(ids):
        return SimilarCells(absence="The confirmed cells are not measured. Choose Cells, Measure all cells.")
    has_scale = _pixel_size(image) is not None
    ids = ids[snapshot.are_on(ids, lambda other: (_pixel_size(other) is not None) == has_scale)]
    if not len(ids):
        return SimilarCells(absence="Sizes cannot be compared until the images' pixel size is set.")

    table = view.score_table if use_model else None
    if table and _scores_can_be_compared(table, own_id, ids):
        ids = ids[table.are_scored(ids)]
    else:
        table = None
    (example,) = _features(view, own_id, table)
    nearest = ids[most_alike(_features(view, ids, table), example, count)]

    cells = [each for each in snapshot.columns.cells(nearest) if each.image_id]  # unless deleted meanwhile
    images = [snapshot.images[each.image_id] for each in cells]
    side = _common_side(snapshot, nearest)
    matches = []
    for each, its_image in zip(cells, images, strict=True):
        matches.append(Match(each, its_image, Box(each.x, each.y, side / (_pixel_size(its_image) or 1))))
    return SimilarCells(
        tuple(matches),
        side=_describe_side(side, images),
        uses_model=table is not None,
        may_be_same_patient=not all(each.patient for each in (image, *images)),
        compared=len(ids),
        not_compared=len(confirmed) - len(ids),
    )


def _confirmed_of_other_patients(snapshot: Snapshot, image: Image) -> Ids:
    """An image with no patient id counts as a patient. Ids such as P07 and p-7 count as one."""
    own_ids = {image.patient}
    for names in ids_that_look_alike(snapshot.patients):
        if image.patient in names:
            own_ids.update(names)

    def is_of_another(other: Image) -> bool:
        if other.patient:
            return other.patient not in own_ids
        return other.id != image.id

    # The comparison makes a copy. On the column itself, numpy raises an error if a label is saved meanwhile.
    labelled = np.flatnonzero(snapshot.columns.label > 0)
    return np.compress(snapshot.are_decided(labelled) & snapshot.are_on(labelled, is_of_another), labelled)


def _measured(snapshot: Snapshot, ids: Ids) -> Ids:
    columns = snapshot.columns
    is_measured = (columns.outline_origin[ids] > 0) & (columns.nucleus_area[ids] > 0)
    for values in (columns.density, columns.coarseness, columns.irregularity):
        is_measured &= ~np.isnan(values[ids])
    return np.compress(is_measured, ids)


def _scores_can_be_compared(table: ScoreTable, own_id: Ids, ids: Ids) -> bool:
    """The score of a cell that is unfamiliar to the model means nothing."""
    if not table.are_scored(own_id)[0] or table.scores.were_unfamiliar(own_id)[0]:
        return False
    return bool(table.are_scored(ids).mean() > 0.5)


def _pixel_size(image: Image) -> float | None:
    """In µm, known or estimated."""
    if image.mpp:
        return image.mpp
    return TYPICAL_NUCLEUS_UM / image.estimated_size if image.estimated_size else None


def _diameters(snapshot: Snapshot, ids: Ids) -> Floats:
    """Of the nuclei, in µm, or in pixels where there is no scale."""
    columns = snapshot.columns
    pixel_sizes = snapshot.by_image(lambda image: _pixel_size(image) or 1)
    return np.asarray(diameters_of(columns.nucleus_area[ids]) * pixel_sizes[columns.image[ids]])


def _features(view: ProjectView, ids: Ids, table: ScoreTable | None) -> Floats:
    """(cells, features), in steps."""
    features = [
        np.log(_diameters(view.snapshot, ids)) / _STEPS["diameter"],
        view.worksheets.values("nc_ratio", ids) / _STEPS["nc_ratio"],
    ]
    for name in ("density", "coarseness", "irregularity"):
        values = np.maximum(view.worksheets.values(name, ids), 0)
        features.append(np.log(values + _FLOOR) / _STEPS[name])
    if table:
        features.extend(np.log(table.class_probabilities(ids) + _FLOOR) / _SCORE_STEP)
    return np.column_stack(features)


def _common_side(snapshot: Snapshot, ids: Ids) -> int:
    """It takes few values, so that most rows of pictures are at one scale too."""
    needed = _NUCLEI_ACROSS * float(np.nanmax(_diameters(snapshot, ids), initial=0))
    return max(math.ceil(needed / _SIDE_STEP) * _SIDE_STEP, _LEAST_SIDE)


def _describe_side(side: int, images: list[Image]) -> str:
    if all(image.mpp for image in images):
        return f"{side} µm"
    if all(map(_pixel_size, images)):
        return f"about {side} µm"
    return f"{side} pixels"
