"""The case view: the worklist, the open case's most suspicious cells and numbers, and its form."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells import marks
from cytoreview.gui.cells.cell_tiles import CellTiles, zoom_buttons
from cytoreview.gui.cells.grid import CellGrid
from cytoreview.gui.cells.other_types import OtherTypesLink
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.features.cases.form import CaseForm
from cytoreview.gui.features.cases.group_tiles import GroupTiles
from cytoreview.gui.features.cases.image_checker import ImageChecker
from cytoreview.gui.features.cases.worklist import Worklist
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.order import Order
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import STRETCH, Banner, ElidedText, column, frame, row, text
from cytoreview.gui.widgets.plots import PlotCard, dashed, percent_ticks
from cytoreview.gui.widgets.theme import colours
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import NO_IDS
from cytoreview.review.cases.cautions import ImageChecks
from cytoreview.review.cases.contents import describe_contents, describe_unmeasured
from cytoreview.review.cases.suggestion import (
    CaseFindings,
    describe_counts,
    describe_remaining,
    describe_signatures,
    findings_of,
)
from cytoreview.review.cases.worklist import Case, worklist
from cytoreview.review.crop_boxes import group_box, tile_box
from cytoreview.review.first_look.priority import describe_rank
from cytoreview.review.patients import describe_ids_like
from cytoreview.review.project_view import ProjectView
from cytoreview.review.scores import mismatch_warnings
from cytoreview.review.trust import describe_other_threshold
from cytoreview.wording import counted, not_across
from training.stats.calibration import Floats

_BINS = 20


class _Spread(PlotCard):
    """On a logarithmic scale, or the few cells that matter would not show beside the thousands that do not."""

    def __init__(self, title: str, marks_at: list[float]) -> None:
        super().__init__(title, "", "", f"How many of the case's cells have each {title}. Each step up is tenfold.")
        self.marks_at = marks_at
        self.setFixedHeight(176)
        self.view.setMinimumHeight(150)

    def show_values(self, values: Floats, noun: str) -> None:
        counts = np.histogram(values, _BINS, (0, 1))[0]
        heights = np.where(counts > 0, np.log10(np.maximum(counts, 1)) + 0.3, 0)
        decades = len(str(counts.max()))
        self.plot.clear()
        self.plot.addItem(
            pg.BarGraphItem(
                x0=np.arange(_BINS) / _BINS, width=0.9 / _BINS, height=heights, brush=colours().series, pen=None
            )
        )
        for mark in self.marks_at:
            self.plot.addItem(pg.InfiniteLine(mark, pen=dashed(colours().muted)))
        self.plot.getAxis("left").setTicks([[(power + 0.3, f"{10**power:,}") for power in range(decades + 1)]])
        self.plot.setRange(xRange=(0, 1), yRange=(0, decades + 0.3), padding=0.02)
        self.set_caption(counted(len(values), noun))


class _Ranked(NamedTuple):
    cases: list[Case]
    case: Case
    findings: CaseFindings
    groups: Ids  # of each of the findings' ranked cells


def _rank(
    view: ProjectView, records: dict[CaseKey, CaseRecord], checks: ImageChecks | None, wanted: CaseKey | None
) -> _Ranked | None:
    """The worklist, and the wanted case or else the first, with its findings. None if there is no case."""
    cases = worklist(view.snapshot, view.score_table, records, checks, view.worksheets)
    if not cases:
        return None
    case = next((each for each in cases if each.key == wanted), cases[0])
    findings = findings_of(view.snapshot, view.score_table, view.rules, case, case.record.notes, view.worksheets)
    return _Ranked(cases, case, findings, view.worksheets.cluster_ids(findings.ranked))


class CaseView(QWidget):
    cell_opened = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._painter = CellTiles(context)
        self._groups = GroupTiles()
        self._cells_shown = NO_IDS  # with those inside closed groups
        self._is_new_list = True
        self._ranked_for: object = None
        self.worklist: Worklist = Worklist()
        self.form: CaseForm = CaseForm(context)
        self.checker: ImageChecker = ImageChecker(context, self)
        self.name = ElidedText(role="title")
        self._details = ElidedText(role="small", keep_end=False)
        self.banner = Banner()
        self.tiles = CellGrid(
            "The case's cells, most suspicious first",
            context.preferences,
            self._paint_tile,
            self._describe_tile,
        )
        self.other_types = OtherTypesLink(context)
        self.why = text(wrap=True)
        self.why.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.why.setFixedHeight(2 * self.why.fontMetrics().lineSpacing() + 4)  # so that the tiles keep their room
        self.contents = text(role="muted", wrap=True)
        self.counts = text(wrap=True)
        self.remaining = text(role="muted", wrap=True)
        self._ratios = _Spread("N:C ratio", context.session.rules.nc_marks)
        self._scores = _Spread("Probability", [])
        self._scores.plot.getAxis("bottom").setTicks(percent_ticks(step=25))
        top = frame(
            column(
                row(
                    self.name,
                    self._details,
                    STRETCH,
                    self.other_types.button,
                    zoom_buttons(context.actions),
                    spacing=12,
                ),
                self.banner,
                spacing=6,
                margins=(12, 6, 12, 6),
            ),
            "topBar",
        )
        numbers = column(
            self.why,
            self.counts,
            self.contents,
            self.remaining,
            row(self._ratios, self._scores),
            spacing=4,
            margins=(12, 8, 12, 10),
        )
        middle = column(top, frame(column(self.tiles, margins=(8, 8, 0, 4))), frame(numbers, "bottomBar"), spacing=0)
        middle.setStretch(1, 1)
        self.setLayout(row(self.worklist, middle, self.form, spacing=0))
        self.tiles.picked.connect(context.selection.select)
        self.tiles.opened.connect(self._open_tile)
        for signal in (self.worklist.opened, self.form.saved, self.checker.progressed, context.session.cells_changed):
            signal.connect(self.refresh)
        for signal in (self.worklist.rows.clicked, self.worklist.search.returnPressed):
            signal.connect(self._focus_tiles)
        context.session.project_changed.connect(self._start_again)
        context.selection.types_shown_changed.connect(self._start_again)
        context.selection.changed.connect(self._follow_selection)
        context.pictures.crops_ready.connect(self._repaint)

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.follow(self, lambda: self.tiles.order, self._groups.cells_of)
        self._start_again()

    def hideEvent(self, event: QEvent) -> None:
        self._context.selection.unfollow(self)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        context = self._context
        session = self._context.session
        self._drop_deleted()
        wanted = self.worklist.case.key if self.worklist.case else None
        if self._ranked_for and wanted != self._ranked_for:  # until the new case is here, no key may reach the last
            self._ranked_for = None
            if self.form.isAncestorOf(QApplication.focusWidget() or self):
                self._focus_tiles()
            self.tiles.set_order(Order(NO_IDS))
            context.selection.select([])

        def rank(records: dict[CaseKey, CaseRecord]) -> None:
            view = session.view()
            checks = self.checker.checks()
            latest(self, context.searches, lambda: _rank(view, records, checks, wanted), show, failed)

        def show(found: _Ranked | None) -> None:
            if found and self.isVisible():
                self._show(*found)

        def failed(error: Exception) -> None:
            session.failed.emit("The cases cannot be shown", explain(error))

        session.ask(self, lambda project: project.cases.records(), rank, failed)

    def toggle_group(self) -> None:
        """Opens the selected group into its nuclei, or closes the group of the selected nucleus."""
        context = self._context
        cell = context.selection.cell
        group = self._groups.group_of(cell.id) if cell else 0
        if cell is None or not group:
            context.editor.said.emit("This cell is in no group.")
        elif self._groups.toggle(context.session.snapshot, group):
            self.tiles.set_order(Order(context.session.snapshot.present(self._groups.tiles)))
            context.selection.select([self._groups.tile_of(cell.id)])
        else:
            context.editor.said.emit("This group stays open, since its nuclei have different labels.")

    def _open_tile(self) -> None:
        cell = self._context.selection.cell
        if cell and len(self._groups.members(cell.id)):
            self.toggle_group()
        else:
            self.cell_opened.emit()

    def _start_again(self) -> None:
        self._is_new_list = self._is_new_list or not self._context.jobs.is_quiet
        self.refresh()

    def _drop_deleted(self) -> None:
        present = self._context.session.snapshot.present(self.tiles.order.ids)
        if len(present) < len(self.tiles.order):
            self.tiles.set_order(Order(present))
        self._repaint()

    def _show_tiles(self, case: Case, found: CaseFindings, groups: Ids) -> None:
        """While the case has the same cells, they keep their places, so that nothing jumps under the reader's keys."""
        snapshot = self._context.session.snapshot
        selection = self._context.selection
        is_another_case = self._ranked_for != case.key
        ids = found.ranked
        if selection.shows_all_types:
            ids = np.concatenate([ids, found.set_aside])
            groups = np.pad(groups, (0, len(found.set_aside)))
        is_present = np.isin(ids, snapshot.present(ids))
        ids = ids[is_present]
        groups = groups[is_present]
        if is_another_case:
            self._groups.start_again()
        if not (is_another_case or self._is_new_list) and len(ids) == len(self._cells_shown):
            earlier_places = Order(self._cells_shown).positions(ids)
            if len(earlier_places) == len(ids):
                in_earlier_order = np.argsort(earlier_places)
                ids = ids[in_earlier_order]
                groups = groups[in_earlier_order]
        self._cells_shown = ids
        self._groups.arrange(snapshot, ids, groups)
        if np.array_equal(self._groups.tiles, self.tiles.order.ids) and not (is_another_case or self._is_new_list):
            return
        self.tiles.set_order(Order(self._groups.tiles))
        if not is_another_case and selection.cell and not len(self.tiles.order.positions(selection.ids)):
            selection.select([self._groups.tile_of(selection.cell.id)])
        if is_another_case or not len(self.tiles.order.positions(selection.ids)):
            selection.select([])
            if not selection.next_unlabelled():
                selection.select(self.tiles.order.ids[:1])

    def _show(self, cases: list[Case], case: Case, found: CaseFindings, groups: Ids) -> None:
        session = self._context.session
        scores = self._context.session.model.scores
        self.worklist.show_cases(cases, keep_order=not self._is_new_list)
        self._show_tiles(case, found, groups)
        self._is_new_list = False
        self._ranked_for = case.key
        self.name.setText(case.name)
        self.banner.show_messages(self._warnings(case, cases))
        self.checker.check([image for each in (case, *cases) for image in each.images])
        order = "most suspicious first" if scores or not session.scheme.is_paris else "highest priority first"
        self._details.setText(
            f"{case.status} · {counted(len(case.images), 'image')} · {counted(len(self._cells_shown), 'cell')}, {order}"
        )
        self.other_types.show_count(len(found.set_aside))
        contents = describe_contents(case.counts, case.untyped, case.obscured, case.out_of_focus)
        self.contents.setText(" ".join([contents, *describe_unmeasured(session.snapshot, case.images)]).strip())
        self.contents.setVisible(bool(self.contents.text()))
        confirmed = describe_counts(found, session.scheme, " · ")
        self.counts.setText(
            f"Confirmed: {confirmed}" if confirmed else "No cell is confirmed yet. A label key labels the selected one."
        )
        self.remaining.setText(describe_remaining(found, scores.classes.positive_name if scores else ""))
        self._ratios.show_values(found.nc_ratios, "reliable outline")
        self._scores.marks_at = [self._context.overlay.threshold]
        self._scores.show_values(found.probabilities, "scored cell")
        self._scores.setVisible(scores is not None and case.can_be_judged)
        self.form.show_case(case, found)
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # the new text may leave the tiles less room
        self._follow_selection()

    def _warnings(self, case: Case, cases: list[Case]) -> list[str]:
        scores = self._context.session.model.scores
        warnings = []
        if case.record.is_in_conflict:
            signatures = describe_signatures(case.record.signings_made_apart)
            warnings.append(f"Signed differently in two copies: {signatures}.")
        if case.change:
            warnings.append(f"Changed since signing: {case.change.words}.")
        # The form and the counts below already speak of the other kinds.
        warnings += [each.sentence for each in case.cautions if each.is_about_the_images]
        if scores:
            warnings += mismatch_warnings(scores.card, list(case.images))
            settings = self._context.session.snapshot.settings
            warnings += describe_other_threshold(scores.card, settings.threshold, settings.prevalence)
        if len({bool(image.mpp) for image in case.images}) > 1:
            warnings.append("Only some of these images have a pixel size, so the cells are not all at one scale.")
        return warnings + describe_ids_like(case.key[0], (each.key[0] for each in cases))

    def _focus_tiles(self) -> None:
        self.tiles.setFocus()

    def _follow_selection(self) -> None:
        if self.isVisible():
            self.tiles.show_selection(self._context.selection.ids)
            cell = self._context.selection.cell
            self.why.setText(self._explain(cell) if cell else "")
            self.why.setVisible(self._context.session.scheme.is_paris)

    def _explain(self, cell: Cell) -> str:
        if cell.measurements is None:
            return "The selected cell is not measured."
        worksheets = self._context.session.worksheets
        reasons = describe_rank(worksheets.why_it_ranks(cell))
        if len(self._groups.members(cell.id)) and (group := worksheets.group_of(cell)):
            return f"A group of {group.findings[0]}. Its worst: {reasons}"
        return reasons

    def _describe_tile(self, cell_id: int) -> str:
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        if len(self._groups.members(cell_id)) and (group := session.worksheets.group_of(cell)):
            hint = "A label key labels all its nuclei. Double-click, or press Enter, to open it."
            return "\n".join(["A group", *group.findings, hint])
        return self._painter.describe(cell_id, "The white number is its N:C. ? marks an unreliable outline.")

    def _repaint(self) -> None:
        self.tiles.viewport().update()

    def _paint_tile(self, painter: QPainter, area: QRectF, cell_id: int, selected: bool) -> None:
        session = self._context.session
        settings = session.snapshot.settings
        square = area.adjusted(4, 4, -4, -4)
        cell = session.snapshot.cells[cell_id]
        image = session.image_of(cell)
        members = session.snapshot.present(self._groups.members(cell_id))
        if len(members):
            box = group_box(session.worksheets.box_around(members), cell, image, settings)
        else:
            box = tile_box(cell, image, settings)
        self._painter.paint(painter, area, cell_id, selected, box)
        if len(members):
            marks.draw_value(painter, square.topRight() + QPointF(-7, 8), f"Group of {len(members):,}", reliable=True)
        elif cell.measurements and (ratio := cell.measurements.nc_ratio) is not None:
            shown = not_across(ratio, 2, session.rules.nc_marks)
            marks.draw_value(painter, square.topRight() + QPointF(-7, 8), shown, reliable=not cell.measurements.flags)
        if cell.label and not cell.is_disputed and not session.snapshot.are_reviewed(np.array([cell_id]))[0]:
            marks.draw_value(painter, square.bottomRight() + QPointF(-7, -40), "Not confirmed", reliable=True)
        if selected:
            zoom = square.width() / box.side
            draw_scale_bar(painter, square.bottomLeft() + QPointF(2, -2), zoom, image.mpp, square.width() / 4.5)
