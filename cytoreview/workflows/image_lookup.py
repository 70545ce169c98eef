"""Finds the image that a table means by a name or a path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from cytoreview.workflows.file_names import folded


def _parts(path: str) -> tuple[str, ...]:
    """From the file's name upwards. Text pasted into a table often has no-break spaces for ordinary ones."""
    plain = re.sub(r"\s", " ", folded(path))
    return tuple(part for part in reversed(PurePosixPath(plain).parts) if part not in ("/", ".."))


def _shared_depth(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(pairs))


class ImageLookup:
    """Labels on the wrong picture are worse than none, so a name that fits several images finds them all."""

    def __init__(self, paths: Mapping[Path, int]) -> None:
        self._by_path = paths
        self._by_name: dict[str, list[tuple[Path, int]]] = defaultdict(list)
        for path, image_id in paths.items():
            for name in {path.name, path.stem}:
                self._by_name[_parts(name)[0]].append((path, image_id))

    def find_all(self, names: Iterable[str], table_folder: Path) -> tuple[dict[str, set[int]], list[str]]:
        """The images that fit each name, and the names that were matched although their folders differ."""
        matches = {name: self._match(name, table_folder) for name in names}
        claims: dict[int, set[tuple[str, ...]]] = defaultdict(set)
        for name, (images, _) in matches.items():
            for image_id in images:
                claims[image_id].add(_parts(name))
        found, loose = {}, []
        for name, (images, whole) in matches.items():
            # "b/1.png" is not our "a/1.png" when the table also lists another "1.png" that fits.
            contested = not whole and any(len(claims[image_id]) > 1 for image_id in images)
            found[name] = set() if contested else images
            if len(found[name]) == 1 and not whole:
                loose.append(name)
        return found, loose

    def _match(self, name: str, table_folder: Path) -> tuple[set[int], bool]:
        parts = _parts(name)
        candidates = self._by_name.get(parts[0], []) if parts else []
        beside_table = self._by_path.get(Path(os.path.normpath(table_folder / name)))
        if beside_table is not None:
            return {beside_table}, True
        # Letter case decides only between images that differ in nothing else.
        exact = {image_id for path, image_id in candidates if path.as_posix().endswith(f"/{name}")}
        if exact:
            return exact, True
        depths = [(1 + _shared_depth(parts[1:], _parts(path.parent.as_posix())), id_) for path, id_ in candidates]
        best = max((depth for depth, _ in depths), default=0)
        return {image_id for depth, image_id in depths if depth == best}, best == len(parts)
