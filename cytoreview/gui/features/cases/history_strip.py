"""Above a case's tiles: the patient's other specimens on a time line, and their worst cells beside today's."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QPushButton, QScrollArea, QWidget

from cytoreview.gui.cells import marks
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import HISTORY
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ElidedText,
    FoldButton,
    button,
    clear_layout,
    column,
    frame,
    private,
    row,
    tooltip,
)
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.project.cell_columns import Ids
from cytoreview.project.details import CaseKey
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import NO_IDS
from cytoreview.review.cases.count_text import describe_flagged
from cytoreview.review.cases.history import History, Visit
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.terms import describe_follow_up, describe_specimen
from cytoreview.review.crop_boxes import Box, tile_box
from cytoreview.review.one_scale import one_scale

WORST_CELLS = 4

_SIDE = 92  # of a cell's picture, at most
_CAPTION = 18
_GAP = 3
_BETWEEN_SPECIMENS = 18
_TIME_LINE_HEIGHT = 74


class PatientHistory(NamedTuple):
    history: History
    worst_cells: Mapping[CaseKey, Ids]


def _result(visit: Visit) -> str:
    return ", ".join(filter(None, [SHORT_CATEGORIES.get(visit.category, ""), visit.doubt]))


def _atypia(visit: Visit) -> str:
    case = visit.case
    if case is None:
        return "No images"
    cells = case.counts.get("urothelial") or len(case.ids)
    if case.confirmed_abnormal or case.shown_flagged is None:
        return f"{case.confirmed_abnormal:,} confirmed abnormal of {cells:,}"
    return describe_flagged(case)


class _WorstCells(QWidget):
    """Of two specimens, at one scale."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.sides: list[tuple[str, Ids]] = []  # a caption, and its cells
        self.setFixedHeight(_CAPTION + _SIDE)
        context.pictures.crops_ready.connect(self._repaint)

    def boxes(self) -> tuple[dict[int, Box], str]:
        """By cell, and why their scales may differ. Each takes as much of its slide as the largest cell needs."""
        session = self._context.session
        cells = [cell for _, ids in self.sides for cell in self._cells(ids)]
        images = [session.image_of(cell) for cell in cells]
        scale = one_scale(images)
        facts = list(zip(cells, images, scale.pixel_sizes, strict=True))
        needed = [tile_box(cell, image, session.snapshot.settings).side * size for cell, image, size in facts]
        return {cell.id: Box(cell.x, cell.y, max(needed) / size) for cell, _, size in facts}, scale.doubt

    def paintEvent(self, event: QPaintEvent) -> None:
        boxes, _ = self.boxes()
        half = (self.width() + _BETWEEN_SPECIMENS) / 2
        pitch = min((half - _BETWEEN_SPECIMENS) / WORST_CELLS, _SIDE + _GAP)
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            for number, (caption, ids) in enumerate(self.sides):
                painter.setFont(font(11))
                painter.setPen(QColor(colours().muted))
                painter.drawText(QRectF(number * half, 0, half, _CAPTION), Qt.AlignmentFlag.AlignVCenter, caption)
                for place, cell in enumerate(self._cells(ids)):
                    square = QRectF(number * half + place * pitch, _CAPTION, pitch - _GAP, pitch - _GAP)
                    self._paint_cell(painter, square, cell, boxes[cell.id])

    def _cells(self, ids: Ids) -> list[Cell]:
        snapshot = self._context.session.snapshot
        return snapshot.columns.cells(snapshot.present(ids))

    def _paint_cell(self, painter: QPainter, square: QRectF, cell: Cell, box: Box) -> None:
        session = self._context.session
        pixels = round(square.width() * self.devicePixelRatioF())
        crop = self._context.pictures.crop(session.image_of(cell), cell.plane, box, pixels)
        painter.fillRect(square, QColor(colours().canvas))
        if crop is not None and crop.isNull():
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "Cannot be read")
        elif crop is not None:
            painter.drawImage(square, crop)
        if cell.label:
            marks.draw_badge(painter, square.topLeft() + QPointF(10, 10), marks.label_style(session.scheme, cell.label))

    def _repaint(self) -> None:
        self.update()


