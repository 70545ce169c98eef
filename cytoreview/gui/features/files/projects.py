"""Making and opening projects."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, QStandardPaths
from PySide6.QtWidgets import QFileDialog

from cytoreview.gui.feature import Host, child_of
from cytoreview.gui.features.files.new_project import NewProjectDialog
from cytoreview.gui.tasks.job_runner import JobRunner
from cytoreview.gui.widgets.messages import show_error
from cytoreview.gui.widgets.progress import ProgressDialog
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.workflows.jobs.job import Failure
from cytoreview.workflows.maintenance.spec import (
    DEMO,
    FINISH_DEMO,
    DemoRequest,
    FinishDemoRequest,
    default_demo_folder,
    demo_plan_path,
)


def new_project(host: Host, then: Callable[[], object] = lambda: None) -> None:
    def create(folder: Path, scheme: LabelScheme) -> None:
        host.preferences.set("reader", dialog.reader.text().strip())
        host.load(lambda: Project.create(folder, scheme), then)

    if last := host.preferences.get("last_project"):
        place = str(Path(last).parent)
    else:
        place = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    dialog = NewProjectDialog(host.widget, place, host.preferences.get("reader"), create)


def open_project(host: Host) -> None:
    last = host.preferences.get("last_project")
    if folder := QFileDialog.getExistingDirectory(host.widget, "Open a project's folder", last):
        host.load(lambda: Project(Path(folder)))


class DemoBuilder(QObject):
    """Draws the demo's first cases behind a progress dialog, and opens it."""

    def __init__(self, host: Host) -> None:
        super().__init__(host.widget)
        self._host = host
        self._folder = default_demo_folder()
        self.runner = JobRunner(self)
        self._dialog = ProgressDialog(host.widget, "Drawing the demo's first cells", self.runner.cancel)
        self.runner.changed.connect(self._show_progress)
        self.runner.ended.connect(self._ended)
        self.runner.start(DEMO, DemoRequest(str(self._folder)))

    def _show_progress(self) -> None:
        if self.runner.running:
            self._dialog.show_progress(self.runner.progress, self.runner.status)

    def _ended(self, job: object, ending: object) -> None:
        self._dialog.finish()
        self.deleteLater()
        folder = self._folder
        if isinstance(ending, Failure):
            show_error(self._host.widget, "The demo could not be built", ending.text)
        elif ending:
            self._host.load(lambda: Project(folder))


def finish_the_demo(host: Host) -> None:
    """An unfinished demo opens on a case's worst cells, and does the rest in the background."""
    session = host.project.session
    if session.snapshot.settings.synthetic and demo_plan_path(session.folder).exists():
        host.view_name = "case"
        host.project.jobs.start(FINISH_DEMO, FinishDemoRequest())


def stop_building_the_demo(host: Host) -> None:
    if builder := child_of(host.widget, DemoBuilder):
        builder.runner.close()
