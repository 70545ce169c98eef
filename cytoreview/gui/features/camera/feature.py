"""The File menu's two ways to a microscope's camera."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cytoreview.gui.feature import Command, Feature, Host, Menu, Scene
from cytoreview.gui.features.camera import samples
from cytoreview.gui.features.camera.banner import CameraBanner
from cytoreview.gui.features.camera.capture_dialog import CaptureDialog
from cytoreview.gui.features.camera.live_dialog import LiveDialog
from cytoreview.gui.features.camera.live_feed import LiveFeed
from cytoreview.gui.features.camera.objectives import ObjectiveDialog
from cytoreview.gui.features.camera.station import close_station, open_station, station_of
from cytoreview.gui.features.camera.waiting_dialog import WaitingDialog
from cytoreview.gui.features.camera.watch import Watch
from cytoreview.gui.features.camera.watch_dialog import WatchDialog, next_case_dialog
from cytoreview.gui.tasks.latest import ignore
from cytoreview.review.cases.signed import describe_key
from cytoreview.wording import counted
from cytoreview.workflows.camera.folders import set_aside, set_aside_folder
from cytoreview.workflows.camera.spec import Destination

if TYPE_CHECKING:
    from cytoreview.workflows.camera.watching import Listing


def watch_folder(host: Host) -> None:
    """While a folder is watched, the same key names the next case."""
    station = station_of(host)
    station.get_ready()
    if station.watch:
        _ask_for_next_case(host, station.watch)
    else:
        WatchDialog(host.widget, station, partial(_start_watching, host))


def _start_watching(host: Host, start: "Listing", destination: Destination) -> None:
    station = station_of(host)
    station.watch_folder(start, destination)
    station.show_case(destination.key)
    sentence = f"Each new picture will join {describe_key(destination.key)}."
    if start.pictures:
        sentence += f" The {counted(len(start.pictures), 'picture')} already in the folder will not join it."
    host.say(sentence)


def _ask_for_next_case(host: Host, watch: Watch) -> None:
    station = station_of(host)
    dialog = next_case_dialog(host.widget, station)
    watch.set_choosing(True)

    def answered(is_accepted: int) -> None:
        if station.watch is not watch:
            return
        if not is_accepted:
            watch.set_choosing(False)
            return
        watch.send_to(dialog.destination)
        station.show_case(dialog.destination.key)
        if station.arrivals.waiting:
            place_waiting_pictures(host)

    dialog.finished.connect(answered)


def place_waiting_pictures(host: Host) -> None:
    station = station_of(host)
    arrivals = station.arrivals
    session = host.project.session
    station.get_ready()

    def add(pictures: list[Path], destination: Destination) -> None:
        for picture in pictures:
            arrivals.add(picture, destination)

    def put_aside(pictures: list[Path]) -> None:
        def done(_: None) -> None:
            arrivals.release(pictures)
            host.say(f"Set {counted(len(pictures), 'picture')} aside, in {set_aside_folder(session.folder)}.")

        failed = partial(session.fail, "The pictures were not set aside")
        station.worker.run(lambda: set_aside(session.folder, pictures), done, failed)

    WaitingDialog(host.widget, station, arrivals.waiting, add, put_aside)


def capture(host: Host) -> None:
    station = station_of(host)
    station.get_ready()

    def open_live_view(source: int | Path, destination: Destination) -> None:
        feed = LiveFeed(source)
        feed.start()
        station.show_case(destination.key)
        LiveDialog(host.widget, station, feed, destination)

    CaptureDialog(host.widget, station, open_live_view)


def _open(host: Host) -> None:
    def offer_next_case() -> None:
        if watch := station_of(host).watch:
            _ask_for_next_case(host, watch)

    open_station(host)
    station_of(host).slide_scanned.connect(offer_next_case)


FEATURE = Feature(
    commands=[
        Command("watch_folder", Menu.FILE, 112, "Watch the camera's folder…", watch_folder, "Ctrl+Shift+W"),
        Command("capture", Menu.FILE, 114, "Capture from a USB camera…", capture, "Ctrl+Shift+K"),
    ],
    scenes={
        "watch-folder": Scene([lambda host: WatchDialog(host.widget, station_of(host), ignore)]),
        "next-case": Scene([lambda host: next_case_dialog(host.widget, station_of(host))]),
        "waiting-pictures": Scene([samples.waiting_pictures, samples.fixed_times]),
        "add-objective": Scene([lambda host: ObjectiveDialog(host.widget, host.preferences, ignore)]),
        "capture": Scene([lambda host: CaptureDialog(host.widget, station_of(host), ignore)]),
        "live-view": Scene([samples.live_view]),
    },
    banner=lambda host: CameraBanner(host.widget, station_of(host), partial(place_waiting_pictures, host)),
    on_open=_open,
    on_quit=close_station,
)
