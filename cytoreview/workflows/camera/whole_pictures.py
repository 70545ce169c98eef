"""Tells a whole picture from one that a camera's program is still writing."""

from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ImageSource

SLIDE_ADVICE = "is a scanned slide, and no camera field. Add it with File, Import files."

_MOST_PIXELS = 150_000_000
_JPEG_START = b"\xff\xd8"
_JPEG_SCAN = 0xDA
_JPEG_END = b"\xff\xd9"
_MAY_BE_UNCOMPRESSED = (b"II", b"MM", b"BM")  # TIFF and BMP


def check_whole(path: Path) -> None:
    """Raises `UserError` unless every pixel is there.

    Decoding shows that a file is cut short. But a program may set a file's size first, and fill it afterwards. It then
    holds zeros, which decode without complaint.
    """
    content = path.read_bytes()
    if content.startswith(_JPEG_START) and not _has_jpeg_end(content):
        raise UserError(f"{path} is cut short. Take the picture again.")
    first_plane = open_image(path)
    if first_plane.width * first_plane.height > _MOST_PIXELS:
        raise UserError(f"{path} {SLIDE_ADVICE}")
    last_plane = open_image(path, first_plane.depth - 1) if first_plane.depth > 1 else first_plane
    # The band comes first, since reading it is what comes upon a missing tile.
    if _has_blank_band(last_plane) and content.startswith(_MAY_BE_UNCOMPRESSED):
        raise UserError(
            f"{path} has a blank band along one edge, as a half-written picture has. Take it again. If the band "
            "belongs to the picture, add it with File, Import files."
        )


def _has_jpeg_end(content: bytes) -> bool:
    """The segments before the scan are skipped, since a thumbnail among them has an end of its own."""
    position = len(_JPEG_START)
    while position + 4 <= len(content) and content[position] == 0xFF:
        marker = content[position + 1]
        if marker == _JPEG_SCAN:
            break
        if marker == 0xFF:  # padding
            position += 1
        else:
            position += 2 + int.from_bytes(content[position + 2 : position + 4])
    return content.find(_JPEG_END, position) >= 0


def _has_blank_band(source: ImageSource) -> bool:
    """In any one colour, which may be stored apart. The black around a round field lies on both sides alike."""
    pixels = source.read_region(0, 0, source.width, source.height)
    is_top_blank = ~pixels[0].any(axis=0)
    is_bottom_blank = ~pixels[-1].any(axis=0)
    has_blank_colour = not all(pixels[..., colour].any() for colour in range(3))
    return has_blank_colour or bool((is_top_blank != is_bottom_blank).any())
