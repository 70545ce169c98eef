"""Loads images and cell crops in the background, into bounded caches."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from cytoreview.errors import EXPECTED_ERRORS, explain
from cytoreview.gui.state.display import Display
from cytoreview.gui.tasks.latest import ignore, latest
from cytoreview.gui.tasks.worker import Worker, tell
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import Box

if TYPE_CHECKING:
    from cytoreview.imaging.source import ImageSource

_Result = TypeVar("_Result")
_CropKey = tuple[Image, int, Box, int]

_CACHED_IMAGE_PIXELS = 100_000_000
_OPEN_SLIDES = 8
_CACHED_CROP_BYTES = 120_000_000
_WAITING_CROPS = 600
_CROPS_PER_CALL = 6
_RETRY_SECONDS = 5.0  # for a crop that could not be read, whose drive may be back
_BEYOND_THE_IMAGE = 228  # a plain grey, which nobody takes for cytoplasm


def to_qimage(pixels: NDArray[np.uint8]) -> QImage:
    """A copy, which outlives the RGB array, in the format that Qt draws fastest."""
    height, width = pixels.shape[:2]
    packed = np.ascontiguousarray(pixels)
    return QImage(packed.data, width, height, 3 * width, QImage.Format.Format_RGB888).convertToFormat(
        QImage.Format.Format_RGB32
    )


def _weight_of(source: "ImageSource") -> int:
    """One image is always kept, however large."""
    if source.is_slide:
        return _CACHED_IMAGE_PIXELS // _OPEN_SLIDES
    return min(source.width * source.height, _CACHED_IMAGE_PIXELS)


class Pictures(QObject):
    crops_ready = Signal()

    def __init__(self, display: Display, parent: QObject) -> None:
        super().__init__(parent)
        self._display = display
        display.changed.connect(self.crops_ready)
        self.worker = Worker("pictures", self)
        # The sources are touched by the worker alone.
        self._sources: LRUCache[tuple[str, int], ImageSource] = LRUCache(_CACHED_IMAGE_PIXELS, _weight_of)
        self._crops: LRUCache[_CropKey, QImage] = LRUCache(_CACHED_CROP_BYTES, QImage.sizeInBytes)
        self._wanted: dict[_CropKey, None] = {}
        self._cutting: list[_CropKey] = []
        self._failed_at: dict[_CropKey, float] = {}
        self.unreadable: set[int] = set()  # the images that failed to open when they were last tried

    def close(self) -> None:
        self.worker.close()

    def load_latest(
        self,
        owner: QObject,
        image: Image,
        plane: int,
        prepare: Callable[["ImageSource"], _Result],
        on_load: Callable[[_Result], object],
        on_error: Callable[[str], object],
    ) -> None:
        """Only the owner's latest request is answered, so paging quickly never shows an earlier image."""

        def failed(error: Exception) -> None:
            tell(on_error, explain(error))

        def load() -> _Result:
            return prepare(self._source(image, plane))

        latest(owner, self.worker, load, partial(tell, on_load), failed, topic="picture")

    def load_source(
        self,
        image: Image,
        plane: int,
        on_load: Callable[["ImageSource"], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        self.worker.run(lambda: self._source(image, plane), on_load, on_error)

    def load_crop(
        self,
        image: Image,
        plane: int,
        box: Box,
        size: int,
        on_load: Callable[[QImage], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        """For one use, so it is not kept."""

        def loaded(crop: QImage) -> None:
            on_load(self._display.shown(crop))

        self.worker.run(lambda: self._cut(image, plane, box, size), loaded, on_error)

    def crop(self, image: Image, plane: int, box: Box, size: int) -> QImage | None:
        """The crop if it is ready, or else None, with `crops_ready` to follow. It is null if unreadable."""
        key = (image, plane, box, size)
        crop = self._crops.get(key)
        is_due_again = key in self._failed_at and time.monotonic() - self._failed_at[key] >= _RETRY_SECONDS
        if crop is not None and not is_due_again:
            return self._display.shown(crop)
        if key not in self._cutting:
            self._wanted.pop(key, None)
            self._wanted[key] = None
            if len(self._wanted) > _WAITING_CROPS:
                del self._wanted[next(iter(self._wanted))]
            self._cut_next()
        return crop

    def retry_unreadable(self) -> None:
        self.worker.run(self._sources.clear, ignore, ignore)
        for key in [key for key, crop in self._crops.items() if crop.isNull()]:
            del self._crops[key]
        self.crops_ready.emit()

    def _cut_next(self) -> None:
        """Newest first: what was asked for last is what is on the screen."""
        if self._cutting or not self._wanted:
            return
        keys = self._cutting = [self._wanted.popitem()[0] for _ in range(min(len(self._wanted), _CROPS_PER_CALL))]

        def store(crops: list[QImage]) -> None:
            self._crops.update(zip(keys, crops, strict=True))
            for key, crop in zip(keys, crops, strict=True):
                self._failed_at.pop(key, None)
                if crop.isNull():
                    self._failed_at[key] = time.monotonic()
            self._cutting = []
            self._cut_next()
            self.crops_ready.emit()

        self.worker.run(
            lambda: [self._cut_or_null(key) for key in keys], store, lambda _: store([QImage()] * len(keys))
        )

    # The rest runs on the worker, which also pays for importing OpenCV and Pillow.

    def _source(self, image: Image, plane: int) -> "ImageSource":
        from cytoreview.workflows.common.images import load_image

        sources = self._sources
        key = (f"{image.pixel_hash} {image.path}", plane)
        if key not in sources:
            try:
                sources[key] = load_image(image, plane)
            except EXPECTED_ERRORS:
                self.unreadable.add(image.id)
                raise
        self.unreadable.discard(image.id)
        return sources[key]

    def _cut(self, image: Image, plane: int, box: Box, size: int) -> QImage:
        from cytoreview.imaging.crops import cut_square

        return to_qimage(cut_square(self._source(image, plane), *box, size, _BEYOND_THE_IMAGE))

    def _cut_or_null(self, key: _CropKey) -> QImage:
        try:
            return self._cut(*key)
        except EXPECTED_ERRORS:
            return QImage()
