"""The live view of a USB camera, in which one key takes a field."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence, QPixmap, QShortcut
from PySide6.QtWidgets import QBoxLayout, QLabel, QWidget

from cytoreview.gui.features.camera.live_feed import Frame, LiveFeed
from cytoreview.gui.features.camera.live_picture import FocusBar, LivePicture
from cytoreview.gui.features.camera.objectives import ObjectiveChooser
from cytoreview.gui.features.camera.open_case import fields_of
from cytoreview.gui.features.camera.station import Station
from cytoreview.gui.widgets.basic import STRETCH, button, column, frame, private, row, section, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.review.cases.signed import describe_key
from cytoreview.wording import counted
from cytoreview.workflows.camera.spec import Destination

if TYPE_CHECKING:
    from cytoreview.analysis.focus_meter import Focus

_REFRESH_MS = 30
_STALE_SECONDS = 3  # after which the last frame may no longer be what lies under the objective
_PANEL_WIDTH = 264
_THUMBNAIL_HEIGHT = 96
_SHARE_OF_THE_WINDOW = 0.85


def _describe_focus(focus: "Focus") -> str:
    if not focus.sharpness:
        return "There is nothing to focus on."
    if focus.is_good:
        return "As sharp as this field has been."
    if focus.is_at_its_best:
        return "It looks soft. Turn the focus both ways."
    return "It has been sharper. Turn the focus back until the bar reaches the mark."


class LiveDialog(Dialog):
    def __init__(self, parent: QWidget, station: Station, feed: LiveFeed, destination: Destination) -> None:
        super().__init__(parent, f"Live view for {describe_key(destination.key)}", "Done", can_cancel=False)
        private(self.heading)
        self._station = station
        self._feed = feed
        self._destination = destination
        self._shown: Frame | None = None
        self._earlier_remarks = len(station.arrivals.remarks)
        self._earlier_waiting = set(station.arrivals.waiting)
        self.picture = LivePicture()
        self.picture.show_message("Opening the camera…")
        self.focus_bar = FocusBar()
        self.focus_words = text(role="small")
        self.objective = ObjectiveChooser(station.context.preferences)
        self.objective.show_objective(destination.objective)
        self.resolution = text(role="small")
        self.take_button = button("Take this field (Space)", self.take, "primary")
        self.take_button.setEnabled(False)
        self.count = text(role="figure")
        self.progress = text(role="small")
        self.last_taken = QLabel()
        self.trouble = private(text(role="danger", wrap=True))
        QShortcut(QKeySequence(Qt.Key.Key_Space), self, self.take, autoRepeat=False)
        self._clock = QTimer(self, interval=_REFRESH_MS)
        self._clock.timeout.connect(self.show_newest_frame)
        self._clock.start()
        station.changed.connect(self._show_progress)
        self.finished.connect(feed.stop)
        self.destroyed.connect(feed.stop)
        self._show_progress()
        self._lay_out()
        self.resize(self.size().expandedTo(parent.size() * _SHARE_OF_THE_WINDOW))

    def take(self) -> None:
        """The frame that is on the screen."""
        taken = self._shown
        if taken is None:
            return
        destination = replace(self._destination, objective=self.objective.objective, mpp=self.objective.mpp)
        self._station.take(taken.pixels, destination)
        thumbnail = taken.preview.scaledToHeight(_THUMBNAIL_HEIGHT, Qt.TransformationMode.SmoothTransformation)
        self.last_taken.setPixmap(QPixmap.fromImage(thumbnail))

    def show_newest_frame(self) -> None:
        newest = self._feed.frame
        if self._feed.problem:
            self._show_no_frame(self._feed.problem)
        elif newest and time.monotonic() - newest.time > _STALE_SECONDS:
            self._show_no_frame("The camera is sending no pictures. Check its cable.")
        elif newest and newest is not self._shown:
            self._show_frame(newest)

    def _lay_out(self) -> None:
        panel = frame(
            column(
                column(section("Focus"), self.focus_bar, self.focus_words, spacing=4),
                column(section("Objective"), self.objective.with_add_button(), self.resolution, spacing=4),
                self.take_button,
                column(section("In this case"), self.count, self.progress, self.last_taken, spacing=4),
                self.trouble,
                STRETCH,
                spacing=16,
            )
        )
        panel.setFixedWidth(_PANEL_WIDTH)
        body = row(self.picture, panel, spacing=20)
        body.setStretch(0, 1)
        self.present(body, width=1000)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.setStretchFactor(body, 1)
        self.accept_button.setAutoDefault(False)
        self.accept_button.setDefault(False)  # taking a field is what this dialog is for
        self.picture.setFocus()

    def _show_frame(self, newest: Frame) -> None:
        self._shown = newest
        height, width = newest.pixels.shape[:2]
        focus = newest.focus
        self.picture.mpp = self.objective.mpp
        self.picture.show_frame(newest.preview, width)
        self.focus_bar.show_focus(focus.sharpness, focus.best, is_good=focus.is_good)
        self.focus_words.setText(_describe_focus(focus))
        self.resolution.setText(f"The camera gives {width} × {height} pixels.")
        self.take_button.setEnabled(True)

    def _show_no_frame(self, message: str) -> None:
        self._shown = None
        self.picture.show_message(message)
        self.focus_bar.show_focus(0, 0, is_good=False)
        self.focus_words.clear()
        self.take_button.setEnabled(False)

    def _show_progress(self) -> None:
        arrivals = self._station.arrivals
        self.count.setText(counted(len(fields_of(self._station.context, self._destination.key)), "field"))
        coming = self._station.coming
        self.progress.setText(f"Finding the cells of {counted(coming, 'more field')}…" if coming else "")
        troubles = [each.sentence for each in arrivals.remarks[self._earlier_remarks :]]
        troubles += [
            f"{path.name} has not joined the case. {reason}"
            for path, reason in arrivals.waiting.items()
            if path not in self._earlier_waiting
        ]
        self.trouble.setText(troubles[-1] if troubles else "")
