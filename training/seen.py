"""How a model's card names the pictures that it has learnt from: in any copy of a project alike, and by no person."""

import hashlib
from collections.abc import Iterable

_LENGTH = 16  # hexadecimal digits


def picture_digest(pixel_hash: str) -> str:
    return pixel_hash[:_LENGTH]


def case_digest(pixel_hashes: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(pixel_hashes)).encode()).hexdigest()[:_LENGTH]
