"""What every annotation format is read into, and written from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from cytoreview.exchange.annotations.geometry import Point, Polygon

_Item = TypeVar("_Item")
_MOST_PROBLEMS = 10
UNLABELLED = "unlabelled"  # for formats in which every object needs a class
PREDICTED = "predicted: "
_PREDICTED = re.compile(r"predicted\s*:", re.IGNORECASE)


class EmptyShape(ValueError):
    """A stray click, whose loss is no failure."""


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

    @property
    def is_prediction(self) -> bool:
        return self.has_score or bool(_PREDICTED.match(self.label))

    @property
    def persons_label(self) -> str:
        """Empty for a prediction, and for the class that stands for none."""
        return "" if self.is_prediction or self.label.casefold() == UNLABELLED else self.label


@dataclass
class AnnotationFile:
    """`objects` are by their number in the file, from 1."""

    path: Path
    format: str
    objects: dict[int, Annotation] = field(default_factory=dict)
    is_relative: bool = False  # positions are shares of the image's width and height
    embedded_image: bytes | None = None
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def collect(self, items: Iterable[_Item], read: Callable[[_Item], Annotation | None]) -> "AnnotationFile":
        """A malformed object is reported, and the rest are kept."""
        failed = 0
        for number, item in enumerate(items, start=1):
            try:
                if annotation := read(item):
                    self.objects[number] = annotation
            except EmptyShape:
                self.warnings.append(f"{self.path}, object {number}: its box is empty, so it was left out.")
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
                failed += 1
                if failed <= _MOST_PROBLEMS:
                    cause = f"it has no {error}" if isinstance(error, KeyError) else "its shape cannot be read"
                    self.problems.append(f"{self.path}, object {number}: {cause}. Draw it again, and import again.")
        if failed > _MOST_PROBLEMS:
            self.problems.append(f"{self.path}: {failed - _MOST_PROBLEMS:,} more objects cannot be read.")
        return self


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


def class_name(label: str | None, predicted: str | None) -> str:
    """A prediction is never written as if it were a label."""
    return label or (PREDICTED + predicted if predicted else UNLABELLED)


@dataclass(frozen=True)
class OutgoingImage:
    name: str
    path: Path
    width: int
    height: int
    cells: list[OutgoingCell]

    def box(self, cell: OutgoingCell) -> tuple[float, float, float, float]:
        """Left, top, right and bottom. Near the edge it shrinks, so that its centre stays on the nucleus."""
        across, down = (
            max(min(cell.side / 2, at, size - at), 0.5) for at, size in ((cell.x, self.width), (cell.y, self.height))
        )
        return cell.x - across, cell.y - down, cell.x + across, cell.y + down


def text(value: Any) -> str:
    """A name as files hold it, which may be a number, or missing."""
    if isinstance(value, dict | list):
        raise TypeError("not a name")
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Many writers leave it blank, or 0."""
    try:
        size = int(float(width)), int(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 else None
