"""Read JPEG, PNG and BMP.

Pillow's format classes are used directly: `Image.open` applies a lower pixel limit than ours, which can
only be changed for the whole process.
"""

from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin

from cytoreview.imaging.decoded import Decoded, check_size
from cytoreview.imaging.depth import to_8_bits
from cytoreview.imaging.display import as_displayed, from_samples

_PNG_BIT_DEPTH_OFFSET = 24


def read_jpeg(file: BinaryIO) -> Decoded:
    return _load(JpegImagePlugin.JpegImageFile(file))


def read_bmp(file: BinaryIO) -> Decoded:
    return _load(BmpImagePlugin.BmpImageFile(file))


def read_png(file: BinaryIO) -> Decoded:
    header = PngImagePlugin.PngImageFile(file)
    check_size(*header.size)
    header.verify()  # decoding alone skips the checksums
    file.seek(_PNG_BIT_DEPTH_OFFSET)
    bits = file.read(1)[0]
    file.seek(0)
    if bits == 16:
        pixels = _deep_png(file.read())
        file.seek(0)
        orientation = _orientation(PngImagePlugin.PngImageFile(file))
        return Decoded(as_displayed(pixels, header.info.get("icc_profile"), orientation))
    image = PngImagePlugin.PngImageFile(file)
    return _load(image)._replace(planes=image.n_frames)


def _load(image: Image.Image) -> Decoded:
    check_size(*image.size)
    image.load()
    return Decoded(as_displayed(image, image.info.get("icc_profile"), _orientation(image)))


def _deep_png(data: bytes) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which turns a 12-bit camera's image black."""
    import imagecodecs

    samples = np.atleast_3d(imagecodecs.png_decode(data))
    mode = ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
    if not mode.endswith("A"):
        return from_samples(to_8_bits(samples), mode)
    return from_samples(np.dstack([to_8_bits(samples[..., :-1]), to_8_bits(samples[..., -1:])]), mode)


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # unreadable camera notes are no reason to refuse sound pixels
        return None
