"""Turns the positions of a table, in its unit and its frame, into cells' centres in upright pixels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from cytoreview.errors import EXPECTED_ERRORS
from cytoreview.exchange.imagej_scale import Scale, scale_in_tiff
from cytoreview.exchange.tables import Table, TableRow
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ImageSource
from cytoreview.project.records import Image
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.frames import Frame, Turn, describe_unknown_frame, turn_of
from cytoreview.workflows.common.images import load_image, locate
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.scales import is_plausible

_PIXELS = Scale("pixels", 1, 1)
_WIDEST_CELL_UM = 150
_MOST_OF_A_PICTURE = 0.5
_WITHOUT_SCALE = (".jpg", ".jpeg", ".png", ".bmp")
_IMAGES_SAMPLED = 3
_ROWS_SAMPLED = 20  # of each image
_CLEARLY_DARKER = 15  # grey levels
_OFF_THE_PICTURE = 1000  # paler than any grey level

_Rows = list[tuple[TableRow, Image]]


@dataclass(frozen=True)
class _Reading:
    """One way to understand a table's numbers. It has no scale for an image whose pixel size it needs and lacks."""

    scale_of: Callable[[Image], Scale | None]
    from_corner: bool = False
    pixel_size: str = ""  # whose it is, where the file's and the project's differ


def in_pixels(path: Path, table: Table, rows: _Rows, frame: Frame | None, report: ImportReport) -> _Rows:
    """The rows that can be placed, and are of cells. The others are named in the report."""
    if table.may_give_corners:
        rows = [(_without_size_of_picture(row, image), image) for row, image in rows]
    frames = _Frames(table, frame, rows)
    rows = _of_the_stated_size(path, table, rows, frames, report)
    readings = _readings(table, rows, frames)
    reading = _likeliest(readings, rows, frames)
    placed = []
    unscaled: dict[str, None] = {}
    for row, image in rows:
        if in_place := _placed(row, image, reading, frames):
            placed.append((in_place, image))
        else:
            unscaled[image.name] = None
    if unscaled:
        report.problems.append(
            f"{path} gives positions in µm or another length, but the pixel size of {listed(list(unscaled), 3)} is "
            f"unknown, so those rows were left out. Set it in the Project menu"
            f"{flag_hint('or import with --mpp')}, and import the "
            "table again."
        )
    if placed and table.program == "imagej" and table.unit == "unstated":
        report.warnings.append(_describe_imagej_unit(path, reading, placed))
    elif placed and table.may_give_corners and len(readings) > 1:
        report.warnings.append(_describe_corner(path, reading))
    if placed and reading.pixel_size:
        report.warnings.append(
            f"{path} is in µm, and the project has another pixel size than the image's file. The positions were "
            f"converted with {reading.pixel_size}. If the marks do not lie on the cells, undo the import and export "
            "the cells from QuPath as GeoJSON, which is in pixels."
        )
    if frames.unsure:
        report.warnings.append(describe_unknown_frame(f"The positions in {path.name}", frames.unsure))
    return _without_regions(path, placed, report)


def mpp_in_file(image: Image) -> float | None:
    """The pixel size that other programs find, whatever the project has been told since."""
    path = locate(image)
    if path is None or path.suffix.lower() in _WITHOUT_SCALE:
        return None
    try:
        mpp = open_image(path).mpp
    except EXPECTED_ERRORS:
        return None
    return mpp if mpp and is_plausible(mpp) else None


def _without_size_of_picture(row: TableRow, image: Image) -> TableRow:
    """A width and a height beside a point may be those of the picture."""
    is_of_picture = row.size is not None and sorted(row.size) == sorted((image.width, image.height))
    return replace(row, size=None) if is_of_picture else row


