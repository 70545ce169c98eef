"""A whole project at one moment."""

from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.cell_columns import BLOCK, CellColumns, Ids
from cytoreview.project.cell_map import CellMap
from cytoreview.project.details import Details
from cytoreview.project.fingerprint import Fingerprint, fingerprint_of
from cytoreview.project.labels import CANT_TELL, NOT_UROTHELIAL
from cytoreview.project.records import Cell, Image, Settings, StoredModel
from cytoreview.project.signing_policy import SigningPolicy

NO_IDS: Ids = np.zeros(0, np.int64)
MANY_CELLS = 30_000  # from which going through all of them would stall a window
LARGEST_BENIGN_NUCLEUS = 1.3  # in typical diameters
_MAPS_KEPT = 32


class Cells(Mapping[int, Cell]):
    """Some cells, by rising id. Each record is made when it is asked for, so for many, use the columns."""

    def __init__(self, columns: CellColumns, ids: Ids) -> None:
        self._columns = columns
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[int]:
        for start in range(0, len(self.ids), BLOCK):
            yield from self.ids[start : start + BLOCK].tolist()

    def __contains__(self, cell_id: object) -> bool:
        if not isinstance(cell_id, int | np.integer):
            return False
        position = self.position(int(cell_id))
        return position < len(self.ids) and bool(self.ids[position] == cell_id)

    def __getitem__(self, cell_id: int) -> Cell:
        if cell_id not in self:
            raise KeyError(cell_id)
        return self._columns.cell(int(cell_id))

    def position(self, cell_id: int) -> int:
        return int(self.ids.searchsorted(cell_id))

    def values(self) -> ValuesView[Cell]:
        return _Records(self)

    def records(self, ids: Ids) -> Iterator[Cell]:
        for start in range(0, len(ids), BLOCK):
            yield from self._columns.cells(ids[start : start + BLOCK])


class _Records(ValuesView[Cell]):
    _mapping: Cells

    def __iter__(self) -> Iterator[Cell]:
        return self._mapping.records(self._mapping.ids)


