"""Looks through a camera's folder again and again, and copies each new picture once it is whole.

It lists the folder itself, since a network share sends no word of its changes.
"""

import math
import os
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cytoreview.errors import UserError, explain
from cytoreview.imaging.formats.scanner_slide import SLIDE_SUFFIXES
from cytoreview.imaging.opening import IMAGE_SUFFIXES
from cytoreview.workflows.camera.folders import fields_folder, free_path, waiting_folder
from cytoreview.workflows.camera.spec import Remark
from cytoreview.workflows.camera.timeline import Span
from cytoreview.workflows.camera.whole_pictures import SLIDE_ADVICE, check_whole
from cytoreview.workflows.common.file_kinds import OTHER, kind_of
from cytoreview.workflows.common.given_files import is_litter, printable
from training.io.atomic import replacing

STILL_SECONDS = 0.2  # for which a file must not change before it is read
PATIENCE_SECONDS = 10.0  # after which a file that cannot be read is reported. It is still tried after that.
_SECONDS_BETWEEN_TRIES = 0.5
_LARGEST_BYTES = 500_000_000
_SCANNERS_SUFFIXES = SLIDE_SUFFIXES - {".czi"}  # in which Zeiss's cameras save single fields too
_TEMPORARY_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")


class FileState(NamedTuple):
    size: int
    modified_ns: int


@dataclass(frozen=True)
class Listing:
    """A folder's files, with those of the folders inside it."""

    folder: Path
    device: int
    files: Mapping[Path, FileState]
    unreadable_folders: tuple[Path, ...] = ()

    @property
    def pictures(self) -> list[Path]:
        return [path for path in self.files if _is_picture_name(path)]


class NewPicture(NamedTuple):
    copy: Path
    taken: Span


@dataclass(frozen=True)
class Look:
    """`pictures` are those since the last look. The rest is how things stand."""

    pictures: tuple[NewPicture, ...] = ()
    being_written: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    is_reachable: bool = True


@dataclass
class _NewFile:
    state: FileState
    taken: Span
    changed_at: float
    next_try: float = field(init=False)
    is_overdue: bool = False

    def __post_init__(self) -> None:
        self.next_try = self.changed_at + STILL_SECONDS


def list_folder(folder: Path, project_folder: Path) -> Listing:
    """Raises `OSError` if the folder itself cannot be read."""
    files = {}
    unreadable = []
    waiting = [folder]
    while waiting:
        inner = waiting.pop()
        try:
            entries = [entry for entry in os.scandir(inner) if not (is_litter(entry.name) or entry.name == ".DS_Store")]
        except OSError:
            if inner == folder:
                raise
            unreadable.append(inner)
            continue
        for entry in entries:
            path = Path(entry.path)
            if not entry.is_dir(follow_symlinks=False):
                files[path] = _state_of(entry)
            elif path != project_folder and not entry.name.startswith("."):
                waiting.append(path)
    return Listing(folder, folder.stat().st_dev, files, tuple(unreadable))


def first_listing(folder: Path, project_folder: Path) -> Listing:
    """Of a folder that a user has named. Raises `UserError`."""
    try:
        folder = folder.expanduser().resolve()
        if folder == project_folder or folder.is_relative_to(fields_folder(project_folder)):
            raise UserError("That is the project's own folder. Choose the one that the camera's program saves into.")
        return list_folder(folder, project_folder)
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError("That folder cannot be read. Check its name, and that its drive is connected.") from error


def _state_of(file: os.DirEntry[str] | Path) -> FileState:
    """One that has just gone, or a broken link, counts as empty."""
    try:
        status = file.stat()
    except OSError:
        return FileState(0, 0)
    return FileState(status.st_size, status.st_mtime_ns)


