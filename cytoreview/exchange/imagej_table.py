"""ImageJ's Results, which hide a class in their "Label", or name no image at all."""

import re
from pathlib import Path

from cytoreview.exchange.annotations.records import without_number
from cytoreview.exchange.columns import Columns
from cytoreview.exchange.delimited import IMAGE_NAME

_RESULTS = re.compile(r"^Results( of |[-_ ]|$)|[-_ .]Results$", re.IGNORECASE)
_AFTER_TITLE = "Label, after the colon"
_AXES = ("c", "z", "t")  # with which the label of a hyperstack's slice starts


def parts_of_label(label: str) -> list[str]:
    """The image's title, then any names of the selection and the slice. A drive's colon parts nothing."""
    return re.split(r":(?![/\\])", label)


def picture_beside(path: Path) -> str | None:
    """The picture that the table is named after or, for a plain "Results", the only one in its folder."""
    wanted = _RESULTS.sub("", path.stem).casefold()
    pictures = [each for each in path.parent.iterdir() if IMAGE_NAME.fullmatch(each.suffix)]
    pictures = [each for each in pictures if not each.name.startswith(".")]
    if wanted:
        pictures = [each for each in pictures if wanted in (each.stem.casefold(), each.name.casefold())]
    return pictures[0].name if len(pictures) == 1 else None


def classes(columns: Columns, rows: list[list[str]]) -> tuple[str, list[str]] | None:
    """A heading and each row's class, as the selections themselves would give it. None if no row has one."""
    counter = columns.find("counter")
    if counter is not None and len({row[counter].strip() for row in rows} - {""}) > 1:
        return "Counter", [f"Counter {row[counter].strip()}" if row[counter].strip() else "" for row in rows]
    place = columns.find("label", "imagejslabel")
    if place is None:
        return None
    names = [_class_in(row[place].strip()) for row in rows]
    return (_AFTER_TITLE, names) if any(names) else None


def _class_in(label: str) -> str:
    parts = parts_of_label(label)
    if len(parts) < 2 or parts[1] in _AXES:
        return ""
    return without_number(parts[1].strip())
