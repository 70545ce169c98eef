"""The teaching sets, and the cells and groups of the chosen one."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells.tools import zoom_tools
from cytoreview.gui.features.teaching.browser import ExampleBrowser
from cytoreview.gui.features.teaching.dialogs import RenameDialog
from cytoreview.gui.features.teaching.set_list import SetList
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    ElidedText,
    EmptyState,
    button,
    column,
    frame,
    private,
    row,
    section,
    text,
)
from cytoreview.gui.widgets.keys import key_of
from cytoreview.gui.widgets.messages import confirm_risk
from cytoreview.gui.widgets.tool_buttons import divider
from cytoreview.review.teaching import sets
from cytoreview.review.teaching.quiz import describe_left_out, questions_in
from cytoreview.review.teaching.sets import Example

_LIST_WIDTH = 236
_NO_SETS = (
    "When you meet a cell or a group that is worth teaching from, select it and press {key} to star it into a named "
    "set. Your sets appear here, where a trainee can study them and take a quiz that changes no label."
)


class SetsPage(QStackedWidget):
    quiz_wanted = Signal()
    cells_wanted = Signal(object)  # their ids

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._sets: dict[str, list[Example]] = {}
        self._wanted_name = ""  # a new name is wanted before it has been saved
        self.shown_name = ""
        star_key = key_of(context.actions["star"])
        self.list = SetList()
        self.name = private(ElidedText(role="title", keep_end=False))
        self.contents = text(role="small")
        self.banner = Banner(button("Show in the gallery", self._show_unconfirmed, "link"), warns=False, folds=False)
        self.browser = ExampleBrowser(context, "The set's cells and groups", button("Unstar", self._unstar))
        self.quiz_button = button("Start the quiz", self.quiz_wanted.emit, "primary")
        self.rename_button = button("Rename…", self._rename)
        self.remove_button = button("Remove…", self._ask_to_remove)
        to_gallery = ActionButton(context.actions["view:gallery"], "Open the gallery", "primary")
        self.empty = EmptyState("star-outline", "No teaching sets yet", _NO_SETS.format(key=star_key), to_gallery)
        self._waiting = QWidget()
        self._filled = self._lay_out(star_key)
        for page in (self._waiting, self.empty, self._filled):
            self.addWidget(page)

        unstar_keys = QShortcut(self.browser.tiles)
        unstar_keys.setContext(Qt.ShortcutContext.WidgetShortcut)
        unstar_keys.setAutoRepeat(False)
        unstar_keys.setKeys([*context.actions["star"].shortcuts(), *context.actions["delete"].shortcuts()])
        unstar_keys.activated.connect(self._unstar)
        self.list.name_picked.connect(self._choose)
        session = context.session
        for signal in (session.notebook_changed, session.project_changed, session.cells_changed):
            signal.connect(self._read)

    def _lay_out(self, star_key: str) -> QWidget:
        hint = text(f"Press {star_key} on a cell in another view to add it to a set.", "small", wrap=True)
        left = column(row(section("Teaching sets"), margins=(12, 14, 12, 4)), self.list, row(hint, margins=12))
        left.setContentsMargins(0, 0, 1, 0)
        left_panel = frame(left, "leftPanel")
        left_panel.setFixedWidth(_LIST_WIDTH)
        tools = row(*zoom_tools(self._context), divider(), spacing=1)
        bar = row(self.name, 4, self.contents, STRETCH, tools, self.rename_button, self.remove_button, self.quiz_button)
        top = frame(column(bar, self.banner, spacing=6, margins=(12, 6, 12, 6)), "topBar")
        right = column(top, self.browser, spacing=0)
        right.setStretch(1, 1)
        return frame(row(left_panel, right, spacing=0))

    @property
    def examples(self) -> list[Example]:
        """Of the set that is shown."""
        return self._sets.get(self.shown_name, [])

    @property
    def key_target(self) -> QWidget:
        return self.browser.tiles if self.currentWidget() is self._filled else self

    def showEvent(self, event: QEvent) -> None:
        self._read()

    def _read(self) -> None:
        if not self.isVisible():
            return
        session = self._context.session
        view = session.view()
        stars = session.notebook.stars

        def failed(error: Exception) -> None:
            session.failed.emit("The teaching sets cannot be shown", explain(error))

        # A quiz that started now would mark its answers against labels that may be out of date.
        self.quiz_button.setEnabled(False)
        latest(self, self._context.searches, lambda: sets.read_sets(view, stars), self._show_sets, failed)

    def _show_sets(self, found: dict[str, list[Example]]) -> None:
        self._sets = found
        self.list.show_sets({name: sets.describe_count(examples) for name, examples in found.items()})
        page = self._filled if found else self.empty
        if page is not self.currentWidget():
            self.setCurrentWidget(page)
            if self.isVisible():
                self.key_target.setFocus()
        self._choose(self._wanted_name if self._wanted_name in found else next(iter(found), ""))

    def _choose(self, name: str) -> None:
        position = self.browser.position if name == self.shown_name else 0
        self._wanted_name = name
        self.shown_name = name
        self.list.show_chosen(name)
        self.name.setText(name)
        self.contents.setText(sets.describe_count(self.examples))
        self.banner.show_messages(describe_left_out(self.examples))
        self.browser.show_examples(self.examples, position=position)
        self.quiz_button.setEnabled(bool(questions_in(self.examples)))

    def _show_unconfirmed(self) -> None:
        unconfirmed = [example for example in self.examples if isinstance(example.label, sets.Unconfirmed)]
        self.cells_wanted.emit(list(dict.fromkeys(each for example in unconfirmed for each in example.cell_ids)))

    def _unstar(self) -> None:
        if examples := self.browser.selected:
            stars = [star for example in examples for star in example.stars]
            description = f"Unstar {sets.describe_count(examples)}"
            self._context.editor.save(description, lambda edit: sets.remove_stars(edit, stars))

    def _rename(self) -> None:
        name = self.shown_name
        dialog = RenameDialog(self, name, [each for each in self._sets if each != name])

        def rename() -> None:
            new_name = dialog.new_name
            stars = sets.stars_of(name, self._context.session.notebook.stars)
            self._wanted_name = new_name
            self._context.editor.save("Rename a teaching set", lambda edit: sets.move_stars(edit, stars, new_name))

        dialog.accepted.connect(rename)

    def _ask_to_remove(self) -> None:
        name = self.shown_name

        def remove() -> None:
            stars = sets.stars_of(name, self._context.session.notebook.stars)
            self._context.editor.save("Remove a teaching set", lambda edit: sets.remove_stars(edit, stars))

        detail = (
            f"This unstars {sets.describe_count(self.examples)}. No cell or label changes, and Undo brings it back."
        )
        confirm_risk(self, "Remove this set?", detail, "Remove the set", remove)
