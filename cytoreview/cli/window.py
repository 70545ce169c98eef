"""Commands that open the window or take its picture. Qt is imported only when one of them runs."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cytoreview.cli.console import report, run, say
from cytoreview.cli.options import (
    JsonFlag,
    ProjectArgument,
)
from cytoreview.cli.process import require_qt
from cytoreview.errors import UserError
from cytoreview.project.file_names import same_place
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import Project
from cytoreview.system.qt_libraries import has_display

if TYPE_CHECKING:
    from cytoreview.qa.cell_tables import CellTable

State = Literal["empty", "labelled", "training", "predicted", "error"]
SizeOption = Annotated[str, typer.Option(metavar="WxH", help="The window's size in pixels.")]
ScaleOption = Annotated[int, typer.Option(metavar="N", min=1, max=4, help="2 renders as on a high-resolution screen.")]

_VIEW_HELP = "A view such as slide, gallery or case, or a dialog such as find-cells. An unknown name lists them all."
_DEMO_VIEWS = ("slide", "gallery", "training", "calibration")
_LONGEST_SIDE = 9999


def open_window(
    project: Annotated[Path | None, typer.Argument(metavar="PROJECT", help="The project's folder.")] = None,
) -> None:
    """Open the window. `cytoreview [PROJECT]` does the same."""
    raise typer.Exit(_run_window(project))


def _run_window(project: Path | None) -> int:
    if project:
        try:
            Project(project).close()
        except DamagedStoreError:
            if not has_display():  # otherwise the window offers its backups
                raise
    if not has_display() and "QT_QPA_PLATFORM" not in os.environ:
        raise UserError('There is no display to open the window on. Use a desktop, or "cytoreview screenshot".')
    require_qt(for_window=True)
    from cytoreview.gui.shell.application import run_window

    return run_window(project)


def demo(
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Where to put it. [default: your data folder]")
    ] = None,
    no_window: Annotated[bool, typer.Option("--no-window", help="Save screenshots, and open no window.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Open a project of synthetic urine. It trains its model in the background."""
    from cytoreview.workflows.demo import make_demo, start_demo
    from cytoreview.workflows.maintenance.spec import default_demo_folder

    with_window = has_display() and not no_window
    require_qt(for_window=with_window)
    folder = (directory or default_demo_folder()).resolve()
    if with_window:
        run(start_demo(folder))  # the window does the rest
        say(f"The demo project is in {folder}.")
        if status := _run_window(folder):
            raise UserError(f"The window ended with status {status}.")
        if as_json:
            report(as_json, {"project": str(folder), "screenshots": []}, "")
        return
    outcome = run(make_demo(folder))
    from cytoreview.gui.qa.screenshots import save_screenshots

    files = {view: folder / "screenshots" / f"{view}.png" for view in _DEMO_VIEWS}
    save_screenshots(folder, files)
    text = "\n  ".join([f"The demo project is in {folder}. Screenshots of it:", *map(str, files.values())])
    document = {"project": str(folder), "screenshots": [str(file) for file in files.values()]}
    report(as_json, document, text, problems=outcome.problems)


def screenshot(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture to write.")],
    view: Annotated[str, typer.Option(metavar="NAME", help=_VIEW_HELP)] = "slide",
    size: SizeOption = "1440x900",
    theme: Annotated[Literal["light", "dark"], typer.Option(help="The colours.")] = "light",
    image: Annotated[str | None, typer.Option(metavar="NAME", help="The image to show. [default: the first]")] = None,
    as_json: JsonFlag = False,
    state: Annotated[State | None, typer.Option(help="Show the project in this state. [default: as it is]")] = None,
    scale: ScaleOption = 1,
    compare: Annotated[
        Path | None,
        typer.Option(metavar="REFERENCE.png", help="On a visible change from it, write FILE.diff.png and exit with 1."),
    ] = None,
) -> None:
    """Render the real window to a picture. Needs no display, and changes nothing in the project."""
    from cytoreview.qa import difference

    dimensions = parse_size(size, scale)
    marked = difference.difference_path(out)
    if compare and (same_place(compare, out) or same_place(compare, marked)):
        raise typer.BadParameter("The reference would be overwritten. Choose another --out.", param_hint="--compare")
    require_qt(for_window=False)
    from cytoreview.gui.qa.scenes import NAMES
    from cytoreview.gui.qa.screenshots import save_screenshots

    if view not in NAMES:
        raise typer.BadParameter(f"Choose one of: {', '.join(NAMES)}.", param_hint="--view")
    reference = difference.read_picture(compare) if compare else None
    save_screenshots(project, {view: out}, dimensions, theme, image, state=state, scale=scale)
    if reference is None:
        report(as_json, {"file": str(out)}, f"Saved {out}.")
        return
    found = difference.compare(difference.read_picture(out), reference)
    found.save(marked)
    document = {"file": str(out), "changed": found.pixels > 0, "pixels": found.pixels}
    if found.pixels:
        problem = f"{out} differs from {compare}: {found.summary}. See {marked}."
        report(as_json, {**document, "difference": str(marked)}, f"Saved {out}.", problems=[problem])
    else:
        report(as_json, {**document, "difference": None}, f"Saved {out}. It looks like {compare}.")


