"""Aperio ImageScope's XML, which is only read. A layer's name is its regions' class."""

from pathlib import Path
from xml.etree.ElementTree import Element

from cytoreview.exchange.annotations.geometry import centroid, extent, ring
from cytoreview.exchange.annotations.markup import number
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile, text


def recognises(root: Element) -> bool:
    return root.tag == "Annotations"


def read(path: Path, root: Element) -> AnnotationFile:
    regions = ((layer, region) for layer in root.iterfind("Annotation") for region in layer.iterfind("Regions/Region"))
    return AnnotationFile(path, "aperio").collect(regions, lambda each: _read_region(*each))


def _read_region(layer: Element, region: Element) -> Annotation | None:
    if region.get("NegativeROA") == "1":  # a hole in another region
        return None
    points = ring([(number(each.get("X")), number(each.get("Y"))) for each in region.iterfind("Vertices/Vertex")])
    return Annotation(text(layer.get("Name")), (centroid([(points,)]),), extent([points]))
