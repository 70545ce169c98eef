"""A throwaway copy of a project, for looking at it without changing it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath

from cytoreview.errors import UserError
from cytoreview.project.paths import full_path
from cytoreview.project.store import DATABASE_NAME, Project, is_project

_ONLY_READ = ("*.toml", "models/*", "study/**/*", "cache/cascade.safetensors")
_WAIT_FOR_LOCK_SECONDS = 20


def project_folder(given: Path) -> Path:
    folder = given.parent if given.name == DATABASE_NAME else given
    if not is_project(folder):
        Project(folder)  # says what is wrong
    return folder.resolve()


def scratch_copy(
    folder: Path, copy: Path, *, with_cells: bool = True, with_models: bool = True, with_images: bool = True
) -> set[Path]:
    """Only the store is copied. Without `with_images` they are listed, but cannot be found.

    Returns the original's store and images, which no output may replace.
    """
    copy.mkdir(parents=True)
    own = {folder / DATABASE_NAME}
    _copy_store(folder / DATABASE_NAME, copy / DATABASE_NAME)
    try:
        with Project(copy) as project, project.database.writing():
            settings, database = project.settings(), project.database
            for key, stored in database.execute("SELECT id, path FROM images").fetchall():
                own.add(full_path(stored, folder))
                if with_images:
                    database.execute("UPDATE images SET path = ? WHERE id = ?", (folder / stored).as_posix(), key)
                else:
                    lost = copy.joinpath(*(part for part in PurePosixPath(stored).parts if part not in ("..", "/")))
                    database.execute(
                        "UPDATE images SET path = ?, imported_path = ? WHERE id = ?", *[str(lost)] * 2, key
                    )
            if not with_models:
                database.execute("UPDATE settings SET model_id = NULL")
                database.execute("DELETE FROM models")
    except UserError as error:
        raise UserError(str(error).replace(str(copy), str(folder))) from error
    if not with_cells:
        shutil.rmtree(copy)
        Project.create(copy, settings.scheme, synthetic=settings.synthetic).close()
        return own
    for pattern in _ONLY_READ if with_models else ("*.toml", "models/*"):  # which holds the detectors too
        for path in filter(Path.is_file, folder.glob(pattern)):
            _link(path, copy / path.relative_to(folder))
    return own


def _copy_store(path: Path, copy: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(path, timeout=_WAIT_FOR_LOCK_SECONDS, isolation_level=None)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.executescript("BEGIN; SELECT count(*) FROM sqlite_master")  # `backup` would wait for ever for a lock
            source.backup(target)
    except sqlite3.Error as error:
        raise UserError(
            f"Cannot read {path}: {error}. Open the project in the window, which says what to do."
        ) from error


def _link(path: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(path)
    except OSError:  # Windows asks for a privilege
        shutil.copyfile(path, link)
