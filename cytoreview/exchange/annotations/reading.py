"""Reads an annotation file of any format, which is recognised by its content."""

import json
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.formats import (
    aperio,
    asap,
    cell_counter,
    coco,
    cvat,
    imagej_roi,
    label_studio,
    labelme,
    ndpa,
    qupath,
    voc,
    yolo,
)
from cytoreview.exchange.annotations.records import AnnotationFile
from cytoreview.exchange.encoding import decode_leniently

SUFFIXES = frozenset({".json", ".geojson", ".xml", ".txt", ".ndpa", ".roi", ".zip"})
_ONLY_FOR_ANNOTATIONS = (".geojson", ".ndpa", ".roi")
TITLES = {
    "qupath": "QuPath",
    "labelme": "labelme",
    "coco": "COCO",
    "voc": "Pascal VOC",
    "yolo": "YOLO",
    "asap": "ASAP",
    "aperio": "Aperio",
    "cvat": "CVAT",
    "labelstudio": "Label Studio",
    "cellcounter": "Cell Counter",
    "imagej": "ImageJ ROI",
    "ndpa": "NDP.view",
}
_XML_FORMATS = (voc, asap, aperio, ndpa, cvat, cell_counter)
_JSON_FORMATS = (qupath, labelme, coco, label_studio)
_MOST_BYTES = 500_000_000
MOST_OBJECTS = 2_000_000
_OBJECT_MARKS = (
    b'"geometry"',
    b'"points"',
    b'"image_id"',
    b'"original_width"',
    b"<object",
    b"<Annotation ",
    b"<Region ",
    b" label=",
    b"<Marker>",
    b"<ndpviewstate",
)
_BYTES_TO_RECOGNISE = 20_000
_STRUCTURED = ("{", "[", "<")  # how JSON and XML start


def read_annotations(path: Path) -> AnnotationFile | None:
    """None for a file of another kind. Raises `UserError` for one that is damaged or past a limit."""
    with path.open("rb") as file:
        first_bytes = file.read(_BYTES_TO_RECOGNISE)
    if imagej_roi.recognises(path, first_bytes):
        return imagej_roi.read(path, _MOST_BYTES) or _read_cvats_zip(path)
    start = decode_leniently(first_bytes).lstrip()
    if not start and yolo.is_empty_labels(path):
        return AnnotationFile(path, "yolo")
    is_structured = start.startswith(_STRUCTURED)
    is_failed_export = not first_bytes and path.suffix.lower() in (".json", ".xml")
    if is_failed_export or (not is_structured and path.suffix.lower() in _ONLY_FOR_ANNOTATIONS):
        raise UserError(f"{path} is empty or damaged. Export it again.")
    if not is_structured and not yolo.recognises(start):
        return None
    if path.stat().st_size > _MOST_BYTES:
        raise _too_large(path)
    return _parse(path, path.read_bytes(), start)


def _read_cvats_zip(path: Path) -> AnnotationFile | None:
    content = cvat.unzipped(path, _MOST_BYTES + 1)
    if content is None:
        return None
    if len(content) > _MOST_BYTES:
        raise _too_large(path)
    return _parse(path, content, start="<")


def _too_large(path: Path) -> UserError:
    return UserError(f"{path} is over the limit of 500 MB for annotations. Split it into smaller files.")


def _parse(path: Path, content: bytes, start: str) -> AnnotationFile | None:
    is_structured = start.startswith(_STRUCTURED)
    # Counted in the bytes, since parsing so many would fill the memory first.
    marks = _OBJECT_MARKS if is_structured else (b"\n",)
    if any(content.count(mark) > MOST_OBJECTS for mark in marks):
        raise UserError(f"{path} holds over {MOST_OBJECTS:,} objects. Split it into smaller files.")
    try:
        if start.startswith("<"):
            return _read_xml(path, content)
        if is_structured:
            return _read_json(path, content)
        return yolo.read(path, decode_leniently(content))
    except DefusedXmlException as error:
        raise UserError(f"{path} declares XML entities, which are never expanded. Save it without them.") from error
    except RecursionError as error:
        raise UserError(f"{path} is nested too deeply to be annotations. Export it again.") from error
    except (ParseError, ValueError, LookupError) as error:
        if path.suffix.lower() == ".txt":  # a table may start with a bracket
            return None
        raise UserError(f"{path} is damaged or cut short ({error}). Export it again.") from error


def _read_xml(path: Path, content: bytes) -> AnnotationFile | None:
    content = cell_counter.with_names_escaped(content)
    # An XML declaration names the encoding, but the parser takes nothing before it.
    is_wide = content[1:2] == b"\0"  # in UTF-16, stripping a byte would cut a character in two
    root = ElementTree.fromstring(content if is_wide else content.lstrip(b" \t\r\n"))
    return next((each.read(path, root) for each in _XML_FORMATS if each.recognises(root)), None)


def _read_json(path: Path, content: bytes) -> AnnotationFile | None:
    document = json.loads(decode_leniently(content), object_hook=qupath.compacted)
    if document == [] and path.suffix.lower() == ".geojson":
        return AnnotationFile(path, "qupath")
    return next((each.read(path, document) for each in _JSON_FORMATS if each.recognises(document)), None)
