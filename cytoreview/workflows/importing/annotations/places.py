"""Brings annotations from their file's unit, origin and frame into pixels of the upright picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.geometry import Ring
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile
from cytoreview.project.records import Image
from cytoreview.wording import flag_hint, listed
from cytoreview.workflows.common.frames import Frame, Turn, describe_unknown_frame, turn_of
from cytoreview.workflows.common.images import load_image, locate
from cytoreview.workflows.importing.tables.positions import mpp_in_file

_NDPI_OFFSET_TAGS = (65422, 65423)
_HAMAMATSU_SUFFIXES = (".ndpi", ".vms", ".vmu")


class Placer:
    def __init__(self, chosen_frame: Frame | None) -> None:
        self._chosen_frame = chosen_frame
        self._turns: dict[int, Turn | None] = {}
        self._unknown_frames: dict[str, Turn] = {}
        self._overruled: dict[str, None] = {}
        self._with_channels: dict[str, None] = {}

    def place(self, file: AnnotationFile, objects: Sequence[Annotation], image: Image) -> list[Annotation]:
        """Raises `UserError` where they cannot be placed rightly."""
        if image.id not in self._turns:
            self._turns[image.id] = turn_of(image)
        moves: dict[object, Callable[[Ring], Ring] | None] = {}
        placed = []
        for each in objects:
            key = each.frame, each.image_size
            if key not in moves:
                moves[key] = self._move(file, each, image)
            move = moves[key]
            placed.append(each.moved(move) if move else each)
        if any(each.counts_channels and each.plane for each in placed):
            return self._on_focal_planes(file, placed, image)
        return placed

    def warnings(self) -> list[str]:
        warnings = []
        if self._unknown_frames:
            warnings.append(describe_unknown_frame("The annotations", self._unknown_frames))
        if self._overruled:
            warnings.append(
                "Your choice of whether the marks were made on the picture as displayed or as stored was not applied "
                f"to {listed(list(self._overruled), 3)}, whose format or stated picture size shows the opposite."
            )
        if self._with_channels:
            warnings.append(
                f"The slices in {listed(list(self._with_channels), 3)} were taken to count each colour channel, as "
                "ImageJ does unless the picture was converted to RGB. Check that the cells are in focus."
            )
        return warnings

    def _on_focal_planes(self, file: AnnotationFile, objects: list[Annotation], image: Image) -> list[Annotation]:
        """Channels that are shown as one colour picture are one plane here, and several slices in ImageJ."""
        source = load_image(image)
        channels = source.planes // source.depth
        if channels < 2:
            return objects
        if source.depth > 1:
            self._with_channels[file.path.name] = None
        return [replace(each, plane=each.plane // channels) if each.counts_channels else each for each in objects]

    def _move(self, file: AnnotationFile, drawn: Annotation, image: Image) -> Callable[[Ring], Ring] | None:
        """None if they are in place already."""
        turn = self._turns[image.id]
        if turn and self._frame(file, drawn, image, turn) == "upright":
            turn = None
        size = turn.stored_size if turn else (image.width, image.height)
        if drawn.image_size not in (None, size):
            raise _other_size(file, drawn, image)
        scale, origin = _scale_and_origin(file, image, size)
        if turn:
            return lambda points: turn.to_upright(points * scale + origin)
        if (scale == 1).all() and not origin.any():
            return None
        return lambda points: points * scale + origin

    def _frame(self, file: AnnotationFile, drawn: Annotation, image: Image, turn: Turn) -> Frame:
        """What the file shows stands, since one import may bring files from several programs."""
        stated = turn.frame_of_size(drawn.image_size) or drawn.frame
        if stated and self._chosen_frame not in (None, stated):
            self._overruled[file.path.name] = None
        if not stated and not self._chosen_frame:
            self._unknown_frames[image.name] = turn
        return stated or self._chosen_frame or "upright"


def _other_size(file: AnnotationFile, drawn: Annotation, image: Image) -> UserError:
    width, height = drawn.image_size or (0, 0)
    return UserError(
        f"{file.path} was drawn on a picture of {width} by {height} pixels, but {image.name} is "
        f"{image.width} by {image.height}. Import the picture that it was drawn on."
    )


def _scale_and_origin(file: AnnotationFile, image: Image, size: tuple[int, int]) -> tuple[Ring, Ring]:
    """Pixels for each of the file's units, and the pixel that it counts from."""
    sides = np.array(size, np.float64)
    if file.unit == "shares":
        return sides, np.zeros(2)
    if file.unit == "nanometres":
        mpp = image.mpp
        if image.path.suffix.lower() in _HAMAMATSU_SUFFIXES:  # NDP.view knows only the scanner's pixel size
            mpp = mpp_in_file(image) or mpp
        if not mpp:
            raise UserError(
                f"{file.path} gives positions in nanometres, but the pixel size of {image.name} is unknown, so its "
                f"objects were skipped. Set the pixel size{flag_hint('--mpp X')}, and import again."
            )
        scale = np.full(2, 1 / (1000 * mpp))
        return scale, sides / 2 - _offset_from_slide_centre(file, image) * scale
    if file.format == "qupath":  # it crops a slide to the scanned area
        return np.ones(2), np.array([image.layout.left, image.layout.top], np.float64)
    return np.ones(2), np.zeros(2)


def _offset_from_slide_centre(file: AnnotationFile, image: Image) -> Ring:
    """Of the picture's centre, in nanometres. A picture that states none is taken to lie in the middle."""
    path = locate(image)
    if path is None:
        raise UserError(f"{file.path} cannot be placed while {image.path} is missing. Connect its drive.")
    try:
        return np.array(_stated_offset(path), np.float64)
    except Exception as error:  # on bad bytes, decoders raise nearly every type there is
        raise UserError(
            f"{file.path} cannot be placed, since {path} does not say where on the glass it was scanned. Copy the "
            "slide again from the scanner."
        ) from error


def _stated_offset(path: Path) -> list[float]:
    if path.suffix.lower() in (".vms", ".vmu"):
        import openslide

        with openslide.OpenSlide(path) as slide:
            return [float(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY"]
    if path.suffix.lower() in (".ndpi", ".tif", ".tiff"):
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            return [float(tiff.pages.first.tags.valueof(tag, 0)) for tag in _NDPI_OFFSET_TAGS]
    return [0, 0]
