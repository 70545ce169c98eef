"""The magnification and the focal plane, beside the image's name."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QMenu, QSlider, QWidget

from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import button, described, frame, row, text
from cytoreview.gui.widgets.keys import with_key

LENSES = (4, 10, 20, 40)


def _short(value: float) -> str:
    return f"{value:.2g}" if value < 10 else f"{value:.0f}"


class LensBar(QWidget):
    def __init__(self, context: Context, canvas: Canvas) -> None:
        super().__init__()
        self._context = context
        self._canvas = canvas
        down = with_key("down", context.actions["focus_down"])
        up = with_key("up", context.actions["focus_up"])
        self.focus = described(
            QSlider(Qt.Orientation.Horizontal), "Focal plane", f"Focus {down}, {up}, or with Ctrl+wheel"
        )
        self.focus.setFixedWidth(80)
        self.focus.setPageStep(1)
        self.focus.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.plane = text(role="small")
        self._focusing = frame(row(self.plane, self.focus, spacing=6))
        self._focusing.hide()
        self.lens = button("", self._offer_lenses, "link")
        self.lens.setFixedWidth(46)
        lenses = ", ".join(with_key(f"{times}×", context.actions[f"lens:{times}"]) for times in LENSES)
        described(
            self.lens,
            "Magnification",
            f"Choose {lenses}. If the pixel size is unknown, the image at 100% is taken to be 40×.",
        )
        self.setLayout(row(self._focusing, self.lens))
        self.focus.valueChanged.connect(context.selection.focus_on)
        canvas.focus_turned.connect(self.turn_focus)
        canvas.box.sigRangeChanged.connect(self.refresh)

    def turn_focus(self, steps: int) -> None:
        self.focus.setValue(self.focus.value() + steps)

    def refresh(self) -> None:
        markers = self._canvas.markers
        plane = self._context.selection.plane
        if markers.image is None or markers.tiles.pyramid is None:
            return
        depth = markers.tiles.pyramid.source.depth
        if markers.image.mpp:
            self.lens.setText(f"{_short(self._canvas.magnification)}×")
        else:
            self.lens.setText(f"{_short(markers.zoom * 100)}%")
        self._focusing.setVisible(depth > 1)
        self.plane.setText(f"Plane {plane + 1} of {depth}")
        with QSignalBlocker(self.focus):
            self.focus.setRange(0, depth - 1)
            self.focus.setValue(plane)

    def _offer_lenses(self) -> None:
        menu = QMenu(self)
        menu.addActions([self._context.actions[f"lens:{times}"] for times in LENSES])
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(self.lens.mapToGlobal(self.lens.rect().bottomLeft()))
