"""All that goes on between the microscope and one open project."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cytoreview.errors import explain
from cytoreview.gui.feature import Host, child_of
from cytoreview.gui.features.camera.arrivals import Arrivals
from cytoreview.gui.features.camera.open_case import fields_of, open_case
from cytoreview.gui.features.camera.watch import Watch
from cytoreview.gui.tasks.latest import ignore
from cytoreview.gui.tasks.worker import Worker
from cytoreview.project.cases import CaseKey
from cytoreview.review.cases.signed import describe_key, key_of
from cytoreview.wording import counted
from cytoreview.workflows.camera.folders import waiting_pictures
from cytoreview.workflows.camera.spec import Destination, FieldAdded, Remark

if TYPE_CHECKING:
    from cytoreview.imaging.source import Pixels
    from cytoreview.workflows.camera.watching import Listing

_IDLE_MS = 10 * 60 * 1000  # after which the process that adds pictures is let go, and its memory with it


class Station(QObject):
    """A child of the window, so that it can still be ended when the window closes."""

    changed = Signal()
    slide_scanned = Signal()  # one that has no case yet, so the watch has paused

    def __init__(self, host: Host) -> None:
        super().__init__(host.widget)
        self._host = host
        self.context = host.project
        self.worker = Worker("camera", self)
        self.arrivals = Arrivals(self.context.session, self)
        self.watch: Watch | None = None
        self._watches: list[Watch] = []  # with those that are stopped, and still wait for a last picture
        self._read_remarks = Counter[Remark]()
        self._case_to_show: CaseKey | None = None  # once it has a field
        self._selected_before: list[int] = []  # when that case was named
        self._has_edited = False  # since then
        self._being_saved = 0  # frames of the live view
        self._idle = QTimer(self, singleShot=True, interval=_IDLE_MS)
        self._idle.timeout.connect(self._rest)
        self.arrivals.changed.connect(self.changed)
        self.arrivals.added.connect(self._added)
        self.changed.connect(self._idle.start)
        self.context.session.project_changed.connect(self.changed)
        self.context.session.saving_changed.connect(self._note_edit)
        self.context.session.destroyed.connect(self.close)
        self._find_waiting_pictures()

    @property
    def open_case(self) -> CaseKey | None:
        return open_case(self._host)

    @property
    def remarks(self) -> list[Remark]:
        return [*self.arrivals.remarks, *(remark for watch in self._watches for remark in watch.remarks)]

    def unread_warnings(self) -> list[Remark]:
        """One that has been read counts anew if it comes again."""
        remarks = Counter(self.remarks)
        self._read_remarks &= remarks
        return [each for each in (remarks - self._read_remarks).elements() if each.is_warning]

    def mark_remarks_as_read(self) -> None:
        self._read_remarks = Counter(self.remarks)
        self.changed.emit()

    @property
    def coming(self) -> int:
        """How many fields are on their way into a case."""
        return self._being_saved + len(self.arrivals.on_their_way)

    def get_ready(self) -> None:
        self.arrivals.get_ready()
        self._idle.start()

    def watch_folder(self, start: "Listing", destination: Destination) -> None:
        self.stop_watching()
        watch = Watch(self._host, self.arrivals, self.worker, start, destination)
        watch.changed.connect(self.changed)
        watch.slide_scanned.connect(self.slide_scanned)
        watch.ended.connect(lambda: self._forget(watch))
        self.watch = watch
        self._watches.append(watch)
        self.changed.emit()

    def stop_watching(self) -> None:
        if watch := self.watch:
            self.watch = None
            watch.stop()

    def take(self, pixels: "Pixels", destination: Destination) -> None:
        """A frame of the live view."""
        from cytoreview.workflows.camera.live import save_frame

        folder = self.context.session.folder

        def saved(picture: Path) -> None:
            self._being_saved -= 1
            self.arrivals.add(picture, destination)

        def failed(error: Exception) -> None:
            self._being_saved -= 1
            self.arrivals.remark(Remark(f"A field was not saved. {explain(error)}"))

        self._being_saved += 1
        self.worker.run(lambda: save_frame(pixels, folder), saved, failed)
        self.changed.emit()

    def show_case(self, key: CaseKey) -> None:
        """A new case opens with its first field, unless the reader has gone back to work on another by then."""
        fields = fields_of(self.context, key)
        if not fields:
            self._case_to_show = key
            self._selected_before = self.context.selection.ids.tolist()
            self._has_edited = False
            return
        self._case_to_show = None
        self._host.action("view:case").trigger()  # which does nothing for a blind reader
        if self.open_case != key:
            self.context.selection.open_image(fields[0].id)
        self.context.selection.case_wanted.emit(key)

    def close(self) -> None:
        """A picture that was on its way stays in the waiting folder, and is offered when the project is next opened."""
        for watch in self._watches:
            watch.thread_of_looks.abandon()
        self.arrivals.runner.close()
        self.worker.close()
        self.setParent(None)
        self.deleteLater()

    def _find_waiting_pictures(self) -> None:
        folder = self.context.session.folder

        def found(pictures: list[Path]) -> None:
            self.arrivals.hold(pictures, "It had joined no case when the project was last closed.")

        self.worker.run(lambda: waiting_pictures(folder), found, ignore)

    def _added(self, field: FieldAdded) -> None:
        image = self.context.session.snapshot.images.get(field.image_id)
        if image is None:
            return
        key = key_of(image)
        self._host.say(f"{image.path.name} has joined {describe_key(key)}, with {counted(field.cells, 'cell')}.")
        if key == self._case_to_show:
            self._case_to_show = None
            if self.open_case == key or not self._is_reader_at_work():
                self.show_case(key)

    def _is_reader_at_work(self) -> bool:
        """Then their next key would land on a cell of the new case."""
        focus = self._host.widget.focusWidget()
        is_typing = focus is not None and focus.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        return is_typing or self._has_edited or self.context.selection.ids.tolist() != self._selected_before

    def _note_edit(self) -> None:
        if self.context.session.unsaved:
            self._has_edited = True

    def _forget(self, watch: Watch) -> None:
        self._watches.remove(watch)
        if self.watch is watch:
            self.watch = None
        watch.deleteLater()
        self.changed.emit()

    def _rest(self) -> None:
        if self.watch or self.coming:
            self._idle.start()
        else:
            self.arrivals.runner.close()


def station_of(host: Host) -> Station:
    station = child_of(host.widget, Station)
    assert station is not None
    return station


def close_station(host: Host) -> None:
    if station := child_of(host.widget, Station):
        station.close()


def open_station(host: Host) -> None:
    close_station(host)
    Station(host)
