"""Commands that need Qt, which is imported only here and only when one of them runs."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from cytoreview.cli.console import JsonFlag, ProjectArgument, report, run, say
from cytoreview.errors import UserError
from cytoreview.project.faults import DamagedStoreError
from cytoreview.project.store import Project
from cytoreview.system_libraries import has_display, install_command, missing_libraries_message

View = Literal["slide", "gallery", "training", "calibration", "models", "study", "screening", "case", "agreement"]


def require_qt(*, for_window: bool) -> None:
    if command := install_command(for_window=for_window):
        raise UserError(missing_libraries_message(command))
    if not for_window:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"


def open_window(
    project: Annotated[Path | None, typer.Argument(metavar="[PROJECT]", help="The project's folder.")] = None,
) -> None:
    """Open the window. `cytoreview [PROJECT]` does the same."""
    if project:
        try:
            Project(project).close()
        except DamagedStoreError:
            if not has_display():  # otherwise the window offers its backups
                raise
    if not has_display() and "QT_QPA_PLATFORM" not in os.environ:
        raise UserError('There is no display to open the window on. Use a desktop, or "cytoreview screenshot".')
    require_qt(for_window=True)
    from cytoreview.gui.application import run_window

    raise typer.Exit(run_window(project))


def demo(
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Where to put it. [default: your data folder]")
    ] = None,
    no_window: Annotated[bool, typer.Option("--no-window", help="Save screenshots, and open no window.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Build a synthetic project, train on it, predict, and open it."""
    from cytoreview.workflows.demo import make_demo
    from cytoreview.workflows.jobs import default_demo_folder

    with_window = has_display() and not no_window
    require_qt(for_window=with_window)
    folder = (directory or default_demo_folder()).resolve()
    run(make_demo(folder))
    if with_window:
        say(f"The demo project is in {folder}.")
        open_window(folder)
    from cytoreview.gui.screenshots import save_screenshots

    files = {view: folder / "screenshots" / f"{view}.png" for view in ("slide", "gallery", "training", "calibration")}
    save_screenshots(folder, files)
    text = "\n  ".join([f"The demo project is in {folder}. Screenshots of it:", *map(str, files.values())])
    report(as_json, {"project": str(folder), "screenshots": [str(file) for file in files.values()]}, text)


def screenshot(
    project: ProjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture to write.")],
    view: Annotated[View, typer.Option(help="Which view to show.")] = "slide",
    size: Annotated[str, typer.Option(metavar="WxH", help="The window's size in pixels.")] = "1440x900",
    theme: Annotated[Literal["light", "dark"], typer.Option(help="The colours.")] = "light",
    image: Annotated[str | None, typer.Option(metavar="NAME", help="The image to show. [default: the first]")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Render the real window to a picture. Needs no display."""
    dimensions = re.fullmatch(r"([1-9]\d{2,3})[xX×]([1-9]\d{2,3})", size)
    if not dimensions:
        raise typer.BadParameter("Write it as WIDTHxHEIGHT, such as 1366x768, from 100 to 9999.", param_hint="--size")
    Project(project).close()
    require_qt(for_window=False)
    from cytoreview.gui.screenshots import save_screenshots

    save_screenshots(project, {view: out}, (int(dimensions[1]), int(dimensions[2])), theme, image)
    report(as_json, {"file": str(out)}, f"Saved {out}.")
