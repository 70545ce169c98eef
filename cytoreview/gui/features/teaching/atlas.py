"""The lab's own atlas: beside the selected cell, the most similar confirmed cells of other patients."""

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells import marks
from cytoreview.gui.feature import Host
from cytoreview.gui.features.teaching.drawing import draw_picture, draw_words
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import STRETCH, ElidedText, FoldButton, button, column, row, tooltip
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.records import Cell
from cytoreview.review.patients import describe_patient
from cytoreview.review.teaching.atlas import Match, SimilarCells, similar_cells
from cytoreview.wording import counted

_PANEL = "atlas"
_TILES = 4
_GAP = 4
_CAPTION = 18
_SLACK = 4
_PAUSE_MS = 250  # longer than between the keys of someone who labels fast
_MEASUREMENTS = "nuclear size, N:C ratio, darkness, chromatin and outline"
_OF_OTHER_PATIENTS = "Similar cells of other patients"
_MAYBE_OF_THIS_PATIENT = "Similar cells, maybe of this patient"


def _describe_search(found: SimilarCells) -> str:
    sentences = [f"The nearest of {counted(found.compared, 'confirmed cell')}, by {_MEASUREMENTS}."]
    if found.uses_model:
        sentences.append(
            "The model's score also helped to choose them, so they are not an independent check of that score."
        )
    if found.may_be_same_patient:
        sentences.append("They are from other images, but a patient id is missing, so they may be this patient's.")
    if found.not_compared:
        sentences.append(
            f"{found.not_compared:,} more could not be compared, for want of a measurement, scale or score."
        )
    return " ".join(sentences)


