"""The header above an open project's views, and the status bar below them."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QMenu, QProgressBar, QStatusBar, QWidget

from cytoreview import DISCLAIMER
from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    ElidedText,
    button,
    column,
    frame,
    no_mnemonic,
    restyle,
    row,
    text,
)
from cytoreview.gui.widgets.keys import with_key
from cytoreview.gui.widgets.theme import app_icon, colours, icon

_MESSAGE_MS = 12_000


def _tab(action: QAction, tip: str) -> ActionButton:
    tab = ActionButton(action, role="tab")
    tab.setToolTip(with_key(tip, action))
    tab.setCheckable(True)
    return tab


class Header(QWidget):
    """The reading views have a tab each. The others share one, and get a second row while one of them is shown."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._jobs = context.jobs
        self._actions = context.actions
        actions = context.actions
        session = context.session
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(24, 24))
        name = column(ElidedText(session.folder.name, "strong"), spacing=0)
        if session.snapshot.settings.synthetic:
            name.addWidget(text("Synthetic data", "muted"))
        project = frame(row(logo, name, STRETCH, spacing=10, margins=(12, 2, 8, 2)))
        project.setFixedWidth(236)
        views = sorted(VIEWS.values(), key=lambda view: view.tab)
        self.tabs = {view.name: _tab(actions[f"view:{view.name}"], view.tip) for view in views}
        self._model_views = [view.name for view in views if not view.is_for_reading]
        self._last_model_view = self._model_views[0]
        self.model_tab = button("Model", self._show_model_view, "tab")
        self.model_tab.setToolTip("Train the model, and check how far it can be trusted")
        self.model_tab.setCheckable(True)
        self._status = ElidedText(role="muted")
        self._bar = QProgressBar()
        self._job = frame(column(STRETCH, self._status, self._bar, STRETCH, spacing=3))
        self._job.setMinimumWidth(60)
        self._job.setMaximumWidth(300)
        self.train = ActionButton(actions["train"])
        self.cancel = ActionButton(actions["cancel"])
        self.train.setToolTip(with_key("Train a model on your labels, in the background", actions["train"]))
        self.find_cells = ActionButton(actions["find"], "Find cells")
        importing = ActionButton(actions["import_files"], "Import…")
        self.camera = button("Camera", self._offer_cameras)
        self.camera.setToolTip("Take fields straight from the microscope's camera")
        for each, picture in (
            (self.camera, "camera-outline"),
            (importing, "image-plus-outline"),
            (self.find_cells, "target"),
            (self.train, "school-outline"),
        ):
            each.setIcon(icon(picture, "white"))
        buttons = row(
            self.camera,
            importing,
            self.find_cells,
            self.train,
            self.cancel,
            margins=(14, 0, 12, 0),
        )
        reading = [self.tabs[view.name] for view in views if view.is_for_reading]
        first_row = row(project, *reading, self.model_tab, STRETCH, self._job, buttons, spacing=0)
        first_row.setStretchFactor(self._job, 100)
        model_tabs = [self.tabs[name] for name in self._model_views]
        self._second_row = frame(row(*model_tabs, STRETCH, spacing=0, margins=(236, 0, 0, 1)), "modelTabs")
        self.setLayout(column(frame(first_row, "header"), self._second_row, spacing=0))
        self._jobs.changed.connect(self._show_job)
        self._show_job()

    def show_view(self, name: str) -> None:
        is_a_model_view = name in self._model_views
        for view, tab in self.tabs.items():
            tab.setChecked(view == name)
        self.model_tab.setChecked(is_a_model_view)
        self._second_row.setVisible(is_a_model_view)
        if is_a_model_view:
            self._last_model_view = name

    def _offer_cameras(self) -> None:
        menu = QMenu(self)
        menu.addActions([self._actions["watch_folder"], self._actions["capture"]])
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(self.camera.mapToGlobal(self.camera.rect().bottomLeft()))

    def _show_model_view(self) -> None:
        """The one that was shown last, unless a blind reader must not see that."""
        actions = [self._actions[f"view:{name}"] for name in (self._last_model_view, *self._model_views)]
        next(action for action in actions if action.isEnabled()).trigger()

    def _show_job(self) -> None:
        runner = self._jobs.runner
        self.train.setVisible(not runner.running)
        self.find_cells.setVisible(not runner.running)
        for widget in (self._job, self.cancel):
            widget.setVisible(runner.running)
        status = runner.status
        if runner.hardware:
            status = f"{runner.hardware.description[:3]} · {status}"
        if self._jobs.waiting:
            status = f"{len(self._jobs.waiting)} waiting · {status}"
        self._status.setText(status)
        self._bar.setRange(0, runner.progress.total)
        self._bar.setValue(runner.progress.done)


class StatusBar(QStatusBar):
    def __init__(self, context: Context | None) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.message = ElidedText(role="small", keep_end=False)
        self.saved = text(role="small")
        self.addWidget(frame(row(self.message, margins=(10, 0, 0, 0))), 1)
        self._expiry = QTimer(self, singleShot=True, interval=_MESSAGE_MS)
        self._expiry.timeout.connect(self.message.clear)
        right = row(text(DISCLAIMER, "small"), spacing=20, margins=(10, 0, 10, 0))
        self.addPermanentWidget(frame(right))
        if context:
            self._session = context.session
            self._preferences = context.preferences
            self._reader = ActionButton(context.actions["reader"], role="link")
            right.addWidget(self._reader)
            right.addWidget(self.saved)
            self.saved.setFixedWidth(106)
            self._session.saving_changed.connect(self.refresh)
            self._session.reader_changed.connect(self.refresh)
            self.refresh()

    def say(self, sentence: str) -> None:
        self.message.setText(sentence)
        self._expiry.start()

    def refresh(self) -> None:
        session = self._session
        who = f"{'Reading blind' if session.is_blind else 'Reader'}: {session.reader[:24]}"
        if not self._preferences.get("reader"):
            who += " (your login). Give your name"
        self._reader.setText(no_mnemonic(who))
        self.saved.setText(
            "Saving…" if session.unsaved else "Last edit not saved" if session.last_save_failed else "All changes saved"
        )
        restyle(self.saved, f"color: {colours().danger}" if session.last_save_failed else "")
