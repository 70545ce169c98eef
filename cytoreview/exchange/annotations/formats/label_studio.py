"""Label Studio's JSON and JSON-MIN, which are only read. Positions are percent of the picture's sides."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from cytoreview.exchange.annotations.formats.label_studio_brush import brushed_pixels
from cytoreview.exchange.annotations.geometry import box, ellipse, extent, polygons_of_bitmap, ring, rotated
from cytoreview.exchange.annotations.records import (
    Annotation,
    AnnotationFile,
    EmptyShape,
    NoCell,
    NotAnObject,
    is_scored,
    stated_size,
    text,
)

_READINGS = ("annotations", "completions", "predictions")
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")
_PICTURE = re.compile(r"\.(jpe?g|png|bmp|tiff?|heic|webp)\b", re.IGNORECASE)


@dataclass
class _Region:
    """The results that share an id: a shape, and any labels or choices that were given to it apart."""

    task: dict[str, Any]
    is_prediction: bool = False
    left_out: NoCell | None = None
    results: list[Any] = field(default_factory=list)


def recognises(document: Any) -> bool:
    return any(_is_full(task) or _short_results(task) for task in _tasks(document))


def _tasks(document: Any) -> list[dict[str, Any]]:
    return [_as_task(each) for each in _records(document if isinstance(document, list) else [document])]


def _as_task(record: dict[str, Any]) -> dict[str, Any]:
    """A target storage gets a file for each annotation, with its task inside."""
    task = record.get("task")
    if isinstance(task, dict) and "result" in record:
        return {"data": task.get("data"), "annotations": [record]}
    return record


def _records(items: Any) -> list[dict[str, Any]]:
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _is_full(task: dict[str, Any]) -> bool:
    return isinstance(task.get("data"), dict) and any(isinstance(task.get(key), list) for key in _READINGS)


def _short_results(task: dict[str, Any]) -> list[dict[str, Any]]:
    """JSON-MIN lists bare values, under whatever the labelling tool was called."""
    records = [each for value in task.values() for each in _records(value)]
    return [{**each, "value": each} for each in records if "original_width" in each]


def read(path: Path, document: Any) -> AnnotationFile:
    file = AnnotationFile(path, "labelstudio", unit="shares").collect(_regions(_tasks(document)), _read_region)
    names = {each.image for each in file.objects.values()}
    originals = {name: _UPLOAD_PREFIX.sub("", name) for name in names if _UPLOAD_PREFIX.match(name)}
    # Two uploads of one name, such as IMG_1.jpg, may be two patients' pictures.
    uploads = Counter(originals.values())
    file.original_names = {name: original for name, original in originals.items() if uploads[original] == 1}
    return file


def name_on_upload(name: str) -> str:
    """What Label Studio makes of a file's name, apart from the prefix."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def _regions(tasks: list[dict[str, Any]]) -> Iterator[_Region]:
    """Of several readings one is taken, or each cell would come in once for every reader."""
    taken = set()
    for task in tasks:
        if _is_full(task):
            yield from _regions_of(task)
            continue
        # JSON-MIN lists a task once for each of its annotations.
        task_id = str(task.get("id"))
        left_out = NoCell.SECOND_READING if task_id in taken else None
        if "id" in task and "annotation_id" in task:
            taken.add(task_id)
        for result in _short_results(task):
            yield _Region(task, left_out=left_out, results=[result])


def _regions_of(task: dict[str, Any]) -> Iterator[_Region]:
    annotations = _records(task.get("annotations") or task.get("completions"))
    annotations.sort(key=lambda each: not each.get("ground_truth"))
    readings = [(each, False) for each in annotations] + [(each, True) for each in _records(task.get("predictions"))]
    is_taken = False
    for reading, is_prediction in readings:
        if reading.get("was_cancelled"):
            left_out = NoCell.CANCELLED
        elif is_taken:
            left_out = NoCell.SECOND_READING
        else:
            left_out = None
            is_taken = True
        regions: dict[object, _Region] = {}
        for index, result in enumerate(_records(reading.get("result"))):
            key = str(result["id"]) if result.get("id") else index
            regions.setdefault(key, _Region(task, is_prediction, left_out)).results.append(result)
        yield from regions.values()


