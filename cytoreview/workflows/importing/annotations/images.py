"""Finds the picture that an annotation file was drawn on. Marks on the wrong picture are worse than none."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as PillowImage
from PIL import ImageOps

from cytoreview.errors import EXPECTED_ERRORS
from cytoreview.exchange.annotations.formats.label_studio import name_on_upload
from cytoreview.exchange.annotations.records import AnnotationFile
from cytoreview.imaging.opening import IMAGE_SUFFIXES
from cytoreview.project.file_names import folded
from cytoreview.project.records import Image
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.importing.report import ImportOptions, ImportReport
from cytoreview.workflows.importing.tables.rows import TableImporter

# What ImageJ, Cellpose and the Cell Counter put around the picture's name in a file's.
_ADDITIONS = re.compile(r"^(CellCounter_|RoiSet[-_ ]?)|[-_ .]?(RoiSet|rois)$", re.IGNORECASE)


# Their files are named after their picture. Those of the other formats hold a project's, under any name.
_ONE_FILE_EACH = ("voc", "labelme", "cellcounter", "qupath")
_LEAST_LIKENESS = 0.8  # the correlation between the thumbnails of one picture


class ImageFinder:
    def __init__(
        self, tables: TableImporter, options: ImportOptions, report: ImportReport, only_image: Image | None
    ) -> None:
        """`only_image` is the one picture of this import, if it has just one annotation file too."""
        self._tables = tables
        self._options = options
        self._report = report
        self._only_image = only_image
        self._pictures_in: dict[Path, list[str]] = {}
        self._renamed: list[str] = []

    def images_of(self, file: AnnotationFile) -> dict[str, Image]:
        """By the names in the file, where "" is none. Those that cannot be found are reported."""
        names = list(dict.fromkeys(each.image for each in file.objects.values()))
        found = self._tables.find_images(file.path, filter(None, names))
        originals = self._tables.find_images(file.path, file.original_names.values())
        for name, original in file.original_names.items():
            found[name] = found.get(name) or originals[original] or self._by_name_on_upload[folded(original)]
        named = [name for name in names if name]
        if len(named) == 1 and not found[named[0]]:
            found[named[0]] = self._by_the_files_name(file)
        elif len(named) == 1 and len(found[named[0]]) == 1 and file.format in _ONE_FILE_EACH:
            found[named[0]] = self._unless_renamed(file, found[named[0]][0])
            if not found[named[0]]:
                return {}
        if "" in names:
            found[""] = self._for_unnamed(file, [found[name] for name in named])

        missing = [name for name in names if len(found[name]) != 1]
        if missing:
            shown = [self._options.image or name or file.path.stem for name in missing]
            self._report.problems.append(
                f"{file.path}: the project has no image, or several, called {listed(shown, 3)}, so those objects "
                f"were skipped. Import the image too, or give the file its image's name{flag_hint('--image NAME')}."
            )
        images = {name: found[name][0] for name in names if len(found[name]) == 1}
        for image in images.values():
            if _embeds_another_picture(file, image):
                self._report.problems.append(
                    f"{file.path} holds a copy of the picture that it was drawn on, which is not {image.name}, so its "
                    "objects were skipped. Put that picture beside it, under the file's own name."
                )
                return {}
        return images

    def warnings(self) -> list[str]:
        if not self._renamed:
            return []
        return [
            f"Marks went to the picture that has their file's name, and not to the one named inside the file, as is "
            f"right if both were renamed together: {counted(len(self._renamed), 'file')} ({listed(self._renamed, 3)}). "
            "If that is wrong, undo the import and give each file the name of its picture."
        ]

    @cached_property
    def _by_name_on_upload(self) -> dict[str, list[Image]]:
        images = defaultdict(list)
        for image in self._tables.images:
            images[name_on_upload(folded(image.path.name))].append(image)
        return images

    def _unless_renamed(self, file: AnnotationFile, named: Image) -> list[Image]:
        """Renaming a picture along with its file leaves the old name inside, which may be another picture's by now."""
        guess = next(_guesses(file))
        namesakes = self._tables.find_images(file.path, [guess])[guess]
        if not namesakes or named in namesakes:
            return [named]
        has_other_name = not _is_named_after(file, named.path.name)
        beside = [image for image in namesakes if image.path.parent == file.path.parent]
        if not beside and not has_other_name:
            return [named]
        if self._options.image and (chosen := self._by_the_files_name(file)):
            return chosen
        # A data set keeps them in neighbouring folders, such as Annotations and JPEGImages.
        near = beside or [image for image in namesakes if image.path.parent.parent == file.path.parent.parent]
        if len(near) == 1:
            self._renamed.append(f"{file.path.name} to {near[0].name} instead of {named.name}")
            return near
        self._report.problems.append(
            f"{file.path} names the picture {named.name}, but has the name of {namesakes[0].name}, so its objects were "
            f"skipped. Put it beside its picture and give it that picture's name{flag_hint('--image NAME')}."
        )
        return []

    def _for_unnamed(self, file: AnnotationFile, of_the_others: list[list[Image]]) -> list[Image]:
        if of_the_others:  # such as a mark that was added in QuPath to one of our exports
            return of_the_others[0] if len(of_the_others) == 1 else []
        if found := self._by_the_files_name(file):
            return found
        if self._options.image:
            return []
        if self._only_image:
            return [self._only_image]
        return self._only_picture_beside(file) if file.format == "imagej" else []

    def _by_the_files_name(self, file: AnnotationFile) -> list[Image]:
        guesses = [self._options.image] if self._options.image else _guesses(file)
        for guess in guesses:
            if found := self._tables.find_images(file.path, [guess])[guess]:
                return found
        return []

    def _only_picture_beside(self, file: AnnotationFile) -> list[Image]:
        """ImageJ names a single selection after itself and a set "RoiSet", never after the picture."""
        if file.path.suffix.lower() == ".zip" and _ADDITIONS.sub("", file.path.stem):
            return []
        folder = file.path.parent
        if folder not in self._pictures_in:
            self._pictures_in[folder] = [each.name for each in folder.iterdir() if _is_picture(each)]
        if len(self._pictures_in[folder]) != 1:
            return []
        (name,) = self._pictures_in[folder]
        return self._tables.find_images(file.path, [name])[name]


