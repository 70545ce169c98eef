"""The benign cells of each slide: their usual size and darkness, and the one that serves as the reference."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoreview.measurements import diameters_of
from cytoreview.project.cell_columns import Ids
from cytoreview.project.labels import ABNORMAL, NORMAL
from cytoreview.project.records import Cell, Image
from cytoreview.project.snapshot import LARGEST_BENIGN_NUCLEUS, NO_IDS, Snapshot
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.stats.calibration import Floats

USUAL_DENSITY = 0.35  # of a benign nucleus. It stands in where a slide shows none.
_USUAL_COUNTS_AS = 2  # cells, so that one odd cell does not set a slide's standard

# What a benign cell looks like. The limits are absolute, so that the mildest of a field of malignant cells is not one.
_NC_BELOW = 0.4
_DENSITIES = (0.1, 0.65)
_SIZES = (0.65, LARGEST_BENIGN_NUCLEUS)  # of a typical nucleus. A smaller one is pyknotic, and far too dark.
_IRREGULAR_FROM = 0.09
_PYKNOTIC_NC_BELOW = 0.02  # this tells a superficial squamous cell where the scale is unknown

_ENOUGH = 3  # benign cells, to trust the middle one
_ENOUGH_OF_A_SAMPLE = 12  # on a whole slide that is measured only in part
_ENOUGH_PICTURES = 10
_FAINTEST_REFERENCE = 0.02  # a ratio to less than this would be noise
_MOST_CANDIDATES = 20_000  # more are thinned evenly


@dataclass(frozen=True)
class Reference:
    cell: Cell | None
    doubt: str = ""  # why nothing should rest on it


class Standard(NamedTuple):
    """What each of some cells is compared with."""

    diameter: Floats  # of a benign nucleus, in pixels. NaN where neither the scale nor the slide's cells tell.
    density: Floats


class _Means(NamedTuple):
    """Of a slide's benign cells. Sizes are in typical nuclei, or in pixels on images that have no scale."""

    density: float
    size: float
    pixels: float


_NO_REFERENCE = Reference(None, "No benign cell on this slide to compare with")


