"""Reads numpy's .npz files. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Raises ValueError for any damage."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                return {name: np.asarray(stored[name]) for name in stored.files}
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and numpy's header parser share no base class
            raise ValueError("not a whole .npz file") from error


def are_columns(rows: int, *arrays: NDArray[Any]) -> bool:
    """Whether each holds one whole number for each row."""
    return all(each.shape == (rows,) and each.dtype.kind == "i" for each in arrays)
