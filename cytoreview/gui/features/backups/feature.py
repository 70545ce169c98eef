"""What the Project menu does to keep a project safe, and the offer of a backup when one is damaged."""

from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

from cytoreview.errors import explain
from cytoreview.gui.feature import Command, Feature, Host, Menu, Scene, child_of
from cytoreview.gui.features.backups.automatic import AutomaticBackups
from cytoreview.gui.features.backups.dialogs import RestoreDialog
from cytoreview.gui.state.modal_work import ModalWork
from cytoreview.gui.tasks.latest import ignore
from cytoreview.gui.widgets.messages import FindingsDialog, Message, confirm, confirm_risk, is_shown, show_error
from cytoreview.gui.widgets.progress import ProgressDialog
from cytoreview.project.copies.restoring import Restored, restore
from cytoreview.project.storage.backups import Backup, Contents, contents_of, latest_first, list_backups
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.wording import counted, local_time
from cytoreview.workflows.cases.restoring import warnings_after_restore, warnings_before_restore
from training.events import Progress, Work

if TYPE_CHECKING:
    from cytoreview.workflows.maintenance.checking import CheckReport
    from cytoreview.workflows.maintenance.packing import PackReport

_MOST_WARNINGS = 6  # that a question has room for


def _backups(host: Host) -> AutomaticBackups:
    backups = child_of(host.widget, AutomaticBackups)
    if backups is None:
        backups = AutomaticBackups(host.widget)
        backups.failed.connect(partial(_backup_failed, host))
    return backups


def offer_a_backup(host: Host, title: str, message: str, error: DamagedStoreError) -> None:
    if not is_shown(host.widget, message):
        confirm(host.widget, title, message, "Choose a backup…", lambda: _choose_backup(host, error.path.parent))


def restore_from_backup(host: Host) -> None:
    if host.context:
        _choose_backup(host, host.context.session.folder)
    elif folder := QFileDialog.getExistingDirectory(
        host.widget, "The folder of the project to restore", host.preferences.get("last_project")
    ):
        _choose_backup(host, Path(folder))


def check(host: Host) -> None:
    folder = host.project.session.folder

    def work(_: Project) -> Work["CheckReport"]:
        from cytoreview.workflows.maintenance.checking import check_project

        return check_project(folder)

    def checked(report: "CheckReport | None") -> None:
        if report and not report.store_is_sound:
            _report_damage(host, DamagedStoreError(folder / DATABASE_NAME, "it is damaged"))
            if report.broken_signatures:
                FindingsDialog(host.widget, "The damage reaches signed cases", report.summary, report.broken_signatures)
        elif report:
            title = f"{counted(len(report.problems), 'problem')} found" if report.problems else "No damage found"
            FindingsDialog(host.widget, title, report.summary, [*report.problems, *report.warnings])

    ModalWork(host.widget, host.project.session, "Checking the project", "The project was not checked").run(
        work, checked
    )


def pack(host: Host) -> None:
    def work(project: Project) -> Work["PackReport"]:
        from cytoreview.workflows.maintenance.packing import pack

        return pack(project, Path(parent) / f"{project.folder.name} packed")

    def packed(report: "PackReport | None") -> None:
        if report:
            title = "Packed, but some files are missing or damaged" if report.problems else "The project is packed"
            summary = f"{report.summary} That folder opens on any computer. It holds the patient ids."
            FindingsDialog(host.widget, title, summary, report.problems)

    if parent := QFileDialog.getExistingDirectory(host.widget, "Where to put the packed project"):
        ModalWork(host.widget, host.project.session, "Packing", "Nothing was packed").run(work, packed)


def _backup_failed(host: Host, error: Exception) -> None:
    if isinstance(error, DamagedStoreError):
        _report_damage(host, error)
    else:
        host.say(f"No backup was made. {explain(error)}")


def _report_damage(host: Host, error: DamagedStoreError) -> None:
    offer_a_backup(host, "The project is damaged", f"{error} Labels that you give before restoring may be lost.", error)


