"""Reads a project's pictures, and makes sure that they are the ones that were labelled."""

import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from cytoreview.errors import UserError, explain
from cytoreview.imaging.identity import file_hash, pixel_hash
from cytoreview.imaging.opening import open_as_first_released, open_image
from cytoreview.imaging.source import ArrayImage, ImageSource, describe_left_out, describe_other_images
from cytoreview.imaging.tiled import describe_damage
from cytoreview.project.records import Image, ImageFile, Layout
from training.events import Work

_Arguments = ParamSpec("_Arguments")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Opener = Callable[[Path, int], ImageSource]
_HASHED_PLANES = 8
_KEPT_BYTES = 500_000_000


@dataclass(frozen=True, slots=True)
class DescribedFile(ImageFile):
    warnings: tuple[str, ...] = ()  # channels, pages or planes that are not used
    was_read_otherwise: bool = False  # by the first release


def describe_file(path: Path) -> DescribedFile:
    return describe_source(path, open_image(path).tolerant())


def describe_source(path: Path, source: ImageSource) -> DescribedFile:
    """`source` is the file's first plane, and `tolerant`."""
    # Hashing comes first, since it is what comes upon damaged tiles.
    hash_of_file = file_hash(path, is_slide=source.is_slide)
    hash_of_pixels = _hash_of_all_planes(open_image, path, source)
    flaws = []
    if source.damaged:
        flaws.append(describe_damage(path, source.damaged))
    if source.other_images:
        flaws.append(describe_other_images(path, source.other_images))
    return DescribedFile(
        path=path,
        file_hash=hash_of_file,
        pixel_hash=hash_of_pixels,
        width=source.width,
        height=source.height,
        mpp=source.mpp,
        layout=Layout(source.depth, source.is_slide, left=source.bounds.left, top=source.bounds.top),
        flaws=tuple(flaws),
        warnings=tuple(describe_left_out(path, source.left_out)),
        was_read_otherwise=source.was_read_otherwise,
    )


def locate(image: Image) -> Path | None:
    return next((path for path in (image.path, image.imported_path) if os.path.isfile(path)), None)  # noqa: PTH113


def holds_picture(path: Path, image: Image) -> bool:
    with suppress(OSError):
        if file_hash(path, is_slide=image.layout.is_slide) == image.file_hash:
            return True
    # The pixels get a second look because editing a file's tags changes its bytes, and does no harm.
    return any(_has_its_pixels(opener, path, image) for opener in (open_image, open_as_first_released))


def _has_its_pixels(opener: _Opener, path: Path, image: Image) -> bool:
    try:
        source = opener(path, 0).tolerant()
        if (source.width, source.height) != (image.width, image.height):
            return False
        if image.layout.depth is None:  # its hash is of the first plane alone, read whole
            return pixel_hash([ArrayImage(source.read_region(0, 0, image.width, image.height))]) == image.pixel_hash
        return _hash_of_all_planes(opener, path, source) == image.pixel_hash
    except (UserError, OSError):
        return False


def true_file(image: Image) -> Path:
    """The file that holds the picture, found without decoding it where its bytes are unchanged."""
    path = _likeliest_file(image)
    if not holds_picture(path, image):
        raise _changed(path)
    return path


class _KeptPictures:
    """It takes no more once it is full. Each pass goes through the images in order, and would drop what comes next."""

    def __init__(self) -> None:
        self.room = 0
        self.pictures: dict[tuple[Path, str, int], ImageSource] = {}


_kept = _KeptPictures()


def decoding_once(workflow: Callable[_Arguments, Work[_Result]]) -> Callable[_Arguments, Work[_Result]]:
    """For a workflow that goes through the same camera images several times. They stay in memory until it ends."""

    @wraps(workflow)
    def run(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Work[_Result]:
        _kept.room = _KEPT_BYTES
        try:
            return (yield from workflow(*arguments, **options))
        finally:
            _kept.room = 0
            _kept.pictures.clear()

    return run


def load_image(image: Image, plane: int = 0) -> ImageSource:
    key = (image.path, image.pixel_hash, plane)
    source = _kept.pictures.get(key)
    if source is None:
        source = _read_image(image, plane)
        size = 3 * source.width * source.height
        if not source.is_slide and size < _kept.room:
            _kept.room -= size
            _kept.pictures[key] = source
    return source


def _read_image(image: Image, plane: int) -> ImageSource:
    """A file is read as the first release read it only where today's reading has no place for the image's cells."""
    path = _likeliest_file(image)
    try:
        source = open_image(path, plane)
    except UserError:
        former = _as_formerly_read(path, image, plane)
        if former is None:
            raise
        source = former
    if not has_room_for(image, source.width, source.height, source.depth):
        source = _as_formerly_read(path, image, plane) or source
    if (source.width, source.height) != (image.width, image.height) or not holds_picture(path, image):
        raise _changed(path)
    return source


def has_room_for(image: Image, width: int, height: int, depth: int | None) -> bool:
    """Whether a picture of this size has every place at which the image can have a cell."""
    return (width, height) == (image.width, image.height) and (depth or 1) >= (image.layout.depth or 1)


def _as_formerly_read(path: Path, image: Image, plane: int) -> ImageSource | None:
    with suppress(UserError):
        source = open_as_first_released(path, plane)
        if image.layout.depth in (None, source.depth):
            return source
    return None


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


def _hash_of_all_planes(opener: _Opener, path: Path, first: ImageSource) -> str:
    """A deep stack is sampled. Its planes are opened one by one, so that only one is in memory."""
    step = math.ceil(first.depth / _HASHED_PLANES)
    later = (opener(path, plane).tolerant() for plane in range(step, first.depth, step))
    return pixel_hash(itertools.chain([first], later))


def former_pixel_hash(path: Path) -> str | None:
    """As the first release read the file. None if it could not."""
    with suppress(UserError):
        return _hash_of_all_planes(open_as_first_released, path, open_as_first_released(path).tolerant())
    return None