class BenignCells:
    """Of a snapshot. It remembers what it has worked out for each slide."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._references: dict[object, Reference] = {}
        self._means: dict[object, _Means] = {}
        self._benign: dict[object, Ids] = {}
        self._typicals: dict[int, float] = {}
        self._among_pictures = (0, np.nan)  # how many cells were measured, and the benign diameter then

    def forget(self, changed: Collection[int]) -> None:
        """After these cells have changed."""
        present = self._snapshot.present(changed)
        if len(present) < len(changed):
            self._references.clear()
            self._means.clear()
            self._benign.clear()
        for image_id in np.unique(self._snapshot.columns.image[present]).tolist():
            slide = self._snapshot.images[image_id].slide
            self._references.pop(slide, None)
            self._means.pop(slide, None)
            self._benign.pop(slide, None)
            self._typicals.pop(image_id, None)

    def forget_labels(self, changed: Collection[int]) -> None:
        """After nothing but their labels has changed, on which only the choice of a reference depends."""
        for image_id in {int(self._snapshot.columns.image[cell_id]) for cell_id in changed}:
            self._references.pop(self._snapshot.images[image_id].slide, None)

    def standard(self, ids: Ids) -> Standard:
        """Labels play no part, so that the order of cells stays as it is while they are labelled."""
        images, positions = self._images_of(ids)
        means = np.array(self._means_on(images), float).reshape(-1, len(_Means._fields))
        density, size, pixels = means.T
        typical = np.array([self._typical(image) for image in images], float)
        diameter = np.where(np.isnan(typical), pixels, size * typical)
        is_lone_picture = np.isnan(diameter) & np.array([image.kind == "cell" for image in images], bool)
        if is_lone_picture.any():
            diameter[is_lone_picture] = self._diameter_among_pictures()
        return Standard(diameter[positions], density[positions])

    def chosen(self, image: Image) -> Ids:
        """The cells that a person has made the slide's reference."""
        return self._on_slide(image, self._snapshot.columns.is_reference)

    def may_be_reference(self, cell: Cell) -> bool:
        return bool(self._may_be_references(np.array([cell.id]))[0])

    def reference(self, image: Image) -> Reference:
        reference = self._references.get(image.slide)
        if reference is None:
            reference = self._choose_reference(image)
            self._references[image.slide] = reference
        return reference

    def _choose_reference(self, image: Image) -> Reference:
        """The reader's choice, else the benign cell of median density, else a cell that is labelled normal."""
        columns = self._snapshot.columns
        chosen = self.chosen(image)
        chosen = chosen[self._may_be_references(chosen)]
        if len(chosen):
            return self._vouched_for(chosen[0])

        benign = self._benign.get(image.slide)
        if benign is None:
            benign = self._benign_among(self._measured_on(image))
            self._benign[image.slide] = benign
        is_allowed = self._may_be_references(benign)
        if self._are_enough(benign, image) and is_allowed.any():
            return Reference(self._nearest_to_median(benign, is_allowed))

        for code in columns.label_codes([NORMAL]):
            normal = self._on_slide(image, columns.label, code)
            normal = normal[self._may_be_references(normal) & ~self._are_pyknotic(normal)]
            if len(normal):
                return self._vouched_for(normal[np.argmin(columns.flags[normal] > 0)])

        is_alone = len(self._measured_on(image)) == 1  # it would be its own reference
        if is_allowed.any() and not is_alone:
            doubt = "Too few benign cells on this slide to trust the reference"
            return Reference(self._nearest_to_median(benign, is_allowed), doubt)
        return _NO_REFERENCE

    def _are_enough(self, benign: Ids, image: Image) -> bool:
        """A few cells may be all that a field has. A few out of thousands would be a matter of luck."""
        if len(benign) >= _ENOUGH_OF_A_SAMPLE or not image.layout.is_slide:
            return len(benign) >= _ENOUGH
        ids = self._snapshot.cells_of(image.id).ids[:_MOST_CANDIDATES]
        return len(benign) >= _ENOUGH and not self._snapshot.count_unmeasured(ids)

    def _vouched_for(self, cell_id: int) -> Reference:
        cell = self._snapshot.cells[cell_id]
        if cell.measurements and "blurred" in cell.measurements.flags:
            return Reference(cell, "The reference cell is out of focus")
        return Reference(cell)

    def _nearest_to_median(self, benign: Ids, is_allowed: NDArray[np.bool_]) -> Cell:
        """The median is of them all, so that ruling one out moves the reference only if it was that one."""
        densities = self._snapshot.columns.density[benign]
        distances = np.abs(densities - np.quantile(densities, 0.5, method="lower"))
        return self._snapshot.cells[benign[is_allowed][distances[is_allowed].argmin()]]

    def _may_be_references(self, ids: Ids) -> NDArray[np.bool_]:
        snapshot = self._snapshot
        columns = snapshot.columns
        is_dark_enough = (columns.outline_origin[ids] > 0) & (columns.density[ids] > _FAINTEST_REFERENCE)
        is_squamous = columns.are_of_type(ids, "squamous")
        is_urothelial = snapshot.are_urothelial_by_type_and_label(ids)
        is_epithelial = is_squamous | is_urothelial | (columns.is_reference[ids] & ~columns.is_typed_by_person[ids])
        return np.asarray(is_dark_enough & is_epithelial & ~snapshot.are_of_class(ids, ABNORMAL))

    def _benign_among(self, measured: Ids) -> Ids:
        columns = self._snapshot.columns
        is_squamous = columns.are_of_type(measured, "squamous")
        is_single = columns.are_of_type(measured, None, "urothelial") & ~columns.in_cluster[measured]
        # Squamous cells mostly overlap or leave the field, which does their nuclei no harm.
        is_nucleus_clear = ~columns.have_flag(measured, "blurred") & ~columns.have_flag(measured, "uncertain")
        ids = measured[(is_squamous & is_nucleus_clear) | (is_single & (columns.flags[measured] == 0))]
        density = columns.density[ids]
        is_benign = (
            (columns.nucleus_area[ids] < _NC_BELOW * columns.cell_area[ids])
            & (density > _DENSITIES[0])
            & (density < _DENSITIES[1])
            & (columns.irregularity[ids] < _IRREGULAR_FROM)
            & ~(self._sizes(ids) > _SIZES[1])
            & ~self._are_pyknotic(ids)
        )
        return np.compress(is_benign, ids)

    def _are_pyknotic(self, ids: Ids) -> NDArray[np.bool_]:
        columns = self._snapshot.columns
        sizes = self._sizes(ids)
        is_lost_in_its_cell = columns.nucleus_area[ids] < _PYKNOTIC_NC_BELOW * columns.cell_area[ids]
        return np.where(np.isnan(sizes), is_lost_in_its_cell, sizes < _SIZES[0])

    def _diameter_among_pictures(self) -> float:
        """Pictures of single cells with no scale and no slide are compared with each other, as from one camera.

        Without a scale, an enlarged nucleus in ample cytoplasm passes for benign, so the smaller ones count most.
        """
        snapshot = self._snapshot
        measured = np.flatnonzero((snapshot.columns.outline_origin > 0) & (snapshot.columns.image > 0))
        count, diameter = self._among_pictures
        if count != len(measured):
            on_pictures = measured[snapshot.are_on(measured, lambda image: image.kind == "cell" and not image.mpp)]
            diameters = self._diameters(self._benign_among(on_pictures))
            diameter = float(np.quantile(diameters, 0.25)) if len(diameters) >= _ENOUGH_PICTURES else np.nan
            self._among_pictures = (len(measured), diameter)
        return diameter

    def _means_on(self, images: list[Image]) -> list[_Means]:
        known = self._means.copy()  # another thread may forget some meanwhile
        missing = {image.slide: image for image in images if image.slide not in known}
        if missing:
            fresh: dict[object, _Means] = dict(zip(missing, self._work_out_means(list(missing.values())), strict=True))
            self._means.update(fresh)
            known.update(fresh)
        return [known[image.slide] for image in images]

    def _work_out_means(self, slides: list[Image]) -> list[_Means]:
        """Of the slide of each of these images, all in one pass."""
        columns = self._snapshot.columns
        benign = self._benign_among(np.concatenate([self._measured_on(image) for image in slides]))
        numbers = {image.slide: number for number, image in enumerate(slides)}
        images, positions = self._images_of(benign)
        slide = np.array([numbers[image.slide] for image in images], int)[positions]

        def totals(values: NDArray[Any]) -> Floats:
            return np.bincount(slide, np.nan_to_num(values), minlength=len(slides)).astype(float)

        sizes = self._sizes(benign)
        scaled = totals(~np.isnan(sizes))
        unscaled = totals(np.isnan(sizes))
        cells = scaled + unscaled
        density = (totals(columns.density[benign]) + _USUAL_COUNTS_AS * USUAL_DENSITY) / (cells + _USUAL_COUNTS_AS)
        size = (totals(sizes) + _USUAL_COUNTS_AS) / (scaled + _USUAL_COUNTS_AS)
        unscaled_diameters = np.where(np.isnan(sizes), self._diameters(benign), 0)
        pixels = totals(unscaled_diameters) / np.where(unscaled >= _ENOUGH, unscaled, np.nan)
        return [_Means(*row) for row in np.column_stack([density, size, pixels]).tolist()]

    def _diameters(self, ids: Ids) -> Floats:
        return diameters_of(self._snapshot.columns.nucleus_area[ids])

    def _sizes(self, ids: Ids) -> Floats:
        """In typical nuclei, or NaN where the scale is unknown."""
        images, positions = self._images_of(ids)
        return np.asarray(self._diameters(ids) / np.array([self._typical(image) for image in images], float)[positions])

    def _typical(self, image: Image) -> float:
        if image.mpp:
            return TYPICAL_NUCLEUS_UM / image.mpp
        typical = self._typicals.get(image.id)
        if typical is None:
            typical = self._snapshot.found_size(image.id) or np.nan
            self._typicals[image.id] = typical
        return typical

    def _images_of(self, ids: Ids) -> tuple[list[Image], Ids]:
        """The images that the cells lie on, and each cell's position in that list."""
        image_ids = self._snapshot.columns.image[ids]
        is_used = np.bincount(image_ids) > 0
        images = [self._snapshot.images[each] for each in np.flatnonzero(is_used).tolist()]
        return images, (np.cumsum(is_used) - 1)[image_ids]

    def _measured_on(self, image: Image) -> Ids:
        return self._on_slide(image, self._snapshot.columns.outline_origin)

    @cached_property
    def _images_by_slide(self) -> dict[object, list[int]]:
        slides: dict[object, list[int]] = defaultdict(list)
        for image in self._snapshot.images.values():
            slides[image.slide].append(image.id)
        return dict(slides)

    def _on_slide(self, image: Image, column: NDArray[Any], value: int | None = None) -> Ids:
        """The slide's cells that have this value in the column, or else any but 0."""

        def have_it(values: NDArray[Any]) -> NDArray[np.bool_]:
            return np.asarray(values != 0 if value is None else values == value)

        found = [NO_IDS]
        for image_id in self._images_by_slide[image.slide]:
            ids = self._snapshot.cells_of(image_id).ids
            if len(ids) > _MOST_CANDIDATES:  # a pass through the column beats picking so many out of it
                first = ids[0]
                last = ids[-1]
                hits = first + _thinned(np.flatnonzero(have_it(column[first : last + 1])))
                found.append(hits[self._snapshot.columns.image[hits] == image_id])
            else:
                found.append(ids[have_it(column[ids])])
        return np.concatenate(found)


def _thinned(ids: Ids) -> Ids:
    """Too many are cut to about an eighth of the limit, which is plenty for a median."""
    if len(ids) <= _MOST_CANDIDATES:
        return ids
    return ids[:: 8 * len(ids) // _MOST_CANDIDATES]
