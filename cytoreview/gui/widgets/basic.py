"""Small building blocks. Text is always shown as typed, never as markup."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from cytoreview.gui.widgets.theme import colours, icon

STRETCH = None
MAY_NAME_A_PATIENT = "mayNameAPatient"
Part = QWidget | QLayout | int | None  # a number is a gap in pixels
Margins = int | tuple[int, int, int, int]
_FIELDS = (QComboBox, QAbstractSpinBox, QSlider)
_Layout = TypeVar("_Layout", bound=QBoxLayout)
_Widget = TypeVar("_Widget", bound=QWidget)


def text(content: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(content)
    label.setProperty("role", role)
    label.setWordWrap(wrap)
    return label


def section(title: str) -> QLabel:
    return text(title.upper(), "section")


def tooltip(content: str) -> str:
    """Qt guesses whether a tooltip is markup, so it is escaped and marked as such. That also wraps it."""
    if not content:
        return ""
    markup = html.escape(content).replace("\n", "<br>")
    return f"<qt>{markup}</qt>"


def described(widget: _Widget, name: str, hint: str = "") -> _Widget:
    """Name a control that has no caption, for screen readers, and give it a tooltip."""
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip(hint))
    return widget


def set_column_widths(tree: QTreeWidget, *widths: int) -> None:
    for position, width in enumerate(widths):
        tree.setColumnWidth(position, width)


def private(widget: _Widget) -> _Widget:
    """For one that may show a name which the project does not hold yet, and which F12 would therefore not find."""
    widget.setProperty(MAY_NAME_A_PATIENT, True)
    return widget


def table(*headings: str) -> QTreeWidget:
    made = QTreeWidget()
    made.ensurePolished()  # or rows that are added before it is shown lose their padding
    made.setRootIsDecorated(False)
    made.setHeaderLabels(headings)
    made.setAccessibleName(f"Table: {', '.join(filter(None, headings))}")
    return made


def no_mnemonic(content: str) -> str:
    return content.replace("&", "&&")


def button(title: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(no_mnemonic(title))
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the slide or the gallery
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    made.clicked.connect(lambda: on_click())
    return made


class ActionButton(QPushButton):
    """A push button that follows an action's state."""

    def __init__(self, action: QAction, title: str = "", role: str = "") -> None:
        super().__init__(title or action.text())
        self.setProperty("role", role)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(action.toolTip())
        self.setEnabled(action.isEnabled())
        self.clicked.connect(action.trigger)
        action.enabledChanged.connect(self.setEnabled)


def _filled(layout: _Layout, parts: Sequence[Part], spacing: int, margins: Margins) -> _Layout:
    layout.setSpacing(spacing)
    if isinstance(margins, int):
        margins = (margins, margins, margins, margins)
    layout.setContentsMargins(*margins)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def row(*parts: Part, spacing: int = 8, margins: Margins = 0) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing, margins)


def column(*parts: Part, spacing: int = 8, margins: Margins = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margins)


def frame(layout: QLayout, name: str = "") -> QFrame:
    """`name` picks its look from the style sheet."""
    made = QFrame()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def card(*parts: Part, spacing: int = 8) -> QFrame:
    return frame(column(*parts, spacing=spacing, margins=(16, 14, 16, 14)), "card")


class _ScrollArea(QScrollArea):
    """The wheel only scrolls. Qt would let it change whichever field passes under the pointer, such as a diagnosis."""

    def guard(self, field: QWidget) -> None:
        field.installEventFilter(self)
        if field.focusPolicy() == Qt.FocusPolicy.WheelFocus:
            field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, _FIELDS):
            event.ignore()
            return True
        return super().eventFilter(watched, event)


def scrolled(layout: QLayout) -> QScrollArea:
    area = _ScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    content = frame(layout, "scrolled")
    area.setWidget(content)
    for kind in _FIELDS:
        for field in content.findChildren(kind):
            area.guard(field)
    return area


def clear_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


class Meter(QProgressBar):
    """Qt's own bar repaints the whole window's changes at once, and so several times for one key."""

    def setValue(self, value: int) -> None:
        if value != self.value():
            self.setUpdatesEnabled(False)
            super().setValue(value)
            self.setUpdatesEnabled(True)


def restyle(widget: QWidget, sheet: str) -> None:
    """Setting a style sheet is slow, even the same one."""
    if sheet != widget.styleSheet():
        widget.setStyleSheet(sheet)


class PathField(QWidget):
    """A path to type, or to choose with `ask`, which gives "" if nothing is chosen."""

    def __init__(self, name: str, hint: str, ask: Callable[[], str]) -> None:
        super().__init__()
        self.line = described(QLineEdit(placeholderText=hint), name)
        self.setLayout(row(self.line, button("Choose…", lambda: self.line.setText(ask() or self.line.text()))))
        self.setFocusProxy(self.line)

    @property
    def path(self) -> str:
        return self.line.text().strip().strip('"')  # Windows' "Copy as path" adds quotes


