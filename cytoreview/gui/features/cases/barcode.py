"""Listens for a barcode reader, which types an accession number wherever the keys happen to go.

Its digits would be label keys. So a key that starts some accession waits for a moment, and if more follow too fast for
a hand, and then Enter, they are a barcode. No other key waits.
"""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.project.details import Details, plain_accession

_GAP_MS = 40  # a hand takes 60 or more between two keys, and a reader 20 or less
_SHORTEST = 4  # letters
_SHORTEST_WITHOUT_ENTER = 7
_ENDINGS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)
_KEY_EVENTS = (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress, QEvent.Type.KeyRelease)
_COMMAND_KEYS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier


class BarcodeListener(QObject):
    scanned = Signal(str)

    def __init__(self, window: QWidget, context: Context) -> None:
        super().__init__(context.session)
        self._window = window
        self._context = context
        self._details: Details | None = None
        self._first_letters: set[str] = set()  # of its accessions
        self._held: list[QKeyEvent] = []
        self._is_replaying = False
        self._gap = QTimer(self, singleShot=True, interval=_GAP_MS)
        self._gap.timeout.connect(self._decide)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow_focus)
        self._follow_focus(None, application.focusWidget())

    def _follow_focus(self, earlier: QWidget | None, now: QWidget | None) -> None:
        """Filtering every event of the application instead would slow the whole window."""
        if earlier:
            earlier.removeEventFilter(self)
        # In a line, such as the worklist's search box, a scan is meant to be typed.
        if now and now.window() is self._window and not isinstance(now, QLineEdit):
            now.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() not in _KEY_EVENTS or not self._takes(event):
            return False
        if event.type() == QEvent.Type.ShortcutOverride:
            event.accept()  # so that it comes as a key, and runs no command yet
        else:
            self._held.append(QKeyEvent(event.type(), event.key(), event.modifiers(), event.text()))
            self._gap.start()
        return True

    def _takes(self, event: QKeyEvent) -> bool:
        if self._is_replaying or event.modifiers() & _COMMAND_KEYS or event.isAutoRepeat():
            return False
        if self._held:
            return event.key() in _ENDINGS or bool(event.text())
        return event.type() != QEvent.Type.KeyRelease and self._starts_an_accession(event.text())

    def _starts_an_accession(self, letter: str) -> bool:
        details = self._context.session.snapshot.details
        if details is not self._details:
            self._details = details
            self._first_letters = {plain_accession(each.accession)[:1] for each in details.specimens.values()} - {""}
        return letter.casefold() in self._first_letters

    def _decide(self) -> None:
        held = self._held
        self._held = []
        presses = [each for each in held if each.type() == QEvent.Type.KeyPress]
        typed = "".join(each.text() for each in presses if each.key() not in _ENDINGS)
        has_ending = any(each.key() in _ENDINGS for each in presses)
        # Some readers send no Enter.
        if len(typed) >= _SHORTEST and (has_ending or len(typed) >= _SHORTEST_WITHOUT_ENTER):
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

    def _action_for(self, key: QKeySequence) -> QAction | None:
        return next(
            (each for each in self._context.actions.values() if each.isEnabled() and key in each.shortcuts()), None
        )
