"""Reads the pictures of an import, and leaves out the masks that lie among them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.imaging.opening import open_image
from cytoreview.project.records import Image, ImageFile
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.common.flat_pictures import Content, content_of
from cytoreview.workflows.common.images import DescribedFile, describe_source, read_ahead
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.scales import describe_implausible, describe_overridden, ignored_mpp
from training.events import Progress, Work

_SMALLEST_FIELD = 48  # pixels a side. Icons and swatches share their sizes by chance.


@dataclass(frozen=True)
class Picture:
    file: DescribedFile
    content: Content
    ignored_mpp: float | None

    @property
    def size(self) -> tuple[int, int]:
        return self.file.width, self.file.height


def read_pictures(paths: Sequence[Path], report: ImportReport) -> Work[list[Picture]]:
    pictures = []
    for done, result in enumerate(read_ahead(_read, paths), start=1):
        if isinstance(result, UserError):
            report.problems.append(str(result))
        else:
            pictures.append(result)
            report.problems += result.file.flaws
            report.warnings += result.file.warnings
        yield Progress("Reading images", done, len(paths))
    return pictures


def _read(path: Path) -> Picture:
    source = open_image(path).tolerant()
    return Picture(describe_source(path, source), content_of(source), ignored_mpp(source))


def tell_of_scales(
    pictures: Sequence[Picture], known: Collection[Image], given: float | None, report: ImportReport
) -> None:
    """Of the pixel sizes that are not used. `given` is the one that the user typed for all of these pictures."""
    if given is None:
        ignored = {each.file.path.name: each.ignored_mpp for each in pictures if each.ignored_mpp}
        report.warnings += describe_implausible(ignored)
        return
    in_project = {image.pixel_hash: image.mpp for image in known}
    stated = {}
    for each in pictures:
        in_file = None if each.ignored_mpp else each.file.mpp
        if mpp := in_project.get(each.file.pixel_hash) or in_file:
            stated[each.file.path.name] = mpp
    report.warnings += describe_overridden(stated, given)


def without_masks(
    pictures: Sequence[Picture], known: Collection[Image], single_cells: bool, report: ImportReport
) -> list[ImageFile]:
    """The files to import. What the project has already is never turned away, so that it can be found again."""
    known_hashes = {image.pixel_hash for image in known}
    new = [each for each in pictures if each.file.pixel_hash not in known_hashes]
    photographs = [each for each in pictures if each.content == "photograph"]
    sizes = {each.size for each in photographs} | {(image.width, image.height) for image in known}
    stems = {(each.file.path.stem, each.size) for each in photographs}

    masks = [each.file.path for each in new if _is_mask(each, sizes, stems, single_cells)]
    blanks = [each.file.path for each in new if each.content == "blank"]
    # A blank field is a finding about its specimen, but a blank cell would be learnt from.
    empty_cells = blanks if single_cells and photographs else []
    left_out = {*masks, *empty_cells}
    kept: list[ImageFile] = [each.file for each in pictures if each.file.path not in left_out]

    if masks:
        report.leave_out(masks, "a mask of flat colours, not a picture of cells")
        messages = report.warnings if kept else report.problems
        messages.append(
            f"Left out, because they are masks of flat colours and not pictures of cells: {_names(masks)}. To use "
            f"masks as outlines, put them in a masks folder of their own{flag_hint('--masks DIR')}."
        )
    if empty_cells:
        report.leave_out(empty_cells, "blank")
        report.warnings.append(f"Left out, because they are blank: {_names(empty_cells)}. They show no cell.")
    elif blanks:
        report.warnings.append(f"Blank, so no cell can be found there: {_names(blanks)}. Check the camera or the copy.")
    return kept


def tell_of_possible_masks(
    pictures: Sequence[Picture], kept: Sequence[ImageFile], known: Collection[Image], report: ImportReport
) -> None:
    """A mask with no picture of its size to belong to is let in as a field, since it may be a test chart."""
    new = {file.pixel_hash for file in kept} - {image.pixel_hash for image in known}
    if doubtful := [each.file.path for each in pictures if each.content == "mask" and each.file.pixel_hash in new]:
        report.warnings.append(
            f"{counted(len(doubtful), 'image')} of flat colours came in, and may be masks: {_names(doubtful)}. If "
            "so, undo the import, and import the pictures that they belong to."
        )


def _is_mask(
    picture: Picture, sizes: set[tuple[int, int]], stems: set[tuple[str, tuple[int, int]]], single_cells: bool
) -> bool:
    """`sizes` and `stems` are those of the pictures that it could be the mask of."""
    if picture.content == "mask":
        return single_cells or (picture.size in sizes and min(picture.size) >= _SMALLEST_FIELD)
    if picture.content == "drawing":  # its colours could be a stain's, so its name must agree
        return any((stem, picture.size) in stems for stem in _stems_of_its_picture(picture.file.path))
    return False


def _stems_of_its_picture(mask: Path) -> list[str]:
    """Such as "c10" for c10-d.bmp, mask_c10.png or masks/c10.png."""
    stem = mask.stem
    stems = [stem[: separator.start()] for separator in re.finditer(r"[-_. ]", stem)]
    if re.search("mask|label|seg", f"{mask.parent.name}/{stem}", re.IGNORECASE):
        stems += [stem, re.sub(r"^[a-zA-Z]+[-_. ]", "", stem)]
    return stems


def _names(paths: Sequence[Path]) -> str:
    return listed([path.name for path in paths], 10)