class Snapshot:
    """Images are in reading order, and cells in the order they were added."""

    def __init__(
        self,
        settings: Settings,
        images: dict[int, Image],
        columns: CellColumns,
        models: list[StoredModel],
        signers: frozenset[str] = frozenset(),
        details: Details | None = None,
        signing_policy: SigningPolicy | None = None,
    ) -> None:
        self.signing_policy = signing_policy or SigningPolicy()
        self.details = details or Details()
        self.settings = settings
        self.images = images
        self.columns = columns
        self.models = models
        self.signers = signers
        last_image = max(int(columns.image.max(initial=0)), max(images, default=0))
        is_listed = np.zeros(last_image + 1, bool)
        is_listed[[0, *images]] = True  # 0 stands for no cell
        columns.remove(np.flatnonzero(~is_listed[columns.image]))  # the cells of removed images
        self.cells = Cells(columns, np.flatnonzero(columns.image))
        ids_by_image = self.cells.ids[np.argsort(columns.image[self.cells.ids], kind="stable")]
        ends = np.cumsum(np.bincount(columns.image[ids_by_image], minlength=last_image + 1))
        self._by_image = {image_id: ids_by_image[ends[image_id - 1] : ends[image_id]] for image_id in images}
        self._labelled = np.bincount(columns.image[columns.label > 0], minlength=last_image + 1)  # by image id
        self._maps: dict[int, CellMap] = {}
        self._fingerprints: dict[int, Fingerprint] = {}

    def __eq__(self, other: object) -> bool:
        names = ("settings", "images", "cells", "models", "details")
        return isinstance(other, Snapshot) and all(getattr(self, name) == getattr(other, name) for name in names)

    @property
    def model_in_use(self) -> StoredModel | None:
        return next((model for model in self.models if model.in_use), None)

    @property
    def patients(self) -> set[str]:
        return {image.patient for image in self.images.values() if image.patient}

    def cells_of(self, image_id: int) -> Cells:
        return Cells(self.columns, self._by_image.get(image_id, NO_IDS))

    def map_of(self, image_id: int) -> CellMap:
        if image_id not in self._maps:
            if len(self._maps) > _MAPS_KEPT:  # those of large images stay, being slow to make
                self._maps = {key: each for key, each in self._maps.items() if len(self._by_image[key]) > MANY_CELLS}
            self._maps[image_id] = CellMap(self.columns, self.images[image_id], self._by_image[image_id])
        return self._maps[image_id]

    def found_size(self, image_id: int) -> float | None:
        """The typical nucleus that the image was last searched for, judging by its newest cells."""
        sizes = self.columns.found_size[self.cells_of(image_id).ids[-BLOCK:]]
        known = sizes[sizes > 0]
        return float(known[-1]) if len(known) else None

    def are_of_class(self, ids: Ids, name: str) -> NDArray[np.bool_]:
        """Whether each cell's label is that class, or one of its grades."""
        codes = np.array([self.settings.scheme.trains_as(label) == name for label in self.columns.labels])
        return np.asarray(codes[self.columns.label[ids]])

    def are_urothelial(self, ids: Ids) -> NDArray[np.bool_]:
        """Whether each cell counts as urothelial, as one with no type does.

        The detector's word never sets aside a cell that a person has marked or worked on. Only their own word does.
        """
        columns = self.columns
        if not self.settings.scheme.is_paris:
            return np.ones(len(ids), bool)
        # A squamous cell may serve as the reference, which says nothing of its type.
        is_worked_on = ~columns.is_untouched[ids] & ~columns.is_reference[ids]
        is_a_persons = is_worked_on | np.isnan(columns.found_score[ids]) | (columns.label[ids] > 0)
        is_kept = is_a_persons & ~columns.is_typed_by_person[ids]
        return np.asarray(columns.are_of_type(ids, None, "urothelial") | is_kept)

    def are_urothelial_by_type_and_label(self, ids: Ids) -> NDArray[np.bool_]:
        return np.asarray(self.are_urothelial(ids) & ~self.are_of_class(ids, NOT_UROTHELIAL))

    def are_usually_shown(self, ids: Ids) -> NDArray[np.bool_]:
        """The urothelial cells. No type hides a cell that has a label, or a squamous one with a large nucleus."""
        return np.asarray(self.are_urothelial(ids) | (self.columns.label[ids] > 0) | self._are_enlarged_squamous(ids))

    def _are_enlarged_squamous(self, ids: Ids) -> NDArray[np.bool_]:
        """A carcinoma cell with ample cytoplasm can pass for squamous, and a reader wants to see either."""
        columns = self.columns
        is_guessed = columns.are_of_type(ids, "squamous") & ~columns.is_typed_by_person[ids]
        largest_benign_area = np.pi * (LARGEST_BENIGN_NUCLEUS * columns.found_size[ids] / 2) ** 2
        return np.asarray(is_guessed & (columns.nucleus_area[ids] > largest_benign_area))

    def are_epithelial(self, ids: Ids) -> NDArray[np.bool_]:
        """Whether each cell is outlined, and may be flagged. White cells, red cells and debris are only counted."""
        is_squamous = self.columns.are_of_type(ids, "squamous")
        return np.asarray(self.are_urothelial(ids) | is_squamous | self.columns.is_reference[ids])

    def count_unmeasured(self, ids: Ids) -> int:
        """Of the epithelial cells, since no others are measured."""
        return int(self.are_epithelial(ids[self.columns.outline_origin[ids] == 0]).sum())

    def are_reviewed(self, ids: Ids) -> NDArray[np.bool_]:
        """Whether each cell's label counts for its case. A blind answer does only if its reader may sign."""
        return self.columns.are_confirmed(ids) & ~self.columns.are_blind_answers(ids, except_by=self.signers)

    def are_decided(self, ids: Ids) -> NDArray[np.bool_]:
        """Reviewed, and the answer is not "can't tell"."""
        return self.are_reviewed(ids) & ~np.isin(self.columns.label[ids], self.columns.label_codes([CANT_TELL]))

    def fingerprint(self, images: Iterable[Image]) -> Fingerprint:
        """Of the case that has these images."""
        known = self._fingerprints  # an edit replaces it, so what another thread works out meanwhile is not kept
        whole = Fingerprint()
        for image in images:
            if image.id not in known:
                cells = {image.pixel_hash: self.cells_of(image.id).ids}
                known[image.id] = fingerprint_of(self.columns, self.settings.scheme, cells)
            whole.images.update(known[image.id].images)
            whole.nc_ratios.update(known[image.id].nc_ratios)
        return whole

    def labelled_on(self, image_id: int) -> int:
        return int(self._labelled[image_id])

    @cached_property
    def ids_in_image_order(self) -> Ids:
        return np.concatenate([NO_IDS, *self._by_image.values()])

    def cells_in_image_order(self) -> Iterator[Cell]:
        return self.cells.records(self.ids_in_image_order)

    def labelled_in_image_order(self) -> Iterator[Cell]:
        ids = self.ids_in_image_order
        return self.cells.records(ids[self.columns.label[ids] > 0])

    def by_image(self, value: Callable[[Image], float | None]) -> NDArray[np.float64]:
        """An array to index with `columns.image`. None becomes NaN."""
        values = np.full(len(self._labelled), np.nan)
        values[list(self.images)] = np.array([value(image) for image in self.images.values()], float)
        return values

    def are_on(self, ids: Ids, test: Callable[[Image], bool]) -> NDArray[np.bool_]:
        """Whether each cell's image passes the test."""
        return np.asarray(self.by_image(test)[self.columns.image[ids]] > 0)

    def present(self, ids: Iterable[int] | Ids) -> Ids:
        """Those of the ids that are cells, in their order."""
        array = ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64)
        array = array[array < len(self.columns)]
        return array[self.columns.image[array] > 0]

    def label_counts(self) -> dict[str, int]:
        counts = np.bincount(self.columns.label, minlength=len(self.columns.labels)).tolist()
        return {name: count for name, count in zip(self.columns.labels, counts, strict=True) if name and count}

    def update_cells(self, touched: Iterable[int], current: Mapping[int, Cell]) -> None:
        """Take over the `current` state of the touched cells; those that it lacks were deleted."""
        columns = self.columns
        before = self.present(touched)
        touched_images = set(columns.image[before].tolist()) | {cell.image_id for cell in current.values()}
        gained_cells = {cell.image_id for cell in current.values() if cell.id not in self.cells}
        lost_cells = {int(columns.image[cell_id]) for cell_id in before.tolist() if cell_id not in current}
        self._tell_maps_of_moves(current.values())

        np.subtract.at(self._labelled, columns.image[before], columns.label[before] > 0)
        columns.remove(before)
        columns.put(list(current.values()))
        after = self.present(current)
        np.add.at(self._labelled, columns.image[after], columns.label[after] > 0)

        if gained_cells or lost_cells:
            self._list_cells_again(gained_cells | lost_cells)
        fingerprints = self._fingerprints.copy()
        for image_id in touched_images:
            fingerprints.pop(image_id, None)
        self._fingerprints = fingerprints

    def _tell_maps_of_moves(self, cells: Iterable[Cell]) -> None:
        """While the columns still have the old places."""
        columns = self.columns
        for cell in cells:
            has_stayed = cell.id in self.cells and (columns.x[cell.id], columns.y[cell.id]) == (cell.x, cell.y)
            if not has_stayed and cell.image_id in self._maps:
                self._maps[cell.image_id].note(cell.id)

    def _list_cells_again(self, image_ids: Iterable[int]) -> None:
        self.cells = Cells(self.columns, np.flatnonzero(self.columns.image))
        self._by_image |= {image_id: np.flatnonzero(self.columns.image == image_id) for image_id in image_ids}
        vars(self).pop("ids_in_image_order", None)  # the cached property
