"""CVAT's XML for images, which is only read: one file for many images."""

import os
import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.geometry import (
    Polygon,
    Ring,
    box,
    ellipse,
    extent,
    middle,
    point,
    polygons_of_bitmap,
    ring,
    rotated,
)
from cytoreview.exchange.annotations.keypoints import nucleus_among
from cytoreview.exchange.annotations.records import (
    Annotation,
    AnnotationFile,
    EmptyShape,
    NoCell,
    NotAnObject,
    names_in,
    stated_size,
    text,
)

_IN_ZIP = "annotations.xml"
_LARGEST_MASK = 100_000_000  # pixels


def recognises(root: Element) -> bool:
    return root.tag == "annotations" and any(each.tag in ("image", "track", "meta") for each in root)


def unzipped(path: Path, most_bytes: int) -> bytes | None:
    """The XML in a zip as CVAT hands it out, or the start of it. None for a zip of other things."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _IN_ZIP not in archive.namelist():
                return None
            with archive.open(_IN_ZIP) as file:
                return file.read(most_bytes)
    except Exception as error:  # on bad bytes, each kind of compression raises a type of its own
        raise UserError(f"{path} is damaged, cut short or locked with a password. Export it again.") from error


def read(path: Path, root: Element) -> AnnotationFile:
    images = root.findall("image")
    uses = Counter(image.get("name") for image in images)
    names = {image: _picture_name(path, image, is_unique=uses[image.get("name")] == 1) for image in images}
    shapes = ((names[image], image, shape) for image in images for shape in image)
    file = AnnotationFile(path, "cvat").collect(shapes, lambda each: _read_shape(*each))
    if root.find("track") is not None:
        file.problems.append(
            f'{path} holds tracks, which name no picture, so they were left out. Export it as "CVAT for images".'
        )
    return file


def _picture_name(path: Path, image: Element, *, is_unique: bool) -> str:
    """An export keeps its pictures under "images". A project's has a folder there for each subset."""
    name = text(image.get("name")).replace("\\", "/")
    subset = text(image.get("subset"))
    in_subset = f"{subset}/{name}" if subset else name
    for exported in (f"images/{in_subset}", f"images/{name}"):
        if os.path.isfile(path.parent / exported):  # noqa: PTH113
            return exported
    return name if is_unique else in_subset


def _read_shape(name: str, image: Element, shape: Element) -> Annotation:
    group = text(shape.get("group_id"))
    attributes = {each.get("name", ""): each.text for each in shape.iterfind("attribute")}
    return replace(
        _drawn(text(shape.get("label")), shape),
        image=name,
        image_size=stated_size(image.get("width"), image.get("height")),
        group="" if group == "0" else group,
        has_score=shape.get("source") == "auto",  # it becomes "semi-auto" once a person has touched it
        other_names=names_in(attributes),
    )


def _drawn(label: str, shape: Element) -> Annotation:
    match shape.tag:
        case "points":
            return Annotation.of_points(label, _points(shape))
        case "polyline":
            return Annotation.of_line(label, _points(shape))
        case "polygon":
            return Annotation.of_ring(label, _points(shape))
        case "box":
            corners = box([_numbers(shape, "xtl", "ytl"), _numbers(shape, "xbr", "ybr")])
            if not extent([corners]):
                raise EmptyShape
            return Annotation.of_ring(label, _as_rotated(corners, shape))
        case "ellipse":
            rim = ellipse(_numbers(shape, "cx", "cy"), *_numbers(shape, "rx", "ry"))
            return Annotation.of_ring(label, _as_rotated(rim, shape))
        case "mask":
            return Annotation.of_area(label, _mask(shape))
        case "skeleton":
            return _skeleton(label, shape)
        case "tag":
            raise NotAnObject(NoCell.NOTE)
    raise NotAnObject(NoCell.OTHER_SHAPE)


def _numbers(shape: Element, *names: str) -> list[float]:
    return [float(shape.attrib[name]) for name in names]


def _points(shape: Element) -> Ring:
    return ring([each.split(",") for each in shape.attrib["points"].strip("; ").split(";")])


def _as_rotated(points: Ring, shape: Element) -> Ring:
    return rotated(points, float(shape.get("rotation") or 0), middle(points))


def _mask(shape: Element) -> tuple[Polygon, ...]:
    """Its runs go along the rows of its own box, starting with background."""
    left, top, width, height = map(int, _numbers(shape, "left", "top", "width", "height"))
    runs = [int(each) for each in re.findall("[0-9]+", shape.attrib["rle"])]
    if sum(runs) != width * height or width * height > _LARGEST_MASK:
        raise ValueError("the runs do not fill the box")
    bitmap = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return polygons_of_bitmap(bitmap, *point((left, top)))


def _skeleton(label: str, shape: Element) -> Annotation:
    """Its points are parts of one object."""
    parts = shape.findall("points")
    points = np.vstack([_points(each)[0] for each in parts])
    is_placed = np.array([each.get("outside") != "1" for each in parts])
    nucleus = nucleus_among(points, is_placed, [each.get("label") for each in parts])
    return Annotation(label, (nucleus or middle(points[is_placed]),))
