"""Commands that set a computer up, and keep a project safe."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from cytoreview.cli.console import columns, report, run, say
from cytoreview.cli.options import JsonFlag, ProjectArgument, text_of
from cytoreview.errors import EXPECTED_ERRORS, UserError, explain
from cytoreview.project.copies import restoring
from cytoreview.project.storage import backups
from cytoreview.project.store import Project, is_project, project_folder
from cytoreview.wording import local_time

_LATEST = "latest"


def doctor(
    weights: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The weights folder to check. [default: the one in use]")
    ] = None,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Put the graphics card through a full check instead, of a few minutes.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Try the GPU, the libraries and the pretrained weights. Uses no network."""
    from cytoreview.cli.doctor import print_findings

    if gpu:
        _check_graphics_card(as_json)
    else:
        raise typer.Exit(print_findings(weights, as_json))


def _check_graphics_card(as_json: bool) -> None:
    from cytoreview.workflows.maintenance.hardware import check_graphics_card
    from cytoreview.workflows.maintenance.spec import CardCheckRequest

    outcome = run(check_graphics_card(CardCheckRequest()))
    summary = outcome.describe()
    report(as_json, asdict(outcome.report), "\n".join([*summary.details, summary.headline]), problems=summary.problems)


def launcher(
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Where to put it. [default: among your applications]")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take it away again.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add CytoReview to your applications."""
    from cytoreview.workflows.maintenance.launcher import add_launcher, remove_launcher

    if remove:
        path = remove_launcher(directory)
        text = f"There is no launcher at {path} now."
    else:
        path = add_launcher(directory)
        text = f"The launcher is {path}."
    report(as_json, {"launcher": str(path), "exists": not remove}, text)


def check(project: ProjectArgument, as_json: JsonFlag = False) -> None:
    """Check a project for damage. It reads the labels, signatures, images and models."""
    from cytoreview.workflows.maintenance.checking import check_project

    found = run(check_project(project))
    report(as_json, {"ok": not found.problems, **asdict(found)}, found.summary, found.warnings, found.problems)


def restore(
    project: ProjectArgument,
    backup: Annotated[
        str | None, typer.Option(metavar="NAME", help=f'The backup to restore: a name from the list, or "{_LATEST}".')
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the project's backups, or restore one. What it replaces is kept."""
    from cytoreview.workflows.cases.restoring import warnings_after_restore, warnings_before_any_restore

    folder = project_folder(project)
    listed = backups.latest_first(backups.list_backups(folder))
    if not listed and not is_project(folder):
        raise UserError(f"{folder} holds no CytoReview project and no backups. Check the path.")
    if backup is None:
        _report_backups(listed, warnings_before_any_restore(folder), as_json)
        return
    paths = {each.path.name: each.path for each in listed}
    if backup != _LATEST and Path(backup).name not in paths:
        raise UserError(f'{folder} has no backup called "{backup}". Leave out --backup to list them.')
    for warning in warnings_before_any_restore(folder):
        say(f"Warning: {warning}")
    say("Restoring")
    if backup == _LATEST:
        done = restoring.restore_latest(folder)
    else:
        done = restoring.restore(folder, paths[Path(backup).name])
    warnings = warnings_after_restore(folder, done)
    document = {
        "restored": str(done.backup),
        "kept": text_of(done.kept),
        "was_damaged": done.was_damaged,
        "warnings": warnings,
    }
    report(as_json, document, f"Restored {done.backup.name}. {done.whereabouts}".strip(), warnings)


def _report_backups(listed: list[backups.Backup], warnings: list[str], as_json: bool) -> None:
    entries = []
    rows = [["name", "made", "labels given"]]
    for each in listed:
        contents = backups.contents_of(each)
        made = each.time.isoformat()
        entries.append(
            {"name": each.path.name, "time": made, "kind": each.kind, "bytes": each.size, **asdict(contents)}
        )
        rows.append([each.path.name, local_time(made), "unreadable" if contents.problem else f"{contents.labels:,}"])
    advice = f"Nothing was changed. To restore one, add --backup NAME or --backup {_LATEST}."
    text = "\n".join([*columns(rows), advice]) if listed else "No backups yet."
    report(as_json, {"backups": entries, "warnings": warnings}, text, warnings)


def pack(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Copy the project with its images into one folder. That opens on any computer, and holds the patient ids."""
    from cytoreview.workflows.maintenance.packing import pack as workflow

    with Project(project, upgrade=False) as opened:
        packed = run(workflow(opened, out))
    report(as_json, asdict(packed), packed.summary, problems=packed.problems)


def backed_up(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that edits its `project`: a backup follows, if one is due."""

    @wraps(command)
    def followed_by_backup(**arguments: Any) -> None:
        try:
            command(**arguments)
        except typer.Exit:  # it has done a part of its work
            _back_up(arguments["project"])
            raise
        _back_up(arguments["project"])

    return followed_by_backup


def _back_up(project: Path) -> None:
    try:
        folder = project_folder(project)
        if is_project(folder):
            backups.back_up_if_due(folder)
    except EXPECTED_ERRORS as error:
        say(f"Warning: No backup was made. {explain(error)}")
