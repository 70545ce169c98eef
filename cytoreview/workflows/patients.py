"""Reads patient ids out of images' paths."""

import re
from pathlib import Path

SEPARATORS = r"[_\s.]+"
SEPARATORS_WITH_HYPHEN = r"[_\s.-]+"


def from_folder(path: Path, levels_up: int = 1) -> str | None:
    """The name of the folder that holds the file, or of one further up."""
    return path.parents[levels_up - 1].name or None if levels_up <= len(path.parents) else None


def from_name_parts(path: Path, first: int, last: int, separators: str = SEPARATORS) -> str | None:
    """Parts `first` to `last` of the file's name, counted from 1: part 1 of P07_field3.jpg is P07."""
    pieces = re.split(f"({separators})", path.stem)
    if not 1 <= first <= last <= (len(pieces) + 1) // 2:
        return None
    return "".join(pieces[2 * first - 2 : 2 * last - 1]) or None
