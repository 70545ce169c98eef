"""The camera's dialogs for screenshots, with the project's own images in place of a camera's."""

import math
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from cytoreview.gui.feature import Host
from cytoreview.gui.features.camera.live_dialog import LiveDialog
from cytoreview.gui.features.camera.live_feed import LiveFeed, frame_of
from cytoreview.gui.features.camera.station import station_of
from cytoreview.gui.features.camera.waiting_dialog import WaitingDialog
from cytoreview.gui.tasks.latest import ignore
from cytoreview.wording import local_time
from cytoreview.workflows.camera.spec import Destination

if TYPE_CHECKING:
    from cytoreview.imaging.source import ImageSource

_CAMERA_WIDTH = 1600  # pixels


def waiting_pictures(host: Host) -> None:
    images = list(host.project.session.snapshot.images.values())[:2]
    reasons = {
        image.path: "It came while P017 (specimen U-204) was open. The camera was set to P016 (specimen U-203)."
        for image in images
    }
    WaitingDialog(host.widget, station_of(host), reasons, ignore, ignore)


def fixed_times(host: Host) -> None:
    """A file's own time differs between two copies of a project."""
    for dialog in host.widget.findChildren(WaitingDialog):
        for picture in dialog.pictures.findItems("", Qt.MatchFlag.MatchContains):
            picture.setText(1, local_time("2026-01-15T09:30:00+00:00"))


def live_view(host: Host) -> None:
    from cytoreview.analysis.focus_meter import FocusMeter

    image = host.project.selection.image
    if image is None:
        return
    feed = LiveFeed(0)  # which is never started
    dialog = LiveDialog(host.widget, station_of(host), feed, Destination(image.patient or "P017", image.specimen or ""))

    def show(source: "ImageSource") -> None:
        feed.frame = frame_of(source.overview(_CAMERA_WIDTH), FocusMeter(), math.inf)
        dialog.show_newest_frame()

    host.project.pictures.load_source(image, 0, show, ignore)
