"""Writes a file so that it is either whole or not there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def flush(path: Path) -> None:
    with path.open("r+b") as written:
        os.fsync(written.fileno())


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A neighbouring draft to write to, which takes the place of `path` when the block ends.

    A cache need not be `durable`, which spares it the wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.draft{path.suffix[:16]}")
    try:
        yield draft
        if durable:
            flush(draft)
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
