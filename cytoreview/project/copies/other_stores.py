"""Opens a store that is not a project's own file: a backup, or the conflicted copy that a cloud folder leaves."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.project.storage import backups
from cytoreview.project.storage.sqlite_copy import DATABASE_NAME, connect, connect_or_create, copy_pages, format_of
from cytoreview.project.storage.sqlite_errors import explained
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed

_SQLITE_HEADER = b"SQLite format 3\0"
# For each, a query for all that a store has ever held, and one for what stands in it.
_KINDS_OF_WORK = {
    "label": (
        "SELECT uid FROM labels UNION SELECT first_uid FROM labels WHERE first_uid NOT NULL",
        "SELECT coalesce(first_uid, uid) FROM labels JOIN edits ON edits.id = edit_id WHERE state = 'done'",
    ),
    "case note": ("SELECT uid FROM case_events", "SELECT uid FROM case_events"),
    "drawn or pinned mark": ("SELECT uid FROM notebook", "SELECT uid FROM notebook WHERE NOT removed"),
    "recorded detail": ("SELECT uid FROM details", "SELECT uid FROM details WHERE NOT removed"),
    "password or signing rule": (
        "SELECT uid FROM signer_events",
        "SELECT uid FROM signer_events WHERE action IN ('password', 'policy')",
    ),
    "image": ("SELECT pixel_hash FROM images", "SELECT pixel_hash FROM images WHERE NOT removed"),
}


@contextmanager
def open_copy(path: Path) -> Iterator[Project]:
    """Another copy of a project, by its folder or by any file of its store. It is left as it is."""
    if not path.is_file() or path.name == DATABASE_NAME:
        with Project(path, upgrade=False) as project:
            yield project
        return
    with open_draft_of(path) as project:
        yield project


@contextmanager
def open_draft_of(path: Path) -> Iterator[Project]:
    """A throwaway copy of a store's file, so that looking at it does not even upgrade it."""
    folder = path.parent.parent if path.parent.name == backups.FOLDER_NAME else path.parent
    with tempfile.TemporaryDirectory(prefix="cytoreview-") as scratch:
        draft = Path(scratch, DATABASE_NAME)
        with explained(path), closing(connect(path)) as source, closing(connect_or_create(draft)) as target:
            format_of(source, path)
            copy_pages(source, target, path)
        with Project(folder, draft) as project:
            yield project


def conflicted_copies(folder: Path) -> list[Path]:
    """Each service names them in its own way, so they are known by their content."""
    found = []
    for path in sorted(folder.iterdir()):
        may_be_store = path.name.lower().startswith("project") or ".sqlite" in path.name.lower()
        if may_be_store and path.name != DATABASE_NAME and not path.name.startswith("."):
            with suppress(OSError), path.open("rb") as file:
                if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                    found.append(path)
    return found


def unmerged_work(project: Project, path: Path) -> str:
    """In words, what the store at `path` holds and the project lacks. Empty if that is nothing."""
    lacking = []
    with open_copy(path) as other, other.database.reading(), project.database.reading():
        for noun, (ever_held, standing) in _KINDS_OF_WORK.items():
            known = {key for (key,) in project.database.execute(ever_held)}
            new = [key for (key,) in other.database.execute(standing) if key not in known]
            if new:
                lacking.append(counted(len(new), noun))
    return listed(lacking)


def describe_conflicted_copies(project: Project) -> tuple[list[str], list[str]]:
    """Problems, where one holds work that the project lacks, and warnings of the others."""
    problems = []
    warnings = []
    for path in conflicted_copies(project.folder):
        found = (
            f"{path} is a second copy of the project's labels. A cloud folder makes such a copy when two computers "
            "save at once."
        )
        try:
            work = unmerged_work(project, path)
        except UserError as error:
            warnings.append(f"{found} {error}")
            continue
        if work:
            problems.append(f"{found} It holds {work} that this project lacks. Merge that file into the project.")
        else:
            warnings.append(f"{found} It holds no label that this project lacks. Merge it to be sure, then delete it.")
    return problems, warnings
