"""A crop set as one file, to carry to a training server. It holds no patient ids and no file names."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from training.card import Source
from training.crop_set import UNGRADED, Classes, CropSet
from training.errors import TrainingError
from training.io.array_file import are_columns, read_arrays
from training.io.atomic import replacing
from training.stats.splits import SIDES

_VERSION = 2  # whose crops may be divided by their white
_ARRAYS = ("crops", "labels", "grades", "patients", "sides")


@dataclass(frozen=True)
class _Header:
    version: int
    classes: Classes
    source: Source
    warnings: tuple[str, ...]


def save_crop_set(path: Path, data: CropSet, source: Source, warnings: tuple[str, ...] = ()) -> None:
    header = np.frombuffer(msgspec.json.encode(_Header(_VERSION, data.classes, source, warnings)), np.uint8)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=header, **{name: getattr(data, name) for name in _ARRAYS})


def load_crop_set(path: Path, size: int) -> tuple[CropSet, Source, tuple[str, ...]]:
    """With its crops resized to `size`."""
    try:
        stored = read_arrays(path)
        header = msgspec.json.decode(stored["header"].tobytes(), type=_Header)
        if header.version > _VERSION:
            raise TrainingError(f"{path} was exported by a newer CytoReview. Update CytoReview to use it.")
        arrays: dict[str, Any] = {name: stored[name] for name in _ARRAYS}
        data = CropSet(header.classes, **arrays)
        if not _is_sound(data):
            raise ValueError("its arrays do not fit together")
    except (ValueError, KeyError, msgspec.MsgspecError) as error:
        raise TrainingError(f"{path} is damaged, or is not a crop set. Export it again.") from error
    if data.crops.shape[1:3] != (size, size):
        resized = [np.asarray(Image.fromarray(crop).resize((size, size))) for crop in data.crops]
        data = replace(data, crops=np.stack(resized))
    return data, header.source, header.warnings


def _is_sound(data: CropSet) -> bool:
    crops = data.crops
    classes = data.classes
    return (
        classes.is_sound
        and crops.dtype == np.uint8
        and crops.shape[3:] == (3,)
        and are_columns(len(crops), data.labels, data.grades, data.patients, data.sides)
        and set(data.labels) <= set(range(len(classes.names)))
        and set(data.grades) <= {UNGRADED, *range(len(classes.grades))}
        and set(data.sides) <= set(range(len(SIDES)))
        and all(len(data.on(side)) for side in ("train", "test"))
    )
