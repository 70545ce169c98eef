"""The line above every view that says where the camera's pictures are going."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QLabel, QWidget

from cytoreview.gui.features.camera.objectives import ObjectiveChooser
from cytoreview.gui.features.camera.open_case import fields_of
from cytoreview.gui.features.camera.station import Station
from cytoreview.gui.features.camera.watch import Watch
from cytoreview.gui.widgets.basic import ActionButton, ElidedText, button, described, private, restyle, row
from cytoreview.gui.widgets.messages import FindingsDialog
from cytoreview.gui.widgets.theme import colours, icon
from cytoreview.review.cases.signed import describe_key
from cytoreview.wording import counted
from cytoreview.workflows.camera.spec import Remark

_HEIGHT = 32


class CameraBanner(QFrame):
    """It stays after the watch has ended, for as long as a picture waits or a warning is unread."""

    def __init__(self, parent: QWidget, station: Station, place_waiting: Callable[[], object]) -> None:
        super().__init__(parent)
        self._station = station
        self._shown_objective: tuple[str, float | None] | None = None
        context = station.context
        self.setObjectName("cameraBanner")
        self.setFixedHeight(_HEIGHT)
        self._sign = QLabel()
        self.headline = private(ElidedText(role="strong", keep_end=False))
        self.details = private(ElidedText(role="muted"))
        self.waiting = button("Place waiting pictures…", place_waiting, "link")
        self.remarks = button("Notes…", self._show_remarks, "link")
        self.show_case = button("Open its case", self._show_case, "link")
        self.objective = ObjectiveChooser(context.preferences)
        self.next_case = ActionButton(context.actions["watch_folder"], "Next case…", "link")
        self.stop = described(button("Stop", station.stop_watching, "link"), "Stop watching")
        self.dismiss = described(button("Hide", station.mark_remarks_as_read, "link"), "Hide the camera's warnings")
        controls = (self.waiting, self.remarks, self.show_case, self.objective, self.next_case, self.stop, self.dismiss)
        links = row(*controls, spacing=18)
        layout = row(self._sign, self.headline, self.details, 10, links, margins=(12, 0, 14, 0))
        layout.setStretchFactor(self.details, 1)
        self.setLayout(layout)
        self.objective.activated.connect(self._change_objective)
        station.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        station = self._station
        watch = station.watch
        waiting = len(station.arrivals.waiting)
        remarks = station.remarks
        warnings = station.unread_warnings()
        self.setVisible(bool(watch or waiting or warnings or station.coming))
        if self.isHidden():
            return
        self.waiting.setVisible(waiting > 0)
        self.waiting.setText(f"Place {counted(waiting, 'waiting picture')}…")
        self.remarks.setVisible(bool(remarks))
        if warnings:
            self.remarks.setText(f"{counted(len(warnings), 'warning')}…")
        else:
            self.remarks.setText(f"{counted(len(remarks), 'note')}…")
        for control in (self.objective, self.next_case, self.stop):
            control.setVisible(watch is not None)
        self.dismiss.setVisible(bool(warnings) and watch is None)
        self.show_case.setVisible(watch is not None and self._is_out_of_sight(watch))
        if watch:
            self._show_watch(watch)
        else:
            self._show_what_is_left(waiting, warnings)
        if warnings:
            self.details.setText(warnings[-1].sentence)
        is_held_up = watch is not None and (watch.pause in ("signed", "away", "scanned") or not watch.is_reachable)
        self._tint(needs_attention=bool(is_held_up or waiting or warnings))

    def _show_watch(self, watch: Watch) -> None:
        destination = watch.destination
        case = describe_key(destination.key)
        fields = counted(len(fields_of(self._station.context, destination.key)), "field")
        self.show_case.setText("Go on with the last case" if watch.scanned else "Open its case")
        if watch.pause == "scanned":
            self._say(f"Paused: {watch.scanned} was scanned", "New pictures wait until you name its case.")
        elif watch.pause == "signed":
            self._say(f"Paused: {case} is signed", "New pictures wait until you name the next case.")
        elif watch.pause == "away":
            self._say(f"Paused: the camera is set to {case}", "Another case is open, so new pictures wait.")
        elif not watch.is_reachable:
            self._say(f"The camera's folder is out of reach · {case} has {fields}", f"Still trying {watch.folder}")
        else:
            self._say(f"Pictures join {case} · {fields}", self._describe_activity(watch))
        if (destination.objective, destination.mpp) != self._shown_objective:  # filling it anew would close its list
            self._shown_objective = (destination.objective, destination.mpp)
            self.objective.show_objective(destination.objective)

    def _describe_activity(self, watch: Watch) -> str:
        if self._station.coming:
            return f"Finding the cells of {counted(self._station.coming, 'more field')}…"
        if watch.being_written:
            return f"Waiting for {watch.being_written[0]} to be saved whole…"
        return f"Watching {watch.folder}"

    def _show_what_is_left(self, waiting: int, warnings: list[Remark]) -> None:
        if waiting:
            self._say("Not every picture from the camera has joined a case", "")
        elif warnings:
            self._say("From the camera", "")
        else:
            self._say(f"Finding the cells of {counted(self._station.coming, 'field')}…", "")

    def _say(self, headline: str, details: str) -> None:
        self.headline.setText(headline)
        self.details.setText(details)

    def _tint(self, *, needs_attention: bool) -> None:
        theme = colours()
        if needs_attention:
            ground = theme.warning_soft
            sign = icon("alert-outline", theme.warning)
        else:
            ground = theme.accent_soft
            sign = icon("microscope", theme.accent_text)
        self._sign.setPixmap(sign.pixmap(18, 18))
        sheet = f"#cameraBanner {{ background: {ground}; border-bottom: 1px solid {theme.border}; }}"
        restyle(self, sheet + " #cameraBanner QComboBox { padding: 2px 8px; }")

    def _is_out_of_sight(self, watch: Watch) -> bool:
        context = self._station.context
        key = watch.destination.key
        return watch.pause in ("away", "scanned") or (self._station.open_case != key and bool(fields_of(context, key)))

    def _show_case(self) -> None:
        if watch := self._station.watch:
            watch.send_to(watch.destination)
            self._station.show_case(watch.destination.key)

    def _change_objective(self) -> None:
        if watch := self._station.watch:
            watch.set_objective(self.objective.objective, self.objective.mpp)

    def _show_remarks(self) -> None:
        remarks = sorted(self._station.remarks, key=lambda remark: not remark.is_warning)
        self._station.mark_remarks_as_read()
        summary = "These files were left out, or need a second look. Nothing in the camera's own folder was changed."
        FindingsDialog(self, "From the camera", summary, [each.sentence for each in remarks])
