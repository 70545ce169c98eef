"""Reads the frames of a USB camera, or of a video that stands in for one, and keeps a frame as a field."""

import time
from collections.abc import Generator, Iterator
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np

from cytoreview.errors import UserError
from cytoreview.imaging.source import Pixels
from cytoreview.workflows.camera.folders import free_path, waiting_folder
from training.io.atomic import replacing

_LARGER_THAN_ANY = 10_000  # pixels a side. A camera starts at 640 by 480, and gives the nearest size that it has.
_USUAL_FRAME_RATE = 25
_MOST_MISSED_FRAMES = 20  # in a row. A camera misses some as it starts.
_SECONDS_AFTER_A_MISS = 0.1


def frames_of(source: int | Path) -> Generator[Pixels, None, None]:
    """RGB frames without end, of a camera by its number from 0, or of a video. Closing this lets the camera go."""
    capture = cv2.VideoCapture(source) if isinstance(source, int) else cv2.VideoCapture(str(source.absolute()))
    try:
        frames = _camera_frames(capture) if isinstance(source, int) else _video_frames(capture, source)
        for frame in frames:
            yield np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)
    finally:
        capture.release()


def _camera_frames(capture: cv2.VideoCapture) -> Iterator[cv2.typing.MatLike]:
    if not capture.isOpened():
        raise UserError(
            "That camera was not found, or another program is using it. Connect it and close the camera's own "
            "program, or choose another number. If it works only with its own program, watch that program's folder."
        )
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, _LARGER_THAN_ANY)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _LARGER_THAN_ANY)
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # or the picture would lag behind the focus knob
    missed = 0
    while missed < _MOST_MISSED_FRAMES:
        is_read, frame = capture.read()
        if is_read:
            missed = 0
            yield frame
        else:
            missed += 1
            time.sleep(_SECONDS_AFTER_A_MISS)
    raise UserError("The camera has stopped sending pictures. Check its cable, and open the live view again.")


def _video_frames(capture: cv2.VideoCapture, path: Path) -> Iterator[cv2.typing.MatLike]:
    """At its own speed, and over and over."""
    stated_rate = capture.get(cv2.CAP_PROP_FPS)
    seconds_each = 1 / (stated_rate if stated_rate >= 1 else _USUAL_FRAME_RATE)
    while True:
        next_due = time.monotonic() + seconds_each
        is_read, frame = capture.read()
        if not is_read:
            capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
            is_read, frame = capture.read()
        if not is_read:
            raise UserError(f"{path} is not a video that CytoReview can read. Choose another file.")
        yield frame
        time.sleep(max(next_due - time.monotonic(), 0))


def save_frame(frame: Pixels, project_folder: Path) -> Path:
    """Without loss, and named by the time alone, in the waiting folder."""
    path = free_path(waiting_folder(project_folder), f"field_{datetime.now():%Y-%m-%d_%H%M%S}.png")
    _, encoded = cv2.imencode(".png", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    with replacing(path) as draft:
        draft.write_bytes(encoded.tobytes())
    return path
