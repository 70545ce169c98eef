"""Writes a project's cells for other tools: as annotations, or as a folder of pictures for each class."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image as PillowImage

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.formats.yolo_dataset import NAMES_FILE
from cytoreview.exchange.annotations.geometry import Ring, moved, polygons_of
from cytoreview.exchange.annotations.records import (
    ACCEPTED,
    DISPUTED,
    UNLABELLED,
    OutgoingCell,
    OutgoingImage,
    class_name,
)
from cytoreview.exchange.annotations.writing import FORMATS
from cytoreview.imaging.crops import cut_square
from cytoreview.measurements import MEASUREMENTS
from cytoreview.outline import CYTOPLASM, NUCLEUS, Mask
from cytoreview.project.file_names import class_folders, names_beside
from cytoreview.project.records import Cell, Image
from cytoreview.project.store import Project
from cytoreview.review.crop_boxes import crop_box
from cytoreview.review.project_view import ProjectView
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.cropping import parts_of, with_sources
from cytoreview.workflows.common.folders import filling
from cytoreview.workflows.common.frames import turn_of
from cytoreview.workflows.common.images import locate
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.exporting.yolo import add_training_layout
from training.events import Progress, Work
from training.io.atomic import replacing

_BOX_IN_NUCLEI = 1.5  # the side of a measured cell's box, in diameters of its nucleus


def export_annotations(project: Project, out: Path, format_name: str) -> Work[tuple[int, list[str]]]:
    """One file if `out` has the format's extension, and otherwise a folder. Returns the cells written, and warnings."""
    export = _Export(project, format_name)
    suffixes = (".geojson", ".json") if format_name == "geojson" else (FORMATS[format_name].suffix,)
    if out.suffix.lower() in suffixes and not out.is_dir():
        yield from export.to_file(out)
    else:
        yield from export.to_folder(out)
    return export.written, export.warnings + export.losses()


class _Export:
    def __init__(self, project: Project, format_name: str) -> None:
        self._view = ProjectView.read(project)
        self.warnings = list(self._view.warnings)
        self.written = 0
        self._project = project
        self._name = format_name
        self._format = FORMATS[format_name]
        snapshot = self._view.snapshot
        self._snapshot = snapshot
        self._images = [image for image in snapshot.images.values() if snapshot.cells_of(image.id)]
        self._images_done = 0
        self._classes = _classes(self._view)
        if format_name == "yolo" and not snapshot.settings.scheme.find(UNLABELLED):
            self._classes = [name for name in self._classes if name != UNLABELLED]

    def to_file(self, path: Path) -> Work[None]:
        if len(self._images) != 1 and not self._format.holds_many_images:
            raise UserError(f"{self._name} has one file for each image, so {path} cannot hold them all. Name a folder.")
        if self._name == "geojson" and len(self._images) > 1:
            self.warnings.append("QuPath would put all these cells on one image. For a file for each, name a folder.")
        refuse_project_file(self._project, self._snapshot, path)
        content = yield from self._content(self._images, path)
        if self._name == "yolo":
            self._list_classes(path.parent / NAMES_FILE)
        _write(path, content)

    def to_folder(self, out: Path) -> Work[None]:
        names = names_beside(self._snapshot.images.values(), self._format.suffix)
        files = {Path(names[image.id]): [image] for image in self._images}
        if self._name == "coco":
            files = {Path("annotations.json"): self._images}
        with filling(out) as draft:
            refuse_project_file(self._project, self._snapshot, *(out / name for name in files))
            for name, images in files.items():
                content = yield from self._content(images, out / name)
                _write(draft / name, content)
            if self._name == "yolo":
                self._list_classes(draft / NAMES_FILE)
                label_files = {image: name for name, (image,) in files.items()}
                self.warnings += yield from add_training_layout(draft, label_files, self._classes)

    def losses(self) -> list[str]:
        """What the format could not hold."""
        cells = self._snapshot.cells
        losses = []
        if self._name != "geojson" and self._snapshot.columns.plane[cells.ids].any():
            losses.append(f"{self._name} has no focal planes. GeoJSON and the cell table keep them.")
        if self._format.counts_as_qupath:
            losses += _describe_missing(self._images)
        if left_out := len(cells) - self.written:
            losses.append(
                f"Left out, since YOLO needs a class for each box: {counted(left_out, 'unlabelled cell')}. A network "
                "would learn them as background, so label them first if they lie among labelled cells."
            )
        if not self._format.has_outlines:
            losses += _describe_unconfirmed(self._view, self._name)
        return losses

    def _list_classes(self, path: Path) -> None:
        listing = "".join(f"{name}\n" for name in self._classes)
        if not path.exists():
            _write(path, listing)
        # Earlier releases listed "unlabelled" last, which changes no class's number.
        elif path.read_text("utf-8", "replace") not in (listing, f"{listing}{UNLABELLED}\n"):
            raise UserError(f"{path} lists other classes. Export to another folder.")

    def _content(self, images: Sequence[Image], path: Path) -> Work[str]:
        """Of the file that will lie at `path`."""
        outgoing = []
        for image in images:
            masks = self._project.masks(image.id) if self._format.has_outlines else {}
            stored = self._snapshot.cells_of(image.id).values()
            cells = [_outgoing(self._view, cell, masks.get(cell.id)) for cell in stored]
            if self._name == "yolo":  # a network would learn "unlabelled" as a kind of cell
                cells = [cell for cell in cells if cell.has_class]
            if self._format.counts_as_qupath:
                cells = _as_qupath_counts(cells, image)
            outgoing.append(OutgoingImage(image.name, image.path, image.width, image.height, cells))
            self.written += len(cells)
            self._images_done += 1
            yield Progress("Writing annotations", self._images_done, len(self._images))
        return self._format.write(outgoing, path, self._classes)


