"""The project's cases, most suspicious first."""

from datetime import date

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QFrame

from cytoreview.gui.features.cases.worklist_filters import WorklistFilters
from cytoreview.gui.state.panels import WORKLIST
from cytoreview.gui.widgets.basic import STRETCH, column, described, row, section, text
from cytoreview.gui.widgets.id_list import IdList, draw_share
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.review.cases.arranging import arrange, days_waiting
from cytoreview.review.cases.count_text import describe_cellularity, describe_flagged
from cytoreview.review.cases.rank_text import describe_rank
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.terms import describe_date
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
        return describe_flagged(case)
    return describe_cellularity(case)


def _caution(case: Case) -> str:
    """What must stand beside the outcome, or "". Before any cell is found, nothing reads as negative."""
    titles = [each.title for each in case.cautions if len(case.ids) or each.kind != "no cells" or case.record.signings]
    if case.confirmed_abnormal and not case.can_be_judged and case.state != "signed":  # it has no bar to show them
        titles.insert(0, f"{case.confirmed_abnormal:,} confirmed abnormal")
    if case.specimen.is_urgent and case.state != "signed":
        titles.insert(0, "Urgent")
    if case.unfamiliar and case.can_be_judged and case.state != "signed":
        titles.append(f"{case.unfamiliar:,} unfamiliar")
    return " · ".join(titles)


def _identity(case: Case) -> str:
    specimen = case.specimen
    days = days_waiting(case, date.today())
    waiting = counted(days, "day") if days else ""
    return " · ".join(filter(None, [specimen.accession, describe_date(specimen.collected), waiting]))


