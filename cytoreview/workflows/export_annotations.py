"""Writes a project's cells for other tools: as annotations, or as a folder of pictures for each class."""

from dataclasses import replace
from pathlib import Path

from PIL import Image as PillowImage

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.geometry import polygons_of, shifted
from cytoreview.exchange.annotations.records import OutgoingCell, OutgoingImage, class_name
from cytoreview.exchange.annotations.writing import FORMATS
from cytoreview.imaging.crops import cut_square
from cytoreview.outline import CYTOPLASM, NUCLEUS, Mask
from cytoreview.project.records import Cell, Image
from cytoreview.project.store import Project
from cytoreview.workflows.boxes import crop_box
from cytoreview.workflows.cropping import parts_of, with_sources
from cytoreview.workflows.export import Findings, refuse_project_file
from cytoreview.workflows.file_names import class_folders, names_beside
from cytoreview.workflows.worksheet import QUANTITIES
from training.events import Progress, Work
from training.files import replacing


def export_annotations(project: Project, out: Path, format_name: str) -> Work[tuple[int, list[str]]]:
    """One file if `out` has the format's extension, and otherwise a folder. Returns the cells written, and warnings."""
    findings, kind = Findings(project), FORMATS[format_name]
    snapshot = findings.snapshot
    images = [image for image in snapshot.images.values() if snapshot.cells_of(image.id)]
    if out.suffix.lower() in (kind.suffix, ".json" if format_name == "geojson" else kind.suffix) and not out.is_dir():
        if len(images) != 1 and not kind.holds_many_images:
            raise UserError(f"{format_name} has one file for each image, so {out} cannot hold them all. Name a folder.")
        files, folder = {out: images}, out.parent
        if format_name == "geojson" and len(images) > 1:
            findings.warnings.append(
                "QuPath would put all these cells on one image. For a file for each, name a folder."
            )
    else:
        require_empty(out)
        names, folder = names_beside(snapshot.images.values(), kind.suffix), out
        files = (
            {out / "annotations.json": images} if format_name == "coco" else {out / names[i.id]: [i] for i in images}
        )
    refuse_project_file(project, snapshot, *files)
    if format_name != "geojson" and snapshot.columns.plane[snapshot.cells.ids].any():
        findings.warnings.append(f"{format_name} has no focal planes. GeoJSON and the cell table keep them.")
    classes, done = _classes(findings), 0
    if kind.names_file:
        listing, path = "".join(f"{name}\n" for name in classes), folder / kind.names_file
        if path.exists() and path.read_text("utf-8", "replace") != listing:
            raise UserError(f"{path} lists other classes. Export to another folder.")
        _write(path, listing)
    for path, members in files.items():
        outgoing = []
        for image in members:
            masks = project.masks(image.id) if kind.has_outlines else {}
            cells = [_outgoing(findings, cell, masks.get(cell.id)) for cell in snapshot.cells_of(image.id).values()]
            if kind.is_within_bounds:
                cells = [_moved(cell, -image.layout.left, -image.layout.top) for cell in cells]
            outgoing.append(OutgoingImage(image.name, image.path, image.width, image.height, cells))
            yield Progress("Writing annotations", done := done + 1, len(images))
        _write(path, kind.write(outgoing, path, classes))
    return len(snapshot.cells), findings.warnings


def export_folders(project: Project, out: Path) -> Work[tuple[int, list[str]]]:
    """Each cell's crop at full resolution. A single-cell picture is written whole."""
    findings = Findings(project)
    snapshot, names = findings.snapshot, names_beside(findings.snapshot.images.values(), ".png")
    written, problems, folders = 0, list[str](), class_folders(_classes(findings))
    require_empty(out)
    for (image, _, _, _, ids), source in with_sources(parts_of(snapshot, snapshot.cells.ids)):
        if isinstance(source, UserError):
            problems.append(str(source))
            continue
        for cell in snapshot.cells.records(ids):
            box, stem = crop_box(cell, image, snapshot.settings), "_".join(names[image.id].with_suffix("").parts)
            if image.kind == "cell":
                pixels = source.read_region(0, 0, image.width, image.height)
            else:
                try:
                    pixels, stem = cut_square(source, *box, round(box.side)), f"{stem}_x{cell.x:.0f}_y{cell.y:.0f}"
                except UserError as error:
                    problems.append(str(error))
                    continue
            folder = out / folders[class_name(cell.label, findings.predicted(cell))]
            path = folder / f"{stem}.png"
            with replacing(path.with_stem(f"{stem}_{cell.id}") if path.exists() else path, durable=False) as draft:
                PillowImage.fromarray(pixels).save(draft)
            written += 1
        yield Progress("Writing the cells' pictures", written, len(snapshot.cells))
    if problems:
        raise UserError(f"{out} has only {written:,} of the {len(snapshot.cells):,} cells. {problems[0]}")
    return written, findings.warnings


def require_empty(folder: Path) -> None:
    """Files from before would be overwritten, or be taken for part of this export."""
    if folder.is_file() or (folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Name a new one.")


def _classes(findings: Findings) -> list[str]:
    """The project's labels, and then what its unlabelled cells are written as."""
    used = {class_name(cell.label, findings.predicted(cell)) for cell in findings.snapshot.cells.values()}
    labels = [label.name for label in findings.snapshot.settings.scheme.labels]
    return [*labels, *sorted(used.difference(labels))]


def _write(path: Path, content: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode())


def _outgoing(findings: Findings, cell: Cell, mask: Mask | None) -> OutgoingCell:
    snapshot, scores, sheet = findings.snapshot, findings.scores, findings.worksheets.of(cell)
    image: Image = snapshot.images[cell.image_id]
    numbers = {name: value for name, each in QUANTITIES.items() if sheet and (value := each.of(sheet)) is not None}
    notes = {"outline_origin": cell.outline_origin, "outline_flags": sheet and " ".join(sheet.measured.flags)}
    predicted = None
    if scores and (probabilities := scores.of(cell, image)) is not None:
        predicted = scores.columns[scores.most_likely(probabilities)]
        numbers |= {f"p_{name}": float(each) for name, each in zip(scores.columns, probabilities, strict=True)}
        notes |= {"predicted": predicted, "model": scores.card.uid}
    side = 1.5 * sheet.measured.nucleus_diameter if sheet else 0
    return OutgoingCell(
        *(cell.uid, cell.x, cell.y, side or crop_box(cell, image, snapshot.settings).side / 2, cell.label, predicted),
        {name: round(value, 6) for name, value in numbers.items()},
        {name: note for name, note in notes.items() if isinstance(note, str) and note},
        *((polygons_of(mask, CYTOPLASM), polygons_of(mask, NUCLEUS)) if mask else ((), ())),
        cell.plane,
    )


def _moved(cell: OutgoingCell, x: int, y: int) -> OutgoingCell:
    body, nucleus = shifted(cell.cell, x, y), shifted(cell.nucleus, x, y)
    return replace(cell, x=round(cell.x + x, 6), y=round(cell.y + y, 6), cell=body, nucleus=nucleus)
