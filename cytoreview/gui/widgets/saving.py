"""Asks where to save a file, and saves pictures."""

from pathlib import Path

from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QFileDialog, QWidget

from training.io.atomic import replacing

_folder = Path.home()  # where the last file went. A launcher starts the window in a folder that nobody chose.


class PictureNotWritten(OSError):
    """Qt gives no reason: the disk may be full, the folder read-only, or the extension unknown."""


def save_picture(picture: QImage | QPixmap, path: Path, *, durable: bool = True) -> None:
    """Whole or not at all, in the format that the extension names, or else as PNG. Raises OSError."""
    kind = None if path.suffix else "PNG"
    with replacing(path, durable=durable) as draft:
        if not picture.save(str(draft), kind):  # type: ignore[arg-type]  # QImage's stub wrongly asks for bytes
            raise PictureNotWritten(None, "the picture cannot be written", str(path))


def ask_where(parent: QWidget, title: str, suggestion: str, kinds: str, suffixes: tuple[str, ...]) -> Path | None:
    """A name without one of the `suffixes` gets that of the chosen kind."""
    global _folder
    path = _folder / suggestion
    while True:
        name, kind = QFileDialog.getSaveFileName(parent, title, str(path), kinds)
        if not name:
            return None
        has_suffix = name.lower().endswith(suffixes)
        if not has_suffix:
            name += next((each for each in suffixes if each in kind), suffixes[0])
        path = Path(name)
        # The dialog asks before replacing only the name that was typed. So it is shown again with the whole name.
        if has_suffix or not path.exists():
            _folder = path.parent
            return path


def ask_for_table(parent: QWidget, title: str, suggestion: str) -> Path | None:
    return ask_where(parent, title, suggestion, "Table (*.csv);;Excel workbook (*.xlsx)", (".csv", ".xlsx"))
