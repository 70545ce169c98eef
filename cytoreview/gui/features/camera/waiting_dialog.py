"""Shows the pictures that have joined no case, and asks whose they are."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QImage, QKeyEvent, QPixmap
from PySide6.QtWidgets import QDialogButtonBox, QTreeWidgetItem, QWidget

from cytoreview.gui.features.camera.destination_dialog import DestinationDialog
from cytoreview.gui.features.camera.live_picture import as_image
from cytoreview.gui.features.camera.station import Station
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import private, set_column_widths, table, text, tooltip
from cytoreview.gui.widgets.theme import colours
from cytoreview.wording import counted, local_time
from cytoreview.workflows.camera.spec import Destination

_THUMBNAIL = QSize(88, 66)
_ABOUT = "They have joined no case, since it is not certain whose they are. Tick those of one case, and name it."


def _preview(path: Path) -> tuple[QImage, str]:
    """A thumbnail, and when the picture came."""
    from cytoreview.imaging.opening import open_image

    came = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return as_image(open_image(path).overview(2 * _THUMBNAIL.width())), local_time(came.isoformat())


class WaitingDialog(DestinationDialog):
    def __init__(
        self,
        parent: QWidget,
        station: Station,
        reasons: Mapping[Path, str],
        on_add: Callable[[list[Path], Destination], object],
        on_set_aside: Callable[[list[Path]], object],
    ) -> None:
        # No case is filled in, since the camera's may be the next patient's by now.
        super().__init__(parent, station.context, "Whose pictures are these?", "Add", None)
        self.cancel_button.setText("Later")
        self.set_aside = self.buttons.addButton("Set aside", QDialogButtonBox.ButtonRole.ResetRole)
        self.set_aside.setAutoDefault(False)
        self.set_aside.setToolTip(tooltip("They join no case, and are kept in the project's folder."))
        self.pictures = private(table("Picture", "Came", "Why it waits"))
        self.pictures.setIconSize(_THUMBNAIL)
        self.pictures.setWordWrap(True)
        self.pictures.setFixedHeight(200)
        set_column_widths(self.pictures, 230, 130)
        self._items = {path: self._add_row(path, reason) for path, reason in reasons.items()}
        first_reason = next(iter(reasons.values()), "")
        for path, item in self._items.items():
            if reasons[path] != first_reason:  # it may well be another case's
                item.setCheckState(0, Qt.CheckState.Unchecked)
        self.pictures.itemChanged.connect(self.check)
        self.accepted.connect(lambda: on_add(self.ticked, self.destination))
        self.set_aside.clicked.connect(lambda: on_set_aside(self.ticked))
        self.set_aside.clicked.connect(self.reject)
        self.add_destination_rows()
        self.present(text(_ABOUT, "muted", wrap=True), self.pictures, 4, self.form, width=760)
        self.focus_on_patient()

    @property
    def ticked(self) -> list[Path]:
        return [path for path, item in self._items.items() if item.checkState(0) == Qt.CheckState.Checked]

    @property
    def is_complete(self) -> bool:
        return bool(self.ticked) and super().is_complete

    def check(self) -> None:
        super().check()
        self.accept_button.setText(f"Add {counted(len(self.ticked), 'picture')}")
        self.set_aside.setEnabled(bool(self.ticked))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """A barcode ends with Enter, and must not make a patient of itself."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.is_complete and not self.is_patient_known:
            self.about_case.setText("The project does not know this patient. If the id is right, click Add.")
        else:
            super().keyPressEvent(event)

    def _add_row(self, path: Path, reason: str) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.pictures, [path.name, "", reason])
        item.setCheckState(0, Qt.CheckState.Checked)
        item.setToolTip(2, tooltip(reason))
        blank = QPixmap(_THUMBNAIL)
        blank.fill(QColor(colours().border))
        item.setIcon(0, blank)

        def show(preview: tuple[QImage, str]) -> None:
            thumbnail, came = preview
            item.setIcon(0, QPixmap.fromImage(thumbnail))
            item.setText(1, came)

        latest(self, self._context.pictures.worker, partial(_preview, path), show, topic=str(path))
        return item
