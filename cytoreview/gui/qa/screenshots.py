"""Renders the real window to picture files. The same project gives the same pixels, and is never changed."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from itertools import product
from pathlib import Path

from PySide6.QtCore import QLocale, QRect, QTimer, qInstallMessageHandler
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QWidget

from cytoreview.errors import UserError
from cytoreview.gui.qa.scenes import DIALOGS, NAMES, STATES, WELCOME, enter_state
from cytoreview.gui.shell.catalogue import HOME_VIEW, VIEWS
from cytoreview.gui.shell.main_window import MainWindow
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.tasks.application import dispose, make_application
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.saving import PictureNotWritten, save_picture
from cytoreview.gui.widgets.theme import colours
from cytoreview.project.copies.scratch import project_folder, scratch_copy
from cytoreview.project.file_names import folded
from cytoreview.qa.contact_sheet import Entry
from cytoreview.review.cases.signed import key_of
from cytoreview.system.resource_files import resource_path
from cytoreview.wording import times_in
from training.events import Progress, Work

THEMES = ("light", "dark")

_PATIENCE_SECONDS = 180
_LONGEST_PAUSE_MS = 1000  # a timer beyond this is not part of loading: it clears a message, for one
_DESKTOP_SETTINGS = ("QT_SCREEN_SCALE_FACTORS", "QT_FONT_DPI", "QT_STYLE_OVERRIDE", "QT_QPA_PLATFORMTHEME")


class NotInThisState(UserError):
    """The project has nothing to show for that state or dialog."""


def save_screenshots(
    project: Path,
    files: Mapping[str, Path],
    size: tuple[int, int] = (1440, 900),
    theme: str = "light",
    image: str | None = None,
    *,
    state: str | None = None,
    scale: int = 1,
) -> None:
    """`files` maps the name of each view or dialog to the picture to write. `state` None is the project as it is."""
    with _studio(project, size, theme, image, state, scale) as studio:
        for name in sorted(files, key=NAMES.index):
            studio.save(name, files[name])


def save_everything(project: Path, folder: Path, size: tuple[int, int], scale: int = 1) -> Work[list[Entry]]:
    """Every view in every state, and every dialog, light and dark. What the project cannot show is left out."""
    groups: dict[str | None, tuple[str, ...]] = {**dict.fromkeys(STATES, tuple(VIEWS)), None: (WELCOME, *DIALOGS)}
    plan = [(state, name) for state, names in groups.items() for name in names]
    entries: dict[tuple[int, int], Entry] = {}  # by their places on the sheet
    done = 0
    for theme, (state, names) in product(THEMES, groups.items()):
        heading = f"State: {state}" if state else "The welcome page and the dialogs"
        with suppress(NotInThisState), _studio(project, size, theme, None, state, scale) as studio:
            for name in names:
                yield Progress("Rendering", done, len(plan) * len(THEMES))
                done += 1
                file = "-".join(filter(None, [state, name, theme])) + ".png"
                with suppress(NotInThisState):
                    studio.save(name, folder / file)
                    place = plan.index((state, name)), THEMES.index(theme)
                    entries[place] = Entry(file, heading, f"{name}, {theme}")
    return [entries[place] for place in sorted(entries)]


class _Studio:
    """A window on a scratch copy of the project, which it opens once a picture needs it."""

    def __init__(
        self, window: MainWindow, folder: Path, copy: Path, own: set[Path], image: str | None, state: str | None
    ) -> None:
        self._window = window
        self._folder = folder
        self._copy = copy
        self._image = image
        self._state = state
        self._own = own

    def save(self, name: str, path: Path) -> None:
        if folded(path.resolve()) in map(folded, self._own):
            raise UserError(f"{path} is part of the project. Save the picture in another place.")
        picture = self._picture(name)
        try:
            save_picture(picture, path, durable=False)
        except PictureNotWritten as error:
            advice = "Give it the extension .png, in a folder that you can write to."
            raise UserError(f"Cannot write {path}. {advice}") from error

    def _picture(self, name: str) -> QPixmap:
        window = self._window
        scene = DIALOGS.get(name)
        if name == WELCOME:
            return self._grab(window)
        self._start_from(name if scene is None else scene.view or HOME_VIEW.name)
        if scene is None:
            return self._grab(window)
        if not scene.action or window.commands.actions[scene.action].isEnabled():
            for step in scene.steps:
                step(window)
                _settle(window)
        dialogs = [each for each in window.findChildren(QDialog) if each.isVisible()]
        if not dialogs:
            raise NotInThisState(
                f'The dialog "{name}" does not open on {self._folder} in this state. It may need images, cells, '
                "patient ids or a model."
            )
        picture = self._framed(dialogs[-1])
        for dialog in dialogs:
            dialog.done(0)
        window.activateWindow()
        return picture

    def _start_from(self, view: str) -> None:
        """As from a window that has just opened, whatever was rendered before."""
        window = self._window
        if window.context is None:
            self._open()
        images = window.project.session.snapshot.images
        chosen = [each.id for each in images.values() if self._image in (None, each.name)]
        if self._image is not None and not chosen:
            raise UserError(
                f'{self._folder} has no image called "{self._image}". Use its name in the exported cell table.'
            )
        window.show_view(HOME_VIEW.name)
        if chosen:
            window.project.selection.open_image(chosen[0])
        _settle(window)
        window.show_view(view)
        _settle(window)
        if self._image is not None:
            window.project.selection.case_wanted.emit(key_of(images[chosen[0]]))
            _settle(window)

    def _open(self) -> None:
        window = self._window
        window.open_project(self._copy)
        _settle(window)
        messages = window.findChildren(Message)
        if window.context is None:
            raise UserError(messages[0].message.text().replace(str(self._copy), str(self._folder)))
        for message in messages:
            message.done(0)
        if self._state == "predicted" and window.project.session.model.scores is None:
            raise NotInThisState(f'{self._folder} has no model, so it has no state "predicted". Train one first.')
        enter_state(window, self._state)

    def _grab(self, widget: QWidget) -> QPixmap:
        """Paths are shown from the project's folder on."""
        _settle(self._window)
        for label in widget.findChildren(QLabel):
            for parent in (self._copy.parent, self._folder.parent):
                if (prefix := f"{parent}{os.sep}") in label.text():
                    label.setText(label.text().replace(prefix, ""))
                    QApplication.processEvents()
        return widget.grab()

    def _framed(self, dialog: QDialog) -> QPixmap:
        """On a plain ground of the window's size: it shows whether the dialog fits, and no view can change it."""
        picture = self._grab(dialog)
        ratio = self._window.devicePixelRatio()
        ground = QPixmap(self._window.size() * ratio)
        ground.setDevicePixelRatio(ratio)
        ground.fill(QColor(colours().faint))
        place = QRect(dialog.rect())
        place.moveCenter(self._window.rect().center())
        with QPainter(ground) as painter:
            painter.drawPixmap(place.topLeft(), picture)
        return ground


