"""Reads the arrays in a project's cache, which is only a shortcut: a missing or damaged file counts as empty."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def read_arrays(path: Path, **kinds: tuple[str, int]) -> list[NDArray[Any]] | None:
    """`kinds` gives each array's name, its `dtype.kind` and its number of axes. All must be equally long."""
    try:
        with zipfile.ZipFile(path) as archive:  # each read whole, since only then is its checksum compared
            arrays = [np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy"))) for name in kinds]
    except Exception:  # one wrong byte can raise nearly anything, from zipfile or from numpy
        return None
    for array, (kind, axes) in zip(arrays, kinds.values(), strict=True):
        if (array.dtype.kind, array.ndim) != (kind, axes) or len(array) != len(arrays[0]):
            return None
    return arrays
