"""One page of all screenshots, which says how each differs from an earlier sheet's."""

import json
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from cytoreview import __version__
from cytoreview.errors import UserError
from cytoreview.qa.cell_tables import TABLE_NAME, TITLES, CellComparison
from cytoreview.qa.difference import compare, difference_path, read_picture
from cytoreview.system.templates import render_template
from training.io.atomic import replacing

PAGE_NAME = "index.html"
NO_EARLIER_TABLE = (
    f"Labels, scores and measurements were not compared, because the earlier sheet's folder has no {TABLE_NAME}. "
    "Export the cell table there under that name, with the earlier release."
)
_LIST_NAME = "pictures.json"
_OWN_NUMBERS = "predicted-"  # the state that shows the project with its scores


@dataclass(frozen=True)
class Entry:
    file: str  # its name, in the sheet's folder
    group: str
    caption: str


@dataclass(frozen=True)
class Change:
    file: str
    kind: Literal["changed", "new", "gone"]
    summary: str


def pictures_of(sheet: Path) -> list[str]:
    try:
        names = [Path(name).name for name in json.loads((sheet / _LIST_NAME).read_text("utf-8"))["pictures"]]
        return [name for name in names if (sheet / name).is_file()]
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{sheet} holds no contact sheet. Name the folder that an earlier run wrote.") from error


def write_sheet(
    folder: Path, title: str, entries: Sequence[Entry], earlier: Path | None = None, cells: CellComparison | None = None
) -> list[Change]:
    """The pictures are in `folder` already. The sheet needs nothing outside it."""
    files = [each.file for each in entries]
    changes = _compare(folder, files, earlier) if earlier else []
    shown = [(change, _pictures_showing(change)) for change in changes]
    page = render_template(
        "contact_sheet.html",
        title=title,
        count=len(entries),
        version=__version__,
        verdict=describe_changes(changes) if earlier else None,
        cells=cells,
        topics=TITLES,
        no_earlier_table=NO_EARLIER_TABLE,
        own_changes=[(change, pictures) for change, pictures in shown if _shows_own_numbers(change)],
        other_changes=[(change, pictures) for change, pictures in shown if not _shows_own_numbers(change)],
        groups=[(group, list(members)) for group, members in groupby(entries, lambda each: each.group)],
    )
    listing = json.dumps({"version": __version__, "pictures": files}, indent=1)
    for name, content in ((PAGE_NAME, page), (_LIST_NAME, listing)):
        with replacing(folder / name) as draft:
            draft.write_text(content, "utf-8")
    return changes


def describe_changes(changes: Sequence[Change]) -> str:
    counts = Counter(each.kind for each in changes)
    return ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "no visible change"


def _compare(folder: Path, files: Sequence[str], earlier: Path) -> list[Change]:
    known = pictures_of(earlier)
    changes = []
    for file in files:
        (folder / _before(file)).unlink(missing_ok=True)
        if file not in known:
            changes.append(Change(file, "new", "the earlier sheet has no such picture"))
            continue
        difference = compare(read_picture(folder / file), read_picture(earlier / file))
        difference.save(folder / _difference(file))
        if difference.pixels:
            changes.append(Change(file, "changed", difference.summary))
    changes += [Change(file, "gone", "only the earlier sheet has it") for file in known if file not in files]
    for change in changes:
        if change.kind != "new":
            shutil.copyfile(earlier / change.file, folder / _before(change.file))
    return changes


def _shows_own_numbers(change: Change) -> bool:
    """The dark picture has the same numbers as the light one."""
    return change.kind == "changed" and change.file.startswith(_OWN_NUMBERS) and change.file.endswith("-light.png")


def _before(file: str) -> str:
    return f"{Path(file).stem}.before.png"


def _difference(file: str) -> str:
    return difference_path(Path(file)).name


def _pictures_showing(change: Change) -> dict[str, str]:
    """Their files, by caption."""
    if change.kind == "new":
        return {"Now": change.file}
    if change.kind == "gone":
        return {"Before": _before(change.file)}
    return {"Before": _before(change.file), "Now": change.file, "Difference": _difference(change.file)}
