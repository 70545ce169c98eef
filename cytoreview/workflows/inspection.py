"""What a file holds, without a project."""

from collections import Counter
from pathlib import Path
from typing import Any

from PIL import Image

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.reading import SUFFIXES, read_annotations
from cytoreview.exchange.tables import TABLE_SUFFIXES, read_table
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import describe_other_images
from cytoreview.imaging.tiled import describe_damage
from cytoreview.workflows.file_names import same_place
from training.files import replacing

_PREVIEW_SIDE = 2048


def inspect_file(path: Path, preview: Path | None = None) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file at {path}. Check its name, and that its drive is connected.")
    if annotations := read_annotations(path):
        kind, labels = annotations.format, [each.label for each in annotations.objects.values()]
        notes = {"warnings": annotations.warnings, "problems": annotations.problems}
    elif path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(path)
        kind, labels, notes = "table", [row.label for row in table.rows], {"warnings": [], "problems": table.problems}
    elif path.suffix.lower() in SUFFIXES:
        raise UserError(not_annotations(path))
    else:
        return _inspect_image(path, preview)
    if preview:
        notes["warnings"].append("Only an image has a preview.")
    return {"format": kind, "objects": len(labels), "classes": dict(Counter(labels)), **notes}


def not_annotations(path: Path) -> str:
    return f"{path} is not from QuPath, labelme, COCO, Pascal VOC, YOLO, ASAP or Aperio. Export it as one of these."


def _inspect_image(path: Path, preview: Path | None) -> dict[str, Any]:
    image = open_image(path).tolerant()
    if preview:
        if same_place(preview, path):
            raise UserError(f"The preview would overwrite {path}. Give it another name.")
        with replacing(preview) as draft:
            Image.fromarray(image.overview(_PREVIEW_SIDE)).save(draft, "PNG")
    notes = {"problems": [describe_damage(path, image.damaged)]} if image.damaged else {}
    notes |= {"warnings": [describe_other_images(path, image.other_images)]} if image.other_images else {}
    return {"width": image.width, "height": image.height, "planes": image.planes, "mpp": image.mpp, **notes}