def _read_region(region: _Region) -> Annotation:
    if region.left_out:
        raise NotAnObject(region.left_out)
    shapes = [each for each in region.results if {"x", "points", "rle"} & each.get("value", {}).keys()]
    if not shapes:
        raise NotAnObject(NoCell.NOTE if "original_width" not in region.results[0] else NoCell.OTHER_SHAPE)
    result = shapes[0]
    values = [each.get("value", {}) for each in region.results]
    labels = [name for value in values for name in _labels_in(value)]
    choices = [name for value in values for name in _choices_in(value)]
    classes = tuple(dict.fromkeys(labels or choices))
    size = stated_size(result.get("original_width"), result.get("original_height"))
    return replace(
        _drawn(": ".join(classes), result["value"], size),
        image=_image_name(region.task, result),
        image_size=size,
        has_score=region.is_prediction or _is_untouched_prediction(result),
        group=text(result.get("parentID") or result.get("id")),
        classes=classes,
        other_names=tuple(choices) if labels else (),
    )


def _is_untouched_prediction(result: dict[str, Any]) -> bool:
    """An annotation may start as a copy of a prediction, whose regions keep their score."""
    return is_scored(result) and result.get("origin") not in ("manual", "prediction-changed")


def _choices_in(value: Any) -> list[str]:
    """A choice in a taxonomy is a path, from the widest class to the finest."""
    paths = [value.get("choices", []), *value.get("taxonomy", [])]
    return [text(name) for path in paths for name in path]


def _labels_in(value: Any) -> list[str]:
    """Each tool has a key of its own, such as "polygonlabels"."""
    keys = [key for key in value if key.endswith("labels")]
    return [text(name) for key in keys for name in value[key]]


def _drawn(label: str, value: Any, size: tuple[int, int] | None) -> Annotation:
    """In shares. `image_rotation` only turns the view, and leaves the values as they are."""
    if size is None and ("rle" in value or value.get("rotation")):
        raise KeyError("original_width")
    width, height = size or (100, 100)
    sides = np.array([width, height], np.float64)
    if "rle" in value:
        drawn = Annotation.of_area(label, polygons_of_bitmap(brushed_pixels(value["rle"], width, height)))
    else:
        drawn = _in_pixels(label, value, sides / 100)
    return drawn.moved(lambda points: points / sides)


def _in_pixels(label: str, value: Any, one_percent: Any) -> Annotation:
    """A shape turns about its x and y: a rectangle's first corner, and an ellipse's centre."""
    if "points" in value:
        return Annotation.of_ring(label, ring(value["points"]) * one_percent)
    (anchor,) = ring([(value["x"], value["y"])]) * one_percent
    if "radiusX" in value:
        (radii,) = ring([(value["radiusX"], value["radiusY"])]) * one_percent
        rim = ellipse(anchor, *radii)
    elif "height" in value:
        (sides,) = ring([(value["width"], value["height"])]) * one_percent
        rim = box([anchor, anchor + sides])
    else:
        return Annotation.of_points(label, anchor[None])
    if not extent([rim]):
        raise EmptyShape
    return Annotation.of_ring(label, rotated(rim, float(value.get("rotation") or 0), anchor))


def _image_name(task: dict[str, Any], result: dict[str, Any]) -> str:
    """From its address, which is never opened."""
    data = task["data"] if _is_full(task) else task
    address = data.get(text(result.get("to_name"))) or data.get("image") or _only_picture(data)
    if isinstance(address, list):  # several pictures in one task
        address = address[result["item_index"]]
    parts = urlsplit(text(address).replace("\\", "/"))
    if local_file := parse_qs(parts.query).get("d"):
        return local_file[0].replace("\\", "/")
    name = unquote(parts.path)
    return PurePosixPath(name).name if "/upload/" in name else name.lstrip("/")


def _only_picture(data: dict[str, Any]) -> Any:
    pictures = [value for value in data.values() if _PICTURE.search(str(value))]
    if len(pictures) != 1:
        raise KeyError("image")
    return pictures[0]
