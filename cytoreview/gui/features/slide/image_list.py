"""The project's images, each with how far its labelling has come."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QFrame, QLineEdit

from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import LIST
from cytoreview.gui.widgets.basic import Meter, column, section, text
from cytoreview.gui.widgets.id_list import IdList, draw_share
from cytoreview.gui.widgets.keys import with_key
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS
from cytoreview.review.patients import describe_patient


def _searched_text(image: Image) -> str:
    return f"{image.name} {image.patient or ''}".casefold()


class ImageList(QFrame):
    panel = LIST

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._session = context.session
        self._selection = context.selection
        self._others = NO_IDS  # the cells of other types, which nobody is asked to label
        self._set_aside: dict[int, int] = {}  # how many of them each image has
        self.setObjectName("leftPanel")
        self.setFixedWidth(236)
        self._heading = section("")
        self.total = text(role="small")
        self._bar = Meter()
        self.search = QLineEdit(placeholderText="Find an image or patient", clearButtonEnabled=True)
        self.search.setAccessibleName("Find an image or patient")
        self.search.setToolTip(with_key("Find an image or patient", context.actions["search"]))
        self.rows = IdList(QSize(100, 50), self._paint_row, self._describe)
        self.rows.setAccessibleName("Images")
        self.rows.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.rows.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.rows.addActions([context.actions[name] for name in ("assign_patients", "pixel_size", "remove_images")])
        top = column(self._heading, self._bar, self.total, self.search, spacing=6, margins=(12, 12, 12, 4))
        self.setLayout(column(top, self.rows, spacing=4, margins=(0, 0, 1, 0)))

        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(lambda: self._open(self.rows.ids[:1]))
        self.rows.picked.connect(self._open)
        self._session.project_changed.connect(self._fill)
        self._session.cells_changed.connect(self._cells_changed)
        self._selection.changed.connect(self._follow_selection)
        self._fill()

    def step(self, step: int) -> None:
        """Among the images that the search leaves."""
        self._selection.step_image(step, self.rows.ids)

    def _fill(self) -> None:
        images = self._session.snapshot.images
        wanted = self.search.text().strip().casefold()
        self.rows.set_rows({each.id: each.name for each in images.values() if wanted in _searched_text(each)})
        shown = f"{len(self.rows.ids):,} of {len(images):,}" if wanted else f"{len(images):,}"
        self._heading.setText(f"IMAGES ({shown})")
        self._count_set_aside(self._session.snapshot.cells.ids)
        self._show_progress()
        self._follow_selection()

    def _count_set_aside(self, ids: Ids) -> None:
        snapshot = self._session.snapshot
        others = ids[~snapshot.columns.are_of_type(ids, None, "urothelial")]
        self._others = others[~snapshot.are_usually_shown(others)]
        self._set_aside = dict(enumerate(np.bincount(snapshot.columns.image[self._others]).tolist()))

    def _cells_changed(self, cell_ids: Collection[int]) -> None:
        """Most edits are labels on urothelial cells, which must not cost a pass over every cell."""
        snapshot = self._session.snapshot
        changed = np.fromiter(cell_ids, np.int64)
        present = snapshot.present(changed)
        if not snapshot.are_usually_shown(present).all() or np.isin(self._others, changed).any():
            self._count_set_aside(np.union1d(snapshot.present(self._others), present))
        self._show_progress()

    def _show_progress(self) -> None:
        snapshot = self._session.snapshot
        cells = len(snapshot.cells) - len(self._others)
        labelled = sum(map(snapshot.labelled_on, snapshot.images))
        self._bar.setRange(0, max(cells, 1))
        self._bar.setValue(labelled)
        self.total.setText(f"{labelled:,} of {cells:,} cells labelled" if snapshot.cells else "No cells marked yet")
        self.rows.viewport().update()

    def _follow_selection(self) -> None:
        image = self._selection.image
        if image and image.id not in self.rows.selected_ids():
            self.rows.show_selection([image.id])

    def _open(self, ids: list[int]) -> None:
        if ids and (self._selection.image is None or self._selection.image.id != ids[-1]):
            self._selection.open_image(ids[-1])

    def _describe(self, image_id: int) -> str:
        image = self._session.snapshot.images[image_id]
        return f"{image.path}\n{describe_patient(image)}"

    def _paint_row(self, painter: QPainter, area: QRectF, image_id: int, selected: bool) -> None:
        snapshot = self._session.snapshot
        theme = colours()
        align = Qt.AlignmentFlag
        image = snapshot.images[image_id]
        cells = len(snapshot.cells_of(image_id)) - self._set_aside.get(image_id, 0)
        labelled = snapshot.labelled_on(image_id)
        inner = area.adjusted(12, 7, -10, -8)

        def write(content: str, room: float, colour: str, alignment: Qt.AlignmentFlag) -> None:
            painter.setPen(QColor(colour))
            shown = painter.fontMetrics().elidedText(content, Qt.TextElideMode.ElideMiddle, int(room))
            painter.drawText(inner, alignment, shown)

        painter.setFont(font(13, QFont.Weight.Medium if selected else QFont.Weight.Normal))
        write(image.name, inner.width(), theme.text, align.AlignTop)
        painter.setFont(font(11))
        count = f"{labelled:,}/{cells:,}" if snapshot.cells_of(image_id) else "no cells"
        room = max(painter.fontMetrics().horizontalAdvance(count) + 2, 42)
        write(describe_patient(image), inner.width() - room - 42, theme.muted, align.AlignBottom)
        write(count, room, theme.muted, align.AlignBottom | align.AlignRight)
        if cells:
            bar = QRectF(inner.right() - room - 38, inner.bottom() - 8.5, 34, 4)
            colour = theme.accent_text if labelled == cells else theme.second_series
            draw_share(painter, bar, labelled / cells, colour)