class DecimalBox(QDoubleSpinBox):
    """Takes a comma or a point as the decimal mark. Qt would drop the other one, and read 0,25 as 25."""

    def validate(self, typed: str, position: int) -> Any:
        return super().validate(re.sub("[.,]", self.locale().decimalPoint(), typed), position)


class ElidedText(QLabel):
    """One line that gives way when space is short. The tooltip has all of it."""

    def __init__(self, content: str = "", role: str = "", *, keep_end: bool = True) -> None:
        super().__init__()
        self._elision = Qt.TextElideMode.ElideMiddle if keep_end else Qt.TextElideMode.ElideRight
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setText(content)

    def setText(self, content: str) -> None:
        super().setText(content)
        self.setToolTip(tooltip(content))

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), self._elision, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


class Aside(ElidedText):
    """Small words beside a name, which give way before the name does."""

    def __init__(self) -> None:
        super().__init__(role="small", keep_end=False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)


class FoldButton(QPushButton):
    """A link that opens or folds a panel. Its arrow says which."""

    def __init__(self, title: str, toggle: Callable[[], object]) -> None:
        super().__init__(title)
        self.setProperty("role", "link")
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # which puts the arrow after the words
        self.clicked.connect(lambda: toggle())
        self.show_open(False)

    def show_open(self, is_open: bool) -> None:
        self.setIcon(icon("chevron-up" if is_open else "chevron-down", colours().accent_text))


class Banner(QFrame):
    """Warnings, or a plain note, as one line that opens. It hides itself when it has none."""

    def __init__(self, *extra: Part, warns: bool = True, folds: bool = True) -> None:
        """Unless it `folds`, it always shows all, as it should in a dialog."""
        super().__init__()
        if warns:
            self.setObjectName("banner")
            symbol = icon("alert-outline", colours().warning)
        else:
            self.setObjectName("note")
            symbol = icon("information-outline", colours().accent_text)
        sign = QLabel()
        sign.setPixmap(symbol.pixmap(16, 16))
        self._folds = folds
        self._is_open = not folds
        self._messages: list[str] = []
        self._offered: list[QAction] = []
        self.first_line = ElidedText(keep_end=False)
        self.label = text(wrap=True)
        self.label.setContentsMargins(0, 4, 0, 4)
        self.more = FoldButton("More", self._toggle)
        self.remedies = row(spacing=12)
        layout = row(sign, self.first_line, self.label, self.remedies, *extra, self.more, margins=(10, 1, 8, 1))
        layout.setStretchFactor(self.first_line, 1)
        layout.setStretchFactor(self.label, 1)
        self.setLayout(layout)
        self.hide()

    def show_messages(self, messages: Sequence[str], remedies: Sequence[QAction] = ()) -> None:
        """The weightiest first. Each of the `remedies` becomes a button."""
        self._messages = list(messages)
        self.first_line.setText("".join(messages[:1]))
        self.label.setText("\n".join(messages))
        offered = list(dict.fromkeys(remedies))
        if offered != self._offered:
            self._offered = offered
            clear_layout(self.remedies)
            for action in offered:
                self.remedies.addWidget(ActionButton(action, role="link"))
        self._lay_out()
        self.setVisible(bool(messages))

    def resizeEvent(self, event: QEvent) -> None:
        self._lay_out()

    def _toggle(self) -> None:
        self._is_open = not self._is_open
        self.more.show_open(self._is_open)
        self._lay_out()

    def _lay_out(self) -> None:
        self.first_line.setVisible(not self._is_open)
        self.label.setVisible(self._is_open)
        is_cut_short = len(self._messages) > 1 or self.sizeHint().width() > self.width()
        self.more.setVisible(self._folds and (is_cut_short or self._is_open))
        if self._is_open:
            self.more.setText("Less")
        elif len(self._messages) > 1:
            self.more.setText(f"All {len(self._messages)}")
        else:
            self.more.setText("More")


class EmptyState(QWidget):
    """Says why a view has nothing to show, and what to do about it."""

    def __init__(self, icon_name: str, title: str = "", advice: str = "", *buttons: QWidget) -> None:
        super().__init__()
        picture = QLabel()
        picture.setPixmap(icon(icon_name, colours().faint).pixmap(56, 56))
        self.title = text(title, "title")
        self.advice = text(advice, "muted", wrap=True)
        self.advice.setFixedWidth(460)
        for label in (picture, self.title, self.advice):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        centre = column(STRETCH, picture, self.title, self.advice, 6, row(STRETCH, *buttons, STRETCH), STRETCH)
        self.setLayout(row(STRETCH, centre, STRETCH))

    def say(self, title: str, advice: str) -> None:
        self.title.setText(title)
        self.advice.setText(advice)