class HistoryStrip(QFrame):
    details_wanted = Signal(object)  # a Visit
    case_wanted = Signal(object)  # its key

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._shown: PatientHistory | None = None
        self._chosen: Visit | None = None  # the one whose cells stand beside today's
        self._wants_cells = False  # on a small screen they wait for a click, since they cost a row of tiles
        self.setObjectName("topBar")
        self.last_result = private(ElidedText(role="strong", keep_end=False))
        self.fold = FoldButton("Time line", lambda: context.panels.toggle(HISTORY))
        self.open_case = button("Open that case", self._open_chosen, "link")
        self.details = button("Its details…", lambda: self.details_wanted.emit(self._chosen), "link")
        self.stops: dict[CaseKey, QPushButton] = {}
        self._stop_texts: list[tuple[CaseKey, str]] = []
        self._stop_row = row(spacing=0)
        self._time_line = QScrollArea(widgetResizable=True)
        self._time_line.setWidget(frame(row(self._stop_row, STRETCH), "scrolled"))
        self._time_line.setFixedHeight(_TIME_LINE_HEIGHT)
        self._time_line.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._time_line.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._time_line.horizontalScrollBar().rangeChanged.connect(self._show_present)
        self.cells = _WorstCells(context)
        self.scale_doubt = ElidedText(role="small", keep_end=False)
        self._opened = frame(column(self._time_line, self.cells, self.scale_doubt, 4, spacing=1))
        line = row(self.last_result, STRETCH, self.open_case, self.details, self.fold, spacing=12)
        self.setLayout(column(line, self._opened, spacing=1, margins=(12, 2, 8, 2)))
        context.panels.changed.connect(self._fold)
        self.hide()

    def show_history(self, shown: PatientHistory) -> None:
        history = shown.history
        is_same_case = self._shown is not None and self._shown.history.present.key == history.present.key
        chosen_key = self._chosen.key if is_same_case and self._chosen else None
        others = [*history.later[::-1], *history.earlier]
        self._shown = shown
        self._chosen = next((each for each in others if each.key == chosen_key), others[-1] if others else None)
        if history.earlier:
            last = history.earlier[-1]
            parts = [f"Last specimen: {_result(last)}", last.when, describe_follow_up(last.specimen)]
            self.last_result.setText(" · ".join(filter(None, parts)))
        else:
            self.last_result.setText("This is the patient's first specimen")
        self._lay_out_stops(history)
        self._show_chosen()
        self._fold()

    def _lay_out_stops(self, history: History) -> None:
        texts = [(visit.key, self._describe(visit, visit is history.present)) for visit in history.visits]
        if texts == self._stop_texts:
            return
        self._stop_texts = texts
        clear_layout(self._stop_row)
        self.stops = {}
        for visit, (key, words) in zip(history.visits, texts, strict=True):
            stop = private(button(words, lambda key=key: self._choose(key), "stop"))  # type: ignore[misc]
            stop.setCheckable(True)
            stop.setEnabled(visit is not history.present)
            facts = [visit.name, describe_specimen(visit.specimen), describe_follow_up(visit.specimen)]
            if visit.case and visit is not history.present:
                facts.append("Click to see its worst cells beside this case's.")
            stop.setToolTip(tooltip("\n".join(filter(None, facts))))
            self._stop_row.addWidget(stop)
            self.stops[key] = stop

    def _describe(self, visit: Visit, is_present: bool) -> str:
        result = "This case" if is_present else _result(visit)
        if visit.specimen.outcome:
            result += f" · follow-up {visit.specimen.outcome}"
        return f"{visit.when}\n{result}\n{_atypia(visit)}"

    def _choose(self, key: CaseKey) -> None:
        if self._shown:
            is_shown = self.cells.isVisible() and self._chosen is not None and self._chosen.key == key
            self._wants_cells = not is_shown
            self._chosen = next(visit for visit in self._shown.history.visits if visit.key == key)
            self._show_chosen()

    def _show_chosen(self) -> None:
        chosen = self._chosen
        if self._shown is None or chosen is None:
            return
        for key, stop in self.stops.items():
            stop.setChecked(key == chosen.key)
        worst = self._shown.worst_cells
        theirs = worst.get(chosen.key, NO_IDS)
        today = worst.get(self._shown.history.present.key, NO_IDS)
        self.cells.sides = [(f"Worst cells, {chosen.when}", theirs), ("Worst cells of this case", today)]
        shows_cells = len(theirs) > 0 and (self._wants_cells or self._context.panels.is_roomy)
        self.cells.setVisible(shows_cells)
        self.cells.update()
        _, doubt = self.cells.boxes()
        self.scale_doubt.setText(doubt)
        self.scale_doubt.setVisible(bool(doubt) and shows_cells)
        self.open_case.setVisible(chosen.case is not None)

    def _show_present(self) -> None:
        if self._shown and (stop := self.stops.get(self._shown.history.present.key)):
            self._time_line.ensureWidgetVisible(stop)

    def _open_chosen(self) -> None:
        if self._chosen:
            self.case_wanted.emit(self._chosen.key)

    def _fold(self) -> None:
        panels = self._context.panels
        self.setVisible(self._chosen is not None and not panels.is_picture_only)
        self._opened.setVisible(panels.is_open(HISTORY))
        self.fold.show_open(panels.is_open(HISTORY))
