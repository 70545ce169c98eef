"""What every annotation format is read into, and written from."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from cytoreview.exchange.annotations.geometry import Point, Polygon, Ring, centroid, extent, is_loop, middle, moved
from cytoreview.wording import counted, listed

_Item = TypeVar("_Item")
_MOST_PROBLEMS = 10
UNLABELLED = "unlabelled"  # for formats in which every object needs a class
PREDICTED = "predicted: "
_PREDICTED = re.compile(r"predicted\s*:", re.IGNORECASE)
_MODELS_ATTRIBUTE = re.compile(r"predict|suggest|^pred(?![a-z])|^model", re.IGNORECASE)
_SCORE_KEYS = ("score", "confidence", "conf")
MAKER = "CytoReview"  # in our exports, each of whose objects is one whole cell on the upright picture
# Measurements that say where a label came from. They name the label, so they lapse when somebody changes it.
ACCEPTED = "accepted: "
DISPUTED = "disputed: "

Frame = Literal["upright", "stored"]  # of a photograph: after its EXIF turn, or before
Unit = Literal["pixels", "shares", "nanometres"]  # shares of the picture's sides; nanometres from the slide's centre


class NoCell(Enum):
    """Why an object does not become a cell, in words that follow "Left out, being"."""

    HOLDS_CELLS = "regions drawn around cells, which do not take on the region's class"
    TOO_WIDE = "too wide for a cell, and so taken for regions"
    COVERS_PICTURE = "shapes that cover most of their picture"
    REGION = "regions, tiles or tissue cores"
    CROWD = "crowds of cells that were not marked one by one (iscrowd)"
    EXCLUSION = "holes in other regions"
    PART = "parts inside a cell"
    LINE = "lines or rulers"
    ARROW = "arrows, which do not say where the nucleus is"
    NOTE = "tags or notes that have no shape"
    OTHER_SHAPE = "of a kind of shape that CytoReview does not read"
    CANCELLED = "in an annotation that was cancelled"
    SECOND_READING = "in a further annotation or a prediction for a picture that has an annotation already"


class EmptyShape(ValueError):
    """A stray click, whose loss is no failure."""


class NotAnObject(Exception):
    """An entry of a file that marks no place. It is named, and not counted."""

    def __init__(self, reason: NoCell) -> None:
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Annotation:
    """One object of a file. Most mark one cell; a set of points marks several."""

    label: str
    centres: tuple[Point, ...]
    width: float = 0.0
    image: str = ""
    image_size: tuple[int, int] | None = None  # as the file states it
    cell: tuple[Polygon, ...] = ()  # only together with its nucleus
    nucleus: tuple[Polygon, ...] = ()
    uid: str = ""
    has_score: bool = False
    plane: int = 0
    counts_channels: bool = False  # `plane` is a place in ImageJ's stack, where each channel has a slice of its own
    shape: tuple[Polygon, ...] = ()  # the area that was drawn, if any
    group: str = ""  # shared by the shapes of one cell
    is_whole_cell: bool = False  # the file says so, and where its nucleus is
    is_parent: bool = False  # the file lists other objects as its children
    is_detection: bool = False  # found by a program, inside some region
    no_cell: NoCell | None = None
    classes: tuple[str, ...] = ()  # where it has several, which `label` joins
    other_names: tuple[str, ...] = ()  # free text, which may name a class where `label` does not
    frame: Frame | None = None  # if the file's format settles it
    is_accepted: bool = False  # its label is a model's suggestion that was accepted with its page
    is_disputed: bool = False

    @classmethod
    def of_points(cls, label: str, points: Ring) -> "Annotation":
        return cls(label, tuple((x, y) for x, y in points.tolist()))

    @classmethod
    def of_area(cls, label: str, polygons: Sequence[Polygon]) -> "Annotation":
        width = extent(polygon[0] for polygon in polygons)
        return cls(label, (centroid(polygons),), width, shape=tuple(polygons))

    @classmethod
    def of_ring(cls, label: str, points: Ring) -> "Annotation":
        return cls.of_area(label, [(points,)])

    @classmethod
    def of_line(cls, label: str, points: Ring) -> "Annotation":
        """A freehand line that ends about where it began was drawn around something."""
        if is_loop(points):
            return cls.of_ring(label, points)
        return cls(label, (middle(points),), no_cell=NoCell.LINE)

    @property
    def is_prediction(self) -> bool:
        return self.has_score or bool(_PREDICTED.match(self.label))

    @property
    def persons_label(self) -> str:
        """Empty for a prediction, and for the class that stands for none."""
        return "" if self.is_prediction or self.label.casefold() == UNLABELLED else self.label

    def as_exported(self) -> "Annotation":
        return replace(self, is_whole_cell=True, frame="upright")

    def moved(self, move: Callable[[Ring], Ring]) -> "Annotation":
        """In another frame or unit. `move` takes and gives rows of x and y."""
        centres = move(np.asarray(self.centres, np.float64))
        shape = moved(self.shape, move)
        return replace(
            self,
            centres=tuple((x, y) for x, y in centres.tolist()),
            width=extent(polygon[0] for polygon in shape) if shape else 0.0,
            shape=shape,
            cell=shape if self.cell is self.shape else moved(self.cell, move),
            nucleus=moved(self.nucleus, move),
        )


@dataclass
class AnnotationFile:
    """`objects` are by their number in the file, from 1."""

    path: Path
    format: str
    objects: dict[int, Annotation] = field(default_factory=dict)
    unit: Unit = "pixels"
    embedded_image: bytes | None = None
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    original_names: dict[str, str] = field(default_factory=dict)  # of pictures that the program renamed

    def collect(self, items: Iterable[_Item], read: Callable[[_Item], Annotation | None]) -> "AnnotationFile":
        """A malformed object is reported, and the rest are kept."""
        failed = 0
        left_out: dict[NoCell, list[str]] = defaultdict(list)
        for number, item in enumerate(items, start=1):
            try:
                if annotation := read(item):
                    self.objects[number] = _with_composed_label(annotation)
            except NotAnObject as entry:
                left_out[entry.reason].append(f"{self.path.name} object {number}")
            except EmptyShape:
                self.warnings.append(f"{self.path}, object {number}: its box is empty, so it was left out.")
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
                failed += 1
                if failed <= _MOST_PROBLEMS:
                    cause = f"it has no {error}" if isinstance(error, KeyError) else "its shape cannot be read"
                    self.problems.append(f"{self.path}, object {number}: {cause}. Draw it again, and import again.")
        if failed > _MOST_PROBLEMS:
            self.problems.append(f"{self.path}: {failed - _MOST_PROBLEMS:,} more objects cannot be read.")
        self.warnings += [describe_left_out(reason, places) for reason, places in left_out.items()]
        return self


def _with_composed_label(annotation: Annotation) -> Annotation:
    """macOS stores an accent apart from its letter, which must not make a second class."""
    label = unicodedata.normalize("NFC", annotation.label)
    return annotation if label == annotation.label else replace(annotation, label=label)


def describe_left_out(reason: NoCell, places: Sequence[str]) -> str:
    return f"Left out, because they are {reason.value}: {counted(len(places), 'object')} ({listed(places, 3)})."


@dataclass(frozen=True)
class OutgoingCell:
    uid: str
    x: float
    y: float
    side: float  # of a box around it
    label: str | None
    predicted: str | None
    numbers: Mapping[str, float]
    notes: Mapping[str, str]
    cell: tuple[Polygon, ...] = ()
    nucleus: tuple[Polygon, ...] = ()
    plane: int = 0

    @property
    def class_name(self) -> str:
        return class_name(self.label, self.predicted)

    @property
    def has_class(self) -> bool:
        return bool(self.label or self.predicted)


def class_name(label: str | None, predicted: str | None) -> str:
    """A prediction is never written as if it were a label."""
    if label:
        return label
    return PREDICTED + predicted if predicted else UNLABELLED


@dataclass(frozen=True)
class OutgoingImage:
    name: str
    path: Path
    width: int
    height: int
    cells: list[OutgoingCell]

    def box(self, cell: OutgoingCell) -> tuple[float, float, float, float]:
        """Left, top, right and bottom. Near the edge it shrinks, so that its centre stays on the nucleus."""
        across = max(min(cell.side / 2, cell.x, self.width - cell.x), 0.5)
        down = max(min(cell.side / 2, cell.y, self.height - cell.y), 0.5)
        return cell.x - across, cell.y - down, cell.x + across, cell.y + down


def text(value: Any) -> str:
    """A name as files hold it, which may be a number, or missing."""
    if isinstance(value, dict | list):
        raise TypeError("not a name")
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def names_in(attributes: Any) -> tuple[str, ...]:
    """Whatever in an object's attributes may be a person's label: the texts, and the boxes that are ticked."""
    if not isinstance(attributes, dict):
        return ()
    names = []
    for key, value in attributes.items():
        if _MODELS_ATTRIBUTE.search(key):
            continue
        for each in value if isinstance(value, list) else [value]:
            if each is True or each in ("true", "True"):
                names.append(text(key))
            elif isinstance(each, str) and each not in ("false", "False"):
                names.append(text(each))
    return tuple(names)


def is_scored(fields: Mapping[str, Any]) -> bool:
    """Whether a model gave this object a score. Some tools leave a blank one on what a person drew."""
    for key in _SCORE_KEYS:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            if math.isfinite(float(fields[key])):
                return True
    return False


def without_number(name: str) -> str:
    """The class in an object's name, such as "abnormal-12". A name of numbers alone was given by the program."""
    return re.sub(r"(^|[-_ #])[-_ #0-9]*$", "", name)


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Many writers leave it blank, or 0."""
    try:
        size = int(float(width)), int(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 else None
