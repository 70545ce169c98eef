"""What a signature covers: a case's images, and all that people have recorded on its cells.

Scores and the detector's types are no part of it, so retraining changes nothing. It is the same in every copy of a
project. Two copies may each have marked a cell, under a uid of their own, so a cell is known by its place.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoreview.project.cell_columns import CellColumns, Ids
from cytoreview.project.labels import ABNORMAL, LabelScheme
from cytoreview.project.records import Cell

# Signatures store digests of these columns, so the list and the meaning of their codes must never change.
_COVERED = ("x", "y", "plane", "label", "label_origin", "is_disputed", "features", "outline_checksum")
_SAME_NC_WITHIN = 0.02  # the detector's outline may differ by a few pixels on another processor


@dataclass(frozen=True)
class Fingerprint:
    """Stored in projects: a new field needs a default."""

    images: dict[str, str] = field(default_factory=dict)  # the digest of each image's cells, by its pixel hash
    # The detector outlines a cell whenever someone first looks at it, which is no change. So its outlines are
    # covered only where a category can rest on them: by the N:C ratio of each abnormal cell, by the cell's place.
    nc_ratios: dict[str, float | None] = field(default_factory=dict)
    is_unknown: bool = False  # for a signature of project format 3 whose labels no past state of the project has
    # The uids of the case's earlier signings and conflicts, in the signer's copy. Times cannot tell that after a merge.
    follows: tuple[str, ...] | None = None
    details: dict[str, str] = field(default_factory=dict)  # of a signing: those that its report gives

    def has_other_ratios(self, now: "Fingerprint") -> bool:
        for cell, signed in self.nc_ratios.items():
            ratio = now.nc_ratios.get(cell)
            if ratio is None:  # this copy of the project has not measured it yet
                continue
            if signed is None or abs(ratio - signed) > _SAME_NC_WITHIN:
                return True
        return False


def fingerprint_of(columns: CellColumns, scheme: LabelScheme, cells: Mapping[str, Ids]) -> Fingerprint:
    """`cells` holds each image's, by its pixel hash."""
    fingerprint = Fingerprint()
    for pixel_hash, ids in cells.items():
        values = [getattr(columns, name)[ids] for name in _COVERED]
        corrected_types = np.where(columns.is_typed_by_person[ids], columns.cell_type[ids], np.uint8(0))
        if corrected_types.any():
            values.append(corrected_types)
        fingerprint.images[pixel_hash] = _digest_of(values)
        for cell, ratio in _nc_ratios(columns, scheme, ids):
            place = f"{pixel_hash[:16]} {cell.x} {cell.y} {cell.plane}"
            fingerprint.nc_ratios[place] = ratio
    return fingerprint


def _digest_of(columns: Sequence[NDArray[Any]]) -> str:
    """Of one image's cells, in whatever order they were added."""
    order = np.lexsort(columns[::-1])  # by the first column, and then by the next
    digest = hashlib.sha256()
    for column in columns:
        digest.update(column[order].tobytes())
    return digest.hexdigest()[:16]


def _nc_ratios(columns: CellColumns, scheme: LabelScheme, ids: Ids) -> Iterator[tuple[Cell, float | None]]:
    """Of the abnormal cells. An unmeasured one is listed only if a ratio would decide its grade."""
    is_abnormal = np.zeros(len(columns.labels), bool)  # by the label's code
    is_abnormal[columns.label_codes(each.name for each in scheme.labels if each.trains_as == ABNORMAL)] = True
    abnormal = ids[is_abnormal[columns.label[ids]]]
    if not len(abnormal):
        return
    for cell in columns.cells(abnormal):
        if cell.measurements and cell.measurements.nc_ratio is not None:
            yield cell, round(cell.measurements.nc_ratio, 3)
        elif cell.label == ABNORMAL and cell.features:
            yield cell, None
