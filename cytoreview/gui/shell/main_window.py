"""The main window. It holds one open project or the welcome page, and assembles what the features declare."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QImage, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from cytoreview.gui.feature import Command, Host, Menu, Need, Page, View
from cytoreview.gui.shell.bars import Header, StatusBar
from cytoreview.gui.shell.catalogue import FEATURES, HOME_VIEW, VIEWS, commands_for
from cytoreview.gui.shell.key_sheet import KeySheet
from cytoreview.gui.shell.menus import Commands
from cytoreview.gui.shell.pages import Pages
from cytoreview.gui.shell.recent import remember_project
from cytoreview.gui.shell.text_size import TextSizeDialog
from cytoreview.gui.shell.welcome import Welcome
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import IN_PLACE, INSPECTOR, LEGEND
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.state.session import Session
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.gui.widgets.basic import column, frame
from cytoreview.gui.widgets.keys import key_of
from cytoreview.gui.widgets.messages import Message, confirm, show_error
from cytoreview.gui.widgets.theme import app_icon, apply_theme
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import Project, default_reader
from cytoreview.system.program import set_program
from cytoreview.wording import listed
from cytoreview.workflows.importing.report import ImportOptions

_WORTH_ASKING_SECONDS = 60  # a run that is shorter than this is stopped without a question
_MOST_DETAILS = 5


class MainWindow(QMainWindow):
    """The features' `Host`."""

    view_shown = Signal()

    header: Header
    pages: Pages
    status: StatusBar

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        set_program("window", is_command=False)
        self.preferences = preferences
        self.context: Context | None = None
        self.opening: Session | None = None
        self.view_name = HOME_VIEW.name
        self._wants_to_close = False
        apply_theme(preferences.get("theme", "light"))
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.commands = self._build_menus(None)
        self._build_pages()

    @property
    def widget(self) -> QWidget:
        return self

    @property
    def project(self) -> Context:
        assert self.context is not None
        return self.context

    def action(self, name: str) -> QAction:
        return self.commands.actions[name]

    def say(self, sentence: str) -> None:
        self.status.say(sentence)

    def page(self, view: View[Page]) -> Page:
        return self.pages.page(view)

    def show_view(self, name: str) -> None:
        self.view_name = name
        self.header.show_view(name)
        if not VIEWS[name].is_for_reading:
            self.project.panels.show_picture_only(False)
        self.pages.show_view(VIEWS[name])
        self.commands.refresh()
        self.view_shown.emit()

    def show_cells(self, cell_ids: Collection[int], caption: str) -> None:
        for view in VIEWS.values():
            if view.show_cells:
                self.show_view(view.name)
                view.show_cells(self.page(view), cell_ids, caption)

    def show_selected_cell(self) -> None:
        assert HOME_VIEW.show_selected_cell is not None
        self.show_view(HOME_VIEW.name)
        HOME_VIEW.show_selected_cell(self.page(HOME_VIEW))

    def picture(self, *, with_marks: bool, then: Callable[[QImage], object]) -> None:
        view = VIEWS[self.view_name]
        if view.picture:
            view.picture(self.page(view), with_marks, then)

    def refresh(self) -> None:
        self.pages.refresh()
        self.commands.refresh()

    def receive(self, paths: Sequence[Path], options: ImportOptions | None = None) -> None:
        for feature in FEATURES:
            if feature.on_files:
                feature.on_files(self, paths, options)

    def start_unattended_work(self) -> None:
        """Such as backups, which a window that is opened only for screenshots must not make."""
        for feature in FEATURES:
            feature.on_start(self)

    def open_project(self, folder: Path) -> None:
        self.load(lambda: Project(folder))

    def load(self, connect: Callable[[], Project], then: Callable[[], object] = lambda: None) -> None:
        """The present project stays open until the new one has been read."""
        if self.opening or not self._may_stop_the_job(lambda: self.load(connect, then)):
            return
        session = self.opening = Session(self.preferences.get("reader", default_reader()), self)
        self.say("Opening the project…")

        def opened() -> None:
            self.opening = None
            self._adopt(session)
            then()

        def failed(title: str, message: str) -> None:
            if self.opening is session:
                self.opening = None
                self.say("")
                session.close()
                session.deleteLater()
            self._wants_to_close = False
            self._show_failure(title, message, session.last_error)

        session.opened.connect(opened)
        session.failed.connect(failed)
        session.open(connect)

    def close_project(self) -> None:
        """A project that is being opened is let go too."""
        self._abandon_opening()
        self._release_project()
        self.commands.discard()
        self.commands = self._build_menus(None)
        self._build_pages()

    def rebuild_pages(self) -> None:
        """Views read their colours and their keys as they are built."""
        self._discard_pages()
        apply_theme(self.preferences.get("theme", "light"))
        self._build_pages()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.context:
            self.context.panels.show_picture_only(False)
            self.pages.take_keys()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.context:
            self.context.panels.follow_width(self.width())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self.receive([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        # A label on its way to the disk is waited for, so that a failure can still be shown.
        self._wants_to_close = bool(self.context and self.context.session.unsaved)
        if self._wants_to_close or not self._may_stop_the_job(self.close):
            event.ignore()
            return
        self._abandon_opening()
        self._release_project()
        for feature in FEATURES:
            feature.on_quit(self)

    def _build_menus(self, session: Session | None) -> Commands:
        return Commands(self, self.menuBar(), commands_for(session, self._own_commands()))

    def _own_commands(self) -> list[Command]:
        in_a_list = [Need.LIST_IN_VIEW]
        with_zoom = [Need.ZOOM]
        # fmt: off
        return [
            Command("quit", Menu.FILE, 200, "Quit", lambda _: self.close(), "Ctrl+Q", needs=[]),
            Command("next_image", Menu.LABEL, 230, "Next image or case", lambda _: self.pages.step(+1), "D PgDown",
                    needs=in_a_list, repeats=True),
            Command("previous_image", Menu.LABEL, 240, "Previous image or case", lambda _: self.pages.step(-1),
                    "A PgUp", needs=in_a_list, repeats=True),
            Command("search", Menu.LABEL, 250, "Find an image or a case", lambda _: self.pages.focus_search(), "/",
                    needs=in_a_list),
            Command("zoom_in", Menu.VIEW, 140, "Zoom in", lambda _: self.pages.zoom(+1), "+ =", needs=with_zoom),
            Command("zoom_out", Menu.VIEW, 145, "Zoom out", lambda _: self.pages.zoom(-1), "-", needs=with_zoom),
            Command("picture_only", Menu.VIEW, 250, "Give the picture the whole window",
                    lambda _: self._toggle_panels(), "F11 Z", needs=[Need.READING]),
            Command("list_panel", Menu.VIEW, 260, "Show or hide the list", lambda _: self.pages.toggle_list(), "[",
                    needs=in_a_list, submenu="Panels"),
            self._panel_command(INSPECTOR, "inspector_panel", "Show or hide the selected cell's panel", "]"),
            self._panel_command(LEGEND, "legend_panel", "Show or hide the legend and the threshold", ""),
            self._panel_command(IN_PLACE, "in_place", "Show the cell in its place, beside the tiles", "S"),
            Command("theme", Menu.VIEW, 300, "Switch between light and dark", lambda _: self._switch_theme(), needs=[]),
            Command("text_size", Menu.VIEW, 310, "Size of text and controls…",
                    lambda _: TextSizeDialog(self, self.preferences), needs=[]),
            Command("keys", Menu.HELP, 0, "Keys and mouse", lambda _: self._show_keys(), "F1", needs=[]),
        ]
        # fmt: on

    def _panel_command(self, panel: str, name: str, title: str, keys: str) -> Command:
        def toggle(_: Host) -> None:
            self.project.panels.toggle(panel)

        return Command(name, Menu.VIEW, 270, title, toggle, keys, needs=[Need.CELLS_IN_VIEW], submenu="Panels")

    def _toggle_panels(self) -> None:
        panels = self.project.panels
        panels.show_picture_only(not panels.is_picture_only)
        if panels.is_picture_only:
            self.say(f"{key_of(self.action('picture_only'))} or Esc brings the panels back.")

    def _follow_panels(self) -> None:
        """The menus only shrink out of sight, since hidden ones would lose their keys."""
        is_picture_only = self.context is not None and self.context.panels.is_picture_only
        self.menuBar().setMaximumHeight(0 if is_picture_only else self.maximumHeight())
        if self.context:
            self.header.setVisible(not is_picture_only)

    def _switch_theme(self) -> None:
        self.preferences.set("theme", "light" if self.preferences.get("theme") == "dark" else "dark")
        self.rebuild_pages()

    def _show_keys(self) -> None:
        sheet = KeySheet(self, self.commands.keymap, self.rebuild_pages)
        for name, item in sheet.rows.items():
            item.setIcon(0, self.action(name).icon())  # the labels' badges

    def _show_failure(self, title: str, message: str, error: Exception | None) -> None:
        for feature in FEATURES:
            if feature.on_damage and isinstance(error, DamagedStoreError):
                feature.on_damage(self, title, message, error)
                return
        show_error(self, title, message)

    def _may_stop_the_job(self, retry: Callable[[], object]) -> bool:
        if self.context is None:
            return True
        jobs = self.context.jobs
        has_run_long = jobs.runner.running and jobs.runner.seconds >= _WORTH_ASKING_SECONDS
        if not has_run_long and not jobs.waiting:
            return True

        def stop() -> None:
            jobs.stop()
            retry()

        detail = "The unfinished work will be lost. Your labels and the last model are kept."
        if jobs.waiting:
            detail += f" {listed(jobs.waiting)} will not start."
        confirm(self, "Stop the work in the background?", detail, "Stop", stop)
        return False

    def _abandon_opening(self) -> None:
        if self.opening:
            self.opening.close()
            self.opening = None

    def _discard_pages(self) -> None:
        if pages := self.takeCentralWidget():
            pages.hide()
            pages.deleteLater()

    def _release_project(self) -> None:
        if self.context:
            self._discard_pages()
            self.context.close()
            self.context = None

    def _adopt(self, session: Session) -> None:
        self._release_project()
        self.commands.discard()
        self.commands = self._build_menus(session)
        context = self.context = Context(session, self.preferences, self.commands.actions)
        remember_project(self.preferences, session.folder)
        context.panels.follow_width(self.width())
        context.panels.changed.connect(self._follow_panels)
        self.view_name = HOME_VIEW.name
        for feature in FEATURES:
            feature.on_open(self)
        self._build_pages()
        for signal in (
            session.project_changed,
            session.saving_changed,
            context.selection.changed,
            context.jobs.changed,
        ):
            signal.connect(self._state_changed)
        context.editor.said.connect(self.say)
        context.jobs.said.connect(self.say)
        context.jobs.announced.connect(self._announce)

    def _build_pages(self) -> None:
        context = self.context
        self.status = StatusBar(context)
        self.setStatusBar(self.status)
        if context is None:
            self.setWindowTitle("CytoReview")
            last_project = self.preferences.get("last_project")
            self.setCentralWidget(Welcome(self.commands.actions, last_project, self.open_project))
            self._follow_panels()
            self.commands.refresh()
            return
        self.setWindowTitle(f"{context.session.folder.name} – CytoReview")
        self.header = Header(context)
        self.pages = Pages(self)
        banners = [feature.banner(self) for feature in FEATURES if feature.banner]
        layout = column(self.header, *banners, self.pages, spacing=0)
        layout.setStretchFactor(self.pages, 1)
        self.setCentralWidget(frame(layout))
        self._follow_panels()
        self.show_view(self.view_name)

    def _state_changed(self) -> None:
        self.commands.refresh()
        if self._wants_to_close and self.context and not self.context.session.unsaved:
            self._wants_to_close = False
            if not self.context.session.last_save_failed:
                self.close()

    def _announce(self, run: LastRun[Any]) -> None:
        self.say(run.line)
        if run.needs_weights:  # such a view offers the remedies
            self.show_view(next(view.name for view in VIEWS.values() if view.shows_failed_jobs))
        elif run.is_news:
            Message(self, run.headline, "\n\n".join(run.details))
        elif run.failed and not VIEWS[self.view_name].shows_failed_jobs:
            show_error(self, run.headline, "\n\n".join(run.details[:_MOST_DETAILS]))