def _is_picture_name(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _is_temporary(path: Path) -> bool:
    return path.name.startswith((".", "~")) or path.name.lower().endswith(_TEMPORARY_SUFFIXES)


def _span_of_all(files: Collection[_NewFile], now: float) -> Span:
    earliest = min(file.taken.earliest for file in files)
    if any(file.is_overdue for file in files):  # the camera may since have saved another picture under its name
        return Span(earliest, now)
    return Span(earliest, max(file.taken.latest for file in files))


class FolderWatcher:
    """The files of `start` are old, and are left alone unless they are written anew."""

    def __init__(self, start: Listing, project_folder: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._start = start
        self._project_folder = project_folder
        self._clock = clock
        # Nothing is forgotten, or the old files of a drive that was away would come back as new.
        self._known = dict(start.files)
        self._new: dict[Path, _NewFile] = {}
        self._left_out: dict[Path, Remark] = {}
        self._doubts: list[Remark] = []  # about pictures that have been taken
        self._is_finishing = False
        self._last_look = clock()
        self._unread_folders = start.unreadable_folders

    def look(self) -> Look:
        started = self._clock()
        listing = self._list()
        if listing is None:
            return Look(remarks=(*self._doubts, *self._left_out.values()), is_reachable=False)
        self._note_changes(listing.files)
        self._last_look = started
        self._unread_folders = listing.unreadable_folders
        pictures = []
        for path, file in sorted(self._new.items(), key=lambda item: item[1].state.modified_ns):
            if self._clock() >= file.next_try and (picture := self._try(path, file)):
                pictures.append(picture)
        unreadable = [Remark(f"The folder {printable(each)} cannot be read.") for each in listing.unreadable_folders]
        awaited = [path for path, file in self._new.items() if not file.is_overdue]
        being_written = [printable(path.name) for path in awaited if _is_picture_name(path) or _is_temporary(path)]
        return Look(tuple(pictures), tuple(being_written), (*self._doubts, *self._left_out.values(), *unreadable))

    def finish(self) -> None:
        """From now on, only the files that have been seen already are followed."""
        self._is_finishing = True

    def _list(self) -> Listing | None:
        try:
            listing = list_folder(self._start.folder, self._project_folder)
        except OSError:
            return None
        is_bare_mount_point = not listing.files and listing.device != self._start.device
        return None if is_bare_mount_point else listing

    def _note_changes(self, files: Mapping[Path, FileState]) -> None:
        now = self._clock()
        gone = {path: self._new.pop(path) for path in list(self._new) if path not in files}
        moved_away = {state for path, state in self._known.items() if path not in files}
        were_renamed = False
        for path, state in files.items():
            if self._known.get(path) == state:
                self._new.pop(path, None)
            elif path in self._new:
                self._note_growth(self._new[path], state)
            elif state in moved_away:  # an old picture, which somebody has renamed or tidied into a folder
                self._known[path] = state
            elif gone:  # it may be any of those, under its final name
                were_renamed = True
                self._new[path] = _NewFile(state, _span_of_all(gone.values(), now), now)
            elif self._is_finishing:
                continue
            elif any(path.is_relative_to(each) for each in self._unread_folders):  # it may be of any age
                self._new[path] = _NewFile(state, Span(-math.inf, now), now)
            else:
                self._new[path] = _NewFile(state, Span(self._last_look, now), now)
        for path, file in gone.items():
            if were_renamed:
                self._left_out.pop(path, None)
            elif file.state.size and _is_picture_name(path) and not _is_temporary(path):
                self._leave_out(path, f"{path.name} was deleted before it could be read.")

    def _note_growth(self, file: _NewFile, state: FileState) -> None:
        if state != file.state:
            file.state = state
            file.changed_at = self._clock()
            file.next_try = file.changed_at + STILL_SECONDS

    def _try(self, path: Path, file: _NewFile) -> NewPicture | None:
        try:
            copy = self._copy_if_picture(path, file.state)
        except (UserError, OSError) as error:
            self._try_later(path, file, explain(error))
            return None
        was_there_at_the_start = path in self._known and self._known[path] == self._start.files.get(path)
        self._known[path] = self._new.pop(path).state
        if copy is None:
            self._leave_out(path, f"{path.name} is not a picture.", is_warning=False)
            return None
        self._left_out.pop(path, None)
        if was_there_at_the_start:
            doubt = "If it is an old picture that somebody has edited, and no new one, remove it from the case."
            self._doubts.append(Remark(f"{copy.name} was in the folder at the start, and was saved again. {doubt}"))
        return NewPicture(copy, _span_of_all([file], self._clock()))

    def _try_later(self, path: Path, file: _NewFile, problem: str) -> None:
        now = self._clock()
        if now - file.changed_at < PATIENCE_SECONDS:
            file.next_try = now + _SECONDS_BETWEEN_TRIES
            return
        file.next_try = now + PATIENCE_SECONDS
        file.is_overdue = True
        self._leave_out(path, problem)

    def _leave_out(self, path: Path, reason: str, *, is_warning: bool = True) -> None:
        self._left_out[path] = Remark(f"Left out: {printable(reason)}", is_warning)

    def _copy_if_picture(self, path: Path, state: FileState) -> Path | None:
        """It is the copy that is checked, since the camera's program cannot change that any more."""
        if _is_temporary(path):
            raise UserError(f"{path.name} still has a temporary name, so it may be unfinished.")
        kind = kind_of(path)
        if kind == OTHER:
            return None
        if kind.problem:
            raise UserError(kind.problem)
        if path.suffix.lower() in _SCANNERS_SUFFIXES or state.size > _LARGEST_BYTES:
            raise UserError(f"{path.name} {SLIDE_ADVICE}")
        name = printable(path.name).replace("\\", "_")
        copy = free_path(waiting_folder(self._project_folder), name)
        with replacing(copy, durable=False) as draft:
            before = _state_of(path)
            shutil.copyfile(path, draft)
            try:
                check_whole(draft)
            except UserError as error:
                raise UserError(str(error).replace(str(draft), path.name)) from error
            if _state_of(path) != before:
                raise UserError(f"{path.name} is still being written.")
        return copy
