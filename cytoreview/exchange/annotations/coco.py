"""COCO's JSON: one file for many images."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cytoreview.exchange.annotations.geometry import Point, centroid, extent, middle, ring
from cytoreview.exchange.annotations.records import (
    Annotation,
    AnnotationFile,
    EmptyShape,
    OutgoingImage,
    stated_size,
    text,
)


def recognises(document: Any) -> bool:
    if isinstance(document, list):  # a detector's results
        return bool(document) and isinstance(document[0], dict) and {"image_id", "category_id"} <= document[0].keys()
    return isinstance(document, dict) and isinstance(document.get("annotations"), list) and "images" in document


def read(path: Path, document: Any) -> AnnotationFile:
    document = {"annotations": document} if isinstance(document, list) else document
    images, categories = (
        {str(each.get("id")): each for each in entries if isinstance(each, dict)} if isinstance(entries, list) else {}
        for entries in (document.get("images"), document.get("categories"))
    )

    def read_object(item: Any) -> Annotation:
        image = images[str(item["image_id"])] if images else {"file_name": item["image_id"]}
        category = categories.get(str(item.get("category_id")), {"name": item.get("category_id")})
        centre, width = _place(item)
        name, size = text(image["file_name"]).replace("\\", "/"), stated_size(image.get("width"), image.get("height"))
        return Annotation(text(category["name"]), (centre,), width, name, size, has_score="score" in item)

    return AnnotationFile(path, "coco").collect(document["annotations"], read_object)


def _place(item: Any) -> tuple[Point, float]:
    segmentation = item.get("segmentation")
    if item.get("nucleus_centre"):
        return middle(ring([item["nucleus_centre"]])), 0
    if isinstance(segmentation, dict):
        return _centre_of_runs(segmentation)
    if segmentation and (parts := [(ring(np.reshape(each, (-1, 2))),) for each in segmentation if each]):
        return centroid(parts), extent(each[0] for each in parts)
    left, top, width, height = map(float, item["bbox"])
    if width <= 0 and height <= 0:
        raise EmptyShape
    return middle(ring([(left, top), (left + width, top + height)])), max(width, height)


def _centre_of_runs(segmentation: Any) -> tuple[Point, float]:
    """Runs go down the columns, starting with background. No bitmap is made, whatever size the file claims."""
    height, counts = int(segmentation["size"][0]), segmentation["counts"]
    lengths = np.array(_decompressed(counts) if isinstance(counts, str) else counts, np.float64)
    if height <= 0 or lengths.ndim != 1 or not (lengths >= 0).all() or not 0 < lengths[1::2].sum() < 1e15:
        raise ValueError("no pixels")
    edges, area = lengths.cumsum()[: len(lengths) // 2 * 2], lengths[1::2].sum()
    # The sums of x and of y over all pixels before each edge, of which each run takes a difference.
    columns, rows = np.divmod(edges, height)
    sums = np.stack([height * columns**2 / 2 + rows * (columns + 0.5), columns * height**2 / 2 + rows**2 / 2], axis=1)
    return middle(ring([(sums[1::2] - sums[::2]).sum(0) / area])), float(np.ptp(columns))


def _decompressed(packed: str) -> list[int]:
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in packed):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 60:
            raise ValueError("too long a run")
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def write(images: Sequence[OutgoingImage], path: Path, classes: Sequence[str]) -> str:
    objects: list[dict[str, Any]] = []
    for number, image in enumerate(images, start=1):
        for cell in image.cells:
            left, top, right, bottom = image.box(cell)
            if cell.cell:
                corners = np.vstack([each[0] for each in cell.cell])
                (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": number,
                    "category_id": classes.index(cell.class_name) + 1,
                    "bbox": [round(each, 3) for each in (left, top, right - left, bottom - top)],
                    "area": cell.numbers.get("cell_area_px", round((right - left) * (bottom - top), 3)),
                    "segmentation": [each[0][:-1].flatten().tolist() for each in cell.cell],
                    "iscrowd": 0,
                    "nucleus_centre": [cell.x, cell.y],
                    "attributes": {**cell.notes, **cell.numbers},
                }
            )
    document = {
        "info": {"description": "Cells from CytoReview"},
        "licenses": [],
        "images": [
            {"id": number, "file_name": image.name, "width": image.width, "height": image.height}
            for number, image in enumerate(images, start=1)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes, start=1)],
        "annotations": objects,
    }
    return json.dumps(document, allow_nan=False)
