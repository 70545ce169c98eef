"""Reads a project's pictures, and makes sure that they are the ones that were labelled."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from cytoreview.errors import UserError, explain
from cytoreview.imaging.source import ImageSource, open_image
from cytoreview.project.records import Image, ImageFile

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def describe_file(path: Path) -> tuple[ImageFile, ImageSource]:
    source = open_image(path)
    return ImageFile(path, _file_hash(path), _pixel_hash(source), source.width, source.height, source.mpp), source


def locate(image: Image) -> Path | None:
    return next((path for path in (image.path, image.imported_path) if os.path.isfile(path)), None)  # noqa: PTH113


def holds_picture(path: Path, image: Image) -> bool:
    try:
        return _file_hash(path) == image.file_hash or _pixel_hash(open_image(path)) == image.pixel_hash
    except (UserError, OSError):
        return False


def load_image(image: Image) -> ImageSource:
    path = locate(image)
    if path is None:
        raise UserError(
            f"{image.path} is missing. If it has moved, import it from its new place, and its cells will "
            "find it again. Otherwise connect its drive, or remove it from the project."
        )
    # A project that moved without its images may now sit beside other pictures of the same names.
    if path != image.imported_path and not holds_picture(path, image) and holds_picture(image.imported_path, image):
        path = image.imported_path
    source = open_image(path)
    # The pixels get a second look because editing a file's tags changes its bytes, and does no harm.
    if _file_hash(path) != image.file_hash and _pixel_hash(source) != image.pixel_hash:
        raise UserError(
            f"{path} is no longer the picture that was imported, so its cells would sit in the wrong "
            "places. Put the original back, or remove it from the project."
        )
    return source


def read_ahead(read: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result | UserError]:
    """`read` of each item in order, a few at a time. An item that cannot be read gives its error."""

    def attempt(item: _Item) -> _Result | UserError:
        try:
            return read(item)
        except (UserError, OSError) as error:
            return UserError(explain(error))

    workers = min(os.cpu_count() or 1, 4)
    pending: deque[Future[_Result | UserError]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _pixel_hash(source: ImageSource) -> str:
    digest = hashlib.sha256(f"{source.width}x{source.height}".encode())
    digest.update(np.ascontiguousarray(source.read_region(0, 0, source.width, source.height)).data)
    return digest.hexdigest()
