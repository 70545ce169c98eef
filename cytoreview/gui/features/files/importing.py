"""Importing from the window: choose files, set options, map classes, and read the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from cytoreview.exchange.dates import DateOrder
from cytoreview.gui.feature import Host
from cytoreview.gui.features.files.annotations_dialog import AnnotationsDialog
from cytoreview.gui.features.files.dates_dialog import DatesDialog
from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.gui.features.files.projects import new_project
from cytoreview.gui.state.cell_jobs import find_cells
from cytoreview.gui.state.modal_work import ModalWork
from cytoreview.gui.widgets.fields import TABLE_FILTER
from cytoreview.project.store import DATABASE_NAME, Project, is_project
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.importing.report import AnnotationSurvey, DateQuestion, ImportOptions, ImportReport
from cytoreview.workflows.models.spec import PREDICT, PredictRequest
from training.events import Work


def import_files(host: Host) -> None:
    from cytoreview.workflows.common.file_kinds import KNOWN_SUFFIXES

    patterns = " ".join(f"*{suffix}" for suffix in sorted(KNOWN_SUFFIXES))
    filters = f"Images, tables and annotations ({patterns});;{TABLE_FILTER};;All files (*)"
    names, _ = QFileDialog.getOpenFileNames(host.widget, "Import", host.preferences.get("last_import"), filters)
    host.receive([Path(name) for name in names])


def import_folder(host: Host) -> None:
    start = host.preferences.get("last_import")
    if host.context and host.context.session.snapshot.settings.synthetic:
        start = str(host.context.session.folder)  # the demo's practice fields lie there, in a hidden folder
    if folder := QFileDialog.getExistingDirectory(host.widget, "Import a folder", start):
        host.receive([Path(folder)])


def receive(host: Host, paths: Sequence[Path], options: ImportOptions | None) -> None:
    """Paths that were chosen or dropped: a project to open, or things to import."""
    if not paths:
        return
    if len(paths) == 1 and (paths[0].name == DATABASE_NAME or is_project(paths[0])):
        host.load(lambda: Project(paths[0]))
    elif host.context is None:
        new_project(host, then=lambda: host.receive(paths, options))
    elif options is None:
        host.preferences.set("last_import", str(paths[0].parent))
        ImportDialog(
            host.widget, paths, lambda chosen, finds: _map_classes(host, paths, chosen, finds), host.preferences
        )
    else:
        _import(host, paths, options)


def _map_classes(host: Host, paths: Sequence[Path], options: ImportOptions, finds_cells: bool) -> None:
    session = host.project.session

    def work(project: Project) -> Work[AnnotationSurvey]:
        from cytoreview.workflows.importing.sorting import survey_annotations

        return survey_annotations(project, paths)

    def import_mapped(mapping: dict[str, str]) -> None:
        _import(host, paths, replace(options, label_map=mapping), finds_cells=finds_cells)

    def surveyed(survey: AnnotationSurvey | None) -> None:
        if survey and survey.classes:
            AnnotationsDialog(host.widget, survey, session.scheme, import_mapped)
        elif survey:
            _import(host, paths, options, finds_cells=finds_cells)

    ModalWork(host.widget, session, "Importing", "The import failed").run(work, surveyed)


def _import(
    host: Host, paths: Sequence[Path], options: ImportOptions, *, finds_cells: bool = False, is_repeat: bool = False
) -> None:
    context = host.project
    session = context.session
    known = set(session.snapshot.images)

    def work(project: Project) -> Work[ImportReport | DateQuestion]:
        from cytoreview.workflows.importing.run import import_paths

        try:
            return (yield from import_paths(project, paths, options, session.reader))
        except DateQuestion as question:
            return question

    def import_dated(order: DateOrder) -> None:
        _import(host, paths, replace(options, dates=order), finds_cells=finds_cells)

    def import_mapped(mapping: dict[str, str]) -> None:
        _import(host, paths, replace(options, label_map={**options.label_map, **mapping}), is_repeat=True)

    def search_empty_fields() -> None:
        snapshot = session.snapshot
        empty = tuple(key for key in snapshot.images if key not in known and not snapshot.cells_of(key))
        if finds_cells and empty:
            find_cells(context, DetectRequest(images=empty, measure=True))

    def ended(report: ImportReport | DateQuestion | None) -> None:
        if isinstance(report, DateQuestion):
            DatesDialog(host.widget, report, import_dated)
            return
        session.reload()
        if report is None:
            host.say("The import was cancelled.")
            return
        context.signatures.look_for_new_images(then=search_empty_fields)
        host.say(report.summary)
        if report.waiting_model:
            context.jobs.start(PREDICT, PredictRequest(report.waiting_model, only_unscored=True))
        if report.problems or report.unknown_labels or (report.warnings and not is_repeat):
            ImportReportDialog(host.widget, report, session.scheme, import_mapped)

    ModalWork(host.widget, session, "Importing", "The import failed").run(work, ended)
