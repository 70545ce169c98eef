"""Where a project keeps its camera's pictures.

It keeps copies, since a camera's program may write over a picture or empty its folder. Each copy lies in the waiting
folder until it has joined a case, so that a crash or a closed window loses none.
"""

from datetime import date
from itertools import count
from pathlib import Path

from cytoreview.project.paths import reading_order
from training.io.atomic import move_over


def fields_folder(project_folder: Path) -> Path:
    return project_folder / "fields"


def waiting_folder(project_folder: Path) -> Path:
    return fields_folder(project_folder) / "waiting"


def set_aside_folder(project_folder: Path) -> Path:
    return fields_folder(project_folder) / "set aside"


def todays_folder(project_folder: Path) -> Path:
    return fields_folder(project_folder) / date.today().isoformat()


def free_path(folder: Path, name: str) -> Path:
    """A name that is taken gets a number."""
    path = folder / name
    numbers = count(2)
    while path.exists():
        path = folder / f"{Path(name).stem}-{next(numbers)}{path.suffix}"
    return path


def waiting_pictures(project_folder: Path) -> list[Path]:
    """Without the drafts of those that are being copied."""
    pictures = waiting_folder(project_folder).glob("[!.]*")
    return sorted(pictures, key=lambda path: reading_order(path.name))


def set_aside(project_folder: Path, pictures: list[Path]) -> None:
    """They are not deleted, since each may be the only copy."""
    folder = set_aside_folder(project_folder)
    folder.mkdir(exist_ok=True)
    for picture in pictures:
        if picture.exists():
            move_over(picture, free_path(folder, picture.name))
