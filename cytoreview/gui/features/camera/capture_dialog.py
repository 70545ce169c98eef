"""Asks which camera to open, and for which case."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFileDialog, QWidget

from cytoreview.gui.features.camera.destination_dialog import DestinationDialog
from cytoreview.gui.features.camera.station import Station
from cytoreview.gui.widgets.basic import button, described, row, text
from cytoreview.workflows.camera.spec import Destination

_LAST_CAMERA = "usb_camera"
_CAMERAS = 4  # the system numbers them, and tells OpenCV no names
_VIDEOS = "Videos (*.avi *.mp4 *.mkv *.mov *.wmv);;All files (*)"
_ABOUT = (
    "For a camera that works as a webcam does. A laptop's own is usually number 1, and the microscope's then number 2. "
    "Close the camera's own program first."
)


class CaptureDialog(DestinationDialog):
    def __init__(
        self, parent: QWidget, station: Station, on_accept: Callable[[int | Path, Destination], object]
    ) -> None:
        context = station.context
        super().__init__(parent, context, "Capture from a USB camera", "Open the live view", station.open_case)
        self._preferences = context.preferences
        self._video: Path | None = None
        self.camera = described(QComboBox(), "Camera")
        self.camera.addItems([f"Camera {number + 1}" for number in range(_CAMERAS)])
        self.camera.setCurrentText(self._preferences.get(_LAST_CAMERA))
        self.video = button("Use a video…", self._choose_video)
        cameras = row(self.camera, self.video)
        cameras.setStretch(0, 1)
        self.form.addRow("Camera", cameras)
        self.add_destination_rows()
        self.accepted.connect(lambda: self._preferences.set(_LAST_CAMERA, self.camera.currentText()))
        self.accepted.connect(lambda: on_accept(self.source, self.destination))
        self.present(text(_ABOUT, "muted", wrap=True), 4, self.form, width=600)
        self.focus_on_patient()

    @property
    def source(self) -> int | Path:
        if self._video and self.camera.currentIndex() == _CAMERAS:
            return self._video
        return self.camera.currentIndex()

    def _choose_video(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "A video in place of a camera", "", _VIDEOS)
        if name:
            self._video = Path(name)
            self.camera.removeItem(_CAMERAS)
            self.camera.addItem(f"The video {self._video.name}")
            self.camera.setCurrentIndex(_CAMERAS)
            self.focus_on_patient()
