"""Asks which folder to watch, and for which case."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialogButtonBox, QFileDialog, QWidget

from cytoreview.errors import explain
from cytoreview.gui.features.camera.destination_dialog import DestinationDialog
from cytoreview.gui.features.camera.station import Station
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import STRETCH, PathField, button, row, text
from cytoreview.wording import counted
from cytoreview.workflows.camera.spec import Destination

if TYPE_CHECKING:
    from cytoreview.workflows.camera.watching import Listing

_LAST_FOLDER = "camera_folder"
_TYPING_MS = 300
_ABOUT = (
    "Take pictures with your camera's own program, as you always do. Each one joins the case as soon as it is saved, "
    "with its cells found and put in order."
)


class WatchDialog(DestinationDialog):
    def __init__(
        self, parent: QWidget, station: Station, on_accept: Callable[["Listing", Destination], object]
    ) -> None:
        context = station.context
        super().__init__(parent, context, "Watch the camera's folder", "Start watching", station.open_case)
        self._station = station
        self._on_accept = on_accept
        self._chosen: set[Path] = set()  # of the pictures that are there already
        self.folder = PathField("The camera's folder", "Where the camera's program saves its pictures", self._ask)
        self.folder.line.setText(context.preferences.get(_LAST_FOLDER))
        self.about_folder = text(role="small")
        self.choose_old = button("Add some of them…", self._choose_old_pictures, "link")
        self.choose_old.hide()
        self.about_folder.setMinimumHeight(self.choose_old.sizeHint().height())
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(lambda: self._list_folder(self._describe_folder))
        self.folder.line.textChanged.connect(self._folder_changed)
        self.form.addRow("Folder", self.folder)
        self.form.addRow("", row(self.about_folder, self.choose_old, STRETCH))
        self.add_destination_rows()
        self.present(text(_ABOUT, "muted", wrap=True), 4, self.form, width=600)
        if self.folder.path:
            self._list_folder(self._describe_folder)
            self.focus_on_patient()
        else:
            self.folder.setFocus()

    @property
    def is_complete(self) -> bool:
        return bool(self.folder.path) and super().is_complete

    def accept(self) -> None:
        """The folder is listed once more, so that whatever is saved after the dialog has closed counts as new."""
        self._typing.stop()
        self._list_folder(self._start)

    def _start(self, listing: "Listing") -> None:
        if not (self.isVisible() and self.is_complete):  # cancelled or changed, while a slow drive was read
            return
        self._station.context.preferences.set(_LAST_FOLDER, self.folder.path)
        old = {path: state for path, state in listing.files.items() if path not in self._chosen}
        super().accept()
        self._on_accept(replace(listing, files=old), self.destination)

    def _ask(self) -> str:
        return QFileDialog.getExistingDirectory(self, "The camera's folder", self.folder.path)

    def _folder_changed(self) -> None:
        withdraw(self)
        self._chosen = set()
        self._say("")
        self._typing.start()
        self.check()

    def _list_folder(self, then: Callable[["Listing"], object]) -> None:
        typed = self.folder.path
        project_folder = self._station.context.session.folder

        def read() -> "Listing":
            from cytoreview.workflows.camera.watching import first_listing

            return first_listing(Path(typed), project_folder)

        if typed:
            latest(self, self._station.worker, read, then, lambda error: self._say(explain(error)))

    def _describe_folder(self, listing: "Listing") -> None:
        pictures = listing.pictures
        chosen = self._chosen.intersection(pictures)
        if not pictures:
            self._say("It holds no picture yet.")
            return
        fate = f"{len(chosen):,} will join the case" if chosen else "none will join the case"
        self._say(f"It holds {counted(len(pictures), 'picture')} already, and {fate}.")
        self.choose_old.show()

    def _say(self, sentence: str) -> None:
        self.about_folder.setText(sentence)
        self.choose_old.hide()

    def _choose_old_pictures(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "The pictures of this case", self.folder.path)
        from cytoreview.workflows.common.given_files import absolute

        self._chosen = {absolute(Path(name)) for name in names}
        self._list_folder(self._describe_folder)


def next_case_dialog(parent: QWidget, station: Station) -> DestinationDialog:
    """For a folder that is being watched."""
    watch = station.watch
    key = station.open_case if watch and watch.pause == "away" else None
    dialog = DestinationDialog(parent, station.context, "The next case", "Go on watching", key)
    if watch:
        dialog.objective.show_objective(watch.destination.objective)
    if watch and watch.scanned:
        dialog.specimen.setText(watch.scanned)
        dialog.specimen.setModified(True)  # so that it stays while the patient is typed
    stop = dialog.buttons.addButton("Stop watching", QDialogButtonBox.ButtonRole.ResetRole)
    stop.setAutoDefault(False)
    stop.clicked.connect(station.stop_watching)
    stop.clicked.connect(dialog.reject)
    dialog.add_destination_rows()
    about = "A picture that is saved while this is open waits, until you say which case it belongs to."
    dialog.present(text(about, "muted", wrap=True), 4, dialog.form, width=600)
    dialog.focus_on_patient()
    return dialog
