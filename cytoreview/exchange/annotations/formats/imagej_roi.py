"""ImageJ's selections, which are only read: one in a .roi file, or many in a zip of those. A name is a class."""

import logging
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.geometry import Ring, box, ellipse_within, middle, ring
from cytoreview.exchange.annotations.records import (
    Annotation,
    AnnotationFile,
    NoCell,
    NotAnObject,
    text,
    without_number,
)

_MARK = b"Iout"
_COUNTER = "Counter "
_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)

# A damaged selection, or one that is a picture, is reported in our own words.
logging.getLogger("roifile").addHandler(logging.NullHandler())
logging.getLogger("roifile").propagate = False


def recognises(path: Path, first_bytes: bytes) -> bool:
    if first_bytes.startswith(b"PK"):
        return path.suffix.lower() == ".zip"
    return first_bytes.startswith(_MARK)


def read(path: Path, most_bytes: int) -> AnnotationFile | None:
    """None for a zip of other things."""
    try:
        entries, others = _entries(path, most_bytes)
    except (UserError, PermissionError):
        raise
    except Exception as error:  # on bad bytes, each kind of compression raises a type of its own
        raise UserError(f"{path} is damaged, cut short or locked with a password. Save it again.") from error
    if not entries:
        return None
    file = AnnotationFile(path, "imagej")
    if others:
        file.warnings.append(f"{path}: only its .roi files were read. Unpack it to import the rest.")
    return file.collect(_selections(entries), _read_selection)


def _entries(path: Path, most_bytes: int) -> tuple[list[tuple[str, bytes]], int]:
    """The name and content of each selection, and the number of other files."""
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            return [("", file.read(most_bytes))], 0
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir() and "__MACOSX" not in each.filename]
        wanted = [each for each in files if each.filename.lower().endswith(".roi")]
        if sum(each.file_size for each in wanted) > most_bytes:
            raise UserError(f"{path} is over the limit of 500 MB for annotations. Split it into smaller files.")
        return [(Path(each.filename).stem, archive.read(each)) for each in wanted], len(files) - len(wanted)


def _selections(entries: list[tuple[str, bytes]]) -> Iterator[ImagejRoi | None]:
    """None for one that is damaged."""
    for name, content in entries:
        try:
            roi = ImagejRoi.frombytes(content)
            roi.name = roi.name or name
            selections = _by_counter(roi)
        except Exception:  # as above
            yield None
        else:
            yield from selections


def _by_counter(roi: ImagejRoi) -> list[ImagejRoi]:
    """Each point of the multi-point tool has a counter, which serves as its class, and a slice."""
    if roi.roitype != ROI_TYPE.POINT or roi.counters is None or roi.counter_positions is None:
        return [roi]
    has_classes = len(set(roi.counters.tolist())) > 1
    return [
        replace(
            roi,
            subpixel_coordinates=point[None],
            name=f"{_COUNTER}{counter}" if has_classes else roi.name,
            position=position or roi.position,
            z_position=0 if position else roi.z_position,
        )
        for point, counter, position in zip(
            _points(roi), roi.counters.tolist(), roi.counter_positions.tolist(), strict=True
        )
    ]


def _read_selection(roi: ImagejRoi | None) -> Annotation:
    if roi is None:
        raise ValueError("damaged")
    name = text(roi.name)
    label = name if name.startswith(_COUNTER) else without_number(name)
    if not label and roi.group:
        label = f"Group {roi.group}"
    slice_number = roi.z_position or roi.position  # from 1, and 0 for every slice
    plane = max(slice_number - 1, 0)
    return replace(_drawn(label, roi), other_names=(name,), plane=plane, counts_channels=not roi.z_position)


def _drawn(label: str, roi: ImagejRoi) -> Annotation:
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        raise NotAnObject(NoCell.NOTE)
    if roi.subtype == ROI_SUBTYPE.ARROW:
        return Annotation(label, (middle(_points(roi)),), no_cell=NoCell.ARROW)
    if roi.composite:
        return Annotation.of_area(label, [(ring(each),) for each in roi.coordinates(multi=True)])
    if roi.roitype == ROI_TYPE.POINT:
        return Annotation.of_points(label, _points(roi))
    if roi.roitype in _LINES:
        return Annotation.of_line(label, _points(roi))
    if roi.roitype == ROI_TYPE.RECT:
        return Annotation.of_ring(label, _bounds(roi))
    if roi.roitype == ROI_TYPE.OVAL:
        return Annotation.of_ring(label, ellipse_within(_bounds(roi)))
    return Annotation.of_ring(label, _points(roi))


def _points(roi: ImagejRoi) -> Ring:
    with np.errstate(invalid="ignore"):  # damaged bytes may spell a signalling NaN
        return ring(roi.coordinates())


def _bounds(roi: ImagejRoi) -> Ring:
    if roi.subpixelrect:
        return box([(roi.xd, roi.yd), (roi.xd + roi.widthd, roi.yd + roi.heightd)])
    return box([(roi.left, roi.top), (roi.right, roi.bottom)])
