"""Listens for a barcode reader, which types an accession number wherever the keys happen to go.

Its digits would be label keys. So each key waits for a moment, and a run of keys too fast for a hand is a barcode.
"""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QPlainTextEdit, QWidget

_GAP_MS = 40  # a hand takes 60 or more between two keys, and a reader 20 or less
_SHORTEST = 4  # letters
_ENDINGS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)
_KEY_EVENTS = (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress, QEvent.Type.KeyRelease)
_COMMAND_KEYS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier


class BarcodeListener(QObject):
    """Install it as the application's event filter."""

    scanned = Signal(str)

    def __init__(self, window: QWidget, action_for: Callable[[QKeySequence], QAction | None]) -> None:
        super().__init__(window)
        self._window = window
        self._action_for = action_for
        self._held: list[QKeyEvent] = []
        self._is_replaying = False
        self._gap = QTimer(self, singleShot=True, interval=_GAP_MS)
        self._gap.timeout.connect(self._decide)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() not in _KEY_EVENTS or not self._takes(watched, event):
            return False
        if event.type() == QEvent.Type.ShortcutOverride:
            event.accept()  # so that it comes as a key, and runs no command yet
        else:
            self._held.append(event.clone())
            self._gap.start()
        return True

    def _takes(self, watched: QObject, event: QKeyEvent) -> bool:
        if self._is_replaying or not isinstance(watched, QWidget) or watched.window() is not self._window:
            return False
        if isinstance(watched, QLineEdit | QPlainTextEdit | QAbstractSpinBox):
            return False
        if event.modifiers() & _COMMAND_KEYS or event.isAutoRepeat():
            return False
        if event.key() in _ENDINGS:
            return len(self._typed()) >= _SHORTEST
        return bool(event.text()) and event.text().isprintable()

    def _typed(self) -> str:
        presses = [each for each in self._held if each.type() == QEvent.Type.KeyPress]
        return "".join(each.text() for each in presses if each.key() not in _ENDINGS)

    def _decide(self) -> None:
        typed = self._typed()
        held = self._held
        self._held = []
        if len(typed) >= _SHORTEST:
            self.scanned.emit(typed)
            return
        self._is_replaying = True
        try:
            for event in held:
                self._replay(event)
        finally:
            self._is_replaying = False

    def _replay(self, event: QKeyEvent) -> None:
        """As Qt would: to the control if that asks for the key, else to its command, else to the control."""
        target = QApplication.focusWidget() or self._window
        if event.type() == QEvent.Type.KeyPress:
            asking = QKeyEvent(QEvent.Type.ShortcutOverride, event.key(), event.modifiers(), event.text())
            asking.ignore()
            QApplication.sendEvent(target, asking)
            action = self._action_for(QKeySequence(event.keyCombination()))
            if action is None and not event.text().isalpha():  # Shift is no part of a sign that needs it
                action = self._action_for(QKeySequence(event.key()))
            if action and not asking.isAccepted():
                action.trigger()
                return
        QApplication.sendEvent(target, event)
