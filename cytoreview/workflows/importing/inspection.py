"""What a file holds, and what an import would say of it, without a project."""

from collections import Counter
from pathlib import Path
from typing import Any

from PIL import Image

from cytoreview.errors import UserError
from cytoreview.exchange.dates import DateOrder
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ImageSource, describe_left_out, describe_other_images
from cytoreview.imaging.tiled import describe_damage
from cytoreview.project.file_names import same_place
from cytoreview.workflows.common.file_kinds import PICTURE, kind_of, read_annotations_in, read_table_in
from cytoreview.workflows.common.flat_pictures import content_of, describe_mask
from cytoreview.workflows.importing.scales import describe_implausible, ignored_mpp
from cytoreview.workflows.importing.tables.inspection import foresee_import
from training.io.atomic import replacing

_PREVIEW_SIDE = 2048


def inspect_file(
    path: Path, preview: Path | None = None, encoding: str | None = None, dates: DateOrder | None = None
) -> dict[str, Any]:
    if not path.is_file() and not path.is_symlink():
        raise UserError(f"There is no file at {path}. Check its name, and that its drive is connected.")
    kind = kind_of(path)
    if kind.problem:
        raise UserError(kind.problem)
    if kind == PICTURE:
        return _inspect_image(path, preview)
    held = _inspect_marks(path, encoding, dates)
    if preview:
        held["warnings"].append("Only an image has a preview.")
    return held


def _inspect_marks(path: Path, encoding: str | None, dates: DateOrder | None) -> dict[str, Any]:
    if annotations := read_annotations_in(path, named=True):
        labels = [each.label for each in annotations.objects.values()]
        return _marks(annotations.format, labels, annotations.warnings, annotations.problems)
    if table := read_table_in(path, encoding, named=True):
        report = foresee_import(path, table, dates)
        labels = [row.label for row in (*table.rows, *table.rows_without_image)]
        return _marks("table", labels, report.warnings, report.problems)
    raise UserError(f"{path} is a list of class names at most. Inspect the annotation files that go with it.")


def _marks(file_format: str, labels: list[str], warnings: list[str], problems: list[str]) -> dict[str, Any]:
    return {
        "format": file_format,
        "objects": len(labels),
        "classes": dict(Counter(labels)),
        "warnings": warnings,
        "problems": problems,
    }


def _inspect_image(path: Path, preview: Path | None) -> dict[str, Any]:
    image = open_image(path).tolerant()
    if preview:
        if same_place(preview, path):
            raise UserError(f"The preview would overwrite {path}. Give it another name.")
        with replacing(preview) as draft:
            Image.fromarray(image.overview(_PREVIEW_SIDE)).save(draft, "PNG")
    held: dict[str, Any] = {"width": image.width, "height": image.height, "planes": image.planes, "mpp": image.mpp}
    if image.damaged:
        held["problems"] = [describe_damage(path, image.damaged)]
    if warnings := _warnings_about(path, image):
        held["warnings"] = warnings
    return held


def _warnings_about(path: Path, image: ImageSource) -> list[str]:
    warnings = describe_left_out(path, image.left_out)
    if image.other_images:
        warnings.append(describe_other_images(path, image.other_images))
    if ignored := ignored_mpp(image):
        warnings += describe_implausible({path.name: ignored})
    content = content_of(image)
    if content == "mask":
        warnings.append(describe_mask(path))
    elif content == "blank":
        warnings.append(f"{path} is blank, so no cell can be found there. Check the camera or the copy.")
    return warnings