class Worklist(QFrame):
    opened = Signal()
    found = Signal()  # by the search
    panel = WORKLIST

    def __init__(self) -> None:
        super().__init__()
        self.cases: list[Case] = []
        self._open_row: int | None = None
        self._has_identities = False
        self.setObjectName("leftPanel")
        self.setFixedWidth(236)
        self._heading = section("")
        self.filters = WorklistFilters()
        self.search = self.filters.search
        self.rows = described(IdList(QSize(100, _ROW_HEIGHT), self._paint_row, self._describe), "Cases")
        self.rows.setSelectionMode(IdList.SelectionMode.SingleSelection)
        self.rows.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.nothing = text(
            "No case matches. The case that was open before is still on the screen.", "muted", wrap=True
        )
        self.nothing.hide()
        self.waiting = text(role="small", wrap=True)
        self.waiting.hide()
        heading = row(self._heading, STRETCH, self.filters.fold)
        top = column(heading, self.filters, self.nothing, self.waiting, spacing=4, margins=(12, 6, 12, 4))
        self.setLayout(column(top, self.rows, spacing=4, margins=(0, 0, 1, 0)))
        self.filters.changed.connect(self._fill)
        self.search.returnPressed.connect(self._open_first)
        self.rows.picked.connect(self.open_rows)

    @property
    def case(self) -> Case | None:
        return None if self._open_row is None else self.cases[self._open_row]

    def show_cases(self, cases: list[Case], open_case: Case, *, is_same_list: bool) -> None:
        """While a reader works, cases keep their places, so that the next one is not a surprise."""
        self.cases = cases
        if is_same_list and self._open_row is not None:
            self._make_room_for([cases[self._open_row]], at_least=self.rows.row_size.height())
            self.filters.offer_readers(open_case.readers)
            self.rows.viewport().update()
            return
        self._open_row = cases.index(open_case)
        self._has_identities = False
        self._make_room_for(cases, at_least=0)
        self.filters.offer_readers({reader for case in cases for reader in case.readers})
        self._fill()

    def show_waiting(self, count: int) -> None:
        self.waiting.setText(f"Still going through {counted(count, 'signed case')}…")
        self.waiting.setVisible(count > 0)

    def step(self, step: int) -> None:
        position = self.rows.ids.index(self._open_row) + step if self._open_row in self.rows.ids else 0
        self.open_rows(self.rows.ids[position : position + 1] if position >= 0 else [])

    def open_rows(self, rows: list[int]) -> None:
        if rows and rows[-1] != self._open_row:
            self._open_row = rows[-1]
            self.rows.show_selection(rows[-1:])
            self.opened.emit()

    def _open_first(self) -> None:
        """What was typed stays selected, so that the next barcode takes its place."""
        self.search.selectAll()
        if self.rows.ids:
            self.open_rows(self.rows.ids[:1])
            self.found.emit()

    def _make_room_for(self, cases: list[Case], *, at_least: int) -> None:
        """All rows are of one height, which is much quicker for many."""
        self._has_identities = self._has_identities or any(map(_identity, cases))
        lines = sum([self._has_identities, any(map(_caution, cases))])
        self.rows.set_row_height(max(_ROW_HEIGHT + lines * _LINE_HEIGHT, at_least))

    def _fill(self) -> None:
        shown = arrange(self.cases, self.filters.arrangement, date.today())
        self.rows.set_rows({row: self.cases[row].name for row in shown})
        of_all = f" OF {len(self.cases):,}" if len(shown) < len(self.cases) else ""
        self._heading.setText(f"CASES ({len(shown):,}{of_all})")
        self.nothing.setVisible(bool(self.cases) and not shown)
        self.rows.show_selection([] if self._open_row is None else [self._open_row])

    def _describe(self, row: int) -> str:
        case = self.cases[row]
        ranking = describe_rank(case)
        cautions = "".join(f"\n{each.sentence}" for each in case.cautions)
        size = f"{counted(len(case.images), 'image')}, {counted(len(case.ids), 'cell')}"
        return f"{case.name}\n{size}{ranking}{cautions}"

    def lines_of(self, row: int) -> tuple[str, str, str]:
        """The row's state, its outcome and its caution, as they are painted."""
        case = self.cases[row]
        return case.status, _outcome(case), _caution(case)

    def _paint_row(self, painter: QPainter, area: QRectF, row: int, selected: bool) -> None:
        case = self.cases[row]
        status, outcome, caution = self.lines_of(row)
        theme = colours()
        align = Qt.AlignmentFlag
        inner = QRectF(area.left(), area.top(), area.width(), _ROW_HEIGHT).adjusted(12, 7, -10, -8)
        bar = QRectF(inner.right() - 40, inner.top() + 7, 40, 4)
        painter.setFont(font(13, QFont.Weight.Medium if selected else QFont.Weight.Normal))
        painter.setPen(QColor(theme.text))
        name = f"{case.patient.name} · {case.key[0]}" if case.patient.name else case.name
        name = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, int(inner.width()) - 50)
        painter.drawText(inner, align.AlignTop, name)
        if identity := _identity(case):
            painter.setFont(font(11))
            painter.setPen(QColor(theme.muted))
            shown = painter.fontMetrics().elidedText(identity, Qt.TextElideMode.ElideRight, int(inner.width()))
            painter.drawText(inner, align.AlignBottom, shown)
            inner.translate(0, _LINE_HEIGHT)
        if case.needs_its_signer:
            painter.setFont(font(11, QFont.Weight.Medium))
            painter.setPen(QColor(theme.danger))
        else:
            painter.setFont(font(11))
            painter.setPen(QColor(theme.accent_text if case.state == "signed" else theme.muted))
        painter.drawText(inner, align.AlignBottom, status)
        room = int(inner.width()) - painter.fontMetrics().horizontalAdvance(f"{status}  ")
        shown = painter.fontMetrics().elidedText(outcome, Qt.TextElideMode.ElideRight, room)
        painter.drawText(inner, align.AlignBottom | align.AlignRight, shown)
        if caution:
            painter.setFont(font(11, QFont.Weight.Medium))
            painter.setPen(QColor(theme.warning))
            shown = painter.fontMetrics().elidedText(caution, Qt.TextElideMode.ElideRight, int(inner.width()))
            painter.drawText(inner.translated(0, _LINE_HEIGHT), align.AlignBottom, shown)
        if case.suspicion is not None and case.can_be_judged and case.state != "signed":
            share = case.suspicion / 10 if case.p_positive is None else case.p_positive
            draw_share(painter, bar, share, theme.second_series)