@contextmanager
def _studio(
    project: Path, size: tuple[int, int], theme: str, image: str | None, state: str | None, scale: int
) -> Iterator[_Studio]:
    folder = project_folder(project)
    with (
        tempfile.TemporaryDirectory(prefix="cytoreview-", ignore_cleanup_errors=True) as scratch,
        _same_anywhere(scale),
    ):
        copy = Path(scratch).resolve() / folder.name
        own = scratch_copy(
            folder, copy, with_cells=state != "empty", with_models=state != "labelled", with_images=state != "error"
        )
        preferences = Preferences(stored=False)
        preferences.set("theme", theme)
        preferences.set("reader", "Reviewer")
        window = MainWindow(preferences)
        window.setFixedSize(*size)
        try:
            window.show()
            yield _Studio(window, folder, copy, own, image, state)
        finally:
            if window.context:
                window.context.jobs.runner.close()
            dispose(window)


@contextmanager
def _same_anywhere(scale: int) -> Iterator[None]:
    """The bundled fonts alone, times in UTC, numbers in English, and a caret that does not blink."""
    if QApplication.instance() is None:  # Qt reads these once, as it starts
        for name in _DESKTOP_SETTINGS:
            os.environ.pop(name, None)
        os.environ["QT_SCALE_FACTOR"] = str(scale)
        os.environ["FONTCONFIG_FILE"] = str(resource_path("themes/screenshot_fonts.conf"))
    application = make_application()
    if application.devicePixelRatio() != scale:
        raise UserError(f"Qt has started at another scale than {scale}. Render each scale in a process of its own.")
    locale = QLocale()
    blink = application.cursorFlashTime()
    QLocale.setDefault(QLocale("en_US"))
    application.setCursorFlashTime(0)
    handler = qInstallMessageHandler(_print_what_matters)
    try:
        with times_in(UTC):
            yield
    finally:
        QLocale.setDefault(locale)
        application.setCursorFlashTime(blink)
        qInstallMessageHandler(handler)


def _print_what_matters(kind: object, context: object, message: str) -> None:
    if "This plugin does not support" not in message:  # said of each dialog, when there is no display
        print(message, file=sys.stderr)


def _settle(window: MainWindow) -> None:
    """Wait until a repaint asks for nothing more from the background."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    calm = 0
    while calm < 3:
        if time.monotonic() > deadline:
            raise UserError("The window did not finish loading. Check that the images' drive is connected.")
        QApplication.processEvents()
        if _stop_the_clock(window) or window.opening or (window.context and not window.context.is_idle):
            calm = 0
            time.sleep(0.003)
        else:
            calm += 1
            if calm < 3:
                window.grab()


def _stop_the_clock(window: MainWindow) -> bool:
    """Short pauses end at once, and nothing else happens by itself. Says whether a pause has yet to end."""
    is_pausing = False
    for timer in window.findChildren(QTimer):
        if timer.isActive() and timer.isSingleShot() and timer.interval() <= _LONGEST_PAUSE_MS:
            timer.setInterval(0)
            is_pausing = True
        else:
            timer.stop()
    return is_pausing
