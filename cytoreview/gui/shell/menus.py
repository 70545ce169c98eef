"""The menus and their actions, built from the commands that the features declare."""

from collections.abc import Sequence

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar

from cytoreview.gui.feature import Command, Host, Menu, Need
from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.gui.shell.keymap import KeyMap
from cytoreview.gui.shell.recent import RecentMenu
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import no_mnemonic
from cytoreview.project.store import Project

_GROUP = 100  # places


class Commands:
    """Builds the menus for the open project, or for none, and keeps each action enabled only when it applies."""

    def __init__(self, host: Host, menu_bar: QMenuBar, commands: Sequence[Command]) -> None:
        self._host = host
        self._menu_bar = menu_bar
        self._commands = commands
        self._menus = {menu: QMenu(menu.value, host.widget) for menu in Menu}
        self._situation: tuple[set[Need], str | None, bool] | None = None  # that the actions are enabled for
        self._last_group: dict[Menu, int] = {}
        self.actions: dict[str, QAction] = {}
        for command in commands:
            self._add(command)
        self.keymap = KeyMap(host.preferences, commands, self.actions)
        files = self._menus[Menu.FILE]
        self.recent = RecentMenu(files, host.preferences, lambda folder: host.load(lambda: Project(folder)))
        files.insertMenu(self.actions["demo"], self.recent)
        for menu in self._menus.values():
            menu_bar.addMenu(menu)

    def discard(self) -> None:
        self._menu_bar.clear()
        for action in self.actions.values():
            action.setEnabled(False)
        for menu in self._menus.values():
            menu.deleteLater()

    def refresh(self) -> None:
        context = self._host.context
        met = _met_needs(context, self._host.view_name) if context else set()
        view = self._host.view_name if Need.IMAGES in met else None
        is_blind = context is not None and context.session.is_blind
        situation = (met, view, is_blind)
        if situation != self._situation:  # a label key asks three times, and seldom changes anything
            self._situation = situation
            for command in self._commands:
                applies = met.issuperset(command.needs) and command.view in (None, view)
                self.actions[command.name].setEnabled(applies and not (is_blind and command.hidden_when_blind))
        if context:
            session = context.session
            for name, found in (("undo", session.next_undo), ("redo", session.next_redo)):
                edit = session.unless_hidden(found)
                title = f"{name.title()}: {edit.description}" if edit else name.title()
                self.actions[name].setText(no_mnemonic(title))

    def _add(self, command: Command) -> None:
        menu = self._menus[command.menu]
        group = command.place // _GROUP
        if self._last_group.setdefault(command.menu, group) != group:
            self._last_group[command.menu] = group
            menu.addSeparator()
        if command.submenu:
            made = (each for each in menu.findChildren(QMenu) if each.title() == command.submenu)
            menu = next(made, None) or menu.addMenu(command.submenu)
        action = self.actions[command.name] = menu.addAction(no_mnemonic(command.title))
        if command.name not in ("quit", "about"):  # macOS would move a class called "Exit…" to the program's menu
            action.setMenuRole(QAction.MenuRole.NoRole)
        if command.icon:
            action.setIcon(command.icon())
        if command.works_in_dialogs:  # they take over the window's own actions
            self._host.widget.addAction(action)
        action.setAutoRepeat(command.repeats)  # a key held a moment too long must not label a dozen cells
        action.triggered.connect(lambda: command.run(self._host))


def _met_needs(context: Context, view_name: str) -> set[Need]:
    session = context.session
    view = VIEWS[view_name]
    has_images = bool(session.snapshot.images)
    shows_cells = has_images and view.shows_cells
    selected = len(context.selection.ids)
    # While a write is under way, the keys may be meant for the cell that it adds, or for undoing it.
    is_saving = session.unsaved > 0
    needs = {
        Need.PROJECT: True,
        Need.IMAGES: has_images,
        Need.MODEL: session.model.scores is not None,
        Need.NO_JOB: not context.jobs.runner.running,
        Need.JOB: context.jobs.runner.running,
        Need.READING: has_images and view.is_for_reading,
        Need.PICTURE: has_images and view.picture is not None,
        Need.ZOOM: has_images and view.zoom is not None,
        Need.CELLS_IN_VIEW: shows_cells,
        Need.LIST_IN_VIEW: has_images and view.listing is not None,
        Need.SELECTION: shows_cells and (selected > 0 or is_saving),
        Need.ONE_CELL: shows_cells and selected == 1,
        Need.UNDO: session.next_undo is not None or is_saving,
        Need.REDO: session.next_redo is not None or is_saving,
    }
    return {need for need, is_met in needs.items() if is_met}
