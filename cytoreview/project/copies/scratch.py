"""A throwaway copy of a project, for looking at it without changing it."""

import shutil
from contextlib import closing
from pathlib import Path, PureWindowsPath

from cytoreview.errors import UserError
from cytoreview.project import store
from cytoreview.project.copies.stand_ins import put_in_stand_ins
from cytoreview.project.paths import full_path
from cytoreview.project.storage.sqlite_copy import connect, connect_or_create, copy_pages
from cytoreview.project.storage.sqlite_errors import explained
from cytoreview.project.store import DATABASE_NAME, Project, is_project

# Files that are only ever read, so that a link does for a copy.
_ALWAYS_LINKED = ("*.toml", "models/*")  # which holds the detectors too
_MODEL_RESULTS = ("study/**/*", "cache/cascade.safetensors")


def project_folder(given: Path) -> Path:
    folder = store.project_folder(given)
    if not is_project(folder):
        Project(folder)  # says what is wrong
    return folder.resolve()


def scratch_copy(
    folder: Path, copy: Path, *, with_cells: bool = True, with_models: bool = True, with_images: bool = True
) -> set[Path]:
    """Only the store is copied, without patients' details. Without `with_images` those are listed, but not found.

    Returns the original's store and images, which no output may replace.
    """
    copy.mkdir(parents=True)
    path = folder / DATABASE_NAME
    own = {path}
    with explained(path), closing(connect(path)) as source, closing(connect_or_create(copy / DATABASE_NAME)) as target:
        copy_pages(source, target, path)
    try:
        with Project(copy) as project, project.database.writing():
            settings = project.settings()
            own |= _repoint_images(project, folder, copy, with_images=with_images)
            put_in_stand_ins(project.database)
            if not with_models:
                project.database.execute("UPDATE settings SET model_id = NULL")
                project.database.execute("DELETE FROM models")
    except UserError as error:
        raise UserError(str(error).replace(str(copy), str(folder))) from error
    if not with_cells:
        shutil.rmtree(copy)
        Project.create(copy, settings.scheme, synthetic=settings.synthetic).close()
        return own
    patterns = _ALWAYS_LINKED + _MODEL_RESULTS if with_models else _ALWAYS_LINKED
    for pattern in patterns:
        for file in filter(Path.is_file, folder.glob(pattern)):
            _link(file, copy / file.relative_to(folder))
    return own


def _repoint_images(project: Project, folder: Path, copy: Path, *, with_images: bool) -> set[Path]:
    """To the files of the original in `folder`, or else to files in `copy` that do not exist. Returns the former."""
    database = project.database
    originals = set()
    for image_id, stored in database.execute("SELECT id, path FROM images").fetchall():
        originals.add(full_path(stored, folder))
        if with_images:
            database.execute("UPDATE images SET path = ? WHERE id = ?", (folder / stored).as_posix(), image_id)
        else:
            place = PureWindowsPath(stored)  # which knows drives and shares, as well as "/"
            parts = [part for part in place.parts if part not in ("..", place.anchor)]
            lost = str(copy.joinpath(*parts))
            database.execute("UPDATE images SET path = ?, imported_path = ? WHERE id = ?", lost, lost, image_id)
    return originals


def _link(path: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(path)
    except OSError:  # Windows asks for a privilege
        shutil.copyfile(path, link)
