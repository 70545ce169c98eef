"""The line of sliders for brightness, contrast, gamma and white balance."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QSlider

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, Banner, button, column, described, frame, row, text
from cytoreview.imaging.adjustment import UNADJUSTED
from training.stats.calibration import Floats

if TYPE_CHECKING:
    from cytoreview.imaging.source import ImageSource

_REMINDER = "The display is adjusted, for every image. Reset it before you judge how dark a nucleus is."
_STEPS = 40  # to each side of a slider's middle


class _Control(NamedTuple):
    title: str
    hint: str
    most: float  # the factor at the slider's right end. Its left end divides by as much.


_CONTROLS = {
    "brightness": _Control("Brightness", "As a brighter or a dimmer lamp would.", 2.5),
    "contrast": _Control("Contrast", "Spreads the tones apart.", 2.5),
    "gamma": _Control("Gamma", "To the right, it opens up the chromatin of a dark group, and leaves white alone.", 3),
    "red": _Control("Red", "The white balance, from cyan to red.", 1.6),
    "blue": _Control("Blue", "The white balance, from yellow to blue.", 1.6),
}


def _glass_of(source: "ImageSource") -> Floats:
    from cytoreview.imaging.white import white_of

    return white_of(source)


class DisplayBar(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._display = context.display
        self.sliders: dict[str, QSlider] = {}
        layout = row(spacing=6, margins=(12, 4, 12, 5))
        for name, control in _CONTROLS.items():
            slider = described(QSlider(Qt.Orientation.Horizontal), control.title, control.hint)
            slider.setRange(-_STEPS, _STEPS)
            slider.setMaximumWidth(130)
            slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            slider.valueChanged.connect(partial(self._set, name))
            self.sliders[name] = slider
            layout.addWidget(text(control.title))
            layout.addWidget(slider)
            layout.addSpacing(8)
        self.white = button("White balance", self._balance, "slim")
        self.white.setToolTip("Shows the bare glass of the open image without a tint")
        self.reset = button("Reset", lambda: self._display.adjust(UNADJUSTED), "slim")
        remark = text("For display only", "small")
        layout.addLayout(row(self.white, self.reset, STRETCH, remark, button("Close", self.toggle, "link")), 1)
        self._controls = frame(layout, "topBar")
        self._controls.hide()
        reset = button("Reset", lambda: self._display.adjust(UNADJUSTED), "link")
        self.reminder = Banner(button("Adjust", self.toggle, "link"), reset, warns=False)
        self.setLayout(column(self._controls, self.reminder, spacing=0))
        self._display.changed.connect(self._follow)
        self._follow()

    def toggle(self) -> None:
        self._controls.setVisible(self._controls.isHidden())
        self._follow()

    def _set(self, name: str, step: int) -> None:
        factor = _CONTROLS[name].most ** (step / _STEPS)
        self._display.adjust(replace(self._display.adjustment, **{name: factor}))

    def _follow(self) -> None:
        for name, slider in self.sliders.items():
            factor = getattr(self._display.adjustment, name)
            with QSignalBlocker(slider):
                slider.setValue(round(_STEPS * math.log(factor, _CONTROLS[name].most)))
        self.reset.setEnabled(self._display.is_adjusted)
        needs_reminder = self._display.is_adjusted and self._controls.isHidden()
        self.reminder.show_messages([_REMINDER] if needs_reminder else [])

    def _balance(self) -> None:
        selection = self._context.selection

        def balance(glass: Floats) -> None:
            self._display.adjust(self._display.adjustment.balanced_on(glass))

        def failed(message: str) -> None:
            self._context.session.failed.emit("The white balance was not set", message)

        if selection.image:
            self._context.pictures.load_latest(self, selection.image, selection.plane, _glass_of, balance, failed)