def renamed_picture(file: AnnotationFile, name: str) -> Path | None:
    """The picture beside the file that has the file's own name, where the file names another."""
    if file.format not in _ONE_FILE_EACH or not name or _is_named_after(file, name):
        return None
    for suffix in sorted(IMAGE_SUFFIXES):
        for path in (file.path.with_suffix(suffix), file.path.with_suffix(suffix.upper())):
            if os.path.isfile(path):  # noqa: PTH113
                return path
    return None


def _embeds_another_picture(file: AnnotationFile, image: Image) -> bool:
    """labelme compresses its copy anew, so only the look can be compared."""
    if not file.embedded_image or image.path.with_suffix("") == file.path.with_suffix(""):
        return False
    try:
        ours = PillowImage.fromarray(load_image(image).overview(256))
        with PillowImage.open(io.BytesIO(file.embedded_image)) as embedded:
            theirs = _thumbnail(ImageOps.exif_transpose(embedded))
    except (*EXPECTED_ERRORS, SyntaxError, ValueError, PillowImage.DecompressionBombError):
        return False  # a picture that cannot be read has no say
    thumbnails = np.stack([_thumbnail(ours), theirs])
    if not thumbnails.std(axis=1).all():
        return False
    return bool(np.corrcoef(thumbnails).min() < _LEAST_LIKENESS)


def _thumbnail(picture: PillowImage.Image) -> NDArray[np.float64]:
    return np.asarray(picture.convert("L").resize((32, 32)), np.float64).ravel()


def _is_named_after(file: AnnotationFile, picture: str) -> bool:
    return folded(file.path.stem) in (folded(Path(picture).stem), folded(Path(picture).name))


def _guesses(file: AnnotationFile) -> Iterator[str]:
    folders = list(file.path.parent.parts[1:])
    stem = file.path.stem
    if file.format == "yolo" and "labels" in folders:  # its pictures lie alike under "images"
        innermost = max(index for index, name in enumerate(folders) if name == "labels")
        folders[innermost] = "images"
    stems = [stem]
    if file.format in ("imagej", "cellcounter"):
        stems.append(_ADDITIONS.sub("", stem))
    if file.format == "ndpa":  # a.ndpi.ndpa, whose slide may have been converted since
        stems.append(os.path.splitext(stem)[0])  # noqa: PTH122
    for each in dict.fromkeys(filter(None, stems)):
        yield "/".join([*folders, each])


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
