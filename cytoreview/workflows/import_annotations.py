"""Brings other tools' annotations into a project, as the rows of a cell table."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cytoreview.analysis.morphometry import Photometer
from cytoreview.errors import EXPECTED_ERRORS, explain
from cytoreview.exchange.annotations.geometry import mask_of, shifted
from cytoreview.exchange.annotations.records import Annotation, AnnotationFile
from cytoreview.exchange.tables import TableRow
from cytoreview.imaging.opening import IMAGE_SUFFIXES
from cytoreview.outline import Outline
from cytoreview.project.edit import Edit
from cytoreview.project.records import Image
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.images import load_image
from cytoreview.workflows.import_report import ImportOptions, ImportReport
from cytoreview.workflows.import_tables import TableImporter
from cytoreview.workflows.mask_files import ImportedOutline, add_outlines
from training.events import Progress, Work
from training.files import replacing

_WIDEST_CELL_UM = 150
_WIDEST_OUTLINE = 4000  # pixels


def images_of(project: Project, files: Iterable[AnnotationFile], given: Sequence[Path]) -> list[Path]:
    """The pictures that annotations name and that lie beside them, or inside them, and were not given."""
    known = {path.name for path in given} | {image.path.name for image in project.images().values()}
    stems, found = {Path(name).stem for name in known}, dict[Path, None]()
    for file in files:
        for name in dict.fromkeys(each.image for each in file.objects.values()):
            path = Path(os.path.normpath(file.path.parent / name))
            if name and path.suffix.lower() in IMAGE_SUFFIXES and os.path.isfile(path):  # noqa: PTH113
                found |= {} if path.name in known else {path: None}
            elif file.embedded_image and path.name not in known and file.path.stem not in stems:
                suffix = ".png" if file.embedded_image.startswith(b"\x89PNG") else ".jpg"
                folder = project.folder / "images" / hashlib.sha256(file.embedded_image).hexdigest()[:12]
                with replacing(path := folder / f"{file.path.stem}{suffix}") as draft:
                    draft.write_bytes(file.embedded_image)
                found[path] = None
    return list(found)


class AnnotationImporter:
    def __init__(
        self, tables: TableImporter, options: ImportOptions, report: ImportReport, only_image: Image | None
    ) -> None:
        """`only_image` is the one picture of this import, if it has just one annotation file too."""
        self._tables, self._options, self._report, self._only_image = tables, options, report, only_image
        self._drawn: dict[Image, list[tuple[int, Annotation]]] = defaultdict(list)
        self._predictions = self._regions = 0

    def apply(self, files: Sequence[AnnotationFile]) -> None:
        for file in files:
            self._apply(file)
        self._tables.report_unknown_labels()
        if self._predictions:
            what = counted(self._predictions, "object")
            self._report.warnings.append(f"Came in unlabelled, since their class is a model's prediction: {what}.")
        if self._regions:
            self._report.warnings.append(
                f"Too wide for a cell, and probably regions: {counted(self._regions, 'object')}. Each became one "
                "cell at its centre. Undo takes the import back."
            )

    def add_outlines(self, project: Project, edit: Edit) -> Work[None]:
        outlines = []
        for done, (image, drawn) in enumerate(self._drawn.items()):
            yield Progress("Measuring the outlines", done, len(self._drawn))
            try:
                for plane in sorted({each.plane for _, each in drawn}):
                    photometer = Photometer(load_image(image, plane), is_field=image.kind == "field")
                    for cell_id, each in drawn:
                        if each.plane == plane:
                            mask = mask_of(each.cell, each.nucleus, image.width, image.height)
                            outline = Outline(mask, photometer.measure(mask))
                            outlines.append(ImportedOutline(image.id, cell_id, (0, 0), outline))
                            yield Progress("Measuring the outlines", done, len(self._drawn))
            except EXPECTED_ERRORS as error:
                self._report.problems.append(explain(error))
        if outlines:
            add_outlines(project, edit, outlines, self._options.replace_labels, self._report)

    def _apply(self, file: AnnotationFile) -> None:
        self._report.problems += file.problems
        self._report.warnings += [each for each in file.warnings if each not in self._report.warnings]
        images, rows = self._images(file), []
        for number, each in file.objects.items():
            if image := images.get(each.image):
                if file.format == "qupath":  # it crops a slide to the scanned area
                    each = file.objects[number] = _moved(each, image.layout.left, image.layout.top)
                label, plane = each.persons_label, str(each.plane)
                across, down = (image.width, image.height) if file.is_relative else (1, 1)
                uid = each.uid if len(each.centres) == 1 else ""
                for x, y in each.centres:
                    row = TableRow(
                        number,
                        image.name,
                        round(x * across, 2),
                        round(y * down, 2),
                        label,
                        cell_id=uid,
                        focal_plane=plane,
                    )
                    rows.append((row, image))
                self._predictions += each.is_prediction
                self._regions += each.width * (image.mpp or 0) > _WIDEST_CELL_UM
        for (row, image), cell_id in zip(rows, self._tables.add_cells(file.path, rows, "object"), strict=True):
            each = file.objects[row.number]
            if cell_id and each.nucleus and each.width < _WIDEST_OUTLINE:
                self._drawn[image].append((cell_id, each))

    def _images(self, file: AnnotationFile) -> Mapping[str, Image]:
        """By the name in the file, or else by the file's own. A picture of another size is the wrong one."""
        sizes = {each.image: each.image_size for each in file.objects.values()}
        found = self._tables.find_images(file.path, [name for name in sizes if name])
        if len(sizes) == 1 and not any(found.values()):
            (name,) = sizes
            guesses = [self._options.image] if self._options.image else [f"{file.path.parent.name}/{file.path.stem}"]
            found[name] = self._tables.find_images(file.path, guesses)[guesses[0]]
            if not found[name] and not name and not self._options.image and self._only_image:
                found[name] = [self._only_image]
        images, missing = {}, []
        for name, size in sizes.items():
            fitting = found.get(name, [])
            if len(fitting) != 1:
                missing.append(self._options.image or name or file.path.stem)
            elif size and size != (fitting[0].width, fitting[0].height):
                self._report.problems.append(
                    f"{file.path} was drawn on a picture of {size[0]} by {size[1]} pixels, but {fitting[0].name} is "
                    f"{fitting[0].width} by {fitting[0].height}. Import the picture that it was drawn on."
                )
            else:
                images[name] = fitting[0]
        if missing:
            self._report.problems.append(
                f"{file.path}: the project has no image, or several, called {listed(missing, 3)}, so those objects "
                "were skipped. Import the image too, or give the file its image's name (--image NAME)."
            )
        return images


def _moved(item: Annotation, x: int, y: int) -> Annotation:
    centres = tuple((each[0] + x, each[1] + y) for each in item.centres)
    return replace(item, centres=centres, cell=shifted(item.cell, x, y), nucleus=shifted(item.nucleus, x, y))
