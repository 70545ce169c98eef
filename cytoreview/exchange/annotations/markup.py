"""What the XML formats share."""

import re
from xml.etree import ElementTree

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def number(written: str | None) -> float:
    """ASAP writes a decimal comma where the computer's language has one."""
    return float((written or "").replace(",", "."))


def child(parent: ElementTree.Element, tag: str, content: object = None, **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, attributes)
    element.text = None if content is None else str(content)
    return element


def serialised(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n' + _FORBIDDEN.sub(" ", ElementTree.tostring(root, "unicode")) + "\n"
    )
