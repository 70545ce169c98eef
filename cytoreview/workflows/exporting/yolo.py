"""Lays a YOLO export out as Ultralytics trains on it: images/, labels/ and a data.yaml."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from PIL import Image as PillowImage

from cytoreview.errors import UserError
from cytoreview.exchange.annotations.formats.yolo_dataset import DATASET_FILE, describe_dataset
from cytoreview.project.records import Image
from cytoreview.wording import listed
from cytoreview.workflows.common.frames import turn_of
from cytoreview.workflows.common.images import load_image, true_file
from training.events import Progress, Work

_FOLDER_OF_SIDE = {"validation": "val", "test": "test"}  # all else is "train"
_READ_ALIKE_EVERYWHERE = (".jpg", ".jpeg", ".png", ".bmp")


def add_training_layout(folder: Path, label_files: Mapping[Image, Path], classes: list[str]) -> Work[list[str]]:
    """`label_files` lie in `folder` already. Each picture keeps its side of the project's split. Returns warnings."""
    warnings = []
    sides: set[str] = set()
    slides = []
    failures = []
    for done, (image, name) in enumerate(label_files.items()):
        yield Progress("Copying the pictures", done, len(label_files))
        if not (folder / name).stat().st_size:  # its cells have no labels, and it would teach that there are none
            continue
        if image.layout.is_slide or (image.layout.depth or 1) > 1:
            slides.append(image.name)
            continue
        side = _FOLDER_OF_SIDE.get(image.split or "", "train")
        try:
            _copy_picture(image, folder / "images" / side / name)
        except UserError as error:
            failures.append((image.name, error))
            continue
        labels = folder / "labels" / side / name
        labels.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, labels)
        sides.add(side)

    # Ultralytics does not start without "val".
    folders = {"train": "images/train", "val": "images/train"} | {side: f"images/{side}" for side in sorted(sides)}
    (folder / DATASET_FILE).write_bytes(describe_dataset(classes, folders).encode())
    if sides and "val" not in sides:
        warnings.append(
            f"No patient is set aside for validation yet, so {DATASET_FILE} validates on the training pictures, and "
            "YOLO's figures will be too good. Train here once, which splits the patients, and export again."
        )
    if slides:
        warnings.append(f"Left out of images/ and labels/, since YOLO reads no slides or stacks: {listed(slides, 3)}.")
    if failures:
        names = listed([name for name, _ in failures], 3)
        warnings.append(f"Left out of images/ and labels/, because they cannot be read: {names}. {failures[0][1]}")
    return warnings


def _copy_picture(image: Image, place: Path) -> None:
    """With the picture's extension in place of that of `place`. A turned one is saved upright, like its boxes."""
    path = true_file(image)
    place.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() in _READ_ALIKE_EVERYWHERE and not turn_of(image):
        shutil.copyfile(path, place.with_suffix(path.suffix))
    else:
        pixels = load_image(image).read_region(0, 0, image.width, image.height)
        PillowImage.fromarray(pixels).save(place.with_suffix(".png"))