def _choose_backup(host: Host, folder: Path) -> None:
    def listed(backups: list[tuple[Backup, Contents]]) -> None:
        if backups:
            RestoreDialog(host.widget, folder, backups, lambda backup: _ask_about_signed_cases(host, folder, backup))
        else:
            advice = "If you need an earlier state, ask whoever looks after its drive for a copy of the folder."
            show_error(host.widget, "There is no backup", f"{folder} has no backups yet. {advice}")

    _backups(host).worker.run(
        lambda: [(each, contents_of(each)) for each in latest_first(list_backups(folder))],
        listed,
        lambda error: show_error(host.widget, "The backups cannot be read", explain(error)),
    )


def _ask_about_signed_cases(host: Host, folder: Path, backup: Backup) -> None:
    progress = _progress_dialog(host, "Comparing the signed cases with the backup")

    def compared(warnings: list[str]) -> None:
        progress.finish()
        if not warnings:
            _restore(host, folder, backup)
            return
        shown = warnings[:_MOST_WARNINGS]
        if len(warnings) > len(shown):
            shown.append("There are more. The restore names them all.")
        go_on = partial(_restore, host, folder, backup)
        confirm_risk(host.widget, "Change signed cases?", "\n\n".join(shown), "Restore anyway", go_on)

    def failed(error: Exception) -> None:
        progress.finish()
        show_error(host.widget, "Nothing was restored", explain(error))

    _backups(host).worker.run(lambda: warnings_before_restore(folder, backup.path), compared, failed)


def _progress_dialog(host: Host, step: str) -> ProgressDialog:
    """For work that cannot be cancelled."""
    progress = ProgressDialog(host.widget, "Restoring", lambda: None)
    progress.accept_button.setEnabled(False)
    progress.show_progress(Progress(step))
    return progress


def _restore(host: Host, folder: Path, backup: Backup) -> None:
    context = host.context
    if context and context.jobs.is_busy:
        show_error(
            host.widget, "Nothing was restored", "Work is going on in the background. Wait for it, or cancel it."
        )
        return
    was_open = context.session.folder if context else None
    _backups(host).follow(None, last_backup=was_open != folder.resolve())  # which might push the chosen one out
    host.close_project()
    progress = _progress_dialog(host, "Checking and copying the backup")

    def work() -> tuple[Restored, list[str]]:
        done = restore(folder, backup.path)
        return done, warnings_after_restore(folder, done)

    def restored(answer: tuple[Restored, list[str]]) -> None:
        done, warnings = answer
        progress.finish()
        news = f"It is as it was on {local_time(backup.time.isoformat())}. {done.whereabouts}"

        def tell() -> None:
            if warnings:
                FindingsDialog(host.widget, "The project is restored", news, warnings)
            else:
                Message(host.widget, "The project is restored", news)

        host.load(lambda: Project(folder), tell)

    def failed(error: Exception) -> None:
        progress.finish()
        show_error(host.widget, "Nothing was restored", explain(error))
        if was_open:
            host.load(lambda: Project(was_open))

    _backups(host).worker.run(work, restored, failed)


def _sample_backups(host: Host) -> None:
    time = datetime(2026, 1, 5, 9, 30, tzinfo=UTC)
    backups = [
        (Backup(Path(), time, "automatic", 0, 0), Contents(1240, time.isoformat(), "Reviewer")),
        (Backup(Path(), time - timedelta(days=3), "before-upgrade", 0, 0), Contents(problem="It is damaged.")),
    ]
    RestoreDialog(host.widget, host.project.session.folder, backups, ignore)


def _sample_findings(host: Host) -> None:
    FindingsDialog(host.widget, "1 problem found", "11 images and 2 models are sound.", ["field13.jpg was not found."])


FEATURE = Feature(
    commands=[
        Command("check_project", Menu.PROJECT, 200, "Check for damage", check),
        Command("restore", Menu.PROJECT, 210, "Restore from a backup…", restore_from_backup, needs=[]),
        Command("pack", Menu.PROJECT, 220, "Pack with its images…", pack, hidden_when_blind=True),
    ],
    scenes={"restore": Scene([_sample_backups]), "check": Scene([_sample_findings])},
    on_start=lambda host: _backups(host).start(),
    on_open=lambda host: _backups(host).follow(host.project.session.folder),
    on_quit=lambda host: _backups(host).close(),
    on_damage=offer_a_backup,
)