class _Frames:
    """For each picture with an EXIF turn, whether the table counts before that turn or after it."""

    def __init__(self, table: Table, chosen: Frame | None, rows: _Rows) -> None:
        self.stored: dict[int, Turn] = {}
        self.unsure: dict[str, Turn] = {}
        if table.program == "cytoreview":
            return
        one_row_each = {image.id: (row, image) for row, image in rows}
        for row, image in one_row_each.values():
            turn = turn_of(image)
            if not turn:
                continue
            size = (int(row.image_size[0]), int(row.image_size[1])) if row.image_size else None
            frame = turn.frame_of_size(size) or chosen
            if frame == "stored" or table.program == "qupath":  # QuPath ignores the turn
                self.stored[image.id] = turn
            elif frame is None:
                self.unsure[image.name] = turn

    def size_of(self, image: Image) -> tuple[int, int]:
        return self.stored[image.id].stored_size if image.id in self.stored else (image.width, image.height)


def _of_the_stated_size(path: Path, table: Table, rows: _Rows, frames: _Frames, report: ImportReport) -> _Rows:
    kept = []
    others: dict[str, str] = {}
    for row, image in rows:
        if row.image_size is None or row.image_size == frames.size_of(image) or table.unit == "fractions":
            kept.append((row, image))
        else:
            stated = f"{row.image_size[0]:g} by {row.image_size[1]:g}"
            others[image.name] = f"{image.name} ({stated} in the table, {image.width} by {image.height} here)"
    if others:
        report.problems.append(
            f"{path} was made on pictures of another size, so the rows of {listed(list(others.values()), 3)} were "
            "left out. Import the pictures that the boxes were drawn on."
        )
    return kept


def _readings(table: Table, rows: _Rows, frames: _Frames) -> list[_Reading]:
    """The usual one first. There are others only where the table does not say."""

    def pixels(image: Image) -> Scale:
        return _from_scanned_area(_PIXELS, image) if table.program == "qupath" else _PIXELS

    def micrometres(image: Image) -> Scale | None:
        return Scale("µm", 1 / image.mpp, 1 / image.mpp) if image.mpp else None

    def fractions(image: Image) -> Scale:
        return Scale("fractions", *frames.size_of(image))

    @cache
    def as_in_imagej(image: Image) -> Scale:
        file = locate(image)
        if file and (scale := scale_in_tiff(file)):
            return scale
        if image.path.suffix.lower() in _WITHOUT_SCALE:
            return _PIXELS
        return micrometres(image) or _PIXELS

    if table.program == "imagej" and table.unit == "unstated":
        return [_Reading(as_in_imagej), _Reading(pixels), _Reading(micrometres)]
    if table.program == "qupath" and table.unit == "micrometres":
        return _qupaths_micrometres(rows)
    scale_of = {"micrometres": micrometres, "fractions": fractions}.get(table.unit, pixels)
    if not table.may_give_corners or not any(row.size for row, _ in rows):
        return [_Reading(scale_of)]
    as_centre = _Reading(scale_of)
    as_corner = _Reading(scale_of, from_corner=True)
    # YOLO gives centres in fractions. COCO and OpenCV give corners in pixels.
    return [as_centre, as_corner] if table.unit == "fractions" else [as_corner, as_centre]


def _qupaths_micrometres(rows: _Rows) -> list[_Reading]:
    """QuPath goes by the file's pixel size, unless it was corrected there as it was here."""
    images = {image.id: image for _, image in rows}
    in_project = {key: image.mpp for key, image in images.items()}
    in_file = {key: mpp_in_file(image) or image.mpp for key, image in images.items()}

    def scale(sizes: dict[int, float | None], image: Image) -> Scale | None:
        mpp = sizes[image.id]
        return _from_scanned_area(Scale("µm", 1 / mpp, 1 / mpp), image) if mpp else None

    if in_file == in_project:
        return [_Reading(partial(scale, in_project))]
    return [
        _Reading(partial(scale, in_file), pixel_size="the file's"),
        _Reading(partial(scale, in_project), pixel_size="the project's"),
    ]


def _from_scanned_area(scale: Scale, image: Image) -> Scale:
    return replace(scale, left=image.layout.left, top=image.layout.top)


def _placed(row: TableRow, image: Image, reading: _Reading, frames: _Frames) -> TableRow | None:
    scale = reading.scale_of(image)
    if scale is None or row.x is None or row.y is None:
        return None
    turn = frames.stored.get(image.id)
    if scale == _PIXELS and not reading.from_corner and not turn:
        return row
    x = scale.left + row.x * scale.across
    y = scale.top + row.y * scale.down
    size = (row.size[0] * scale.across, row.size[1] * scale.down) if row.size else None
    if size and reading.from_corner:
        x += size[0] / 2
        y += size[1] / 2
    if turn:
        x, y = turn.to_upright((x, y)).tolist()
    return replace(row, x=round(x, 2), y=round(y, 2), size=size)


