"""A picture of the window as it is, with everything covered that could name a patient."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, count

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QDialog,
    QGraphicsTextItem,
    QGraphicsView,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
    QTreeWidget,
    QWidget,
)

from cytoreview.errors import explain
from cytoreview.gui.feature import Host
from cytoreview.gui.widgets.basic import MAY_NAME_A_PATIENT
from cytoreview.gui.widgets.id_list import IdList
from cytoreview.gui.widgets.messages import show_error
from cytoreview.gui.widgets.saving import save_picture
from cytoreview.gui.widgets.theme import colours

_A_FILE = re.compile(r"[\\/]\S*[\\/]|[a-z]:[\\/]|\w\.[a-z][a-z0-9]{1,11}\b")
_SHADE = QColor(0, 0, 0, 70)
_SHORT = 3  # an id up to this long counts only as a whole word


def save_private_screenshot(host: Host) -> None:
    folder = host.project.session.folder / "screenshots"
    stamp = f"{datetime.now():%Y-%m-%d_%H%M%S}"
    picture = covered_picture(host)
    try:
        names = chain([f"{stamp}.png"], (f"{stamp}_{number}.png" for number in count(2)))
        path = next(folder / name for name in names if not (folder / name).exists())
        save_picture(picture, path, durable=False)
    except OSError as error:
        show_error(host.widget, "The screenshot was not saved", explain(error))
    else:
        host.say(f"Saved without patient ids: {path}")


def covered_picture(host: Host) -> QPixmap:
    """Whole lines and rows are covered, because a name that is cut short to fit would escape a closer search."""
    window = host.widget
    secrets = _secrets(host)
    picture = _covered(window, secrets)
    with QPainter(picture) as painter:
        for dialog in window.findChildren(QDialog):
            if dialog.isVisible():
                place = QRect(dialog.rect())
                place.moveCenter(window.rect().center())
                painter.fillRect(window.rect(), _SHADE)
                painter.drawPixmap(place.topLeft(), _covered(dialog, secrets))
    return picture


def _covered(top: QWidget, secrets: set[str]) -> QPixmap:
    picture = top.grab()
    with QPainter(picture) as painter:
        for widget in top.findChildren(QWidget):
            if widget.isVisible() and widget.window() is top and _may_name_someone(widget, secrets):
                for area in _areas(widget):
                    painter.fillRect(area.translated(widget.mapTo(top, QPoint())), QColor(colours().faint))
    return picture


def _secrets(host: Host) -> set[str]:
    session = host.project.session
    found = {session.folder.name}
    for image in session.snapshot.images.values():
        found |= {image.patient or "", image.specimen or "", image.path.name}
    for key, record in host.project.signatures.all_records.items():  # a signed case outlives its images
        found |= {*key, record.notes.amendment}
    details = session.snapshot.details
    found |= {patient.name for patient in details.patients.values()}
    for key, specimen in details.specimens.items():
        found |= {*key, specimen.accession}
    return {each.casefold() for each in found if each}


def _may_name_someone(widget: QWidget, secrets: set[str]) -> bool:
    if widget.property(MAY_NAME_A_PATIENT):
        return True
    match widget:
        case IdList():
            return True
        case QLineEdit():  # whatever was typed
            return bool(widget.text()) and not isinstance(widget.parent(), QAbstractSpinBox | QComboBox)
        case QPlainTextEdit() | QTextEdit():
            return bool(widget.toPlainText())
    shown = "\n".join(_texts(widget)).casefold()
    return bool(_A_FILE.search(shown)) or any(_mentions(shown, each) for each in secrets)


def _mentions(shown: str, secret: str) -> bool:
    if secret not in shown:
        return False
    return len(secret) > _SHORT or bool(re.search(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", shown))


def _texts(widget: QWidget) -> Iterator[str]:
    match widget:
        case QLabel() | QAbstractButton():
            yield widget.text()
        case QComboBox():
            yield widget.currentText()
        case QTreeWidget():
            for item in widget.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive):
                yield from map(item.text, range(item.columnCount()))
        case QGraphicsView() if scene := widget.scene():
            yield from (each.toPlainText() for each in scene.items() if isinstance(each, QGraphicsTextItem))


def _areas(widget: QWidget) -> list[QRect]:
    """In a list, a bar for each row."""
    if not isinstance(widget, IdList):
        return [widget.visibleRegion().boundingRect()]
    room = widget.viewport().rect()
    step = widget.row_size.height()
    rows = {widget.indexAt(QPoint(1, y)).row() for y in (*range(0, room.height(), step), room.bottom())} - {-1}
    bars = (widget.visualRect(widget.model().index(row, 0)).adjusted(6, 2, -4, -2) & room for row in rows)
    return [bar.translated(widget.viewport().pos()) for bar in bars]
