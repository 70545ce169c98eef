"""Walks the files and folders that a command is given, so that each file can be accounted for."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cytoreview.imaging.formats.scanner_slide import companions_of
from cytoreview.project.paths import reading_order
from cytoreview.project.store import DATABASE_NAME
from cytoreview.workflows.common.file_kinds import OTHER, PICTURE, Kind, kind_of

# Operating systems, network drives and our own screening keep deleted pictures, thumbnails and records in these.
_LITTER = frozenset(
    {"$recycle.bin", "system volume information", "#recycle", "#snapshot", "@eadir", "lost+found", "thumbs.db"}
    | {"ehthumbs.db", "desktop.ini", "icon\r", ".screening", ".git", ".thumbnails", ".fseventsd", ".snapshot"}
    | {".temporaryitems", ".appledouble", ".ipynb_checkpoints"}
)
_LITTER_PREFIXES = ("._", "~$", "__macosx", ".trash", ".spotlight-", DATABASE_NAME)
# The folder in which a slide keeps its data, by the extension of the slide's main file.
_DATA_FOLDERS = {".mrxs": "{stem}", ".vsi": "_{stem}_", ".dzi": "{stem}_files", ".oif": "{name}.files"}


@dataclass(frozen=True)
class GivenFile:
    path: Path
    kind: Kind
    named: bool = False  # by the user, and not merely found in a folder
    companions: tuple[Path, ...] = ()  # the further files of a slide
    is_hidden: bool = False  # a picture or a folder whose name starts with a dot. It is not looked at


def absolute(path: Path) -> Path:
    """Links in the folders are followed, as they are for the project's; a linked file keeps its own name."""
    return path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name  # noqa: PTH112


def files_of(given: Path, own_folders: Collection[Path]) -> Iterator[GivenFile]:
    """Everything but litter, in reading order. `own_folders` hold what CytoReview wrote, and are passed over."""
    if not os.path.isdir(given):  # noqa: PTH112
        yield _described(given, named=True)
        return
    visited = set()
    waiting = [given]
    while waiting:
        folder = waiting.pop()
        if folder.resolve() in visited or (folder in own_folders and folder != given):
            continue
        visited.add(folder.resolve())
        if problem := _why_not_searched(folder, given):
            yield problem
            continue
        try:
            files, folders = _entries(folder)
        except OSError as error:
            problem_text = f"The folder {folder} cannot be read ({error.strerror}). Ask for the right to read it."
            yield GivenFile(folder, Kind("unusable", problem_text))
            continue
        folders_by_name = {each.name.casefold(): each for each in folders}
        companions = {path: _companions(path, folders_by_name) for path in files}
        claimed = {each for parts in companions.values() for each in parts}
        for path in files:
            if path not in claimed:
                yield from _found(path, companions[path])
        waiting += [each for each in reversed(folders) if each not in claimed]


def is_litter(name: str) -> bool:
    return name.lower() in _LITTER or name.lower().startswith(_LITTER_PREFIXES)


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its files and its folders."""
    files: list[Path] = []
    folders: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda each: reading_order(each.name)):
        if not is_litter(path.name):
            if os.path.isdir(path):  # noqa: PTH112
                folders.append(path)
            else:
                files.append(path)
    return files, folders


def _why_not_searched(folder: Path, given: Path) -> GivenFile | None:
    if folder.suffix.lower() == ".zarr":
        problem = f"{folder} is a slide in the Zarr format, which CytoReview cannot read. Export it as OME-TIFF."
        return GivenFile(folder, Kind("unusable", problem))
    if folder.name.startswith(".") and folder != given:
        return GivenFile(folder, OTHER, is_hidden=True)
    return None


def _companions(path: Path, folders: Mapping[str, Path]) -> tuple[Path, ...]:
    """Files beside it, or the folder of its data. The files of a DICOM series each open the whole, and have none."""
    suffix = path.suffix.lower()
    if suffix in _DATA_FOLDERS:
        name = _DATA_FOLDERS[suffix].format(stem=path.stem, name=path.name).casefold()
        return (folders[name],) if name in folders else ()
    if suffix in (".vms", ".vmu") and os.access(path, os.R_OK):
        return tuple(each for each in companions_of(path) if each != path)
    return ()


def _found(path: Path, companions: tuple[Path, ...]) -> Iterator[GivenFile]:
    file = _described(path, companions=companions)
    if not path.name.startswith(".") or path.suffix == ".icloud":
        yield file
    elif file.kind == PICTURE:
        yield GivenFile(file.path, OTHER, is_hidden=True)


def _described(path: Path, *, named: bool = False, companions: tuple[Path, ...] = ()) -> GivenFile:
    if not _is_text(path):
        problem = f"{str(path)!a} has a name in an unknown encoding. Rename the file."
        return GivenFile(Path(printable(path)), Kind("unusable", problem), named)
    return GivenFile(path, kind_of(path), named, companions)


def _is_text(path: Path) -> bool:
    return printable(path) == str(path)


def printable(path: Path | str) -> str:
    """Bytes of a name that are in no known encoding are written as numbers."""
    return str(path).encode("utf-8", "backslashreplace").decode()