def _likeliest(readings: Sequence[_Reading], rows: _Rows, frames: _Frames) -> _Reading:
    """The usual reading, unless another puts most marks on something clearly darker: nuclei, and not glass."""
    if len(readings) == 1:
        return readings[0]
    samples = list(_grey_levels(readings, rows, frames))
    best = 0
    for other in range(1, len(readings)):
        darker = sum(levels[other] < levels[best] - _CLEARLY_DARKER for levels in samples)
        paler = sum(levels[other] > levels[best] + _CLEARLY_DARKER for levels in samples)
        if darker - paler > len(samples) / 2:
            best = other
    return readings[best]


def _grey_levels(readings: Sequence[_Reading], rows: _Rows, frames: _Frames) -> Iterator[list[float]]:
    """For some rows, what each reading finds under the mark."""
    by_image: dict[int, _Rows] = defaultdict(list)
    for row, image in rows:
        by_image[image.id].append((row, image))
    for of_image in islice(by_image.values(), _IMAGES_SAMPLED):
        try:
            _, image = of_image[0]
            picture = load_image(image)
            step = len(of_image) // _ROWS_SAMPLED + 1
            for row, _ in of_image[::step]:
                yield [_grey_level(picture, _placed(row, image, reading, frames)) for reading in readings]
        except EXPECTED_ERRORS:
            continue  # a picture that is missing has no say


def _grey_level(picture: ImageSource, row: TableRow | None) -> float:
    if row is None or row.x is None or row.y is None:
        return _OFF_THE_PICTURE
    if not (0 <= row.x <= picture.width and 0 <= row.y <= picture.height):
        return _OFF_THE_PICTURE
    left = max(int(row.x) - 2, 0)
    top = max(int(row.y) - 2, 0)
    return float(picture.read_region(left, top, min(5, picture.width - left), min(5, picture.height - top)).mean())


def _describe_imagej_unit(path: Path, reading: _Reading, rows: _Rows) -> str:
    scales = (reading.scale_of(image) for _, image in rows)
    units = listed(list(dict.fromkeys(scale.unit for scale in scales if scale)))
    return (
        f"{path} is from ImageJ, which does not write down its unit. The positions were taken to be in {units}. If "
        'the marks do not lie on the cells, undo the import and put the unit in the headings, as in "X (µm)" or '
        '"X (px)".'
    )


def _describe_corner(path: Path, reading: _Reading) -> str:
    taken = "top left corner" if reading.from_corner else "centre"
    return (
        f"{path} has a width and a height beside x and y, which were taken as each box's {taken}. If the marks do not "
        'lie on the cells, undo the import and name those columns "left" and "top", or "centre_x" and "centre_y".'
    )


def _without_regions(path: Path, rows: _Rows, report: ImportReport) -> _Rows:
    kept = []
    covering = []
    too_wide = []
    for row, image in rows:
        if row.size is None or image.kind == "cell":
            kept.append((row, image))
        elif row.size[0] * row.size[1] > _MOST_OF_A_PICTURE * image.width * image.height:
            covering.append(str(row.number))
        elif max(row.size) * (image.mpp or 0) > _WIDEST_CELL_UM:
            too_wide.append(str(row.number))
        else:
            kept.append((row, image))
    if covering:
        report.problems.append(
            f"{path}: left out {counted(len(covering), 'box', 'boxes')} covering most of the picture, in row "
            f"{listed(covering)}. Such a box is a region, or was drawn on a larger picture. Remove those rows or, if "
            f"each picture shows one cell, import the pictures as single cells{flag_hint('--cells')}."
        )
    if too_wide:
        report.warnings.append(
            f"{path}: boxes over {_WIDEST_CELL_UM} µm wide were taken for regions, and left out: row "
            f"{listed(too_wide)}. If they are cells, check the pixel size."
        )
    return kept
