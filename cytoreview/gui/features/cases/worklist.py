"""The project's cases, most suspicious first."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QFrame, QLineEdit

from cytoreview.gui.state.panels import WORKLIST
from cytoreview.gui.widgets.basic import column, described, section, text
from cytoreview.gui.widgets.id_list import IdList, draw_share
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import counted

_ROW_HEIGHT = 50
_LINE_HEIGHT = 16


def _outcome(case: Case) -> str:
    if case.state == "signed":
        return SHORT_CATEGORIES.get(case.record.notes.category, "")
    if case.needs_its_signer:  # its state takes the line
        return ""
    if case.is_scored and case.shown_flagged is None:
        return "Not judged"
    if case.is_scored:
        return f"{case.flagged:,} flagged of {case.epithelial:,}"
    if any(case.counts.values()) and not case.untyped:
        return f"{case.counts['urothelial']:,} urothelial"
    return counted(len(case.ids), "cell")


def _caution(case: Case) -> str:
    """What must stand beside the outcome, or "". Before any cell is found, nothing reads as negative."""
    titles = [each.title for each in case.cautions if len(case.ids) or each.kind != "no cells" or case.record.signings]
    if case.unfamiliar and case.can_be_judged and case.state != "signed":
        titles.append(f"{case.unfamiliar:,} unfamiliar")
    return " · ".join(titles)


class Worklist(QFrame):
    opened = Signal()
    panel = WORKLIST

    def __init__(self) -> None:
        super().__init__()
        self.cases: list[Case] = []
        self.case: Case | None = None
        self._heights: list[int] = []
        self.setObjectName("leftPanel")
        self.setFixedWidth(236)
        self._heading = section("")
        self._total = text(role="small")
        self.search = described(
            QLineEdit(placeholderText="Find a case or state", clearButtonEnabled=True), "Find a case"
        )
        self.rows = described(
            IdList(QSize(100, _ROW_HEIGHT), self._paint_row, self._describe, self._height_of), "Cases"
        )
        self.rows.setSelectionMode(IdList.SelectionMode.SingleSelection)
        self.rows.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        top = column(self._heading, self._total, self.search, spacing=6, margins=(12, 12, 12, 4))
        self.setLayout(column(top, self.rows, spacing=4, margins=(0, 0, 1, 0)))
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(lambda: self.open_rows(self.rows.ids[:1]))
        self.rows.picked.connect(self.open_rows)

    def show_cases(self, cases: list[Case], *, keep_order: bool) -> None:
        """While a reader works, cases keep their places, so that the next one is not a surprise."""
        places = {case.key: place for place, case in enumerate(self.cases)} if keep_order else {}
        self.cases = sorted(cases, key=lambda case: places.get(case.key, len(places)))
        self.case = next((each for each in cases if self.case and each.key == self.case.key), next(iter(cases), None))
        order = "highest priority" if any(case.priority is not None for case in cases) else "most suspicious"
        self._total.setText(f"{sum(case.state != 'signed' for case in cases):,} open, {order} first")
        self._fill()

    def step(self, step: int) -> None:
        here = self.cases.index(self.case) if self.case else -1
        position = self.rows.ids.index(here) + step if here in self.rows.ids else 0
        self.open_rows(self.rows.ids[position : position + 1] if position >= 0 else [])

    def _fill(self) -> None:
        wanted = self.search.text().strip().casefold()
        self.rows.set_rows(
            {
                row: case.name
                for row, case in enumerate(self.cases)
                if wanted in f"{case.name} {case.state} {case.status} {_caution(case)}".casefold()
            }
        )
        heights = [self._height_of(row) for row in self.rows.ids]
        if heights != self._heights:  # a caution has come or gone
            self._heights = heights
            self.rows.scheduleDelayedItemsLayout()
        self._heading.setText(f"CASES ({len(self.rows.ids):,})")
        self.rows.show_selection([self.cases.index(self.case)] if self.case else [])

    def open_rows(self, rows: list[int]) -> None:
        if rows and self.cases[rows[-1]] is not self.case:
            self.case = self.cases[rows[-1]]
            self.rows.show_selection(rows[-1:])
            self.opened.emit()

    def _describe(self, row: int) -> str:
        case = self.cases[row]
        ranking = (
            ""
            if case.suspicion is None
            else f"\nThe bar: of its ten highest-scoring cells, {case.suspicion:.1f} are expected to be abnormal."
        )
        cautions = "".join(f"\n{each.sentence}" for each in case.cautions)
        size = f"{counted(len(case.images), 'image')}, {counted(len(case.ids), 'cell')}"
        return f"{case.name}\n{size}{ranking}{cautions}"

    def lines_of(self, row: int) -> tuple[str, str, str]:
        """The row's state, its outcome and its caution, as they are painted."""
        case = self.cases[row]
        return case.status, _outcome(case), _caution(case)

    def _height_of(self, row: int) -> int:
        return _ROW_HEIGHT + (_LINE_HEIGHT if _caution(self.cases[row]) else 0)

    def _paint_row(self, painter: QPainter, area: QRectF, row: int, selected: bool) -> None:
        case = self.cases[row]
        status, outcome, caution = self.lines_of(row)
        theme = colours()
        align = Qt.AlignmentFlag
        inner = QRectF(area.left(), area.top(), area.width(), _ROW_HEIGHT).adjusted(12, 7, -10, -8)
        painter.setFont(font(13, QFont.Weight.Medium if selected else QFont.Weight.Normal))
        painter.setPen(QColor(theme.text))
        name = painter.fontMetrics().elidedText(case.name, Qt.TextElideMode.ElideMiddle, int(inner.width()) - 50)
        painter.drawText(inner, align.AlignTop, name)
        if case.needs_its_signer:
            painter.setFont(font(11, QFont.Weight.Medium))
            painter.setPen(QColor(theme.danger))
        else:
            painter.setFont(font(11))
            painter.setPen(QColor(theme.accent_text if case.state == "signed" else theme.muted))
        painter.drawText(inner, align.AlignBottom, status)
        painter.drawText(inner, align.AlignBottom | align.AlignRight, outcome)
        if caution:
            painter.setFont(font(11, QFont.Weight.Medium))
            painter.setPen(QColor(theme.warning))
            shown = painter.fontMetrics().elidedText(caution, Qt.TextElideMode.ElideRight, int(inner.width()))
            painter.drawText(inner.translated(0, _LINE_HEIGHT), align.AlignBottom, shown)
        if case.suspicion is not None and case.can_be_judged and case.state != "signed":
            bar = QRectF(inner.right() - 40, inner.top() + 7, 40, 4)
            draw_share(painter, bar, case.suspicion / 10, theme.second_series)
