"""Frames from a video and from a stand-in for a camera, and the focus meter."""

from itertools import islice

import cv2
import numpy as np
import pytest

from cytoreview.analysis.focus_meter import FocusMeter
from cytoreview.errors import UserError
from cytoreview.workflows.camera import live
from tests.support.camera_fields import blurred, field, video


def test_a_video_gives_its_frames_over_and_over(tmp_path):
    frames = list(islice(live.frames_of(video(tmp_path / "a.avi", [field(0), field(1)], rate=100)), 3))
    np.testing.assert_array_equal(frames, [field(0), field(1), field(0)])


def test_a_file_that_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.avi").write_text("not a video")
    with pytest.raises(UserError, match="is not a video"):
        next(live.frames_of(tmp_path / "a.avi"))


def test_a_camera_that_is_absent_or_unplugged_is_reported_and_let_go(monkeypatch):
    released = []

    class Camera:
        def __init__(self, number):
            self.number = number
            self.readings = iter([(False, None), (True, field(0))])

        def isOpened(self):
            return self.number == 0

        def set(self, name, value):
            return True

        def read(self):
            return next(self.readings, (False, None))

        def release(self):
            released.append(self.number)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.setattr(live, "_SECONDS_AFTER_A_MISS", 0)
    with pytest.raises(UserError, match="was not found"):
        next(live.frames_of(1))
    frames = live.frames_of(0)
    np.testing.assert_array_equal(next(frames), field(0)[..., ::-1])
    with pytest.raises(UserError, match="stopped sending"):
        next(frames)
    assert released == [1, 0]


def test_the_meter_peaks_in_focus_and_starts_again_on_another_field():
    noise = np.random.default_rng(0).normal(0, 3, (480, 640, 3))

    def read(pixels, sigma):
        return meter.read(np.clip(blurred(pixels, sigma) + noise, 0, 255).astype(np.uint8))

    meter = FocusMeter()
    through_focus = [read(field(0, 640, 480), sigma) for sigma in (8, 4, 2, 0.3, 2, 4)]
    sharpness = [each.sharpness for each in through_focus]
    assert sharpness[0] < sharpness[1] < sharpness[2] < 0.6 < sharpness[3]
    assert [each.is_at_its_best for each in through_focus[3:]] == [True, False, False]
    assert through_focus[-1].best == sharpness[3]
    assert read(field(1, 640, 480), 4).best < 0.4
    assert read(np.full((480, 640, 3), 220, np.uint8), 1) == (0, 0)
