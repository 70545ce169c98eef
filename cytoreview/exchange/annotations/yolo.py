"""YOLO: one text file for each image, in shares of its size, with the class names in a file of their own."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.geometry import centroid, middle, ring
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile, OutgoingImage, text
from cytoreview.exchange.encoding import decode_text

NAMES_FILE = "classes.txt"
_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[\d.]+([eE][-+]?\d+)?){4}")
_NAME_PATTERNS = (NAMES_FILE, "*.names", "*.yaml", "*.yml")
_LEVELS_UP = 3  # such as labels/train/a.txt beside data.yaml
_LARGEST_NAMES_FILE = 1_000_000


def recognises(content: str) -> bool:
    lines = [line for line in content[:5000].splitlines()[:20] if line.strip()]
    return 2 * sum(bool(_LINE.match(line)) for line in lines) > len(lines)


def is_names_file(path: Path) -> bool:
    return any(path.match(pattern) for pattern in _NAME_PATTERNS)


def read(path: Path, content: str) -> AnnotationFile:
    file, names = AnnotationFile(path, "yolo", is_relative=True), dict[int, str]()
    try:
        names = next(filter(None, map(_names_in, path.absolute().parents[:_LEVELS_UP])), {})
    except UserError as error:  # names from farther up may be another set's
        file.warnings.append(f"{error} Until then, its classes go by their numbers.")

    def read_line(line: str) -> Annotation | None:
        if not line.strip():
            return None
        index, *values = map(float, line.split())
        has_score = len(values) % 2 == 1
        points = ring(np.reshape(values[: len(values) - has_score], (-1, 2)))
        if len(points) < 2 or index < 0 or index != int(index):
            raise ValueError("neither a box nor a polygon")
        centre = middle(points[:1]) if len(points) == 2 else centroid([(points,)])
        return Annotation(names.get(int(index), str(int(index))), (centre,), has_score=has_score)

    return file.collect(content.splitlines(), read_line)


def _names_in(folder: Path) -> dict[int, str]:
    try:
        files = _names_files(folder, folder.stat().st_mtime_ns)
        return next(filter(None, (_read_names(file, file.stat().st_mtime_ns) for file in files)), {})
    except OSError:
        return {}


@functools.lru_cache(16)
def _names_files(folder: Path, changed: int) -> list[Path]:
    """Cached, since thousands of files in one folder would each list it again."""
    files = (file for pattern in _NAME_PATTERNS for file in sorted(folder.glob(pattern)))
    return [file for file in files if not file.name.startswith("._")]  # macOS leaves those on shares


@functools.lru_cache(16)
def _read_names(path: Path, changed: int) -> dict[int, str]:
    if path.stat().st_size > _LARGEST_NAMES_FILE:
        return {}
    content, is_yaml = path.read_bytes(), path.suffix.lower() in (".yaml", ".yml")
    if is_yaml and b"names" not in content.replace(b"\0", b""):  # some other program's
        return {}
    try:
        written = decode_text(path, content)
        # Every value stays text, or a class called "no" would become False.
        names = yaml.load(written, yaml.BaseLoader)["names"] if is_yaml else written.splitlines()
        pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
        return {int(index): text(name) for index, name in pairs if text(name)}
    except (KeyError, TypeError):  # it lists no classes
        return {}
    except (UserError, yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise UserError(f"The class names in {path} cannot be read. Correct the file, and save it as UTF-8.") from error


def write(images: Sequence[OutgoingImage], path: Path, classes: Sequence[str]) -> str:
    (image,), lines = images, []
    for cell in image.cells:
        left, top, right, bottom = image.box(cell)
        shares = (
            cell.x / image.width,
            cell.y / image.height,
            (right - left) / image.width,
            (bottom - top) / image.height,
        )
        lines.append(" ".join([str(classes.index(cell.class_name)), *(f"{each:.8f}" for each in shares)]) + "\n")
    return "".join(lines)
