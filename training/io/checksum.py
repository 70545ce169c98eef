"""A fingerprint of arrays' contents."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def checksum(arrays: Mapping[str, NDArray[Any]]) -> str:
    """Of their names and bytes, but not of their types or shapes. Model files hold it."""
    return hashlib.sha256(b"".join(name.encode() + digest(arrays[name]) for name in sorted(arrays))).hexdigest()
