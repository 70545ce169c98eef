"""Packs a project with its images into one folder, which opens anywhere."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from cytoreview.errors import UserError
from cytoreview.imaging.formats.scanner_slide import companions_of
from cytoreview.imaging.opening import open_image
from cytoreview.project.copies.relocating import copy_store, set_image_paths, upgrade_copy
from cytoreview.project.records import Image
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.wording import counted
from cytoreview.workflows.common.folders import drive_is_full, filling, require_empty
from cytoreview.workflows.common.images import holds_picture
from cytoreview.workflows.maintenance.checking import model_problem, sound_file
from training.events import Progress, Work
from training.io.atomic import replacing

_IMAGES = "images"
_BESIDE_THE_STORE = ("models", "reports", "study", "paris_rules.toml")
_BYTES_PER_STEP = 16 << 20
_FAILED_WRITES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_TRUNCATE")


@dataclass
class PackReport:
    folder: str
    images: int = 0
    bytes: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        left_out = f" Missing or damaged: {counted(len(self.problems), 'file')}." if self.problems else ""
        return f"Packed the project and {counted(self.images, 'image')} into {self.folder}.{left_out}"


def pack(project: Project, out: Path) -> Work[PackReport]:
    """An unfinished pack never opens. A failed or cancelled one is removed, and a killed one by the next try."""
    require_empty(out)
    if out.resolve().is_relative_to(project.folder):
        raise UserError(f"{out} is inside the project. Pack it into another place.")
    report = PackReport(str(out))
    with filling(out, last=DATABASE_NAME) as draft, replacing(draft / DATABASE_NAME) as store:
        yield Progress("Copying the labels")
        with _writing_to(out):
            copy_store(project.folder, store)
        for name in _BESIDE_THE_STORE:
            for file in _files_of(project.folder / name):
                copy = draft / file.relative_to(project.folder)
                report.bytes += yield from _copy(file, copy, Progress("Copying the models and reports"))
        for model in project.models():
            if problem := model_problem(model):
                report.problems.append(problem)
        images = project.images()
        paths = _paths_in_the_pack(images)
        for done, image in enumerate(images.values()):
            progress = Progress("Copying the images", done, len(images))
            yield from _copy_image(image, draft / paths[image.id], progress, report)
        with _writing_to(out):
            upgrade_copy(draft, store)
            set_image_paths(store, paths)
    report.bytes += (out / DATABASE_NAME).stat().st_size
    return report


@contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    """SQLite does not say which of two files it could not write. Packing only reads the project, so it is the copy."""
    try:
        yield
    except UserError as error:
        if getattr(error.__cause__, "sqlite_errorname", None) in _FAILED_WRITES:
            raise drive_is_full(out) from error
        raise


def _paths_in_the_pack(images: Mapping[int, Image]) -> dict[int, Path]:
    """The folders stay as they are from the one that all images share, since their names tell images apart."""
    shared = _shared_depth({image.path.parent for image in images.values()})
    paths = {}
    for image in images.values():
        top, *rest = image.path.parts[max(shared - 1, 0) :]
        if top == image.path.anchor:  # a drive or a share becomes a folder
            top = re.sub(r"\W+", " ", top).strip()
        if shared and top == _IMAGES:  # not images/images
            top = ""
        paths[image.id] = Path(_IMAGES, top, *rest)
    return paths


def _shared_depth(folders: set[Path]) -> int:
    """How many leading parts they all have in common."""
    depth = 0
    for names in zip(*(folder.parts for folder in folders), strict=False):
        if len(set(names)) > 1:
            break
        depth += 1
    return depth


def _copy_image(image: Image, copy: Path, progress: Progress, report: PackReport) -> Work[None]:
    yield progress
    try:
        file = sound_file(image)
    except UserError as error:
        report.problems.append(str(error))
        return
    if not copy.exists():
        report.bytes += yield from _copy(file, copy, progress)
    for part in companions_of(file):
        report.bytes += yield from _copy(part, copy.parent / part.relative_to(file.parent), progress)
    if not _is_whole(copy, image):  # also when this drive takes two names that differ in case for one
        raise UserError(f"The copy in {report.folder} differs from {file}. Nothing was packed: try another drive.")
    report.images += 1


def _is_whole(copy: Path, image: Image) -> bool:
    if image.layout.is_slide:
        slide = open_image(copy)
        if (slide.width, slide.height) != (image.width, image.height):  # DICOM opens without its finest level
            return False
    return holds_picture(copy, image)


def _files_of(path: Path) -> Iterator[Path]:
    return (each for each in (path, *path.rglob("*")) if each.is_file() and not each.name.startswith("."))


def _copy(file: Path, copy: Path, progress: Progress) -> Work[int]:
    """In pieces, so that copying a slide of many gigabytes can be cancelled."""
    with replacing(copy) as draft, file.open("rb") as source, draft.open("wb") as target:
        while piece := _next_piece(source, file):
            target.write(piece)
            yield progress
        return target.tell()


def _next_piece(source: BinaryIO, file: Path) -> bytes:
    try:
        return source.read(_BYTES_PER_STEP)
    except OSError as error:
        error.filename = str(file)  # a failed read names no file, and would be laid at the copy's door
        raise
