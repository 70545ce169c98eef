"""Choosing an objective from the remembered list, and adding one to it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QHBoxLayout, QLineEdit, QWidget

from cytoreview.gui.state.cameras import remember_camera, remembered_cameras
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.widgets.basic import button, described, row, text
from cytoreview.gui.widgets.fields import PixelSizeBox
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.edit import MPP_RANGE
from cytoreview.project.paths import reading_order

_LAST_CHOSEN = "last_objective"
_ABOUT = (
    "The pixel size belongs to one objective on one camera, at one resolution. At 40× it is about 0.09 to 0.17 µm. "
    "Your camera's program shows it once it is calibrated. Or photograph a stage micrometer, and draw along it under "
    "Project, Set the pixel size."
)


class ObjectiveDialog(Dialog):
    def __init__(self, parent: QWidget, preferences: Preferences, on_added: Callable[[str], object]) -> None:
        super().__init__(parent, "Add an objective", "Remember it")
        self._preferences = preferences
        self.name = QLineEdit(placeholderText="Such as: 40×, room 2")
        self.mpp = PixelSizeBox("Not given yet")
        self.hint = text(role="small", wrap=True)
        form = QFormLayout()
        form.addRow("Name", self.name)
        form.addRow("Pixel size", self.mpp)
        self.name.textChanged.connect(self._check)
        self.mpp.valueChanged.connect(self._check)
        self.accepted.connect(self._remember)
        self.accepted.connect(lambda: on_added(self.name.text().strip()))
        self._check()
        self.present(text(_ABOUT, "muted", wrap=True), form, self.hint)
        self.name.setFocus()

    def _check(self) -> None:
        name = self.name.text().strip()
        self.accept_button.setEnabled(bool(name) and self.mpp.value() >= MPP_RANGE[0])
        earlier = remembered_cameras(self._preferences).get(name)
        self.hint.setText(f"This replaces its {earlier:g} µm per pixel, for new fields only." if earlier else "")

    def _remember(self) -> None:
        remember_camera(self._preferences, self.name.text().strip(), self.mpp.mpp)


class ObjectiveChooser(QComboBox):
    """It starts at the one that was chosen last."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        described(self, "Objective", "Change it whenever you turn to another objective. Sizes in µm depend on it.")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.show_objective(preferences.get(_LAST_CHOSEN))
        self.activated.connect(lambda: preferences.set(_LAST_CHOSEN, self.objective))

    @property
    def objective(self) -> str:
        return str(self.currentData())

    @property
    def mpp(self) -> float | None:
        return remembered_cameras(self._preferences).get(self.objective)

    def show_objective(self, name: str) -> None:
        objectives = remembered_cameras(self._preferences)
        self.clear()
        for each in sorted(objectives, key=reading_order):
            self.addItem(f"{each} · {objectives[each]:g} µm per pixel", each)
        self.addItem("Pixel size not known", "")
        self.setCurrentIndex(self.findData(name if name in objectives else ""))

    def with_add_button(self) -> QHBoxLayout:
        self.add_button = button("Add…", lambda: ObjectiveDialog(self, self._preferences, self._choose))
        layout = row(self, described(self.add_button, "Add an objective"))
        layout.setStretch(0, 1)
        return layout

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel that was meant for the picture must not change the scale of the next field."""
        event.ignore()

    def _choose(self, name: str) -> None:
        self.show_objective(name)
        self.activated.emit(self.currentIndex())
        self.setFocus()
