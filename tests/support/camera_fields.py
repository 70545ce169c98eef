"""Small drawn fields, as a microscope's camera would give them."""

import io
from functools import cache

import cv2
from PIL import Image

from tests.support import drawn_slides as drawn

MPP = 0.5


@cache
def field(seed, width=320, height=240):
    return drawn.field(width, height, MPP, seed).pixels


def encoded(seed, suffix=".png", **options):
    content = io.BytesIO()
    Image.fromarray(field(seed)).save(content, Image.registered_extensions()[suffix], **options)
    return content.getvalue()


def blurred(pixels, sigma):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def video(path, frames, rate=20):
    """Without loss, so that a field taken from it can be compared with its frame."""
    height, width = frames[0].shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), rate, (width, height))
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
