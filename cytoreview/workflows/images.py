"""Reads a project's pictures, and makes sure that they are the ones that were labelled."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from cytoreview.errors import UserError, explain
from cytoreview.imaging.identity import file_hash, pixel_hash
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ArrayImage, ImageSource, describe_other_images
from cytoreview.imaging.tiled import describe_damage
from cytoreview.project.records import Image, ImageFile, Layout

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_HASHED_PLANES = 8


def describe_file(path: Path) -> ImageFile:
    source = open_image(path).tolerant()
    hashes = file_hash(path, is_slide=source.is_slide), _hash_of_all_planes(path, source)
    layout = Layout(source.depth, source.is_slide, *source.bounds[:2])
    flaws = [describe_damage(path, source.damaged)] if source.damaged else []
    flaws += [describe_other_images(path, source.other_images)] if source.other_images else []
    return ImageFile(path, *hashes, source.width, source.height, source.mpp, layout, tuple(flaws))


def locate(image: Image) -> Path | None:
    return next((path for path in (image.path, image.imported_path) if os.path.isfile(path)), None)  # noqa: PTH113


def holds_picture(path: Path, image: Image) -> bool:
    try:
        if file_hash(path, is_slide=image.layout.is_slide) == image.file_hash:
            return True
        # The pixels get a second look because editing a file's tags changes its bytes, and does no harm.
        source = open_image(path).tolerant()
        if image.layout.depth is None:  # its hash is of the first plane alone, read whole
            fits = (source.width, source.height) == (image.width, image.height)
            return (
                fits
                and pixel_hash([ArrayImage(source.read_region(0, 0, image.width, image.height))]) == image.pixel_hash
            )
        return _hash_of_all_planes(path, source) == image.pixel_hash
    except (UserError, OSError):
        return False


def true_file(image: Image) -> Path:
    """The file that holds the picture, found without decoding it where its bytes are unchanged."""
    path = _likeliest_file(image)
    if not holds_picture(path, image):
        raise _changed(path)
    return path


def load_image(image: Image, plane: int = 0) -> ImageSource:
    path = _likeliest_file(image)
    source = open_image(path, plane)
    if (source.width, source.height) != (image.width, image.height) or not holds_picture(path, image):
        raise _changed(path)
    return source


def _likeliest_file(image: Image) -> Path:
    path = locate(image)
    if path is None:
        raise UserError(
            f"{image.path} is missing. If it has moved, import it from its new place, and its cells will "
            "find it again. Otherwise connect its drive, or remove it from the project."
        )
    # A project that moved without its images may now sit beside other pictures of the same names.
    if path != image.imported_path and not holds_picture(path, image) and holds_picture(image.imported_path, image):
        return image.imported_path
    return path


def _changed(path: Path) -> UserError:
    return UserError(
        f"{path} is no longer the picture that was imported, so its cells would sit in the wrong "
        "places. Put the original back, or remove it from the project."
    )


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


def _hash_of_all_planes(path: Path, first: ImageSource) -> str:
    step = -(-first.depth // _HASHED_PLANES)
    return pixel_hash(open_image(path, plane).tolerant() if plane else first for plane in range(0, first.depth, step))
