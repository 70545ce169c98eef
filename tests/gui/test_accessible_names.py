"""A screen reader can name every control that takes the keyboard."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QDialog, QLabel, QWidget

from cytoreview.gui.actions import VIEWS
from tests.small_projects import picture

DIALOGS = (
    "new",
    "keys",
    "assign_patients",
    "pixel_size",
    "crop_size",
    "find",
    "brush",
    "history",
    "auto_train",
    "export_annotations",
)


def ancestors(widget):
    while widget := widget.parentWidget():
        yield widget


def unnamed(root):
    """A caption counts only if it is tied to its control. A list's present choice is not a name."""
    captioned = {label.buddy() for label in root.findChildren(QLabel) if label.text()}
    found = set()
    for widget in root.findChildren(QWidget):
        if isinstance(widget, QLabel):  # named by whatever it comes to say
            continue
        is_part = any(isinstance(each, QComboBox | QAbstractSpinBox | QAbstractItemView) for each in ancestors(widget))
        if widget.focusPolicy() == Qt.FocusPolicy.NoFocus or widget.focusProxy() or is_part:
            continue
        if not (
            widget.accessibleName() or widget in captioned or (isinstance(widget, QAbstractButton) and widget.text())
        ):
            owner = next(each for each in ancestors(widget) if type(each).__module__.startswith("cytoreview"))
            name = next((name for name, value in vars(owner).items() if value is widget), "?")
            found.add(f"{type(owner).__module__}: {type(owner).__name__}.{name}, a {type(widget).__name__}")
    return found


def test_every_control_has_a_name(app, labelled_project, tmp_path):
    found = unnamed(app.window)
    app.open(labelled_project).press("Right")
    for name in DIALOGS:
        app.menu(name)
        found |= unnamed(dialog := app.dialog(QDialog))
        dialog.reject()
    app.drop(picture(tmp_path / "field.png", 0))
    found |= unnamed(dialog := app.dialog(QDialog))
    dialog.reject()
    for view in VIEWS:
        getattr(app.views, view)  # builds it, with the controls that are hidden for now
    found |= unnamed(app.window)
    assert not found, "\n".join(sorted(found))
