"""A crop set as one file, to carry to a training server. It holds no patient ids and no file names."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from training.card import Source
from training.crop_set import Classes, CropSet
from training.errors import TrainingError
from training.files import replacing

_VERSION = 1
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
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = msgspec.json.decode(stored["header"].tobytes(), type=_Header)
            crops, *rest = (stored[name] for name in _ARRAYS)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, msgspec.MsgspecError) as error:
        raise TrainingError(f"{path} is damaged, or is not a crop set. Export it again.") from error
    if header.version > _VERSION:
        raise TrainingError(f"{path} was exported by a newer CytoReview. Update CytoReview to use it.")
    if crops.shape[1] != size:
        crops = np.stack([np.asarray(Image.fromarray(crop).resize((size, size))) for crop in crops])
    return CropSet(header.classes, crops, *rest), header.source, header.warnings
