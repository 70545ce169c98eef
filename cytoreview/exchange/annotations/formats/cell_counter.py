"""The marker files of ImageJ's Cell Counter, which are only read. A counter's name is its markers' class."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from cytoreview.exchange.annotations.geometry import point
from cytoreview.exchange.annotations.markup import number
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile, text

_WINDOW_TITLE = "Counter Window - "  # of the copy that is counted on
_NAME = re.compile(rb"<(Image_Filename|Name)>(.{0,500}?)</\1>")
_BARE_AMPERSAND = re.compile(rb"&(?!(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9A-Fa-f]+);)")


def with_names_escaped(content: bytes) -> bytes:
    """The plugin writes names as they are, so "H&E.tif" makes its file invalid XML. Other XML stays as it is."""
    if b"<CellCounter_Marker_File" not in content:
        return content

    def escaped(found: re.Match[bytes]) -> bytes:
        tag, name = found.groups()
        if b"<![CDATA[" in name or b"<!--" in name:
            return found[0]
        name = _BARE_AMPERSAND.sub(b"&amp;", name).replace(b"<", b"&lt;")
        return b"<%b>%b</%b>" % (tag, name, tag)

    return _NAME.sub(escaped, content)


def recognises(root: Element) -> bool:
    return root.tag == "CellCounter_Marker_File"


def read(path: Path, root: Element) -> AnnotationFile:
    image = text(root.findtext("Image_Properties/Image_Filename")).removeprefix(_WINDOW_TITLE)

    def read_marker(counter: Element, marker: Element) -> Annotation:
        label = text(counter.findtext("Name")) or f"Type {text(counter.findtext('Type'))}"
        centre = point((number(marker.findtext("MarkerX")), number(marker.findtext("MarkerY"))))
        slice_number = int(number(marker.findtext("MarkerZ") or "1"))  # from 1
        return Annotation(label, (centre,), image=image, plane=max(slice_number - 1, 0), counts_channels=True)

    counters = root.iterfind("Marker_Data/Marker_Type")
    markers = ((counter, marker) for counter in counters for marker in counter.iterfind("Marker"))
    return AnnotationFile(path, "cellcounter").collect(markers, lambda each: read_marker(*each))
