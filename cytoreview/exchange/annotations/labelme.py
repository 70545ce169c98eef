"""labelme's JSON: one file for each image."""

import base64
import binascii
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cytoreview.exchange.annotations.geometry import centroid, extent, middle, ring
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile, OutgoingImage, stated_size, text

_KINDS = (
    "polygon",
    "rectangle",
    "oriented_rectangle",
    "rotation",
    "circle",
    "point",
    "points",
    "line",
    "linestrip",
    "mask",
)


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read(path: Path, document: Any) -> AnnotationFile:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))

    def read_shape(shape: Any) -> Annotation:
        kind, points = text(shape.get("shape_type")).lower() or "polygon", ring(shape["points"])
        if kind not in _KINDS:
            raise ValueError("unknown shape")
        if kind in ("point", "points"):
            centres, width = [middle(each[None]) for each in points], 0.0
        elif kind == "circle":
            centres, width = [middle(points[:1])], 2 * extent([points])
        else:
            centres, width = [centroid([(points,)]) if kind == "polygon" else middle(points)], extent([points])
        image = text(document.get("imagePath")).replace("\\", "/")
        return Annotation(text(shape.get("label")), tuple(centres), width, image, size)

    file = AnnotationFile(path, "labelme").collect(document["shapes"], read_shape)
    with suppress(binascii.Error, TypeError, ValueError):
        file.embedded_image = base64.b64decode(document.get("imageData")) or None
    return file


def write(images: Sequence[OutgoingImage], path: Path, classes: Sequence[str]) -> str:
    (image,) = images
    try:
        place = os.path.relpath(image.path, path.resolve().parent)
    except ValueError:  # on another drive
        place = str(image.path)
    shapes: list[dict[str, Any]] = [
        {"label": cell.class_name, "points": [[cell.x, cell.y]], "group_id": None, "shape_type": "point", "flags": {}}
        for cell in image.cells
    ]
    picture = {
        "imagePath": Path(place).as_posix(),
        "imageData": None,
        "imageHeight": image.height,
        "imageWidth": image.width,
    }
    return json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes, **picture}, indent=1)
