"""QuPath's GeoJSON, from version 0.2 on."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cytoreview.exchange.annotations.geometry import Point, Polygon, centroid, extent, middle, ring
from cytoreview.exchange.annotations.records import (
    PREDICTED,
    Annotation,
    AnnotationFile,
    OutgoingCell,
    OutgoingImage,
    text,
)

_SHAPES = ("Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon", "GeometryCollection")
_COLOURS = {"normal": [0, 114, 178], "abnormal": [213, 94, 0], "atypical": [230, 159, 0], "high-grade": [143, 45, 0]}
_PREDICTION_COLOUR = [150, 150, 150]


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and first.get("type") in ("FeatureCollection", "Feature", *_SHAPES)


def compacted(item: dict[str, Any]) -> dict[str, Any]:
    """For each object as it is parsed. As lists of numbers, a slide's outlines would take ten times the memory."""
    item.pop("measurements", None)
    if item.get("type") == "Polygon":
        with suppress(ValueError, TypeError, LookupError, ArithmeticError):  # reading the object reports it
            item["coordinates"] = [ring(each) for each in item["coordinates"]]
    return item


def read(path: Path, document: Any) -> AnnotationFile:
    return AnnotationFile(path, "qupath").collect(_features(document), _read_feature)


def _features(item: Any) -> Iterator[Any]:
    if isinstance(item, list):
        for each in item:
            yield from _features(each)
    elif isinstance(item, dict) and item.get("type") == "FeatureCollection":
        yield from _features(item.get("features") or [])
    elif isinstance(item, dict) and item.get("type") in _SHAPES:
        yield {"geometry": item}
    else:
        properties = item.get("properties") if isinstance(item, dict) else None
        properties = properties if isinstance(properties, dict) else {}
        if "root" not in (properties.get("objectType"), properties.get("object_type")):
            yield item
        yield from _features(properties.get("childObjects") or [])


def _read_feature(feature: Any) -> Annotation:
    properties = feature.get("properties") or {}
    notes = properties["metadata"] if isinstance(properties.get("metadata"), dict) else {}
    kind = properties.get("classification")
    if isinstance(kind, dict):
        names = [text(each) for each in kind.get("names") or [kind.get("name")]]
        while isinstance(kind := kind.get("parentClass"), dict):
            names.insert(0, text(kind.get("name")))
        kind = ": ".join(filter(None, names))
    polygons, points = _shapes(feature["geometry"])
    nucleus = _shapes(feature["nucleusGeometry"])[0] if feature.get("nucleusGeometry") else []
    centres = [centroid(nucleus or polygons)] if polygons else points
    if not centres:
        raise ValueError("no shape")
    if polygons and "centre" in notes:  # ours, unless the cell has been moved since
        marked = middle(ring([text(notes["centre"]).split()]))
        if extent([ring([marked, centres[0]])]) <= extent(each[0] for each in nucleus or polygons):
            centres = [marked]
    # A detector's outline must not come back as a person's.
    outlined = bool(polygons and nucleus) and notes.get("outline_origin") != "model"
    return Annotation(
        text(kind),
        tuple(centres),
        extent(each[0] for each in polygons) if polygons else 0,
        text(notes.get("image")),
        cell=tuple(polygons) if outlined else (),
        nucleus=tuple(nucleus) if outlined else (),
        uid=text(feature.get("id")),
        plane=int((feature["geometry"].get("plane") or {}).get("z", 0)),
    )


def _shapes(geometry: Any) -> tuple[list[Polygon], list[Point]]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        parts = [_shapes(each) for each in geometry["geometries"]]
        return [each for part in parts for each in part[0]], [each for part in parts for each in part[1]]
    members = geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]
    if kind in ("Point", "MultiPoint"):
        return [], [middle(ring([each])) for each in members]
    if kind in ("LineString", "MultiLineString"):
        return [], [middle(ring(each)) for each in members]
    if kind not in _SHAPES:
        raise ValueError("unknown shape")
    return [tuple(map(ring, polygon)) for polygon in members], []


def write(images: Sequence[OutgoingImage], path: Path, classes: Sequence[str]) -> str:
    features = [_feature(image, cell) for image in images for cell in image.cells]
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False)


def _feature(image: OutgoingImage, cell: OutgoingCell) -> dict[str, Any]:
    notes = {"image": image.name, "centre": f"{cell.x} {cell.y}", **cell.notes}
    is_outlined = bool(cell.cell and cell.nucleus)
    properties: dict[str, Any] = {
        "objectType": "cell" if is_outlined else "detection",
        "measurements": dict(cell.numbers),
        "metadata": notes,
    }
    if cell.label:
        colour = _COLOURS.get(cell.label) or list((zlib.crc32(cell.label.encode()) & 0xBFBFBF).to_bytes(3))
        properties["classification"] = {"name": cell.label, "color": colour}
    elif cell.predicted:
        properties["classification"] = {"names": [PREDICTED.strip(": "), cell.predicted], "color": _PREDICTION_COLOUR}
    shapes: dict[str, dict[str, Any]] = {"geometry": {"type": "Point", "coordinates": [cell.x, cell.y]}}
    if is_outlined:
        shapes = {"geometry": _geometry(cell.cell), "nucleusGeometry": _geometry(cell.nucleus)}
    for shape in shapes.values() if cell.plane else ():
        shape["plane"] = {"c": -1, "z": cell.plane, "t": 0}
    return {"type": "Feature", "id": cell.uid, **shapes, "properties": properties}


def _geometry(polygons: Sequence[Polygon]) -> dict[str, Any]:
    parts = [[each.tolist() for each in polygon] for polygon in polygons]
    return (
        {"type": "Polygon", "coordinates": parts[0]}
        if len(parts) == 1
        else {"type": "MultiPolygon", "coordinates": parts}
    )