class _Tiles(QWidget):
    """It keeps its height whatever it shows, so that the inspector is not laid out anew for each cell."""

    opened = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.found = SimilarCells()
        context.pictures.crops_ready.connect(self._repaint)

    def show_found(self, found: SimilarCells) -> None:
        self.found = found
        self.update()

    def _repaint(self) -> None:
        if self.found.matches:
            self.update()

    @property
    def _side(self) -> int:
        return (self.width() - (_TILES - 1) * _GAP) // _TILES

    def _square(self, position: int) -> QRectF:
        return QRectF(position * (self._side + _GAP), 0, self._side, self._side)

    def _match_at(self, point: QPoint) -> Match | None:
        position = point.x() // (self._side + _GAP)
        return self.found.matches[position] if 0 <= position < len(self.found.matches) else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        """It does not shrink for the inspector's scroll bar, which might then go and come for ever."""
        needed = self._side + _CAPTION
        if not needed <= self.minimumHeight() <= needed + _SLACK:
            self.setFixedHeight(needed)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.opened.emit()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (match := self._match_at(event.pos())):
            label = f"{self._context.session.scheme.title(match.cell.label)}, by {match.cell.reader}"
            lines = [label, describe_patient(match.image), match.image.name]
            QToolTip.showText(event.globalPos(), tooltip("\n".join(lines)), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            if self.found.absence:
                painter.fillRect(self.rect(), QColor(colours().window))
                painter.setFont(font(12))
                painter.setPen(QColor(colours().muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), flags, self.found.absence)
                return
            for position in range(_TILES):
                painter.fillRect(self._square(position), QColor(colours().window))
            for position, match in enumerate(self.found.matches):
                self._draw_match(painter, self._square(position), match)

    def _draw_match(self, painter: QPainter, square: QRectF, match: Match) -> None:
        """A badge would leave no room for the label's title, so a bar of its colour stands in."""
        scheme = self._context.session.scheme
        draw_picture(painter, square, self._context.pictures, match.image, match.cell.plane, match.box)
        if label := match.cell.label:
            bar = QRectF(square.left(), square.bottom(), square.width(), 3)
            painter.fillRect(bar, marks.label_style(scheme, label).colour)
            line = QRectF(square.left(), bar.bottom(), square.width() + _GAP / 2, _CAPTION - bar.height())
            draw_words(painter, line, scheme.title(label), colours().text, size=11)


class Atlas(QWidget):
    """It searches only while it is open and in view, and only once the reader has paused on a cell."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._context = host.project
        self._cell: Cell | None = None  # that the tiles are for
        self.fold = FoldButton(_OF_OTHER_PATIENTS, lambda: self._context.panels.toggle(_PANEL))
        self.fold.setToolTip(tooltip("The lab's own atlas: the confirmed cells that are most like this one"))
        self.enlarge = button("Enlarge", self._show_in_gallery, "link")
        self.enlarge.setToolTip(tooltip("Show this cell and the similar ones in the gallery"))
        self.tiles = _Tiles(self._context)
        self.basis = ElidedText(role="small", keep_end=False)
        self.setLayout(column(row(self.fold, STRETCH, self.enlarge), self.tiles, self.basis, spacing=1))
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.tiles.opened.connect(self._show_in_gallery)
        session = self._context.session
        self._context.selection.outdated.connect(self._outdate)
        self._context.overlay.changed.connect(self._outdate)
        session.project_changed.connect(self._outdate)
        session.reader_changed.connect(self._follow_blindness)
        self._context.panels.changed.connect(self._follow_fold)
        self._follow_fold()
        if session.is_blind:  # showing it here, before it has a parent, would open a window
            self.hide()

    def showEvent(self, event: QEvent) -> None:
        self._start_again()

    def _follow_blindness(self) -> None:
        self.setVisible(not self._context.session.is_blind)

    def _follow_fold(self) -> None:
        is_open = self._context.panels.is_open(_PANEL)
        self.fold.show_open(is_open)
        for part in (self.enlarge, self.tiles, self.basis):
            part.setVisible(is_open)
        self._start_again()

    def _selected_cell(self) -> Cell | None:
        selection = self._context.selection
        return selection.cell if len(selection.ids) == 1 else None

    def _start_again(self) -> None:
        withdraw(self)
        self._cell = self._selected_cell()
        self.tiles.show_found(SimilarCells())
        self.basis.setText("")
        if self.tiles.isVisible():
            self._pause.start()
        else:
            self.fold.setText(_OF_OTHER_PATIENTS)

    def _outdate(self) -> None:
        """Another cell's matches, or an old label, must not stand for a moment. Otherwise the tiles stay meanwhile."""
        if not self.tiles.isVisible():
            return
        cells = self._context.session.snapshot.cells
        have_changed = any(cells.get(match.cell.id) != match.cell for match in self.tiles.found.matches)
        if have_changed or self._selected_cell() != self._cell:
            self._start_again()
        elif not self._pause.isActive():
            self._pause.start()

    def _search(self) -> None:
        context = self._context
        cell = self._cell
        if not self.tiles.isVisible():
            return
        if cell is None:
            self._show(SimilarCells(absence="Select one cell to see those that are like it."))
            return
        view = context.session.view()
        use_model = context.overlay.visible  # someone who has hidden the scores does not want to be led by them
        latest(
            self,
            context.searches,
            lambda: similar_cells(view, cell, _TILES, use_model=use_model),
            self._show,
            lambda error: self._show(SimilarCells(absence=explain(error))),
        )

    def _show(self, found: SimilarCells) -> None:
        self.tiles.show_found(found)
        self.fold.setText(_MAYBE_OF_THIS_PATIENT if found.may_be_same_patient else _OF_OTHER_PATIENTS)
        self.enlarge.setEnabled(bool(found.matches))
        if not found.matches:
            self.basis.setText("")
            return
        basis = "measurements and model" if found.uses_model else "measurements"
        self.basis.setText(f"By {basis} · {found.side} wide")
        self.basis.setToolTip(tooltip(_describe_search(found)))

    def _show_in_gallery(self) -> None:
        found = self.tiles.found
        if self._cell and found.matches:
            cell_ids = [self._cell.id, *(match.cell.id for match in found.matches)]
            self._host.show_cells(cell_ids, f"The first cell, and those most like it. {_describe_search(found)}")
