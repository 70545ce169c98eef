"""The `cytoreview` command. A new command is its function, and a line in `_COMMANDS`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from cytoreview import DISCLAIMER, __version__
from cytoreview.cli import (
    audit,
    cases,
    detection,
    exporting,
    importing,
    maintenance,
    models,
    project,
    screening,
    validation,
    window,
)
from cytoreview.cli.maintenance import backed_up
from cytoreview.cli.process import fail, prepare_process
from cytoreview.errors import UserError
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.system.program import set_program

_WRONG_USAGE = 2
# In the order of --help.
_COMMANDS: dict[str, Callable[..., None]] = {
    "open": window.open_window,
    "demo": window.demo,
    "doctor": maintenance.doctor,
    "launcher": maintenance.launcher,
    "new": project.new,
    "import": backed_up(importing.import_files),
    "inspect": importing.inspect,
    "info": project.info,
    "detect": backed_up(detection.detect),
    "measure": detection.measure,
    "train-detector": detection.train_detector,
    "train": backed_up(models.train),
    "study": models.study,
    "predict": models.predict,
    "recalibrate": models.recalibrate,
    "cascade": screening.cascade,
    "cascade-study": screening.cascade_study,
    "screen": screening.screen,
    "models": models.models,
    "cases": cases.cases,
    "report": cases.case_report,
    "audit": audit.audit,
    "validate": validation.validate,
    "quality": validation.quality,
    "merge": backed_up(cases.merge),
    "agreement": cases.agreement,
    "share": exporting.share,
    "check": maintenance.check,
    "restore": maintenance.restore,
    "pack": maintenance.pack,
    "export": exporting.export,
    "screenshot": window.screenshot,
    "contact-sheet": window.contact_sheet,
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, epilog=DISCLAIMER)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"CytoReview {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Label urine cytology cells, train a calibrated network, and review its predictions.

    With no command, `cytoreview [PROJECT]` opens the window.
    """


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    prepare_process()
    try:
        if not arguments or (arguments[0] not in _COMMANDS and _looks_like_a_path(arguments[0])):
            arguments = ["open", *arguments]
        if arguments[0] in _COMMANDS:
            set_program(f"{arguments[0]} command", is_command=True)
        app(arguments, prog_name="cytoreview")
    except SystemExit as stop:
        # Typer exits while it handles an exception. It explains wrong usage on standard error, and nothing else.
        cause = stop.__context__ and stop.__context__.__cause__
        if isinstance(cause, KeyboardInterrupt | EOFError):
            fail(cause, arguments)
        if stop.code == _WRONG_USAGE and "--json" in arguments:
            print(json.dumps({"error": _describe_wrong_usage(stop.__context__)}))
        raise
    except DamagedStoreError as error:
        fail(UserError(f'{error} "cytoreview restore PROJECT" lists the backups.'), arguments)
    except Exception as error:
        fail(error, arguments)


def _looks_like_a_path(word: str) -> bool:
    """Anything else is taken for a mistyped command."""
    return not word.startswith("-") and (Path(word).name != word or os.path.exists(word))  # noqa: PTH110


def _describe_wrong_usage(error: BaseException | None) -> str:
    format_message = getattr(error, "format_message", None)
    return str(format_message()) if format_message else "Wrong usage."


def command_trial(folder: Path) -> None:
    """For the doctor's child process. typer reads every command's options before it runs one."""
    app(["new", str(folder / "project"), "--classes", "a,b", "--json"], prog_name="cytoreview", standalone_mode=False)
