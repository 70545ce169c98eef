"""Runs a detector's networks without torch, which takes too long to load in the window."""

import threading
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from cytoreview.system.resource_files import resource_path
from training.detector.design import (
    FINDER,
    OUTLINER,
    SCALER,
    TYPER,
    TYPING_SIZE,
    Array,
    UNet,
    finder_input,
    outliner_input,
    typer_input,
)
from training.detector.file import DetectorFile, read_detector
from training.detector.running import Network
from training.stats.calibration import softmax

_WINDOWS_AT_ONCE = 8
_SAMPLE_STEP = 56  # pixels between the windows of the sample


class Detector:
    """Each network is loaded when it is first needed. Several threads may use it at once."""

    def __init__(self, file: DetectorFile, threads: int | None = None, *, is_int8: bool = False) -> None:
        """Unless told, it takes as many threads as OpenCV, which knows how many cores this process may use."""
        self.file = file
        self._threads = threads or cv2.getNumThreads()
        self._is_int8 = is_int8
        self._loading = threading.Lock()
        self._networks: dict[UNet, Network] = {}

    @cached_property
    def in_int8(self) -> "Detector":
        """It finds and types in int8. Outlines stay in float32, since people read the numbers that they give."""
        return Detector(self.file, self._threads, is_int8=True)

    def finder_scores(self, pixels: Array) -> Array:
        """Its maps from 0 to 1, for RGB at the finder's scale. Their sides are rounded up to the network's multiple."""
        height, width = pixels.shape[:2]
        below = -height % FINDER.multiple
        right = -width % FINDER.multiple
        padded = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
        logits = self._network(FINDER).run(finder_input(padded.transpose(2, 0, 1)[None]))
        return _sigmoid(logits[0])

    def outline_logits(self, windows: Array, *, whole: bool) -> Array:
        """(windows, maps, height, width) for (windows, size, size, 3) RGB."""
        network = self._network(OUTLINER)
        return np.concatenate(
            [network.run(outliner_input(each, np.full(len(each), whole))) for each in _batches(windows)]
        )

    def type_probabilities(self, windows: Array) -> Array:
        """(windows, types) for (windows, size, size, 3) RGB."""
        network = self._network(TYPER)
        return np.concatenate([_class_probabilities(network.run(typer_input(each))) for each in _batches(windows)])

    def scale_probabilities(self, windows: Array) -> Array:
        """(windows, scales) for (windows, size, size, 3) RGB."""
        network = self._network(SCALER)
        return np.concatenate([_class_probabilities(network.run(finder_input(each))) for each in _batches(windows)])

    def _network(self, design: UNet) -> Network:
        with self._loading:
            if design not in self._networks:
                weights = self.file.weights_of(design) or shipped_detector().weights_of(design)
                int8_inputs = _sample_inputs(design) if self._is_int8 else None
                self._networks[design] = Network(design, weights, self._threads, int8_inputs)
        return self._networks[design]


def shipped_detector() -> DetectorFile:
    return read_detector(resource_path("detector.safetensors"))


def _sample_inputs(design: UNet) -> Array | None:
    """From a drawn picture, so that the ranges are the same for every image and on every worker."""
    if design not in (FINDER, TYPER):
        return None
    with Image.open(resource_path("int8_sample.jpg")) as picture:
        pixels = np.asarray(picture).transpose(2, 0, 1)
    if design == FINDER:
        return finder_input(pixels[None])
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (3, TYPING_SIZE, TYPING_SIZE))
    return typer_input(windows[0, ::_SAMPLE_STEP, ::_SAMPLE_STEP].reshape(-1, 3, TYPING_SIZE, TYPING_SIZE))


def _batches(windows: Array) -> list[Array]:
    channels_first = windows.transpose(0, 3, 1, 2)
    return [channels_first[start : start + _WINDOWS_AT_ONCE] for start in range(0, len(windows), _WINDOWS_AT_ONCE)]


def _sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def _class_probabilities(maps: Array) -> Array:
    return softmax(maps.mean(axis=(2, 3)))
