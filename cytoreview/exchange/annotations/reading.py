"""Reads an annotation file of any format, which is recognised by its content."""

import json
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from cytoreview.errors import UserError
from cytoreview.exchange.annotations import aperio, asap, coco, labelme, qupath, voc, yolo
from cytoreview.exchange.annotations.records import AnnotationFile

SUFFIXES = frozenset({".json", ".geojson", ".xml", ".txt"})
TITLES = {
    "qupath": "QuPath",
    "labelme": "labelme",
    "coco": "COCO",
    "voc": "Pascal VOC",
    "yolo": "YOLO",
    "asap": "ASAP",
    "aperio": "Aperio",
}
_LARGEST = 500_000_000
MOST_OBJECTS = 2_000_000
_OBJECT_MARKS = (b'"geometry"', b'"points"', b'"image_id"', b"<object", b"<Annotation ", b"<Region ")
_START = 20_000


def read_annotations(path: Path) -> AnnotationFile | None:
    """None for a file of another kind. Raises `UserError` for one that is damaged or past a limit."""
    with path.open("rb") as file:
        start = _decoded(file.read(_START)).lstrip()
    if not (start.startswith(("{", "[", "<")) or yolo.recognises(start)):
        return None
    if path.stat().st_size > _LARGEST:
        raise UserError(f"{path} is over the limit of 500 MB for annotations. Split it into smaller files.")
    content = path.read_bytes()
    # Counted in the bytes, since parsing so many would fill the memory first.
    if max(map(content.count, _OBJECT_MARKS if start.startswith(("{", "[", "<")) else [b"\n"])) > MOST_OBJECTS:
        raise UserError(f"{path} holds over {MOST_OBJECTS:,} objects. Split it into smaller files.")
    try:
        if start.startswith("<"):
            # An XML declaration names the encoding, but the parser takes nothing before it.
            root = ElementTree.fromstring(content.lstrip(b" \t\r\n") if content[1:2] != b"\0" else content)
            return next((each.read(path, root) for each in (voc, asap, aperio) if each.recognises(root)), None)
        if not start.startswith(("{", "[")):
            return yolo.read(path, _decoded(content))
        document = json.loads(_decoded(content), object_hook=qupath.compacted)
        if document == [] and path.suffix.lower() == ".geojson":
            return AnnotationFile(path, "qupath")
        return next((each.read(path, document) for each in (qupath, labelme, coco) if each.recognises(document)), None)
    except DefusedXmlException as error:
        raise UserError(f"{path} declares XML entities, which are never expanded. Save it without them.") from error
    except RecursionError as error:
        raise UserError(f"{path} is nested too deeply to be annotations. Export it again.") from error
    except (ParseError, ValueError, LookupError) as error:
        if path.suffix.lower() == ".txt":  # a table may start with a bracket
            return None
        raise UserError(f"{path} is damaged or cut short ({error}). Export it again.") from error


def _decoded(content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        return content.decode("cp1252" if encoding == "utf-8" else encoding, errors="replace")
