"""Makes Qt's SVG files look the same in every viewer."""

import re
from pathlib import Path
from xml.etree import ElementTree

from PySide6.QtCore import QPointF
from PySide6.QtGui import QTransform

_SVG = "http://www.w3.org/2000/svg"
_NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"


def flatten_strokes(path: Path) -> None:
    """Move lines and bars from data coordinates into the picture's own.

    Qt leaves them stretched, and relies on "non-scaling-stroke" to keep their outlines thin. Word, PowerPoint
    and librsvg ignore that, and draw each outline as wide as the plot.
    """
    ElementTree.register_namespace("", _SVG)
    tree = ElementTree.parse(path)
    for group in tree.iter(f"{{{_SVG}}}g"):
        matrix = [float(number) for number in re.findall(_NUMBER, group.get("transform", ""))]
        shapes = {child.tag.rpartition("}")[2] for child in group}
        if len(matrix) == 6 and shapes and shapes <= {"path", "polyline", "rect"}:
            for shape in group:
                _transform(shape, QTransform(*matrix))
            del group.attrib["transform"]
    tree.write(path, encoding="utf-8", xml_declaration=True)


def _transform(shape: ElementTree.Element, transform: QTransform) -> None:
    def moved(pair: re.Match[str]) -> str:
        point = transform.map(QPointF(float(pair[1]), float(pair[2])))
        return f"{point.x():.2f},{point.y():.2f}"

    if shape.tag.endswith("rect"):
        x, y, width, height = (float(shape.attrib.pop(name)) for name in ("x", "y", "width", "height"))
        shape.tag = f"{{{_SVG}}}path"
        shape.set("d", f"M{x},{y} L{x + width},{y} L{x + width},{y + height} L{x},{y + height} Z")
    shape.attrib.pop("vector-effect", None)
    for name in {"d", "points"} & shape.attrib.keys():
        shape.set(name, re.sub(f"({_NUMBER}),({_NUMBER})", moved, shape.attrib[name]))
