"""The small buttons of a view's top bar. Each shows a picture, and says in its tooltip what it does."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt, SignalInstance
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QMenu, QToolButton

from cytoreview.gui.widgets.basic import described
from cytoreview.gui.widgets.theme import icon


class ToolButton(QToolButton):
    def __init__(self, picture: str, name: str, hint: str = "") -> None:
        super().__init__()
        described(self, name, hint or name)
        self.setIcon(icon(picture))
        self.setIconSize(QSize(18, 18))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)


class ActionTool(ToolButton):
    def __init__(self, action: QAction, picture: str) -> None:
        super().__init__(picture, action.iconText().rstrip("…"), action.toolTip())
        self.setEnabled(action.isEnabled())
        self.clicked.connect(action.trigger)
        action.enabledChanged.connect(self.setEnabled)


class SwitchTool(ActionTool):
    """It is lit for as long as `is_on` holds, which is asked again at each `changed`."""

    def __init__(self, action: QAction, picture: str, is_on: Callable[[], bool], changed: SignalInstance) -> None:
        super().__init__(action, picture)
        self._is_on = is_on
        self.setCheckable(True)
        changed.connect(self._follow)
        self._follow()

    def nextCheckState(self) -> None:
        pass

    def _follow(self) -> None:
        self.setChecked(self._is_on())


class MenuTool(ToolButton):
    def __init__(self, picture: str, name: str, actions: Sequence[QAction]) -> None:
        super().__init__(picture, name)
        menu = QMenu(self)
        menu.addActions(list(actions))
        self.setMenu(menu)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)


def divider() -> QFrame:
    """Between two sets of tools."""
    line = QFrame()
    line.setObjectName("divider")
    line.setFixedSize(9, 18)
    return line