def _describe_missing(images: Sequence[Image]) -> list[str]:
    missing = [image.name for image in images if not locate(image)]
    if not missing:
        return []
    return [
        f"These pictures are missing: {listed(missing, 3)}. If one has an EXIF orientation, its cells will be "
        "misplaced in QuPath. Connect their drive, and export again."
    ]


def _describe_unconfirmed(view: ProjectView, format_name: str) -> list[str]:
    count = sum(cell.label is not None and not cell.is_confirmed for cell in view.snapshot.cells.values())
    if not count:
        return []
    return [
        f"{format_name} cannot say that a label is disputed, or was only accepted from the model, so "
        f"{counted(count, 'such label')} will look like any other. GeoJSON, COCO and the cell table keep that."
    ]


def export_folders(project: Project, out: Path) -> Work[tuple[int, list[str]]]:
    """Each cell's crop at full resolution. A single-cell picture is written whole."""
    view = ProjectView.read(project)
    with filling(out) as draft:
        written, problems = yield from _write_crops(view, draft)
    if problems:
        raise UserError(f"{out} has only {written:,} of the {len(view.snapshot.cells):,} cells. {problems[0]}")
    return written, [*view.warnings, *_describe_unconfirmed(view, "A folder's name")]


def _write_crops(view: ProjectView, out: Path) -> Work[tuple[int, list[str]]]:
    """Returns how many, and why any others could not be cut."""
    snapshot = view.snapshot
    names = names_beside(snapshot.images.values(), ".png")
    folders = class_folders(_classes(view))
    written = 0
    problems = []
    for part, source in with_sources(parts_of(snapshot, snapshot.cells.ids)):
        image = part.image
        if isinstance(source, UserError):
            problems.append(str(source))
            continue
        for cell in snapshot.cells.records(part.ids):
            stem = "_".join(names[image.id].with_suffix("").parts)
            if image.kind == "cell":
                pixels = source.read_region(0, 0, image.width, image.height)
            else:
                box = crop_box(cell, image, snapshot.settings)
                stem = f"{stem}_x{cell.x:.0f}_y{cell.y:.0f}"
                try:
                    pixels = cut_square(source, *box, round(box.side))
                except UserError as error:
                    problems.append(str(error))
                    continue
            path = out / folders[class_name(cell.label, view.predicted(cell))] / f"{stem}.png"
            if path.exists():  # another cell lies on the same pixel
                path = path.with_stem(f"{stem}_{cell.id}")
            with replacing(path, durable=False) as draft:
                PillowImage.fromarray(pixels).save(draft)
            written += 1
        yield Progress("Writing the cells' pictures", written, len(snapshot.cells))
    return written, problems


def _classes(view: ProjectView) -> list[str]:
    """The project's labels, and then what its unlabelled cells are written as."""
    used = {class_name(cell.label, view.predicted(cell)) for cell in view.snapshot.cells.values()}
    labels = [label.name for label in view.snapshot.settings.scheme.labels]
    return [*labels, *sorted(used.difference(labels))]


def _write(path: Path, content: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode())


def _outgoing(view: ProjectView, cell: Cell, mask: Mask | None) -> OutgoingCell:
    image = view.snapshot.images[cell.image_id]
    numbers: dict[str, float] = {}
    notes: dict[str, str] = {}
    side = 0.0
    if cell.outline_origin:
        notes["outline_origin"] = cell.outline_origin
    if sheet := view.worksheets.of(cell):
        for measurement in MEASUREMENTS.values():
            value = sheet.value(measurement.name)
            if value is not None:
                numbers[measurement.column] = value
        side = _BOX_IN_NUCLEI * sheet.measured.nucleus_diameter
        if sheet.measured.flags:
            notes["outline_flags"] = " ".join(sheet.measured.flags)
    predicted = None
    scores = view.scores
    if scores and (probabilities := scores.of(cell, image)) is not None:
        predicted = view.predicted(cell)
        numbers |= {f"p_{name}": float(each) for name, each in zip(scores.columns, probabilities, strict=True)}
        notes |= {"predicted": predicted or "", "model": scores.card.uid}
    if cell.label and cell.label_origin == "accepted":
        numbers[ACCEPTED + cell.label] = 1
    if cell.label and cell.is_disputed:
        numbers[DISPUTED + cell.label] = 1
    return OutgoingCell(
        uid=cell.uid,
        x=cell.x,
        y=cell.y,
        side=side or crop_box(cell, image, view.snapshot.settings).side / 2,
        label=cell.label,
        predicted=predicted,
        numbers={name: round(value, 6) for name, value in numbers.items()},
        notes=notes,
        cell=polygons_of(mask, CYTOPLASM) if mask else (),
        nucleus=polygons_of(mask, NUCLEUS) if mask else (),
        plane=cell.plane,
    )


def _as_qupath_counts(cells: Sequence[OutgoingCell], image: Image) -> list[OutgoingCell]:
    turn = turn_of(image)

    def move(points: Ring) -> Ring:
        stored = turn.to_stored(points) if turn else points
        return np.asarray(stored - (image.layout.left, image.layout.top))

    placed = []
    for cell in cells:
        x, y = move(np.array([cell.x, cell.y])).round(6).tolist()
        placed.append(replace(cell, x=x, y=y, cell=moved(cell.cell, move), nucleus=moved(cell.nucleus, move)))
    return placed