def contact_sheet(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for index.html and its pictures.")],
    size: SizeOption = "1366x768",
    scale: ScaleOption = 1,
    compare: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier sheet. Exit with 1 if a picture or a cell differs.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Render every view and dialog into one HTML page. Each comes light and dark, and each view in every state."""
    from cytoreview.qa.cell_tables import TABLE_NAME, compare_cells, read_cell_table, save_for_next_time
    from cytoreview.qa.contact_sheet import NO_EARLIER_TABLE, PAGE_NAME, describe_changes, pictures_of, write_sheet

    dimensions = parse_size(size, scale)
    page = out / PAGE_NAME
    earlier = compare.parent if compare and compare.name == PAGE_NAME else compare
    if earlier and same_place(earlier, out):
        raise typer.BadParameter(
            "The earlier sheet would be overwritten. Choose another --out.", param_hint="--compare"
        )
    earlier_cells = None
    if earlier:  # these fail now, and not after all is rendered
        pictures_of(earlier)
        if (earlier / TABLE_NAME).exists():
            earlier_cells = read_cell_table(earlier / TABLE_NAME)
    require_qt(for_window=False)
    from cytoreview.gui.qa.screenshots import save_everything

    entries = run(save_everything(project, out, dimensions, scale))
    table = _cell_table_of(project)
    save_for_next_time(table, out / TABLE_NAME)
    cells = compare_cells(earlier_cells, table) if earlier_cells else None
    changes = write_sheet(out, f"{project.resolve().name} at {size}", entries, earlier, cells)
    warnings = [NO_EARLIER_TABLE] if earlier and not cells else []
    document = {
        "file": str(page),
        "pictures": [each.file for each in entries],
        "changes": changes,
        "cells": cells and {"verdict": cells.verdict, "differ": bool(cells.faults), "findings": cells.findings},
        "warnings": warnings,
    }
    text = f"Saved {len(entries)} pictures in {page}."
    problems = []
    if changes:
        problems.append(f"Against {earlier}: {describe_changes(changes)}. They come first in {page}.")
    elif earlier:
        text += " None has changed."
    if cells and cells.faults:
        problems.append(cells.verdict)
    elif cells:
        text += f" {cells.verdict}"
    report(as_json, document, text, warnings, problems)


def _cell_table_of(project: Path) -> "CellTable":
    """Through the real export, so that it can be compared with what an earlier release exported."""
    from cytoreview.qa.cell_tables import TABLE_NAME, read_cell_table
    from cytoreview.workflows.exporting.cell_table import export_table

    with Project(project, upgrade=False) as opened, TemporaryDirectory(prefix="cytoreview-") as scratch:
        path = Path(scratch, TABLE_NAME)
        export_table(opened, path)
        return read_cell_table(path)


def parse_size(size: str, scale: int) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{2,3})[xX×]([1-9]\d{2,3})", size)
    if not found:
        raise typer.BadParameter("Write it as WIDTHxHEIGHT, such as 1366x768, from 100 to 9999.", param_hint="--size")
    width = int(found[1])
    height = int(found[2])
    if max(width, height) * scale > _LONGEST_SIDE:
        raise typer.BadParameter(
            f"The picture would be over {_LONGEST_SIDE} pixels long. Lower --size.", param_hint="--scale"
        )
    return width, height
